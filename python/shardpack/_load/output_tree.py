"""A loader's `outputs`: flattened for the native reader, and put together again for each batch."""

from __future__ import annotations

import json
import math
import threading
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import outputs
from .._errors import InvalidArgumentError
from .._frozen import as_tuple, is_list
from .tensors import dtype_name

# By an output's name: whether its items are JSON, and the items, with None for one that is missing.
Lists = Mapping[str, tuple[bool, Sequence[Any]]]

# The outputs that take a default, and are tensors whatever the datasets hold.
_TENSORS = (outputs.Image, outputs.Mask, outputs.Array, outputs.MultiHot)


@dataclass(frozen=True)
class NativeOutput:
    """shardread::Output, in the form that python/native/options.cc reads."""

    name: str
    kind: str
    sources: Sequence[str]
    default_value: Sequence[float]
    dtype: str | None
    values: Sequence[str]
    ids: Sequence[tuple[int, int]]
    view: int = 0
    colors: bool = True
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    key: str | None = None
    lines: bool = False
    drop_chance: float = 0
    separators: str = ""
    ignore: int = 255
    format: str = "xyxy"
    normalized: bool = False


class OutputTree:
    """An output's name is its key or its position, after those of what it lies in, as in "crops.3"."""

    def __init__(self, tree: object) -> None:
        self.by_name: dict[str, Any] = {}
        self._tree = _mapped(tree, self._named)
        if not self.by_name:
            raise InvalidArgumentError(
                "`outputs` is empty; put one of shardpack.outputs in it, or leave it out"
            )
        self._transforming = threading.Lock()  # A batch that is made again runs on the trainer's thread.
        self.native = tuple(_native_output(name, output) for name, output in self.by_name.items())
        self._not_numbers = {
            name: each for name, each in self.by_name.items() if _default_numbers(each) is None
        }
        self.check_defaults([name for name, each in self.by_name.items() if not isinstance(each, _TENSORS)])

    def __reduce__(self) -> Any:
        return OutputTree, (_mapped(self._tree, lambda name, _: self.by_name[name]),)

    @property
    def runs_python(self) -> bool:
        """Whether `converted` may take long."""
        return any(
            isinstance(each, outputs.Json) or getattr(each, "transform", None) is not None
            for each in self.by_name.values()
        )

    def converted(self, name: str, is_json: bool, items: Sequence[Any]) -> Any:
        output = self.by_name[name]
        values = [_value_of(output, is_json, item) for item in items]
        if (transform := getattr(output, "transform", None)) is None:
            return values
        with self._transforming:
            # Tokenizers refuse an empty list, so an empty batch is cut from one of a single row.
            return transform(values) if values else _without_rows(transform([""]))

    def check_defaults(self, lists: Container[str]) -> None:
        """`lists` names the outputs that may be no tensors. For a column, only a batch shows that."""
        for name, output in self._not_numbers.items():
            if name not in lists:
                raise InvalidArgumentError(
                    f"the output {name!r} is a tensor, so its default cannot be {output.default!r}; give a "
                    "number, or a whole row of them"
                )

    def filled(self, values: Mapping[str, Any]) -> Any:
        return _filled(self._tree, values)

    def _named(self, output: object, path: tuple[object, ...]) -> str:
        name = ".".join("..." if part is ... else str(part) for part in path) or "0"
        if type(output) not in (getattr(outputs, kind) for kind in outputs.__all__ if kind != "Output"):
            raise TypeError(
                f"`outputs` holds {output!r}, which is no output; give such as shardpack.outputs.Image(), "
                "alone or in dicts, tuples or lists"
            )
        transform = getattr(output, "transform", None)
        if not (transform is None or callable(transform)):
            raise TypeError(
                f"the transform of the output {name!r} must be a function or None, not {transform!r}"
            )
        if path[-1:] == (...,) and transform is None:
            raise InvalidArgumentError(
                "the key ... merges the dict that a Text's transform returns; give it one, or another key"
            )
        if name in self.by_name:
            raise InvalidArgumentError(f"several outputs are called {name!r}; give each its own key")
        self.by_name[name] = output
        return name


def _default_numbers(output: object) -> Sequence[float] | None:
    """What fills a missing row if the output is a tensor, or None if its default is not numbers."""
    default = getattr(output, "default", outputs._REQUIRED)
    if default is outputs._REQUIRED:
        return ()
    if default is None:
        return (math.nan,)
    listed = default.tolist() if hasattr(default, "tolist") else default
    values = np.array(listed, object).ravel().tolist()
    return (tuple(map(float, values)) or (0,)) if all(isinstance(each, Real) for each in values) else None


