"""Images of many shapes, and their annotations."""

import io
import json
import random

import numpy as np
from PIL import Image
from support import image_bytes, run, write

from shardpack import Dataset, Loader

QUIET = {"tensors": "numpy", "log": lambda _: None, "threads": 1}


def quiet_loader(source, batch_size, recipe, outputs=None, **options):
    return Loader(source, batch_size, recipe=recipe, outputs=outputs, **(QUIET | options))


def turned(orientation):
    """Options for saving an image with this EXIF orientation."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif}


def pack_shapes(folder, shapes, *options):
    """Each shape is (height, width). Image n is n.jpg."""
    for number, shape in enumerate(shapes):
        write(folder / "source" / f"{number}.jpg", image_bytes(number, shape[::-1]))
    run("build", folder / "source", folder / "out", *options)
    return Dataset(folder / "out")


def stored(dataset, sample_id, field="jpg"):
    return Image.open(io.BytesIO(dataset.sample(int(sample_id))[field]))


def random_coco(folder, count, seed=0, sides=(40, 120)):
    """Writes images/ and boxes.json, and returns what the second holds."""
    r, images, annotations = random.Random(seed), [], []
    for number in range(count):
        width, height = r.randint(*sides), r.randint(*sides)
        write(folder / "images" / f"{number}.jpg", image_bytes(number, (width, height)))
        images.append(
            {"id": 1000 - 3 * number, "file_name": f"{number}.jpg", "width": width, "height": height}
        )
        for _ in range(number % 5 * 2):
            (x, right), (y, bottom) = (sorted(r.sample(range(100 * side), 2)) for side in (width, height))
            box = (np.array([x, y, right - x, bottom - y]) / 100).tolist()
            annotations.append(
                {"id": len(annotations), "image_id": images[-1]["id"], "bbox": box, "area": box[2] * box[3]}
                | {"category_id": r.choice([1, 3, 90]), "iscrowd": int(r.random() < 0.2)}
            )
    r.shuffle(annotations)
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}, {"id": 90, "name": "toothbrush"}]
    coco = {"annotations": annotations, "images": images, "categories": categories}
    write(folder / "boxes.json", json.dumps(coco))
    return coco
