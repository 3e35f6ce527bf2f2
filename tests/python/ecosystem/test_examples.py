"""The example trainers, built against the installed package, on Fashion-MNIST."""

import contextlib
import fcntl
import gzip
import json
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from distributed_support import build, execute, mpirun, require_nccl, require_torch

import shardpack

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    """The packed training and test sets."""
    if not FASHION_MNIST.is_dir():
        pytest.skip("Fashion-MNIST is not installed (Debian: dataset-fashion-mnist)")
    root = tmp_path_factory.mktemp("fashion")
    for split in ("train", "t10k"):
        pixels = gzip.decompress((FASHION_MNIST / f"{split}-images-idx3-ubyte.gz").read_bytes())[16:]
        labels = gzip.decompress((FASHION_MNIST / f"{split}-labels-idx1-ubyte.gz").read_bytes())[8:]
        with shardpack.Writer(root / split, shard_size="4MB", log=lambda _: None) as writer:
            for number, label in enumerate(labels):
                image = b"P5 28 28 255\n" + pixels[number * 784 : (number + 1) * 784]
                writer.write(image, label, source_path=f"{label}/{number}.pgm")
    return root / "train", root / "t10k"


@pytest.fixture(scope="module")
def train_mpi():
    mpirun()
    return build("examples/mpi", "train_mpi")


@pytest.fixture(scope="module")
def train_torch():
    torch = require_torch()
    if (torch / "lib" / "libc10_cuda.so").exists() and not shutil.which("nvcc"):
        pytest.skip("the CMake package of a CUDA build of PyTorch needs a CUDA toolkit")
    return build("examples/torch", "train_torch", f"-DCMAKE_PREFIX_PATH={torch}")


def check_accuracy(result):
    print(result.stdout)
    score = json.loads(result.stdout)
    assert score["images"] == 10_000
    assert score["correct"] >= 8_000


def saved_step(checkpoint):
    state = json.loads(checkpoint.read_bytes().split(b"\n", 1)[0])
    assert state["epoch"] == 0
    return sum(steps for _, _, steps in state["stretches"])


def parse_trace(text):
    """The step and ids of each whole line of the first epoch."""
    rows = ([int(word) for word in line.split()] for line in text.split("\n")[:-1])
    return [(row[1], row[2:]) for row in rows if row[0] == 0]


def kill_mid_epoch(launcher, command, folder, step):
    """Kills every rank soon after `step`, and returns each one's trace.

    Rank 0 traces into a small pipe, so it cannot run far beyond what has been read of that.
    """
    folder.mkdir()
    os.mkfifo(folder / "trace.0")
    pipe = os.open(folder / "trace.0", os.O_RDWR)
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    note_pid = ("sh", "-c", 'touch "$0/pid.$$"; exec "$@"', folder)
    words = [*launcher, *note_pid, *command, "--trace", folder / "trace"]
    first_trace = b""
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL) as process:
        try:
            while first_trace.count(b"\n") <= step:
                assert process.poll() is None, "the trainer ended early"
                if select.select([pipe], [], [], 0.2)[0]:
                    first_trace += os.read(pipe, 512)
            # A launcher ends the rest when one dies, so hold on to all of them first.
            ranks = [os.pidfd_open(int(path.suffix[1:])) for path in folder.glob("pid.*")]
            for rank in ranks:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(rank, signal.SIGKILL)
                os.close(rank)
            assert process.wait(timeout=120) != 0
        finally:
            process.terminate()
    while select.select([pipe], [], [], 0)[0]:
        first_trace += os.read(pipe, 4096)
    os.close(pipe)
    others = sorted(folder.glob("trace.[1-9]"))
    return [parse_trace(text) for text in (first_trace.decode(), *(path.read_text() for path in others))]


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_mpi_example_learns(train_mpi, fashion, tmp_path, ranks):
    result = execute(*mpirun(), "-n", ranks, train_mpi, *fashion, tmp_path / "checkpoint")
    check_accuracy(result)
    assert f"rank {ranks - 1} of {ranks}" in result.stderr


def test_killed_on_4_ranks_and_resumed_on_3_sees_each_sample_once(train_mpi, fashion, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    command = (train_mpi, *fashion, checkpoint, "--save-every", 50)
    before = kill_mid_epoch((*mpirun(), "-n", 4), command, tmp_path / "killed", step=110)
    saved = saved_step(checkpoint)
    assert len(before) == 4
    assert 100 <= saved < 235

    result = execute(*mpirun(), "-n", 3, *command, "--trace", tmp_path / "trace")
    after = [parse_trace((tmp_path / f"trace.{rank}").read_text()) for rank in range(3)]
    kept = [ids for trace in before for step, ids in trace if step < saved]
    resumed = [ids for trace in after for _, ids in trace]
    assert len(kept) == 4 * saved
    assert sorted(sample for ids in kept + resumed for sample in ids) == list(range(60_000))
    assert len({len(trace) for trace in after}) == 1
    check_accuracy(result)


def test_mpi_example_resumes_to_the_same_weights(train_mpi, fashion, tmp_path):
    def command(name):
        return train_mpi, fashion[1], fashion[1], tmp_path / name, "--batch-size", 16, "--save-every", 20

    launcher = (*mpirun(), "-n", 2)
    whole = execute(*launcher, *command("whole"))
    kill_mid_epoch(launcher, command("resumed"), tmp_path / "killed", step=50)
    assert saved_step(tmp_path / "resumed") >= 40
    assert execute(*launcher, *command("resumed")).stdout == whole.stdout
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_checkpoint_of_another_model_is_refused_and_kept(train_mpi, small_dataset, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    command = (*mpirun(), "-n", 2, train_mpi, small_dataset, small_dataset, checkpoint)
    execute(*command)
    saved = checkpoint.read_bytes()
    for size in (27, 29):
        result = execute(*command, "--image-size", size, status=1)
        assert f"{checkpoint} is no checkpoint of this model" in result.stderr
    assert checkpoint.read_bytes() == saved


@pytest.mark.parametrize("words", ["", "a b c --epochs", "a b c --epochs 0", "a b c --speed 1"])
def test_a_wrong_command_line_gives_the_usage(train_mpi, words):
    assert "usage: " in execute(train_mpi, *words.split(), status=2).stderr


def test_torch_example_learns_and_resumes_to_the_same_weights(train_torch, fashion, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def command(name):
        return train_torch, *fashion, tmp_path / name, "--batch-size", 128

    whole = execute(*command("whole"))
    check_accuracy(whole)
    kill_mid_epoch((), command("resumed"), tmp_path / "killed", step=230)
    saved = saved_step(tmp_path / "resumed")
    assert execute(*command("resumed"), "--trace", tmp_path / "trace").stdout == whole.stdout
    assert parse_trace((tmp_path / "trace.0").read_text())[0][0] == saved >= 200
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.fixture(scope="module")
def train_nccl():
    require_nccl()
    mpirun()
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")
    return build("examples/nccl", "train_nccl", "-DCMAKE_CUDA_ARCHITECTURES=80")


def test_nccl_example_builds_and_starts(train_nccl):
    assert "usage: " in execute(train_nccl, status=2).stderr


def test_nccl_example_learns(train_nccl, request, tmp_path):
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("there is no NVIDIA GPU")
    fashion = request.getfixturevalue("fashion")
    check_accuracy(execute(*mpirun(), "-n", 1, train_nccl, *fashion, tmp_path / "checkpoint"))
