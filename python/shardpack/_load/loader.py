"""Streams packed datasets into one rank of a trainer, in the place of torch's DataLoader."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, SupportsIndex

from .._dataset import TRANSFORM_NAMES, Dataset, _byte_count
from .._errors import InvalidArgumentError
from .._job import adapters
from .._recipe import Recipe
from .._source import Mix, Source, as_sources
from ..outputs import Output
from .batch import BatchInfo
from .driver import Driver, Pass
from .feeds import Form
from .keywords import check_switches, translate
from .lightning import align_fit_loop
from .mode import check_recipe, choose_mode
from .options import Options, check_decode
from .output_tree import OutputTree
from .ranks import Ranks
from .reader import Reader
from .samplers import BatchSampler, Sampler
from .stats import GroupStats, Stats, compare_ranks
from .tensors import Tensors, dtype_name


class Loader:
    """Each iteration is one epoch of this rank's batches. Every rank takes the same number of steps.

    With a `recipe`, C++ threads decode and augment, and a batch is `(images, labels)`. If the dataset has a
    Python transform instead, `workers` processes run it. With neither, a batch is `(samples, labels)`.
    `outputs`, a dict or a tuple of shardpack.outputs, asks for other content, such as captions or arrays.

    Give every rank the same `seed`. docs/reference/options.md explains each argument; most are those of
    shardread::Options. DataLoader's keywords do the equal thing, or name their replacement.
    """

    # Accelerate copies it into a DataLoader, which must get as far as the error of our sampler.
    prefetch_factor = None

    def __init__(
        self,
        dataset: Dataset | Source | Sequence[Dataset | Source],
        batch_size: int = 256,
        *,
        recipe: Recipe | None = None,
        outputs: Mapping[Any, Any] | Sequence[Any] | Output | None = None,
        device: Any = "cpu",
        decode: str = "cpu",
        dtype: Any = "float32",
        layout: str = "nchw",
        tensors: str | None = None,
        with_labels: bool = True,
        with_ids: bool = False,
        fields: Sequence[str] | None = None,
        seed: int = 0,
        shuffle: bool | None = None,
        last: str | None = None,
        order: int = 1,
        shuffle_window: int = 0,
        epoch_samples: int = 0,
        augment_repeats: int = 1,
        partitions: int = 0,
        nodes: int = 1,
        label_rule: str = "name",
        rank: int | None = None,
        world_size: int | None = None,
        distributed: bool | None = None,
        group: Any = None,
        check_ranks: bool = True,
        threads: int | None = None,
        workers: int | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        transform_timeout: float | None = None,
        memory_limit: float | str | None = None,
        planned_epochs: int = 0,
        max_bad_samples: int = 0,
        warn_after_seconds: float = 30,
        log: Callable[[str], object] | None = None,
        **dataloader_keywords: Any,
    ) -> None:
        workers, last, notes = translate(dataloader_keywords, workers, last)
        check_switches(
            with_labels=with_labels,
            with_ids=with_ids,
            shuffle=shuffle,
            distributed=distributed,
            check_ranks=check_ranks,
        )
        sources = as_sources(dataset)
        datasets = [source.dataset for source in sources]
        check_recipe(recipe, datasets)
        first = choose_mode(recipe, datasets, collate_fn is not None).recipe
        evaluates = first is not None and first.evaluation
        drops_unasked = last is None and first is not None and not evaluates
        if last is None:
            last = "drop" if drops_unasked else "exact"
        tensor_maker = Tensors(tensors, device)
        check_decode(decode, tensor_maker.wants_gpu, has_recipe=first is not None)
        if dtype_name(dtype) == "bfloat16" and not tensor_maker.as_torch:
            raise InvalidArgumentError("NumPy has no bfloat16; use torch, or float16")
        if workers is not None and not (isinstance(workers, SupportsIndex) and operator.index(workers) >= 0):
            raise InvalidArgumentError(f"workers is {workers!r}, but must be a whole number of 0 or more")
        if transform_timeout is not None and (workers == 0 or not transform_timeout > 0):
            raise InvalidArgumentError(
                f"transform_timeout is {transform_timeout!r} with workers={workers!r}; it needs seconds "
                "above 0, and a worker that can be ended"
            )
        tree = None if outputs is None else OutputTree(outputs)
        if tree is not None and (with_ids or not with_labels):
            raise InvalidArgumentError(
                "`outputs` says all that a batch holds; leave out with_labels and with_ids, and use "
                "Label() and Id()"
            )
        options = Options(
            batch_size=batch_size,
            dtype=dtype_name(dtype),
            layout=layout,
            fields=fields,
            seed=seed,
            shuffle=not evaluates if shuffle is None else bool(shuffle),
            last=last,
            order=order,
            shuffle_window=shuffle_window,
            epoch_samples=epoch_samples,
            augment_repeats=augment_repeats,
            partitions=partitions,
            nodes=nodes,
            label_rule=label_rule,
            decode=decode,
            threads=0 if threads is None else threads,
            memory_limit=0 if memory_limit is None else _byte_count("memory_limit", memory_limit),
            planned_epochs=planned_epochs,
            max_bad_samples=max_bad_samples,
            warn_after_seconds=warn_after_seconds,
            outputs=() if tree is None else tree.native,
            watches_lists=tree is not None and tree.runs_python,
        )
        form = Form(
            datasets, tensor_maker, with_labels, with_ids, workers, collate_fn, transform_timeout, tree
        )
        ranks = Ranks(rank, world_size, distributed, group, check_ranks)
        self._driver = Driver(sources, options, form, ranks, recipe, log, drops_unasked)
        self._datasets = datasets
        self._dataset = datasets[0] if len(datasets) == 1 else Mix(datasets, self.classes)
        for note in notes:
            self._driver.reader.say(note)

    def __iter__(self) -> Iterator[Any]:
        """Iterates the epoch that `set_epoch` or `load_state_dict` chose, or else the next one."""
        for dataset in self._datasets:
            dataset._warn_of_changed_targets()
        return Pass(self._driver)

    def __len__(self) -> int:
        """The steps of a whole epoch, also when it is resumed."""
        reader = self._placed()
        # Accelerate's scripts size their schedules by an unprepared loader, which counts all ranks' batches.
        is_unprepared = bool(adapters) and not self._driver.is_adopted
        return reader.steps_in(self.epoch) * (reader.world_size if is_unprepared else 1)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next iteration's epoch. Choosing the restored epoch keeps the restored position."""
        self._driver.progress.set_epoch(epoch)

    @property
    def epoch(self) -> int:
        """The epoch of `state_dict()`.

        That is the one set or restored since an iteration last began, or else the one under way or
        left early, or else the next. After a `break`, the loader itself goes on with the one after it.
        """
        return self._driver.progress.epoch

    @property
    def start_step(self) -> int:
        """The step at which the chosen or current epoch starts: 0, unless it was restored part-way."""
        return self._driver.progress.start_step

    def state_dict(self) -> dict[str, Any]:
        """The position after the delivered batches, or the one set or restored since, as plain data.

        It is the same on every rank. After a `break`, it resumes within the epoch that was left.
        """
        return self._driver.progress.save()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restores a saved position, on any world size and batch size. If it raises, nothing changes."""
        self._driver.load(state)
        align_fit_loop(self, self.epoch, self._driver.progress.steps_left)

    @property
    def batch(self) -> BatchInfo:
        """The ids, labels, crops and other facts of the latest batch."""
        if self._driver.latest is None:
            raise AttributeError("the loader has given no batch yet")
        return self._driver.latest

    @property
    def recipe(self) -> Recipe | None:
        """The recipe in use. Assigning another keeps the order and the position."""
        self._driver.follow_datasets()
        return self._driver.mode.recipe

    @recipe.setter
    def recipe(self, recipe: Recipe | None) -> None:
        self._driver.set_recipe(recipe)

    @property
    def mixup_enabled(self) -> bool:
        """As in timm: once it is off, images are not mixed, and labels stay soft."""
        return self._has_mixup() and self._driver.mixing

    @mixup_enabled.setter
    def mixup_enabled(self, enabled: bool) -> None:
        check_switches(mixup_enabled=enabled)
        if enabled and not self._has_mixup():
            raise InvalidArgumentError("there is no Mixup to enable; give the recipe one")
        self._driver.set_mixing(bool(enabled))

    @property
    def stats(self) -> Stats:
        """This rank's statistics, from any thread. `stats.diagnosis.summary` names the bottleneck."""
        return self._driver.reader.stats()

    def gather_stats(self) -> GroupStats:
        """Every rank's statistics, and the straggler. Every rank must call it."""
        return compare_ranks(self._driver.gather(self.stats, "gather_stats"))

    @property
    def dataset(self) -> Dataset | Mix:
        """The whole dataset, even if the loader reads a subset. With several, a Mix of them."""
        return self._dataset

    @property
    def classes(self) -> list[str]:
        """Names, by the labels that this loader gives."""
        return list(self._driver.reader.classes)

    @property
    def multi_hot_values(self) -> dict[str, list[str]]:
        """For each MultiHot output, by its name: what the positions of a row stand for."""
        return {name: list(values) for name, values in self._driver.reader.multi_hot_values.items()}

    @property
    def batch_size(self) -> int:
        return self._driver.reader.options.batch_size

    @property
    def drop_last(self) -> bool:
        return self._driver.reader.options.last == "drop"

    @property
    def epoch_samples(self) -> int:
        """The samples in an epoch over all ranks, before last="drop" leaves any out."""
        return self._driver.reader.epoch_samples

    @property
    def rank(self) -> int:
        return self._placed().rank

    @property
    def world_size(self) -> int:
        return self._placed().world_size

    @property
    def device(self) -> str:
        return self._driver.tensors.device

    @property
    def sampler(self) -> Sampler:
        return Sampler(self)

    @property
    def batch_sampler(self) -> BatchSampler:
        return BatchSampler(self)

    def close(self) -> None:
        """Stops the threads and workers now. A wait for a batch raises an error. Batches stay valid."""
        self._driver.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED:
            raise AttributeError(
                f"assigning `{name}` would change nothing; make a new Loader, or assign loader.recipe or "
                "loader.dataset.transform"
            )
        super().__setattr__(name, value)

    def __getitem__(self, _: object) -> NoReturn:
        raise TypeError(
            "a shardpack.Loader is no dataset, so iterate it in the place of a DataLoader; as a "
            "train_dataset or eval_dataset, it needs shardpack.transformers.Trainer"
        )

    def _has_mixup(self) -> bool:
        recipe = self.recipe
        return recipe is not None and recipe.mixup is not None

    def _placed(self) -> Reader:
        reader = self._driver.placed()
        self._driver.ranks_were_used = True  # The script may rely on len() or the rank from now on.
        return reader


# Attributes that cannot be assigned: the Loader's arguments, and names from DataLoader and its dataset.
_FIXED = {
    *inspect.signature(Loader).parameters,
    *TRANSFORM_NAMES,
    *("num_workers", "pin_memory", "prefetch_factor"),
    *("persistent_workers", "worker_init_fn", "generator", "timeout"),
} - {"recipe", "outputs"}  # A script written for release 1.0 may keep its own things as `outputs`.
