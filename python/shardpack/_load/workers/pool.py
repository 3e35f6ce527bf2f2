"""The queue of batches that a Loader has asked for."""

from __future__ import annotations

import importlib
import operator
import os
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .maker import Maker, Task
from .worker import Worker

if TYPE_CHECKING:
    from ..._dataset import Dataset

_BATCHES_PER_WORKER = 2


class Pool:
    """Makes batches with the datasets' Python transforms, in order. Use it from one thread at a time.

    Workers are forked by the first `submit`, and see the transforms as they were then. Assigning another
    transform to a dataset applies to the next result. With no workers, `result` does the work.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        workers: int,
        collate_fn: Callable[[list[Any]], Any] | None,
        as_torch: bool,
        fields: Sequence[str] | None,
    ) -> None:
        if as_torch:
            importlib.import_module("torch")
        self._datasets = list(datasets)
        self._size = workers
        self._collate_fn = collate_fn
        self._as_torch = as_torch
        self._fields = fields
        self._tasks: deque[Task] = deque()
        self._maker: Maker | None = None
        self._started_with: list[object] = []
        self._owner = os.getpid()
        # The first worker has the oldest task. Tasks go to the workers in rotation.
        self._workers: deque[Worker] = deque()
        self._sent = 0
        weakref.finalize(self, _end, self._workers)

    def __len__(self) -> int:
        """The batches that were submitted and not yet returned."""
        return len(self._tasks)

    @property
    def full(self) -> bool:
        """Whether further batches would only wait here."""
        return len(self._tasks) >= max(1, _BATCHES_PER_WORKER * self._size)

    def submit(self, task: Task) -> None:
        """Queues a batch without waiting."""
        self._tasks.append(task)
        try:
            self._dispatch()
        except BaseException:
            self._stop()
            raise

    def result(self, check_open: Callable[[], None]) -> Any:
        """What Maker.make gives for the oldest task. An exception ends the workers and keeps the task."""
        task = self._tasks[0]
        try:
            maker = self._dispatch()
            if self._workers:
                batch = self._workers[0].receive(task, check_open)
                self._workers.rotate(-1)
                self._sent -= 1
            else:
                batch = maker.make(task, lambda _: check_open())
            self._tasks.popleft()
        except BaseException:
            self._stop()
            raise
        return batch

    def close(self) -> None:
        """Drops what was submitted and ends the workers."""
        self._tasks.clear()
        self._stop()

    def _dispatch(self) -> Maker:
        transforms = [each for dataset in self._datasets for each in dataset._transforms()]
        if self._owner != os.getpid() or any(map(operator.is_not, transforms, self._started_with)):
            self._stop()
        if self._maker is None:
            self._owner, self._started_with = os.getpid(), transforms
            self._maker = Maker(self._datasets, self._collate_fn, self._as_torch, self._fields)
            for _ in range(self._size):
                self._workers.append(Worker(self._maker))
                self._workers[-1].start()
        while self._sent < min(len(self._tasks), _BATCHES_PER_WORKER * self._size):
            self._workers[self._sent % self._size].send(self._tasks[self._sent])
            self._sent += 1
        return self._maker

    def _stop(self) -> None:
        self._maker, self._sent = None, 0
        _end(self._workers)


def _end(workers: deque[Worker]) -> None:
    ending = list(workers)
    workers.clear()
    for worker in ending:
        worker.kill()
    for worker in ending:
        worker.join()
