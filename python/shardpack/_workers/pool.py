"""The queue of batches that a Loader has asked for."""

from __future__ import annotations

import importlib
import operator
import os
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InvalidArgumentError
from .maker import Maker, Row, Task
from .worker import Worker

if TYPE_CHECKING:
    from ..dataset import Dataset

_BATCHES_PER_WORKER = 2


class Pool:
    """Makes batches with the datasets' Python transforms, in order. Use it from one thread at a time.

        while more or len(pool):
            while more and not pool.full:
                pool.submit(next_rows())
            yield pool.result()
        pool.discard()

    Workers are forked by the first `submit`, and see the transforms as they were then. Call `discard` between
    epochs, so that the next one sees what the trainer has changed in them. Assigning another transform to a
    dataset is noticed at once: it applies to the next result.

    With no workers, `result` does the work. With `as_torch`, arrays and numbers are collated to tensors; it
    defaults to whether torch is imported.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        workers: int,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        as_torch: bool | None = None,
    ) -> None:
        if operator.index(workers) < 0:
            raise InvalidArgumentError(f"workers must be 0 or more, not {workers}")
        if as_torch:
            importlib.import_module("torch")
        self._datasets = list(datasets)
        self._size = workers
        self._collate_fn = collate_fn
        self._as_torch = sys.modules.get("torch") is not None if as_torch is None else as_torch
        self._tasks: deque[Task] = deque()
        self._latest_row: Row | None = None
        self._maker: Maker | None = None
        self._started_with: list[object] = []
        self._owner = os.getpid()
        # The first has the oldest task, and the others follow in turn.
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

    def submit(self, rows: Iterable[tuple[int, int, int, int, Mapping[str, bytes]]]) -> None:
        """Queues a batch of Rows, or of such tuples, without waiting. No rows give an empty batch."""
        task = Task(
            [Row(int(s), int(id), int(label), int(seed), fields) for s, id, label, seed, fields in rows]
        )
        if task.rows:
            self._latest_row = task.rows[-1]
        elif self._collate_fn is None:
            task = Task([self._latest_row or Row(0, 0, self._datasets[0].sample(0).label, 0, {})], empty=True)
        else:
            task = Task([], empty=True)
        self._tasks.append(task)
        try:
            self._dispatch()
        except BaseException:
            self._stop()
            raise

    def result(self) -> Any:
        """The oldest batch, collated. An exception ends the workers and keeps the batch for another try."""
        task = self._tasks[0]
        try:
            maker = self._dispatch()
            if self._workers:
                batch = self._workers[0].receive(task)
                self._workers.rotate(-1)
                self._sent -= 1
            else:
                batch = maker.make(task)
            self._tasks.popleft()
        except BaseException:
            self._stop()
            raise
        return batch

    def discard(self) -> None:
        """Drops what was submitted and ends the workers. The next `submit` forks new ones."""
        self._tasks.clear()
        self._stop()

    close = discard

    def _dispatch(self) -> Maker:
        transforms = [each for dataset in self._datasets for each in dataset._transforms()]
        if self._owner != os.getpid() or any(map(operator.is_not, transforms, self._started_with)):
            self._stop()
        if self._maker is None:
            self._owner, self._started_with = os.getpid(), transforms
            self._maker = Maker(self._datasets, self._collate_fn, self._as_torch)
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
