"""Joins items into a batch by the rules of torch's default_collate, with or without torch."""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


class Stack:
    """Arrays or tensors of one shape and type. A worker sends them as one without joining them first."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts


class Collator:
    def __init__(self, as_torch: bool, lazy: bool = False, empty: bool = False) -> None:
        """With `lazy`, the batch may hold Stacks. With `empty`, it has the items' structure but no rows."""
        self._torch: Any = sys.modules["torch"] if as_torch else None
        self._lazy = lazy
        self._rows = slice(0 if empty else None)
        self._empty = empty

    def __call__(self, items: Sequence[Any], where: str = "item") -> Any:
        first = items[0]
        if isinstance(first, (str, bytes)):
            return items[self._rows]
        if is_tensor(first) or isinstance(first, np.ndarray):
            return self._stack(items, where)
        if isinstance(first, (int, float, np.number, np.bool_)):
            numbers = np.array(items, dtype=np.float64 if isinstance(first, float) else None)[self._rows]
            if numbers.dtype.kind not in "biufc":
                raise TypeError(f"{where} is a number in some samples, but not in all")
            return self._torch.from_numpy(numbers) if self._torch else numbers
        if isinstance(first, Mapping):
            return self._mapping(items, where)
        if isinstance(first, Sequence):
            return self._sequence(items, where)
        raise TypeError(
            f"{where} is a {type(first).__name__}, but a batch holds tensors, arrays, numbers, strings, and "
            "dicts, lists or tuples of them; convert it in the transform, or give the Loader a collate_fn"
        )

    def _stack(self, items: Sequence[Any], where: str) -> Any:
        shapes = {tuple(item.shape) for item in items}
        if len(shapes) > 1:
            raise ValueError(
                f"{where} has different shapes, such as {min(shapes)} and {max(shapes)}; resize it in the "
                "transform, or give the Loader a collate_fn"
            )
        if self._torch:
            items = [item if is_tensor(item) else self._tensor_of(item) for item in items]
        if self._lazy and not self._empty and len({item.dtype for item in items}) == 1:
            return Stack(items)
        return stack(items)[self._rows]

    def _tensor_of(self, array: Any) -> Any:
        # torch takes neither negative strides nor read-only arrays, which flips and Pillow give.
        fits = array.flags.writeable and min(array.strides, default=0) >= 0
        return self._torch.from_numpy(array if fits else array.copy())

    def _mapping(self, items: Sequence[Any], where: str) -> Any:
        first = items[0]
        if any(item.keys() != first.keys() for item in items):
            raise ValueError(f"{where} has different keys in different samples; give the Loader a collate_fn")
        joined = {key: self([item[key] for item in items], f"{where}[{key!r}]") for key in first}
        if not isinstance(first, MutableMapping):
            return joined
        same_kind = copy.copy(first)
        same_kind.update(joined)
        return same_kind

    def _sequence(self, items: Sequence[Any], where: str) -> Any:
        first = items[0]
        if any(len(item) != len(first) for item in items):
            raise ValueError(f"{where} has different lengths; pad it, or give the Loader a collate_fn")
        joined = [self(column, f"{where}[{index}]") for index, column in enumerate(zip(*items, strict=True))]
        return type(first)(*joined) if isinstance(first, tuple) and hasattr(first, "_fields") else joined


def stack(parts: Sequence[Any]) -> Any:
    return sys.modules["torch"].stack(list(parts)) if is_tensor(parts[0]) else np.stack(parts)
