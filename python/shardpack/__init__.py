"""Packs image folders into shards and streams them into trainers."""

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

__all__ = [
    "DamagedError",
    "DeviceError",
    "Error",
    "InternalError",
    "InvalidArgumentError",
    "MismatchError",
    "NotFoundError",
    "StorageError",
    "TimeoutError",
    "UnsupportedError",
]
