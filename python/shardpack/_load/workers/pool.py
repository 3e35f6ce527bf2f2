"""The queue of batches that a Loader has asked for."""

from __future__ import annotations

import operator
import os
import weakref
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ..._errors import TimeoutError
from ..waits import Wait, Watcher
from .maker import READING, Maker
from .room import Room
from .task import Task
from .worker import Worker

if TYPE_CHECKING:
    from ..._dataset import Dataset


class Pool:
    """Makes batches with the datasets' Python transforms, in order. Use it from one thread at a time.

    Workers are forked by the first `submit`, and see the transforms as they were then. Assigning another
    transform to a dataset applies to the next result. With no workers, `result` does the work.

    Each result goes through `finish`, which runs ahead on another thread when it can.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        workers: int,
        new_maker: Callable[[], Maker],
        room: Room,
        finish: Callable[[Any], Any] | None,
    ) -> None:
        self._datasets = list(datasets)
        self._size = workers
        self._new_maker = new_maker
        self._room = room
        self._finish = finish
        self._tasks: deque[Task] = deque()
        self._maker: Maker | None = None
        self._started_with: list[object] = []
        self._owner = os.getpid()
        self._workers: list[Worker] = []
        self._takers: deque[Worker] = deque()  # Of the tasks that were sent, which are the oldest.
        self._most_tasks = 1
        self._finishing: Future[Any] | None = None  # The oldest task's result.
        self._watcher = Watcher()
        weakref.finalize(self, _end, self._workers)

    def __len__(self) -> int:
        """The batches that were submitted and not yet returned."""
        return len(self._tasks)

    @property
    def full(self) -> bool:
        """Whether further batches would only wait here."""
        return len(self._tasks) >= self._most_tasks

    def submit(self, task: Task) -> None:
        """Queues a batch without waiting."""
        if self._size:
            task.share()
        else:
            task.keep()
        self._tasks.append(task)
        try:
            self._dispatch()
        except BaseException:
            self._stop()
            raise

    def result(self, wait: Wait, timeout: float | None) -> Any:
        """What Maker.make gives for the oldest task. An exception ends the workers and keeps the task."""
        task = self._tasks[0]
        try:
            maker = self._dispatch()
            watch = _Watch(maker, task, wait, timeout)
            if self._finishing is not None:
                batch = self._finishing.result()
            elif self._workers:
                batch = self._finished(self._takers[0].receive(task, watch.poll))
            else:
                with self._watcher.watching(wait, watch.describe):
                    batch = self._finished(maker.make(task, watch.note_row))
            self._finishing = None
            self._tasks.popleft().free()
            if self._workers:
                self._takers.popleft()
                self._room.worker_bytes = max(worker.peak_bytes for worker in self._workers)
                self._room.result_bytes = max(worker.result_bytes for worker in self._workers)
                self._dispatch()
                self._finish_ahead()
        except BaseException:
            self._stop()
            raise
        return batch

    def close(self) -> None:
        """Drops what was submitted and ends the workers."""
        self._stop()
        self._tasks.clear()

    def _finished(self, batch: Any) -> Any:
        return batch if self._finish is None else self._finish(batch)

    def _finish_ahead(self) -> None:
        if self._finish is not None and self._takers and self._takers[0].has_answered():
            worker, task, thread = self._takers[0], self._tasks[0], ThreadPoolExecutor(1)
            self._finishing = thread.submit(lambda: self._finished(worker.receive(task, lambda _: None)))
            thread.shutdown(wait=False)

    def _dispatch(self) -> Maker:
        transforms = [each for dataset in self._datasets for each in dataset._transforms()]
        if self._owner != os.getpid() or any(map(operator.is_not, transforms, self._started_with)):
            self._stop()
        if self._maker is None:
            self._owner, self._started_with = os.getpid(), transforms
            self._maker = self._new_maker()
            # All are forked now, even if some stay idle, so that all see the same transforms.
            for _ in range(min(self._size, self._room.most_workers())):
                self._workers.append(Worker(self._maker))
                self._workers[-1].start()
        if self._workers:
            self._send_tasks()
        return self._maker

    def _send_tasks(self) -> None:
        if not self._tasks:
            return
        busy, self._most_tasks = self._room.divide(self._size, self._tasks[0])
        while len(self._takers) < min(len(self._tasks), self._most_tasks):
            worker = min(self._workers[:busy], key=Counter(self._takers).__getitem__)
            worker.send(self._tasks[len(self._takers)])
            self._takers.append(worker)

    def _stop(self) -> None:
        finishing, self._finishing, self._maker = self._finishing, None, None
        if finishing is not None and self._owner == os.getpid():
            finishing.exception()  # Waits, since it uses a worker.
        self._takers.clear()
        _end(self._workers)


class _Watch:
    """Follows a transform through the rows of a task."""

    def __init__(self, maker: Maker, task: Task, wait: Wait, timeout: float | None) -> None:
        self._maker, self._task, self._wait, self._timeout = maker, task, wait, timeout
        self._position, self._reached_at = -1, 0.0

    def describe(self) -> str:
        if self._position == READING:
            return f"storage, from which a worker reads {self._task}"
        return f"the Python transform, which is at {self._maker.describe_place(self._task, self._position)}"

    def note_row(self, position: int) -> None:
        self._wait.check_open()
        if position != self._position:
            self._position, self._reached_at = position, self._wait.seconds

    def poll(self, position: int) -> None:
        self.note_row(position)
        self._wait.poll(self.describe)
        if self._timeout and position != READING and self._wait.seconds - self._reached_at > self._timeout:
            raise TimeoutError(
                f"waited over {self._timeout:g} s for {self.describe()}; run with workers=0 to debug it, or "
                "raise `transform_timeout`"
            )


def _end(workers: list[Worker]) -> None:
    ending = list(workers)
    workers.clear()
    for worker in ending:
        worker.kill()
    for worker in ending:
        worker.join()
