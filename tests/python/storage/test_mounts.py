"""Folders that misbehave as network mounts do."""

import errno
import fcntl
import os
import shutil
import subprocess

import pytest
from support import ROOT, ids_of, image_folder, json_lines, run


@pytest.fixture(scope="module")
def flaky(tmp_path_factory):
    shim = tmp_path_factory.mktemp("shim") / "flaky_reads.so"
    source = ROOT / "tests" / "programs" / "flaky_reads.cc"
    subprocess.run(["c++", "-std=c++17", "-shared", "-fPIC", source, "-o", shim, "-ldl"], check=True)
    return lambda error, count: {
        "LD_PRELOAD": str(shim),
        "FLAKY_ERRNO": str(error),
        "FLAKY_COUNT": str(count),
    }


@pytest.mark.parametrize("error", [errno.ESTALE, errno.EIO])
def test_passing_faults_are_retried_and_lasting_ones_reported(small_dataset, flaky, error):
    assert run("read", small_dataset, env=flaky(error, 4)).stdout == run("read", small_dataset).stdout
    message = run("read", small_dataset, "--timeout", 0.3, env=flaky(error, 10**6), status=1).stderr
    assert all(part in message for part in ("shard-0", os.strerror(error), "gave up after"))


def test_a_refusal_is_not_retried(small_dataset, flaky):
    assert "Permission denied" in run("read", small_dataset, env=flaky(errno.EACCES, 1), status=1).stderr


def test_a_hung_read_is_reported_by_the_deadline(tmp_path, small_dataset):
    dataset = shutil.copytree(small_dataset, tmp_path / "copy")
    (dataset / "shard-000001.tar.zst").unlink()
    os.mkfifo(dataset / "shard-000001.tar.zst")  # Opening it blocks for ever.
    message = run("read", dataset, env={"SHARDPACK_TIMEOUT": "1"}, status=1).stderr
    assert "shard-000001.tar.zst at byte 0 has hung" in message


def test_a_stuck_rank_does_not_keep_the_others_from_the_disk(tmp_path):
    run("build", image_folder(tmp_path / "source", 1, 60, (300, 300)), tmp_path / "out")
    root = next(folder for folder in tmp_path.parents if folder.is_mount())
    turn = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        assert len(ids_of(json_lines("read", tmp_path / "out"))) == 60
    finally:
        os.close(turn)


def test_after_one_read_has_timed_out_the_others_do_not_wait_in_turn(tmp_path, small_source):
    run("build", small_source, tmp_path, "--shard-size", "3k")
    for shard in tmp_path.glob("*.zst"):
        shard.unlink()
        os.mkfifo(shard)
    # A hundred reads, two at a time, would outlast the time that this test allows a command.
    assert "has hung" in run("read", tmp_path, "--timeout", 2, status=1, timeout=60).stderr
