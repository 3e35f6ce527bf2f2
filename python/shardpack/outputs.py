"""What a batch can hold of its samples. Give a Loader a dict or a tuple of these as its `outputs`.

A field needs no extension, so "depth" finds "depth.png". A sample that lacks an output is an error, unless
the output has a `default`. docs/reference/outputs.md gives the rules of each.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

__all__ = [
    "Array",
    "Bytes",
    "Column",
    "CropOffset",
    "Id",
    "Image",
    "Json",
    "Label",
    "Mask",
    "MultiHot",
    "Objects",
    "OriginalSize",
    "Output",
    "Path",
    "PixelMask",
    "Text",
]


class _NoDefault(enum.Enum):
    REQUIRED = enum.auto()

    def __repr__(self) -> str:
        return "<required>"


_REQUIRED = _NoDefault.REQUIRED


class Output:
    """The base class of the outputs."""


@dataclass(frozen=True)
class Image(Output):
    """A view of the main image, or of a field. A sample's images and masks share their random draws."""

    field: str | None = None
    view: int = 0
    _: KW_ONLY
    colors: bool = True  # False leaves out the recipe steps that move no pixel, and erasing.
    mean: Sequence[float] | None = None  # In the place of the recipe's.
    std: Sequence[float] | None = None
    default: Any = _REQUIRED  # A grey level or a colour, from 0 to 255.


@dataclass(frozen=True)
class Mask(Output):
    """The main image's mask, or a field's stored values, resampled by nearest neighbour."""

    field: str | None = None
    view: int = 0
    _: KW_ONLY
    dtype: Any = "uint8"  # "int32" also takes PNGs of 16 bits, and ids that are coded as colours.
    # The training id of each stored id or (red, green, blue). In a list, the position is the stored id.
    ids: Mapping[Any, int] | Sequence[int] | None = None
    ignore: int = 255  # For the stored ids that `ids` lacks, and for padding.
    default: Any = _REQUIRED


@dataclass(frozen=True)
class Label(Output):
    """int64, with -1 for a sample that has none. With Mixup, the soft labels."""


@dataclass(frozen=True)
class Id(Output):
    """int64, always in host memory."""


@dataclass(frozen=True)
class Path(Output):
    """A list of source paths."""


@dataclass(frozen=True)
class Text(Output):
    """A list of strings from a field or a column, or what `transform` makes of that list.

    If a sample has several texts, from several names, a list or `lines`, one is drawn at random.
    """

    name: str | Sequence[str] = "txt"
    transform: Callable[[list[str]], Any] | None = None  # It runs once a batch, ahead, on another thread.
    _: KW_ONLY
    key: str | None = None  # The text is under this key of the field's JSON.
    lines: bool = False
    drop_chance: float = 0.0  # The chance that a text is replaced by "".
    default: Any = _REQUIRED


@dataclass(frozen=True)
class Json(Output):
    """A list of the parsed values of a field, or of one key in it."""

    field: str = "json"
    key: str | None = None
    _: KW_ONLY
    default: Any = _REQUIRED


@dataclass(frozen=True)
class Bytes(Output):
    """A list of a field's bytes."""

    field: str
    _: KW_ONLY
    default: Any = _REQUIRED


@dataclass(frozen=True)
class Array(Output):
    """The .npy arrays of a field, stacked. They must have one shape and one type."""

    field: str
    _: KW_ONLY
    default: Any = _REQUIRED


@dataclass(frozen=True)
class Column(Output):
    """A tensor of a column's numbers, or a list of its texts. Several names give one number of each."""

    name: str | Sequence[str]
    _: KW_ONLY
    dtype: Any = None  # None: bool, int64 or float32, whichever holds the values and the default.
    default: Any = _REQUIRED


@dataclass(frozen=True)
class MultiHot(Output):
    """float32 of shape (rows, values), with 1 where the column holds the value."""

    name: str
    _: KW_ONLY
    values: Sequence[str | int] | None = None  # None: all that the datasets have.
    separators: str = ""  # Each of these characters parts the values in a text.
    default: Any = _REQUIRED


@dataclass(frozen=True)
class OriginalSize(Output):
    """int64 of shape (rows, 2): the image's height and width before any shrinking."""


@dataclass(frozen=True)
class CropOffset(Output):
    """int64 of shape (rows, 2): the crop's top and left in the resized, flipped image."""

    view: int = 0


@dataclass(frozen=True)
class PixelMask(Output):
    """bool of shape (rows, height, width), true on the pixels that are not padding."""

    view: int = 0


@dataclass(frozen=True)
class Objects(Output):
    """A dict for each row, with `boxes`, their `labels` and `iscrowd`, and the `image_id`."""

    format: str = "xyxy"  # Or "xywh" or "cxcywh".
    normalized: bool = False  # Divides the boxes by the image's size without the batch's padding.
    _: KW_ONLY
    view: int = 0
    default: Any = _REQUIRED
