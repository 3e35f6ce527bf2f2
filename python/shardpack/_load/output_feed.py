"""Delivers batches that hold a loader's `outputs`."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import Any

from .. import _native, outputs
from .ahead import Ahead
from .batch import BatchInfo
from .feeds import Delivery, Form, Taker
from .gpu import Gpu
from .output_tree import Lists, OutputTree
from .progress import Position
from .reader import Reader
from .workers import TransformError, summary


class OutputFeed:
    def __init__(self, reader: Reader, form: Form, tree: OutputTree, epoch: int, steps: range) -> None:
        self.reader = reader
        self._form = form
        self._tree = tree
        self._convert = partial(_converted, tree, form.tensors.gpu)
        self._ahead = Ahead(reader.upcoming, self._convert, epoch, steps) if reader.upcoming else None
        # Kept until it is delivered, so that no error loses it.
        self._taken: tuple[_native.Batch, BatchInfo] | None = None

    def next(self) -> Delivery | None:
        if self._taken is None:
            batch = self.reader.next()
            if batch is None:
                return None
            self._taken = batch, BatchInfo(batch, self.reader.recipe)
        batch, info = self._taken
        taker = Taker(batch, self._form, self.reader)
        values = {name: taker.uploaded(value) for name, value in self._lists(batch, info).items()}
        for name, output in self._tree.by_name.items():
            if isinstance(output, outputs.Objects):
                values[name] = self._objects(batch, name, taker)
        self._tree.check_defaults(values)
        for number, (name, output) in enumerate(self._tree.by_name.items()):
            if self._tree.native[number].default_value:
                info.missing[name] = batch.missing(number).astype(bool)
            if name not in values:
                values[name] = self._tensor(name, output, taker, info)
        made = self._tree.filled(values)
        taker.finish(info)
        self._taken = None
        return Delivery(made, info, Position(*batch.position()))

    def close(self) -> None:
        if self._ahead is not None:
            self._ahead.close()

    def _lists(self, batch: _native.Batch, info: BatchInfo) -> dict[str, Any]:
        started = time.monotonic()
        try:
            if self._ahead is None:
                texts = self._convert(_native.lists_of(batch, textual=True))
            else:
                texts = self._ahead.result(batch, self.reader.new_wait())
        except TransformError as error:
            error.args = (f"in step {info.step} of epoch {info.epoch}, {error}",)
            raise
        finally:
            self.reader.delivered.transform_seconds += time.monotonic() - started
        files = _native.lists_of(batch, textual=False)
        return texts | {name: self._tree.converted(name, *items) for name, items in files.items()}

    def _objects(self, batch: _native.Batch, name: str, taker: Taker) -> list[Any]:
        tensors = self._form.tensors
        counts, arrays = batch.objects(name)
        # Four tensors for the whole batch, so that a GPU gets four uploads.
        whole = [tensors.on_host(array) for array in arrays]
        boxes, labels, iscrowd, ids = taker.uploaded(tensors.gpu.pinned(whole)) if tensors.gpu else whole
        missing = batch.missing(list(self._tree.by_name).index(name))
        return [
            self._tree.by_name[name].default
            if missing[row]
            else {"boxes": boxes[own], "labels": labels[own], "image_id": ids[row], "iscrowd": iscrowd[own]}
            for row, own in enumerate(starmap(slice, pairwise(accumulate(counts, initial=0))))
        ]

    def _tensor(self, name: str, output: object, taker: Taker, info: BatchInfo) -> Any:
        tensors, recipe = self._form.tensors, self.reader.recipe
        if isinstance(output, outputs.Id):
            return tensors.on_host(info.ids)
        if isinstance(output, outputs.Label) and recipe is not None and recipe.mixup is not None:
            return taker.take("soft_labels")
        if isinstance(output, outputs.Image):
            return taker.take(name, _native.OUTPUT_VIEW, is_image=True, colors=output.colors)
        return taker.take(name, _native.OUTPUT_VIEW)


def _converted(tree: OutputTree, gpu: Gpu | None, lists: Lists) -> dict[str, Any]:
    values = {}
    for name, items in lists.items():
        try:
            value = tree.converted(name, *items)
        except Exception as cause:
            raise TransformError(f"cannot make the output {name!r}: {summary(cause)}") from cause
        # A tokenizer's own kind of mapping would hide its tensors from the upload.
        values[name] = (
            value if gpu is None else gpu.pinned(dict(value) if isinstance(value, Mapping) else value)
        )
    return values
