"""The benchmark's sections on captions, many views and arrays."""

import io
import math
import random
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Bench, Race, output_of
from PIL import Image, ImageOps

SHARDS = 16
ARRAY_SHAPE = (4, 128, 128)  # A latent of SDXL, which has 128 KiB as float16.


def write_tars(folder: Path, count: int, fields_of: Callable[[int], dict[str, bytes]]) -> None:
    folder.mkdir()
    for shard in range(SHARDS):
        with tarfile.open(folder / f"{shard:02}.tar", "w") as tar:
            for number in range(shard, count, SHARDS):
                for name, data in fields_of(number).items():
                    member = tarfile.TarInfo(f"{number:09}.{name}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


def as_img2dataset_saves(file: Path) -> bytes:
    """Its default is 256 x 256 with white borders, at quality 95."""
    saved = io.BytesIO()
    ImageOps.pad(Image.open(file).convert("RGB"), (256, 256), color="white").save(saved, "JPEG", quality=95)
    return saved.getvalue()


def captions(bench: Bench) -> None:
    """Steady rates of images with tokenized captions, against open_clip's WebDataset loader"""
    words = [word for word in (Path(__file__).parents[2] / "LICENSE").read_text().split() if word.isalpha()]
    tars, dataset = bench.work / "tars", bench.work / "captioned"
    for kind, encode in (("img2dataset's images", as_img2dataset_saves), ("ImageNet", Path.read_bytes)):
        print(f"  {kind}")
        images = [encode(file) for file in bench.originals]

        def sample(number: int, images: list[bytes] = images) -> dict[str, bytes]:
            caption = " ".join(random.Random(number).choices(words, k=12))
            return {"jpg": images[number % len(images)], "txt": caption.encode()}

        write_tars(tars, bench.count, sample)
        output_of([bench.shardpack, "build", *sorted(tars.iterdir()), dataset])
        commands = {
            "shardpack": bench.peer("from_python", dataset, "open_clip", count=5 * bench.count, batch=64),
            "open_clip": bench.peer("open_clip", f"{tars}/{{00..{SHARDS - 1}}}.tar", batch=64),
        }
        race = Race(bench, commands, "steady_images_per_s", cached=[tars, dataset])
        bench.at_least(f"{kind}, against open_clip's loader", race.ratio(*commands), 6, "x")
        for folder in (tars, dataset):
            shutil.rmtree(folder)


def dino(bench: Bench) -> None:
    """Steady rates of DINOv2's ten views, against its transforms on torchvision"""
    commands = {
        "shardpack": bench.peer("from_python", bench.dataset, "dino"),
        "torchvision": bench.peer("dino", bench.source, count=768),
    }
    bench.at_least(
        "against torchvision", Race(bench, commands, "steady_images_per_s").ratio(*commands), 10, "x"
    )


def arrays(bench: Bench) -> None:
    """Arrays of 128 kB from the page cache, against reading them without a batch"""

    def sample(number: int) -> dict[str, bytes]:
        file = io.BytesIO()
        np.save(file, np.random.default_rng(number).standard_normal(ARRAY_SHAPE).astype(np.float16))
        return {"npy": file.getvalue()}

    tars, dataset, epochs = bench.work / "tars", bench.work / "arrays", 8
    write_tars(tars, bench.count, sample)
    commands = {
        "Array": bench.peer("from_python", dataset, "arrays", count=epochs * bench.count),
        "bench --recipe none": bench.ours(dataset, "--recipe", "none", "--epochs", epochs),
    }
    for compression in ("zstd", "none"):
        output_of([bench.shardpack, "build", *sorted(tars.iterdir()), dataset, "--compress", compression])
        race = Race(bench, commands, cached=[dataset])
        rate, share = race.rate("Array") * 2 * math.prod(ARRAY_SHAPE) / 1e9, 100 * race.ratio(*commands)
        figures = f"--compress {compression}: {rate:.2f} GB/s, {share:.0f}%"
        bench.judge(f"{figures} (target: 3 GB/s or 70%)", rate >= 3 or share >= 70)
        shutil.rmtree(dataset)
    shutil.rmtree(tars)
