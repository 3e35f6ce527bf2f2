"""The settings of a native reader, in the form that python/native/options.cc reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._errors import InvalidArgumentError
from .._frozen import Frozen
from .output_tree import NativeOutput


@dataclass(frozen=True)
class Options(Frozen):
    batch_size: int
    dtype: str
    layout: str
    fields: Sequence[str] | None
    seed: int
    shuffle: bool
    last: str
    order: int
    shuffle_window: int
    epoch_samples: int
    augment_repeats: int
    partitions: int
    nodes: int
    label_rule: str
    decode: str
    threads: int
    memory_limit: int
    planned_epochs: int
    max_bad_samples: int
    warn_after_seconds: float
    outputs: Sequence[NativeOutput] = ()
    watches_lists: bool = False  # For the Python side alone.
    rank: int | None = None  # None: the launcher's.
    world_size: int | None = None
    local_ranks: int | None = None  # On this machine. None: the launcher's.
    cuda_device: int | None = None  # None: the host.
    stream: int = 0


def check_decode(decode: object, wants_gpu: bool, has_recipe: bool) -> None:
    """Checks `decode` when a loader is made. The native reader may not see it until the first iteration."""
    if decode not in ("cpu", "cuda", "cuda-on-host"):
        raise InvalidArgumentError(f'decode is {decode!r}; choose "cpu", "cuda" or "cuda-on-host"')
    if decode == "cuda" and not wants_gpu:
        raise InvalidArgumentError(
            'decode="cuda" leaves the batches on a GPU; add device="cuda", or leave `decode` out'
        )
    if decode == "cuda-on-host" and wants_gpu:
        raise InvalidArgumentError(
            'decode="cuda-on-host" runs without a GPU; use decode="cuda", or device="cpu"'
        )
    if decode != "cpu" and not has_recipe:
        raise InvalidArgumentError(
            f'decode="{decode}" decodes a recipe\'s images, and there is no recipe; give a `recipe`, or '
            "leave `decode` out"
        )
