"""The distributions of the random parameters, against samples from torchvision and timm."""

import collections
import functools
import math
import random

import numpy as np
import pytest
import torch
from augment_support import (
    BICUBIC,
    BILINEAR,
    COLOR,
    FILL,
    NEAREST,
    PILLOW_FILTERS,
    RANDOM,
    noise,
    rand_augment,
    recording,
    start_probe,
)
from PIL import Image
from timm.data.auto_augment import auto_augment_transform
from timm.data.transforms import RandomResizedCropAndInterpolation
from torchvision import transforms
from torchvision.transforms import functional

COUNT = 10000


@pytest.fixture(scope="module")
def probe():
    with start_probe() as started:
        yield started


@pytest.fixture(autouse=True)
def _seeds():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


# Either test takes two samples of one distribution for different about once in 100,000 times.
def same_numbers(ours, theirs):
    """Kolmogorov-Smirnov. With COUNT of each, it allows shares to differ by 0.035."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    both = np.concatenate([ours, theirs])
    gap = np.searchsorted(ours, both, "right") / len(ours) - np.searchsorted(theirs, both, "right") / len(
        theirs
    )
    return np.abs(gap).max() < 2.47 * math.sqrt(1 / len(ours) + 1 / len(theirs))


def same_categories(ours, theirs):
    """Chi-square, for samples of one size, with the Wilson-Hilferty bound."""
    ours, theirs = collections.Counter(ours), collections.Counter(theirs)
    assert ours.total() == theirs.total()
    both = ours + theirs
    statistic = sum((ours[key] - theirs[key]) ** 2 / count for key, count in both.items())
    freedom = max(1, len(both) - 1)
    spread = 2 / (9 * freedom)
    # Among many categories, the statistic would miss one that only one side has.
    one_sided = any(count >= 18 and count in (ours[key], theirs[key]) for key, count in both.items())
    return not one_sided and statistic < freedom * (1 - spread + 4.27 * math.sqrt(spread)) ** 3


def assert_same_columns(ours, theirs, context=None):
    for column, pair in enumerate(zip(np.transpose(ours), np.transpose(theirs), strict=True)):
        assert same_numbers(*pair), (context, column)


def assert_same_range(ours, theirs):
    """For uniform distributions, whose ends the samples pin down far better than their shapes."""
    assert same_numbers(ours, theirs)
    assert [min(ours), max(ours)] == pytest.approx([min(theirs), max(theirs)], abs=0.002 * np.ptp(theirs))


def names(operations):
    return tuple(operation[0] for operation in operations)


def test_the_statistics_notice_small_errors():
    assert not same_numbers(np.random.uniform(0, 1, COUNT), np.random.uniform(0, 1.05, COUNT))
    assert not same_categories(np.random.rand(COUNT) < 0.5, np.random.rand(COUNT) < 0.55)


@pytest.mark.parametrize(
    ("size", "scale", "ratio"),
    [
        ((500, 375), (0.08, 1), (3 / 4, 4 / 3)),
        ((333, 500), (0.05, 0.14), (0.5, 3)),
        ((9, 7), (0.08, 1), (3 / 4, 4 / 3)),
        # These often need the fallback, in its wide, tall and whole forms.
        ((901, 150), (0.14, 1), (3 / 4, 4 / 3)),
        ((101, 400), (0.25, 1), (3 / 4, 4 / 3)),
        ((200, 200), (0.95, 1), (0.5, 2)),
    ],
)
def test_crop_boxes(probe, size, scale, ratio):
    draws = probe.draw(size, [("RandomResizedCrop", (224, 224), scale, ratio, BILINEAR)], COUNT)
    ours = [first[1:] if first[0] == "crop" else (0, 0, *size) for first, *_ in draws]

    def features(boxes):
        x, y, width, height = np.transpose(boxes)
        return np.transpose([x, y, width, height, width * height, width / height, x + width, y + height])

    image = Image.new("L", size)
    for peer, count in ((RandomResizedCropAndInterpolation, COUNT), (transforms.RandomResizedCrop, 1500)):
        boxes = (peer.get_params(image, scale, ratio) for _ in range(count))
        theirs = [(x, y, width, height) for y, x, height, width in boxes]
        assert_same_columns(features(ours), features(theirs), peer)


def test_random_interpolation(probe, monkeypatch):
    monkeypatch.setattr(functional, "resized_crop", lambda *arguments: arguments[-1].value)
    peer, image = RandomResizedCropAndInterpolation(8, interpolation="random"), Image.new("L", (99, 99))
    theirs = [peer(image) for _ in range(COUNT)]
    for step in [
        ("RandomResizedCrop", (8, 8), (0.08, 1), (0.75, 1.33), RANDOM),
        ("ResizeTo", (8, 8), RANDOM),
    ]:
        ours = [PILLOW_FILTERS[draw[-1][-1]].name.lower() for draw in probe.draw((99, 99), [step], COUNT)]
        assert same_categories(ours, theirs)


MIRROR, FLIP = transforms.RandomHorizontalFlip, transforms.RandomVerticalFlip
FEW_OUTCOMES = {
    "flips": (
        [("RandomHorizontalFlip", 0.5), ("RandomVerticalFlip", 0.2)],
        [MIRROR(0.5), FLIP(0.2)],
    ),
    "apply": (
        [("RandomApply", [("Grayscale",), ("RandomHorizontalFlip", 0.3)], 0.8)],
        [transforms.RandomApply([transforms.Grayscale(3), MIRROR(0.3)], 0.8)],
    ),
    "choice": (
        [("RandomChoice", [("Grayscale",), ("Solarize", 128), ("EachFrame", [("RandomVerticalFlip", 0.5)])])],
        [transforms.RandomChoice([transforms.Grayscale(3), transforms.RandomSolarize(128, 1), FLIP()])],
    ),
    **{
        f"crop {size} {padding} {mode}": (
            [("RandomCrop", size, padding, reflect, FILL)],
            [transforms.RandomCrop(size, padding, pad_if_needed=True, fill=COLOR, padding_mode=mode)],
        )
        for size, padding in [((3, 4), 0), ((5, 6), 2), ((9, 11), 1)]
        for reflect, mode in enumerate(["constant", "reflect"])
    },
}


@pytest.mark.parametrize("case", FEW_OUTCOMES)
def test_steps_with_few_outcomes_give_torchvisions_images_as_often(probe, case):
    steps, peers = FEW_OUTCOMES[case]
    image, count = noise((6, 5)), 2000 if case.startswith("crop") else COUNT
    if not case.startswith("crop"):
        steps = [*steps, ("CenterCrop", (5, 6), FILL)]
    draws = probe.draw(image.size, steps, count)
    outcomes = {draw: probe.apply(image, *draw).tobytes() for draw in set(draws)}
    peer = transforms.Compose(peers)
    theirs = [peer(image).tobytes() for _ in range(count)]
    assert set(outcomes.values()) == set(theirs)
    assert same_categories([outcomes[draw] for draw in draws], theirs)


@pytest.mark.parametrize("spreads", [(0.8, 0.8, 0.8, 0.2), (0.1, 1.5, 0.03, 0), (0, 0.4, 0, 0.5)])
def test_jitter_factors_and_order(probe, spreads, monkeypatch):
    kinds = {"brightness": "brightness", "contrast": "contrast", "saturation": "color", "hue": "hue"}
    for name, kind in kinds.items():
        monkeypatch.setattr(functional, f"adjust_{name}", lambda done, by, kind=kind: (*done, (kind, by)))
    peer = transforms.ColorJitter(*spreads)
    theirs = [peer(()) for _ in range(COUNT)]
    ours = probe.draw_keeping_size((8, 8), ("ColorJitter", spreads), COUNT)
    assert same_categories(map(names, ours), map(names, theirs))
    for kind in names(theirs[0]):
        assert_same_range([dict(draw)[kind] for draw in ours], [dict(draw)[kind] for draw in theirs])
    # Their sums show whether the factors are independent.
    assert same_numbers(*([sum(dict(draw).values()) for draw in draws] for draws in (ours, theirs)))


def test_affine_parameters(probe):
    size, ranges = (300, 200), ((-20, 35), (0.1, 0.3), (0.8, 1.5), (-10, 5))
    centre = np.divide(size, 2)

    def parameters(matrix):
        matrix = np.reshape(matrix, (2, 3))
        forward = np.linalg.inv(matrix[:, :2])
        shift = np.round(forward @ (centre - matrix[:, 2]) - centre, 6)
        (a, b), (c, d) = forward
        return math.atan2(c, a), math.hypot(a, c), (a * b + c * d) / (a * a + c * c), *shift

    draws = probe.draw_keeping_size(size, ("RandomAffine", ranges, BICUBIC, FILL), COUNT)
    ours = [parameters(warp[1:7]) for (warp,) in draws]
    drawn = (transforms.RandomAffine.get_params(*ranges, size) for _ in range(COUNT))
    theirs = [parameters(functional._get_inverse_affine_matrix(centre, *draw)) for draw in drawn]
    for pair in zip(np.transpose(ours), np.transpose(theirs), strict=True):
        assert_same_range(*pair)


def test_blur_radius(probe):
    ours = [
        radius for ((_, radius),) in probe.draw_keeping_size((8, 8), ("GaussianBlur", (0.1, 2), 0), COUNT)
    ]
    assert_same_range(ours, [transforms.GaussianBlur.get_params(0.1, 2) for _ in range(COUNT)])
    cut = probe.draw_keeping_size((8, 8), ("GaussianBlur", (0.1, 2), 9), COUNT)
    assert cut == [(("blur", sigma, 9),) for sigma in ours]


def describe(operation):
    """Which of RandAugment's choices an operation is, and its signed amount."""
    if operation[0] != "warp":
        return operation
    _, _, xy, x0, yx, _, y0, *_ = operation
    if xy and yx:
        return "rotate", xy
    return next(
        pair for pair in [("shear x", xy), ("shear y", yx), ("move x", x0), ("move y", y0)] if pair[1]
    )


