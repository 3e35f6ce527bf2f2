"""The parts of the GPU bundle that measure speed. A figure under its target fails the part."""

import json
import os
import re
from typing import Any

from gpu_host import BUNDLE, Host, require_packages
from runner import Failed

TRAIN_CORES = 8
CURVE_THREADS = (1, 2, 4, 8, 12, 16)
TRAIN_TARGET_ON_H100 = 25_000  # Images a second.
RESNET_TARGET = 98  # Percent of the rate without a loader.


def image_count(host: Host) -> int:
    """With ImageNet's sizes 1.4 GB, which is far more than a processor caches, and packs in seconds."""
    return 12_800 if host.card else 16


def meets(host: Host, text: str, value: float, target: float, unit: str) -> bool:
    """Reports a figure beside its target, which a rehearsal is not held to."""
    verdict = "rehearsed" if not host.card else "met" if value >= target else "MISSED"
    host.runner.add_figure(f"{text} (target {target:,g}{unit}: {verdict})")
    return verdict != "MISSED"


def conclude(problems: list[str]) -> str:
    if problems:
        raise Failed("; ".join(problems))
    return "see the figures"


def upload(host: Host) -> str:
    host.require_card()
    output = host.runner.execute(*host.launch("upload_bench")).checked()
    found = re.search(r"(?m)^(upload: ([\d.]+)% .*) \(target ([\d.]+)%\)$", output)
    if not found:
        raise Failed("upload_bench printed no figure")
    return conclude(
        [] if meets(host, found[1], float(found[2]), float(found[3]), "%") else ["under the target"]
    )


def report_in(output: str) -> Any:
    return next(json.loads(line) for line in output.splitlines() if line.startswith("{"))


def steady_rate(report: Any) -> float:
    epochs = report["epochs"][1:]  # The first one starts CUDA and the threads.
    return float(sum(epoch["images"] for epoch in epochs) / sum(epoch["seconds"] for epoch in epochs))


def train_rate(host: Host) -> str:
    cores = sorted(os.sched_getaffinity(0))[:TRAIN_CORES]
    command = ["taskset", "-c", ",".join(map(str, cores)), *host.launch("shardpack"), "bench", "--json"]
    command += [host.dataset(image_count(host)), "--recipe", "train", "--device", host.device]
    problems = []
    for decode in host.decoders:
        result = host.runner.execute(*command, "--decode", decode, "--epochs", 9 if host.card else 2)
        if result.problem:
            problems.append(f"decode={decode}: {result.problem}")
            continue
        report = report_in(result.output)
        rate = steady_rate(report)
        text = f"train, decode={decode}: {rate:,.0f} images/s on {len(cores)} cores"
        text += f", limited by {report['bottleneck']}"
        if decode == "cpu":
            host.runner.add_figure(text)
            continue
        text += f", {report['fallback_samples'] / report['images']:.1%} left to the CPU"
        if host.card and not re.search("H[12]00", host.card):
            host.runner.add_figure(f"{text} (target {TRAIN_TARGET_ON_H100:,} on an H100)")
        elif not meets(host, text, rate, TRAIN_TARGET_ON_H100, " on an H100"):
            problems.append(f"decode={decode} is under the target")
    return conclude(problems)


def thread_curve(host: Host) -> str:
    """How decoding on the CPU grows with the threads. It has no target."""
    cores, rates = sorted(os.sched_getaffinity(0)), {}
    for threads in (count for count in CURVE_THREADS if count <= len(cores)):
        command = [
            "taskset",
            "-c",
            ",".join(map(str, cores[:threads])),
            *host.launch("shardpack"),
            "bench",
            "--json",
        ]
        epochs = 2 + threads // 2 if host.card else 2
        output = host.runner.execute(
            *command, host.dataset(image_count(host)), "--threads", threads, "--epochs", epochs
        ).checked()
        rates[threads] = steady_rate(report_in(output))
        host.runner.add_figure(
            f"train on the CPU, threads={threads}: {rates[threads]:,.0f} images/s, "
            f"{rates[threads] / rates[1]:.1f} times one thread"
        )
    return conclude([])


def resnet(host: Host) -> str:
    require_packages("torchvision")
    host.require_torch()
    python, count = host.python(), image_count(host)
    arguments = [host.image_folder(count), host.dataset(count), host.device, *host.decoders]
    result = host.runner.execute(*python, BUNDLE / "train_resnet.py", *arguments)
    # What was measured before a crash still counts.
    rates = {name: float(rate) for name, rate in re.findall(r"(?m)^rate of (.+): ([\d.]+)$", result.output)}
    problems = [f"train_resnet.py: {result.problem}"] if result.problem else []
    if "no loader" not in rates:
        result.checked()
    for name, rate in rates.items():
        percent = 100 * rate / rates["no loader"]
        text = f"ResNet-50, {name}: {rate:.2f} steps/s, {percent:.1f}%"
        if not name.startswith("decode="):
            host.runner.add_figure(text)
        elif not meets(host, text, percent, RESNET_TARGET, "%"):
            problems.append(f"{name} is under the target")
    return conclude(problems)
