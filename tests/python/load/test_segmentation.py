"""Masks with a random scale and a padded crop, with mapped ids, and at their own shapes."""

import numpy as np
import pytest
from PIL import Image
from shape_support import quiet_loader, stored
from support import run, write

from shardpack import Dataset, InvalidArgumentError, outputs, recipes

COLOURS = np.array([(0, 0, 0), (128, 64, 128), (7, 7, 7), (70, 130, 180)], np.uint8)
# How the four classes are stored, and the ids that give 0, 1 and 2 for the last three.
KINDS = {
    "grey": (np.array([0, 7, 23, 26], np.uint8), {7: 0, 23: 1, 26: 2}),
    "grey as RGB": (np.array([[n] * 3 for n in (0, 7, 23, 26)], np.uint8), {7: 0, 23: 1, 26: 2}),
    "listed": (np.arange(4, dtype=np.uint8), [255, 0, 1, 2]),
    "16 bits": (np.array([1, 257, 26001, 65535], np.uint16), {257: 0, 26001: 1, 65535: 2}),
    "colours": (COLOURS, {tuple(colour): n for n, colour in enumerate(COLOURS[1:].tolist())}),
}


def pack(folder, values):
    """Each image's red shows its classes, which lie in blocks."""
    for n in range(8):
        classes = np.random.default_rng(n).integers(0, 4, (3 + n % 3, 4 + n)).repeat(16, 0).repeat(16, 1)
        Image.fromarray(values[classes]).save(write(folder / "in" / "masks" / f"{n}.png", b""))
        Image.fromarray((classes * 80).astype(np.uint8)).save(
            write(folder / "in" / "images" / f"{n}.png", b"")
        )
    run("build", folder / "in", folder / "out")
    return Dataset(folder / "out")


@pytest.mark.parametrize("kind", KINDS)
def test_an_evaluation_gets_each_whole_mask_with_its_training_ids(tmp_path, kind):
    values, ids = KINDS[kind]
    dataset, seen = pack(tmp_path, values), 0
    wanted = (
        outputs.Image(),
        outputs.Mask(ids=ids),
        outputs.Mask(dtype="int32", ids=ids, ignore=-100),
        outputs.Id(),
    )
    for batch in quiet_loader(dataset, 3, recipes.semantic_eval(pad_to_multiple=32), wanted):
        for _, narrow, wide, i in zip(*batch, strict=True):
            classes = np.asarray(stored(dataset, i, "png")).astype(int) // 80
            padding = [(0, a - b) for a, b in zip(narrow.shape, classes.shape, strict=True)]
            assert np.array_equal(
                narrow, np.pad(np.array([255, 0, 1, 2])[classes], padding, constant_values=255)
            )
            unlisted = 255 if kind == "listed" else -100
            assert np.array_equal(
                wide, np.pad(np.array([unlisted, 0, 1, 2])[classes], padding, constant_values=-100)
            )
            seen += narrow.shape[0] % 32 == narrow.shape[1] % 32 == 0
    assert seen == 8


def test_training_scales_crops_and_pads_image_and_mask_alike(tmp_path):
    dataset, heights = pack(tmp_path, np.arange(4, dtype=np.uint8)), set()
    wanted = (outputs.Image(), outputs.Mask(), outputs.PixelMask())
    recipe = recipes.semantic((64, 96), mean=(0, 0, 0), std=(1, 1, 1))
    for images, masks, real in quiet_loader(dataset, 4, recipe, wanted, epoch_samples=200):
        assert masks.shape == (4, 64, 96) and np.array_equal(masks == 255, ~real)
        assert not images[:, 0][~real].any()
        assert np.mean(np.round(images[:, 0] * 255 / 80)[real] == masks[real]) > 0.9
        heights.update(real[:, :, 0].sum(1).tolist())
    assert min(heights) in range(32, 36) and max(heights) == 64 and len(heights) > 20
    assert len(next(iter(quiet_loader(dataset, 4, recipe)))[1]) == 4


@pytest.mark.parametrize(("dtype", "ignore"), [("uint8", 200), ("int32", -100)])
def test_what_steps_add_to_a_mapped_mask_is_ignored(tmp_path, dtype, ignore):
    dataset = pack(tmp_path, np.arange(4, dtype=np.uint8))
    wanted = (
        outputs.Image(),
        outputs.Mask(dtype=dtype, ids=[3, 2, 1, 0], ignore=ignore),
        outputs.Mask(),
        outputs.PixelMask(),
    )
    _, mapped, plain, real = next(iter(quiet_loader(dataset, 8, recipes.large_scale_jitter(64), wanted)))
    assert np.array_equal(mapped, np.where(real, 3 - plain.astype(int), ignore)) and not real.all()


def test_ids_that_the_type_cannot_hold_are_refused(tmp_path):
    dataset = pack(tmp_path, np.arange(4, dtype=np.uint8))
    for settings, cause in [
        ({"ids": {1: 300}}, "choose the type int32"),
        ({"ignore": -1}, "int32"),
        ({"ids": {}}, "not empty"),
        ({"ids": {(300, 0, 0): 1}}, "colours such as"),
    ]:
        with pytest.raises(InvalidArgumentError, match=cause):
            quiet_loader(dataset, 1, recipes.semantic_eval(), outputs.Mask(**settings))
