"""Packs samples that come from Python rather than from files."""

from __future__ import annotations

import itertools
import operator
import os
import posixpath
import re
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Literal, SupportsIndex

from .. import _native
from .._errors import Error, InvalidArgumentError
from .encoding import encode_field, encode_image, encode_mask
from .packing import Log, PackProgress, PackSummary, StrPath, as_texts, pass_on_lines, run_job

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from PIL.Image import Image

    Picture = bytes | bytearray | memoryview | StrPath | Image | ArrayLike

_DEFAULT_QUALITY = 90


class Writer:
    """Takes samples one at a time, and on a clean close shuffles them into an ordinary dataset.

        with shardpack.Writer("out", classes=["cat", "dog"]) as writer:
            writer.write(image=jpeg_bytes, label="cat", source_path="cats/1.jpg", fields={"txt": "asleep"})

    Until then they wait on disk, under `output` or in `scratch`, and an exception leaves `output` as it was.

    `classes` is a list of names, a file of them or a dataset's folder; without it, they follow from the
    labels. `image_format` is what pixels are encoded as, JPEG at `quality`. The other options are `build`'s.
    Threads may share a writer, but processes may not.
    """

    def __init__(
        self,
        output: StrPath,
        *,
        classes: Iterable[str] | StrPath | None = None,
        image_format: Literal["png", "jpeg"] = "png",
        shard_size: int | str | None = None,
        seed: int = 0,
        compress: Literal["zstd", "none"] | None = None,
        check: Literal["full", "lenient", "header"] = "full",
        overwrite: bool = False,
        append: bool = False,
        existing: Literal["skip", "add"] | None = None,
        scratch: StrPath | None = None,
        skip_space_check: bool = False,
        threads: int | None = None,
        short_side: int | None = None,
        quality: int | None = None,
        optimize_jpeg: bool = False,
        progress: Callable[[PackProgress], object] | None = None,
        log: Log | None = None,
    ) -> None:
        if image_format not in ("png", "jpeg"):
            raise InvalidArgumentError(f'image_format is {image_format!r}; give "png" or "jpeg"')
        if quality is not None and quality not in range(1, 101):
            raise InvalidArgumentError(f"quality is {quality!r}; give a whole number from 1 to 100")
        if quality is not None and image_format == "png" and short_side is None:
            raise InvalidArgumentError('quality applies only to JPEGs; add image_format="jpeg" or short_side')
        class_file, names = (
            (classes, None) if isinstance(classes, str | os.PathLike) else (None, _names(classes))
        )
        keywords = as_texts(
            {
                "classes": class_file,
                "shard_size": shard_size,
                "seed": seed,
                "compress": compress,
                "check": check,
                "strict": True,  # A sample that was accepted is never dropped in silence.
                "overwrite": overwrite,
                "append": append,
                "existing": existing,
                # The working folder may change before the writer is closed.
                "scratch": None if scratch is None else _absolute(scratch),
                "skip_space_check": skip_space_check,
                "threads": threads,
                "optimize_jpeg": optimize_jpeg,
                "short_side": short_side,
                "quality": None if short_side is None else quality,
            }
        )
        self.summary: PackSummary | None = None
        """Set once the dataset is published."""
        self._jpeg_quality = int(quality or _DEFAULT_QUALITY) if image_format == "jpeg" else None
        self._progress, self._log = progress, log
        self._doubts: set[str] = set()
        self._process = os.getpid()
        self._job = _native.PackingJob()
        try:
            self._samples = _native.SampleCollector(self._job, _absolute(output), keywords, names)
        finally:
            pass_on_lines(self._job, log)
        self._unclosed = weakref.finalize(self, _abandon, self._samples, os.fsdecode(output), self._process)

    def write(
        self,
        image: Picture | None = None,
        label: SupportsIndex | str | None = None,
        *,
        source_path: StrPath | int | None = None,
        mask: Picture | None = None,
        frames: Iterable[Picture] | None = None,
        masks: Iterable[Picture | None] | None = None,
        fields: Mapping[str, object] | None = None,
    ) -> None:
        """Checks a sample and keeps it. If it is refused, the writer goes on as if it had never come.

        `label` is a class's name or number, or -1. `source_path` names the sample and fixes its place in the
        shuffle; the default is the image's path, or else a running number. A clip has `frames` and `masks`
        in place of `image` and `mask`. Each of the further `fields` is text, bytes, a file's Path, an
        array, a Pillow image, or anything that JSON holds. None leaves a field out.
        """
        self._check_open()
        name = None
        try:
            name = _choose_source_path(source_path, image)
            encoded = self._encode_pictures(image, mask, frames, masks)
            encoded += _encode_fields({} if fields is None else fields)
            self._samples.add(name, _plain_label(label), tuple(encoded))
        except (Error, TypeError) as error:
            which = f"sample {len(self)}" if name is None else f"the sample {name!r}"
            error.args = (f"cannot write {which}: {error}",)
            raise
        self._warn_of_masks(encoded, name)

    def close(self) -> PackSummary:
        """Shuffles the samples into shards and publishes the dataset."""
        if self.summary is None:
            self._check_open()
            self._unclosed.detach()
            self.summary = run_job(
                self._job, lambda: self._samples.finish(self._job), self._progress, self._log
            )
        return self.summary

    def discard(self) -> None:
        """Drops the samples and publishes nothing. After `close` it does nothing."""
        if os.getpid() == self._process and self._unclosed.detach():
            self._samples.discard()
            pass_on_lines(self._job, self._log)

    def __len__(self) -> int:
        """The samples accepted so far."""
        return self._samples.size()

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Writer:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is not None:
            self.discard()
        elif self._unclosed.alive and os.getpid() == self._process:
            self.close()

    def _check_open(self) -> None:
        if os.getpid() != self._process:
            raise InvalidArgumentError("the writer belongs to another process; send the samples to that one")
        if not self._unclosed.alive:
            raise InvalidArgumentError("the writer was closed or discarded; start a new one")

    def _warn_of_masks(self, encoded: list[tuple[str, str, bytes]], name: str | None) -> None:
        for (_, _, image), (role, _, mask) in itertools.pairwise(encoded):
            fault = _native.mask_fault(image, mask) if role == "mask" else ""
            if fault and (kind := re.sub(r"\d", "", fault)) not in self._doubts:
                self._doubts.add(kind)
                which = f"sample {len(self) - 1}" if name is None else f"the sample {name!r}"
                message = f"in {which}, {fault}; only Python transforms can read such masks, no recipe"
                warnings.warn(message, stacklevel=3)

    def _encode_pictures(
        self,
        image: Picture | None,
        mask: Picture | None,
        frames: Iterable[Picture] | None,
        masks: Iterable[Picture | None] | None,
    ) -> list[tuple[str, str, bytes]]:
        if frames is None:
            if masks is not None or (mask is not None and image is None):
                raise InvalidArgumentError(
                    "it has a mask of nothing; give mask with image, or masks with frames"
                )
            pictures = [] if image is None else [("", image, mask)]
        else:
            if image is not None or mask is not None:
                raise InvalidArgumentError(
                    "it is both an image and a clip; give image and mask, or frames and masks"
                )
            if isinstance(frames, str | bytes | os.PathLike) or isinstance(masks, str | bytes | os.PathLike):
                raise TypeError("frames and masks must be lists, with an item for each frame")
            frames = list(frames)
            masks = [None] * len(frames) if masks is None else list(masks)
            if not frames or len(masks) != len(frames):
                raise InvalidArgumentError(
                    f"it has {len(frames)} frames and {len(masks)} masks; give at least one frame, "
                    "and a mask or None for each"
                )
            pictures = [(f"{number:06}.", frame, masks[number]) for number, frame in enumerate(frames)]
        encoded = []
        for prefix, picture, its_mask in pictures:
            encoded.append(("image", prefix, encode_image(picture, self._jpeg_quality)))
            if its_mask is not None:
                encoded.append(("mask", f"{prefix}mask.", encode_mask(its_mask)))
        return encoded


