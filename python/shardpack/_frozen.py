"""The base of the settings that are frozen dataclasses."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Set
from typing import Any, ClassVar, TypeGuard, TypeVar

_Self = TypeVar("_Self", bound="Frozen")


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def as_tuple(name: str, values: Iterable[Any], bools: bool = False) -> tuple[Any, ...]:
    """Refuses what would be misread as a list: a mapping's keys, a set's order, or True as 1."""
    if isinstance(values, Mapping | Set):
        raise TypeError(f"{name} must be a list or a tuple, not a {type(values).__name__}")
    listed = tuple(values.tolist() if hasattr(values, "tolist") else values)
    if any(hasattr(kind, "tolist") for kind in set(map(type, listed))):
        listed = tuple(each.tolist() if hasattr(each, "tolist") else each for each in listed)
    if not bools and bool in set(map(type, listed)):
        raise TypeError(f"{name} cannot hold True or False; give the values themselves")
    return listed


class Frozen:
    """Keeps lists and arrays as tuples, so that settings are equal by value and cannot change unseen."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __post_init__(self) -> None:
        self._freeze(*(field.name for field in dataclasses.fields(self)))

    def replace(self: _Self, **changes: Any) -> _Self:
        """A copy with these members changed."""
        return dataclasses.replace(self, **changes)

    def _freeze(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            value = self._normalized(name, value.tolist() if hasattr(value, "tolist") else value)
            object.__setattr__(self, name, as_tuple(name, value) if is_list(value) else value)

    def _normalized(self, name: str, value: object) -> object:
        return value
