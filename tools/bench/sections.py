"""The measurements, and their targets."""

import json
import math
import os
import shutil
from pathlib import Path
from statistics import median
from typing import Any

from filters import filter_reads, filter_start
from harness import (
    BANDWIDTH,
    MIB,
    Bench,
    Command,
    Race,
    Usage,
    bytes_in,
    json_of,
    on_mount,
    output_of,
    usage_of,
)
from kinds import kinds
from outputs import arrays, captions, dino
from parquet import parquet
from scale import endurance, make_tiny_images, scale
from shapes import bucket_order, buckets, coco, detr
from slow_http import SlowServer


def tar_pattern(bench: Bench, base: Path | str) -> str:
    return f"{base}/shard-{{000000..{len(list(bench.plain_dataset.glob('*.tar'))) - 1:06}}}.tar"


def peers(bench: Bench, recipe: str) -> dict[str, Command]:
    return {
        "DALI": bench.peer("dali", bench.source, recipe),
        "ImageFolder, torchvision decoder and v2": bench.peer("image_folder_v2", bench.source, recipe),
        "ImageFolder, Pillow": bench.peer("image_folder_pillow", bench.source, recipe),
        "webdataset, Pillow": bench.peer("webdataset", tar_pattern(bench, bench.plain_dataset), recipe),
    }


def train(bench: Bench) -> None:
    """Recipe train from the page cache, against the peers"""
    features = Path("/proc/cpuinfo").read_text().split()
    ours = bench.ours(bench.dataset, "--recipe", "train", "--threads", bench.cores)
    paths = ["avx512"] * ("avx512bw" in features) + ["avx2"] * ("avx2" in features) + ["portable", "libjpeg"]
    commands = {"shardpack": ours, **{path: ["env", f"SHARDPACK_DECODER={path}", *ours] for path in paths}}
    for threads in (1, 2):
        commands[f"{threads} threads"] = bench.ours(bench.dataset, "--threads", threads, "--epochs", 3)
    others = peers(bench, "train")
    race = Race(bench, commands | others)
    ratio = race.ratio
    bench.at_least("against DALI", ratio("shardpack", "DALI"), 3 if "avx512bw" in features else 2, "x")
    if "avx2" in paths:
        bench.at_least("held to AVX2, against DALI", ratio("avx2", "DALI"), 2, "x")
    bench.at_least("without seek points, against DALI", ratio("libjpeg", "DALI"), 1.5, "x")
    bench.at_least("the portable path against libjpeg-turbo", ratio("portable", "libjpeg"), 1, "x")
    bench.at_least("two threads against one", ratio("2 threads", "1 threads"), 1.85, "x")
    share = 100 * bytes_in(bench.dataset, "*.seek") / bytes_in(bench.source)
    bench.under("seek points, share of the images' bytes", share, 2, "%")


def evaluate(bench: Bench) -> None:
    """Recipe eval from the page cache, against the peers"""
    others = peers(bench, "eval")
    ours = bench.ours(bench.dataset, "--recipe", "eval", "--threads", bench.cores)
    ratio = Race(bench, {"shardpack": ours} | others).ratio
    bench.at_least("against the best peer", min(ratio("shardpack", name) for name in others), 2, "x")


def python(bench: Bench) -> None:
    """The Python loader, against the C++ reader and the training scripts' own loaders"""
    ratio = Race(
        bench,
        {
            "train, C++": bench.ours(bench.dataset, "--threads", bench.cores, "--epochs", 5),
            "train, Python": bench.peer("from_python", bench.dataset, "train", count=5 * bench.count),
            "timm, shardpack": bench.peer("from_python", bench.dataset, "timm"),
            "timm, its own loader": bench.peer("timm", bench.source),
            "SwAV, shardpack": bench.peer("from_python", bench.dataset, "swav"),
            "SwAV, torchvision": bench.peer("swav", bench.source),
        },
    ).ratio
    bench.at_least("from Python, against C++", ratio("train, Python", "train, C++"), 0.95, "x")
    bench.at_least("against timm's loader", ratio("timm, shardpack", "timm, its own loader"), 3, "x")
    bench.at_least("against SwAV on torchvision", ratio("SwAV, shardpack", "SwAV, torchvision"), 5, "x")


def transform(bench: Bench) -> None:
    """Steady rates of a torchvision transform on Pillow, against a DataLoader"""
    commands = {
        "shardpack": bench.peer("from_python", bench.dataset, "pillow", count=2 * bench.count),
        "DataLoader": bench.peer("image_folder_pillow", bench.source),
    }
    bench.at_least(
        "against a DataLoader", Race(bench, commands, "steady_images_per_s").ratio(*commands), 1.2, "x"
    )


