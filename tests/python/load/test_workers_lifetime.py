"""Worker processes end when they should, say when they die, and leave nothing behind."""

import contextlib
import ctypes
import faulthandler
import gc
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from support import wait_until

import shardpack


def loader_of(location, transform, batch_size=4, workers=2, **options):
    dataset = shardpack.Dataset(location, sample_transform=transform)
    return shardpack.Loader(dataset, batch_size=batch_size, workers=workers, shuffle=False, **options)


def pid_of_worker(sample):
    return os.getpid()


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    return False


def mapped_batches():
    return Path("/proc/self/maps").read_text().count("memfd:shardpack")


def test_a_worker_has_one_torch_thread_and_the_trainers_pool_does_not_hang_it(small_dataset):
    def multiply(sample):
        return torch.get_num_threads(), (torch.ones(300, 300) @ torch.ones(300, 300)).exp().numel()

    multiply(None)
    assert {threads for batch in loader_of(small_dataset, multiply, 60) for threads in batch[0].tolist()} == {
        1
    }


def segfault():
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # A sanitizer would report this crash as a finding.
    ctypes.string_at(0)


@pytest.mark.parametrize(
    ("die", "message"),
    [
        (segfault, r"signal 11 \(Segmentation fault\)"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9 .* if memory ran out"),
        (lambda: sys.exit(3), "exited with status 3"),
    ],
)
def test_a_dead_worker_is_an_error_that_names_the_sample(small_dataset, die, message):
    loader, delivered = loader_of(small_dataset, lambda sample: die() if sample.id == 21 else sample.id), []
    with pytest.raises(shardpack.WorkerError, match=message) as caught:
        for batch in loader:
            delivered += batch.tolist()
    assert f"sample 21 ('{loader.dataset.source_path(21)}')" in str(caught.value)
    assert delivered == list(range(20))


def test_a_dead_worker_is_noticed_while_its_child_lives_on(small_dataset):
    def leave_a_child(sample):
        if os.fork() == 0:
            os.close(writer)
            os.read(reader, 1)
        os._exit(4)

    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb"), pytest.raises(shardpack.WorkerError, match="status 4"):
        list(loader_of(small_dataset, leave_a_child, workers=1))


@pytest.mark.parametrize("ending", ["epoch", "close", "collection", "another epoch"])
def test_workers_end(small_dataset, ending):
    loader = loader_of(small_dataset, pid_of_worker)
    batches = iter(loader)
    pids = {int(next(batches)[0]) for _ in range(2)}
    assert len(pids) == 2 and all(map(is_running, pids))
    if ending == "epoch":
        list(batches)
    elif ending == "close":
        loader.close()
    elif ending == "collection":
        del loader, batches
        gc.collect()
    else:
        next(iter(loader))
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_workers_outlive_the_thread_that_started_them(small_dataset):
    loader, started = loader_of(small_dataset, pid_of_worker), []
    thread = threading.Thread(target=lambda: started.extend([batches := iter(loader), next(batches)]))
    thread.start()
    thread.join()
    wait_until(lambda: not Path(f"/proc/self/task/{thread.native_id}").exists())
    assert len(list(started[0])) == 29


def test_workers_stay_a_few_batches_ahead(small_dataset, tmp_path):
    def leave_a_mark(sample):
        (tmp_path / str(sample.id)).touch()
        return sample.id

    for step, _ in enumerate(loader_of(small_dataset, leave_a_mark)):
        time.sleep(0.01)  # A trainer that is slower than its workers.
        assert 4 * (step + 1) <= len(os.listdir(tmp_path)) <= 4 * (step + 5)


def test_held_batches_stay_valid_and_cost_no_descriptors(small_dataset):
    loader = loader_of(small_dataset, lambda sample: (np.full(70_000, sample.id, np.uint8), sample.id), 1)
    next(iter(loader))
    gc.collect()
    descriptors, mapped = len(os.listdir("/proc/self/fd")), mapped_batches()
    held = [batch for batch in loader]
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 4
    del loader
    assert mapped_batches() == mapped + 120 and all((data == id).all() for data, id in held)
    ids = [id for _, id in held]
    del held
    assert mapped_batches() == mapped and torch.cat(ids).tolist() == list(range(120))


# Prints its workers' ids. The third batch takes for ever, unless the pace is "quick".
TRAINER = """
import os, signal, sys, threading, time
sys.modules["torch"] = None
import numpy as np, shardpack

def transform(sample):
    if sample.id >= 8 and sys.argv[2] != "quick":
        time.sleep(1000)
    return os.getpid(), np.zeros(100_000)

dataset = shardpack.Dataset(sys.argv[1], sample_transform=transform)
batches = iter(shardpack.Loader(dataset, batch_size=4, workers=2, shuffle=False))

def start():
    print(next(batches)[0][0], next(batches)[0][0], flush=True)
"""


@contextlib.contextmanager
def trainer(location, ending, pace="slow"):
    command = [sys.executable, "-c", TRAINER + ending, location, pace]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            workers = [int(pid) for pid in process.stdout.readline().split()]
            assert len(workers) == 2, process.stderr.read()
            yield process, workers
            wait_until(lambda: not any(map(is_running, workers)))
        finally:
            process.kill()


@pytest.mark.parametrize("start", ["start()", "threading.Thread(target=start).start()"])
def test_a_killed_trainer_leaves_no_worker_and_no_shared_file(small_dataset, start):
    with trainer(small_dataset, f"{start}; time.sleep(1000)") as (process, workers):
        for pid in (process.pid, *workers):
            opened = [os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
            assert "/dev/shm" not in Path(f"/proc/{pid}/maps").read_text() + "".join(opened)
        process.kill()


def test_ctrl_c_gives_one_traceback(small_dataset):
    ending = "signal.signal(signal.SIGINT, signal.default_int_handler); start(); next(batches)"
    with trainer(small_dataset, ending) as (process, _):
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
        assert errors.count("Traceback") == 1 and errors.endswith("KeyboardInterrupt\n")


def test_a_signal_that_the_trainer_handles_leaves_the_workers_working(small_dataset):
    ending = """
signal.signal(signal.SIGTERM, lambda *_: os.write(1, b"handled "))
start()
input()
print(len(list(batches)))
"""
    with trainer(small_dataset, ending, "quick") as (process, _):
        os.killpg(process.pid, signal.SIGTERM)
        assert process.communicate("\n", timeout=60)[0] == "handled 28\n"


def test_exit_does_not_wait_for_busy_workers(small_dataset):
    with trainer(small_dataset, "start()") as (process, _):
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == 0 and "Traceback" not in errors


def test_a_forked_child_of_the_trainer_does_not_disturb_them(small_dataset):
    ending = """
start()
input()
if os.fork() == 0:
    sys.exit()
assert os.wait()[1] == 0
print(*(pids[0] for pids, _ in batches))
"""
    with trainer(small_dataset, ending, "quick") as (process, workers):
        assert list(map(int, process.communicate("\n", timeout=60)[0].split())) == workers * 14
