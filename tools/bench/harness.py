"""What the benchmark's sections share: the images, the commands and the report."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
Command = list[Any]
MIB = 1 << 20
BANDWIDTH = {"hdd": 150e6, "nfs": 110e6, "wan": 110e6, "http": 110e6}


def output_of(command: Command) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return result.stdout


def json_of(command: Command) -> Any:
    return json.loads(output_of(command).splitlines()[-1])


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def usage_of(command: Command) -> Usage:
    # GNU time stands between, because Linux counts this process's own peak in that of a direct child.
    words = ["time", "--format", "%U %S %M", *map(str, command)]
    start = time.perf_counter()
    result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    user, system, kibibytes = result.stderr.split()[-3:]
    return Usage(seconds, float(user) + float(system), int(kibibytes) * 1024)


def bytes_in(folder: Path, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in folder.rglob(pattern) if path.is_file())


@dataclass
class Bench:
    build: Path
    work: Path
    peer_python: Path
    slowdisk: Path | None
    rounds: int
    count: int
    cores: int = len(os.sched_getaffinity(0))
    missed: list[str] = field(default_factory=list)
    chart: Path | None = None
    originals: list[Path] = field(default_factory=list)

    @property
    def shardpack(self) -> Path:
        return self.build / "bin" / "shardpack"

    @property
    def source(self) -> Path:
        return self.work / "source"

    @property
    def dataset(self) -> Path:
        return self.work / "dataset"

    @property
    def plain_dataset(self) -> Path:
        return self.work / "plain"

    def prepare(self, images: Path) -> None:
        """Copies the images until there are `count`, and packs them."""
        files = sorted(path for path in images.glob("*/*") if path.suffix.lower() in (".jpg", ".jpeg"))
        if not files:
            sys.exit(f"{images} holds no class folders with JPEGs")
        self.originals = files
        for number in range(self.count):
            original = files[number % len(files)]
            (self.source / original.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, self.source / original.parent.name / f"{number}.jpg")
        output_of([self.shardpack, "build", self.source, self.dataset])
        # The peers need plain tar, and several shards to keep their workers busy.
        size = bytes_in(self.source) // (8 * self.cores)
        plain = ["--compress", "none", "--shard-size", size]
        output_of([self.shardpack, "build", self.source, self.plain_dataset, *plain])
        os.sync()

    def fill_page_cache(self, folders: Sequence[Path] = ()) -> None:
        """A virtual machine may drop pages that lay unused for a minute."""
        for folder in folders or (self.source, self.dataset, self.plain_dataset):
            for path in filter(Path.is_file, folder.rglob("*")):
                with path.open("rb") as file:
                    while file.read(MIB):
                        pass

    def ours(self, dataset: Path | str, *options: Any) -> Command:
        return [self.shardpack, "bench", dataset, "--json", "--order", 2, *options]

    def peer(
        self, name: str, where: Path | str, recipe: str = "train", count: int = 0, batch: int = 256
    ) -> Command:
        python = self.peer_python if name in ("dali", "image_folder_v2") else sys.executable
        packages = (
            self.peer_python.parents[1] / "for-open-clip" if name == "open_clip" else self.build / "python"
        )
        path = f"PYTHONPATH={packages}"
        return [
            "env",
            path,
            python,
            HERE / "peers.py",
            name,
            where,
            recipe,
            self.cores,
            count or self.count,
            batch,
        ]

    def at_least(self, what: str, value: float, target: float, unit: str) -> None:
        self.judge(f"{what}: {value:.2f}{unit} (target: at least {target:g}{unit})", value >= target)

    def under(self, what: str, value: float, target: float, unit: str) -> None:
        self.judge(f"{what}: {value:.2f}{unit} (target: under {target:g}{unit})", value < target)

    def judge(self, line: str, met: bool) -> None:
        print(f"  {'met   ' if met else 'MISSED'} {line}", flush=True)
        if not met:
            self.missed.append(line)


def on_mount(bench: Bench, model: str, folder: Path, *commands: Command) -> Any:
    """The commands see `folder` at work/mount."""
    listed = json.dumps([[str(word) for word in command] for command in commands])
    inside = [sys.executable, HERE / "on_mount.py", bench.work / "mount", listed]
    return json_of([bench.slowdisk, model, folder, bench.work / "mount", "--", *inside])


class Race:
    """Runs the commands in turn, round after round."""

    def __init__(
        self,
        bench: Bench,
        commands: dict[str, Command],
        figure: str = "images_per_s",
        cached: Sequence[Path] = (),
    ) -> None:
        def run(command: Command) -> Any:
            bench.fill_page_cache(cached)
            return json_of(command)

        self._figure = figure
        self._rounds = [
            {name: run(command) for name, command in commands.items()} for _ in range(bench.rounds)
        ]
        for name in commands:
            cpu = median(r[name]["cpu_ms_per_image"] for r in self._rounds)
            print(f"  {name:42} {self.rate(name):7,.0f} img/s {cpu:6.2f} ms of CPU an image", flush=True)

    def rate(self, name: str) -> float:
        return float(median(r[name][self._figure] for r in self._rounds))

    def ratio(self, a: str, b: str) -> float:
        return float(median(r[a][self._figure] / r[b][self._figure] for r in self._rounds))
