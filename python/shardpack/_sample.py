"""One sample's fields, as a Python transform sees them."""

from __future__ import annotations

import io
import json
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, SupportsIndex, get_args

from PIL import Image

from . import _native
from ._lazy_jpeg import LazyJpegImageFile

_Wanted = Literal["main", "frames", "masks"]


class _Pictures(NamedTuple):
    """Names of fields, by frame."""

    images: list[str]
    masks: list[str]  # "" for none.
    ambiguous: bool


class Fetched(dict[str, bytes]):
    """A row's fields, with the seek points of those that have any."""

    seek_points: Mapping[str, bytes]

    @classmethod
    def of(cls, batch: _native.Batch, row: int) -> Fetched:
        fetched = cls(batch.fields(row))
        fetched.seek_points = batch.seek_points(row)
        return fetched


class Sample(Mapping[str, bytes]):
    """A read-only mapping from field name to checked bytes.

    A field that was not read ahead is read when it is first asked for: alone if by name, and otherwise
    an image together with its mask. Which fields those are is decided as for a recipe.
    """

    _seek_points: Mapping[str, bytes] = MappingProxyType({})

    def __init__(
        self,
        dataset: _native.Dataset,
        id: int,
        label: int,
        fetched: Mapping[str, bytes] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        """`names` is the loader's `fields` option, and `fetched` holds those that the sample has."""
        self._dataset = dataset
        self._id = id
        self._label = label
        self._fetched = dict(fetched or {})
        if isinstance(fetched, Fetched):
            self._seek_points = fetched.seek_points
        self._read_ahead = tuple(self._fetched)
        self._names = names
        self._chosen: dict[_Wanted, _Pictures] = {}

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
    def num_frames(self) -> int:
        """How many frames a clip has. A sample of one image is a clip of one frame."""
        return len(self._pictures("frames").images)

    def image(self, field: str | SupportsIndex | None = None) -> Image.Image:
        """The main image, a named field or a frame by its number, in RGB as ImageFolder gives it."""
        if isinstance(field, str):
            image = self._open(field)
        else:
            image = self._open_of_pair(field := self._field("main" if field is None else "frames", field))
        # Pillow would clip deep greys to white.
        if image.mode.startswith("I") and (scaled := _native.decode_rgb(self[field])):
            return Image.frombytes("RGB", *scaled)
        return image if image.mode == "RGB" else image.convert("RGB")

    def mask(self, field: str | SupportsIndex | None = None) -> Image.Image:
        """The main image's mask, a named field or a frame's mask, in the mode of its file.

        So `numpy.array` of a mask with a palette gives the indices, not the colours.
        """
        if isinstance(field, str):
            return self._open(field)
        found = self._field("masks", field)
        if not found:
            raise self._lacks("mask" if field is None else f"mask for frame {field}")
        return self._open_of_pair(found)

    def has_mask(self, frame: SupportsIndex | None = None) -> bool:
        return bool(self._field("masks", frame))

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
        state: dict[str, Any] = {"_id": self._id, "_label": self._label, "source_path": self.source_path}
        state["_chosen"] = {wanted: self._pictures(wanted) for wanted in get_args(_Wanted)}
        return {**state, "_fields": self._fields, "_fetched": dict(self)}

    @cached_property
    def _fields(self) -> dict[str, None]:
        """The field names, as an ordered set. This reads the shard's index, so check `_fetched` first."""
        return dict.fromkeys(self._dataset.fields_of(self._id))

    def _pictures(self, wanted: _Wanted) -> _Pictures:
        if wanted not in self._chosen:
            self._chosen[wanted] = self._choose(wanted)
        return self._chosen[wanted]

    def _choose(self, wanted: _Wanted) -> _Pictures:
        # If only one image was read ahead, it is the main one. That spares a read of the shard's index.
        if wanted == "main" and len(images := _native.image_fields(self._read_ahead)) == 1:
            return _Pictures(images, [""], False)
        names = self._names if self._names and _native.image_fields(self._names) else ()
        found = _Pictures(*self._dataset.pictures_of(self._id, names, wanted))
        if wanted == "masks" and names and not any(found.masks):  # `fields` may name only the images.
            among_all = _Pictures(*self._dataset.pictures_of(self._id, (), wanted))
            if among_all.images == found.images:
                return among_all
        return found

    def _field(self, wanted: _Wanted, frame: SupportsIndex | None) -> str:
        images, masks, ambiguous = self._pictures(wanted)
        if not images:
            raise self._lacks("image")
        if ambiguous:
            what = "image or its mask" if wanted == "masks" else "image"
            raise self._error(f"several fields that could be the {what}, so name one, here or in `fields`")
        number = 0 if frame is None else operator.index(frame)
        if not -len(images) <= number < len(images):
            raise IndexError(f"{self._name()} has no frame {number}; they run from 0 to {len(images) - 1}")
        return (masks if wanted == "masks" else images)[number]

    def _open_of_pair(self, field: str) -> Image.Image:
        """Opens an image or mask, and fetches its partner too. A small mask shares its image's chunk."""
        if field not in self._fetched:
            images, masks, _ = self._pictures("masks")
            pair = next((pair for pair in zip(images, masks, strict=True) if field in pair), (field,))
            missing = [each for each in pair if each and each not in self._fetched]
            self._fetched.update(self._dataset.get(self._id, missing))
        return self._open(field)

    def _open(self, field: str) -> Image.Image:
        data = self[field]
        try:
            image = Image.open(io.BytesIO(data))
            if field in self._seek_points and (
                lazy := LazyJpegImageFile.of(image, data, self._seek_points[field])
            ):
                return lazy
            image.load()
        except (OSError, SyntaxError, ValueError) as error:
            raise OSError(f"Pillow cannot decode the field {field!r} of {self._name()}: {error}") from error
        return image

    def _name(self) -> str:
        return f"sample {self._id} ({self.source_path!r})"

    def _lacks(self, what: str) -> KeyError:
        return self._error(f"no {what}")

    def _error(self, what: str) -> KeyError:
        shown = ", ".join(list(self._fields)[:8]) + (", ..." if len(self._fields) > 8 else "")
        return KeyError(f"{self._name()} has {what}; its fields are {shown}")
