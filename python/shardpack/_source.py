"""How a Loader draws from one dataset or several."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._columns import as_filters
from ._dataset import TRANSFORM_NAMES, Dataset
from ._errors import InvalidArgumentError
from ._frozen import Frozen, as_tuple, is_list


class _IdsOnDemand:
    """Makes the tuple `Source.ids` only if it is asked for, since it takes five times the array's memory."""

    def __get__(self, source: Source | None, owner: object = None) -> tuple[int, ...] | None:
        if source is None or source._id_array is None:
            return None
        ids = vars(source)["ids"] = tuple(source._id_array.tolist())
        return ids


@dataclass(frozen=True, eq=False, repr=False)
class Source(Frozen):
    """A dataset, and how to draw from it. This mirrors <shardread/source.h>."""

    dataset: Dataset
    _: KW_ONLY
    # These select a subset: a sample must be in every list that is set. Labels are not renumbered.
    # The order and repeats of `ids` are ignored. It may also be a bool for each sample.
    ids: Iterable[int] | None = cast(None, _IdsOnDemand())
    paths: Iterable[str | os.PathLike[str]] | None = None  # Source paths, or their last parts.
    classes: Iterable[str | int] | None = None  # Names or labels.
    # Gives each class the same share of the epoch, or the share in `class_weights`, by label or name.
    balance_classes: bool = False
    class_weights: Sequence[float] | Mapping[str, float] | Mapping[int, float] = ()
    repeat: float = 1  # How often each sample comes in an epoch.
    weight: float | None = None  # Instead of `repeat`: a share of the epoch. Set it for all or none.
    # Filters on columns, such as ["score>=0.3", ("image_width", ">=", 256)]. A sample must pass all of them.
    where: str | Sequence[Any] | None = ()
    weight_column: str | None = None  # A column with each sample's chance.
    repeat_column: str | None = None  # A column that says how often each sample comes in an epoch.

    _id_array = cast("NDArray[np.int64] | None", None)  # Holds `ids` that were given as an array or a range.

    def __post_init__(self) -> None:
        if not isinstance(self.dataset, Dataset):
            raise TypeError(
                f"expected a shardpack.Dataset, not a {type(self.dataset).__name__}; open one with "
                "shardpack.Dataset(location), and take a subset of it with shardpack.Source(dataset, ids=...)"
            )
        if len(self.dataset) != self.dataset._native.size:
            raise InvalidArgumentError(
                f"{type(self.dataset).__name__} has a length of {len(self.dataset)}, but a Loader reads its "
                f"{self.dataset._native.size} packed samples; drop __len__, and give a Source `ids` or "
                "`repeat`"
            )
        if (array := self._as_id_array(self.ids)) is None:
            self._freeze("ids")
        else:
            del vars(self)["ids"]
            vars(self)["_id_array"] = array
        self._freeze("paths", "classes", "class_weights")
        object.__setattr__(self, "where", as_filters(self.where))

    def selected_ids(self) -> NDArray[np.int64]:
        """The ascending ids of the samples that are in all the lists and pass all the filters."""
        return _native.selected_ids(self)

    def __len__(self) -> int:
        return len(self.selected_ids())

    def __bool__(self) -> bool:
        return True  # Otherwise `if source:` would count the samples.

    def replace(self, **changes: Any) -> Source:
        """A copy with these members changed."""
        return super().replace(**{"ids": self.ids if self._id_array is None else self._id_array, **changes})

    def _as_id_array(self, ids: Any) -> NDArray[np.int64] | None:
        """A copy, or None for anything that has to be checked item by item."""
        if isinstance(ids, range) and max(map(abs, (ids.start, ids.stop, ids.step))) < 2**32:
            return np.arange(ids.start, ids.stop, ids.step, dtype=np.int64)
        if not hasattr(ids, "__array__"):
            return None
        try:
            array = np.asanyarray(ids.cpu() if hasattr(ids, "cpu") else ids)
        except (TypeError, RuntimeError):  # Such as an array on a GPU.
            return None
        if array.dtype == bool:
            array = np.ma.filled(array, False)  # A null passes no filter.
        if array.ndim != 1 or array.size == 0 or np.ma.is_masked(array):
            return None
        if array.dtype == bool:
            self._check_mask(len(array))
            return np.flatnonzero(array).astype(np.int64, copy=False)
        return np.array(array, np.int64) if array.dtype.kind in "iu" and int(array.max()) < 2**63 else None

    def _check_mask(self, length: int) -> None:
        if length != len(self.dataset):
            raise InvalidArgumentError(
                f"ids is a mask of {length} bools; give one for each of the {len(self.dataset)} samples"
            )

    def _normalized(self, name: str, value: object) -> object:
        if not is_list(value):
            return value
        if name == "class_weights":
            return self._weights(value) if isinstance(value, Mapping) else value
        if name != "ids" and isinstance(value, Set):
            value = list(value)  # A set is fine here, since the order does not matter.
        listed = as_tuple(name, value, bools=name == "ids")
        if name == "classes":
            return [self._class_name(each) for each in listed]
        if set(map(type, listed)) != {bool}:
            return listed
        self._check_mask(len(listed))
        return [id for id, kept in enumerate(listed) if kept]

    def _class_name(self, key: object) -> str:
        if isinstance(key, str):
            return _escaped(key)
        classes = self.dataset.classes
        if not (isinstance(key, SupportsIndex) and 0 <= operator.index(key) < len(classes)):
            raise InvalidArgumentError(f"{key!r} is no class; give a name, or a label below {len(classes)}")
        return classes[key]

    def _weights(self, given: Mapping[Any, float]) -> list[float]:
        named = dict(
            zip(map(self._class_name, as_tuple("class_weights", list(given))), given.values(), strict=True)
        )
        if odd := sorted(named.keys() ^ set(self.dataset.classes)):
            raise InvalidArgumentError(
                f"class_weights and the dataset differ in the class {odd[0]!r}; give each of dataset.classes "
                "a weight, and 0 to leave it out"
            )
        return [named[name] for name in self.dataset.classes]


def _escaped(name: str) -> str:
    """Escapes the bytes of a class name that are not UTF-8, as the manifest does."""
    return str.encode(name, "utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def as_sources(given: Dataset | Source | Sequence[Dataset | Source]) -> list[Source]:
    listed: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return [each if isinstance(each, Source) else Source(each) for each in listed]


class Mix:
    """The `dataset` of a Loader with several. Assigning a transform assigns it to all of them."""

    __slots__ = ("classes", "datasets")
    classes: list[str]
    datasets: tuple[Dataset, ...]

    def __init__(self, datasets: Sequence[Dataset], classes: list[str]) -> None:
        object.__setattr__(self, "datasets", tuple(datasets))
        object.__setattr__(self, "classes", classes)

    def __reduce__(self) -> Any:
        return Mix, (self.datasets, self.classes)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))

    def __getattr__(self, name: str) -> Any:
        if name not in TRANSFORM_NAMES:
            raise AttributeError(f"a mix of datasets has no {name!r}; look at each of its `datasets`")
        first, *others = (getattr(dataset, name) for dataset in self.datasets)
        if any(other != first for other in others):
            raise AttributeError(
                f"the datasets of this mix differ in {name!r}; look at each of its `datasets`"
            )
        return first

    def __setattr__(self, name: str, value: Any) -> None:
        if name in TRANSFORM_NAMES:
            for dataset in self.datasets:
                setattr(dataset, name, value)
        else:
            raise AttributeError(f"assigning `{name}` to a mix would change nothing; make a new Loader")
