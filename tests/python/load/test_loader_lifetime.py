"""Threads, signals, forks and exits. The subprocesses do without torch, which is also quicker."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref

import numpy as np
import pytest
from servers import FaultyServer, isolate

import shardpack
from shardpack import Dataset, Loader, recipes

TRAIN = recipes.train(16)
PRELUDE = """
import os, signal, sys, threading, time
sys.modules["torch"] = None
import shardpack
def make(**options):
    return shardpack.Loader(shardpack.Dataset(sys.argv[1]), 8, recipe=shardpack.recipes.train(16), **options)
"""


def command(script, location):
    return [sys.executable, "-X", "faulthandler", "-c", PRELUDE + textwrap.dedent(script), str(location)]


def python(script, location):
    result = subprocess.run(command(script, location), capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert all("rank 0 of 1" in line for line in result.stderr.splitlines()), result.stderr
    return result.stdout.split()


def make(location, **options):
    return Loader(Dataset(location), 8, **{"recipe": TRAIN, "tensors": "numpy", **options})


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Gate:
    """Holds back the answers for the files whose names have `part` in them."""

    def __init__(self, part):
        self.part, self.reached, self.opened = part, threading.Event(), threading.Event()

    def __call__(self, exchange):
        if self.part in exchange.file.name:
            self.reached.set()
            while not self.opened.wait(0.01):
                if exchange.server.closing.is_set():
                    return exchange.stall()
        return exchange.serve()


def test_without_torch_batches_are_numpy(small_dataset):
    script = "print(*(type(part).__name__ for part in next(iter(make(with_ids=True)))))"
    assert python(script, small_dataset) == ["ndarray"] * 3


def test_torch_is_not_imported_before_a_batch_needs_it(small_dataset):
    script = """
        del sys.modules["torch"]
        len(make()), list(make(tensors="numpy"))
        print("torch" in sys.modules)
    """
    assert python(script, small_dataset) == ["False"]


@pytest.mark.parametrize(
    ("part", "script"),
    [
        (".tar", "list(make())"),
        ("manifest", "make()"),
        (".tar", "shardpack.Dataset(sys.argv[1])[0]"),
        (".idx", "shardpack.Loader(shardpack.Source(shardpack.Dataset(sys.argv[1]), classes=['class0']))"),
    ],
    ids=["batch", "open", "item", "subset"],
)
def test_ctrl_c_ends_a_stalled_read(small_dataset, tmp_path, monkeypatch, part, script):
    isolate(monkeypatch, tmp_path)
    gate, script = Gate(part), "signal.signal(signal.SIGINT, signal.default_int_handler)\n" + script
    with (
        FaultyServer(small_dataset, gate) as server,
        subprocess.Popen(command(script, server.url), stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert gate.reached.wait(60)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=20)  # The read's own limit is 300 s.
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT and errors.rstrip().endswith("KeyboardInterrupt"), errors


def test_others_run_and_save_while_a_read_stalls(small_dataset, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    gate, lines, batches = Gate(".tar"), [], []
    with FaultyServer(small_dataset, gate) as server:

        def log(line):
            lines.append((threading.current_thread(), line))

        loader = make(server.url, warn_after_seconds=0.1, log=log)
        thread = threading.Thread(target=batches.extend, args=(loader,))
        thread.start()
        try:
            eventually(lambda: any("limited by storage" in line for _, line in lines))
            assert (loader.state_dict()["step"], loader.stats.batches, len(loader)) == (0, 0, 15)
        finally:
            gate.opened.set()
            thread.join()
    assert len(batches) == 15 and {each for each, _ in lines} == {thread}


def test_an_iteration_goes_on_after_a_signals_exception(small_dataset, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    gate, saved = Gate(".tar"), []

    def checkpoint(*_):
        saved.append(loader.state_dict())
        raise InterruptedError

    previous = signal.signal(signal.SIGUSR1, checkpoint)
    with FaultyServer(small_dataset, gate) as server:
        loader = make(server.url)
        batches = iter(loader)
        threading.Thread(
            target=lambda: gate.reached.wait(60) and os.kill(os.getpid(), signal.SIGUSR1)
        ).start()
        try:
            with pytest.raises(InterruptedError):
                next(batches)
        finally:
            signal.signal(signal.SIGUSR1, previous)
        gate.opened.set()
        assert saved[0]["step"] == 0 and len(list(batches)) == 15


@pytest.mark.parametrize(
    "script",
    [
        "batches = iter(make(log=print)); held = next(batches)",
        """
        def train(loader):
            while True:
                for held in loader:
                    started.set()
        started = threading.Event()
        for _ in range(3):
            threading.Thread(target=train, args=(make(),), daemon=True).start()
        started.wait()
        """,
        """
        def read(dataset):
            while True:
                started.set()
                dataset._native.get(0), next(iter(make(log=len)))
        started = threading.Event()
        threading.Thread(target=read, args=(shardpack.Dataset(sys.argv[1]),), daemon=True).start()
        started.wait(), time.sleep(0.05)
        """,
    ],
    ids=["main", "daemons", "daemon-that-opens"],
)
def test_exit_with_a_live_loader_is_quiet(small_dataset, script):
    assert python(textwrap.dedent(script) + "\nprint('done')", small_dataset)[-1] == "done"


def test_a_forked_child_gets_an_error_keeps_its_batch_and_can_start_afresh(small_dataset):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        loader = make()
        batches = iter(loader)
        images, _ = next(batches)
        total = images.sum()
        if (child := os.fork()) == 0:
            for attempt in (batches, iter(loader)):
                try:
                    next(attempt)
                except shardpack.InvalidArgumentError as error:
                    print("fork" in str(error))
            loader.close()
            print(images.sum() == total, len(list(make())))
            sys.exit()
        print(os.waitpid(child, 0)[1], len(list(batches)))
    """
    assert python(script, small_dataset) == ["True", "True", "True", "15", "0", "14"]


