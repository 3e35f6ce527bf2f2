"""The installed library, from C++."""

import os

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from support import PREFIX, ROOT, image_folder, library_flags, output_of, run, samples
from torchvision import transforms
from torchvision.transforms import functional


@pytest.fixture(scope="module")
def dump_images(tmp_path_factory):
    """Built through pkg-config, as C++17."""
    program = tmp_path_factory.mktemp("programs") / "dump_images"
    source = ROOT / "tests" / "programs" / "dump_images.cc"
    output_of(
        "c++",
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        source,
        "-o",
        program,
        *library_flags(),
    )

    def dump(dataset, recipe, interpolation="bilinear", dtype="uint8", orientation="stored"):
        record = np.dtype([("id", "<i8"), ("crop", "<i8", 5), ("pixels", dtype, (3, 224, 224))])
        return np.frombuffer(output_of(program, dataset, recipe, interpolation, dtype, orientation), record)

    return dump


@pytest.fixture(scope="module", params=["generated", "imagenet", "images"])
def packed(request, tmp_path_factory):
    """A dataset, and each id's source file."""
    folder = tmp_path_factory.mktemp("pixels")
    if request.param == "generated":
        source = image_folder(folder / "source", size=(333, 201))
        board = Image.fromarray((np.indices((701, 1003)).sum(axis=0) % 2 * 255).astype(np.uint8))
        board.save(source / "class0" / "checkerboard.png")
    else:
        source = request.getfixturevalue("real_data") / request.param
    run("build", source, folder / "out")
    return folder / "out", [source / sample["source"] for sample in samples(folder / "out")]


def with_sources(records, files, upright=False):
    assert sorted(records["id"]) == list(range(len(files)))
    for record in records:
        image = Image.open(files[record["id"]])
        # Pillow clips 16-bit grey, where we scale it.
        if not image.mode.startswith("I"):
            yield record, (ImageOps.exif_transpose(image) if upright else image).convert("RGB")


def difference(record, image):
    return np.abs(record["pixels"].astype(int) - functional.pil_to_tensor(image).numpy()).max()


@pytest.mark.parametrize(("interpolation", "orientation"), [("bilinear", "stored"), ("bicubic", "upright")])
def test_eval_pixels_equal_torchvision_on_pillow(dump_images, packed, interpolation, orientation):
    resize = transforms.Resize(256, transforms.InterpolationMode(interpolation))
    records = dump_images(packed[0], "eval", interpolation, orientation=orientation)
    for record, image in with_sources(records, packed[1], orientation == "upright"):
        assert difference(record, functional.center_crop(resize(image), 224)) == 0, packed[1][record["id"]]


@pytest.mark.parametrize(("interpolation", "orientation"), [("bilinear", "stored"), ("bicubic", "upright")])
def test_train_pixels_equal_torchvision_given_the_crop(dump_images, packed, interpolation, orientation):
    mode = transforms.InterpolationMode(interpolation)
    records = dump_images(packed[0], "train", interpolation, orientation=orientation)
    for record, image in with_sources(records, packed[1], orientation == "upright"):
        x, y, width, height, flipped = map(int, record["crop"])
        expected = functional.resized_crop(image, y, x, height, width, [224, 224], mode)
        assert difference(record, functional.hflip(expected) if flipped else expected) == 0, packed[1][
            record["id"]
        ]


def test_floats_are_normalised_as_torchvision_does(dump_images, small_dataset):
    pixels = torch.tensor(dump_images(small_dataset, "eval")["pixels"].copy())
    expected = functional.normalize(pixels / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    np.testing.assert_allclose(
        dump_images(small_dataset, "eval", dtype="float32")["pixels"], expected, atol=1e-6
    )


def test_crops_are_distributed_as_torchvisions(dump_images, tmp_path):
    run("build", image_folder(tmp_path / "source", 1, 1500, (100, 60)), tmp_path / "out")
    ours = dump_images(tmp_path / "out", "train")["crop"]
    torch.manual_seed(0)
    blank, ranges = Image.new("RGB", (100, 60)), ([0.08, 1], [3 / 4, 4 / 3])
    theirs = np.array([transforms.RandomResizedCrop.get_params(blank, *ranges) for _ in range(5000)])[
        :, [1, 0, 3, 2]
    ]
    for column in range(4):
        below = [(crops[:, column, None] <= np.arange(100)).mean(axis=0) for crops in (ours, theirs)]
        assert np.abs(below[0] - below[1]).max() < 0.058  # Kolmogorov-Smirnov, at a level of 0.001.
    assert 0.45 < ours[:, 4].mean() < 0.55


def test_the_example_builds_with_cmake_and_runs_as_two_ranks(tmp_path, small_dataset):
    output_of(
        "cmake",
        "-S",
        ROOT / "examples" / "stream",
        "-B",
        tmp_path,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={PREFIX}",
    )
    output_of("cmake", "--build", tmp_path)
    for rank in "01":
        environment = {**os.environ, "RANK": rank, "WORLD_SIZE": "2"}
        lines = output_of(tmp_path / "stream", small_dataset, env=environment, text=True)
        assert f"rank {rank}, epoch 1: 60 images in 2 steps" in lines


def test_the_library_exports_only_its_api_and_needs_no_gpu_library():
    library = PREFIX / "lib" / "libshardread.so"
    symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", library, text=True).splitlines()
    assert symbols
    assert [symbol for symbol in symbols if " shardread::" not in symbol] == []
    assert not any(name in output_of("ldd", library, text=True) for name in ("libcuda", "libnccl"))
