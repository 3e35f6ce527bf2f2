import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from fault_support import WORK, kill_at, paused_at, snapshot, tiny_source
from support import image_bytes, run, samples, summary, write

SMALL = ("--shard-size", "20kB")


@pytest.fixture
def source(tmp_path):
    return tiny_source(tmp_path / "source", 60, damaged=(3, 17, 44))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def build_parts(source, out, count, *options, only=None):
    def build(index):
        return run("build", source, out, "--part", f"{index}/{count}", *options)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(build, range(count) if only is None else only))


def assert_ordered_as_one_pack(source, out, splits=("",)):
    whole = out.with_name("whole")
    run("build", source, whole)
    run("verify", out)
    for split in splits:
        got, expected = ([{**row, "shard": ""} for row in samples(root / split)] for root in (out, whole))
        assert got == expected
    assert [path.read_text() for path in out.rglob("*.jsonl")] == [
        path.read_text() for path in whole.rglob("*.jsonl")
    ]
    assert not (out / WORK).exists()


def test_parts_at_the_same_time_keep_the_global_shuffle(source, out):
    build_parts(source, out, 4, *SMALL)
    run("ls", out, status=1)
    assert "left out 3" in run("merge", out).stdout
    assert_ordered_as_one_pack(source, out)
    assert "merged already" in run("merge", out, status=1).stderr


def test_one_part_gives_the_bytes_of_a_plain_pack(source, out, tmp_path):
    build_parts(source, out, 1, *SMALL)
    run("merge", out)
    run("build", source, tmp_path / "plain", *SMALL)
    assert snapshot(out) == snapshot(tmp_path / "plain")


def test_splits_with_fewer_samples_than_parts(tmp_path, out):
    tiny_source(tmp_path / "source" / "train", 9)
    tiny_source(tmp_path / "source" / "val", 2)
    build_parts(tmp_path / "source", out, 7)
    run("merge", out)
    assert_ordered_as_one_pack(tmp_path / "source", out, ["train", "val"])


def test_missing_parts_are_named_and_an_interrupted_one_resumes(source, out):
    options = ("--shard-size", "4500")
    build_parts(source, out, 6, *options, only=[1, 5])
    kill_at("shard-000001.tar", "build", source, out, "--part", "3/6", *options)
    assert ": 0,2-4;" in run("merge", out, status=1).stderr
    results = build_parts(source, out, 6, *options, only=[3, 0, 2, 4, 5])
    assert "keeping 1 finished shard" in results[0].stderr and "with 0 samples to go" in results[-1].stderr
    run("merge", out)
    assert_ordered_as_one_pack(source, out)


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        (("--seed", 1), "--seed 1"),
        (SMALL, "--shard-size 20000"),
        (("--check", "header"), "different"),
        ((), "sources"),
    ],
)
def test_parts_that_do_not_belong_together_are_refused(source, out, other, complaint):
    build_parts(source, out, 2, only=[0])
    if not other:
        write(source / "a" / "new.jpg", image_bytes("new"))
    build_parts(source, out, 2, *other, only=[1])
    assert complaint in run("merge", out, status=1).stderr
    build_parts(source, out, 2, *other, only=[0])
    run("merge", out)


def test_parts_of_another_count_are_never_mixed_in(source, out):
    build_parts(source, out, 2, only=[0])
    build_parts(source, out, 3, only=[1, 2])
    assert "in 2 and in 3 parts" in run("merge", out, status=1).stderr
    build_parts(source, out, 3, only=[0])
    assert "dropping" in run("merge", out).stderr
    assert_ordered_as_one_pack(source, out)


def test_a_cut_shard_stops_the_merge(source, out):
    build_parts(source, out, 2)
    os.truncate(next((out / WORK).glob("*part-1*/*/*.zst")), 1000)
    assert "pack part 1 again" in run("merge", out, status=1).stderr
    build_parts(source, out, 2, only=[1])
    run("merge", out)
    assert_ordered_as_one_pack(source, out)


def test_a_running_part_keeps_out_its_twin_and_the_merge(source, out):
    with paused_at("shard-000000.tar", "build", source, out, "--part", "0/2"):
        build_parts(source, out, 2, only=[1])
        assert "another pack" in run("build", source, out, "--part", "0/2", status=1).stderr
        assert "another pack" in run("merge", out, status=1).stderr
    run("merge", out)
    assert_ordered_as_one_pack(source, out)


def test_parts_can_overwrite_and_append(source, out, tmp_path):
    run("build", tiny_source(tmp_path / "old", 4), out)
    run("build", source, out, "--part", "0/2", status=1)
    build_parts(source, out, 2, "--overwrite")
    assert summary(out)["samples"] == 4
    run("merge", out)
    assert_ordered_as_one_pack(source, out)
    tiny_source(source, 9, classes="c")
    build_parts(source, out, 2, "--append")
    run("merge", out)
    assert summary(out)["samples"] == 66 and summary(out)["classes"] == ["a", "b", "c"]
    assert len((out / "skipped.jsonl").read_text().splitlines()) == 3


def array(task, least, most, **more):
    values = {"ID": task, "MIN": least, "MAX": most, **more}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in values.items()}


@pytest.mark.parametrize(
    ("environment", "part"),
    [
        (array(0, 0, 3, COUNT=4, STEP=1), "0/4"),
        (array(4, 1, 4, COUNT=4, STEP=1), "3/4"),
        (array(15, 10, 20, COUNT=3, STEP=5), "1/3"),
        ({**array(2, 1, 3), "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}, "1/3"),
        ({**array(2, 1, 3), "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}, "3/6"),
        ({"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "5"}, "2/5"),
    ],
)
def test_the_part_comes_from_slurm(source, out, environment, part):
    assert f"part {part}." in run("build", source, out, "--part", "auto", env=environment).stdout


@pytest.mark.parametrize(
    ("part", "environment"),
    [
        ("auto", {}),
        ("auto", {"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}),
        ("auto", array(3, 1, 7, COUNT=3, STEP=1)),
        *((text, {}) for text in ("2/2", "1", "-1/2", "0/0", "a/b")),
    ],
)
def test_a_part_that_is_unclear_is_wrong_usage(source, out, part, environment):
    assert "I/N" in run("build", source, out, f"--part={part}", env=environment, status=2).stderr
    assert not out.exists()


@pytest.mark.skipif(not shutil.which("mpirun"), reason="mpirun is not installed")
def test_parts_under_mpirun(source, out):
    loopback = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self"]
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", *loopback, "-n", 3]
    printed = run("build", source, out, "--part", "auto", launcher=mpirun).stdout
    assert all(f"part {index}/3." in printed for index in range(3))
    run("merge", out)
    assert_ordered_as_one_pack(source, out)
