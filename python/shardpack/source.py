"""How a Loader draws from one dataset or several."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ._frozen import Frozen, is_list
from .dataset import Dataset


@dataclass(frozen=True, eq=False, repr=False)
class Source(Frozen):
    """A dataset, and how to draw from it. This mirrors <shardread/source.h>."""

    dataset: Dataset
    # A subset: the samples that are in every list that is set. Labels stay the dataset's.
    ids: Iterable[int] | None = None
    paths: Iterable[str | os.PathLike[str]] | None = None  # Source paths, or their last parts.
    classes: Iterable[str] | None = None
    # Gives each class the same share of the epoch, or the share in `class_weights`, by label.
    balance_classes: bool = False
    class_weights: Sequence[float] = ()
    repeat: float = 1  # How often each sample comes in an epoch.
    weight: float | None = None  # Instead: the source's share of the epoch. Set it for all or for none.

    def __post_init__(self) -> None:
        if not isinstance(self.dataset, Dataset):
            raise TypeError(
                f"expected a shardpack.Dataset, not a {type(self.dataset).__name__}; open one with "
                "shardpack.Dataset(location), and take a subset of it with shardpack.Source(dataset, ids=...)"
            )
        self._freeze("ids", "paths", "classes", "class_weights")

    def _normalized(self, name: str, value: object) -> object:
        if name == "classes" and is_list(value):
            return [_escaped(each) for each in value]
        return value


def _escaped(name: str) -> str:
    """As the manifest spells the name of a folder that is not UTF-8."""
    return str.encode(name, "utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def as_sources(given: Dataset | Source | Sequence[Dataset | Source]) -> list[Source]:
    listed: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return [each if isinstance(each, Source) else Source(each) for each in listed]


class Mix:
    """The `dataset` of a Loader with several. Assigning a transform assigns it to all of them."""

    __slots__ = ("classes", "datasets")
    _SHARED = ("transform", "target_transform", "sample_transform")

    def __init__(self, datasets: Sequence[Dataset], classes: list[str]) -> None:
        self.datasets = tuple(datasets)
        self.classes = classes

    def __len__(self) -> int:
        return sum(map(len, self.datasets))

    def __getattr__(self, name: str) -> Any:
        if name not in self._SHARED:
            raise AttributeError(f"a mix of datasets has no {name!r}; look at each of its `datasets`")
        first, *others = (getattr(dataset, name) for dataset in self.datasets)
        if any(other != first for other in others):
            raise AttributeError(
                f"the datasets of this mix differ in {name!r}; look at each of its `datasets`"
            )
        return first

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._SHARED:
            for dataset in self.datasets:
                setattr(dataset, name, value)
        else:
            super().__setattr__(name, value)
