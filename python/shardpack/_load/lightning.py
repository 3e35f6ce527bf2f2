"""Keeps Lightning's own count of batches in step with a loader that it restores.

Lightning ends an epoch when its saved count reaches the loader's length, which it reads before it restores
the loader. On another number of ranks that loses samples. It has no hook for a loader, so we find its loop
among our callers.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sized
from typing import Any


def align_fit_loop(loader: Sized, epoch: int, steps_left: int | None) -> None:
    """Does nothing unless Lightning is restoring its only training loader, for whole epochs."""
    loop = _calling_fit_loop()
    if loop is None or loop._combined_loader.flattened != [loader]:
        return
    length = len(loader)
    if loop._combined_loader.limits != [length]:
        return
    batches = loop.epoch_loop.batch_progress
    if steps_left is None:
        done = length if batches.current.ready else 0
    else:
        done = length - steps_left
        # `max_steps` makes Lightning count the epoch that it stopped in as over.
        for epochs in (loop.epoch_progress.total, loop.epoch_progress.current):
            if epochs.processed == epoch + 1:
                epochs.processed = epochs.completed = epoch
    shift = done - batches.current.ready
    for stage in ("ready", "started", "processed", "completed"):
        setattr(batches.current, stage, getattr(batches.current, stage) + shift)


def _calling_fit_loop() -> Any:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "_load_combined_loader_states":
            return frame.f_locals["self"]
    return None
