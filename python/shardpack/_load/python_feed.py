"""Delivers the batches that Python transforms make."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .._errors import Error
from .._sample import Fetched
from .batch import BadSample, BatchInfo
from .feeds import Delivery, Form, lost_batch, rows_of
from .progress import Position
from .reader import Reader
from .workers import Maker, Pool, Replacement, Row, Task, TransformError

# How long to wait for more work for the workers. It is short, so that slow storage does not delay a batch
# that is already finished.
_READ_AHEAD_SECONDS = 0.02


class PythonFeed:
    """Keeps the workers supplied, and remembers the position that goes with each batch that they hold."""

    def __init__(self, reader: Reader, form: Form, steps: int, workers_read: bool) -> None:
        self.reader = reader
        self._form = form
        self._unread = steps
        workers = reader.stats().threads if form.workers is None else form.workers
        pin = None if form.tensors.gpu is None else form.tensors.gpu.pinned
        fields = reader.options.fields
        new_maker = partial(
            Maker,
            form.datasets,
            form.collate_fn,
            form.tensors.as_torch,
            fields,
            workers_read,
            reader.substitutes(),
        )
        self._pool = Pool(form.datasets, workers, new_maker, reader.room, pin)
        self._example: tuple[Row, Mapping[str, bytes]] | None = None
        self._submitted: deque[tuple[BatchInfo, Position]] = deque()
        self._failure: Error | None = None
        self._over_budget: Error | None = None

    def next(self) -> Delivery | None:
        if self._over_budget is not None:
            raise self._over_budget
        self._supply()
        if len(self._submitted) != len(self._pool):
            raise lost_batch()
        if not self._submitted:
            self.close()
            self.reader.next()  # Stops the epoch's clock.
            return None
        started = time.monotonic()
        try:
            wait = self.reader.new_wait()
            made, of_tuples, replaced = self._pool.result(wait, self._form.transform_timeout)
        finally:
            self.reader.delivered.transform_seconds += time.monotonic() - started
        info, position = self._submitted.popleft()
        self._note_replaced(replaced, info)
        return Delivery(self._finished(made, of_tuples, info), info, position)

    def close(self) -> None:
        self._pool.close()

    def _note_replaced(self, replaced: Sequence[Replacement], info: BatchInfo) -> None:
        """Counts here, in the order of delivery, so that samples that were only read ahead do not count."""
        allowed, before = self.reader.options.max_bad_samples, self.reader.delivered.bad_samples
        logged = len(info.bad_samples)  # By the native reader.
        for row, bad, good, reason, _ in replaced:
            if row < info.size:
                info.source_indices[row], info.ids[row], info.labels[row], info.seeds[row] = good
            if row < info.valid:
                info.bad_samples.append(BadSample(row=row, source_index=bad.source, id=bad.id, reason=reason))
        if before + len(info.bad_samples) > allowed:
            first = info.bad_samples[allowed - before]
            self._over_budget = error = TransformError(
                f"rank {self.reader.rank} has met more bad samples than the {allowed} allowed: {first.reason}"
            )
            error.id = first.id
            error.source_path = next((each.source_path for each in replaced if each.row == first.row), None)
            raise error
        for count, each in enumerate(info.bad_samples[logged:], before + logged + 1):
            self.reader.say(
                f"rank {self.reader.rank} replaced bad sample {each.id} ({count} of {allowed} allowed) with "
                f"sample {info.ids[each.row]}: {each.reason}"
            )
        info.bad_samples.sort(key=lambda each: each.row)

    def _supply(self) -> None:
        if not self._submitted:
            failure, self._failure = self._failure, None
            if failure is not None:
                raise failure
            if self._unread:
                self._submit()
        try:
            while (
                self._unread
                and not (self._pool.full or self._failure)
                and self.reader.ready(_READ_AHEAD_SECONDS)
            ):
                self._submit()
        except Error as failure:
            self._failure = failure  # Raised later, at the step that needs this batch.

    def _submit(self) -> None:
        batch = self.reader.next()
        if batch is None:
            raise lost_batch()
        info = BatchInfo(batch, None)
        if rows := rows_of(info):
            self._example = rows[0], batch.fields(0)
            task = Task(rows, map(partial(Fetched.of, batch), range(len(rows))), empty=False)
        else:
            task = self._empty_task()
        self._unread -= 1
        self._submitted.append((info, Position(*batch.position())))
        self._pool.submit(task)

    def _empty_task(self) -> Task:
        """The default collator needs one item to learn the structure, so the task gets a stand-in row."""
        if self._form.collate_fn is not None:
            return Task([], [], empty=True)
        if self._example is None:
            batch = self.reader.any_row()
            assert batch is not None
            self._example = rows_of(BatchInfo(batch, None))[0], batch.fields(0)
        row, fields = self._example
        return Task([row], [fields], empty=True)

    def _finished(self, made: Any, of_tuples: bool, info: BatchInfo) -> Any:
        form = self._form
        if not form.with_labels:
            made, of_tuples = made[0], False
        if (gpu := form.tensors.gpu) is not None:
            moved: list[Any] = []
            made = gpu.upload(made, moved)
            info._owned = gpu.finish(moved, self.reader.new_wait())
        if not form.with_ids:
            return made
        ids = form.tensors.on_host(info.ids)
        return (*made, ids) if of_tuples else (made, ids)
