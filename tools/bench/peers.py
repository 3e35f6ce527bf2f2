"""peers.py NAME WHERE RECIPE CORES COUNT BATCH: times another loader or packer, and prints JSON.

Loaders give uint8 batches unless they say otherwise.
Imports are never timed, and nor is the building of DALI's pipeline. The steady rate also leaves out the first
fifth of the batches.
"""

import json
import math
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

MULTI_CROP_BATCH = 64
Run = Callable[[], Iterator[int]]  # Gives the size of each batch as it comes.


class Job(NamedTuple):
    where: str
    recipe: str
    cores: int
    images: int
    batch: int


def through_data_loader(dataset: Any, job: Job, **options: Any) -> Run:
    import torch

    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(dataset, job.batch, num_workers=job.cores, **options)
    return lambda: (len(labels) for _, labels in loader)


def steps_of(recipe: str, transforms: Any) -> list[Any]:
    if recipe == "eval":
        return [transforms.Resize(256), transforms.CenterCrop(224)]
    return [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]


def pillow_transform(recipe: str) -> Any:
    from torchvision import transforms

    return transforms.Compose([*steps_of(recipe, transforms), transforms.PILToTensor()])


def image_folder_pillow(job: Job) -> Run:
    from torchvision.datasets import ImageFolder

    return through_data_loader(ImageFolder(job.where, pillow_transform(job.recipe)), job, shuffle=True)


def timm(job: Job) -> Run:
    """As its train.py on a GPU runs it: the workers give uint8, and leave normalising to the prefetcher."""
    import torch
    from timm.data.dataset_factory import create_dataset
    from timm.data.loader import create_loader

    torch.set_num_threads(1)
    loader = create_loader(
        create_dataset("", job.where, is_training=True),
        input_size=(3, 224, 224),
        batch_size=job.batch,
        is_training=True,
        auto_augment="rand-m7-mstd0.5-inc1",
        interpolation="random",
        num_workers=job.cores,
        persistent_workers=False,
        device=torch.device("cpu"),
    ).loader
    return lambda: (len(labels) for _, labels in loader)


def swav(job: Job) -> Run:
    """Normalised float32, in batches of 64, as in SwAV."""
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
    dataset = ImageFolder(job.where, lambda image: [view(image) for view in views])
    return through_data_loader(dataset, job._replace(batch=MULTI_CROP_BATCH), shuffle=True)


def dino(job: Job) -> Run:
    """DINOv2's ten views, as normalised float32."""
    from torchvision import transforms
    from torchvision.datasets import ImageFolder

    def view(size: int, scale: tuple[float, float], blur_chance: float, solarize_chance: float = 0) -> Any:
        return transforms.Compose(
            [
                transforms.RandomResizedCrop(size, scale, interpolation=transforms.InterpolationMode.BICUBIC),
                transforms.RandomHorizontalFlip(),
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                transforms.RandomGrayscale(0.2),
                transforms.RandomApply([transforms.GaussianBlur(9)], blur_chance),
                transforms.RandomSolarize(128, solarize_chance),
                transforms.ToTensor(),
                transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
            ]
        )

    views = [view(224, (0.32, 1), 0), view(224, (0.32, 1), 0.9, 0.2), *[view(96, (0.05, 0.32), 0.5)] * 8]
    dataset = ImageFolder(job.where, lambda image: [each(image) for each in views])
    dataset.samples = random.Random(0).sample(dataset.samples, min(job.images, len(dataset)))
    return through_data_loader(dataset, job._replace(batch=MULTI_CROP_BATCH), shuffle=True)


def open_clip(job: Job) -> Run:
    """Its trainer's own loader, which gives normalised float32 and tokens. WHERE is a pattern of tars."""
    import torch
    from open_clip import get_tokenizer, image_transform
    from open_clip.model_traits import CLIP_TRAITS
    from open_clip_train.data import get_wds_dataset
    from open_clip_train.params import parse_args

    torch.set_num_threads(1)
    flags = {
        "train-data": job.where,
        "train-num-samples": job.images,
        "batch-size": job.batch,
        "workers": job.cores,
    }
    args = parse_args([f"--{name}={value}" for name, value in flags.items()])
    args.rank, args.world_size, args.distributed = 0, 1, False
    transform, tokenizer = image_transform(224, is_train=True), get_tokenizer("ViT-B-32")
    data = get_wds_dataset(args, transform, is_train=True, tokenizer=tokenizer, model_traits=CLIP_TRAITS)

    def run() -> Iterator[int]:
        yield from (len(batch["text"]) for batch in data.dataloader)
        del data.dataloader  # Its workers persist, and their CPU time counts once they have ended.

    return run


def image_folder_v2(job: Job) -> Run:
    from torchvision.datasets import ImageFolder
    from torchvision.io import ImageReadMode, decode_image
    from torchvision.transforms import v2

    transform = v2.Compose(steps_of(job.recipe, v2))
    dataset = ImageFolder(job.where, transform, loader=lambda path: decode_image(path, ImageReadMode.RGB))
    return through_data_loader(dataset, job, shuffle=True)


