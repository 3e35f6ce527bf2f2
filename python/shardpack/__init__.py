"""Packs image folders into shards and streams them into trainers."""

from . import recipes, steps
from ._native import __version__
from ._workers import TransformError, WorkerError
from .batch import BadSample, BatchInfo
from .dataset import Dataset
from .errors import (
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
from .errors import TimeoutError as TimeoutError  # Not in __all__, where it would hide the built-in.
from .loader import Loader
from .packing import PackProgress, PackSummary, SplitSummary, build, index, merge
from .recipes import Clip, Erasing, Mixup, Recipe
from .sample import Sample
from .source import Mix, Source
from .stats import Diagnosis, GroupStats, Stats
from .writer import Writer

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
    "recipes",
    "steps",
]
