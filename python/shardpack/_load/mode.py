"""Decides what makes a loader's batches: a recipe, Python transforms, or neither (raw samples)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._dataset import Dataset
from .._errors import InvalidArgumentError
from .._recipe import Recipe
from .feeds import Form


class Mode(NamedTuple):
    recipe: Recipe | None = None
    python: bool = False


def check_recipe(recipe: object, datasets: Sequence[Dataset]) -> None:
    """Checks a loader's `recipe`. It is refused if a dataset has a transform, which would override it."""
    if recipe is None:
        return
    if not isinstance(recipe, Recipe):
        raise TypeError(
            f"`recipe` must be a shardpack.Recipe or None, not a {type(recipe).__name__}; give Python code "
            "to the Dataset as its transform"
        )
    if any(dataset._needs_python() or dataset.transform is not None for dataset in datasets):
        raise InvalidArgumentError(
            "the loader is given a recipe while its dataset has a transform, and only one can make the "
            "batches; drop one of them, or assign the recipe to dataset.transform"
        )


def choose_mode(
    recipe: Recipe | None, datasets: Sequence[Dataset], collates: bool, in_use: Recipe | None = None
) -> Mode:
    """Chooses the mode. The datasets' transforms override the loader's `recipe` and the one `in_use`."""
    for dataset in datasets:
        dataset._check_transforms()
    python = collates or any(dataset._needs_python() for dataset in datasets)
    assigned = next((each.transform for each in datasets if isinstance(each.transform, Recipe)), None)
    if assigned is not None and any(dataset.transform != assigned for dataset in datasets):
        raise InvalidArgumentError(
            "a recipe is for all datasets of a mix; assign it to loader.dataset.transform"
        )
    replaced = all(callable(each.transform) or callable(each.sample_transform) for each in datasets)
    if python and (assigned is not None or (recipe is not None and not replaced)):
        raise InvalidArgumentError(
            "a recipe runs without Python, so a collate_fn, a target_transform or a transform on only some "
            "datasets would be ignored; drop that, or replace the recipe with a Python transform"
        )
    if recipe is not None and recipe.evaluation and (python or (assigned and not assigned.evaluation)):
        raise InvalidArgumentError(
            "a transform assigned to the dataset would replace this loader's evaluation recipe; if it is "
            "meant for another loader, open the Dataset twice, and otherwise set loader.recipe = None"
        )
    if not python:
        return Mode(assigned or recipe)
    for lost in filter(None, (recipe, in_use)):
        if lost.mixup is not None:
            raise InvalidArgumentError(
                "a Python transform would replace the recipe's Mixup and its soft labels too; assign a "
                "Recipe instead, or set loader.recipe = None and mix in the training loop"
            )
        if (lost.masks or lost.clip) and any(each.sample_transform is None for each in datasets):
            raise InvalidArgumentError(
                "a Python `transform` gives one image and its label, where the recipe gives masks or a clip; "
                "assign a Recipe or a sample_transform instead"
            )
    return Mode(python=True)


def check_form(form: Form, mode: Mode) -> None:
    if mode.python and form.outputs is not None:
        raise InvalidArgumentError(
            "`outputs` and a Python transform or collate_fn would both make the batch; drop one of them, "
            "and see recipes.from_torchvision for a transform of the image"
        )
    own_items = any(each.sample_transform is not None or each._overrides_getitem() for each in form.datasets)
    if not form.with_labels and (form.collate_fn is not None or own_items):
        raise InvalidArgumentError(
            "with_labels=False is for (image, label) items; leave it out, and let sample_transform, "
            "__getitem__ or collate_fn return only what is wanted"
        )
