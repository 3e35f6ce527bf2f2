"""The Python face of recipes: that each argument arrives, and that the ready ones are what they claim."""

import dataclasses
import pickle

import numpy as np
import pytest
from PIL import Image
from support import image_bytes, run, write

import shardpack
from shardpack import Clip, Dataset, Erasing, Loader, Mixup, Recipe, Source, _native, recipes, steps


def pixels(location, recipe, count=16):
    """Takes the C++ library's recipes too."""
    sources = [Source(Dataset(location))]
    options = Loader(sources, count, tensors="numpy")._driver.reader.options
    reader = _native.Reader(sources, options, recipe, False, True)
    reader.begin(0, None)
    batch, views = reader.next(), []
    with pytest.raises(shardpack.InvalidArgumentError, match="no view"):
        while True:
            views.append(np.asarray(batch.tensor("images", len(views))).tobytes())
    return views


def test_inc0_keeps_its_meaning_from_release_1_0(small_dataset):
    zero, one = (recipes.timm(32, auto_augment=f"rand-m3-inc{n}") for n in (0, 1))
    assert pixels(small_dataset, zero) == pixels(small_dataset, one)


@pytest.mark.parametrize(
    "name",
    [
        "train",
        "eval",
        "timm",
        "deit",
        "three_augment",
        "swav",
        "open_clip",
        "open_clip_eval",
        "dino",
        "buckets",
        "detr",
        "detr_eval",
        "large_scale_jitter",
    ],
)
def test_defaults_give_the_pixels_of_the_cpp_recipes(small_dataset, name):
    ours = pixels(small_dataset, getattr(recipes, name)())
    assert ours and ours == pixels(small_dataset, _native.ReadyRecipe(name))


@pytest.mark.parametrize("name", ["segmentation", "clips", "semantic", "semantic_eval"])
def test_defaults_with_masks_give_the_pixels_of_the_cpp_recipes(tmp_path, name):
    for frame in range(12):
        write(tmp_path / "source" / "frames" / "a" / f"{frame}.jpg", image_bytes(frame))
        write(tmp_path / "source" / "masks" / "a" / f"{frame}.png", image_bytes(frame, kind="PNG", mode="L"))
    run("build", tmp_path / "source", tmp_path / "out", "--layout", "clips")
    ours = pixels(tmp_path / "out", getattr(recipes, name)())
    assert ours and ours == pixels(tmp_path / "out", _native.ReadyRecipe(name))


RED = steps.Fill((255, 0, 0))
TURNED = steps.RandomAffine(degrees=20)
# A step, and other values for each of its members.
CHANGES = [
    (
        steps.RandomResizedCrop(9),
        {"size": (9, 5), "scale": (0.1, 0.2), "ratio": (2, 3), "interpolation": "bicubic"},
    ),
    (steps.Resize(20), {"short_side": 21, "interpolation": "bicubic"}),
    (steps.ResizeTo(20), {"size": (20, 9), "interpolation": "random"}),
    (
        steps.RandomResize(33),
        {
            "short_sides": (33, 9),
            "max_side": 20,
            "scale": (0.5, 1),
            "interpolation": "bicubic",
            "rounding": "detr",
        },
    ),
    (steps.RandomSizeCrop(9, 20), {"min_size": (9, 5), "max_size": 30, "diagonal": True}),
    (steps.PadTo(60), {"size": (60, 20), "fill": RED}),
    (steps.CenterCrop(60), {"size": 61, "fill": RED}),
    (steps.RandomCrop(40, 9), {"size": 30, "padding": 8, "padding_mode": "reflect", "fill": 200}),
    (steps.RandomHorizontalFlip(), {"chance": 1}),
    (steps.RandomVerticalFlip(), {"chance": 1}),
    (
        TURNED,
        {
            "degrees": (0, 9),
            "translate": (0.2, 0),
            "scale": (1, 2),
            "shear": 9,
            "interpolation": "bicubic",
            "fill": RED,
        },
    ),
    (steps.ColorJitter(), {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.4}),
    (steps.Grayscale(), {}),
    (steps.Solarize(), {"threshold": 9}),
    (steps.GaussianBlur(), {"radius": (3, 4), "kernel_size": 3}),
    (steps.AutoAugment("svhn"), {"policy": "v0", "interpolation": "bicubic", "fill": RED}),
    (steps.TrivialAugmentWide(), {"interpolation": "bicubic", "fill": RED}),
    (steps.RandAugment(), {"config": "rand-m3", "interpolation": "bicubic", "fill": RED}),
    (steps.RandomApply([TURNED]), {"steps": [steps.Solarize()], "chance": 1}),
    (steps.RandomChoice([TURNED]), {"steps": [TURNED, steps.Solarize()]}),
    (steps.EachFrame([TURNED]), {"steps": [steps.Solarize()]}),
    (
        Erasing(chance=0.9),
        {"chance": 0.2, "max_count": 3, "mode": "rand", "area": (0.1, 0.2), "ratio": (1, 1)},
    ),
    (
        Mixup(0.8, 1, mode="element"),
        {"mixup_alpha": 0, "cutmix_alpha": 0, "chance": 0.3, "cutmix_chance": 1, "mode": "pair"},
    ),
]