@pytest.mark.parametrize(
    "config",
    [
        "rand",
        "rand-m7-mstd0.5-inc1",
        "rand-m9-mstd2-n3-p0.8",
        "rand-m8-mstd101-inc1-p1.5",
        "rand-m6-mstd100-mmax0-n4",
        "rand-m3-m12-mstd3-mstd0-mmax15-mmax5-inc1-",
        "rand-m6-mstd3-n1-p1-t3a-tweights",
        "rand-m6-mstd1-n3-t3aw",
        "rand-m6-mstd1-n5-p1-tweights",
    ],
)
def test_rand_augment_choices_magnitudes_and_signs(probe, config):
    size = (224, 160)
    peer = recording(rand_augment(config), size)
    theirs = [peer(()) for _ in range(COUNT)]
    assert_same_draws(probe.draw_keeping_size(size, ("RandAugment", config, RANDOM, FILL), COUNT), theirs)


@pytest.mark.parametrize("config", ["original", "originalr-mstd0.5", "v0-mstd3", "v0r", "3a"])
def test_timms_auto_augment_choices_magnitudes_and_signs(probe, config):
    size = (224, 160)
    peer = recording(auto_augment_transform(config, {"img_mean": COLOR}), size)
    theirs = [peer(()) for _ in range(COUNT)]
    assert_same_draws(probe.draw_keeping_size(size, ("AutoAugment", config, RANDOM, FILL), COUNT), theirs)


