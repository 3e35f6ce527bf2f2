"""A loader's place in its job, and the one collective that it needs."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from .errors import InvalidArgumentError, MismatchError


def _running() -> Any:
    """torch.distributed, if it is initialised. That cannot be unless the script has imported it."""
    module = sys.modules.get("torch.distributed")
    return module if module is not None and module.is_available() and module.is_initialized() else None


class Ranks:
    def __init__(
        self, rank: int | None, world_size: int | None, distributed: bool | None, group: Any, check: bool
    ) -> None:
        if (rank is None) != (world_size is None):
            raise InvalidArgumentError("`rank` and `world_size` go together; give both or neither")
        if distributed is not None and not distributed:
            if world_size not in (None, 1) or group is not None:
                raise InvalidArgumentError(
                    "distributed=False reads everything, so give no ranks and no group"
                )
            if rank is None:
                rank, world_size = 0, 1
        if group is not None and _running() is None:
            raise InvalidArgumentError("a `group` needs torch.distributed; call init_process_group first")
        self.chosen = distributed is not None or rank is not None or group is not None
        self._group = group
        self._check = check
        self._place = (rank, world_size)

    def place(self) -> tuple[int | None, int | None]:
        """The rank and world size, or None for the launcher's. Once known, they stay."""
        if self._place[0] is None and (dist := _running()):
            rank = dist.get_rank(self._group)
            if rank < 0:
                raise InvalidArgumentError(
                    "this process is not in `group`; make the loader on its members only"
                )
            self._place = (rank, dist.get_world_size(self._group))
        return self._place

    def connected(self) -> bool:
        """Whether the loader's ranks are those of a process group.

        They are not when the script gives another world size, as it does for model parallelism.
        """
        dist, (_, world_size) = _running(), self.place()
        if dist is None or world_size == 1:
            return False
        return self._group is not None or bool(world_size == dist.get_world_size())

    def checks(self) -> bool:
        return self._check and self.connected()

    def gather(self, own: Any, cuda_device: int | None) -> list[Any]:
        torch = sys.modules["torch"]
        gathered = [None] * torch.distributed.get_world_size(self._group)
        # NCCL uses the current GPU, and gloo's threads may not write to tensors made in inference mode.
        on_device = contextlib.nullcontext() if cuda_device is None else torch.cuda.device(cuda_device)
        with on_device, torch.inference_mode(False):
            torch.distributed.all_gather_object(gathered, own, group=self._group)
        if any(type(each) is not type(own) for each in gathered):
            raise MismatchError(
                "another rank is in another call; all ranks must start epochs and call gather_stats in the "
                "same order"
            )
        return gathered
