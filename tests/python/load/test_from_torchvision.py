"""from_torchvision, against the transforms that it is given."""

import numpy as np
import pytest
from PIL import Image
from support import image_bytes

import shardpack
from shardpack import recipes, steps
from shardpack.recipes import from_torchvision

torch = pytest.importorskip("torch")
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
ResNet50_Weights = pytest.importorskip("torchvision.models").ResNet50_Weights
create_transform = pytest.importorskip("timm.data").create_transform

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)
BILINEAR = v1.InterpolationMode.BILINEAR
both = pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    out = tmp_path_factory.mktemp("from") / "out"
    with shardpack.Writer(out) as writer:
        for number, size in enumerate([(90, 70), (61, 120), (40, 40)]):
            writer.write(image_bytes(number, size), 0)
    return out


def worst_difference(packed, transform):
    with shardpack.Loader(
        shardpack.Dataset(packed), 3, recipe=from_torchvision(transform), shuffle=False
    ) as loader:
        ((ours, _),) = loader
    theirs = np.stack([image for image, _ in shardpack.Dataset(packed, transform)])
    return np.abs(ours.numpy() - theirs).max()


@both
@pytest.mark.filterwarnings("ignore:.*ToTensor")
def test_steps_without_chance_give_the_same_values(packed, T):
    square, floats = T.Resize((32, 48)), T.ConvertImageDtype(torch.float32)
    for listed, most in [
        (
            [
                T.Resize(36, T.InterpolationMode.BICUBIC),
                T.CenterCrop(40),
                T.ToTensor(),
                T.Normalize(MEAN, STD),
            ],
            1e-5,
        ),
        ([T.Compose([square, T.Grayscale(3)]), T.PILToTensor()], 1e-4),
        (
            [
                square,
                T.PILToTensor(),
                floats,
                T.Normalize([0.5], [0.5]),
                T.Normalize(MEAN, STD),
                T.RandomHorizontalFlip(1),
            ],
            1e-5,
        ),
        ([square, T.RandomApply([T.RandomSolarize(100, 1), T.RandomVerticalFlip(1)], 1), T.ToTensor()], 1e-6),
        ([square, T.RandomChoice([T.RandomGrayscale(1)]), T.ToTensor()], 1e-6),
        ([square, T.Pad(2, padding_mode="reflect"), T.RandomCrop((36, 52)), T.ToTensor()], 1e-6),
        ([square, v2.ToDtype(torch.float32, scale=True), T.PILToTensor()], 1e-4),
        ([square, T.RandomCrop((36, 52), 2, fill=(9, 8, 7)), T.ToTensor()], 1e-6),
        ([square, T.RandomRotation((20, 20), fill=50), T.PILToTensor()], 1e-4),
        ([T.Resize((50, 33), T.InterpolationMode.LANCZOS), T.PILToTensor()], 1e-4),
        ([T.Resize((50, 33), T.InterpolationMode.NEAREST), T.PILToTensor()], 1e-4),
        ([square, T.GaussianBlur(9, 1.5), T.PILToTensor()], 1.001),
        ([square, T.RandomRotation((20, 20), BILINEAR, fill=50), T.PILToTensor()], 1.001),
        (
            [
                square,
                T.RandomAffine((20, 20), scale=(1.2, 1.2), shear=(9, 9), interpolation=BILINEAR),
                T.PILToTensor(),
            ],
            1.001,
        ),
    ]:
        assert worst_difference(packed, T.Compose(listed)) < most, listed


def test_v2s_tensors_and_timms_evaluation_give_the_same_values(packed):
    unscaled = [
        v2.Resize((32, 32)),
        v2.ToImage(),
        v2.ToDtype(torch.float32),
        v2.Normalize([128] * 3, [64] * 3),
    ]
    assert worst_difference(packed, v2.Compose(unscaled)) < 1e-5
    on_tensors = [
        v2.ToImage(),
        v2.Resize(36),
        v2.CenterCrop(32),
        v2.ToDtype(torch.float32, scale=True),
        v2.ToPureTensor(),
    ]
    assert worst_difference(packed, v2.Compose(on_tensors)) < 1.01 / 255
    assert worst_difference(packed, ResNet50_Weights.DEFAULT.transforms()) < 1e-5
    for options in ({}, {"use_prefetcher": True}, {"crop_mode": "squash", "interpolation": "bicubic"}):
        assert worst_difference(packed, create_transform(32, **options)) < 1e-4
        assert from_torchvision(create_transform(32, **options)).evaluation


@both
@pytest.mark.filterwarnings("ignore:.*ToTensor")
def test_random_steps_keep_their_settings(T):
    listed = [
        T.RandomResizedCrop(96, (0.2, 1), (1, 2)),
        T.RandomHorizontalFlip(0.3),
        T.ColorJitter(0.4, 1.5, hue=0.1),
        T.AutoAugment(T.AutoAugmentPolicy.CIFAR10, fill=7),
        T.TrivialAugmentWide(interpolation=BILINEAR),
    ]
    listed += [T.ToTensor(), T.Normalize(MEAN, STD), T.RandomErasing(0.1, value="random")]
    assert from_torchvision(T.Compose(listed)) == recipes.Recipe(
        [
            steps.RandomResizedCrop(96, (0.2, 1), (1, 2)),
            steps.RandomHorizontalFlip(0.3),
            steps.ColorJitter(0.4, 1.5, 0, 0.1),
            steps.AutoAugment("cifar10", fill=7),
            steps.TrivialAugmentWide("bilinear"),
        ],
        erasing=recipes.Erasing(chance=0.1, area=(0.02, 0.33), ratio=(0.3, 3.3)),
        mean=MEAN,
        std=STD,
    )


