"""The work of the recipes `buckets` and `detr`, as it is done in Python. Both give normalised float32."""

import random
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from torchvision import datasets, io
from torchvision.transforms import v2

BUCKETS = [(1152, 896), (896, 1152), (1216, 832), (1344, 768)]  # Those that the benchmark's photos fall into.


class BucketedPhotos:
    def __init__(self, folder: Path) -> None:
        self.files = sorted(folder.iterdir())
        sizes = (Image.open(file).size for file in self.files)
        self.buckets = [min(BUCKETS, key=lambda each: abs(each[0] / each[1] - w / h)) for w, h in sizes]

    def batches(self, size: int) -> list[list[int]]:
        rows = sorted(range(len(self.files)), key=self.buckets.__getitem__)
        batches = [rows[first : first + size] for first in range(0, len(rows), size)]
        return random.sample(batches, len(batches))

    def __getitem__(self, index: int) -> Any:
        image: Image.Image = Image.open(self.files[index])
        ImageOps.exif_transpose(image, in_place=True)
        original, (width, height) = image.size, self.buckets[index]
        scale = max(width / image.width, height / image.height)
        image = image.resize(
            (round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS
        )
        left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
        pixels = v2.functional.pil_to_tensor(image.crop((left, top, left + width, top + height)))
        return pixels.contiguous().float().div_(127.5).sub_(1), torch.tensor([*original[::-1], top, left])


def random_size_crop(image: Any, target: Any) -> Any:
    size = [random.randint(min(384, side), min(600, side)) for side in v2.functional.get_size(image)]
    return v2.RandomCrop(size)(image, target)


def coco_for_detr(folder: Path, as_tensors: bool) -> Any:
    class Coco(datasets.CocoDetection):  # type: ignore[misc]
        def _load_image(self, id: int) -> Any:
            file = Path(self.root, self.coco.imgs[id]["file_name"])
            return (
                v2.functional.to_image(io.decode_image(file, "RGB"))
                if as_tensors
                else super()._load_image(id)
            )

    def transform(image: Any, target: Any) -> Any:
        sample = flip(image, target)
        sample = random_size_crop(*small(*sample)) if random.random() < 0.5 else sample
        image, target = finish(*sample)
        return image, sanitize(target) if "boxes" in target else target

    flip, small, sanitize = (
        v2.RandomHorizontalFlip(),
        v2.RandomShortestSize([400, 500, 600]),
        v2.SanitizeBoundingBoxes(),
    )
    finish = v2.Compose(
        [
            v2.RandomShortestSize(list(range(480, 801, 32)), 1333),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), inplace=True),
        ]
    )
    return datasets.wrap_dataset_for_transforms_v2(
        Coco(folder / "images", folder / "boxes.json", transforms=transform)
    )


def padded(samples: list[Any]) -> Any:
    height, width = (max(image.shape[axis] for image, _ in samples) for axis in (1, 2))
    images = torch.zeros(len(samples), 3, height, width)
    real = torch.zeros(len(samples), height, width, dtype=torch.bool)
    for row, (image, _) in enumerate(samples):
        images[row, :, : image.shape[1], : image.shape[2]] = image
        real[row, : image.shape[1], : image.shape[2]] = True
    return (images, real), [target for _, target in samples]
