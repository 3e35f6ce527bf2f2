"""One sample's fields, as a Python transform sees them."""

from __future__ import annotations

import io
import json
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

from PIL import Image

if TYPE_CHECKING:
    from . import _native

# In the order in which the native reader looks for a sample's main image.
_EXTENSIONS = ("jpg", "jpeg", "webp", "tiff", "tif", "bmp", "ppm", "png", "gif", "pgm", "pbm")
_FRAME = re.compile(rf"([0-9]+)\.(?:{'|'.join(_EXTENSIONS)})")


def _image_with_prefix(prefix: str, fields: Iterable[str]) -> str | None:
    return next((prefix + extension for extension in _EXTENSIONS if prefix + extension in fields), None)


class Sample(Mapping[str, bytes]):
    """A read-only mapping from field name to checked bytes.

    A field that was not read ahead is read when it is first asked for: alone if by name, and otherwise
    an image together with its mask.
    """

    def __init__(
        self, dataset: _native.Dataset, id: int, label: int, fetched: Mapping[str, bytes] | None = None
    ) -> None:
        self._dataset = dataset
        self._id = id
        self._label = label
        self._fetched = dict(fetched or {})

    @property
    def id(self) -> int:
        return self._id

    @property
    def label(self) -> int:
        """-1 if the sample has none."""
        return self._label

    @cached_property
    def source_path(self) -> str:
        """The sample's path below the folder that was packed."""
        return self._dataset.source_path(self._id)

    @property
    def frames(self) -> int:
        """How many frames a clip has. A sample of one image is a clip of one frame."""
        return len(self._frame_fields)

    def image(self, field: str | SupportsIndex | None = None) -> Image.Image:
        """The main image, a named field or a frame by its number, in RGB as ImageFolder gives it."""
        if isinstance(field, str):
            image = self._open(field)
        else:
            image = self._open_of_pair(field, self._image_field(field))
        return image if image.mode == "RGB" else image.convert("RGB")

    def mask(self, field: str | SupportsIndex | None = None) -> Image.Image:
        """The main image's mask, a named field or a frame's mask, in the mode of its file.

        So `numpy.array` of a mask with a palette gives the indices, not the colours.
        """
        if isinstance(field, str):
            return self._open(field)
        found = self._mask_field(field)
        if found is None:
            raise self._lacks("mask" if field is None else f"mask for frame {field}")
        return self._open_of_pair(field, found)

    def has_mask(self, frame: SupportsIndex | None = None) -> bool:
        return self._mask_field(frame) is not None

    def text(self, field: str = "txt") -> str:
        return self[field].decode("utf-8-sig")

    def json(self, field: str = "json") -> Any:
        return json.loads(self[field])

    def __getitem__(self, field: str) -> bytes:
        if field not in self._fetched:
            if field not in self._fields:
                raise self._lacks(f"field {field!r}")
            self._fetched[field] = self._dataset.get(self._id, [field])[field]
        return self._fetched[field]

    def __contains__(self, field: object) -> bool:
        return field in self._fetched or field in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"<shardpack.Sample {self._id}, label {self._label}>"

    def __getstate__(self) -> dict[str, Any]:
        """A pickled sample holds all of its fields, and needs no dataset."""
        state = {"_id": self._id, "_label": self._label, "source_path": self.source_path}
        return {**state, "_fields": self._fields, "_fetched": dict(self)}

    @cached_property
    def _fields(self) -> dict[str, None]:
        """An ordered set. It costs a read of the shard's index, so what was read ahead is tried first."""
        return dict.fromkeys(self._dataset.fields_of(self._id))

    @cached_property
    def _frame_fields(self) -> list[str]:
        plain = _image_with_prefix("", self._fetched) or _image_with_prefix("", self._fields)
        if plain:
            return [plain]
        numbered = {int(match[1]): match[0] for match in map(_FRAME.fullmatch, self._fields) if match}
        if numbered:
            return [numbered[number] for number in sorted(numbered)]
        for extension in _EXTENSIONS:
            for field in self._fields:
                if field.endswith(f".{extension}") and field.split(".")[-2] != "mask":
                    return [field]
        return []

    def _image_field(self, frame: SupportsIndex | None) -> str:
        if not self.frames:
            raise self._lacks("image")
        number = 0 if frame is None else operator.index(frame)
        if not -self.frames <= number < self.frames:
            raise IndexError(f"{self._name()} has no frame {number}; they run from 0 to {self.frames - 1}")
        return self._frame_fields[number]

    def _mask_field(self, frame: SupportsIndex | None) -> str | None:
        image = self._image_field(frame)
        prefix = image[: image.rfind(".") + 1] + "mask."
        return _image_with_prefix(prefix, self._fetched) or _image_with_prefix(prefix, self._fields)

    def _open_of_pair(self, frame: SupportsIndex | None, wanted: str) -> Image.Image:
        """A small mask is stored with its image, so reading them one by one would read both twice."""
        if wanted not in self._fetched:
            pair = (self._image_field(frame), self._mask_field(frame))
            missing = [field for field in pair if field is not None and field not in self._fetched]
            self._fetched.update(self._dataset.get(self._id, missing))
        return self._open(wanted)

    def _open(self, field: str) -> Image.Image:
        data = self[field]
        try:
            image = Image.open(io.BytesIO(data))
            image.load()
        except (OSError, SyntaxError, ValueError) as error:
            raise OSError(f"Pillow cannot decode the field {field!r} of {self._name()}: {error}") from error
        return image

    def _name(self) -> str:
        return f"sample {self._id} ({self.source_path!r})"

    def _lacks(self, what: str) -> KeyError:
        shown = ", ".join(list(self._fields)[:8]) + (", ..." if len(self._fields) > 8 else "")
        return KeyError(f"{self._name()} has no {what}; its fields are {shown}")
