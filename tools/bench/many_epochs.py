"""many_epochs.py DATASET HABIT EPOCHS: prints what this process and its workers hold after each epoch."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

import shardpack


def family(process: Path) -> list[Path]:
    lists = (task / "children" for task in (process / "task").iterdir())
    children = [child for listed in lists if listed.exists() for child in listed.read_text().split()]
    return [process, *(member for child in children for member in family(Path("/proc", child)))]


def held() -> dict[str, float]:
    processes = family(Path("/proc/self"))
    pages = sum(int((process / "statm").read_text().split()[1]) for process in processes)
    return {
        "memory_mib": pages * os.sysconf("SC_PAGE_SIZE") / 2**20,
        "threads": sum(len(os.listdir(process / "task")) for process in processes),
        "descriptors": sum(len(os.listdir(process / "fd")) for process in processes),
    }


def shrink(image: Any) -> Any:
    return np.asarray(image.resize((32, 32)))


def main(location: str, habit: str, epochs: int) -> None:
    transform = shrink if habit == "workers" else shardpack.recipes.train(64)
    dataset = shardpack.Dataset(location, transform)
    loader = shardpack.Loader(dataset, 32, epoch_samples=256, tensors="numpy", log=lambda _: None)
    report = []
    for _ in range(epochs):
        for step, _batch in enumerate(loader):
            if habit == "abandoned" and step == 2:
                break
        report.append(held())
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