@pytest.mark.parametrize(
    "config",
    [
        None,
        "rand-m9-mstd0.5-inc1",
        "rand-m7-n3-p0.7-mstd101-mmax12",
        "rand-t3aw",
        "v0r",
        "original-mstd0.5",
        "3a",
    ],
)
@pytest.mark.parametrize("interpolation", ["random", "bicubic"])
def test_timms_training_transform_gives_the_batches_of_its_recipe(packed, config, interpolation):
    options = {"auto_augment": config, "interpolation": interpolation, "re_prob": 0.5, "re_mode": "pixel"}

    def batches(recipe):
        with shardpack.Loader(shardpack.Dataset(packed), 3, recipe=recipe) as loader:
            return torch.cat([images for _ in range(8) for images, _ in loader])

    converted = from_torchvision(create_transform(32, is_training=True, **options))
    assert torch.equal(batches(converted), batches(recipes.timm(32, **options)))


@pytest.mark.parametrize("name", ["resnet18.a1_in1k"])
def test_a_pretrained_classifier_gives_the_same_logits(real_data, tmp_path, name):
    timm = pytest.importorskip("timm")
    try:
        model = timm.create_model(name, pretrained=True).eval()
    except OSError as error:
        pytest.skip(f"the weights cannot be downloaded: {error}")
    transform = create_transform(**timm.data.resolve_model_data_config(model))
    paths = sorted((real_data / "imagenet").glob("*/*"))[::20]
    with shardpack.Writer(tmp_path / "out") as writer:
        for number, path in enumerate(paths):
            writer.write(path, source_path=number)
    dataset = shardpack.Dataset(tmp_path / "out")
    ((ours, _),) = shardpack.Loader(dataset, len(paths), recipe=from_torchvision(transform))
    order = [paths[int(dataset.source_path(id))] for id in range(len(paths))]
    theirs = torch.stack([transform(Image.open(path).convert("RGB")) for path in order])
    with torch.no_grad():
        logits = model(theirs)
        assert (model(ours) - logits).abs().max() < 1e-4
    assert len(set(logits.argmax(1).tolist())) == len(paths)


class OwnResize(v1.Resize):
    pass


@pytest.mark.parametrize(
    "step, message",
    [
        (v1.GaussianBlur((3, 5)), "GaussianBlur: its kernel is not square"),
        (v2.TrivialAugmentWide(9), "31 magnitudes"),
        (v2.Compose([v2.ToImage(), v2.Resize((8, 8), v1.InterpolationMode.NEAREST)]), "differs from torch's"),
        (v2.RandAugment(), "RandAugment: a recipe has timm's"),
        (v1.Resize((8, 8), v1.InterpolationMode.BOX), "no interpolation box"),
        (v1.ColorJitter((0.9, 1.5)), "not centred"),
        (v1.Lambda(abs), "Lambda"),
        (abs, "the step abs"),
        (OwnResize((8, 8)), "OwnResize"),
        (v1.RandomApply([v1.CenterCrop(8)]), "size"),
        (v1.RandomApply([v1.Lambda(abs)]), "the step Lambda"),
        (v1.RandomResizedCrop(8, (0.5, 1.2)), "scale"),
        (v1.RandomSolarize(float("inf")), "RandomSolarize"),
        (v1.Pad(2), "Pad"),
        (v2.Compose([v2.ToImage(), v2.RandomRotation(5, BILINEAR)]), "differs at the edges"),
        (v1.Compose([v1.ToTensor(), v1.ColorJitter(0.1)]), "ColorJitter: a recipe works on whole levels"),
        (
            v1.Compose([v1.ToTensor(), v1.RandomErasing(), v1.Normalize(MEAN, STD)]),
            "Normalize: a recipe erases last",
        ),
        (v2.Compose([v2.ToImage(), v2.Resize((8, 8), antialias=False)]), "antialiases"),
    ],
)
def test_the_first_step_without_an_equal_is_named(step, message):
    with pytest.raises(shardpack.UnsupportedError, match=message):
        from_torchvision(v1.Compose([v1.CenterCrop(16), step]))


def test_a_loader_says_once_that_its_transform_would_convert(packed):
    for last, times in ((v1.ToTensor(), 1), (np.array, 0)):
        lines = []
        dataset = shardpack.Dataset(packed, v1.Compose([v1.CenterCrop(16), last]))
        with shardpack.Loader(dataset, 3, workers=0, log=lines.append) as loader:
            assert len([*loader, *loader]) == 2
        assert sum("from_torchvision" in line for line in lines) == times


def test_a_transform_without_a_resize_has_no_recipe_but_still_runs(small_dataset):
    transform = pytest.importorskip("torchvision.transforms").ToTensor()
    with pytest.raises(shardpack.UnsupportedError):
        recipes.from_torchvision(transform)
    images, _ = next(iter(shardpack.Loader(shardpack.Dataset(small_dataset, transform), 2, workers=0)))
    assert images.shape == (2, 3, 40, 48)
