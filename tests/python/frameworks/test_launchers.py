"""Shares of the data under a DeviceMesh, and shares of the cores under launchers that say little."""

import os
import sys
from pathlib import Path

import pytest
from distributed_support import execute, on_the_cpu
from framework_support import TRAIN, notes
from support import run

import shardpack

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def ranks(folder):
    execute(sys.executable, Path(__file__).with_name("spawn_job.py"), cwd=folder, env=on_the_cpu(folder))
    return [facts for (facts,) in notes(folder, "spawn", "facts")]


def test_tensor_parallel_peers_get_the_same_batches(ranks):
    assert ranks[0]["mesh"] == ranks[1]["mesh"] and ranks[2]["mesh"] == ranks[3]["mesh"]
    assert sorted(id for rank in (0, 2) for ids, _ in ranks[rank]["mesh"] for id in ids) == list(range(TRAIN))


def test_a_mesh_of_several_dimensions_must_be_flattened(ranks):
    assert all('mesh["dp"]' in rank["error"] and rank["flat"] == 4 for rank in ranks)


def test_spawned_ranks_share_the_cores_of_their_own_machine(ranks, folder):
    cores = shardpack.Loader(shardpack.Dataset(folder / "data/val")).stats.threads
    assert [rank["by_hand"] for rank in ranks] == [-(-cores // 4)] * 4
    shares = [-(-cores // 3)] * 3 + [cores]
    assert [rank["threads"] for rank in ranks] == [rank["later"] for rank in ranks] == shares


def test_a_rank_that_is_bound_to_one_core_warns(folder):
    if os.cpu_count() < 2:
        pytest.skip("the machine has one core")
    threads = os.sched_getaffinity(0)
    bound = run("read", folder / "data/val", launcher=["taskset", "--cpu-list", min(threads)])
    assert "bound to one core" in bound.stderr
    if len(threads) == os.cpu_count():
        assert "bound to one core" not in run("read", folder / "data/val").stderr
