"""A recipe and its parts. These mirror <shardread/recipe.h>, and shardpack.recipes publishes most."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from ._errors import InvalidArgumentError
from ._frozen import Frozen, as_tuple, is_list
from .steps import ColorJitter, Step, _checked

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True, kw_only=True)
class Erasing(Frozen):
    """timm's RandomErasing, which comes last: after normalising, and after Mixup."""

    chance: float = 0.25
    max_count: int = 1  # An image gets from 1 to this many boxes, which share the area.
    mode: str = "pixel"  # "pixel" is normal noise, "rand" one random colour a box, and "const" 0.
    area: Sequence[float] = (0.02, 1 / 3)
    ratio: Sequence[float] = (0.3, 1 / 0.3)


@dataclass(frozen=True)
class Mixup(Frozen):
    """timm's Mixup and CutMix. Row i of a batch is mixed with row size - 1 - i."""

    mixup_alpha: float = 1.0  # 0 turns that kind off.
    cutmix_alpha: float = 0.0
    _: KW_ONLY
    chance: float = 1.0  # With 0, labels are still soft.
    cutmix_chance: float = 0.5  # The chance of CutMix when both kinds are on.
    mode: str = "batch"  # Each "batch", "pair" or "element" (timm's "elem") draws its own mix.
    label_smoothing: float = 0.1
    num_classes: int = 0  # 0: as many as the loader has.


@dataclass(frozen=True)
class Clip(Frozen):
    """Which frames of a clip a row holds. Only they are read. A lone image is a clip of one frame."""

    frames: int = 3
    _: KW_ONLY
    # The distance between chosen frames. Gaps shrink to fit a short clip, and then frames repeat.
    min_gap: int = 1
    max_gap: int = 1
    reverse_chance: float = 0.0
    centered: bool = False  # The middle of the clip, with min_gap, instead of a random part.


@dataclass(frozen=True)
class Bucketing(Frozen):
    """Aspect buckets. Each image is scaled to cover its batch's shape and cropped, before a view's steps."""

    # Unless `sizes` lists the shapes, they have at most this area, and sides that are multiples of `step`.
    resolution: int | Sequence[int] = 1024
    step: int = 64
    _: KW_ONLY
    min_side: int | None = None  # None: half the side of a square of that area.
    max_side: int | None = None  # None: twice that side.
    sizes: Sequence[Sequence[int]] = ()  # Each is (height, width).
    upscale: bool = True  # False gives a small image a smaller shape.
    center_crop: bool = False  # Otherwise the crop is random.
    flip_chance: float = 0.0
    interpolation: str = "lanczos"

    def _normalized(self, name: str, value: object) -> object:
        if name == "sizes" and is_list(value):
            return [as_tuple(name, size) if is_list(size) else size for size in as_tuple(name, value)]
        return (value, value) if name == "resolution" and not is_list(value) else value


@dataclass(frozen=True)
class Recipe(Frozen):
    """What is done to each sample: recipe steps, or a list of them for each view.

    The steps must end in a fixed size, unless the recipe has buckets or pads. All views come from one decode.
    """

    views: Sequence[Sequence[Step]] | Sequence[Step]
    _: KW_ONLY
    evaluation: bool = False  # Decides the Loader's defaults for `shuffle` and `last`.
    masks: bool = False  # Each image comes with its mask.
    clip: Clip | None = None
    mixup: Mixup | None = None  # For one view, without masks or a clip.
    erasing: Erasing | None = None
    apply_exif: bool = False  # Turns images upright first. torchvision does not.
    # Normalisation of red, green and blue, on a scale of 0 to 1. The dtype uint8 ignores it.
    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD
    lenient: bool = False  # Decodes past corrupt data in a JPEG, as Pillow does. A truncated one still fails.
    buckets: Bucketing | None = None  # recipes.buckets sets this.
    # If set, a view's size may vary. Its images are padded on the right and at the bottom to the batch's
    # largest, rounded up to a multiple of this side or (height, width). Padding is 0 after normalising.
    pad_to_multiple: int | Sequence[int] | None = None
    background: int | Sequence[int] | None = None  # Behind transparent pixels. None ignores transparency.
    min_box_side: float = 1.0  # A box is dropped if it ends up empty, or narrower or lower than this.
    keep_crowds: bool = True
    channels: int = 3  # With 1, images are grey, and `mean` and `std` need only their first value.

    def _normalized(self, name: str, value: object) -> object:
        if name == "channels" and value not in (1, 3):
            raise InvalidArgumentError(f"channels is {value!r}; give 3, or 1 for grey images")
        if name == "views":
            listed = as_tuple(name, value) if is_list(value) else (value,)
            if not listed:
                raise InvalidArgumentError("a recipe needs steps; for raw samples, give the Loader no recipe")
            return map(_checked, listed if all(map(is_list, listed)) else [listed])
        if name in ("pad_to_multiple", "background") and not (value is None or is_list(value)):
            return (value,) * (3 if name == "background" else 2)
        if name == "buckets" and not (value is None or isinstance(value, Bucketing)):
            raise TypeError(f"buckets must be None, or those of a shardpack.recipes.buckets(), not {value!r}")
        kind = {"clip": Clip, "mixup": Mixup, "erasing": Erasing}.get(name)
        if kind and not (value is None or isinstance(value, kind)):
            raise TypeError(f"{name} must be a shardpack.recipes.{kind.__name__} or None, not {value!r}")
        return value


def _sides(size: int | Sequence[int]) -> Sequence[int]:
    """Returns (height, width) from one side, two, or timm's (channels, height, width)."""
    sides = as_tuple("size", size) if is_list(size) else (size, size)
    if len(sides) != 2 and (len(sides) != 3 or sides[0] != 3):
        raise InvalidArgumentError(
            f"the size is {size}; give a side, (height, width) or (3, height, width), and for grey images "
            "call replace(channels=1) on the recipe"
        )
    return sides[-2:]


def _jitter(amounts: float | Sequence[float]) -> ColorJitter:
    listed = as_tuple("color_jitter", amounts) if is_list(amounts) else (amounts,) * 3
    if len(listed) not in (3, 4):
        raise InvalidArgumentError(f"color_jitter is {amounts}; give one amount, three, or four with the hue")
    return ColorJitter(*listed)
