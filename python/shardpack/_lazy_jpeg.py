"""A Pillow image that decodes from seek points, and only as much as is asked of it."""

from __future__ import annotations

from typing import Any

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from . import _native

# From Pillow 11 on, every access to an image's pixels goes through this property.
_PIXELS: Any = getattr(Image.Image, "im", None)


class LazyJpegImageFile(JpegImageFile):
    """A crop decodes just its own box. Any other use of the pixels decodes all, and makes it a JpegImageFile.

    Another thread may do that at any time, so the methods cannot use `super()`.
    """

    _decoder: _BoxDecoder

    @classmethod
    def of(cls, opened: Any, file: bytes, seek_points: bytes) -> Image.Image | None:
        """Takes over an image that Pillow has not loaded. Its seek points show that it is not damaged."""
        if type(opened) is not JpegImageFile or opened.mode != "RGB" or not isinstance(_PIXELS, property):
            return None
        vars(opened)["_decoder"] = _BoxDecoder(file, seek_points, opened.width * opened.height)
        opened.__class__ = cls
        return opened

    def load(self) -> Any:
        if self.tile and (whole := self._decoder.decode((0, 0), self.size)) and self.tile:
            self.im, self.readonly, self.tile = whole.im, 0, []
        self.__class__ = JpegImageFile  # type: ignore[assignment]
        return self.load()

    def crop(self, box: Any = None) -> Image.Image:
        if self.tile and box is not None:
            left, top, right, bottom = map(round, box)
            size = right - left, bottom - top
            is_inside = 0 <= left < right <= self.width and 0 <= top < bottom <= self.height
            if (
                is_inside
                and self._decoder.affords(size)
                and (cropped := self._decoder.decode((left, top), size))
            ):
                cropped.info = self.info.copy()
                return cropped
        return JpegImageFile.crop(self, box)

    def draft(self, mode: Any, size: Any) -> None:
        """`thumbnail` would otherwise decode at a smaller size, and give other pixels than ImageFolder's."""

    @property
    def im(self) -> Any:
        self.load()
        return _PIXELS.fget(self)

    @im.setter
    def im(self, pixels: Any) -> None:
        _PIXELS.fset(self, pixels)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.load()
        return self.__reduce_ex__(protocol)

    def __eq__(self, other: object) -> bool:
        self.load()
        return self == other


class _BoxDecoder:
    def __init__(self, file: bytes, seek_points: bytes, pixels: int) -> None:
        self._file, self._seek_points, self._pixels_left = file, seek_points, pixels

    def affords(self, size: tuple[int, int]) -> bool:
        """False once the crops add up to more than the whole image, which then costs less."""
        self._pixels_left -= size[0] * size[1]
        return self._pixels_left >= 0

    def decode(self, corner: tuple[int, int], size: tuple[int, int]) -> Image.Image | None:
        if (pixels := _native.decode_box(self._file, self._seek_points, *corner, *size)) is None:
            return None
        image = Image.new("RGB", size, None)  # Without a colour, it is not filled first.
        image.frombytes(pixels)
        return image
