"""peers.py NAME WHERE RECIPE CORES COUNT: times another loader or packer, and prints JSON.

Loaders give uint8 batches of 256. Imports are never timed, and nor is the building of DALI's pipeline.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BATCH = 256
Run = Callable[[], int]  # Gives the number of images.


def through_data_loader(dataset: Any, cores: int, **options: Any) -> Run:
    import torch

    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(dataset, batch_size=BATCH, num_workers=cores, **options)
    return lambda: sum(len(labels) for _, labels in loader)


def steps_of(recipe: str, transforms: Any) -> list[Any]:
    if recipe == "eval":
        return [transforms.Resize(256), transforms.CenterCrop(224)]
    return [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]


def pillow_transform(recipe: str) -> Any:
    from torchvision import transforms

    return transforms.Compose([*steps_of(recipe, transforms), transforms.PILToTensor()])


def image_folder_pillow(where: str, recipe: str, cores: int, count: int) -> Run:
    from torchvision.datasets import ImageFolder

    return through_data_loader(ImageFolder(where, pillow_transform(recipe)), cores, shuffle=True)


def image_folder_v2(where: str, recipe: str, cores: int, count: int) -> Run:
    from torchvision.datasets import ImageFolder
    from torchvision.io import ImageReadMode, decode_image
    from torchvision.transforms import v2

    transform = v2.Compose(steps_of(recipe, v2))
    dataset = ImageFolder(where, transform, loader=lambda path: decode_image(path, ImageReadMode.RGB))
    return through_data_loader(dataset, cores, shuffle=True)


def webdataset(where: str, recipe: str, cores: int, count: int) -> Run:
    """WHERE is a brace pattern of plain tars."""
    import webdataset as wds

    dataset = wds.WebDataset(where, shardshuffle=100).shuffle(1000)
    if recipe == "none":
        return through_data_loader(dataset.to_tuple("jpg", "cls").map_tuple(len, int), cores)
    return through_data_loader(
        dataset.decode("pil").to_tuple("jpg", "cls").map_tuple(pillow_transform(recipe)), cores
    )


def dali(where: str, recipe: str, cores: int, count: int) -> Run:
    from nvidia.dali import Pipeline, fn, types

    batch = 250 if count % 250 == 0 else BATCH  # It only makes full batches.
    pipeline = Pipeline(batch_size=batch, num_threads=cores, device_id=None, seed=0)
    with pipeline:
        encoded, labels = fn.readers.file(file_root=where, random_shuffle=True)
        if recipe == "eval":
            whole = fn.decoders.image(encoded, device="cpu", output_type=types.RGB)
            pipeline.set_outputs(fn.resize_crop_mirror(whole, resize_shorter=256, crop=(224, 224)), labels)
        else:
            images = fn.decoders.image_random_crop(
                encoded,
                device="cpu",
                output_type=types.RGB,
                random_area=[0.08, 1],
                random_aspect_ratio=[3 / 4, 4 / 3],
            )
            # A negative size flips, which saves a pass.
            width = 224.0 - 448.0 * fn.random.coin_flip()
            pipeline.set_outputs(fn.resize(images, resize_x=width, resize_y=224, antialias=True), labels)
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(count // batch))


def shard_writer(where: str, recipe: str, cores: int, count: int) -> Run:
    import random

    import webdataset as wds

    def run() -> int:
        classes = sorted(Path(where).iterdir())
        files = [(path, label) for label, folder in enumerate(classes) for path in folder.iterdir()]
        random.shuffle(files)
        with wds.ShardWriter(f"{out}/%06d.tar", maxsize=1e9, verbose=0) as writer:
            for number, (path, label) in enumerate(files):
                writer.write({"__key__": f"{number:09}", "jpg": path.read_bytes(), "cls": label})
        return len(files)

    out = tempfile.mkdtemp(dir=Path(where).parent)
    return run


PEERS = {
    peer.__name__: peer for peer in (image_folder_pillow, image_folder_v2, webdataset, dali, shard_writer)
}


def main(name: str, where: str, recipe: str, cores: str, count: str) -> None:
    run = PEERS[name](where, recipe, int(cores), int(count))
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    images = run()
    seconds, cpu_seconds = time.perf_counter() - start, sum(os.times()[:4]) - cpu_start
    print(json.dumps({"images_per_s": images / seconds, "cpu_ms_per_image": 1e3 * cpu_seconds / images}))


if __name__ == "__main__":
    main(*sys.argv[1:])
