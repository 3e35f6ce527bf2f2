"""A Loader as Accelerate needs it. Both Hugging Face adapters build on this."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, recursively_apply, send_to_device

from . import Loader
from ._errors import InvalidArgumentError, UnsupportedError


class Prepared:
    """Stands for the loader. It places batches, and tells Accelerate which one ends the epoch."""

    remainder = -1  # Tells Accelerate's own gather_for_metrics to cut no rows.
    end_of_dataloader = False
    _loader: Loader
    _accelerator: Accelerator
    _places: bool
    _skipped: int
    _on_iteration: Callable[[Prepared], object]
    _rows: int  # Those that the latest iteration has given.
    _repeats: set[int]  # The numbers of those among them that are padding.

    def __init__(
        self,
        loader: Loader,
        accelerator: Accelerator,
        places: bool,
        skipped: int = 0,
        on_iteration: Callable[[Prepared], object] = id,
    ) -> None:
        if accelerator.split_batches:
            raise UnsupportedError(
                "a Loader's batch size is that of one rank; turn split_batches off, and divide the batch "
                "size by the number of processes"
            )
        vars(self).update(
            _loader=loader,
            _accelerator=accelerator,
            _places=places,
            _skipped=skipped,
            _on_iteration=on_iteration,
        )
        gpu = accelerator.device if places and accelerator.device.type == "cuda" else None
        _adopt(loader, gpu, _data_parallel_place(accelerator))

    def __iter__(self) -> Iterator[Any]:
        driver, state = self._loader._driver, self._accelerator.gradient_state
        vars(self).update(end_of_dataloader=False, _rows=0, _repeats=set())
        state._add_dataloader(self)  # Accelerate has no public way to register a loader of another class.
        self._on_iteration(self)
        try:
            for batch in itertools.islice(self._loader, self._skipped, None):
                info, moves = self._loader.batch, self._places and driver.makes_tensors
                self._repeats.update(range(self._rows + info.valid, self._rows + info.size))
                vars(self).update(
                    end_of_dataloader=driver.progress.position.finished, _rows=self._rows + info.size
                )
                yield send_to_device(batch, self._accelerator.device) if moves else batch
        finally:
            state._remove_dataloader(self)

    @property
    def total_batch_size(self) -> int:
        return self._loader.batch_size * self._loader.world_size

    @property
    def total_dataset_length(self) -> int:
        return self._loader.epoch_samples

    def __len__(self) -> int:
        return len(self._loader) - self._skipped

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._loader, name, value)

    def _gather_rows(self, data: Any, as_objects: bool = False) -> Any:
        """Joins what the ranks have made of the latest batch or the whole epoch, with each sample once."""
        others: list[object] = []
        recursively_apply(others.append, data, test_type=lambda each: not isinstance(each, torch.Tensor))
        # An empty list is taken for one of objects, as on the ranks that have some.
        if not (as_objects or others or (isinstance(data, list) and not data)):
            return self._gather_tensors(recursively_apply(self._without_repeats, data))
        if not isinstance(data, list | tuple | torch.Tensor | np.ndarray):
            return gather_object(data)
        own = self._without_repeats(data)
        if self._accelerator.num_processes == 1:
            return own
        return [row for rows in dict(gather_object([(self.rank, list(own))])).values() for row in rows]

    def _without_repeats(self, rows: Any) -> Any:
        """Anything that has not one item for each row stays as it is."""
        is_in_epoch = self._accelerator.gradient_state.active_dataloader is self
        count = self._loader.batch.size if is_in_epoch else self._rows
        if not self._repeats or getattr(rows, "ndim", 1) == 0 or len(rows) != count:
            return rows
        kept = [row for row in range(count) if self._rows - count + row not in self._repeats]
        return [rows[row] for row in kept] if isinstance(rows, list | tuple) else rows[kept]

    def _gather_tensors(self, data: Any) -> Any:
        accelerator = self._accelerator
        lengths: list[int] = []
        recursively_apply(lambda tensor: lengths.append(len(tensor) if tensor.ndim else 1), data)
        ranks, all_lengths = zip(*gather_object([(self.rank, lengths)]), strict=True)
        if len(set(map(len, all_lengths))) > 1:
            raise InvalidArgumentError(
                "the ranks gather different numbers of tensors; for a list with an item for each sample, "
                "pass use_gather_object=True"
            )
        lengths_by_tensor = zip(*all_lengths, strict=True)

        def gather(tensor: torch.Tensor) -> torch.Tensor:
            own, counts = tensor if tensor.ndim else tensor[None], next(lengths_by_tensor)
            padded = own.new_zeros((max(counts), *own.shape[1:]), device=accelerator.device)
            padded[: len(own)] = own.detach()
            parts = accelerator.gather(padded).unflatten(0, (len(counts), len(padded)))
            # Ranks that read the same data, as tensor-parallel peers do, count once.
            by_rank = {rank: part[:count] for rank, part, count in zip(ranks, parts, counts, strict=True)}
            return torch.cat(list(by_rank.values()))

        return recursively_apply(gather, data)


def _adopt(loader: Loader, gpu: torch.device | None, place: tuple[int, int] | None) -> None:
    """Gives the loader Accelerate's GPU and data-parallel rank, if any, where the script has chosen none."""
    driver = loader._driver
    with driver.locked():
        if driver.is_adopted:
            return
        if (
            gpu is not None
            and driver.makes_tensors
            and driver.tensors.as_torch
            and not driver.tensors.wants_gpu
        ):
            driver.set_device(gpu)
        if place is not None:
            driver.set_place(*place)
        reader = driver.placed()
        # Only then can a batch be empty, which few models take. Its repeats are left out of metrics.
        is_sparse = loader.batch_size == 1 or reader.epoch_samples < reader.world_size
        if driver.evaluates and is_sparse and reader.options.last == "exact":
            driver.set_last("pad")
        driver.refresh()
        driver.is_adopted = True


def _data_parallel_place(accelerator: Accelerator) -> tuple[int, int] | None:
    """The rank and the world size, if neighbouring processes split one model and so need the same batches."""
    config = accelerator.parallelism_config
    peers = 1 if config is None else config.tp_size * config.cp_size
    return None if peers == 1 else (accelerator.process_index // peers, accelerator.num_processes // peers)
