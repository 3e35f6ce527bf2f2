"""The base of the settings that are frozen dataclasses."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, ClassVar, TypeGuard, TypeVar

_Self = TypeVar("_Self", bound="Frozen")


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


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
            object.__setattr__(self, name, tuple(value) if is_list(value) else value)

    def _normalized(self, name: str, value: object) -> object:
        return value
