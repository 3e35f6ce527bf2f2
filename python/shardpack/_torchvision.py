"""Turns a transform of torchvision, timm or open_clip into the equal recipe.

None of them is imported here. A step is known by its class's module and name, so that a subclass, which
may do something else, is not mistaken for it.
"""

from __future__ import annotations

import contextlib
import copy
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _native, steps
from ._errors import InvalidArgumentError, UnsupportedError
from ._frozen import is_list
from ._recipe import Erasing, Recipe

_WITHOUT_CHANCE = (steps.Resize, steps.ResizeTo, steps.CenterCrop, steps.Grayscale)
_FLIPS = (steps.RandomHorizontalFlip, steps.RandomVerticalFlip)
_PADS = "a recipe pads only straight before a RandomCrop that has no padding of its own"
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def from_torchvision(transform: Callable[[Any], Any]) -> Recipe:
    """The recipe that equals a `Compose` of torchvision (v1 or v2), of timm or of open_clip.

    An UnsupportedError names the first step that no recipe step equals. If no step is random, the recipe is
    for evaluation, so that a Loader does not shuffle unless it is told to.
    """
    builder = _Builder()
    for step in _flattened(transform):
        with _naming(step):
            builder.add(step)
    try:
        recipe = builder.recipe()
        _native.check_recipe(recipe)
    except InvalidArgumentError as error:
        raise UnsupportedError(f"no recipe equals this transform: {error}") from None
    return recipe


_REMEDY = "change the transform, or give it to the Dataset as it is"


class _Unequal(Exception):
    """Says why a step has no equal."""


@contextlib.contextmanager
def _naming(step: object) -> Iterator[None]:
    try:
        yield
    except UnsupportedError:  # It names an inner step.
        raise
    except Exception as cause:  # Odd settings or another version's attributes can raise anything.
        shown = getattr(step, "__name__", type(step).__name__)
        raise UnsupportedError(f"no recipe equals the step {shown}: {cause}; {_REMEDY}") from None


def _require(holds: object, cause: str) -> None:
    if not holds:
        raise _Unequal(cause)


def _kind(step: object) -> str:
    """Such as "Resize" for torchvision's and torch's, and "timm.ToTensor"."""
    library, name = type(step).__module__.partition(".")[0], type(step).__name__
    return name if library in ("torch", "torchvision") else f"{library}.{name}"


def _flattened(transform: Any) -> Iterator[Any]:
    kind = _kind(transform)
    if kind in ("Compose", "Sequential"):
        for step in getattr(transform, "transforms", transform):
            yield from _flattened(step)
    elif kind not in ("Identity", "ToPureTensor"):
        yield transform


def _converts_to_rgb(step: Any) -> bool:
    if _kind(step) == "open_clip.MaybeConvertMode":
        return bool(step.mode == "RGB")
    function = getattr(step, "__module__", None), getattr(step, "__name__", None)
    return _kind(step) == "RGB" or function == ("open_clip.transform", "_convert_to_rgb")


