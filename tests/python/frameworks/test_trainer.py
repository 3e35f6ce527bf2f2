"""The Hugging Face Trainer. An epoch has 13 batches on one rank, and 7 on two. Two make an update."""

import sys
from pathlib import Path

import pytest
from distributed_support import execute, on_the_cpu, torchrun
from framework_support import EPOCHS, VAL, assert_same_rest, assert_whole_epochs, notes, trained

import shardpack

pytest.importorskip("transformers")
pytest.importorskip("accelerate")

MEAN_ID = (VAL - 1) / 2


@pytest.fixture(scope="module")
def job(folder):
    program = Path(__file__).with_name("trainer_job.py")
    execute(sys.executable, program, "one", "vary", "misuse", cwd=folder, env=on_the_cpu(folder))
    resumes = [f"from{step}:one/checkpoint-{step}" for step in (2, 5, 7)]
    others = ["bounded:one/checkpoint-5:11", "over:one/checkpoint-21", "predict"]
    torchrun(2, program, "two", "same:two/checkpoint-5", *resumes, *others, cwd=folder)
    execute(sys.executable, program, "fewer:two/checkpoint-5", cwd=folder, env=on_the_cpu(folder))
    return folder


def test_each_sample_comes_once_an_epoch_in_a_new_order(job):
    assert [(end["step"], end["most"]) for (end,) in notes(job, "two", "end")] == [(4 * EPOCHS,) * 2] * 2
    assert_whole_epochs(trained(job, ("two", None)))


def test_a_resume_on_as_many_ranks_gives_the_same_batches(job):
    assert_same_rest(job, "two", "same", 9)


@pytest.mark.parametrize(
    ("first", "batches", "second"),
    [("one", 4, "from2"), ("one", 10, "from5"), ("one", 13, "from7"), ("two", 9, "fewer")],
)
def test_a_resume_on_other_ranks_trains_on_all_that_was_left(job, first, batches, second):
    assert_whole_epochs(trained(job, (first, batches), (second, None)))
    (end,) = notes(job, second, "end")[0]
    assert end["step"] == end["most"] and end["evaluations"][-1]["epoch"] == EPOCHS


def test_a_resume_keeps_to_max_steps_and_does_not_prolong_a_finished_run(job):
    assert notes(job, "bounded", "end")[0][0]["step"] == 11
    assert notes(job, "over", "end")[0][0]["step"] == 21 and not list(job.glob("over.train.*"))


def test_epochs_of_different_lengths_are_trained_whole(job):
    ((end,),) = notes(job, "varied", "end")
    *whole, last = end["steps"]
    assert len(set(whole)) > 1 and end["step"] == end["most"] == sum(whole) + -(-last // 2)
    assert [len(ids) for ids in trained(job, ("varied", None)).values()][:-1] == [40] * 5


def test_an_evaluation_counts_each_sample_once(job):
    for (end,) in notes(job, "two", "end"):
        got = [(each["eval_count"], each["eval_distinct"], each["eval_loss"]) for each in end["evaluations"]]
        assert got == [(VAL, VAL, pytest.approx(MEAN_ID))] * EPOCHS


@pytest.mark.parametrize("case", ["exact", "singly", "mixed"])
def test_predictions_come_in_the_order_of_the_ids(job, case):
    labels = list(shardpack.Dataset(job / "data/val").targets)
    for (got,) in notes(job, case, "val"):
        assert got == {"ids": list(range(VAL)), "labels": labels, "loss": pytest.approx(MEAN_ID)}


def test_a_misuse_names_its_remedy(job):
    without_adapter, without_outputs = notes(job, "misuse", "errors")[0][0]["errors"]
    assert "shardpack.transformers.Trainer" in without_adapter and "pixel_values" in without_outputs
