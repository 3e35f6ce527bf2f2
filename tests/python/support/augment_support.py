"""Talks to tests/programs/augment_probe.cc, and records what timm does in the same terms.

A step or an operation is a tuple of its name and its fields. Adjustments go by the name of their kind.
"""

import contextlib
import functools
import itertools
import subprocess

import numpy as np
import pytest
from PIL import Image
from support import PREFIX
from timm.data import auto_augment

BILINEAR, BICUBIC, RANDOM, NEAREST = 0, 1, 2, 3  # In a step.
# By their numbers in an operation.
PILLOW_FILTERS = [Image.Resampling[name] for name in ("BILINEAR", "BICUBIC", "NEAREST", "LANCZOS")]
COLOR, MASK_FILL = (124, 116, 104), 255
FILL = (*COLOR, MASK_FILL)

# In the order of their C++ declarations.
STEPS = [
    *("RandomResizedCrop", "Resize", "ResizeTo", "CenterCrop", "RandomCrop", "RandomHorizontalFlip"),
    *("RandomVerticalFlip", "RandomAffine", "ColorJitter", "Grayscale", "Solarize", "GaussianBlur"),
    *("RandAugment", "RandomApply", "RandomChoice", "EachFrame", "AutoAugment", "TrivialAugmentWide"),
    *("RandomResize", "RandomSizeCrop", "PadTo"),
]
FIELD_COUNTS = {"crop": 4, "resize": 3, "mirror": 0, "flip": 0, "pad": 9, "warp": 11, "adjust": 2, "blur": 2}
OPERATIONS = list(FIELD_COUNTS)
KINDS = [
    *("brightness", "contrast", "color", "sharpness", "hue", "grayscale", "invert", "auto_contrast"),
    *("equalize", "posterize", "solarize", "solarize_add", "gaussian_blur"),
]


def words(value):
    if isinstance(value, list):
        return f"{len(value)} {words(tuple(value))}"
    if isinstance(value, tuple):
        return " ".join(map(words, value))
    if value in KINDS:
        return f"{OPERATIONS.index('adjust')} {KINDS.index(value)}"
    return str(next((names.index(value) for names in (STEPS, OPERATIONS) if value in names), value))


def parse_operations(line):
    numbers = map(float, line.split())
    operations = []
    for _ in range(int(next(numbers))):
        name = OPERATIONS[int(next(numbers))]
        fields = [next(numbers) for _ in range(FIELD_COUNTS[name])]
        if name == "adjust":
            name = KINDS[int(fields.pop(0))]
        operations.append((name, *(int(field) if field.is_integer() else field for field in fields)))
    return tuple(operations)


class Probe:
    def __init__(self, process):
        self.process = process

    def ask(self, request, pixels=b""):
        self.process.stdin.write(words(request).encode() + b"\n" + pixels)
        self.process.stdin.flush()

    def answer(self):
        line = self.process.stdout.readline()
        assert line, "the probe has ended"
        return line

    def draw(self, size, steps, count=1):
        """The operations for each of `count` seeds."""
        self.ask(("draw", size, count, steps))
        return [parse_operations(self.answer()) for _ in range(count)]

    def draw_view(self, size, steps, seed):
        """The operations of the first view in a batch's row that has this seed."""
        self.ask(("view", size, seed, steps))
        return parse_operations(self.answer())

    def draw_keeping_size(self, size, step, count=1):
        return self.draw(size, [step, ("CenterCrop", size[::-1], FILL)], count)

    def apply(self, image, *operations):
        self.ask(("apply", len(image.getbands()), image.size, list(operations)), image.tobytes())
        width, height = map(int, self.answer().split())
        pixels = self.process.stdout.read(width * height * len(image.getbands()))
        return Image.frombytes(image.mode, (width, height), pixels)


@contextlib.contextmanager
def start_probe():
    # The prefix is a build folder, or lies directly in one.
    places = [folder / "tests" / "reader" / "augment_probe" for folder in (PREFIX, PREFIX.parent)]
    program = next((place for place in places if place.exists()), None)
    if program is None:
        pytest.skip(f"{places[1]} is not built; configure with -DSHARDPACK_TESTS=ON")
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Probe(process)
    assert process.returncode == 0


def noise(size, seed=0, least=0, most=255, channels=(3,)):
    levels = np.random.default_rng(seed).integers(least, most, (*size[::-1], *channels), np.uint8, True)
    return Image.fromarray(levels)


def rand_augment(config, interpolation=RANDOM):
    """timm's transform, set up as its transforms_factory does."""
    options = {} if interpolation == RANDOM else {"interpolation": PILLOW_FILTERS[interpolation]}
    return auto_augment.rand_augment_transform(config, {"img_mean": COLOR, **options})


class WarpRecorder:
    """Stands in for an image, and answers a transform with its parameters."""

    rotate = Image.Image.rotate

    def __init__(self, size):
        self.size = self.width, self.height = size

    def copy(self):
        return self.transform(self.size, Image.AFFINE, (1, 0, 0, 0, 1, 0), Image.BILINEAR, COLOR)

    def filter(self, blur):
        return ("gaussian_blur", blur.radius)

    def transform(self, size, method, matrix, resample, fillcolor):
        assert (size, method) == (self.size, Image.AFFINE)
        return ("warp", *matrix, PILLOW_FILTERS.index(resample), *fillcolor, MASK_FILL)


def changes_something(operation):
    name, amount = operation[:2]
    if name == "warp":
        return operation[1:7] != (1, 0, 0, 0, 1, 0)
    if name == "posterize":
        return amount < 8
    return amount != {**dict.fromkeys(KINDS[:4], 1), "solarize": 256, "solarize_add": 0}.get(name)


def recording(transform, size):
    """Makes timm's RandAugment or AutoAugment, and each of its ops, extend a tuple of operations instead."""

    def record(function, operations, *arguments, **options):
        if function.__name__ in KINDS:
            operation = (function.__name__, *(arguments or (0,)))
        elif function.__name__ == "gaussian_blur_rand":
            operation = function(WarpRecorder(size), *arguments)
        elif function.__name__ == "desaturate":
            operation = ("color", 1 - arguments[0])
        else:
            operation = function(WarpRecorder(size), *arguments, **options)
        return (*operations, operation) if changes_something(operation) else operations

    for op in transform.ops if hasattr(transform, "ops") else itertools.chain(*transform.policy):
        op.aug_fn = functools.partial(record, op.aug_fn)
    return transform
