"""What a loader logs about its settings when it is first iterated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._dataset import Dataset
from .._errors import UnsupportedError
from .._job import has_accelerator
from .._torchvision import from_torchvision
from .feeds import Form
from .mode import Mode


def advice(form: Form, mode: Mode, is_adopted: bool) -> Iterator[str]:
    if (mode.recipe or form.outputs) and form.workers is not None:
        yield "`workers` is for Python transforms; a recipe runs in `threads`"
    if form.collate_fn is None and (line := _advice_on_transform(form.datasets)):
        yield line
    if has_accelerator() and not is_adopted:
        yield (
            "warning: Accelerate does not know this loader, so checkpoints may lack its position, gradients "
            "accumulate across epochs, and metrics may fail or count samples twice; prepare it with "
            "shardpack.accelerate.Accelerator, or give it to shardpack.transformers.Trainer"
        )


def _advice_on_transform(datasets: Sequence[Dataset]) -> str | None:
    """A line for the log, if all that Python does for these datasets is a transform that would convert."""
    transform = datasets[0].transform
    if not callable(transform) or any(
        each._transforms() != (transform, None, None) or each._overrides_getitem() for each in datasets
    ):
        return None
    try:
        recipe = from_torchvision(transform)
    except UnsupportedError:
        return None
    return (
        "a recipe can do what this transform does, several times as fast; set dataset.transform = "
        "shardpack.recipes.from_torchvision(transform) before making the loader, whose `dtype` then counts"
    ) + ", and pass shuffle=True if this is for training" * recipe.evaluation