@pytest.mark.parametrize(("part", "changes"), CHANGES, ids=[type(part).__name__ for part, _ in CHANGES])
def test_every_member_changes_the_pixels_in_its_own_way(small_dataset, part, changes):
    def recipe(part):
        if isinstance(part, steps.Step):
            return Recipe([part, steps.ResizeTo(24)])
        return Recipe([steps.ResizeTo(24)], **{type(part).__name__.lower(): part})

    made = [recipe(part), *(recipe(part.replace(**{name: value})) for name, value in changes.items())]
    assert len({pixels(small_dataset, each)[0] for each in made}) == len(made)
    assert pickle.loads(pickle.dumps(made)) == made and len(set(made)) == len(made)


def test_the_table_above_covers_every_step():
    covered = {type(part): set(changes) for part, changes in CHANGES}
    for step in steps.Step.__subclasses__():
        assert covered[step] == {field.name for field in dataclasses.fields(step)}


def test_settings_are_frozen_and_take_natural_forms():
    listed = [steps.RandomCrop(np.array([8, 8]), fill=[1, 1, 1]), steps.RandomAffine([-5, 5])]
    recipe = Recipe(listed, mean=[0, 0, 0])
    listed.pop()
    assert recipe == Recipe([[steps.RandomCrop(8, fill=1), steps.RandomAffine(5)]], mean=np.zeros(3))
    with pytest.raises(dataclasses.FrozenInstanceError):
        recipe.masks = True
    for make in (
        lambda: Recipe([abs]),
        lambda: steps.RandomApply([abs]),
        lambda: Recipe(listed, mixup=Clip()),
    ):
        with pytest.raises(TypeError, match="shardpack"):
            make()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Recipe([]), "needs steps"),
        (lambda: recipes.eval(224, 256, crop_pct=0.9), "one of them"),
        (lambda: recipes.eval(crop_pct=0), "above 0"),
        (lambda: recipes.eval(crop_mode="border"), "Python transform"),
        (lambda: recipes.eval((224, 128)), "not square"),
        (lambda: recipes.timm((1, 224, 224)), "size"),
        (lambda: recipes.timm(auto_augment="augmix-m5"), "no recipe has AugMix"),
        (lambda: recipes.timm(auto_augment=None, color_jitter=(1, 1)), "color_jitter"),
        (lambda: recipes.swav(counts=[2]), "each size"),
    ],
)
def test_what_a_ready_recipe_cannot_do_is_explained(make, message):
    with pytest.raises(shardpack.Error, match=message):
        make()


