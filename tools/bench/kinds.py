"""The benchmark's section on the kinds of image that people bring."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chart import draw_ratios
from harness import Bench, Race, output_of
from PIL import Image

# Each run is sized to last a few seconds, and to give every worker of a peer the same number of batches.
BATCH = 32
Maker = Callable[[list[Path], int, Path], None]  # Makes the image of this number from the photos.


def photo(photos: list[Path], number: int) -> Image.Image:
    return Image.open(photos[number % len(photos)]).convert("RGB")


def original(photos: list[Path], number: int, file: Path) -> None:
    shutil.copyfile(photos[number], file)


def small(photos: list[Path], number: int, file: Path) -> None:
    photo(photos, number).resize((256, 256), Image.Resampling.BICUBIC).save(file, "JPEG", quality=95)


def mosaic(photos: list[Path], number: int) -> Image.Image:
    """Sixteen photos make 3 megapixels. One that was enlarged would lack a real photo's detail."""
    whole = Image.new("RGB", (2048, 1536))
    for tile, (row, column) in enumerate(itertools.product(range(4), repeat=2)):
        whole.paste(photo(photos, 7 * number + tile).resize((512, 384)), (512 * column, 384 * row))
    return whole


def large(photos: list[Path], number: int, file: Path) -> None:
    mosaic(photos, number).save(file, "JPEG", quality=90)


def with_restarts(photos: list[Path], number: int, file: Path) -> None:
    """A marker for each row of MCUs, after every few, or at an odd distance."""
    mosaic(photos, number).save(file, "JPEG", quality=90, restart_marker_blocks=(128, 4, 63)[number % 3])


def progressive(photos: list[Path], number: int, file: Path) -> None:
    photo(photos, number).save(file, "JPEG", quality=90, progressive=True)


def lossless(photos: list[Path], number: int, file: Path) -> None:
    photo(photos, number).save(file, "PNG")


@dataclass
class Kind:
    name: str
    make: Maker
    target: float
    distinct: int = 240
    count: int = 1920  # A peer reads them once, and shardpack about `target` times.
    flags: tuple[str, ...] = ()


KINDS = [
    Kind("ImageNet", original, 6),
    Kind("256 x 256, quality 95", small, 7, count=3840),
    Kind("3 megapixels", large, 7, distinct=48, count=576),
    Kind("3 megapixels, restart markers", with_restarts, 6, distinct=48, count=576),
    Kind("Progressive, with --optimize-jpeg", progressive, 9, flags=("--optimize-jpeg",)),
    Kind("PNG photos", lossless, 2.5, count=960),
]


def write_images(kind: Kind, photos: list[Path], folder: Path) -> None:
    files = [
        folder / str(n % 2) / f"{n}.{'png' if kind.make is lossless else 'jpg'}" for n in range(kind.count)
    ]
    distinct = min(kind.distinct, len(photos))
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        if number < distinct:
            kind.make(photos, number, file)
        else:
            shutil.copyfile(files[number % distinct], file)


def kinds(bench: Bench) -> None:
    """Steady rates of the recipe train from Python, by kind of image"""
    source, dataset = bench.work / "kind", bench.work / "kind-packed"
    rates = {}
    for kind in KINDS:
        print(f"  {kind.name}")
        write_images(kind, bench.originals, source)
        output_of([bench.shardpack, "build", source, dataset, *kind.flags])
        commands = {
            name: bench.peer(peer, where, count=count, batch=BATCH)
            for name, peer, where, count in [
                ("shardpack", "from_python", dataset, kind.count * round(kind.target)),
                ("DALI", "dali", source, kind.count),
                ("torchvision", "image_folder_v2", source, kind.count),
            ]
        }
        race = Race(bench, commands, "steady_images_per_s", cached=[source, dataset])
        ratio = min(race.ratio("shardpack", peer) for peer in ("DALI", "torchvision"))
        bench.at_least(f"{kind.name}, against the best peer", ratio, kind.target, "x")
        rates[kind.name] = {name: race.rate(name) for name in commands}
        for folder in (source, dataset):
            shutil.rmtree(folder)
    if bench.chart:
        draw_ratios(bench.chart, f"Images a second on {bench.cores} cores, with a random resized crop", rates)
