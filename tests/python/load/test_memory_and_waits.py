"""What a loader does about its memory limit, about idleness, and about a transform that is stuck.

How much memory it then takes is measured by tools/bench/memory.py.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import flip_byte, image_folder, run, wait_until

import shardpack
from shardpack import Dataset, Loader, _native, recipes


def stuck_at(wanted, seconds):
    def item(sample):
        time.sleep(seconds if sample.id == wanted else 0)
        return sample.id

    return item


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stuck_transform_is_named_while_it_is_stuck(small_dataset, tmp_path, workers):
    def item(sample):
        if sample.id == 11:
            wait_until((tmp_path / "named").exists)
        return sample.id

    def log(line):
        if "for the Python transform, which is at sample 11 (" in line:
            (tmp_path / "named").touch()

    dataset = Dataset(small_dataset, sample_transform=item)
    loader = Loader(dataset, 8, workers=workers, warn_after_seconds=0.3, log=log, shuffle=False)
    assert [int(id) for batch in loader for id in batch] == list(range(120))


def test_a_transform_that_outlasts_its_timeout_fails_at_its_sample(small_dataset):
    dataset = Dataset(small_dataset, sample_transform=stuck_at(11, 600))
    batches = iter(Loader(dataset, 8, workers=2, transform_timeout=2, shuffle=False))
    assert next(batches).tolist() == list(range(8))
    with pytest.raises(shardpack.TimeoutError, match=r"over 2 s .* sample 11 \("):
        next(batches)
    dataset.sample_transform = stuck_at(11, 0)
    assert next(batches).tolist() == list(range(8, 16))
    with pytest.raises(shardpack.InvalidArgumentError, match="a worker that can be ended"):
        Loader(dataset, 8, workers=0, transform_timeout=1)


def test_the_timeout_leaves_out_the_time_for_which_the_job_was_stopped(small_dataset):
    script = """
import os, signal, sys, time, shardpack
def item(sample):
    if sample.id == 0:
        time.sleep(0.3)
        os.killpg(0, signal.SIGSTOP)
        time.sleep(0.3)
    return 0
dataset = shardpack.Dataset(sys.argv[1], sample_transform=item)
next(iter(shardpack.Loader(dataset, 2, workers=1, shuffle=False, tensors="numpy", transform_timeout=3.5)))
"""
    job = subprocess.Popen([sys.executable, "-c", script, small_dataset], start_new_session=True)
    assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
    time.sleep(4)
    os.killpg(job.pid, signal.SIGCONT)
    assert job.wait(60) == 0


@pytest.mark.parametrize(("limit", "most"), [("900MB", 1), ("8GB", 4)])
def test_only_the_workers_that_fit_the_limit_get_batches(small_dataset, limit, most):
    def item(sample):
        if sample.id % 8 == 0:
            np.ones(300_000_000, np.uint8)
        return os.getpid()

    lines = []
    dataset = Dataset(small_dataset, sample_transform=item)
    loader = Loader(
        dataset, 8, workers=4, memory_limit=limit, shuffle=False, epoch_samples=120, log=lines.append
    )
    assert len({int(batch[0]) for batch in loader}) == most
    assert sum("runs 1 of its 4 workers" in line for line in lines) == (most == 1)


def test_large_files_are_read_by_the_workers_if_queues_of_them_would_not_fit(tmp_path):
    run(
        "build",
        image_folder(tmp_path / "source", classes=1, per_class=4, size=(1100, 1000)),
        tmp_path / "out",
    )
    dataset = Dataset(tmp_path / "out", sample_transform=lambda sample: len(sample["jpg"]))

    def epoch(**options):
        loader = Loader(dataset, 64, workers=1, planned_epochs=1, **options)
        return [batch.tolist() for batch in loader], loader.stats.origin_bytes > 1e6

    sizes, read_ahead = epoch(memory_limit="4GB")
    assert read_ahead and epoch(memory_limit="500MB") == (sizes, False)
    assert epoch(memory_limit="500MB", max_bad_samples=1) == (sizes, True)

    # Damage is the same error either way.
    flip_byte(next((tmp_path / "out").glob("shard-*.tar*")), 5000)
    for limit in ("4GB", "500MB"):
        with pytest.raises(shardpack.DamagedError):
            epoch(memory_limit=limit)


def test_a_limit_is_a_size_from_the_option_or_the_environment(small_dataset, monkeypatch):
    def complaint(**options):
        lines = []
        next(
            iter(Loader(Dataset(small_dataset), 100, recipe=recipes.train(224), log=lines.append, **options))
        )
        return next((line for line in lines if "memory limit" in line), None)

    monkeypatch.setenv("SHARDPACK_MEMORY_LIMIT", "0.2 gb")
    assert "limit of 200 MB cannot be kept" in complaint()
    assert complaint(memory_limit=2e9) is None
    with pytest.raises(shardpack.InvalidArgumentError, match="too little; give a size such as 2GB"):
        complaint(memory_limit=8)
    monkeypatch.setenv("SHARDPACK_MEMORY_LIMIT", "plenty")
    with pytest.raises(shardpack.InvalidArgumentError, match="SHARDPACK_MEMORY_LIMIT"):
        complaint()


def test_the_default_limit_is_shared_by_ranks_that_no_launcher_counts(monkeypatch):
    alone, among_many = (_native.memory_limit(0, ranks, None) for ranks in (1, 64))
    assert among_many == _native.memory_limit(0, 8, None) < alone
    for name, value in {"RANK": "0", "WORLD_SIZE": "64", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}.items():
        monkeypatch.setenv(name, value)
    assert _native.memory_limit(0, 64, None) == alone


def running_pipelines():
    names = []
    for thread in Path("/proc/self/task").iterdir():
        try:
            names.append((thread / "comm").read_text().strip())
        except OSError:  # It has ended.
            continue
    return names.count("shardread-plan") // 2


def test_a_loader_rests_once_the_script_turns_to_another(small_dataset):
    def epochs_of_validation(with_training):
        before = running_pipelines()
        with (
            Loader(Dataset(small_dataset), 8, recipe=recipes.train(8), tensors="numpy") as training,
            Loader(Dataset(small_dataset), 8, recipe=recipes.train(8), tensors="numpy") as validation,
        ):
            for _ in range(3):
                yield [images.tobytes() for images, _ in validation]
                if with_training:
                    steps = iter(training)
                    next(steps)
                    wait_until(lambda: running_pipelines() <= before + 1)
                    assert len(list(steps)) == 14

    assert list(epochs_of_validation(True)) == list(epochs_of_validation(False))


def test_a_log_function_hears_of_a_slow_server_while_a_dataset_opens():
    class Heard(Exception):
        pass

    def log(line):
        raise Heard(line)

    # It accepts connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(Heard, match="still waiting"):
        Dataset(f"http://127.0.0.1:{server.getsockname()[1]}/data", timeout_seconds=8, log=log)
