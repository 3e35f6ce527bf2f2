"""Views, Mixup and erasing, through the Loader, against torchvision and timm."""

import io
import random

import numpy as np
import pytest
import torch
from PIL import Image
from support import image_folder, json_lines, run
from timm.data.mixup import FastCollateMixup, mixup_target
from timm.data.random_erasing import RandomErasing
from torchvision.transforms import functional

import shardpack
from shardpack import recipes, steps

WHOLE = [steps.ResizeTo((24, 32))]


def epoch(dataset, recipe, batch_size=8, number=0, **options):
    """Each batch's images, labels and BatchInfo."""
    options = {"dtype": "uint8", "last": "exact", "shuffle": True, "log": lambda _: None, **options}
    loader = shardpack.Loader(shardpack.Dataset(dataset), batch_size, recipe=recipe, **options)
    loader.set_epoch(number)
    return [(*batch, loader.batch) for batch in loader]


def assert_same_distribution(ours, theirs):
    """Kolmogorov-Smirnov, at a level of 0.001."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    both = np.concatenate([ours, theirs])
    gap = np.searchsorted(ours, both, "right") / len(ours) - np.searchsorted(theirs, both, "right") / len(
        theirs
    )
    assert np.abs(gap).max() < 1.95 * np.sqrt(1 / len(ours) + 1 / len(theirs))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    run("build", image_folder(root / "source", 2, 6, (333, 250)), root / "dataset")
    return root / "dataset"


@pytest.fixture(scope="module")
def black_and_white(tmp_path_factory):
    """Label 0 is black, and label 1 white."""
    root = tmp_path_factory.mktemp("plain")
    for label in (0, 1):
        (root / "source" / str(label)).mkdir(parents=True)
        Image.new("RGB", (4, 4), (255 * label,) * 3).save(root / "source" / str(label) / "x.png")
    run("build", root / "source", root / "dataset")
    return root / "dataset"


@pytest.mark.parametrize("decoder", ["portable", "libjpeg"])
def test_each_view_of_one_decode_equals_torchvision(photos, decoder):
    hashes = [
        json_lines("read", photos, "--recipe", "swav", "--last", "exact", env={"SHARDPACK_DECODER": path})
        for path in ("auto", decoder)
    ]
    assert hashes[0] == hashes[1]

    flip = steps.RandomHorizontalFlip()
    views = [
        [steps.RandomResizedCrop(size, scale), flip]
        for size, scale in [(64, (0.14, 1)), ((20, 31), (0.05, 0.14))] * 2
    ]
    dataset = shardpack.Dataset(photos)
    for images, _, batch in epoch(photos, recipes.Recipe(views)):
        assert type(images) is list
        assert [tuple(view.shape[2:]) for view in images] == [(64, 64), (20, 31)] * 2
        assert not np.array_equal(batch.crops[0], batch.crops[2])
        for view, crops in zip(images, batch.crops, strict=True):
            for pixels, sample_id, (x, y, width, height, flipped) in zip(
                view, batch.ids, crops.tolist(), strict=True
            ):
                source = Image.open(io.BytesIO(dataset.sample(sample_id)["jpg"]))
                expected = functional.pil_to_tensor(
                    functional.resized_crop(source, y, x, height, width, view.shape[2:])
                )
                assert torch.equal(pixels, expected.flip(2) if flipped else expected)


def test_steps_give_the_same_pixels_whether_or_not_they_are_fused_with_decoding(photos):
    """Two flips change nothing, but keep the steps after them from being fused."""
    nothing = steps.RandomApply([steps.RandomVerticalFlip(1), steps.RandomVerticalFlip(1)], 1)
    flip = steps.RandomHorizontalFlip(1)
    for listed in (
        [steps.Resize(100, "bicubic"), steps.CenterCrop((50, 71)), flip],
        [steps.CenterCrop(200), steps.ResizeTo((31, 300)), steps.CenterCrop(20)],
        [steps.CenterCrop((101, 90)), flip],
        [steps.CenterCrop(200), steps.CenterCrop(99)],
        [flip, steps.CenterCrop((260, 100))],
        [steps.ResizeTo((250, 333))],
    ):
        for (fused, apart), _, _ in epoch(photos, recipes.Recipe([listed, [nothing, *listed]])):
            assert torch.equal(fused, apart), listed


@pytest.mark.parametrize("mode", ["batch", "pair", "element"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_mixup_equals_timm_given_its_draws(small_dataset, mode, layout):
    recipe = recipes.timm((24, 32), auto_augment=None)
    plain = epoch(small_dataset, recipe, 7)
    mixup = recipes.Mixup(0.8, 1, mode=mode, chance=0.9, num_classes=6)
    mixed = epoch(small_dataset, recipe.replace(mixup=mixup), 7, layout=layout)
    kinds = set()
    for (before, labels, _), (after, soft, batch) in zip(plain, mixed, strict=True):
        after = after.permute(0, 3, 1, 2) if layout == "nhwc" else after
        assert np.array_equal(batch.labels, labels)
        shares = (soft.gather(1, labels[:, None]) - 0.1 / 6) / 0.9
        torch.testing.assert_close(soft, mixup_target(labels, 6, shares, 0.1))
        if len(labels) % 2:
            assert torch.equal(after[len(labels) // 2], before[len(labels) // 2])
        known = labels != labels.flip(0)  # Elsewhere the labels do not show the share.
        for own, partner, result, share in zip(
            before[known], before.flip(0)[known], after[known], shares[known], strict=True
        ):
            if (result - torch.round(own * share + partner * (1 - share))).abs().max() <= 1:
                kinds.add("blend" if share < 0.999 else "none")
                continue
            kinds.add("cut")
            changed = (result != own).any(0).nonzero()
            (top, left), (bottom, right) = changed.min(0).values, changed.max(0).values + 1
            assert torch.equal(result[:, top:bottom, left:right], partner[:, top:bottom, left:right])
            assert (bottom - top) * (right - left) / (24 * 32) == pytest.approx(1 - share.item(), abs=0.05)
        if mode == "batch" and known.any():
            assert shares[known].max() - shares[known].min() < 1e-6
        if mode == "pair":
            torch.testing.assert_close(shares, shares.flip(0))
    assert kinds >= {"blend", "cut"}


@pytest.mark.parametrize(
    ("mixup_alpha", "cutmix_alpha", "chance", "cutmix_chance"),
    [(0.8, 1, 1, 0.5), (0.2, 0, 0.7, 0.5), (0, 3, 1, 0.5), (2, 0.3, 1, 0.2)],
)
def test_mixup_draws_as_timm_does(black_and_white, mixup_alpha, cutmix_alpha, chance, cutmix_chance):
    def describe(images, soft, labels):
        """For black images mixed with white: the share, the spread of levels, and where the white is."""
        chosen = (labels == 0) & (labels.flip(0) == 1)
        white, shares = images[chosen, 0] / 255, soft[chosen, 0]
        torch.testing.assert_close(white.mean((1, 2)), 1 - shares, atol=0.003, rtol=0)
        return (
            shares.round(decimals=3),
            white.std((1, 2)).round(decimals=3),
            white[:, :4].mean((1, 2)),
            white[:, :, -4:].mean((1, 2)),
        )

    mixup = recipes.Mixup(
        mixup_alpha,
        cutmix_alpha,
        chance=chance,
        cutmix_chance=cutmix_chance,
        mode="element",
        label_smoothing=0,
    )
    [(images, soft, batch)] = epoch(
        black_and_white, recipes.Recipe(WHOLE, mixup=mixup), 12000, epoch_samples=12000
    )
    labels = torch.from_numpy(batch.labels)
    np.random.seed(0)
    collate = FastCollateMixup(mixup_alpha, cutmix_alpha, None, chance, cutmix_chance, "elem", True, 0, 2)
    theirs = collate([(np.full((3, 24, 32), 255 * label, np.uint8), label) for label in labels.tolist()])
    for own, other in zip(describe(images, soft, labels), describe(*theirs, labels), strict=True):
        assert_same_distribution(own, other)


def test_mixup_names_a_sample_without_a_label(tmp_path):
    image_folder(tmp_path / "source", 1, 3)
    (tmp_path / "labels.csv").write_text("0.jpg,cat\n1.jpg,dog\n")
    run(
        "build",
        tmp_path / "source",
        tmp_path / "out",
        "--labels",
        tmp_path / "labels.csv",
        "--unlabelled",
        "keep",
    )
    with pytest.raises(shardpack.Error, match=r"2\.jpg.* has no label"):
        epoch(tmp_path / "out", recipes.Recipe(WHOLE, mixup=recipes.Mixup()))


@pytest.mark.parametrize(
    ("mode", "count", "chance"), [("pixel", 1, 0.25), ("pixel", 3, 0.4), ("rand", 2, 1), ("const", 1, 0.5)]
)
def test_erasing_draws_as_timm_does(black_and_white, mode, count, chance):
    def describe(images):
        erased = (images < 9).all(1).float()
        values = images[images < 9]
        shapes = [
            erased.mean((1, 2)),
            erased.amax(1).sum(1),
            erased.amax(2).sum(1),
            erased[:, 0].sum(1),
            erased[:, :, -1].sum(1),
        ]
        kinds = [len(image.unique()) for image in images[:1000]]
        return *shapes, kinds, values[:: 7 if mode == "pixel" else 2003]

    # White normalises to 10, which is more than any noise.
    recipe = recipes.Recipe(
        WHOLE,
        erasing=recipes.Erasing(chance=chance, max_count=count, mode=mode),
        mean=(0,) * 3,
        std=(0.1,) * 3,
    )
    source = shardpack.Source(shardpack.Dataset(black_and_white), classes=["1"])
    [(ours, _)] = shardpack.Loader(source, 4000, recipe=recipe, epoch_samples=4000)
    random.seed(0)
    torch.manual_seed(0)
    theirs = RandomErasing(chance, mode=mode, max_count=count, device="cpu")(torch.full_like(ours, 10))
    for own, other in zip(describe(ours), describe(theirs), strict=True):
        assert_same_distribution(own, other)
    if mode == "pixel":
        noise = torch.where(ours < 9, ours, 0)
        for neighbour in (noise.roll(1, 1), noise.roll(1, 2), noise.roll(1, 3)):
            assert abs((noise * neighbour).sum() / (noise * noise).sum()) < 0.01


def test_every_type_and_layout_is_erased_alike(small_dataset):
    recipe = recipes.Recipe(WHOLE, erasing=recipes.Erasing(chance=1, max_count=3), mixup=recipes.Mixup())
    floats = epoch(small_dataset, recipe, 120, dtype="float32")[0][0]
    mean, std = (torch.tensor(values)[:, None, None] for values in (recipe.mean, recipe.std))
    assert (floats * std + mean).max() > 1.1
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.uint8):
        images = epoch(small_dataset, recipe, 120, dtype=dtype, layout="nhwc")[0][0].permute(0, 3, 1, 2)
        if dtype == torch.uint8:
            assert (images - (255 * (floats * std + mean)).clamp(0, 255)).abs().max() < 0.501
        else:
            assert torch.equal(images, floats.to(dtype))


def test_the_command_previews_every_view(small_dataset, tmp_path):
    for name in ("timm", "rand-m9-n3", "deit", "three-augment", "swav"):
        run("preview", small_dataset, "--recipe", name, "--batch-size", 2, "-o", tmp_path / f"{name}.png")
    assert Image.open(tmp_path / "swav.png").width > 4 * 224 > Image.open(tmp_path / "timm.png").width
    assert "three-augment" in run("read", small_dataset, "--recipe", "tim", status=2).stderr
