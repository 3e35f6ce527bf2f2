"""What scripts expect to find as a DataLoader's `sampler` and `batch_sampler`. The order itself is native."""

from __future__ import annotations

from typing import NoReturn, Protocol

from .lightning import start_epoch


def _refuse_iteration() -> NoReturn:
    raise TypeError(
        "a shardpack.Loader's sampler lists no samples, so no DataLoader can be made from it; to resume, "
        "call loader.load_state_dict, or use shardpack.transformers.Trainer, or the method "
        "skip_first_batches of shardpack.accelerate.Accelerator"
    )


class Loader(Protocol):
    """The part of shardpack.Loader that its samplers use."""

    @property
    def epoch_samples(self) -> int: ...
    @property
    def world_size(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def drop_last(self) -> bool: ...
    def set_epoch(self, epoch: int) -> None: ...
    def __len__(self) -> int: ...


class Sampler:
    __slots__ = ("_loader",)

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        start_epoch(self._loader, epoch)

    def __iter__(self) -> NoReturn:
        _refuse_iteration()

    def __len__(self) -> int:
        """A rank's share of an epoch, rounded up, as for torch's DistributedSampler."""
        return -(-self._loader.epoch_samples // self._loader.world_size)


class BatchSampler:
    __slots__ = ("_loader", "sampler")

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.sampler = Sampler(loader)

    @property
    def batch_size(self) -> int:
        return self._loader.batch_size

    @property
    def drop_last(self) -> bool:
        return self._loader.drop_last

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)

    def __iter__(self) -> NoReturn:
        _refuse_iteration()

    def __len__(self) -> int:
        return len(self._loader)
