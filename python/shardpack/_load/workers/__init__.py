"""Runs Python transforms for a Loader, in forked processes or in its own."""

from .failure import TransformError, WorkerError
from .maker import Row, Task
from .pool import Pool

__all__ = ["Pool", "Row", "Task", "TransformError", "WorkerError"]
