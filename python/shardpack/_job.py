"""The training job that this process is a rank of."""

from __future__ import annotations

import os
import sys
import weakref
from typing import Any

# Each shardpack.accelerate.Accelerator of this process.
adapters: weakref.WeakSet[Any] = weakref.WeakSet()


def running() -> Any:
    """torch.distributed if it is initialised, or else None. It never imports torch itself."""
    module = sys.modules.get("torch.distributed")
    return module if module is not None and module.is_available() and module.is_initialized() else None


def is_launched_by_lightning() -> bool:
    """Lightning runs the script up to `fit` as if it were alone, and makes its process group only there."""
    imported = sys.modules.keys() & {"lightning", "pytorch_lightning", "lightning_fabric"}
    return bool(imported) and "NODE_RANK" in os.environ and "RANK" not in os.environ


def has_accelerator() -> bool:
    """Whether the script, or its Hugging Face Trainer, has made an Accelerator."""
    state = sys.modules.get("accelerate.state")
    return state is not None and bool(state.is_initialized())


def first_of_job(key: str, own: str) -> str:
    """The value of the first rank to give one for `key`. It waits for no other rank."""
    dist = running()
    if dist is None or dist.get_backend() == "mpi":
        return own
    store = dist.distributed_c10d._get_default_store()
    return str(store.compare_set(f"shardpack/first/{key}", "", own).decode())
