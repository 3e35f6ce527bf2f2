"""Where a loader stands: what it has delivered, and where its next iteration begins."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._errors import InvalidArgumentError


class Position(NamedTuple):
    """A place in an epoch. Each native batch carries the position that follows it."""

    state: str  # What the native reader saves and loads.
    epoch: int
    step: int
    end_step: int  # After a resume on other ranks, this is not the length of a whole epoch.

    @property
    def finished(self) -> bool:
        return self.step == self.end_step

    @property
    def next_epoch(self) -> int:
        """The epoch to go on with."""
        return self.epoch + self.finished


class Progress:
    """Tracks what the script has received, which lags behind the native reader when workers run ahead.

    It never blocks, so another thread or a signal's handler can always save it.
    """

    def __init__(self, start: Position) -> None:
        self.position = start
        self.next_epoch = 0  # Of the next iteration.
        # The position given to load_state_dict. It is kept until that epoch ends or another starts, so
        # peeking at one batch does not lose it.
        self.restored: Position | None = None
        # Whether set_epoch or load_state_dict was called since the last iteration began.
        self._chosen = False
        self._first_step = 0  # The step at which the current epoch started.

    def set_epoch(self, epoch: int) -> None:
        if operator.index(epoch) < 0:
            raise InvalidArgumentError(f"the epoch is {epoch}, but must be 0 or more")
        self.next_epoch, self._chosen = operator.index(epoch), True

    def begin(self, position: Position) -> None:
        if self.restored is not None and self.restored.epoch != position.epoch:
            self.restored = None
        self.position, self._chosen = position, False
        self.next_epoch, self._first_step = position.epoch + 1, position.step

    def end(self, finished: bool) -> None:
        self._first_step = 0
        if finished:
            self.restored = None

    def restore(self, position: Position, epoch: int, step: int) -> None:
        self.position, self.next_epoch, self._first_step = position, epoch, 0
        # A state saved just after set_epoch may hold a position from an earlier pass over the same epoch. Its
        # step is then 0, and the epoch starts afresh.
        self.restored = position if step > 0 or epoch != position.epoch else None
        self._chosen = True

    @property
    def resumes(self) -> Position | None:
        """What the reader has to load before the next iteration."""
        restored = self.restored
        return (
            restored
            if restored and (restored is self.position or restored.epoch == self.next_epoch)
            else None
        )

    @property
    def skips_restored(self) -> bool:
        """Whether the next iteration leaves the restored epoch unfinished without having been told to."""
        return self.restored is not None and not self._chosen and self.position.next_epoch < self.next_epoch

    @property
    def epoch(self) -> int:
        return self.next_epoch if self._chosen else self.position.next_epoch

    @property
    def start_step(self) -> int:
        if not self._chosen:
            return self._first_step
        restored = self.restored
        return restored.step if restored and restored.epoch == self.next_epoch else 0

    @property
    def steps_left(self) -> int | None:
        """Of an epoch that was just restored part-way. None for any other."""
        return self.position.end_step - self.position.step if self.start_step else None

    def save(self) -> dict[str, Any]:
        position = self.position
        if self._chosen:
            position, epoch, step = self.resumes or position, self.next_epoch, self.start_step
        else:
            epoch, step = position.next_epoch, position.step if position.next_epoch == position.epoch else 0
        return {"epoch": epoch, "step": step, "position": position.state}


def parse_state(state: object) -> tuple[str, int, int]:
    """The native state, the epoch and the step in what Progress.save gave."""
    if isinstance(state, Mapping):
        position, epoch, step = (state.get(key) for key in ("position", "epoch", "step"))
        if isinstance(position, str) and isinstance(epoch, int) and isinstance(step, int):
            return position, epoch, step
    raise InvalidArgumentError("this is no state of a shardpack.Loader; give what its state_dict() returned")
