"""The measurements that take long: many samples, and many epochs."""

import os
import shutil
import sys
from pathlib import Path

from harness import HERE, MIB, Bench, json_of, output_of, usage_of

IMAGENET_SAMPLES = 1_280_000
FILES_IN_A_CLASS = 1000


def make_tiny_images(folder: Path, first: int, end: int) -> None:
    """Hard links, since a disk may not have that many inodes."""
    for start in range(first, end, FILES_IN_A_CLASS):
        class_folder = folder / f"class{start // FILES_IN_A_CLASS:05}"
        class_folder.mkdir(parents=True)
        original, *others = (f"image_{number:08}.pgm" for number in range(start, start + FILES_IN_A_CLASS))
        (class_folder / original).write_bytes(b"P5 1 1 255 x")
        opened = os.open(class_folder, os.O_DIRECTORY)
        for name in others:
            os.link(original, name, src_dir_fd=opened, dst_dir_fd=opened)
        os.close(opened)


def scale(bench: Bench) -> None:
    """ImageNet's count of tiny samples, and ten times that"""
    source, out = bench.work / "many", bench.work / "many-packed"
    commands = {
        "pack": ["build", source, out, "--shard-size", "10MB"],
        "open": ["ls", out, "--brief"],
        "list": ["ls", out, "--samples"],
        "read": ["read", out],
    }
    few, many = IMAGENET_SAMPLES, 10 * IMAGENET_SAMPLES
    used = {}
    for made, count in ((0, few), (few, many)):
        make_tiny_images(source, made, count)
        shutil.rmtree(out, ignore_errors=True)
        for name, command in commands.items():
            used[name, count] = usage = usage_of([bench.shardpack, *command])
            print(
                f"         {name} {count:,}: {usage.seconds:.2f} s, {usage.cpu_seconds:.2f} s of CPU, "
                f"{usage.peak_bytes / 1e6:,.0f} MB",
                flush=True,
            )
        packed = json_of([bench.shardpack, "ls", out, "--brief", "--json"])["samples"]
        bench.judge(f"{packed:,} of {count:,} samples were packed", packed == count)
    bounds = {"pack": 512 + many * 200e-6, "open": 200, "list": 200, "read": 1024 * MIB / 1e6}
    for name, bound in bounds.items():
        growth = used[name, many].cpu_seconds / used[name, few].cpu_seconds
        bench.under(f"{name}, CPU time for ten times the samples", growth, 15, "x")
        bench.under(f"{name}, memory", used[name, many].peak_bytes / 1e6, bound, " MB")


def endurance(bench: Bench) -> None:
    """200 short epochs: the most in the last 50, against the most in epochs 20 to 69"""
    output_of([bench.shardpack, "build", bench.source, bench.work / "small", "--short-side", 96])
    script = ["env", f"PYTHONPATH={bench.build / 'python'}", sys.executable, HERE / "many_epochs.py"]
    for habit in ("whole", "abandoned", "workers"):
        epochs = json_of([*script, bench.work / "small", habit, 200])
        for key, slack in (("memory_mib", 1.05), ("threads", 1), ("descriptors", 1)):
            early, late = (max(epoch[key] for epoch in part) for part in (epochs[20:70], epochs[-50:]))
            bench.judge(f"{habit} epochs, {key}: {early:.0f}, then {late:.0f}", late <= early * slack)
