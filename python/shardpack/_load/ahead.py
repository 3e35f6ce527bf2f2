"""Runs the outputs' transforms on a thread, as soon as the native reader has made each batch."""

from __future__ import annotations

import contextlib
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .. import _native
from .output_tree import Lists
from .waits import Wait

_SLICE_SECONDS = 0.05
_JOIN_SECONDS = 1  # For a transform that is under way. Ending Python in the middle of one may crash.
Convert = Callable[[Lists], dict[str, Any]]


class Ahead:
    """Serves these steps of one epoch, in order."""

    def __init__(self, upcoming: _native.UpcomingLists, convert: Convert, epoch: int, steps: range) -> None:
        self._upcoming, self._convert = upcoming, convert
        self._results: queue.SimpleQueue[tuple[Lists, Any]] = queue.SimpleQueue()
        self._answered_step = -1
        closed = threading.Event()
        arguments = (upcoming, convert, epoch, steps, self._results, closed)
        thread = threading.Thread(target=_work, args=arguments, name="shardpack-outputs", daemon=True)
        thread.start()
        self.close = weakref.finalize(self, _end, thread, closed)

    def result(self, batch: _native.Batch, wait: Wait) -> dict[str, Any]:
        """Asking again for the latest batch runs the transforms again."""
        lists = _native.lists_of(batch, textual=True)
        while batch.step != self._answered_step:
            try:
                seen, made = self._results.get(timeout=_SLICE_SECONDS)
            except queue.Empty:
                self._upcoming.add(batch)  # The thread of an earlier pass may have taken it.
                wait.poll(lambda: "the transform of an output")
                continue
            self._answered_step = batch.step
            # They differ if the batch was made again, with a recipe that finds other samples bad.
            if seen == lists:
                if isinstance(made, BaseException):
                    raise made
                return dict(made)
        return self._convert(lists)


def _work(
    upcoming: _native.UpcomingLists,
    convert: Convert,
    epoch: int,
    steps: range,
    results: queue.SimpleQueue[tuple[Lists, Any]],
    closed: threading.Event,
) -> None:
    for step in steps:
        lists = None
        while lists is None and not closed.is_set():
            lists = upcoming.take(epoch, step, _SLICE_SECONDS)
        if lists is None:
            return
        try:
            results.put((lists, convert(lists)))
        except BaseException as error:
            results.put((lists, error))


def _end(thread: threading.Thread, closed: threading.Event) -> None:
    closed.set()
    with contextlib.suppress(RuntimeError):  # The garbage collector may call this on that very thread.
        thread.join(_JOIN_SECONDS)
