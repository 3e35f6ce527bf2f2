"""Ready recipes, and the classes for your own. `recipe.replace(...)` changes any other setting."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ._errors import InvalidArgumentError, UnsupportedError
from ._frozen import as_tuple
from ._recipe import IMAGENET_MEAN, IMAGENET_STD, Clip, Erasing, Mixup, Recipe, _jitter, _sides
from ._shaped_recipes import buckets, detr, detr_eval, large_scale_jitter, semantic, semantic_eval
from ._torchvision import from_torchvision
from .steps import (
    AutoAugment,
    CenterCrop,
    ColorJitter,
    EachFrame,
    Fill,
    GaussianBlur,
    Grayscale,
    RandAugment,
    RandomAffine,
    RandomApply,
    RandomChoice,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
    ResizeTo,
    Solarize,
    Step,
)

# `eval` is left out, so that `import *` does not hide the built-in.
__all__ = [
    "Clip",
    "Erasing",
    "Mixup",
    "Recipe",
    "buckets",
    "clips",
    "deit",
    "detr",
    "detr_eval",
    "dino",
    "from_torchvision",
    "large_scale_jitter",
    "open_clip",
    "open_clip_eval",
    "segmentation",
    "semantic",
    "semantic_eval",
    "swav",
    "three_augment",
    "timm",
    "train",
]

_SCALE = (0.08, 1.0)
_RATIO = (3 / 4, 4 / 3)
_CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
_CLIP_STD = (0.26862954, 0.26130258, 0.27577711)


def train(
    size: int | Sequence[int] = 224,
    *,
    scale: Sequence[float] = _SCALE,
    ratio: Sequence[float] = _RATIO,
    hflip: float = 0.5,
    interpolation: str = "bilinear",
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> Recipe:
    """RandomResizedCrop, then RandomHorizontalFlip."""
    crop = RandomResizedCrop(_sides(size), scale, ratio, interpolation)
    return Recipe([crop, RandomHorizontalFlip(hflip)], mean=mean, std=std)


def eval(
    size: int | Sequence[int] = 224,
    resize: int | None = None,
    *,
    crop_pct: float | None = None,
    crop_mode: str | None = "center",
    interpolation: str = "bilinear",
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> Recipe:
    """Resizes the short side or, with crop_mode "squash", both sides, and then crops the centre.

    `resize` defaults to floor(size / crop_pct), and `crop_pct` to 0.875.
    """
    if resize is not None and crop_pct is not None:
        raise InvalidArgumentError("`resize` and `crop_pct` both say how far to resize; give one of them")
    if crop_pct is not None and not crop_pct > 0:
        raise InvalidArgumentError(f"crop_pct is {crop_pct}, but must be above 0")
    sides = _sides(size)
    resized = [math.floor(side / (crop_pct or 0.875)) if resize is None else resize for side in sides]
    first: Step
    if crop_mode == "squash":
        first = ResizeTo(resized, interpolation)
    elif crop_mode not in ("center", None):
        raise UnsupportedError(
            f'crop_mode {crop_mode!r} needs a Python transform; we have "center" and "squash"'
        )
    elif resized[0] != resized[1]:
        raise InvalidArgumentError('a size that is not square needs `resize`, or crop_mode "squash"')
    else:
        first = Resize(resized[0], interpolation)
    return Recipe([first, CenterCrop(sides)], evaluation=True, mean=mean, std=std)


def timm(
    input_size: int | Sequence[int] = 224,
    *,
    scale: Sequence[float] | None = None,
    ratio: Sequence[float] | None = None,
    hflip: float = 0.5,
    vflip: float = 0.0,
    color_jitter: float | Sequence[float] | None = 0.4,
    color_jitter_prob: float | None = None,
    force_color_jitter: bool = False,
    grayscale_prob: float | None = 0.0,
    gaussian_blur_prob: float | None = 0.0,
    auto_augment: str | None = "rand-m7-mstd0.5-inc1",
    interpolation: str = "random",
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
    re_prob: float = 0.0,
    re_mode: str = "const",
    re_count: int = 1,
    mixup: Mixup | None = None,
) -> Recipe:
    """timm's training transform, with the arguments of its create_transform.

    `interpolation` defaults to that of timm's train.py. As in timm, `auto_augment` turns the jitter off
    unless it is forced or the string holds "3a". The blur is Pillow's, where timm has torchvision's.
    """
    steps: list[Step] = [
        RandomResizedCrop(_sides(input_size), scale or _SCALE, ratio or _RATIO, interpolation)
    ]
    if hflip:
        steps.append(RandomHorizontalFlip(hflip))
    if vflip:
        steps.append(RandomVerticalFlip(vflip))
    if auto_augment:
        if auto_augment.startswith("augmix"):
            raise UnsupportedError(
                f"no recipe has AugMix, which auto_augment {auto_augment!r} asks for; give timm's own "
                "transform to the Dataset instead"
            )
        augment = RandAugment if auto_augment.startswith("rand") else AutoAugment
        steps.append(augment(auto_augment, interpolation, _fill(mean)))
    if color_jitter and (force_color_jitter or not auto_augment or "3a" in auto_augment):
        jitter = _jitter(color_jitter)
        steps.append(jitter if color_jitter_prob is None else RandomApply([jitter], color_jitter_prob))
    if grayscale_prob:
        steps.append(RandomApply([Grayscale()], grayscale_prob))
    if gaussian_blur_prob:
        steps.append(RandomApply([GaussianBlur()], gaussian_blur_prob))
    erasing = (
        Erasing(chance=re_prob, max_count=re_count, mode=re_mode.lower() or "const") if re_prob else None
    )
    return Recipe(steps, mixup=mixup, erasing=erasing, mean=mean, std=std)


def deit(
    size: int | Sequence[int] = 224,
    *,
    color_jitter: float | None = 0.3,
    auto_augment: str | None = "rand-m9-mstd0.5-inc1",
    interpolation: str = "bicubic",
    re_prob: float = 0.25,
    re_mode: str = "pixel",
    re_count: int = 1,
    mixup: Mixup | None = None,
) -> Recipe:
    """`timm` with DeiT's defaults. DeiT mixes in its training loop, so `mixup` is off."""
    return timm(
        size,
        color_jitter=color_jitter,
        auto_augment=auto_augment,
        interpolation=interpolation,
        re_prob=re_prob,
        re_mode=re_mode,
        re_count=re_count,
        mixup=mixup,
    )


