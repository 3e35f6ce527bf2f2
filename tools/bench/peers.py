"""peers.py NAME WHERE RECIPE CORES COUNT: times another loader or packer, and prints JSON.

Loaders give uint8 batches of 256 unless they say otherwise.
Imports are never timed, and nor is the building of DALI's pipeline.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BATCH, SWAV_BATCH = 256, 64
Run = Callable[[], int]  # Gives the number of images.


def through_data_loader(dataset: Any, cores: int, batch_size: int = BATCH, **options: Any) -> Run:
    import torch

    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(dataset, batch_size, num_workers=cores, **options)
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


def timm(where: str, recipe: str, cores: int, count: int) -> Run:
    """As its train.py on a GPU runs it: the workers give uint8, and leave normalising to the prefetcher."""
    import torch
    from timm.data.dataset_factory import create_dataset
    from timm.data.loader import create_loader

    torch.set_num_threads(1)
    loader = create_loader(
        create_dataset("", where, is_training=True),
        input_size=(3, 224, 224),
        batch_size=BATCH,
        is_training=True,
        auto_augment="rand-m7-mstd0.5-inc1",
        interpolation="random",
        num_workers=cores,
        persistent_workers=False,
        device=torch.device("cpu"),
    ).loader
    return lambda: sum(len(labels) for _, labels in loader)


def swav(where: str, recipe: str, cores: int, count: int) -> Run:
    """Normalised float32, in batches of 64, as in SwAV."""
    import random

    from PIL import ImageFilter
    from torchvision import transforms
    from torchvision.datasets import ImageFolder

    def blur(image: Any) -> Any:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    rest = [
        transforms.RandomHorizontalFlip(),
        transforms.RandomApply([transforms.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
        transforms.RandomGrayscale(0.2),
        transforms.RandomApply([blur], 0.5),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.228, 0.224, 0.225)),
    ]
    crops = 2 * [transforms.RandomResizedCrop(224, (0.14, 1))] + 6 * [
        transforms.RandomResizedCrop(96, (0.05, 0.14))
    ]
    views = [transforms.Compose([crop, *rest]) for crop in crops]
    dataset = ImageFolder(where, lambda image: [view(image) for view in views])
    return through_data_loader(dataset, cores, SWAV_BATCH, shuffle=True)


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


def from_python(where: str, recipe: str, cores: int, count: int) -> Run:
    """Our own Loader, from opening the dataset on, for COUNT images. Recipe pillow is a Python transform."""
    import torch

    import shardpack

    torch.set_num_threads(1)
    transform = pillow_transform("train") if recipe == "pillow" else None
    options: dict[str, Any] = {"batch_size": SWAV_BATCH if recipe == "swav" else BATCH}
    if transform:
        options["workers"] = cores
    else:
        options["recipe"] = getattr(shardpack.recipes, recipe)()
        options["dtype"] = torch.float32 if recipe == "swav" else torch.uint8

    def run() -> int:
        dataset = shardpack.Dataset(where, transform=transform)
        epochs = count // len(dataset)
        loaders.append(
            shardpack.Loader(dataset, threads=cores, last="exact", planned_epochs=epochs, **options)
        )
        images = sum(len(labels) for _ in range(epochs) for _, labels in loaders[0])
        if transform:
            loaders[0].close()  # The workers' CPU time counts once they have ended.
        return images

    loaders: list[shardpack.Loader] = []  # Kept, since `shardpack bench` does not time its teardown either.
    return run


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
    peer.__name__: peer
    for peer in (
        image_folder_pillow,
        image_folder_v2,
        webdataset,
        dali,
        timm,
        swav,
        from_python,
        shard_writer,
    )
}


def main(name: str, where: str, recipe: str, cores: str, count: str) -> None:
    run = PEERS[name](where, recipe, int(cores), int(count))
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    images = run()
    seconds, cpu_seconds = time.perf_counter() - start, sum(os.times()[:4]) - cpu_start
    print(json.dumps({"images_per_s": images / seconds, "cpu_ms_per_image": 1e3 * cpu_seconds / images}))


if __name__ == "__main__":
    main(*sys.argv[1:])