class _Builder:
    """Follows the image through the steps. Its values are (level / 255 - mean) / std."""

    def __init__(self) -> None:
        self._steps: list[steps.Step] = []
        self._mean, self._std = [0.0] * 3, [1 / 255] * 3
        self._is_tensor = self._is_float = False
        self._channels = 3
        self._erasing: Erasing | None = None
        self._padding: Any = None  # A Pad that waits for its crop.

    def add(self, step: Any) -> None:
        kind = _kind(step)
        if _converts_to_rgb(step):
            self._channels = 3
            return
        if kind == "Grayscale":
            self._channels, step = step.num_output_channels, copy.copy(step)
            step.num_output_channels = 3
        _require(self._erasing is None, "a recipe erases last")
        if padding := self._padding:
            _require(kind == "RandomCrop" and not step.padding, _PADS)
            step, self._padding = copy.copy(step), None
            step.padding, step.padding_mode, step.fill = padding.padding, padding.padding_mode, padding.fill
        if kind == "Pad":
            self._padding = step
        elif kind == "ImageClassification":  # What the transforms() of torchvision's weights gives.
            _require(not self._is_tensor, "a recipe takes it only on Pillow images")
            self._steps += [
                _resize(step.resize_size, step.interpolation),
                steps.CenterCrop(_one(step.crop_size, "its crop is not square")),
            ]
            self._convert("torch.float32", scales=True)
            self._normalize(_three(step.mean), _three(step.std))
        elif kind == "ToDtype" and not self._is_tensor:
            pass  # It leaves a Pillow image as it is.
        elif kind in ("PILToTensor", "ToImage", "timm.MaybePILToTensor", "timm.ToNumpy"):
            self._is_tensor = True
        elif kind in ("ToTensor", "timm.MaybeToTensor"):
            if not self._is_tensor:
                self._convert("torch.float32", scales=True)
        elif kind == "open_clip.MaybeToTensor":
            self._convert("torch.float32", scales=True)
        elif kind in ("ToDtype", "ConvertImageDtype", "timm.ToTensor"):
            self._convert(str(step.dtype), scales=getattr(step, "scale", kind == "ConvertImageDtype"))
        elif kind == "Normalize":
            self._normalize(_three(step.mean), _three(step.std))
        elif kind in ("RandomErasing", "timm.RandomErasing"):
            _require(self._is_float, "a recipe erases floats")
            self._erasing = _erasing(step) if kind == "RandomErasing" else _timm_erasing(step)
        else:
            self._steps.append(equal := _step(step, self._is_tensor))
            _require(
                not self._is_float or isinstance(equal, _FLIPS),
                "a recipe works on whole levels, before they become floats",
            )

    def recipe(self) -> Recipe:
        if self._padding is not None:
            raise UnsupportedError(f"no recipe equals the step Pad: {_PADS}; {_REMEDY}")
        evaluation = self._erasing is None and all(isinstance(step, _WITHOUT_CHANCE) for step in self._steps)
        return Recipe(
            self._steps,
            evaluation=evaluation,
            erasing=self._erasing,
            mean=self._mean,
            std=self._std,
            channels=self._channels,
        )

    def _convert(self, dtype: str, scales: bool) -> None:
        is_float = dtype.startswith(("torch.float", "torch.bfloat"))
        _require(
            is_float or (dtype == "torch.uint8" and not self._is_float), f"a recipe gives no {dtype} here"
        )
        if is_float and scales and not self._is_float:
            self._std = [1.0] * 3
        self._is_tensor, self._is_float = True, is_float

    def _normalize(self, means: list[float], stds: list[float]) -> None:
        self._mean = [old + new * std for old, new, std in zip(self._mean, means, self._std, strict=True)]
        self._std = [old * new for old, new in zip(self._std, stds, strict=True)]


