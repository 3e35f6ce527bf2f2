"""Masks and deep images, from the packer to a recipe and to Python."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from source_support import make, pack
from support import image_bytes, write

import shardpack
from shardpack import recipes, steps

VALUES = np.random.default_rng(0).choice([0, 1, 7], (10, 12)).astype(np.uint8)


def first_batch(dataset, size, **options):
    recipe = recipes.Recipe(
        [steps.CenterCrop(size)], evaluation=True, mean=(0, 0, 0), std=(1, 1, 1), **options
    )
    return next(iter(shardpack.Loader(shardpack.Dataset(dataset), 1, recipe=recipe, tensors="numpy")))


@pytest.mark.parametrize(
    "kind, mode",
    [
        ("gif", "P"),
        ("bmp", "P"),
        ("bmp", "1"),
        ("bmp", "RGB"),
        *(("tif", mode) for mode in ("L", "P", "1", "I;16", "I", "F")),
    ],
)
def test_a_mask_has_the_values_that_pillow_sees(tmp_path, kind, mode):
    mask = Image.fromarray(VALUES > 0 if mode == "1" else VALUES).convert(mode)
    if mode == "P":
        mask.putpalette([(37 * i) % 256 for i in range(768)])
    path = make(tmp_path / "s", "images/x.jpg") / f"masks/x.{kind}"
    path.parent.mkdir()
    mask.save(path)
    assert "recipe" not in pack(tmp_path / "s", tmp_path / "out").stderr
    right = np.atleast_3d(np.array(Image.open(path)))[:, :, 0]
    assert np.array_equal(first_batch(tmp_path / "out", (10, 12), masks=True)[1][0], right)


@pytest.mark.parametrize(
    "mask, kind, cause",
    [
        (Image.new("L", (6, 5)), "png", "is 6 x 5, and its image 12 x 10"),
        (Image.new("RGB", (12, 10), "red"), "bmp", "in colour"),
        (Image.new("I", (12, 10), 256), "tif", "from 0 to 255"),
        (Image.new("F", (12, 10), 0.5), "tif", "whole numbers"),
    ],
)
def test_the_packer_names_a_mask_that_a_recipe_refuses(tmp_path, mask, kind, cause):
    mask.save(make(tmp_path / "s", "x.jpg") / f"x_mask.{kind}")
    message = pack(tmp_path / "s", tmp_path / "out").stderr
    assert cause in message and f"(x_mask.{kind})" in message
    with pytest.raises(shardpack.Error, match=cause):
        first_batch(tmp_path / "out", 4, masks=True)


def test_the_packer_names_a_clip_whose_frames_differ(tmp_path):
    write(make(tmp_path / "s", "v/1.jpg") / "v/2.jpg", image_bytes(0, (8, 8)))
    assert (
        "differ in size, from v/2.jpg" in pack(tmp_path / "s", tmp_path / "out", "--layout", "clips").stderr
    )


@pytest.mark.parametrize("orientation", [3, 5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [False, True])
def test_a_mask_covers_its_rotated_photo(tmp_path, orientation, drawn_upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source = write(tmp_path / "s/masks/x.png", b"").parents[1]
    photo = write(source / "images/x.png", b"")
    Image.fromarray(VALUES).save(photo, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(photo))
    if drawn_upright:
        Image.fromarray(np.array(upright)).save(source / "masks/x.png")
    else:
        Image.fromarray(VALUES).save(source / "masks/x.png", exif=exif if orientation == 3 else None)
    assert "recipe" not in pack(source, tmp_path / "out").stderr
    # After a half turn, only apply_exif says that the mask is upright.
    for apply_exif in [True] if drawn_upright and orientation == 3 else [True, False]:
        right = np.array(upright) if apply_exif else VALUES
        _, masks = first_batch(tmp_path / "out", right.shape, masks=True, apply_exif=apply_exif)
        assert np.array_equal(masks[0], right)


@pytest.mark.parametrize("kind", ["png", "tif", "pgm"])
def test_python_and_a_recipe_agree_on_sixteen_bits(tmp_path, kind):
    levels = np.random.default_rng(0).integers(0, 65536, (10, 12), np.uint16)
    Image.fromarray(levels).save(write(tmp_path / f"s/x.{kind}", b""))
    pack(tmp_path / "s", tmp_path / "out")
    pixels = np.array(shardpack.Dataset(tmp_path / "out")[0][0])
    assert np.array_equal(pixels[:, :, 0], np.round(levels / 257))
    assert np.array_equal(
        np.round(255 * first_batch(tmp_path / "out", (10, 12))[0][0].transpose(1, 2, 0)), pixels
    )
