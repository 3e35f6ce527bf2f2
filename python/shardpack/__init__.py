"""Packs image folders into shards and streams them into trainers."""

from . import recipes, steps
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
    TimeoutError,
    UnsupportedError,
)
from .loader import Loader
from .recipes import Clip, Erasing, Mixup, Recipe
from .sample import Sample
from .source import Mix, Source
from .stats import Diagnosis, GroupStats, Stats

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
    "Recipe",
    "Sample",
    "Source",
    "Stats",
    "StorageError",
    "TimeoutError",
    "TransformError",
    "UnsupportedError",
    "WorkerError",
    "recipes",
    "steps",
]
