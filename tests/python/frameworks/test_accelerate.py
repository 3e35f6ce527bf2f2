"""Accelerate and its launcher. An epoch has 13 batches on one rank, and 7 on two. Three make an update."""

from pathlib import Path

import pytest
from distributed_support import accelerate_launch
from framework_support import EPOCHS, VAL, assert_same_rest, assert_whole_epochs, notes, trained

pytest.importorskip("accelerate")


@pytest.fixture(scope="module")
def job(folder):
    program = Path(__file__).with_name("accelerate_job.py")
    accelerate_launch(1, program, "one", cwd=folder)
    accelerate_launch(
        2, program, "two", "same:two/10", "more:one/3", "late:one/3", "at_end:one/13", "others", cwd=folder
    )
    accelerate_launch(1, program, "fewer:two/10", cwd=folder)
    return folder


def test_each_sample_comes_once_an_epoch_in_a_new_order(job):
    assert len(notes(job, "two", "train")) == 2
    assert_whole_epochs(trained(job, ("two", None)))


def test_accumulation_ends_with_the_epoch(job):
    for run, expected in (("two", [2, 5, 6, 9, 12, 13, 16, 19, 20]), ("more", [2, 4, 7, 10, 11, 14, 17, 18])):
        for steps in notes(job, run, "train"):
            assert [number for number, step in enumerate(steps) if step["updates"]] == expected


def test_a_resume_on_as_many_ranks_gives_the_same_batches(job):
    assert_same_rest(job, "two", "same", 10)


@pytest.mark.parametrize(
    ("first", "batches", "second"),
    [("one", 3, "more"), ("one", 3, "late"), ("one", 13, "at_end"), ("two", 10, "fewer")],
)
def test_a_resume_on_other_ranks_trains_on_all_that_was_left(job, first, batches, second):
    assert_whole_epochs(trained(job, (first, batches), (second, None)))


@pytest.mark.parametrize("case", ["exact", "padded", "singly", "undivided"])
def test_metrics_count_each_sample_once(job, case):
    for (got,) in notes(job, case, "val"):
        assert sorted(got["ids"]) == sorted(got["at_end"]) == list(range(VAL))
        assert got["objects"] == [str(id) for id in got["ids"]]
        assert (got["odd"], got["arrays"]) == (VAL // 2, VAL)


def test_a_tally_as_long_as_a_batch_stays_whole_and_unequal_lists_of_tensors_are_refused(job):
    for (got,) in notes(job, "tallies", "val"):
        assert got["counted"] == VAL and ["use_gather_object" in each for each in got["errors"]] == [True]


def test_batches_are_skipped_if_no_state_was_loaded(job):
    for (got,), steps in zip(notes(job, "skipped", "train"), notes(job, "two", "train"), strict=True):
        assert got == {"length": 4, "ids": [step["ids"] for step in steps[3 : len(steps) // EPOCHS]]}


def test_without_the_adapter_the_loader_names_it(job):
    for (got,) in notes(job, "plain", "advice"):
        assert any("shardpack.accelerate.Accelerator" in line for line in got["log"])
        assert "shardpack.accelerate.Accelerator" in got["error"]