def webdataset(job: Job) -> Run:
    """WHERE is a brace pattern of plain tars."""
    import webdataset as wds

    dataset = wds.WebDataset(job.where, shardshuffle=100).shuffle(1000)
    if job.recipe == "none":
        return through_data_loader(dataset.to_tuple("jpg", "cls").map_tuple(len, int), job)
    return through_data_loader(
        dataset.decode("pil").to_tuple("jpg", "cls").map_tuple(pillow_transform(job.recipe)), job
    )


def dali(job: Job) -> Run:
    from nvidia.dali import Pipeline, fn, types

    pipeline = Pipeline(batch_size=job.batch, num_threads=job.cores, device_id=None, seed=0)
    with pipeline:
        encoded, labels = fn.readers.file(file_root=job.where, random_shuffle=True)
        if job.recipe == "eval":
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
    return lambda: (len(pipeline.run()[0]) for _ in range(job.images // job.batch))


def buckets(job: Job) -> Run:
    from shape_peers import BucketedPhotos

    photos = BucketedPhotos(Path(job.where))
    return through_data_loader(photos, job._replace(batch=1), batch_sampler=photos.batches(job.batch))


def detr(job: Job) -> Run:
    from shape_peers import coco_for_detr, padded

    dataset = coco_for_detr(Path(job.where), as_tensors=job.recipe == "tensors")
    return through_data_loader(dataset, job, shuffle=True, collate_fn=padded)


def from_python(job: Job) -> Run:
    """Our own Loader, from opening the dataset on, for COUNT images.

    The recipe "pillow" is a Python transform, and "arrays" decodes nothing.
    """
    import torch

    import shardpack

    torch.set_num_threads(1)
    transform = pillow_transform("train") if job.recipe == "pillow" else None
    options: dict[str, Any] = {
        "batch_size": MULTI_CROP_BATCH if job.recipe in ("swav", "dino") else job.batch
    }
    if transform:
        options["workers"] = job.cores
    elif job.recipe == "arrays":
        options["outputs"] = (shardpack.outputs.Array("npy"), shardpack.outputs.Id())
    else:
        options["recipe"] = getattr(shardpack.recipes, job.recipe)()
        options["dtype"] = torch.uint8 if job.recipe in ("train", "timm") else torch.float32
    wanted = shardpack.outputs
    if job.recipe == "buckets":
        options["outputs"] = ((wanted.Image(), wanted.OriginalSize()), wanted.CropOffset())
    if job.recipe == "detr":
        options["outputs"] = ((wanted.Image(), wanted.PixelMask()), wanted.Objects())
    if job.recipe == "open_clip":
        from open_clip import get_tokenizer

        tokens = shardpack.outputs.Text(transform=get_tokenizer("ViT-B-32"))
        options["outputs"] = (shardpack.outputs.Image(), tokens)

    def run() -> Iterator[int]:
        dataset = shardpack.Dataset(job.where, transform=transform)
        epochs = job.images // len(dataset)
        loaders.append(
            shardpack.Loader(dataset, threads=job.cores, last="exact", planned_epochs=epochs, **options)
        )
        yield from (len(labels) for _ in range(epochs) for _, labels in loaders[0])
        if transform:
            loaders[0].close()  # The workers' CPU time counts once they have ended.

    loaders: list[shardpack.Loader] = []  # Kept, since `shardpack bench` does not time its teardown either.
    return run


def shard_writer(job: Job) -> Run:
    import webdataset as wds

    def run() -> Iterator[int]:
        classes = sorted(Path(job.where).iterdir())
        files = [(path, label) for label, folder in enumerate(classes) for path in folder.iterdir()]
        random.shuffle(files)
        with wds.ShardWriter(f"{out}/%06d.tar", maxsize=1e9, verbose=0) as writer:
            for number, (path, label) in enumerate(files):
                writer.write({"__key__": f"{number:09}", "jpg": path.read_bytes(), "cls": label})
        yield len(files)

    out = tempfile.mkdtemp(dir=Path(job.where).parent)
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
        dino,
        open_clip,
        buckets,
        detr,
        from_python,
        shard_writer,
    )
}


def main(name: str, where: str, recipe: str, *numbers: str) -> None:
    job = Job(where, recipe, *map(int, numbers))
    run = PEERS[name](job)
    marks, cpu_start = [(0, time.perf_counter())], sum(os.times()[:4])
    for size in run():
        marks.append((marks[-1][0] + size, time.perf_counter()))
    cpu_seconds = sum(os.times()[:4]) - cpu_start

    def rate(first: int, last: int) -> float:
        return (marks[last][0] - marks[first][0]) / (marks[last][1] - marks[first][1])

    # Workers finish their batches together, so only whole turns of all of them count. The last may be short.
    turns = (len(marks) - 2) // job.cores
    steady = rate(job.cores * math.ceil(turns / 5), job.cores * turns) if turns > 1 else None
    figures = {"images_per_s": rate(0, -1), "steady_images_per_s": steady}
    print(json.dumps(figures | {"cpu_ms_per_image": 1e3 * cpu_seconds / marks[-1][0]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
