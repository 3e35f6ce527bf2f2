"""The ready recipes whose batches follow their images' shapes. shardpack.recipes publishes them."""

from __future__ import annotations

from collections.abc import Sequence

from ._errors import InvalidArgumentError
from ._recipe import IMAGENET_MEAN, IMAGENET_STD, Bucketing, Recipe, _jitter, _sides
from .steps import Fill, PadTo, RandomApply, RandomHorizontalFlip, RandomResize, RandomSizeCrop

_HALF = (0.5, 0.5, 0.5)


def buckets(
    resolution: int | Sequence[int] = 1024,
    step: int = 64,
    *,
    sizes: Sequence[Sequence[int]] | None = None,
    min_side: int | None = None,
    max_side: int | None = None,
    upscale: bool = True,
    center_crop: bool = False,
    hflip: float = 0.0,
    interpolation: str = "lanczos",
    background: int | Sequence[int] | None = None,
    apply_exif: bool = True,
    mean: Sequence[float] = _HALF,
    std: Sequence[float] = _HALF,
) -> Recipe:
    """Scales each image to cover the nearest of some shapes, and crops it. A batch has one shape.

    The shapes are `sizes`, each (height, width), or else kohya's grid. Values run from -1 to 1.
    """
    if sizes is not None and len(sizes) == 0:
        raise InvalidArgumentError("`sizes` is empty; list each bucket's (height, width), or leave it out")
    bucketing = Bucketing(
        resolution,
        step,
        min_side=min_side,
        max_side=max_side,
        sizes=() if sizes is None else sizes,
        upscale=upscale,
        center_crop=center_crop,
        flip_chance=float(hflip),
        interpolation=interpolation,
    )
    return Recipe([[]], buckets=bucketing, background=background, apply_exif=apply_exif, mean=mean, std=std)


def detr(
    short_sides: Sequence[int] = tuple(range(480, 801, 32)),
    max_side: int = 1333,
    *,
    pad_to_multiple: int = 1,
) -> Recipe:
    """DETR's training transform. It drops crowds, and keeps every box that is not empty."""
    crop = RandomApply([RandomResize((400, 500, 600), rounding="detr"), RandomSizeCrop(384, 600)])
    # DETR flips first. Last, it has the same effect, and a decoder does it on the way.
    steps = [crop, RandomResize(short_sides, max_side, rounding="detr"), RandomHorizontalFlip()]
    return Recipe(steps, pad_to_multiple=pad_to_multiple, min_box_side=0, keep_crowds=False)


def detr_eval(
    short_side: int = 800, max_side: int = 1333, *, pad_to_multiple: int = 1, rounding: str = "detr"
) -> Recipe:
    """DETR's evaluation transform. `rounding="transformers"` gives the sizes of Hugging Face's processor."""
    resize = RandomResize(short_side, max_side, rounding=rounding)
    return detr(pad_to_multiple=pad_to_multiple).replace(views=[resize], evaluation=True)


def large_scale_jitter(
    size: int = 1024,
    *,
    scale: Sequence[float] = (0.1, 2.0),
    fill: int | Sequence[int] = 128,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> Recipe:
    """Detectron2's: fits the image into a square of `scale` times the size, crops, pads and flips."""
    steps = [
        RandomResize(size, size, scale=scale),
        RandomSizeCrop(size, size, diagonal=True),
        PadTo(size, Fill((fill,) * 3 if isinstance(fill, int) else fill, mask=255)),
        RandomHorizontalFlip(),
    ]
    return Recipe(steps, min_box_side=0, keep_crowds=False, mean=mean, std=std)


def semantic(
    size: int | Sequence[int] = 512,
    *,
    scale: Sequence[float] = (0.5, 2.0),
    short_side: int | None = None,
    max_side: int | None = None,
    hflip: float = 0.5,
    color_jitter: float | Sequence[float] | None = None,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> Recipe:
    """Images and their masks, with a random scale and then a padded crop, as in mmseg.

    At a scale of 1 the image fits `short_side` and `max_side`: by default the crop's, and four times that.
    """
    sides = _sides(size)
    short_side = min(sides) if short_side is None else short_side
    steps = [
        RandomResize(short_side, 4 * short_side if max_side is None else max_side, scale=scale),
        RandomSizeCrop(sides, sides),
        RandomHorizontalFlip(hflip),
    ]
    if color_jitter:
        steps.append(_jitter(color_jitter))
    return Recipe(steps, masks=True, pad_to_multiple=sides, mean=mean, std=std)


def semantic_eval(
    *, pad_to_multiple: int = 1, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> Recipe:
    """Images and their masks at their own shapes, padded to the batch's largest."""
    return Recipe([[]], evaluation=True, masks=True, pad_to_multiple=pad_to_multiple, mean=mean, std=std)
