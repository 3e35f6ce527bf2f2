"""Runs Python transforms for a Loader, in forked processes or in its own."""

from .failure import TransformError, WorkerError
from .maker import Row
from .pool import Pool

__all__ = ["Pool", "Row", "TransformError", "WorkerError"]
