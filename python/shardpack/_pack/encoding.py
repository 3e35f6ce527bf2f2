"""Turns Python values into the bytes of fields. Errors give cause and remedy, but do not name the sample."""

from __future__ import annotations

import io
import json
import os
from typing import Any

import numpy as np
import PIL.Image
from PIL.Image import Image

from .. import _native
from .._errors import InvalidArgumentError, NotFoundError, StorageError

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def encode_image(value: object, jpeg_quality: int | None = None) -> bytes:
    """Files and bytes stay as they are. Pixels become a PNG, or with a quality a JPEG."""
    if (stored := _stored_bytes(value)) is not None:
        return stored
    image = _as_pillow(value)
    kept_formats = (
        ("JPEG", "MPO") if jpeg_quality else ("JPEG", "MPO", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM")
    )
    if image is not None and image.format in kept_formats and (original := _unchanged_file(image)):
        return original
    if image is None:
        pixels = _as_array(value, "an image")
        if pixels.ndim == 3 and pixels.shape[2] == 1:
            pixels = pixels[:, :, 0]
        if pixels.dtype != np.uint8:
            raise InvalidArgumentError(
                f"its image is {pixels.dtype}; scale it to 0-255 and convert it to uint8"
            )
        if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] not in (3, 4)):
            raise InvalidArgumentError(
                f"its image has the shape {pixels.shape}; give height by width, with 1, 3 or 4 channels last"
            )
        image = _from_array(pixels)
    if image.mode == "F" or image.mode.startswith("I"):
        raise InvalidArgumentError(
            f"its image has the mode {image.mode}, and images are read as 8 bits; scale it to 0-255, or "
            "store it as an array under another name"
        )
    if jpeg_quality is not None:
        return _save(image, "JPEG", ("L", "RGB"), quality=jpeg_quality)
    return _save(image, "PNG", _PNG_MODES)


def encode_mask(value: object) -> bytes:
    """Pixels become a PNG, which keeps their values."""
    if (stored := _stored_bytes(value)) is not None:
        return stored
    image = _as_pillow(value)
    if image is None or image.mode not in ("L", "P", "RGB"):
        values = _as_array(value, "a mask")
        if values.ndim != 2 or values.dtype.kind not in "bui":
            raise InvalidArgumentError(
                f"its mask is {values.dtype} of the shape {values.shape}; give height by width, "
                "of whole numbers"
            )
        if values.size > 0 and not 0 <= values.min() <= values.max() <= 255:
            raise InvalidArgumentError(
                f"its mask has values from {values.min()} to {values.max()}; keep them within 0-255, or "
                "store it as an array under another name"
            )
        image = _from_array(values.astype(np.uint8))
    return _save(image, "PNG", _PNG_MODES)


def encode_field(name: str, value: object) -> tuple[str, bytes]:
    """The field's name, with the extension by which WebDataset readers decode it, and its bytes."""

    def ending_in(extension: str) -> str:
        return name if not extension or name.rpartition(".")[2] == extension else f"{name}.{extension}"

    if isinstance(value, str):
        try:
            return name if "." in name or name == "json" else ending_in("txt"), value.encode()
        except UnicodeEncodeError as error:
            raise InvalidArgumentError(f"its field {name!r} is not Unicode text; give it as bytes") from error
    if (stored := _stored_bytes(value)) is not None:
        if isinstance(value, os.PathLike) and "." not in name:
            return ending_in(os.path.splitext(os.fsdecode(value))[1][1:].lower()), stored
        return name, stored
    if (image := _as_pillow(value)) is not None:
        if image.mode not in _PNG_MODES:
            raise InvalidArgumentError(
                f"its field {name!r} has the mode {image.mode}, which PNG lacks; give it as an array"
            )
        return ending_in("png"), _save(image, "PNG", _PNG_MODES)
    if hasattr(value, "__array__") and not isinstance(value, np.generic) and ending_in("json") != name:
        array = _as_array(value, f"the field {name!r}")
        if array.dtype.hasobject:
            raise InvalidArgumentError(f"its field {name!r} is an array of objects; give numbers, or a list")
        out = io.BytesIO()
        np.save(out, array, allow_pickle=False)
        return ending_in("npy"), out.getvalue()
    try:
        return ending_in("json"), json.dumps(value, allow_nan=False, default=_as_plain).encode()
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else InvalidArgumentError
        raise kind(f"its field {name!r} cannot be JSON ({error}); give it as an array or as bytes") from error


def _as_plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


def _stored_bytes(value: object) -> bytes | None:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if not isinstance(value, str | os.PathLike):
        return None
    try:
        with open(value, "rb") as file:
            return file.read()
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else StorageError
        raise kind(f"cannot read {os.fspath(value)!r}: {error.strerror}; check the path") from error


def _unchanged_file(image: Image) -> bytes | None:
    """The bytes that the image was opened from, if they still give its pixels. It may have been drawn on."""
    try:
        if isinstance(stream := getattr(image, "fp", None), io.BytesIO):
            file = stream.getvalue()
        else:
            with open(str(getattr(image, "filename", "") or getattr(stream, "name", "")), "rb") as opened:
                file = opened.read()
        fresh, decoded = PIL.Image.open(io.BytesIO(file)), _native.decode_rgb(file)
        if decoded is None or (fresh.mode, decoded[0]) != (image.mode, image.size):
            return None
        if image.mode in ("RGB", "L"):
            return file if decoded[1] == image.convert("RGB").tobytes() else None
        return (
            file if (fresh.tobytes(), fresh.getpalette()) == (image.tobytes(), image.getpalette()) else None
        )
    except (OSError, ValueError):
        return None


def _as_pillow(value: object) -> Image | None:
    return value if isinstance(value, Image) else None


def _as_array(value: object, what: str) -> np.ndarray[Any, Any]:
    if not hasattr(value, "__array__") and not hasattr(value, "__array_interface__"):
        raise TypeError(
            f"{what} must be bytes, a path, a Pillow image or an array, not {type(value).__name__}"
        )
    return np.asarray(value)


def _from_array(pixels: np.ndarray[Any, Any]) -> Image:
    return PIL.Image.fromarray(np.ascontiguousarray(pixels))


def _save(image: Image, kind: str, modes: tuple[str, ...], **options: Any) -> bytes:
    if 0 in image.size:
        raise InvalidArgumentError(f"it has an image of {image.width} by {image.height} pixels; leave it out")
    out = io.BytesIO()
    try:
        (image if image.mode in modes else image.convert("RGB")).save(out, kind, **options)
    except (OSError, ValueError) as error:  # Pillow reads a file only now.
        raise InvalidArgumentError(
            f"Pillow cannot make a {kind} of it ({error}); mend it, or leave it out"
        ) from error
    return out.getvalue()