@pytest.mark.parametrize(
    "options",
    [
        {"auto_augment": None},
        {"auto_augment": None, "color_jitter": (0.1, 0.2, 0.3, 0.1), "hflip": 0, "vflip": 0.2},
        {"auto_augment": "rand-m9", "mean": (0.5, 0.2, 1), "re_prob": 0.4, "re_count": 3, "re_mode": "pixel"},
        {"auto_augment": "rand-m9", "force_color_jitter": True, "scale": (0.5, 1), "re_prob": 0.1},
    ],
)
def test_timm_composes_what_timm_does(options):
    factory = pytest.importorskip("timm.data.transforms_factory")
    theirs = {
        type(each).__name__: each for each in factory.transforms_imagenet_train(32, **options).transforms
    }
    recipe = recipes.timm(32, **options)
    ours = {type(step).__name__: step for step in recipe.views[0]}
    crop, erasing = theirs.pop("RandomResizedCropAndInterpolation"), theirs.pop("RandomErasing", None)
    assert ours.pop("RandomResizedCrop") == steps.RandomResizedCrop(
        crop.size, crop.scale, crop.ratio, "random"
    )
    assert list(ours) == list(theirs)[:-2]
    if "RandAugment" in ours:
        assert ours["RandAugment"].fill.color == theirs["RandAugment"].ops[0].kwargs["fillcolor"]
    if "ColorJitter" in ours:
        assert 1 + ours["ColorJitter"].contrast == theirs["ColorJitter"].contrast[1]
    assert recipe.erasing == (
        erasing and Erasing(chance=erasing.probability, max_count=erasing.max_count, mode=erasing.mode)
    )


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (24, {}),
        (24, {"crop_pct": 0.95, "interpolation": "bicubic", "mean": (0.5, 0.5, 0.5)}),
        ((3, 24, 16), {"crop_pct": 0.9, "crop_mode": "squash"}),
    ],
)
def test_eval_equals_timms(small_dataset, size, options):
    transform = pytest.importorskip("timm.data").create_transform(size, **options)
    dataset = Dataset(small_dataset)
    images, _ = next(iter(Loader(dataset, 4, recipe=recipes.eval(size, **options))))
    np.testing.assert_allclose(images, [transform(dataset[id][0]).numpy() for id in range(4)], atol=1e-5)


def test_the_simple_random_crop_keeps_the_size(small_dataset):
    images, _ = next(iter(Loader(Dataset(small_dataset), 4, recipe=recipes.three_augment(24, src=True))))
    assert tuple(images.shape) == (4, 3, 24, 24)


def test_segmentation_keeps_image_and_mask_together(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / "in" / folder).mkdir(parents=True)
    for number in range(8):
        mask = np.zeros((40, 48), np.uint8)
        mask[:, : 16 + 2 * number] = 255
        Image.fromarray(mask).save(tmp_path / f"in/masks/{number}.png")
        Image.fromarray(mask).convert("RGB").save(tmp_path / f"in/images/{number}.png")
    run("build", tmp_path / "in", tmp_path / "out")
    options = {"recipe": recipes.segmentation(32), "dtype": "uint8", "tensors": "numpy"}
    ((images, masks),) = Loader(Dataset(tmp_path / "out"), 8, **options)
    assert set(np.unique(masks)) == {0, 255} and ((images[:, 0] > 127) == (masks > 0)).mean() > 0.98


def test_a_pretrained_model_agrees_with_timms_transform(real_data, tmp_path):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    try:
        model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    except Exception as error:
        pytest.skip(f"timm/resnet18.a1_in1k cannot be downloaded: {error}")
    model = model.to(memory_format=torch.channels_last)
    config = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**config)
    run("build", real_data / "imagenet", tmp_path / "out")
    dataset = Dataset(tmp_path / "out")
    recipe = recipes.eval(config.pop("input_size"), **config)
    agreed = 0
    with torch.inference_mode():
        for ours, ids in Loader(dataset, 5, recipe=recipe, with_labels=False, with_ids=True):
            files = (real_data / "imagenet" / dataset.source_path(id) for id in ids)
            theirs = torch.stack([transform(Image.open(file).convert("RGB")) for file in files])
            agreed += (model(ours).argmax(1) == model(theirs).argmax(1)).sum().item()
    print(f"the same top-1 class on {agreed} of {len(dataset)} images")
    assert len(dataset) == 250 and agreed >= 249


def test_mixup_has_the_defaults_of_timms():
    theirs, ours = pytest.importorskip("timm.data").Mixup(), Mixup()
    names = ("mixup_alpha", "cutmix_alpha", "mix_prob", "switch_prob", "mode", "label_smoothing")
    assert dataclasses.astuple(ours)[:-1] == tuple(getattr(theirs, name) for name in names)
