"""Runs a loader's epochs, and keeps its reader in step with what the script changes between batches."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._errors import InvalidArgumentError, MismatchError
from .._job import is_launched_by_lightning
from .._recipe import Recipe
from .._source import Source
from .advice import advice
from .batch import BatchInfo
from .feeds import Form, NativeFeed, lost_batch
from .mode import Mode, check_form, check_recipe, choose_mode
from .options import Options
from .output_feed import OutputFeed
from .progress import Position, Progress, parse_state
from .python_feed import PythonFeed
from .ranks import EPOCH_START, Ranks
from .reader import Reader
from .reader_options import reader_options, workers_read_files
from .tensors import Tensors
from .waits import Gate

Feed = NativeFeed | OutputFeed | PythonFeed


class Pass:
    """The iterator that iter(loader) returns. Its first batch starts an epoch and ends any earlier Pass.

    It alone holds the feed, so dropping it ends the workers.
    """

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.feed: Feed | None = None
        self.step = 0
        self.finished = False

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Any:
        return self._driver.next(self)


class Driver:
    def __init__(
        self,
        sources: Sequence[Source],
        options: Options,
        form: Form,
        ranks: Ranks,
        recipe: Recipe | None,
        log: Callable[[str], object] | None,
        drops_unasked: bool,
    ) -> None:
        self._sources, self._log = sources, log
        self._drops_unasked = drops_unasked
        self._options = options
        self._form = form
        self._ranks = ranks
        self._own_recipe = recipe
        self._owner = os.getpid()
        self._gate = Gate()
        self._lock = threading.RLock()
        self._pass: Callable[[], Pass | None] = lambda: None
        self._depth = 0  # How many nested calls hold the lock.
        self._begun = False
        self.is_adopted = False  # By an adapter for Accelerate.
        self.ranks_were_used = False
        self.mixing = True
        self.latest: BatchInfo | None = None
        self._transforms = self._current_transforms()
        self.mode = self._choose(recipe, None)
        self.reader = Reader(
            sources, self._options_for(self.mode), self.mode.recipe, ranks.checks(), log, self._gate
        )
        self._check_evaluation(self.mode, self.reader)
        self.progress = Progress(self.reader.start)

    def __reduce__(self) -> Any:
        """A copy has the same settings and position, and threads and workers of its own."""
        settings = (self._sources, self._options, self._form, self._ranks, self._own_recipe, self._log)
        return Driver, (*settings, self._drops_unasked), (self.progress.save(), self.mixing)

    def __setstate__(self, state: tuple[object, bool]) -> None:
        self.load(state[0])
        self.set_mixing(state[1])

    @property
    def tensors(self) -> Tensors:
        return self._form.tensors

    @property
    def evaluates(self) -> bool:
        return not self._options.shuffle and (self.mode.recipe is None or self.mode.recipe.evaluation)

    @property
    def makes_tensors(self) -> bool:
        return bool(self.mode.recipe or self.mode.python or self._form.outputs)

    def next(self, current: Pass) -> Any:
        with self.locked():
            if current.finished:
                raise StopIteration
            if current.feed is None:
                feed = self._begin(current)
            elif current is self._pass():
                feed = self._go_on(current, current.feed)
            else:
                raise InvalidArgumentError(
                    "this iteration ended when the loader began another or loaded a state; use a loader for "
                    "each loop that runs at the same time"
                )
            if (gpu := self._form.tensors.gpu) is not None:
                gpu.refuse_capture(gpu.current_stream())  # Before the batch is taken, so that it is not lost.
                gpu.await_room(self.reader.new_wait())
            delivery = feed.next()
            if delivery is None:
                if self.progress.position != self.reader.position():
                    raise lost_batch()
                current.finished = True
                self.progress.end(finished=True)
                raise StopIteration
            if delivery.info.step != current.step:
                raise lost_batch()
            current.step += 1
            self.latest = delivery.info
            self.progress.position = delivery.position
            self.reader.delivered.batches += 1
            self.reader.delivered.samples += delivery.info.valid
            self.reader.delivered.bad_samples += len(delivery.info.bad_samples)
            return delivery.batch

    def placed(self) -> Reader:
        """The reader, remade first if torch.distributed has started since and gives it another rank."""
        self._ranks.require_place()
        rank, world_size = self._ranks.place()
        if rank is not None and (rank, world_size) != (self.reader.rank, self.reader.world_size):
            with self.locked():
                self._configure(self.mode, self.mixing, self._ranks.checks())
        return self.reader

    def follow_datasets(self) -> None:
        if self._current_transforms() != self._transforms:
            with self.locked():
                self._configure(self._current_mode(), self.mixing, self.reader.grouped)

    def set_recipe(self, recipe: Recipe | None) -> None:
        with self.locked():
            check_recipe(recipe, self._form.datasets)
            self._configure(self._choose(recipe, None), self.mixing, self.reader.grouped)
            self._own_recipe = recipe

    def set_device(self, device: Any) -> None:
        """Like `set_place` and `set_last`, it needs `locked`, and then `refresh` to take effect."""
        self._form, self._begun = replace(self._form, tensors=Tensors("torch", device)), False

    def set_place(self, rank: int, world_size: int) -> None:
        """Does nothing if the script gave a rank or a group."""
        if not self._ranks.is_given:
            self._ranks, self.ranks_were_used = Ranks(rank, world_size, True, None, False), False

    def set_last(self, last: str) -> None:
        self._options = self._options.replace(last=last)

    def refresh(self) -> None:
        self._configure(self._current_mode(), self.mixing, self._ranks.checks())

    def set_mixing(self, mixing: bool) -> None:
        with self.locked():
            self._configure(self._current_mode(), mixing, self.reader.grouped)

    def load(self, state: object) -> None:
        native_state, epoch, step = parse_state(state)
        with self.locked():
            self.reader.load(native_state)
            self._end_pass()
            self.progress.restore(self.reader.position(), epoch, step)
            if not self.progress.restored:
                self.reader.load(self.reader.start.state)

    def gather(self, own: Any, call: str) -> list[Any]:
        if self._ranks.connected():
            return self._ranks.gather(own, call, self.reader.new_wait())
        if self.reader.world_size > 1:
            raise InvalidArgumentError(
                "only ranks of torch.distributed can talk; start it, or give a `group`"
            )
        return [own]

    def close(self) -> None:
        if self._owner == os.getpid():
            self._gate.closed = True
            with self._lock:
                self._end_if_closed()

    def _end_if_closed(self) -> None:
        # A signal handler may close the loader during a call. That call then closes it when it returns.
        if self._gate.closed and not self._depth:
            self._end_pass()
            self.reader.close()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        # Check before locking: in a forked child, the lock may be held by a thread that no longer exists.
        if self._owner != os.getpid():
            raise InvalidArgumentError(
                "a loader does not survive a fork; make a new one in the child process"
            )
        with self._lock:
            self._depth += 1
            try:
                self._gate.check()
                yield
            finally:
                self._depth -= 1
                self._end_if_closed()

    def _begin(self, current: Pass) -> Feed:
        self._ranks.require_place()
        if not self._begun:
            self._form.tensors.open_gpu()
        self._ranks.count_local_ranks(self.reader.new_wait())
        self.refresh()
        self._end_pass()
        progress = self.progress
        if not self._begun:
            for line in advice(self._form, self.mode, self.is_adopted):
                self.reader.say(line)
        if progress.skips_restored:
            self.reader.say(
                f"the rest of the restored epoch {progress.epoch} is skipped, since a loop over it was left; "
                f"call set_epoch({progress.epoch}) first to go on from the restored step"
            )
        feed = self._start(current, progress.next_epoch, progress.resumes)
        progress.begin(self.reader.position())
        self._pass = weakref.ref(current, lambda _: progress.end(finished=False))
        self._begun = self.ranks_were_used = True
        return feed

    def _go_on(self, current: Pass, feed: Feed) -> Feed:
        self.follow_datasets()
        if feed.reader is self.reader and isinstance(feed, PythonFeed) == self.mode.python:
            return feed
        feed.close()
        # Restart without checking the other ranks, since they may not be restarting at this step.
        self._configure(self.mode, self.mixing, grouped=False)
        return self._start(current, self.progress.position.epoch, self.progress.position)

    def _start(self, current: Pass, epoch: int, resume: Position | None) -> Feed:
        if resume is not None:
            self.reader.load(resume.state)
        current.step, end = self.reader.begin(
            epoch, lambda own: b"".join(self.gather(own, EPOCH_START)), self.mode.python
        )
        if self.mode.python:
            reads = workers_read_files(self._form.datasets, self._options, self._ranks)
            if reads and not self._begun:
                self.reader.say(
                    "the samples are large for the memory limit, so the workers read them one by one"
                )
            current.feed = PythonFeed(self.reader, self._form, end - current.step, reads)
        elif (tree := self._form.outputs) is not None:
            current.feed = OutputFeed(self.reader, self._form, tree, epoch, range(current.step, end))
        else:
            current.feed = NativeFeed(self.reader, self._form)
        return current.feed

    def _end_pass(self) -> None:
        ending, self._pass = self._pass(), lambda: None
        if ending is not None and ending.feed is not None:
            ending.feed.close()

    def _configure(self, mode: Mode, mixing: bool, grouped: bool) -> None:
        """Switches to these settings, with a new reader if need be. If it raises, nothing has changed."""
        recipe, old = mode.recipe, self.reader
        if recipe is not None and recipe.mixup is not None and not mixing:
            recipe = recipe.replace(mixup=recipe.mixup.replace(chance=0))
        self._check_evaluation(mode, old)
        reader = old.changed(self._options_for(mode), recipe, grouped)
        if reader is not old:
            if self.ranks_were_used and (reader.rank, reader.world_size) != (old.rank, old.world_size):
                change = (
                    f"this loader was used as rank {old.rank} of {old.world_size}, and is now rank "
                    f"{reader.rank} of {reader.world_size}"
                )
                if not is_launched_by_lightning():
                    raise MismatchError(
                        f"{change}; make it after init_process_group, or say distributed=False"
                    )
                old.say(f"{change}, so its length has changed; see trainer.estimated_stepping_batches")
            self._check_evaluation(mode, reader)
            self.reader = reader
            old.close()
        self.mode, self.mixing, self._transforms = mode, mixing, self._current_transforms()

    def _current_mode(self) -> Mode:
        return self._choose(self._own_recipe, self.mode.recipe)

    def _choose(self, recipe: Recipe | None, in_use: Recipe | None) -> Mode:
        mode = choose_mode(recipe, self._form.datasets, self._form.collate_fn is not None, in_use)
        check_form(self._form, mode)
        return mode

    def _current_transforms(self) -> list[tuple[object, ...]]:
        return [dataset._transforms() for dataset in self._form.datasets]

    def _options_for(self, mode: Mode) -> Options:
        return reader_options(self._options, mode, self._form, self._ranks)

    def _check_evaluation(self, mode: Mode, reader: Reader) -> None:
        if mode.recipe is None or not mode.recipe.evaluation:
            return
        if self._drops_unasked:
            raise InvalidArgumentError(
                "this loader drops the last batch, so an evaluation would miss samples; make a second loader "
                "for it, and open the Dataset twice if you assign its transform"
            )
        if reader.world_size > 1 and not self._ranks.chosen:
            raise InvalidArgumentError(
                f"an evaluation on {reader.world_size} ranks needs distributed=True, to give each rank a "
                "part (then add up their results), or distributed=False, to give every rank all samples"
            )
