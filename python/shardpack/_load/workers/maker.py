"""Turns rows of the plan into a batch. The same code runs in a worker and in the trainer's process."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._sample import Sample
from .collate import Collator
from .failure import TransformError, summary
from .seeding import Generators

if TYPE_CHECKING:
    from ..._dataset import Dataset


class Row(NamedTuple):
    source: int  # A position in the pool's datasets.
    id: int
    label: int
    seed: int  # 64 bits, unsigned.
    fields: Mapping[str, bytes]  # What was read ahead; the rest is read on demand.


class Task(NamedTuple):
    rows: list[Row]
    # The batch is to be empty, and the one row only shows what its parts look like.
    empty: bool = False


class Maker:
    def __init__(
        self,
        datasets: Sequence[Dataset],
        collate_fn: Callable[[list[Any]], Any] | None,
        as_torch: bool,
        fields: Sequence[str] | None,
    ) -> None:
        self._fields = fields
        self._datasets = datasets
        self._collate_fn = collate_fn
        self._as_torch = as_torch
        self._generators = Generators()

    def make(self, task: Task, on_row: Callable[[int], None], lazy: bool = False) -> tuple[Any, bool]:
        """Returns the batch, and whether the default collator made it from items that are tuples.

        `on_row` hears each row's position before its transform runs, and -1 before collating.
        """
        with contextlib.ExitStack() as borrowed:
            borrowed.enter_context(self._generators.borrowed())
            items = []
            for position, row in enumerate(task.rows):
                on_row(position)
                item = self._item(row)
                # If the transform has just imported a library such as torch, it ran unseeded. Run it again.
                while self._generators.adopt_new_libraries():
                    borrowed.enter_context(self._generators.borrowed())
                    item = self._item(row)
                items.append(item)
            on_row(-1)
            if not items:
                self._generators.seed(0)
            try:
                if self._collate_fn is not None:
                    return self._collate_fn(items), False
                return Collator(self._as_torch, lazy, task.empty)(items), isinstance(items[0], tuple)
            except Exception as error:
                raise TransformError(f"cannot collate {describe_batch(task)}: {summary(error)}") from error

    def describe(self, row: Row) -> str:
        path = self._source_path(row)
        name = f"sample {row.id}" + ("" if path is None else f" ({path!r})")
        return name + (f" of source {row.source}" if len(self._datasets) > 1 else "")

    def _item(self, row: Row) -> Any:
        dataset = self._datasets[row.source]
        self._generators.seed(row.seed)
        try:
            return dataset._item(Sample(dataset._native, row.id, row.label, row.fields, self._fields))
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


def describe_batch(task: Task) -> str:
    ids = ", ".join(str(row.id) for row in task.rows[:4]) + (", ..." if len(task.rows) > 4 else "")
    return "an empty batch" if task.empty else f"the batch of samples {ids}"
