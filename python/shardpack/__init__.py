"""Packs image folders into shards and streams them into trainers."""

import inspect as _inspect

from . import outputs, recipes, steps
from ._dataset import Dataset
from ._errors import (
    DamagedError,
    DeviceError,
    Error,
    InternalError,
    InvalidArgumentError,
    MismatchError,
    NotFoundError,
    StorageError,
    UnsupportedError,
)
from ._errors import TimeoutError as TimeoutError  # Not in __all__, where it would hide the built-in.
from ._load.batch import BadSample, BatchInfo
from ._load.loader import Loader
from ._load.stats import Diagnosis, GroupStats, Stats
from ._load.workers import TransformError, WorkerError
from ._native import __version__
from ._pack.packing import PackProgress, PackSummary, SplitSummary, build, index, merge
from ._pack.writer import Writer
from ._sample import Sample
from ._source import Mix, Source
from .recipes import Clip, Erasing, Mixup, Recipe

__all__ = [
    "BadSample",
    "BatchInfo",
    "Clip",
    "DamagedError",
    "Dataset",
    "DeviceError",
    "Diagnosis",
    "Erasing",
    "Error",
    "GroupStats",
    "InternalError",
    "InvalidArgumentError",
    "Loader",
    "MismatchError",
    "Mix",
    "Mixup",
    "NotFoundError",
    "PackProgress",
    "PackSummary",
    "Recipe",
    "Sample",
    "Source",
    "SplitSummary",
    "Stats",
    "StorageError",
    "TransformError",
    "UnsupportedError",
    "WorkerError",
    "Writer",
    "__version__",
    "build",
    "index",
    "merge",
    "outputs",
    "recipes",
    "steps",
]


def _publish(kind: type) -> None:
    """Moves a class to `shardpack`, so that tracebacks and pickles do not name a private module."""
    kind.__annotations__ = _inspect.get_annotations(kind, eval_str=True)  # Resolve before the module changes.
    kind.__module__ = __name__


for _kind in (TimeoutError, *map(globals().get, __all__)):
    if isinstance(_kind, type) and (issubclass(_kind, Exception) or hasattr(_kind, "__dataclass_fields__")):
        _publish(_kind)
