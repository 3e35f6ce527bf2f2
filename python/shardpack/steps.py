"""What a recipe can do to an image, in C++. These mirror <shardread/steps.h>.

docs/reference/recipes.md says what each equals in torchvision, Pillow or timm. Steps that move pixels move a
mask's with them, by nearest neighbour. A size is one side or (height, width), and a range is (least, most).
An interpolation is "bilinear", "bicubic", "random" for one of the two each time, "nearest" or, for a resize,
"lanczos".
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from ._frozen import Frozen, as_tuple, is_list

__all__ = [
    "AutoAugment",
    "CenterCrop",
    "ColorJitter",
    "EachFrame",
    "Fill",
    "GaussianBlur",
    "Grayscale",
    "PadTo",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResize",
    "RandomResizedCrop",
    "RandomSizeCrop",
    "RandomVerticalFlip",
    "Resize",
    "ResizeTo",
    "Solarize",
    "Step",
    "TrivialAugmentWide",
]


@dataclass(frozen=True)
class Fill(Frozen):
    """The colour and mask value beyond the image's edges. A `fill` may also be a colour or a grey level."""

    color: Sequence[int] = (0, 0, 0)
    mask: int = 0


_BLACK = Fill()
_IMAGENET_MEAN = Fill((124, 116, 104))


class Step(Frozen):
    """The base class of the recipe steps. For code of your own, give the Dataset a transform."""

    def _normalized(self, name: str, value: object) -> object:
        if name in ("size", "min_size", "max_size") and not is_list(value):
            return (value, value)
        if name == "short_sides" and not is_list(value):
            return (value,)
        if name in ("degrees", "shear") and isinstance(value, int | float):
            return (-value, value)
        if name == "fill" and not isinstance(value, Fill):
            return Fill(value if is_list(value) else (value,) * 3)  # type: ignore[arg-type]
        if name in ("interpolation", "policy"):
            return getattr(value, "value", value)  # torchvision's enumerations
        if name == "steps":
            return _checked(value)
        return value


def _checked(steps: object) -> tuple[Step, ...]:
    listed = as_tuple("steps", steps) if is_list(steps) else (steps,)
    for step in listed:
        if not isinstance(step, Step):
            raise TypeError(
                f"{step!r} is not one of shardpack.steps; to run other code, give it to the Dataset as its "
                "transform"
            )
    return listed


@dataclass(frozen=True)
class RandomResizedCrop(Step):
    size: int | Sequence[int] = 224
    scale: Sequence[float] = (0.08, 1.0)  # The crop's share of the image's area.
    ratio: Sequence[float] = (3 / 4, 4 / 3)  # Its width over its height.
    interpolation: str = "bilinear"


@dataclass(frozen=True)
class Resize(Step):
    """Scales the image to this short side, and keeps its proportions."""

    short_side: int = 256
    interpolation: str = "bilinear"


@dataclass(frozen=True)
class RandomResize(Step):
    """Scales the image to one of these short sides, or less if its long side would exceed `max_side`."""

    short_sides: int | Sequence[int] = 800
    max_side: int | None = None
    _: KW_ONLY
    scale: Sequence[float] = (1, 1)  # Both limits are first multiplied by a factor from this range.
    interpolation: str = "bilinear"
    rounding: str = "nearest"  # Or as "detr" rounds, or Hugging Face's port of it in "transformers".


@dataclass(frozen=True)
class ResizeTo(Step):
    size: int | Sequence[int] = 224
    interpolation: str = "bilinear"


@dataclass(frozen=True)
class CenterCrop(Step):
    """Pads an image that is too small."""

    size: int | Sequence[int] = 224
    fill: Fill | Sequence[int] | int = _BLACK


@dataclass(frozen=True)
class RandomCrop(Step):
    """Pads an image that is too small."""

    size: int | Sequence[int] = 224
    padding: int = 0  # Added on every side first.
    _: KW_ONLY
    padding_mode: str = "constant"  # Or "reflect", for the image's mirror image instead of `fill`.
    fill: Fill | Sequence[int] | int = _BLACK


@dataclass(frozen=True)
class RandomSizeCrop(Step):
    """Crops to a size that is drawn between these two, and never pads: a side that is too short stays."""

    min_size: int | Sequence[int]
    max_size: int | Sequence[int]
    _: KW_ONLY
    diagonal: bool = False  # One draw places the crop along both axes, as in Detectron2.


@dataclass(frozen=True)
class PadTo(Step):
    """Pads, or cuts, on the right and at the bottom."""

    size: int | Sequence[int] = 224
    fill: Fill | Sequence[int] | int = _BLACK


@dataclass(frozen=True)
class RandomHorizontalFlip(Step):
    chance: float = 0.5


@dataclass(frozen=True)
class RandomVerticalFlip(Step):
    chance: float = 0.5


@dataclass(frozen=True)
class RandomAffine(Step):
    """Warps about the centre. One number for `degrees` or `shear` means that much in either direction."""

    degrees: float | Sequence[float] = (0, 0)
    translate: Sequence[float] = (0, 0)  # The largest shift, as shares of the width and the height.
    scale: Sequence[float] = (1, 1)
    shear: float | Sequence[float] = (0, 0)  # Along the x axis, in degrees.
    _: KW_ONLY
    interpolation: str = "bilinear"
    fill: Fill | Sequence[int] | int = _BLACK


@dataclass(frozen=True)
class ColorJitter(Step):
    """In a random order. The first three draw a factor within this much of 1; `hue` turns by up to 0.5."""

    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    hue: float = 0


@dataclass(frozen=True)
class Grayscale(Step):
    pass


@dataclass(frozen=True)
class Solarize(Step):
    """Inverts the levels from `threshold` up."""

    threshold: int = 128


@dataclass(frozen=True)
class GaussianBlur(Step):
    """Pillow's filter, as in SwAV and DeiT. With an odd `kernel_size` it is torchvision's, as in DINOv2."""

    radius: Sequence[float] = (0.1, 2.0)  # The standard deviation.
    _: KW_ONLY
    kernel_size: int = 0


@dataclass(frozen=True)
class RandAugment(Step):
    config: str = "rand-m9-mstd0.5-inc1"  # As for timm's --aa.
    interpolation: str = "random"
    fill: Fill | Sequence[int] | int = _IMAGENET_MEAN


@dataclass(frozen=True)
class AutoAugment(Step):
    # torchvision's "imagenet", "cifar10" or "svhn", or a string of timm's, such as "original-mstd0.5".
    policy: str = "imagenet"
    interpolation: str = "nearest"
    fill: Fill | Sequence[int] | int = _BLACK


@dataclass(frozen=True)
class TrivialAugmentWide(Step):
    interpolation: str = "nearest"
    fill: Fill | Sequence[int] | int = _BLACK


@dataclass(frozen=True)
class RandomApply(Step):
    """Applies all of `steps` with this chance, and otherwise none."""

    steps: Sequence[Step]
    chance: float = 0.5


@dataclass(frozen=True)
class RandomChoice(Step):
    """Applies one of `steps`, chosen at random."""

    steps: Sequence[Step]


@dataclass(frozen=True)
class EachFrame(Step):
    """Recipe steps in here draw anew for each frame of a clip. All others draw once for the whole clip."""

    steps: Sequence[Step]
