"""Feeds turn the native reader's batches into what the script gets. Each lasts for one pass over an epoch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _native
from .._dataset import Dataset
from .._errors import Error, InvalidArgumentError
from .._recipe import Recipe
from .._sample import Sample
from .batch import BatchInfo
from .output_tree import OutputTree
from .progress import Position
from .reader import Reader
from .tensors import Tensors
from .workers import Row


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
    outputs: OutputTree | None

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


def rows_of(info: BatchInfo) -> list[Row]:
    columns = zip(
        info.source_indices.tolist(),
        info.ids.tolist(),
        info.labels.tolist(),
        info.seeds.tolist(),
        strict=True,
    )
    return [Row(*each) for each in columns]


class Taker:
    """Takes the tensors of one native batch. On a GPU, they are ready only after `finish`."""

    def __init__(self, batch: _native.Batch, form: Form, reader: Reader) -> None:
        self._batch, self._form, self._reader = batch, form, reader
        self._on_gpu: list[Any] = []

    def take(self, name: str, view: int = 0, is_image: bool = False, colors: bool = True) -> Any:
        tensors, recipe, layout = self._form.tensors, self._reader.recipe, self._reader.options.layout

        def shared() -> Any:
            tensor = tensors.wrap(self._batch.tensor(name, view))
            if is_image and colors and recipe is not None and recipe.channels == 1:
                tensor = tensors.first_channel(tensor, layout)
            return tensors.channels_first(tensor) if is_image and layout == "channels_last" else tensor

        if tensors.gpu is None:
            return shared()
        # Scripts rely on record_stream, which protects only memory that torch allocated.
        self._on_gpu.append(tensors.gpu.on_side_stream(lambda: shared().clone()))
        return self._on_gpu[-1]

    def uploaded(self, value: Any) -> Any:
        gpu = self._form.tensors.gpu
        return value if gpu is None else gpu.upload(value, self._on_gpu)

    def finish(self, info: BatchInfo) -> None:
        if (gpu := self._form.tensors.gpu) is not None:
            info._owned = gpu.finish(self._on_gpu, self._reader.new_wait())


class NativeFeed:
    """Delivers batches that need no Python transform: a recipe's tensors, or raw samples."""

    def __init__(self, reader: Reader, form: Form) -> None:
        self.reader = reader
        self._form = form

    def next(self) -> Delivery | None:
        batch = self.reader.next()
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
            for number, row in enumerate(rows_of(info))
        ]
        return form.joined(samples, lambda: form.tensors.on_host(info.labels), info)

    def _decoded(self, batch: _native.Batch, info: BatchInfo, recipe: Recipe) -> Any:
        tensors, taker = self._form.tensors, Taker(batch, self._form, self.reader)

        def of_each_view(name: str) -> Any:
            views = [taker.take(name, view, name == "images") for view in range(len(recipe.views))]
            return views[0] if len(views) == 1 else views

        def targets() -> Any:
            if recipe.masks:
                return of_each_view("masks")
            if recipe.mixup:
                return taker.take("soft_labels")
            return tensors.on_host(info.labels) if tensors.gpu is None else taker.take("labels")

        made = self._form.joined(of_each_view("images"), targets, info)
        taker.finish(info)
        return made


def lost_batch() -> Error:
    return InvalidArgumentError(
        "an exception interrupted the hand-over of a batch; to go on from that batch, call "
        "loader.load_state_dict(loader.state_dict()) and iterate anew"
    )
