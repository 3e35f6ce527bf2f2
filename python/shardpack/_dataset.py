"""A packed dataset: what a Loader reads, and a map-style dataset for torch's DataLoader."""

from __future__ import annotations

import hashlib
import operator
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, SupportsIndex

from numpy.typing import NDArray

from . import _native
from ._columns import as_column, read_column
from ._errors import InvalidArgumentError, MismatchError
from ._job import first_of_job
from ._recipe import Recipe
from ._sample import Sample

# Scripts assign these on an ImageFolder to subset or relabel it. Here that would do nothing, so it raises.
_FIXED = ("samples", "imgs", "targets", "classes", "class_to_idx")
TRANSFORM_NAMES = ("transform", "target_transform", "sample_transform")


class Dataset:
    """Opens a folder, or an http://, https://, s3:// or hf:// URL, by reading its manifest.

    An item is `(transform(image), target_transform(label))`, as in torchvision's ImageFolder, or else
    `sample_transform(sample)`. All three may be assigned later. `transform` may also be a Recipe, which only
    a Loader can run.

    The keywords are those of shardread::OpenOptions; None leaves one to its environment variable.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        transform: Callable[[Any], Any] | Recipe | None = None,
        target_transform: Callable[[int], Any] | None = None,
        *,
        sample_transform: Callable[[Sample], Any] | None = None,
        cache_folder: str | os.PathLike[str] | None = None,
        cache_size: float | str | None = None,
        timeout_seconds: float | None = None,
        bearer_token: str | None = None,
        headers: Mapping[str, str] | Sequence[str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        s3_endpoint: str | None = None,
        s3_region: str | None = None,
        s3_profile: str | None = None,
        s3_anonymous: bool | None = None,
        log: Callable[[str], object] | None = None,
    ) -> None:
        self.transform = transform
        self.target_transform = target_transform
        self.sample_transform = sample_transform
        self._check_transforms()
        self.location = os.fsdecode(location)
        if isinstance(headers, Mapping):
            headers = [f"{name}: {value}" for name, value in headers.items()]
        options = {
            "cache_folder": cache_folder and os.fspath(cache_folder),
            "cache_size": None if cache_size is None else _byte_count("cache_size", cache_size),
            "timeout_seconds": timeout_seconds,
            "bearer_token": bearer_token,
            "headers": headers,
            "ca_file": ca_file and os.fspath(ca_file),
            "s3_endpoint": s3_endpoint,
            "s3_region": s3_region,
            "s3_profile": s3_profile,
            "s3_anonymous": s3_anonymous,
            "log": log,
        }
        self._options: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        self._native = _native.Dataset(self.location, **self._options)
        self._lasting_location = self.location if "://" in self.location else os.path.realpath(self.location)
        if self.location.startswith("hf://"):
            self._lasting_location = first_of_job(self.location, own := self._native.pinned_location())
            if self._lasting_location != own:
                self._native = _native.Dataset(self._lasting_location, **self._options)
        self._read_ahead: Sample | None = None

    @cached_property
    def classes(self) -> list[str]:
        """Names, by label."""
        return list(self._native.classes)

    @cached_property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    @cached_property
    def targets(self) -> list[int]:
        """Labels, by id, with -1 for a removed sample. The first use reads every shard's index."""
        self._packed_targets = self._native.labels().tolist()
        return list(self._packed_targets)

    @property
    def fields(self) -> list[str]:
        """Every field name that some sample has."""
        return list(self._native.fields)

    @property
    def columns(self) -> list[str]:
        """The names of the columns, which hold one value or null for each sample."""
        return list(self._native.columns) if (own := vars(self).get("columns")) is None else own

    @columns.setter
    def columns(self, own: list[str]) -> None:
        vars(self)["columns"] = own  # A subclass written for release 1.0 may use the name.

    def column(self, name: str) -> NDArray[Any]:
        """A column's values, by id.

        A null is NaN among floats, masked among integers and bools, and None among texts and lists.
        """
        return read_column(self._native, name)

    def annotate(self, name: str, values: Any) -> None:
        """Stores a column with a value for each id, in place of any of that name. No shard is rewritten."""
        _native.write_column(self._native, self._lasting_location, name, as_column(values))
        self._native = _native.Dataset(self._lasting_location, **self._options)
        self._forget_labels()

    @property
    def fingerprint(self) -> str:
        """A hash of the dataset's content."""
        return self._native.fingerprint

    @property
    def samples(self) -> NoReturn:
        raise AttributeError("a packed dataset has no list of files; use source_path(id) and targets")

    def source_path(self, id: SupportsIndex) -> str:
        """The sample's path below the folder that was packed."""
        return self._native.source_path(self._checked(id))

    def sample(self, id: SupportsIndex) -> Sample:
        """The sample, untransformed. Its fields are read as they are asked for."""
        id = self._checked(id)
        self._warn_of_changed_targets(slice(id, id + 1))
        if self._read_ahead is not None and self._read_ahead.id == id:
            return self._read_ahead
        return Sample(self._native, id, self._native.label_of(id))

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED:
            raise AttributeError(
                f"assigning `{name}` would change nothing that is read; for a subset give the Loader a "
                "Source with `paths`, `ids` or `classes`, and for other labels use a target_transform or "
                "'shardpack relabel'"
            )
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return self._native.size

    def __getitem__(self, id: SupportsIndex) -> Any:
        return self._transformed(self.sample(id))

    def __iter__(self) -> Iterator[Any]:
        # Without __iter__, Python would mistake a transform's IndexError for the end of the dataset.
        return (self[id] for id in range(len(self)) if not self._is_removed(id))

    def __repr__(self) -> str:
        return f"<shardpack.Dataset {self.fingerprint}: {len(self)} samples, {len(self.classes)} classes>"

    def __getstate__(self) -> dict[str, Any]:
        native = self._native
        identity = (native.size, native.fingerprint, len(names := native.classes), _digest(names))
        return {**self.__dict__, "_native": identity, "_read_ahead": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        size, fingerprint, *classes = state["_native"]
        # A pickle from release 1.0 has the names only if they had been asked for.
        count, digest = classes or (len(names := state.get("classes", [])), _digest(names))
        self.__dict__.update(state)
        self._native = _native.Dataset(self._lasting_location, **self._options)
        # A dataset that has grown is accepted: an append keeps every id and every label.
        if not self._native.starts_with(size, fingerprint):
            raise MismatchError(
                f"{self.location!r} was packed anew, was relabelled or had samples removed since it was "
                "opened; open it again"
            )
        if _digest(self._native.classes[:count]) != digest:
            raise MismatchError(
                f"{self.location!r} has other class names than when it was opened; open it again"
            )
        if self._native.size != size:
            self._forget_labels()

    def _forget_labels(self) -> None:
        for name in ("classes", "class_to_idx", "targets", "_packed_targets"):
            self.__dict__.pop(name, None)

    def _warn_of_changed_targets(self, ids: slice = slice(None)) -> None:
        """Scripts relabel an ImageFolder through `targets`. Checkpoints need it to be a plain list."""
        packed, given = vars(self).get("_packed_targets"), vars(self).get("targets")
        if packed is not None and type(given) is list and given[ids] != packed[ids]:
            warnings.warn(
                "dataset.targets was changed, which changes no label that is read; correct labels with "
                "'shardpack relabel', or map them with a target_transform",
                stacklevel=3,
            )

    def _is_removed(self, id: int) -> bool:
        # A subclass may be longer than the packed dataset.
        return id < self._native.size and self._native.is_removed(id)

    def _transforms(self) -> tuple[object, ...]:
        return self.transform, self.target_transform, self.sample_transform

    def _needs_python(self) -> bool:
        """Whether a Loader has to make the items with Python code rather than with a recipe."""
        functions = (each for each in self._transforms() if not isinstance(each, Recipe))
        return self._overrides_getitem() or any(each is not None for each in functions)

    def _item(self, sample: Sample) -> Any:
        """What `self[sample.id]` gives, without reading again what the sample holds."""
        if not self._overrides_getitem():
            return self._transformed(sample)
        self._read_ahead = sample
        try:
            return self[sample.id]
        finally:
            self._read_ahead = None

    def _overrides_getitem(self) -> bool:
        return type(self).__getitem__ is not Dataset.__getitem__

    def _transformed(self, sample: Sample) -> Any:
        self._check_transforms()
        if self.sample_transform is not None:
            return self.sample_transform(sample)
        if isinstance(self.transform, Recipe):
            raise TypeError(
                "the dataset's transform is a shardpack Recipe, which runs only in a shardpack.Loader and "
                "without Python transforms; assign a function of a PIL image, or use dataset.sample(id)"
            )
        image = sample.image()
        return (
            image if self.transform is None else self.transform(image),
            sample.label if self.target_transform is None else self.target_transform(sample.label),
        )

    def _check_transforms(self) -> None:
        for name in TRANSFORM_NAMES:
            value = getattr(self, name)
            if not (value is None or callable(value) or (name == "transform" and isinstance(value, Recipe))):
                raise TypeError(f"{name} must be a function or None, not a {type(value).__name__}")
        if self.sample_transform is not None and not (self.transform is self.target_transform is None):
            raise InvalidArgumentError(
                "sample_transform makes the whole item, so transform and target_transform would be ignored; "
                "set them to None, and call them from sample_transform"
            )

    def _checked(self, id: SupportsIndex) -> int:
        number, size = operator.index(id), self._native.size
        if not -size <= number < size:
            raise IndexError(f"the dataset has no sample {number}; its ids run from 0 to {size - 1}")
        return number % size


def _digest(names: Sequence[str]) -> bytes:
    return hashlib.sha256("".join(f"{len(name)}:{name}" for name in names).encode()).digest()


def _byte_count(name: str, size: float | str) -> int:
    if isinstance(size, str):
        return _native.parse_size(size)
    if not 0 <= size < 2**64:
        raise InvalidArgumentError(f'{name} is {size}; give a size such as 50e9 or "50GB"')
    return int(size)