def _three(values: Any) -> list[Any]:
    listed = values.reshape(-1).tolist() if hasattr(values, "tolist") else values
    listed = list(listed) if is_list(listed) else [listed]
    _require(len(listed) in (1, 3), "a recipe's images have three channels")
    return listed * (3 // len(listed))


def _interpolation(mode: Any) -> str:
    if is_list(mode):
        _require(
            sorted(map(_interpolation, mode)) == ["bicubic", "bilinear"],
            "a recipe chooses only between bilinear and bicubic",
        )
        return "random"
    name = _PILLOW_FILTERS.get(mode, getattr(mode, "value", mode))
    _require(name in _PILLOW_FILTERS.values(), f"a recipe has no interpolation {name}")
    return str(name)


def _fill(fill: Any) -> list[int]:
    _require(not isinstance(fill, dict), "a recipe has one fill for all images")
    return [int(level) for level in _three(fill or 0)]


def _one(values: Any, cause: str) -> Any:
    distinct = set(values) if is_list(values) else {values}
    _require(len(distinct) == 1, cause)
    return distinct.pop()


def _amount(span: Any, centre: float) -> float:
    """ColorJitter keeps each amount as a range."""
    if span is None:
        return 0
    amount = round(span[1] - centre, 12)
    least = max(0, 1 - amount) if centre else -amount
    _require(
        math.isclose(span[0], least, abs_tol=1e-9), f"the range {tuple(span)} is not centred on {centre}"
    )
    return float(amount)


def _resize(size: Any, interpolation: Any) -> steps.Step:
    sides = list(size) if is_list(size) else [size]
    if len(sides) == 1:
        return steps.Resize(sides[0], _interpolation(interpolation))
    return steps.ResizeTo(sides, _interpolation(interpolation))


def _step(step: Any, on_tensor: bool) -> steps.Step:
    def nested(transform: Any) -> list[steps.Step]:
        equals = []
        for each in itertools.filterfalse(_converts_to_rgb, _flattened(transform)):
            with _naming(each):
                equals.append(_step(each, on_tensor))
        return equals

    _require(not on_tensor or getattr(step, "antialias", True), "a recipe always antialiases")
    _require(
        not on_tensor or getattr(getattr(step, "interpolation", None), "value", None) != "nearest",
        "a recipe has Pillow's nearest neighbour, which differs from torch's",
    )
    match _kind(step):
        case "RandomResizedCrop" | "timm.RandomResizedCropAndInterpolation":
            return steps.RandomResizedCrop(
                step.size, step.scale, step.ratio, _interpolation(step.interpolation)
            )
        case "Resize":
            _require(step.max_size is None, "a recipe has no max_size")
            return _resize(step.size, step.interpolation)
        case "CenterCrop":
            return steps.CenterCrop(step.size)
        case "RandomCrop":
            _require(
                step.padding_mode in ("constant", "reflect"), f"a recipe has no padding {step.padding_mode}"
            )
            padding = _one(step.padding or 0, "a recipe pads all sides alike")
            return steps.RandomCrop(step.size, padding, padding_mode=step.padding_mode, fill=_fill(step.fill))
        case "RandomHorizontalFlip":
            return steps.RandomHorizontalFlip(step.p)
        case "RandomVerticalFlip":
            return steps.RandomVerticalFlip(step.p)
        case "RandomAffine" | "RandomRotation" | "AutoAugment" | "TrivialAugmentWide":
            _require(not on_tensor, "a recipe warps as Pillow does, which differs at the edges")
            return _warp(step)
        case "ColorJitter":
            factors = (_amount(span, 1) for span in (step.brightness, step.contrast, step.saturation))
            return steps.ColorJitter(*factors, hue=_amount(step.hue, 0))  # type: ignore[misc]
        case "Grayscale":
            _require(step.num_output_channels == 3, "a recipe's images all have the same channels")
            return steps.Grayscale()
        case "RandomGrayscale":
            return steps.RandomApply([steps.Grayscale()], step.p)
        case "open_clip.color_jitter" | "open_clip.gray_scale":
            return steps.RandomApply(nested(step.transf), step.p)
        case "RandomSolarize":
            return steps.RandomApply([steps.Solarize(math.ceil(step.threshold))], step.p)
        case "RandomApply":
            return steps.RandomApply([each for part in step.transforms for each in nested(part)], step.p)
        case "RandomChoice":
            _one(step.p or 1, "a recipe's choices have no weights")
            options = (nested(part) for part in step.transforms)
            return steps.RandomChoice(
                [each[0] if len(each) == 1 else steps.RandomApply(each, 1) for each in options]
            )
        case "timm.RandAugment":
            return _rand_augment(step)
        case "timm.AutoAugment":
            return _auto_augment(step)
        case "GaussianBlur":
            side = _one(step.kernel_size, "its kernel is not square")
            return steps.GaussianBlur(step.sigma, kernel_size=side)
        case "RandAugment":
            raise _Unequal("a recipe has timm's RandAugment, which differs from torchvision's")
    raise _Unequal("it is none of the steps that recipes have")


def _warp(step: Any) -> steps.Step:
    style: dict[str, Any] = {"interpolation": _interpolation(step.interpolation), "fill": _fill(step.fill)}
    if _kind(step) == "AutoAugment":
        return steps.AutoAugment(step.policy, **style)
    if _kind(step) == "TrivialAugmentWide":
        _require(step.num_magnitude_bins == 31, "a recipe's has 31 magnitudes")
        return steps.TrivialAugmentWide(**style)
    _require(
        step.center is None and not getattr(step, "expand", False),
        "a recipe warps about the centre, and keeps the size",
    )
    if _kind(step) == "RandomRotation":  # It turns the other way.
        return steps.RandomAffine((-step.degrees[1], -step.degrees[0]), **style)
    shear = step.shear or (0, 0)
    _require(not any(shear[2:]), "a recipe shears only along x")
    return steps.RandomAffine(
        step.degrees, step.translate or (0, 0), step.scale or (1, 1), shear[:2], **style
    )


def _timm_operations(operations: Iterable[Any]) -> list[object]:
    """timm does not keep its config string, so we look for the one that makes the same operations."""
    return [
        (
            op.name,
            op.prob,
            op.magnitude,
            op.magnitude_std,
            op.magnitude_max,
            op.hparams.get("translate_pct", 0.45),
        )
        for op in operations
    ]


def _timm_style(operation: Any) -> tuple[str, list[int]]:
    return _interpolation(operation.kwargs["resample"]), _fill(operation.kwargs["fillcolor"])


def _auto_augment(step: Any) -> steps.Step:
    first = step.policy[0][0]
    noise = f"-mstd{first.magnitude_std}" * bool(first.magnitude_std)
    make = sys.modules[type(step).__module__].auto_augment_transform
    for name in ("original", "originalr", "v0", "v0r", "3a"):
        made = make(name + noise, {"img_mean": None})
        if list(map(_timm_operations, made.policy)) == list(map(_timm_operations, step.policy)):
            return steps.AutoAugment(name + noise, *_timm_style(first))
    raise _Unequal("its operations are those of no config string")


def _rand_augment(step: Any) -> steps.Step:
    def describe(policy: Any) -> object:
        weights = None if policy.choice_weights is None else list(policy.choice_weights)
        return weights, _timm_operations(policy.ops)

    first = step.ops[0]
    config = f"rand-m{first.magnitude:.0f}-n{step.num_layers}-p{first.prob}"
    config += f"-mstd{min(first.magnitude_std, 101)}" * bool(first.magnitude_std)
    config += f"-mmax{first.magnitude_max}" * bool(first.magnitude_max)
    make = sys.modules[type(step).__module__].rand_augment_transform
    for choices in ("", "-inc1", "-t3a", "-t3aw", "-tweights"):
        if describe(make(config + choices, {"img_mean": None})) == describe(step):
            return steps.RandAugment(config + choices, *_timm_style(first))
    raise _Unequal("its operations are those of no config string")


def _erasing(step: Any) -> Erasing:
    is_noise = step.value in ("random", None)
    _require(
        is_noise or _one(step.value, "a recipe erases with 0 or noise") == 0,
        "a recipe erases with 0 or noise",
    )
    return Erasing(chance=step.p, mode="pixel" if is_noise else "const", area=step.scale, ratio=step.ratio)


def _timm_erasing(step: Any) -> Erasing:
    _require(step.min_count == 1, "a recipe's count of boxes starts at 1")
    return Erasing(
        chance=step.probability,
        max_count=step.max_count,
        mode=step.mode or "const",
        area=(step.min_area, step.max_area),
        ratio=[math.exp(end) for end in step.log_aspect_ratio],
    )
