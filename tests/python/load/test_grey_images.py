"""Recipes of one channel."""

import numpy as np
import pytest

from shardpack import Dataset, InvalidArgumentError, Loader, outputs, recipes

transforms = pytest.importorskip("torchvision.transforms")
GREY, CROP = transforms.Grayscale(), [transforms.Resize(24), transforms.CenterCrop(20)]
VALUES = [transforms.ToTensor(), transforms.Normalize([0.4], [0.3])]


def first_batch(location, recipe, **options):
    return next(iter(Loader(Dataset(location), 6, recipe=recipe, **options)))


@pytest.mark.parametrize("steps", [[GREY, *CROP], [*CROP, GREY]], ids=["first", "last"])
@pytest.mark.parametrize("layout", ["nchw", "channels_last", "nhwc"])
@pytest.mark.parametrize("tensors", ["torch", "numpy"])
def test_grayscale_gives_torchvisions_one_channel(small_dataset, steps, layout, tensors):
    transform = transforms.Compose([*steps, *VALUES])
    images, _ = first_batch(
        small_dataset, recipes.from_torchvision(transform), layout=layout, tensors=tensors
    )
    expected = np.stack([Dataset(small_dataset, transform)[id][0] for id in range(6)])
    expected = np.moveaxis(expected, 1, -1) if layout == "nhwc" else expected
    assert images.shape == expected.shape and np.allclose(images, expected, atol=1e-5)


def test_any_recipe_can_be_made_grey_but_an_image_without_colour_steps_keeps_its_channels(small_dataset):
    recipe = recipes.eval(20, 24, mean=[0.4], std=[0.3]).replace(channels=1)
    grey, plain = first_batch(small_dataset, recipe, outputs=(outputs.Image(), outputs.Image(colors=False)))
    expected, _ = first_batch(
        small_dataset, recipes.from_torchvision(transforms.Compose([*CROP, GREY, *VALUES]))
    )
    assert np.allclose(grey, expected, atol=1e-5) and plain.shape == (6, 3, 20, 20)
    with pytest.raises(InvalidArgumentError, match="channels"):
        recipe.replace(channels=2)


def test_a_later_step_may_bring_three_channels_back():
    for step in (transforms.Grayscale(3), pytest.importorskip("torchvision.transforms.v2").RGB()):
        assert recipes.from_torchvision(transforms.Compose([GREY, *CROP, step, *VALUES])).channels == 3