@pytest.mark.parametrize("policy", [*transforms.AutoAugmentPolicy, None])
def test_torchvisions_policies_give_its_very_images_as_often(probe, policy):
    image, count = noise((35, 27), least=20, most=240), 20_000
    if policy is None:
        step, peer = ("TrivialAugmentWide", NEAREST, FILL), transforms.TrivialAugmentWide(fill=COLOR)
    else:
        step, peer = ("AutoAugment", policy.value, NEAREST, FILL), transforms.AutoAugment(policy, fill=COLOR)
    peer._augmentation_space = functools.cache(peer._augmentation_space)
    draws = probe.draw_keeping_size(image.size, step, count)
    outcomes = {draw: probe.apply(image, *draw).tobytes() for draw in set(draws)}
    theirs = [peer(image).tobytes() for _ in range(count)]
    assert set(outcomes.values()) == set(theirs)
    assert same_categories([outcomes[draw] for draw in draws], theirs)


def assert_same_draws(ours, theirs):
    def summarise(draws):
        described = [list(map(describe, draw)) for draw in draws]
        amounts = collections.defaultdict(list)
        for draw in described:
            for name, amount in draw:
                amounts[name].append(amount)
        amounts["filter"] = [0, *(op[7] for draw in draws for op in draw if op[0] == "warp")]
        chosen = list(map(names, described))
        return amounts, [(len(draw), len(set(draw)), draw[:1], draw[-1:]) for draw in chosen]

    (our_amounts, our_choices), (their_amounts, their_choices) = summarise(ours), summarise(theirs)
    for pair in zip(zip(*our_choices, strict=True), zip(*their_choices, strict=True), strict=True):
        assert same_categories(*pair)
    assert our_amounts.keys() == their_amounts.keys()
    for name, amounts in our_amounts.items():
        assert same_numbers(amounts, their_amounts[name]), name
        assert same_numbers(np.abs(amounts), np.abs(their_amounts[name])), name
