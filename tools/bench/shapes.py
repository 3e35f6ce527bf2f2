"""The benchmark's sections on aspect buckets and boxes."""

import json
import math
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from harness import BANDWIDTH, HERE, Bench, Command, Race, bytes_in, json_of, on_mount, output_of, usage_of
from kinds import mosaic
from PIL import Image

RANKS, BATCH, SAMPLES = 8, 16, 100_000
# The images and annotations of COCO's train2017, whose JSON has about 450 MB.
COCO_IMAGES, COCO_ANNOTATIONS, POLYGON_POINTS = 118_287, 860_001, 24


def copy_until(count: int, files: list[Path], folder: Path) -> None:
    """As links, which take no room."""
    folder.mkdir(parents=True)
    for number in range(count):
        os.link(files[number % len(files)], folder / f"{number:012}.jpg")


def buckets(bench: Bench) -> None:
    """Steady rates of buckets at 1,024 from photos of 3 megapixels, against Pillow under a DataLoader"""
    work, count = bench.work / "buckets", 640
    work.mkdir()
    for number, size in enumerate([(2048, 1536), (1536, 2048), (2172, 1448), (2364, 1330)] * 10):
        mosaic(bench.originals, number).resize(size).save(work / f"{number}.jpg", quality=90)
    copy_until(count, sorted(work.glob("*.jpg")), work / "source")
    output_of([bench.shardpack, "build", work / "source", work / "dataset"])
    commands = {
        "shardpack": bench.peer("from_python", work / "dataset", "buckets", count=2 * count, batch=8),
        "Pillow": bench.peer("buckets", work / "source", batch=8),
    }
    race = Race(bench, commands, "steady_images_per_s", cached=[work])
    bench.at_least("against Pillow", race.ratio(*commands), 3, "x")
    shutil.rmtree(work)


def write_coco(file: Path, sizes: list[tuple[int, int]], annotations: int) -> None:
    """Image n is called as by copy_until. Annotations come in no order, and have polygons, as in COCO."""
    r = random.Random(0)
    polygon = json.dumps([[round(r.uniform(0, 500), 2) for _ in range(2 * POLYGON_POINTS)]])
    with file.open("w") as out:
        out.write('{"categories": ' + json.dumps([{"id": n, "name": f"thing {n}"} for n in range(1, 91)]))
        out.write(', "images": [')
        for n, (width, height) in enumerate(sizes):
            out.write(
                ", " * (n > 0)
                + json.dumps({"id": n, "file_name": f"{n:012}.jpg", "width": width, "height": height})
            )
        out.write('], "annotations": [')
        for n in range(annotations):
            image = r.randrange(len(sizes))
            box = [round(r.uniform(0.05, 0.5) * side, 2) for side in sizes[image] * 2]
            out.write(
                f'{", " * (n > 0)}{{"segmentation": {polygon}, "area": {box[2] * box[3]}, "iscrowd": 0, '
                f'"image_id": {image}, "bbox": {box}, "category_id": {1 + n % 90}, "id": {n}}}'
            )
        out.write("]}")


def detr(bench: Bench) -> None:
    """Steady rates of DETR's padded batches with boxes, against torchvision's v2 transforms"""
    work, count, files = bench.work / "detr", 1000, sorted(bench.source.glob("*/*"))
    files = random.Random(0).sample(files, min(count, len(files)))
    copy_until(count, files, work / "images")
    write_coco(
        work / "boxes.json",
        [Image.open(file).size for file in sorted((work / "images").iterdir())],
        7 * count,
    )
    output_of([bench.shardpack, "build", work / "images", work / "dataset", "--boxes", work / "boxes.json"])
    commands = {
        "shardpack": bench.peer("from_python", work / "dataset", "detr", count=4 * count, batch=4),
        "torchvision, on Pillow images": bench.peer("detr", work, "pillow", batch=4),
        "torchvision, on tensors": bench.peer("detr", work, "tensors", batch=4),
    }
    race = Race(bench, commands, "steady_images_per_s", cached=[work])
    bench.at_least(
        "against the better of them",
        min(race.ratio("shardpack", name) for name in list(commands)[1:]),
        3,
        "x",
    )
    shutil.rmtree(work)


def bucket_order(bench: Bench) -> None:
    """Buckets at 1,024 over 100,000 copies of the photos, on 8 ranks with batches of 16"""
    source, packed = bench.work / "copies", bench.work / "bucketed"
    copy_until(SAMPLES, sorted(bench.source.glob("*/*")), source)
    output_of([bench.shardpack, "build", source, packed])
    job = ["--recipe", "buckets", "--world-size", RANKS, "--batch-size", BATCH, "--order", 2]
    plan = json_of([bench.shardpack, "plan", packed, *job, "--json"])
    print(f"  {len(plan['buckets'])} buckets, {plan['steps']} steps, {plan['mixed_steps']} of mixed shapes")

    def ranks(dataset: Path, epoch: int) -> list[Command]:
        python = ["env", f"PYTHONPATH={bench.build / 'python'}", sys.executable, HERE / "read_buckets.py"]
        return [[*python, dataset, rank, RANKS, BATCH, epoch] for rank in range(RANKS)]

    left = [np.setdiff1d(range(SAMPLES), list(map(json_of, ranks(packed, epoch)))) for epoch in (0, 1)]
    bench.under("left out", 100 * len(left[0]) / SAMPLES, 3, "%")
    again = 100 * len(np.intersect1d(left[0], left[1])) / len(left[0])
    bench.under("of those, left out in the next epoch too", again, 10, "%")

    if bench.slowdisk:
        needed = bytes_in(packed, "*.zst") * (1 - len(left[0]) / SAMPLES)
        # The simulator counts a real disk's delays as seeks, and the page cache may not keep this much.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
            shutil.copytree(packed, memory, dirs_exist_ok=True)
            commands = ranks(bench.work / "mount", 0)
            runs = [on_mount(bench, "hdd", Path(memory), *commands) for _ in range(bench.rounds)]
        share = 100 * needed / median(run["seconds"] for run in runs) / BANDWIDTH["hdd"]
        bench.at_least("all ranks on one spinning disk, share of the bandwidth", share, 80, "%")
    for folder in (source, packed):
        shutil.rmtree(folder)


def coco(bench: Bench) -> None:
    """Packing tiny images with as many annotations as train2017's, and with ten times as many"""
    work, usages = bench.work / "coco", []
    for times in (1, 10):
        work.mkdir()
        count = times * COCO_IMAGES
        # A file takes only so many links.
        tiny = [work / f"{number}.jpg" for number in range(math.ceil(count / 30_000))]
        for file in tiny:
            Image.new("RGB", (32, 24)).save(file)
        copy_until(count, tiny, work / "images")
        write_coco(work / "boxes.json", [(640, 480)] * count, times * COCO_ANNOTATIONS)
        size = (work / "boxes.json").stat().st_size
        os.sync()
        bench.fill_page_cache([work])
        usages.append(
            usage_of(
                [bench.shardpack, "build", work / "images", work / "dataset", "--boxes", work / "boxes.json"]
            )
        )
        seconds, peak = usages[-1].seconds, usages[-1].peak_bytes
        print(f"  {size / 1e6:,.0f} MB of JSON: {seconds:.1f} s, {peak / 1e6:,.0f} MB", flush=True)
        shutil.rmtree(work)
    bench.under("growth of the time", usages[1].seconds / usages[0].seconds, 10, "x")
    bench.under("growth of the memory", usages[1].peak_bytes / usages[0].peak_bytes, 10, "x")