def test_abandoned_iterators_and_loaders_leave_nothing(small_dataset):
    script = """
        import gc
        def used():
            return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
        gc.disable()
        next(iter(make(log=len)))
        before = used()
        for _ in range(10):
            loader = make(log=len)
            loader.sampler.set_epoch(1)
            for _ in range(10):
                next(iter(loader))
        del loader
        deadline = time.monotonic() + 30
        while any(now > then for now, then in zip(used(), before)) and time.monotonic() < deadline:
            time.sleep(0.01)
        print(*(now <= then for now, then in zip(used(), before)))
    """
    assert python(script, small_dataset) == ["True", "True"]


def test_log_functions_that_refer_back_are_collected(small_dataset):
    class Trainer:
        def __init__(self):
            self.loader = Loader(Dataset(small_dataset, log=self.log), 8, tensors="numpy", log=self.log)

        def log(self, line):
            pass

    trainer = Trainer()
    next(iter(trainer.loader))
    gone = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert gone() is None


def test_a_closed_loader_says_so_and_keeps_its_state(small_dataset):
    before = set(os.listdir("/proc/self/task"))
    with make(small_dataset) as loader:
        batches = iter(loader)
        next(batches)
        started = set(os.listdir("/proc/self/task")) - before
    assert started
    eventually(lambda: started.isdisjoint(os.listdir("/proc/self/task")))
    loader.close()
    with pytest.raises(shardpack.Error, match="closed"):
        next(batches)
    assert loader.state_dict()["step"] == loader.stats.batches == 1


def test_a_second_iterator_ends_the_first_with_an_error(small_dataset):
    loader = make(small_dataset)
    first, second = iter(loader), iter(loader)
    next(first), next(second)
    with pytest.raises(shardpack.Error, match="began another"):
        next(first)
    assert len(list(second)) == 14 and list(second) == []


def test_threads_that_share_an_iterator_get_each_batch_once(small_dataset):
    batches, got = iter(make(small_dataset, with_ids=True)), []
    threads = [threading.Thread(target=lambda: [got.append(ids) for *_, ids in batches]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(np.concatenate(got)) == list(range(120))
