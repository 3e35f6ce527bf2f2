"""Wraps the native reader, and replaces it when a setting changes that it cannot change in place."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from .. import _native
from .._errors import InvalidArgumentError
from .._recipe import Recipe
from .._source import Source
from ..steps import Grayscale, Step
from .gpu import retry_if_out_of_memory
from .options import Options
from .progress import Position
from .stats import Stats
from .waits import Gate, Wait
from .workers import Room

# How long a wait keeps Python from handling a signal, such as Ctrl-C.
_SLICE_SECONDS = 0.1


def _say(log: Callable[[str], object] | None, *words: str) -> None:
    if log is None:
        print("shardpack:", *words, file=sys.stderr)
    else:
        log(" ".join(words))


def _with_grey_views(recipe: Recipe) -> Recipe:
    """Native images always have three channels. For one, they must be equal, so that the first will do."""
    if recipe.channels == 3:
        return recipe
    views = cast("Sequence[Sequence[Step]]", recipe.views)
    mean, std = (tuple(each) * 3 if len(each) == 1 else each for each in (recipe.mean, recipe.std))
    grey = [view if Grayscale() in view else [*view, Grayscale()] for view in views]
    return recipe.replace(views=grey, mean=mean, std=std)


@dataclass
class Delivered:
    """What the script has received. The native counts run ahead of that when there are Python transforms."""

    batches: int = 0
    samples: int = 0
    bad_samples: int = 0
    transform_seconds: float = 0


class Reader:
    def __init__(
        self,
        sources: Sequence[Source],
        options: Options,
        recipe: Recipe | None,
        grouped: bool,
        log: Callable[[str], object] | None,
        gate: Gate,
    ) -> None:
        native_recipe = recipe and _with_grey_views(recipe)
        self._native = retry_if_out_of_memory(
            options.cuda_device,
            lambda: _native.Reader(sources, options, native_recipe, grouped, log is not None),
        )
        self._sources = sources
        self._log = log
        self._gate = gate
        self._earlier = Stats()
        self._final: Stats | None = None
        self.options = options
        self.recipe = recipe
        self.grouped = grouped
        self.delivered = Delivered()
        self._steps = {0: self._native.steps_in(0)}
        self.epoch_samples = self._native.epoch_samples
        self.rank, self.world_size = self._native.rank, self._native.world_size
        self.classes = self._native.classes
        self.multi_hot_values = {
            each.name: self._native.values(each.name) for each in options.outputs if each.kind == "MultiHot"
        }
        self.upcoming = self._native.watch_lists() if options.watches_lists else None
        self.start = self.position()
        self._say_of_rank = functools.partial(_say, log, f"rank {self.rank}")
        self.room = Room(self._native.worker_memory, self._say_of_rank)

    def changed(self, options: Options, recipe: Recipe | None, grouped: bool) -> Reader:
        """A reader with these settings: this one if possible, or a new one. If it raises, nothing changes."""
        if (options, recipe is None, grouped) != (self.options, self.recipe is None, self.grouped):
            successor = Reader(self._sources, options, recipe, grouped, self._log, self._gate)
            successor._earlier = self.stats()
            return successor
        if recipe is not None and recipe != self.recipe:
            retry_if_out_of_memory(
                options.cuda_device, lambda: self._native.set_recipe(_with_grey_views(recipe))
            )
            self.recipe = recipe
        return self

    def begin(
        self, epoch: int, gather: Callable[[bytes], bytes], for_transforms: bool = False
    ) -> tuple[int, int]:
        """Starts an epoch. Returns its first step and the one after its last."""
        self._native.want_seek_points(for_transforms)
        self.steps_in(epoch)  # Now, since another thread may ask while the native reader is in use.
        try:
            return self._native.begin(epoch, gather)
        finally:
            self._flush_log()

    def steps_in(self, epoch: int) -> int:
        if self.recipe is None or self.recipe.buckets is None:
            return self._steps[0]
        if epoch not in self._steps:
            self._steps[epoch] = self._native.steps_in(epoch)
        return self._steps[epoch]

    def ready(self, seconds: float) -> bool:
        return self._native.wait(seconds)

    def next(self) -> _native.Batch | None:
        # The native reader makes a batch that has failed again when it is next asked.
        return retry_if_out_of_memory(self.options.cuda_device, self._await_next)

    def _await_next(self) -> _native.Batch | None:
        while not self._native.wait(_SLICE_SECONDS):
            self._gate.check()
            self._flush_log()
        self._flush_log()  # Before taking the batch, so that it is not lost if the log function raises.
        return self._native.next()

    def any_row(self) -> _native.Batch | None:
        """A batch of one sample that the sources select, without its fields."""
        alone = self.options.replace(
            rank=0, world_size=1, batch_size=1, partitions=0, nodes=1, fields=(), threads=1, planned_epochs=1
        )
        reader = _native.Reader(self._sources, alone, None, False, True)
        reader.begin(0, None)
        while not reader.wait(_SLICE_SECONDS):
            pass
        return reader.next()

    def substitutes(self) -> _native.Substitutes | None:
        """For the epoch that is under way. None if no sample may be replaced."""
        return self._native.substitutes() if self.options.max_bad_samples else None

    def say(self, line: str) -> None:
        _say(self._log, line)

    def new_wait(self) -> Wait:
        return Wait(self._say_of_rank, self.options.warn_after_seconds, self._gate.check)

    def position(self) -> Position:
        return Position(*self._native.position())

    def load(self, state: str) -> None:
        self._native.load_state(state)

    def stats(self) -> Stats:
        try:
            native, delivered = Stats(**self._native.stats()), self.delivered
        except InvalidArgumentError:
            if self._final is None:
                raise
            return self._final
        wait_seconds = native.wait_seconds + delivered.transform_seconds
        own = replace(
            native, **vars(delivered), wait_seconds=wait_seconds, seconds=max(native.seconds, wait_seconds)
        )
        return own._after(self._earlier)

    def close(self) -> None:
        self._final = self.stats()
        self._native.close()
        self._flush_log()

    def _flush_log(self) -> None:
        if self._log is not None:
            for line in self._native.take_log():
                self._log(line)
        for source in self._sources:
            source.dataset._native.flush_log()