def three_augment(
    size: int = 224, *, color_jitter: float | None = 0.3, src: bool = False, mixup: Mixup | None = None
) -> Recipe:
    """DeiT III's 3-Augment. `src` picks its simple random crop: a resize, then a crop padded by 4 pixels."""
    steps: list[Step]
    if src:
        steps = [Resize(size, "bicubic"), RandomCrop(size, padding=4, padding_mode="reflect")]
    else:
        steps = [RandomResizedCrop(size, interpolation="bicubic")]
    steps += [RandomHorizontalFlip(), RandomChoice([Grayscale(), Solarize(), GaussianBlur()])]
    if color_jitter:
        steps.append(_jitter(color_jitter))
    return Recipe(steps, mixup=mixup)


def swav(
    sizes: Sequence[int] = (224, 96),
    counts: Sequence[int] = (2, 6),
    min_scales: Sequence[float] = (0.14, 0.05),
    max_scales: Sequence[float] = (1.0, 0.14),
) -> Recipe:
    """SwAV's multi-crop: `counts[i]` views of `sizes[i]`. Red's std is 0.228, as in SwAV's code."""
    sizes, counts = as_tuple("sizes", sizes), as_tuple("counts", counts)
    min_scales, max_scales = as_tuple("min_scales", min_scales), as_tuple("max_scales", max_scales)
    if not len(sizes) == len(counts) == len(min_scales) == len(max_scales) or any(n < 0 for n in counts):
        raise InvalidArgumentError("each size needs a count of 0 or more, a min_scale and a max_scale")
    rest = [
        RandomHorizontalFlip(),
        RandomApply([ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
        RandomApply([Grayscale()], 0.2),
        RandomApply([GaussianBlur()], 0.5),
    ]
    views = [
        [RandomResizedCrop(size, (least, most)), *rest]
        for size, count, least, most in zip(sizes, counts, min_scales, max_scales, strict=True)
        for _ in range(count)
    ]
    return Recipe(views, std=(0.228, 0.224, 0.225))


def open_clip(
    size: int | Sequence[int] = 224,
    *,
    scale: Sequence[float] = (0.9, 1.0),
    color_jitter: float | Sequence[float] | None = None,
    color_jitter_prob: float | None = None,
    gray_scale_prob: float | None = None,
    interpolation: str = "bicubic",
    mean: Sequence[float] = _CLIP_MEAN,
    std: Sequence[float] = _CLIP_STD,
) -> Recipe:
    """open_clip's training transform, with the keywords of its --aug-cfg. It does not flip."""
    if bool(color_jitter) != bool(color_jitter_prob):
        raise InvalidArgumentError("`color_jitter` and `color_jitter_prob` need each other; give both")
    steps: list[Step] = [RandomResizedCrop(_sides(size), scale, interpolation=interpolation)]
    if color_jitter and color_jitter_prob:
        steps.append(RandomApply([_jitter(color_jitter)], color_jitter_prob))
    if gray_scale_prob:
        steps.append(RandomApply([Grayscale()], gray_scale_prob))
    return Recipe(steps, mean=mean, std=std)


def open_clip_eval(
    size: int | Sequence[int] = 224,
    *,
    resize_mode: str = "shortest",
    interpolation: str = "bicubic",
    mean: Sequence[float] = _CLIP_MEAN,
    std: Sequence[float] = _CLIP_STD,
) -> Recipe:
    """open_clip's evaluation transform. It resizes the "shortest" side and crops, or both with "squash"."""
    height, width = _sides(size)
    steps: list[Step]
    if resize_mode == "squash":
        steps = [ResizeTo((height, width), interpolation)]
    elif resize_mode == "shortest" and height == width:
        steps = [Resize(height, interpolation), CenterCrop(height)]
    else:
        raise UnsupportedError(
            f'no recipe has resize_mode {resize_mode!r} at the size {size}; give "squash", or "shortest" and '
            "a square size, or use a Python transform"
        )
    return Recipe(steps, evaluation=True, mean=mean, std=std)


def dino(
    global_size: int = 224,
    local_size: int = 96,
    local_count: int = 8,
    *,
    global_scale: Sequence[float] = (0.32, 1.0),
    local_scale: Sequence[float] = (0.05, 0.32),
    hflip: float = 0.5,
) -> Recipe:
    """DINOv2's two global views, and then its local ones."""
    if local_count < 0:
        raise InvalidArgumentError(f"local_count is {local_count}, but must be 0 or more")

    def view(size: int, scale: Sequence[float], blur_chance: float) -> list[Step]:
        return [
            RandomResizedCrop(size, scale, interpolation="bicubic"),
            RandomHorizontalFlip(hflip),
            RandomApply([ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            RandomApply([Grayscale()], 0.2),
            RandomApply([GaussianBlur(kernel_size=9)], blur_chance),
        ]

    # DINOv2's code names chances of 1 and 0.1 for the blur, but applies their complements.
    first = view(global_size, global_scale, 0)
    second = [*view(global_size, global_scale, 0.9), RandomApply([Solarize()], 0.2)]
    return Recipe([first, second, *[view(local_size, local_scale, 0.5)] * local_count])


def segmentation(
    size: int | Sequence[int] = 512,
    *,
    scale: Sequence[float] = (0.25, 1.0),
    hflip: float = 0.5,
    color_jitter: float | Sequence[float] | None = None,
    interpolation: str = "bilinear",
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> Recipe:
    """Images and their masks, with one crop and flip for both."""
    steps = [RandomResizedCrop(_sides(size), scale, interpolation=interpolation), RandomHorizontalFlip(hflip)]
    if color_jitter:
        steps.append(_jitter(color_jitter))
    return Recipe(steps, masks=True, mean=mean, std=std)


def clips(
    size: int | Sequence[int] = 384,
    *,
    frames: int = 3,
    max_gap: int = 5,
    scale: Sequence[float] = (0.36, 1.0),
    masks: bool = True,
) -> Recipe:
    """The augmentation of STCN's video stages: a crop, flip and colours for the clip, a warp for each frame.

    Choosing objects, and drawing again when a mask has none, needs a Python transform.
    """
    warp = RandomAffine(degrees=15, shear=10, interpolation="bicubic", fill=_fill(IMAGENET_MEAN))
    steps = [
        RandomResizedCrop(_sides(size), scale, interpolation="bicubic"),
        RandomHorizontalFlip(),
        ColorJitter(0.1, 0.03, 0.03),
        RandomApply([Grayscale()], 0.05),
        EachFrame([warp, ColorJitter(0.01, 0.01, 0.01)]),
    ]
    return Recipe(steps, masks=masks, clip=Clip(frames, max_gap=max_gap, reverse_chance=0.5))


def _fill(mean: Sequence[float]) -> Fill:
    return Fill([min(255, round(255 * float(channel))) for channel in mean])