def storage(bench: Bench) -> None:
    """Reading from simulated slow storage"""
    needed, plain = bytes_in(bench.dataset, "*.zst"), bytes_in(bench.plain_dataset, "*.tar")

    def report(model: str, ranks: int, seconds: float, served: int, target: float) -> None:
        what = f"{model}, {ranks} rank{'s' * (ranks > 1)}, {needed / seconds / 1e6:.0f} MB/s"
        bench.at_least(
            f"{what}, share of the bandwidth", 100 * needed / seconds / BANDWIDTH[model], target, "%"
        )
        bench.under(f"{what}, bytes fetched beyond those needed", 100 * (served / needed - 1), 5, "%")

    def report_peer(model: str, result: Any) -> None:
        rate = result["images_per_s"] * plain / bench.count
        print(f"         webdataset on {model}: {rate / 1e6:.0f} MB/s, {100 * rate / BANDWIDTH[model]:.0f}%")

    mount = bench.work / "mount"
    cases = [("hdd", 1, 85), ("hdd", 4, 75), ("nfs", 1, 85), ("nfs", 4, 85), ("wan", 1, 85)]
    for model, ranks, target in cases if bench.slowdisk else []:
        commands = [
            bench.ours(mount, "--recipe", "none", "--rank", r, "--world-size", ranks) for r in range(ranks)
        ]
        runs = [on_mount(bench, model, bench.dataset, *commands) for _ in range(bench.rounds)]
        report(
            model, ranks, median(run["seconds"] for run in runs), max(run["served"] for run in runs), target
        )
        if ranks == 1:
            peer = on_mount(
                bench, model, bench.plain_dataset, bench.peer("webdataset", tar_pattern(bench, mount), "none")
            )
            report_peer(model, json.loads(peer["outputs"][0]))

    with SlowServer(bench.dataset, 0.05, BANDWIDTH["http"]) as server:
        times = [usage_of(bench.ours(server.url, "--recipe", "none")).seconds for _ in range(bench.rounds)]
        report("http", 1, median(times), server.sent // bench.rounds, 85)
    with SlowServer(bench.plain_dataset, 0.05, BANDWIDTH["http"]) as server:
        report_peer("http", json_of(bench.peer("webdataset", tar_pattern(bench, server.url), "none")))


def disk(bench: Bench) -> None:
    """Recipe train over 3 GB from the simulated spinning disk"""
    if not bench.slowdisk:
        return
    source, dataset = bench.work / "copies", bench.work / "large"
    for copy in range(math.ceil(3e9 / bytes_in(bench.source))):
        shutil.copytree(bench.source, source / str(copy), copy_function=os.link)
    output_of([bench.shardpack, "build", source, dataset])
    for order in (1, 2):
        command = [bench.shardpack, "bench", bench.work / "mount", "--json", "--order", order]
        seconds = median(on_mount(bench, "hdd", dataset, command)["seconds"] for _ in range(bench.rounds))
        share = 100 * bytes_in(dataset, "*.zst") / seconds / BANDWIDTH["hdd"]
        bench.at_least(f"order {order}, share of the bandwidth", share, 88, "%")
    for folder in (source, dataset):
        shutil.rmtree(folder)


def serial(bench: Bench) -> None:
    """The time for each image that more cores cannot shorten"""
    runs = [json_of([bench.build / "tools/bench/serial_time", bench.dataset]) for _ in range(bench.rounds)]
    print("        ", ", ".join(f"{median(run[part] for run in runs):.1f} µs {part}" for part in runs[0]))
    bench.under("in all", median(sum(run.values()) for run in runs), 10, " µs")


def cache(bench: Bench) -> None:
    """The share of the second epoch that a local cache serves"""
    needed = bytes_in(bench.dataset, "*.zst")
    for name, size, target in (("half", needed // 2, 45), ("whole", needed * 102 // 100, 100)):
        options = ["--cache", bench.work / f"cache-{name}", "--cache-size", size]
        with SlowServer(bench.dataset, 0, 1e10) as server:
            output_of([bench.shardpack, "read", server.url, *options])
            manifest_bytes = (bench.dataset / "manifest.json").stat().st_size
            server.sent = -manifest_bytes  # Opening always reads it.
            output_of([bench.shardpack, "read", server.url, *options, "--epoch", 1])
            bench.at_least(f"cache for the {name} dataset", 100 * (1 - server.sent / needed), target, "%")


def diagnosis(bench: Bench) -> None:
    """Which stage the reader names when one is throttled"""
    with SlowServer(bench.dataset, 0.05, 50e6) as server:
        throttled = {
            "storage": bench.ours(server.url),
            "decode": bench.ours(bench.dataset, "--threads", 1),
            "trainer": bench.ours(bench.dataset, "--step-ms", 500),
        }
        for stage, command in throttled.items():
            result = json_of(command)
            bench.judge(f"{stage} throttled: {result['diagnosis']}", result["bottleneck"] == stage)


def memory(bench: Bench) -> None:
    """Memory and start-up of the reader, with float32 batches of 256"""
    # A slow trainer fills every queue. Heaps that fragment take many epochs to show it.
    result = json_of(bench.ours(bench.dataset, "--dtype", "float32", "--epochs", 24, "--step-ms", 200))
    bench.under("peak, the trainer's batch included", result["peak_memory_bytes"] / MIB, 1024, " MiB")
    resident = [epoch["memory_bytes"] / MIB for epoch in result["epochs"]]
    print("         after each epoch:", ", ".join(f"{size:.0f}" for size in resident), "MiB")
    bench.under("growth after epochs 2-3", 100 * (max(resident[3:]) / max(resident[1:3]) - 1), 5, "%")
    for shard in bench.dataset.iterdir():
        with shard.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    cold = json_of(bench.ours(bench.dataset, "--dtype", "float32"))
    bench.under("first batch, with the page cache emptied", cold["first_batch_seconds"], 1, " s")


def plan(bench: Bench) -> None:
    """Opening a billion samples in 100,000 shards, and ordering one rank's epoch out of 4,096"""
    program = bench.build / "tools" / "bench" / "plan_bench"
    output_of([program, "write", bench.work])
    runs = [usage_of([program, "plan", bench.work]) for _ in range(bench.rounds)]
    bench.under("time", median(run.seconds for run in runs), 1, " s")
    bench.under("memory", max(run.peak_bytes for run in runs) / 1e6, 200, " MB")


def pack(bench: Bench) -> None:
    """Packing, against webdataset's ShardWriter, which neither checks, compresses nor syncs"""
    out = bench.work / "packed"

    def clean() -> None:
        for folder in [out, *bench.work.glob("tmp*")]:
            shutil.rmtree(folder, ignore_errors=True)
        os.sync()

    def ours(source: Path, *options: str) -> Usage:
        clean()
        return usage_of([bench.shardpack, "build", source, out, *options])

    rounds, peak = [], 0
    for _ in range(bench.rounds):
        clean()
        rates = {"ShardWriter": json_of(bench.peer("shard_writer", bench.source))["images_per_s"]}
        for check in ("header", "full"):
            used = ours(bench.source, "--check", check)
            rates[check], peak = bench.count / used.seconds, max(peak, used.peak_bytes)
        rounds.append(rates)
    print("        ", ", ".join(f"{name} {median(r[name] for r in rounds):,.0f} img/s" for name in rounds[0]))
    for check, target in (("header", 1), ("full", 1)):
        bench.at_least(f"--check {check}", median(r[check] / r["ShardWriter"] for r in rounds), target, "x")
    bench.under(f"memory for {bench.count:,} photographs", peak / 1e6, 512 + bench.count * 200e-6, " MB")

    if bench.slowdisk:
        clean()
        run = on_mount(bench, "nfs", bench.source, [bench.shardpack, "build", bench.work / "mount", out])
        bench.at_least(
            "from nfs, share of the link",
            100 * bytes_in(bench.source) / run["seconds"] / BANDWIDTH["nfs"],
            80,
            "%",
        )

    files, tiny = 500_000, bench.work / "tiny"
    make_tiny_images(tiny, 0, files)
    bench.under(
        f"memory for {files:,} tiny images in one shard",
        ours(tiny).peak_bytes / 1e6,
        512 + files * 200e-6,
        " MB",
    )


SECTIONS = {
    section.__name__: section
    for section in (
        kinds,
        train,
        evaluate,
        python,
        transform,
        captions,
        dino,
        arrays,
        buckets,
        detr,
        serial,
        storage,
        disk,
        cache,
        diagnosis,
        memory,
        plan,
        pack,
        parquet,
        filter_reads,
        endurance,
        scale,
        filter_start,
        bucket_order,
        coco,
    )
}
