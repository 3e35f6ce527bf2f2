"""Runs Python transforms for a Loader, in forked processes or in its own."""

from .failure import TransformError, WorkerError, summary
from .maker import Maker
from .pool import Pool
from .room import Room
from .task import Replacement, Row, Task

__all__ = ["Maker", "Pool", "Replacement", "Room", "Row", "Task", "TransformError", "WorkerError", "summary"]