def _absolute(path: StrPath) -> str:
    text = os.fsdecode(path)
    # The packer explains why these two cannot be written to.
    return text if not text or "://" in text else os.path.join(os.getcwd(), text)


def _names(classes: Iterable[str] | None) -> list[str] | None:
    if classes is None:
        return None
    if isinstance(classes, set | frozenset):
        raise TypeError("classes is a set, whose order changes from run to run; give sorted(classes)")
    names = list(classes) if isinstance(classes, Iterable) else [classes]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("classes must be names, such as dataset.classes, or the path of a file or dataset")
    return names


def _encode_fields(fields: Mapping[str, object]) -> list[tuple[str, str, bytes]]:
    if not (isinstance(fields, Mapping) and all(isinstance(name, str) for name in fields)):
        raise TypeError('fields must map names to values, like {"txt": caption}')
    return [("other", *encode_field(name, value)) for name, value in fields.items() if value is not None]


def _choose_source_path(given: StrPath | int | None, image: object) -> str | None:
    if given is not None:
        return str(operator.index(given)) if isinstance(given, SupportsIndex) else os.fsdecode(given)
    if not isinstance(image, str | os.PathLike):
        return None
    # As in a tar, so that extracting it stays inside a folder.
    return posixpath.normpath("/" + os.fsdecode(image)).lstrip("/")


def _plain_label(label: SupportsIndex | str | None) -> int | str | None:
    if label is None or isinstance(label, str):
        return label
    try:
        number = operator.index(label)
    except TypeError:
        raise TypeError(
            f"its label is a {type(label).__name__}; give a name or a number, and other targets as fields"
        ) from None
    if number.bit_length() > 63:
        raise InvalidArgumentError(f"its label {number} is out of range; number the classes from 0")
    return number


def _abandon(samples: _native.SampleCollector, output: str, process: int) -> None:
    if os.getpid() == process:
        samples.discard()
        message = (
            f"the writer of {output!r} was never closed, so nothing was published; call close(), or use with"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=1)
