"""Mends two faults of Lightning's resume, which lose or repeat the samples of any loader that has a state.

Lightning has no hook for a loader, so we find its loop among our callers. Without one, nothing happens.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sized
from typing import Any


def align_fit_loop(loader: Sized, epoch: int, steps_left: int | None) -> None:
    """Lightning ends an epoch when its saved count of batches reaches the loader's length. That is too early
    or too late on another number of ranks, so the count is shifted, unless the epochs are cut short anyway.
    """
    loop = _fit_loop("_load_combined_loader_states")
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
                loop.update_restart_stage()
    shift = done - batches.current.ready
    for stage in ("ready", "started", "processed", "completed"):
        setattr(batches.current, stage, getattr(batches.current, stage) + shift)


def start_epoch(loader: Any, epoch: int) -> None:
    """Sets the epoch. Lightning forgets to restore a loader whose length the model has asked for, as through
    `estimated_stepping_batches`, so that is made up for first.
    """
    loop = _fit_loop("on_advance_start") if _caller("_set_sampler_epoch") else None
    if loop is None:
        loader.set_epoch(epoch)
        return
    loop._load_combined_loader_states()
    loader.set_epoch(loop.epoch_progress.current.processed)
    is_whole = loop._combined_loader.flattened == [loader] and repr(loop.trainer.limit_train_batches) == "1.0"
    if is_whole and len(loader) != loop.max_batches:
        loader._driver.reader.say(
            f"warning: epoch {loader.epoch} has {len(loader)} steps, and Lightning expects "
            f"{loop.max_batches}, so it may skip samples or a validation; give its Trainer "
            "reload_dataloaders_every_n_epochs=1"
        )


def _fit_loop(method: str) -> Any:
    """The loop that is in this method, if it is built like that of the Lightning that we know."""
    loop = _caller(method).get("self")
    known = ("update_restart_stage", "_load_combined_loader_states", "_combined_loader", "epoch_progress")
    return loop if all(hasattr(loop, name) for name in known) else None


def _caller(function: str) -> dict[str, Any]:
    """The variables of the innermost call of this function."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame.f_locals for frame in frames if frame.f_code.co_name == function), {})
