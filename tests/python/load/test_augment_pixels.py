"""Each operation against Pillow, torchvision or timm with the same parameters."""

import itertools
import random

import numpy as np
import pytest
from augment_support import (
    BICUBIC,
    BILINEAR,
    COLOR,
    FILL,
    MASK_FILL,
    PILLOW_FILTERS,
    noise,
    rand_augment,
    recording,
    start_probe,
)
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from timm.data import auto_augment
from torchvision import transforms
from torchvision.transforms import functional

SIZES = [(1, 1), (1, 37), (41, 1), (2, 2), (3, 3), (5, 64), (67, 45), (1031, 7)]
NEAREST = Image.Resampling.NEAREST


@pytest.fixture(scope="module")
def probe():
    with start_probe() as started:
        yield started


@pytest.fixture(scope="module", params=["generated", "real"])
def pictures(request):
    if request.param == "real":
        paths = sorted((request.getfixturevalue("real_data") / "imagenet").glob("*/*"))[::60]
        assert paths
        return [Image.open(path).convert("RGB").resize((224, 201)) for path in paths]
    board = Image.fromarray((np.indices((33, 35)).sum(axis=0) % 2 * 255).astype(np.uint8)).convert("RGB")
    smooth = noise((6, 5), least=30, most=200).resize((131, 97), Image.Resampling.BICUBIC)
    return [*map(noise, SIZES), board, smooth, Image.new("RGB", (30, 21), (255, 7, 130))]


def assert_close(ours, theirs, levels=0, context=None):
    assert (ours.mode, ours.size) == (theirs.mode, theirs.size), context
    assert np.abs(np.asarray(ours, np.int16) - np.asarray(theirs)).max() <= levels, (ours.size, context)


def mask_like(image):
    return noise(image.size, most=254, channels=())


FACTORS = [0, 0.1, 0.37, 0.999, 1.2, 1.63, 1.9, 256]
RADII = [0.01, 0.1, 0.5, 1, 1.41, 2**0.5, 1.42, 1.77, 2, 2.5, 7.3, 100]
ADJUSTMENTS = {
    "brightness": (functional.adjust_brightness, FACTORS),
    "contrast": (functional.adjust_contrast, FACTORS),
    "color": (functional.adjust_saturation, FACTORS),
    "sharpness": (lambda image, factor: ImageEnhance.Sharpness(image).enhance(factor), FACTORS),
    "hue": (functional.adjust_hue, [-0.5, -0.2, -0.003, 0, 0.05, 0.5]),
    "grayscale": (lambda image, _: functional.rgb_to_grayscale(image, 3), [0]),
    "invert": (lambda image, _: ImageOps.invert(image), [0]),
    "auto_contrast": (lambda image, _: ImageOps.autocontrast(image), [0]),
    "equalize": (lambda image, _: ImageOps.equalize(image), [0]),
    "posterize": (ImageOps.posterize, range(-1, 9)),
    "solarize": (ImageOps.solarize, [0, 1, 77, 128, 129, 255, 256]),
    "solarize_add": (auto_augment.solarize_add, [0, 1, 77, 128]),
    "gaussian_blur": (lambda image, radius: image.filter(ImageFilter.GaussianBlur(radius)), RADII),
}


@pytest.mark.parametrize("kind", ADJUSTMENTS)
def test_adjustments_equal_pillows(probe, pictures, kind):
    adjust, amounts = ADJUSTMENTS[kind]
    for image, amount in itertools.product(pictures, amounts):
        assert_close(probe.apply(image, (kind, amount)), adjust(image, amount), context=amount)
    mask = mask_like(pictures[-1])
    assert_close(probe.apply(mask, (kind, amounts[0])), mask)


def test_blur_equals_pillows_at_any_radius(probe):
    image = noise((31, 23))
    for radius in np.random.default_rng(0).uniform(0.1, 4, 500).tolist():
        expected = image.filter(ImageFilter.GaussianBlur(radius))
        assert_close(probe.apply(image, ("gaussian_blur", radius)), expected, context=radius)


def test_blur_with_a_kernel_is_within_a_level_of_torchvisions(probe, pictures):
    for image, sigma, kernel in itertools.product(pictures, [0.1, 0.5, 1.3, 2, 9], [1, 3, 9, 23]):
        ours = probe.apply(image, ("blur", sigma, kernel))
        if min(image.size) > kernel // 2:  # torchvision refuses others.
            theirs = functional.gaussian_blur(image, kernel, sigma)
            assert_close(ours, theirs, 1, (sigma, kernel))
            assert np.mean(np.asarray(ours) != theirs) < 0.01 or len(image.getcolors(1 << 20)) == 2