def _mapped(
    tree: Any, change: Callable[[Any, tuple[object, ...]], Any], path: tuple[object, ...] = ()
) -> Any:
    if isinstance(tree, Mapping):
        return {key: _mapped(part, change, (*path, key)) for key, part in tree.items()}
    if isinstance(tree, list | tuple):
        return getattr(tree, "_make", type(tree))(
            _mapped(part, change, (*path, key)) for key, part in enumerate(tree)
        )
    return change(tree, path)


def _filled(tree: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(tree, str):
        return values[tree]
    if not isinstance(tree, dict):
        return getattr(tree, "_make", type(tree))(_filled(part, values) for part in tree)
    batch: dict[Any, Any] = {}
    for key, part in tree.items():
        value = _filled(part, values)
        if key is not ...:
            batch[key] = value
        elif not isinstance(value, Mapping):
            raise InvalidArgumentError(
                f"the key ... merges a dict, and its output gave a {type(value).__name__}; name that output"
            )
        elif clashes := [each for each in value if each in tree]:
            raise InvalidArgumentError(
                f"a transform gave the key {clashes[0]!r}, which an output has too; rename that output"
            )
        else:
            batch.update(value)
    return batch


def _native_output(name: str, output: Any) -> NativeOutput:
    settings = vars(output)
    source = settings.get("field", settings.get("name"))
    sources = () if source is None else as_tuple("name", source) if is_list(source) else (source,)
    default = settings.get("default", outputs._REQUIRED)
    if (
        isinstance(output, outputs.Text)
        and output.transform is not None
        and not (default is outputs._REQUIRED or isinstance(default, str))
    ):
        raise InvalidArgumentError(
            f'the default of the output {name!r} goes to its transform; give a string, such as ""'
        )
    if not all(isinstance(each, str) for each in sources):
        raise TypeError(f"the output {name!r} takes the name of a field or column first, not {source!r}")
    numbers = _default_numbers(output)
    values = settings.get("values")
    if values is not None and not (is_list(values) and (values := as_tuple("values", values))):
        raise InvalidArgumentError(
            f"the values of the output {name!r} must be a list that is not empty, or None"
        )
    passed_on: dict[str, Any] = {
        key: as_tuple(key, value) if is_list(value) else value
        for key, value in settings.items()
        if key in _PASSED_ON
    }
    return NativeOutput(
        name=name,
        kind=type(output).__name__,
        sources=sources,
        default_value=(0,) if numbers is None else numbers,
        dtype=None if settings.get("dtype") is None else dtype_name(output.dtype),
        values=tuple(map(str, values or ())),
        ids=() if settings.get("ids") is None else _id_pairs(name, output.ids),
        **passed_on,
    )


_PASSED_ON = (
    "view",
    "colors",
    "mean",
    "std",
    "key",
    "lines",
    "drop_chance",
    "separators",
    "ignore",
    "format",
    "normalized",
)


def _id_pairs(name: str, ids: Any) -> tuple[tuple[int, int], ...]:
    """Stored and training ids, with a colour coded as a mask is read."""
    if is_list(ids) and not isinstance(ids, Mapping):
        ids = dict(enumerate(as_tuple("ids", ids)))
    if not isinstance(ids, Mapping) or not ids:
        raise InvalidArgumentError(
            f"the ids of the output {name!r} must be a dict or a list that is not empty"
        )
    pairs = list(ids.items())
    for stored, id in pairs:
        is_colour = is_list(stored) and [level in range(256) for level in stored] == [True] * 3
        if not (isinstance(id, Integral) and (is_colour or isinstance(stored, Integral))):
            raise InvalidArgumentError(
                f"the ids of the output {name!r} map {stored!r} to {id!r}; map whole numbers, or colours "
                "such as (128, 64, 128), to whole numbers"
            )
    if all(isinstance(stored, Integral) and 0 <= int(stored) < 256 for stored, _ in pairs):
        # A grey mask may have been saved with three equal channels.
        pairs += [((stored,) * 3, id) for stored, id in pairs]
    coded = [
        (int.from_bytes(bytes(stored), "little") if is_list(stored) else stored, id) for stored, id in pairs
    ]
    return tuple(coded)


def _value_of(output: Any, is_json: bool, item: Any) -> Any:
    if item is None:
        return output.default
    if not is_json:
        return item
    key = getattr(output, "key", None)
    return json.loads(item)[key] if key else json.loads(item)


def _without_rows(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_rows(part) for key, part in value.items()}
    return tuple(map(_without_rows, value)) if isinstance(value, tuple) else value[:0]
