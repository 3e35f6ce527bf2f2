"""Checks a Loader's switches, and says what the keywords of torch's DataLoader mean to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._errors import InvalidArgumentError

# These change only a DataLoader's speed, so they are accepted.
_WITHOUT_EFFECT = {
    "pin_memory": 'device="cuda" pins the batches and uploads them',
    "pin_memory_device": "`device` names the GPU",
    "prefetch_factor": "`memory_limit` says how far the loader reads ahead",
    "persistent_workers": "workers are forked for each epoch, which is quick",
    "multiprocessing_context": "workers are always forked",
    "in_order": "batches always come in order",
}
# These would change the batches, or when they fail.
_REPLACED = {
    "sampler": "the loader shuffles and gives each rank its share; for a subset or weights, give it "
    "a shardpack.Source, and to keep the order, shuffle=False",
    "batch_sampler": "give `batch_size` and `last`, or recipes.buckets for batches of one shape",
    "generator": "give `seed`, the same on every rank",
    "worker_init_fn": "the loader seeds random, NumPy and torch for each sample from `seed`",
    "timeout": "give `transform_timeout` for Python transforms, or the Dataset `timeout_seconds` for storage",
}


def check_switches(**switches: object) -> None:
    """Refuses values that are not booleans, since a string such as "False" would count as true."""
    for name, value in switches.items():
        if value not in (True, False, None):
            raise InvalidArgumentError(f"{name} cannot be {value!r}; give True or False")


def translate(
    keywords: Mapping[str, Any], workers: int | None, last: str | None
) -> tuple[int | None, str | None, list[str]]:
    """The Loader's `workers` and `last`, and lines for its log."""
    notes = []
    for name, value in keywords.items():
        is_set = value is not None and not (isinstance(value, int | float | str) and not value)
        if name == "num_workers":
            workers = _either("workers", workers, name, value)
        elif name == "drop_last":
            check_switches(drop_last=value)
            last = _either("last", last, name, None if value is None else "drop" if value else "exact")
        elif name in _WITHOUT_EFFECT:
            if is_set:
                notes.append(f"`{name}` has no effect; {_WITHOUT_EFFECT[name]}")
        elif name not in _REPLACED:
            raise TypeError(f"Loader() got an unexpected keyword argument {name!r}")
        elif is_set:
            raise TypeError(f"a Loader takes no `{name}`; {_REPLACED[name]}")
    return workers, last, notes


def _either(name: str, value: Any, other_name: str, other: Any) -> Any:
    if value is not None and other is not None and value != other:
        raise InvalidArgumentError(f"`{name}` and `{other_name}` say different things; give one of them")
    return other if value is None else value
