"""Lightning, with its own launchers. An epoch has 13 steps on one rank, and 7 on two."""

import os
import sys
from pathlib import Path

import pytest
from distributed_support import execute, loopback_store, on_the_cpu
from framework_support import EPOCHS, VAL, assert_same_rest, assert_whole_epochs, notes, trained

pytest.importorskip("lightning")


@pytest.fixture(scope="module")
def job(folder):
    def launch(*arguments):
        with loopback_store() as store:
            program = Path(__file__).with_name("lightning_job.py")
            execute(sys.executable, program, *arguments, cwd=folder, env=on_the_cpu(folder, **store))

    launch(1, "auto", "one", "stopped::5")
    resumes = [f"from{step}:one/step={step}" for step in (4, 10, 13, 17)]
    resumes += ["planned:one/step=4", "planned_at_end:one/step=13", "planned_steps:stopped/end:99"]
    launch(2, "ddp", "two", "same:two/step=9", "unstopped:stopped/end:99", *resumes)
    launch(1, "auto", "fewer:two/step=9", "fewer_at_end:two/step=7", "again:from4/step=6")
    launch(2, "ddp_spawn", "spawned:one/step=4")
    return folder


def test_each_sample_comes_once_an_epoch_in_a_new_order(job):
    assert len(notes(job, "two", "train")) == 2
    assert_whole_epochs(trained(job, ("two", None)))


def test_a_resume_on_as_many_ranks_gives_the_same_batches(job):
    assert_same_rest(job, "two", "same", 9)


@pytest.mark.parametrize(
    "runs",
    [
        *([("one", step), (f"from{step}", None)] for step in (4, 10, 13, 17)),
        [("one", 4), ("spawned", None)],
        [("one", 4), ("planned", None)],
        [("one", 13), ("planned_at_end", None)],
        [("stopped", None), ("planned_steps", None)],
        [("two", 9), ("fewer", None)],
        [("two", 7), ("fewer_at_end", None)],
        [("one", 4), ("from4", 2), ("again", None)],
        [("stopped", None), ("unstopped", None)],
    ],
    ids=lambda runs: runs[-1][0],
)
def test_a_resume_on_other_ranks_trains_on_all_that_was_left(job, runs):
    assert_whole_epochs(trained(job, *runs))
    last = runs[-1][0]
    first_epoch = notes(job, last, "train")[0][0]["epoch"]
    assert [each["epoch"] for each in notes(job, last, "val")[0]] == list(range(first_epoch, EPOCHS))


@pytest.mark.parametrize("run", ["two", "spawned"])
def test_an_evaluation_counts_each_sample_once_on_a_share_of_the_cores(job, run):
    share = -(-notes(job, "one", "val")[0][0]["threads"] // 2)
    assert share <= -(-len(os.sched_getaffinity(0)) // 2)
    for rank in notes(job, run, "val"):
        assert [(each["count"], each["one"], each["threads"]) for each in rank] == [
            (VAL, 1.0, share)
        ] * EPOCHS
