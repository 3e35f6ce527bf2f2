"""The facts about a batch other than its tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._recipe import Recipe
from .gpu import Owned


@dataclass(frozen=True, kw_only=True)
class BadSample:
    """A bad sample that was left out of a batch. Another sample fills its row."""

    row: int
    source_index: int
    id: int
    reason: str


class BatchInfo:
    """The type of `loader.batch`. It holds no images, so it is cheap to keep. Arrays have one entry a row."""

    def __init__(self, batch: _native.Batch, recipe: Recipe | None) -> None:
        self.epoch: int = batch.epoch
        self.step: int = batch.step  # Within the epoch, from 0.
        self.size: int = batch.size  # Rows. It can be 0 when ranks outnumber the samples that are left.
        self.valid: int = batch.valid  # How many leading rows are not padding.
        self.ids: NDArray[np.int64] = batch.ids()
        self.labels: NDArray[np.int64] = batch.labels()  # Never mixed; -1 for a sample that has none.
        self.source_indices: NDArray[np.int32] = batch.source_indices()  # In the loader's list of sources.
        self.seeds: NDArray[np.uint64] = batch.seeds()  # For augmentation of your own.
        # For each view and row: the x, y, width and height of the first crop, and 1 if it was mirrored.
        self.crops: list[NDArray[np.int32]] = [
            batch.crops(view) for view in range(len(recipe.views) if recipe else 0)
        ]
        # With a clip: each row's frame numbers.
        self.frames: NDArray[np.int32] | None = None
        if recipe and recipe.clip:
            self.frames = batch.frames().reshape(self.size, recipe.clip.frames)
        self.bad_samples: list[BadSample] = [
            BadSample(row=row, source_index=source_index, id=id, reason=reason)
            for row, source_index, id, reason in batch.bad_samples()
        ]
        # For each output that has a default, by its name: whether each row holds that.
        self.missing: dict[str, NDArray[np.bool_]] = {}
        self._owned: Owned | None = None

    def use_on(self, stream: Any) -> None:
        """Makes the batch safe to use on a CUDA stream other than the one that was current when it arrived.

        Takes a torch.cuda.Stream, a torch.Stream or a cudaStream_t. The stream waits for the batch's tensors,
        and `record_stream` is called on each.
        """
        if self._owned is not None:
            self._owned.use_on(stream)

    def __repr__(self) -> str:
        return f"<shardpack.BatchInfo: epoch {self.epoch}, step {self.step}, {self.size} rows>"
