"""A Pillow image that decodes from seek points, and only as much as is asked of it."""

from __future__ import annotations

from typing import Any, cast

from PIL import Image, JpegImagePlugin

from . import _native


class LazyJpeg(JpegImagePlugin.JpegImageFile):
    """Pillow loads a file when its pixels are first needed. A crop before then decodes just its own box."""

    _file: bytes
    _seek_points: bytes
    _pixels_left: int  # That crops may decode, after which the whole image costs less.

    @classmethod
    def of(cls, opened: Image.Image, file: bytes, seek_points: bytes) -> Image.Image | None:
        """Takes over an image that Pillow has not loaded. Its seek points show that it is not damaged."""
        if type(opened) is not JpegImagePlugin.JpegImageFile or opened.mode != "RGB":
            return None
        opened.__class__ = cls
        lazy = cast(LazyJpeg, opened)
        lazy._file, lazy._seek_points, lazy._pixels_left = file, seek_points, lazy.width * lazy.height
        return lazy

    def load(self) -> Any:
        if self.tile and (pixels := _native.decode_box(self._file, self._seek_points, 0, 0, *self.size)):
            self.load_prepare()
            self.tile, self.readonly = [], 0
            self.frombytes(pixels)
        return super().load()

    def crop(self, box: Any = None) -> Image.Image:
        if not self.tile or box is None:
            return super().crop(box)
        left, top, right, bottom = (round(edge) for edge in box)
        size = right - left, bottom - top
        self._pixels_left -= abs(size[0] * size[1])
        is_inside = 0 <= left < right <= self.width and 0 <= top < bottom <= self.height
        if not is_inside or self._pixels_left < 0:
            return super().crop(box)
        if not (pixels := _native.decode_box(self._file, self._seek_points, left, top, *size)):
            return super().crop(box)
        cropped = Image.new("RGB", size, None)  # Without a colour, it is not filled first.
        cropped.frombytes(pixels)
        cropped.info = self.info.copy()
        return cropped

    def draft(self, mode: Any, size: Any) -> None:
        """`thumbnail` would otherwise decode at a smaller size, and give other pixels than ImageFolder's."""
