"""examples/ddp/train.py under torchrun: killed on 2 ranks, resumed on 3."""

import contextlib
import fcntl
import io
import json
import os
import runpy
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from distributed_support import TORCHRUN
from PIL import Image
from support import ROOT, run, write

import shardpack

EXAMPLE = ROOT / "examples/ddp/train.py"
TRAIN_SAMPLES, VAL_SAMPLES = 2003, 203


def write_stripes(folder, count, seed):
    """Noisy stripes. The class is their direction, and whether they are red or blue."""
    generator = np.random.default_rng(seed)
    for number in range(count):
        wave = np.sin(np.arange(16) * generator.uniform(0.8, 1.4) + generator.uniform(0, 7))
        pixels = generator.normal(128, 25, (16, 16, 3))
        pixels[..., number & 2] += 60 * (wave[:, None] if number & 1 else wave[None, :])
        out = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(out, "PNG")
        write(folder / str(number % 4) / f"{number}.png", out.getvalue())


@contextlib.contextmanager
def torchrun(ranks, folder, trace):
    """Yields the launcher, and kills what is left of the job afterwards."""
    command = [sys.executable, "-c", TORCHRUN, f"--nproc-per-node={ranks}", EXAMPLE, "out/train", "out/val"]
    command += ["--checkpoint=run.pt", "--save-every=10", "--epochs=2", "--batch-size=8", "--size=16"]
    environment = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "TMPDIR": str(folder),
    }
    options = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, f"--trace={trace}"], **options) as launcher:
        try:
            yield launcher
        finally:
            if launcher.poll() is None:
                # The ranks have sessions of their own, and would outlive the launcher.
                for pid in [*children_of(launcher.pid), launcher.pid]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def children_of(parent):
    children = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == parent:
                children.append(int(path.parent.name))
    return children


def whole_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def train_until_killed(folder):
    """Rank 0 writes its trace to a small pipe, so it cannot finish the epoch before the kill."""
    os.mkfifo(folder / "first.0")
    with open(folder / "first.0", "r+b", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        trace = b""
        with torchrun(2, folder, "first") as launcher:
            for _ in range(3000):
                if trace.count(b"\n") >= 25:
                    break
                assert launcher.poll() is None
                trace += pipe.read(200) if select.select([pipe], [], [], 0.1)[0] else b""
        assert launcher.returncode == -signal.SIGKILL
        while select.select([pipe], [], [], 0)[0]:
            trace += pipe.read(4096)
    return whole_lines(trace.decode()) + whole_lines((folder / "first.1").read_text())


def test_a_killed_job_resumes_on_more_ranks_and_trains_on_every_sample_once(tmp_path):
    write_stripes(tmp_path / "images/train", TRAIN_SAMPLES, seed=0)
    write_stripes(tmp_path / "images/val", VAL_SAMPLES, seed=1)
    run("build", tmp_path / "images", tmp_path / "out", "--shard-size", "1MB")

    first = train_until_killed(tmp_path)
    with torchrun(3, tmp_path, "second") as launcher:
        resumed, *epochs = whole_lines(launcher.communicate(timeout=300)[0])
    assert launcher.returncode == 0
    second = [whole_lines((tmp_path / f"second.{rank}").read_text()) for rank in range(3)]

    # Steps after the last checkpoint were lost with their weights.
    kept = [line for line in first if line["step"] <= resumed["resumed_at_step"]]
    assert 2 * 20 <= len(kept) < TRAIN_SAMPLES // 8
    assert len(second[0]) == len(second[1]) == len(second[2])
    for epoch in (0, 1):
        lines = [line for lines in (kept, *second) for line in lines if line["epoch"] == epoch]
        assert sorted(id for line in lines for id in line["ids"]) == list(range(TRAIN_SAMPLES))

    assert [(line["epoch"], line["samples"]) for line in epochs] == [(0, VAL_SAMPLES), (1, VAL_SAMPLES)]
    assert epochs[-1]["accuracy"] > 0.9
    state = torch.load(tmp_path / "run.pt")
    assert state["optimizer"]["state"][0]["step"] == state["step"] == second[0][-1]["step"]
    model = runpy.run_path(EXAMPLE)["make_model"](4)
    model.load_state_dict(state["model"])
    recipe = shardpack.recipes.eval(16, resize=16)
    ((images, labels),) = shardpack.Loader(
        shardpack.Dataset(tmp_path / "out/val"), VAL_SAMPLES, recipe=recipe
    )
    assert (model(images).argmax(dim=1) == labels).sum() == epochs[-1]["correct"]