def test_hue_of_every_colour(probe):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(16, 1024, 1024, 4)[..., :3]
    for part, turn in zip(colours, np.linspace(-0.5, 0.5, 16).tolist(), strict=True):
        image = Image.fromarray(part)
        assert_close(probe.apply(image, ("hue", turn)), functional.adjust_hue(image, turn), context=turn)


def matrices(size):
    width, height = size
    generator = random.Random(width)
    # The first ones put pixel centres exactly on the source's edges.
    yield from [(1, 0, 0.5, 0, 1, -0.5), (1, 0.2, 0, 0, 1, 0), (1, 0, 0, -0.2, 1, 0), (2, 0, -1, 0, 2, -1)]
    yield from [(-1, 0, width - 0.5, 0, -1, height + 0.5), (0, 1, 0, 1, 0, 0), (1, 0, 2, 0, 1, -1)]
    yield from [(1, 0, 0.3, 0, 1, 0), (1, 0, 0, 0, 1, -0.3), (1, 0, 0.3, 0, 1, 0.3), (1, 0, 1e6, 0, 1, 0)]
    yield from [(0.7, 0, 0.1, 0, 1.1, 0.2), (0.001, 0, 0.3, 0, 0.001, 0.3), (0.9, 4e4, -2e4, 0.001, 1, 0)]
    for _ in range(8):
        angle, shear = generator.uniform(-180, 180), generator.uniform(-30, 30)
        centre, scale = [width / 2, height / 2], generator.uniform(0.5, 2)
        yield functional._get_inverse_affine_matrix(centre, angle, [1, 0], scale, [shear, 0])


@pytest.mark.parametrize("interpolation", [BILINEAR, BICUBIC])
def test_warps_are_within_a_level_of_pillows(probe, pictures, interpolation):
    differences = []
    for image in pictures:
        for matrix in matrices(image.size):
            ours = probe.apply(image, ("warp", *matrix, interpolation, FILL))
            resample = PILLOW_FILTERS[interpolation]
            theirs = image.transform(image.size, Image.AFFINE, matrix, resample, fillcolor=COLOR)
            assert_close(ours, theirs, 1, matrix)
            differences.append(np.ravel(np.asarray(ours) != np.asarray(theirs)))
    # Rounding to the nearest level instead of down would change half of them.
    assert np.concatenate(differences).mean() < 0.02


def test_warps_stay_precise_far_from_the_origin(probe):
    image, matrix = noise((60000, 3)), (0.9999, 0.3, 0.123, 1e-5, 1, 0)
    theirs = image.transform(image.size, Image.AFFINE, matrix, Image.BICUBIC, fillcolor=COLOR)
    assert_close(probe.apply(image, ("warp", *matrix, BICUBIC, FILL)), theirs, 1)


def test_masks_and_images_warp_as_by_pillows_nearest(probe):
    for size in [*SIZES, (384, 300), (40000, 2)]:
        mask = mask_like(noise(size))
        for matrix in matrices(size):
            theirs = mask.transform(size, Image.AFFINE, matrix, NEAREST, fillcolor=MASK_FILL)
            assert_close(probe.apply(mask, ("warp", *matrix, BICUBIC, FILL)), theirs, context=matrix)
            theirs = (image := noise(size)).transform(size, Image.AFFINE, matrix, NEAREST, fillcolor=FILL[:3])
            assert_close(
                probe.apply(image, ("warp", *matrix, PILLOW_FILTERS.index(NEAREST), FILL)),
                theirs,
                context=matrix,
            )


def test_resizes_crops_and_flips_equal_pillows(probe, pictures):
    for image in [*pictures, *map(mask_like, pictures)]:
        assert_close(probe.apply(image, ("mirror",)), ImageOps.mirror(image))
        assert_close(probe.apply(image, ("flip",)), ImageOps.flip(image))
        for size, interpolation in itertools.product([(1, 1), (14, 90), (96, 30), (335, 7)], range(4)):
            resized = image.resize(size, NEAREST if image.mode == "L" else PILLOW_FILTERS[interpolation])
            resize = ("resize", size, interpolation)
            assert_close(probe.apply(image, resize), resized, context=size)
            x, y, width, height = size[0] // 3, size[1] // 4, (size[0] + 1) // 2, (size[1] + 1) // 2
            crop, cropped = ("crop", x, y, width, height), resized.crop((x, y, x + width, y + height))
            assert_close(probe.apply(resized, crop), cropped, context=size)
            assert_close(probe.apply(image, resize, crop), cropped, context=size)


