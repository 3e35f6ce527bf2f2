"""A Loader as Accelerate needs it. Both Hugging Face adapters build on this."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, recursively_apply, send_to_device

from . import Loader
from ._errors import UnsupportedError


class Prepared:
    """Stands for the loader. It places batches, and tells Accelerate which one ends the epoch."""

    remainder = -1  # Tells Accelerate's own gather_for_metrics to cut no rows.
    end_of_dataloader = False
    _loader: Loader
    _accelerator: Accelerator
    _places: bool
    _skipped: int

    def __init__(self, loader: Loader, accelerator: Accelerator, places: bool, skipped: int = 0) -> None:
        if accelerator.split_batches:
            raise UnsupportedError(
                "a Loader's batch size is that of one rank; turn split_batches off, and divide the batch "
                "size by the number of processes"
            )
        vars(self).update(_loader=loader, _accelerator=accelerator, _places=places, _skipped=skipped)
        gpu = accelerator.device if places and accelerator.device.type == "cuda" else None
        loader._driver.adopt(gpu, _data_parallel_place(accelerator))

    def __iter__(self) -> Iterator[Any]:
        driver, state = self._loader._driver, self._accelerator.gradient_state
        is_raw = not (driver.mode.recipe or driver.mode.python or driver.reader.options.outputs)
        vars(self)["end_of_dataloader"] = False
        state._add_dataloader(self)  # Accelerate has no public way to register a loader of another class.
        self._accelerator._latest_loader = weakref.ref(self)
        try:
            for batch in itertools.islice(self._loader, self._skipped, None):
                vars(self)["end_of_dataloader"] = driver.progress.position.finished
                moves = self._places and not is_raw
                yield send_to_device(batch, self._accelerator.device) if moves else batch
        finally:
            state._remove_dataloader(self)

    def __len__(self) -> int:
        return len(self._loader) - self._skipped

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._loader, name, value)

    def _gather_rows(self, data: Any, as_objects: bool = False) -> Any:
        """Joins what the ranks have made of the latest batch or the whole epoch, with each sample once."""
        loader, accelerator = self._loader, self._accelerator
        batch, is_in_epoch = loader.batch, accelerator.gradient_state.active_dataloader is self

        def without_repeats(rows: Any) -> Any:
            # Scripts repeat a batch's loss for the full batch size, even if the batch is smaller.
            return (
                rows[: batch.valid] if is_in_epoch and len(rows) in (batch.size, loader.batch_size) else rows
            )

        def gather_tensor(tensor: torch.Tensor) -> torch.Tensor:
            own = without_repeats(tensor) if tensor.ndim else tensor[None]
            counts = accelerator.gather(torch.tensor([[loader.rank, len(own)]], device=accelerator.device))
            padded = own.new_zeros((int(counts[:, 1].max()), *own.shape[1:]), device=accelerator.device)
            padded[: len(own)] = own.detach()
            parts = accelerator.gather(padded).unflatten(0, (len(counts), len(padded)))
            # Ranks that read the same data, as tensor-parallel peers do, count once.
            by_rank = {rank: part[:count] for (rank, count), part in zip(counts.tolist(), parts, strict=True)}
            return torch.cat(list(by_rank.values()))

        if not as_objects and _holds_only_tensors(data):
            return recursively_apply(gather_tensor, data)
        is_rows = isinstance(data, list | tuple | torch.Tensor)
        by_rank = dict(gather_object([(loader.rank, list(without_repeats(data) if is_rows else data))]))
        return [row for rows in by_rank.values() for row in rows]


def _holds_only_tensors(data: Any) -> bool:
    others: list[object] = []
    recursively_apply(others.append, data, test_type=lambda each: not isinstance(each, torch.Tensor))
    # An empty list is taken for one of objects, as on the ranks that have some.
    return not others and not (isinstance(data, list) and not data)


def _data_parallel_place(accelerator: Accelerator) -> tuple[int, int] | None:
    """The rank and the world size, if neighbouring processes split one model and so need the same batches."""
    config = accelerator.parallelism_config
    peers = 1 if config is None else config.tp_size * config.cp_size
    return None if peers == 1 else (accelerator.process_index // peers, accelerator.num_processes // peers)
