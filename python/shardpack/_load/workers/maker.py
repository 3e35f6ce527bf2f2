"""Turns rows of the plan into a batch. The same code runs in a worker and in the trainer's process."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ... import _errors, _native
from ..._sample import Sample
from .collate import Collator
from .failure import TransformError, summary
from .seeding import Generators
from .task import Replacement, Row, Task

if TYPE_CHECKING:
    from ..._dataset import Dataset

READING = -2  # What `on_row` hears in the place of a position while a sample is read.
# Such a failure is not the sample's fault, and so no reason to go on without it.
_OUTAGES = (
    MemoryError,
    _errors.StorageError,
    _errors.TimeoutError,
    _errors.NotFoundError,
    _errors.InternalError,
)


class Maker:
    def __init__(
        self,
        datasets: Sequence[Dataset],
        collate_fn: Callable[[list[Any]], Any] | None,
        as_torch: bool,
        fields: Sequence[str] | None,
        reads: bool,
        substitutes: _native.Substitutes | None,
    ) -> None:
        """With `reads`, it reads each sample before the transform, in the place of the reader."""
        if as_torch:
            importlib.import_module("torch")
        self._reads = reads
        self._substitutes = substitutes
        self._fields = fields
        self._datasets = datasets
        self._collate_fn = collate_fn
        self._as_torch = as_torch
        self._generators = Generators()

    def make(
        self, task: Task, on_row: Callable[[int], None], lazy: bool = False
    ) -> tuple[Any, bool, list[Replacement]]:
        """Returns the batch, whether the default collator made it from tuples, and the samples replaced.

        `on_row` hears each row's position before its transform runs, and -1 before collating.
        """
        with contextlib.ExitStack() as borrowed:
            borrowed.enter_context(self._generators.borrowed())
            items = []
            replaced: list[Replacement] = []
            for position, (row, fields) in enumerate(zip(task.rows, task.fields, strict=True)):
                if self._reads:
                    on_row(READING)
                    fields = self._datasets[row.source]._native.get(row.id)
                on_row(position)
                try:
                    items.append(self._seeded_item(row, fields, borrowed))
                except TransformError as error:
                    good, item = self._substitute(row, error, borrowed)
                    items.append(item)
                    replaced.append(Replacement(position, row, good, str(error), error.source_path))
            on_row(-1)
            if not items:
                self._generators.seed(0)
            try:
                if self._collate_fn is not None:
                    return self._collate_fn(items), False, replaced
                return (
                    Collator(self._as_torch, lazy, task.empty)(items),
                    isinstance(items[0], tuple),
                    replaced,
                )
            except Exception as error:
                raise TransformError(f"cannot collate {task}: {summary(error)}") from error

    def describe_place(self, task: Task, position: int) -> str:
        """For a position that `on_row` has heard."""
        return self.describe(task.rows[position]) if position >= 0 else str(task)

    def describe(self, row: Row) -> str:
        path = self._source_path(row)
        name = f"sample {row.id}" + ("" if path is None else f" ({path!r})")
        return name + (f" of source {row.source}" if len(self._datasets) > 1 else "")

    def _substitute(self, bad: Row, error: TransformError, borrowed: contextlib.ExitStack) -> tuple[Row, Any]:
        if self._substitutes is None or isinstance(error.__cause__, _OUTAGES):
            raise error
        for attempt in range(_native.MAX_SUBSTITUTES):
            source, id, seed = self._substitutes.choose(bad.source, bad.id, attempt)
            row = Row(
                source, id, self._substitutes.label(source, self._datasets[source]._native.label_of(id)), seed
            )
            try:
                return row, self._seeded_item(row, {}, borrowed)
            except TransformError as other:
                if isinstance(other.__cause__, _OUTAGES):
                    raise
        error.args = (f"{_native.MAX_SUBSTITUTES} samples drawn to replace a bad one were bad too: {error}",)
        raise error

    def _seeded_item(self, row: Row, fields: Mapping[str, bytes], borrowed: contextlib.ExitStack) -> Any:
        item = self._item(row, fields)
        # If the transform has just imported a library such as torch, it ran unseeded. Run it again.
        while self._generators.adopt_new_libraries():
            borrowed.enter_context(self._generators.borrowed())
            item = self._item(row, fields)
        return item

    def _item(self, row: Row, fields: Mapping[str, bytes]) -> Any:
        dataset = self._datasets[row.source]
        self._generators.seed(row.seed)
        try:
            return dataset._item(Sample(dataset._native, row.id, row.label, fields, self._fields))
        except Exception as cause:
            # Always wrap the exception: a bare StopIteration would end the epoch silently.
            error = TransformError(f"cannot transform {self.describe(row)}: {summary(cause)}")
            error.id, error.source_path = row.id, self._source_path(row)
            raise error from cause

    def _source_path(self, row: Row) -> str | None:
        # This read may fail too, if the error that is being reported came from the storage.
        with contextlib.suppress(Exception):
            return self._datasets[row.source].source_path(row.id)
        return None