def test_padding_equals_torchvisions(probe, pictures):
    for image, sides in itertools.product(
        [*pictures, *map(mask_like, pictures)], [(4, 4, 4, 4), (0, 9, 70, 1)]
    ):
        fill = MASK_FILL if image.mode == "L" else COLOR
        for reflect, mode in enumerate(["constant", "reflect"]):
            theirs = functional.pad(image, list(sides), fill, mode)
            assert_close(probe.apply(image, ("pad", sides, reflect, FILL)), theirs, context=mode)


def test_steps_that_draw_nothing_equal_torchvisions(probe, pictures):
    cases = [
        ([("CenterCrop", (20, 34), (0, 0, 0, 0))], [transforms.CenterCrop((20, 34))]),
        ([("ResizeTo", (20, 34), BICUBIC)], [transforms.Resize((20, 34), Image.BICUBIC)]),
        (
            [("Resize", 37, BILINEAR), ("CenterCrop", (32, 40), (0, 0, 0, 0)), ("Grayscale",)],
            [transforms.Resize(37), transforms.CenterCrop((32, 40)), transforms.Grayscale(3)],
        ),
        (
            [("Solarize", 99), ("CenterCrop", (9, 9), (0, 0, 0, 0))],
            [transforms.RandomSolarize(99, p=1), transforms.CenterCrop(9)],
        ),
    ]
    for image, (steps, theirs) in itertools.product(pictures, cases):
        (operations,) = probe.draw(image.size, steps)
        assert_close(probe.apply(image, *operations), transforms.Compose(theirs)(image), context=steps)


def test_random_affine_has_torchvisions_matrix(probe):
    generator = random.Random(0)
    for _ in range(100):
        size = (generator.randint(2, 999), generator.randint(2, 999))
        angle, scale, shear = (
            generator.uniform(-360, 360),
            generator.uniform(0.1, 3),
            generator.uniform(-89, 89),
        )
        translate = (1.2 / size[0], 1.2 / size[1])
        step = ("RandomAffine", (angle, angle), translate, (scale, scale), (shear, shear), BICUBIC, FILL)
        centre = [size[0] * 0.5, size[1] * 0.5]
        theirs = {
            (
                (
                    "warp",
                    *functional._get_inverse_affine_matrix(centre, angle, shift, scale, [shear, 0]),
                    1,
                    *FILL,
                ),
            )
            for shift in itertools.product([-1, 0, 1], repeat=2)
        }
        assert set(probe.draw_keeping_size(size, step, 150)) == theirs


def both_signs(op, subject, monkeypatch):
    for draw in (0.25, 0.75):
        monkeypatch.setattr(random, "random", lambda draw=draw: draw)
        yield op(subject)


@pytest.mark.parametrize("variant", ["", "-inc1", "-mmax30", "-mmax30-inc1", "-mmax30-t3a", "-t3aw"])
def test_rand_augment_has_exactly_timms_parameters(probe, variant, monkeypatch):
    size = (224, 201)
    for magnitude in [*range(11), 13, 25, 40]:
        config = f"rand-n1-p1-m{magnitude}{variant}"
        ops = recording(rand_augment(config, BICUBIC), size).ops
        theirs = {operations for op in ops for operations in both_signs(op, (), monkeypatch)}
        ours = probe.draw_keeping_size(size, ("RandAugment", config, BICUBIC, FILL), 700)
        assert set(ours) == theirs, config


@pytest.mark.parametrize("config", ["m2", "m7-inc1", "m9-inc1", "m10", "m25-mmax30-inc1", "m6-t3a"])
def test_rand_augment_operations_equal_timms(probe, pictures, config, monkeypatch):
    for image, interpolation in zip(pictures, itertools.cycle([BILINEAR, BICUBIC])):
        real, recorded = (rand_augment(f"rand-p1-{config}", interpolation) for _ in range(2))
        for op, recorder in zip(real.ops, recording(recorded, image.size).ops, strict=True):
            signs = both_signs(recorder, (), monkeypatch), both_signs(op, image, monkeypatch)
            for operations, theirs in zip(*signs, strict=True):
                levels = 1 if op.name.startswith(("Rotate", "Shear", "Translate")) else 0
                assert_close(probe.apply(image, *operations), theirs, levels, op)
