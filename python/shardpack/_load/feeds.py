"""Feeds turn the native reader's batches into what the script gets. Each lasts for one pass over an epoch."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from .. import _native
from .._dataset import Dataset
from .._errors import Error, InvalidArgumentError
from .._recipe import Recipe
from .._sample import Fetched, Sample
from .batch import BatchInfo
from .progress import Position
from .reader import Reader
from .tensors import Tensors
from .workers import Maker, Pool, Row, Task

# How long to wait for more work for the workers. It is short, so that slow storage does not delay a batch
# that is already finished.
_READ_AHEAD_SECONDS = 0.02


class Gate:
    """A flag checked during waits, so that `close` can end them from any thread or a signal handler."""

    closed = False

    def check(self) -> None:
        if self.closed:
            raise InvalidArgumentError("this loader is closed")


@dataclass(frozen=True)
class Form:
    """What the script asked a batch to look like."""

    datasets: Sequence[Dataset]
    tensors: Tensors
    with_labels: bool
    with_ids: bool
    workers: int | None
    collate_fn: Callable[[list[Any]], Any] | None
    transform_timeout: float | None
    gate: Gate = field(default_factory=Gate)

    def joined(self, first: Any, second: Callable[[], Any], info: BatchInfo) -> Any:
        parts = [first]
        if self.with_labels:
            parts.append(second())
        if self.with_ids:
            parts.append(self.tensors.on_host(info.ids))
        return tuple(parts) if len(parts) > 1 else first


class Delivery(NamedTuple):
    batch: Any
    info: BatchInfo
    position: Position  # After this batch.


def _rows(info: BatchInfo) -> list[Row]:
    columns = zip(
        info.source_indices.tolist(),
        info.ids.tolist(),
        info.labels.tolist(),
        info.seeds.tolist(),
        strict=True,
    )
    return [Row(*each) for each in columns]


class NativeFeed:
    """Delivers batches that need no Python transform: a recipe's tensors, or raw samples."""

    def __init__(self, reader: Reader, form: Form) -> None:
        self.reader = reader
        self._form = form

    def next(self) -> Delivery | None:
        batch = self.reader.next(self._form.gate.check)
        if batch is None:
            return None
        recipe = self.reader.recipe
        info = BatchInfo(batch, recipe)
        made = self._raw(batch, info) if recipe is None else self._decoded(batch, info, recipe)
        return Delivery(made, info, Position(*batch.position()))

    def close(self) -> None:
        pass

    def _raw(self, batch: _native.Batch, info: BatchInfo) -> Any:
        form = self._form
        samples = [
            Sample(
                form.datasets[row.source]._native,
                row.id,
                row.label,
                batch.fields(number),
                self.reader.options.fields,
            )
            for number, row in enumerate(_rows(info))
        ]
        return form.joined(samples, lambda: form.tensors.on_host(info.labels), info)

    def _decoded(self, batch: _native.Batch, info: BatchInfo, recipe: Recipe) -> Any:
        tensors, gpu = self._form.tensors, self._form.tensors.gpu
        clones: list[Any] = []

        def shared(name: str, view: int) -> Any:
            tensor = tensors.wrap(batch.tensor(name, view))
            turns = name == "images" and self.reader.options.layout == "channels_last"
            return tensors.channels_first(tensor) if turns else tensor

        def take(name: str, view: int = 0) -> Any:
            if gpu is None:
                return shared(name, view)
            # Scripts rely on record_stream, which protects only memory that torch allocated.
            clones.append(gpu.on_side_stream(lambda: shared(name, view).clone()))
            return clones[-1]

        def of_each_view(name: str) -> Any:
            views = [take(name, view) for view in range(len(recipe.views))]
            return views[0] if len(views) == 1 else views

        def targets() -> Any:
            if recipe.masks:
                return of_each_view("masks")
            if recipe.mixup:
                return take("soft_labels")
            return tensors.on_host(info.labels) if gpu is None else take("labels")

        made = self._form.joined(of_each_view("images"), targets, info)
        if gpu is not None:
            info._owned = gpu.finish(clones, self.reader.new_wait(self._form.gate.check))
        return made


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
            Maker, form.datasets, form.collate_fn, form.tensors.as_torch, fields, workers_read
        )
        self._pool = Pool(form.datasets, workers, new_maker, reader.room, pin)
        self._example: tuple[Row, Mapping[str, bytes]] | None = None
        self._submitted: deque[tuple[BatchInfo, Position]] = deque()
        self._failure: Error | None = None

    def next(self) -> Delivery | None:
        self._supply()
        if len(self._submitted) != len(self._pool):
            raise lost_batch()
        if not self._submitted:
            self.close()
            self.reader.next()  # Stops the epoch's clock.
            return None
        started = time.monotonic()
        try:
            wait = self.reader.new_wait(self._form.gate.check)
            made, of_tuples = self._pool.result(wait, self._form.transform_timeout)
        finally:
            self.reader.delivered.transform_seconds += time.monotonic() - started
        info, position = self._submitted.popleft()
        return Delivery(self._finished(made, of_tuples, info), info, position)

    def close(self) -> None:
        self._pool.close()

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
        batch = self.reader.next(self._form.gate.check)
        if batch is None:
            raise lost_batch()
        info = BatchInfo(batch, None)
        if rows := _rows(info):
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
            self._example = _rows(BatchInfo(batch, None))[0], batch.fields(0)
        row, fields = self._example
        return Task([row], [fields], empty=True)

    def _finished(self, made: Any, of_tuples: bool, info: BatchInfo) -> Any:
        form = self._form
        if not form.with_labels:
            made, of_tuples = made[0], False
        if form.tensors.gpu is not None:
            made, info._owned = form.tensors.gpu.upload(made, self.reader.new_wait(form.gate.check))
        if not form.with_ids:
            return made
        ids = form.tensors.on_host(info.ids)
        return (*made, ids) if of_tuples else (made, ids)


def lost_batch() -> Error:
    return InvalidArgumentError(
        "an exception interrupted the hand-over of a batch; to go on from that batch, call "
        "loader.load_state_dict(loader.state_dict()) and iterate anew"
    )
