"""The benchmark's section on packing Parquet files."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from harness import Bench

TOTAL_BYTES, FILE_BYTES = 5e9, 5e8


def write_images(bench: Bench, folder: Path) -> list[Path]:
    """Copies the images until they fill TOTAL_BYTES."""
    originals, copies, size = sorted(bench.source.glob("*/*")), list[Path](), 0
    while size < TOTAL_BYTES:
        original = originals[len(copies) % len(originals)]
        (folder / original.parent.name).mkdir(parents=True, exist_ok=True)
        copies.append(Path(shutil.copyfile(original, folder / original.parent.name / f"{len(copies)}.jpg")))
        size += original.stat().st_size
    return copies


def write_tables(images: list[Path], folder: Path, group_rows: int | None) -> None:
    """Writes files of FILE_BYTES with `datasets`. Without `group_rows`, each is one group of rows."""
    import datasets

    datasets.disable_progress_bars()
    classes = sorted({path.parent.name for path in images})
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=classes)})
    files = round(TOTAL_BYTES / FILE_BYTES)
    for number in range(files):
        own = images[number::files]
        rows = {
            # A number after the end keeps the copies from being stored once, in a dictionary.
            "image": [{"bytes": path.read_bytes() + path.name.encode(), "path": path.name} for path in own],
            "label": [classes.index(path.parent.name) for path in own],
        }
        table = datasets.Dataset.from_dict(rows, features)
        table.to_parquet(folder / f"part-{number}.parquet", batch_size=group_rows or len(own))


def pack_once(bench: Bench, source: Path) -> tuple[float, int]:
    """The seconds that a pack takes from the page cache, and the sum of its processes' peak memory."""
    out = bench.work / "packed"
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    for path in filter(Path.is_file, source.rglob("*")):
        path.read_bytes()
    environment = {
        **os.environ,
        "SHARDPACK_PYTHON": sys.executable,
        "PYTHONPATH": str(bench.build / "python"),
    }
    peaks, start = {}, time.perf_counter()
    with subprocess.Popen(
        [bench.shardpack, "build", source, out],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as packer:
        while packer.poll() is None:
            with contextlib.suppress(OSError):
                for pid in [
                    str(packer.pid),
                    *Path(f"/proc/{packer.pid}/task/{packer.pid}/children").read_text().split(),
                ]:
                    for peak in re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
                        peaks[pid] = int(peak) * 1024
            time.sleep(0.05)
    if packer.returncode != 0:
        sys.exit(f"shardpack build {source} failed")
    return time.perf_counter() - start, sum(peaks.values())


def parquet(bench: Bench) -> None:
    """Packing 5 GB of Parquet, against the same images in a folder"""
    folder, tables = bench.work / "many", bench.work / "tables"
    images = write_images(bench, folder)
    for name, group_rows in (("100 rows", 100), ("500 MB", None)):
        write_tables(images, tables, group_rows)
        rounds = [(pack_once(bench, folder), pack_once(bench, tables)) for _ in range(bench.rounds)]
        print(
            f"         {len(images):,} images; seconds for the folder and for Parquet:",
            *(f"{a[0]:.1f}/{b[0]:.1f}" for a, b in rounds),
        )
        bench.at_least(
            f"groups of {name}, share of the folder's rate",
            100 * median(a[0] / b[0] for a, b in rounds),
            80,
            "%",
        )
        bench.under(f"groups of {name}, memory", max(b[1] for _, b in rounds) / 1e9, 1.5, " GB")
    for made in (folder, tables):
        shutil.rmtree(made)
