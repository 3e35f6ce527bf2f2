"""docs/guides/migrating.md's changes to STCN, in classes that reseed, warp and redraw as STCN's do."""

import collections
import os
import random

import numpy as np
import pytest
import torch
from migration_support import blocks, execute, on_ranks, shell
from PIL import Image
from torchvision import transforms

STATIC_SETS = ("fss", "DUTS-TR", "DUTS-TE", "ecssd", "BIG_small", "HRSOD_small")
SIZE = 48

STATIC = """
class StaticTransformDataset:
{0}
        self.geometry = geometry()
{1}
        info, pairs = dict(), []
        for _ in range(3):
            pair = alike(self.geometry, im, gt)
            pairs.append(warped(*pair) if np.random.rand() < 0.33 else pair)
{2}
        rgb, masks = (torch.stack([to_tensor(each) for each in kind]) for kind in zip(*pairs))
        return dict(rgb=rgb, gt=masks, cls_gt=(masks[:, 0] > 0.5).numpy().astype(int), info=info)
"""

VIDEO = """
class VOSDataset:
{0}
        self.max_jump, self.geometry = max_jump, geometry()
{1}
        for tries in range(1, 6):
            gaps = np.random.randint(1, self.max_jump + 2, size=2)
            drawn = np.minimum(np.cumsum([np.random.randint(len(frames)), *gaps]), len(frames) - 1)
            pairs, info["frames"] = [], []
            for f_idx in drawn:
{2}
{3}
{4}
                info["frames"].append(jpg_name)
                pairs.append(alike(self.geometry, this_im, this_gt))
            if np.any(pairs[0][1]):
                break
        info["tries"], info["gap"] = tries, int(np.diff(drawn).max())
        rgb = torch.stack([to_tensor(image) for image, _ in pairs])
        return dict(rgb=rgb, cls_gt=np.stack([mask for _, mask in pairs]), info=info)
"""


def geometry():
    crop = transforms.RandomResizedCrop(SIZE, (0.6, 1), interpolation=transforms.InterpolationMode.NEAREST)
    return transforms.Compose(
        [transforms.RandomHorizontalFlip(), transforms.RandomAffine(20, shear=10), crop]
    )


def alike(transform, *images):
    """Gives all one geometry by reseeding the global generators."""
    seed, results = np.random.randint(2**31 - 1), []
    for image in images:
        random.seed(seed)
        torch.manual_seed(seed)
        results.append(transform(image))
    return results


def warped(*images):
    corners = np.array([0, 0, 0, SIZE, SIZE, SIZE, SIZE, 0]) + np.random.normal(0, 2, 8)
    return [image.transform(image.size, Image.Transform.QUAD, corners.tolist()) for image in images]


def script(*pieces, **names):
    (construct_loader,) = blocks("STCN")
    helpers = dict(geometry=geometry, alike=alike, warped=warped, to_tensor=transforms.ToTensor())
    return execute(construct_loader, *pieces, np=np, path=os.path, para={"batch_size": 2}, **helpers, **names)


def write_pair(image_path, mask_path, value, palette=False):
    """The image is white where the mask has `value`: off centre, so that a flip or a turn shows."""
    inside = np.zeros((64, 80), np.uint8)
    inside[16:48, 16:48] = value > 0
    mask = Image.fromarray(inside * np.uint8(value))
    if palette:
        mask.putpalette(bytes(range(255, -1, -1)) * 3)
    for image, path in ((Image.fromarray(inside * 255).convert("RGB"), image_path), (mask, mask_path)):
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)


def assert_aligned(batch):
    assert batch["rgb"].shape == (2, 3, 3, SIZE, SIZE)
    assert torch.equal(batch["rgb"][:, :, 0] > 0.5, batch["cls_gt"] > 0)


def test_the_static_stage(tmp_path):
    for name in STATIC_SETS:
        for number in range(4):
            stem = (
                tmp_path
                / "static"
                / name
                / (f"class{number % 2}" if name == "fss" else "")
                / f"{name}_{number}"
            )
            write_pair(stem.with_suffix(".jpg"), stem.with_suffix(".png"), 255)
    command, *changes, mix = blocks("Static images")
    shell(command, tmp_path)

    def rank_main(_):
        names = script(STATIC.format(*changes), mix, static_root=tmp_path / "packed")
        sampler, loader = names["construct_loader"](names["train_dataset"])
        sampler.set_epoch(2)
        rows = []
        for batch in loader:
            assert_aligned(batch)
            assert batch["gt"].shape == (2, 3, 1, SIZE, SIZE) and batch["cls_gt"].dtype == torch.int64
            rows += zip(batch["info"]["name"], (each.numpy().tobytes() for each in batch["gt"]), strict=True)
        assert len(rows) == 2 * len(loader)
        return rows

    first, second = on_ranks(2, tmp_path, rank_main)
    counts = collections.Counter(os.path.basename(name) for name, _ in first + second)
    assert counts == {
        f"{name}_{n}.jpg": 5 if "small" in name else 1 for name in STATIC_SETS for n in range(4)
    }
    assert len({pixels for _, pixels in first + second}) == counts.total()


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """The object, of index 7, shows in every other frame."""
    root = tmp_path_factory.mktemp("videos")
    trees = {
        ("DAVIS/2017/trainval", "480p"): {"bear": 30, "camel": 30, "unlisted": 5, "short": 2},
        ("YouTube/train_480p", ""): {"0a1": 12, "0b2": 12, "0c3": 4},
    }
    for (tree, level), clips in trees.items():
        for clip, frames in clips.items():
            for frame in range(frames):
                image, mask = (root / tree / kind / level / clip for kind in ("JPEGImages", "Annotations"))
                write_pair(image / f"{frame:05}.jpg", mask / f"{frame:05}.png", frame % 2 * 7, palette=True)
    (root / "DAVIS/2017/trainval/ImageSets/2017").mkdir(parents=True)
    (root / "DAVIS/2017/trainval/ImageSets/2017/train.txt").write_text("bear\ncamel\n")
    shell(blocks("Videos")[0], root)
    return root / "packed"


@pytest.fixture
def video_script(videos):
    _, *changes, functions = blocks("Videos")
    roots = dict(davis_root=videos / "davis", yv_root=videos / "youtube", bl_root=videos / "youtube")
    lists = dict(
        load_sub_davis=lambda: {"bear", "camel", "short", "absent"}, load_sub_yv=lambda: {"0a1", "0b2"}
    )
    return script(VIDEO.format(*changes), functions, **roots, **lists)


def test_the_video_stages_follow_the_lists_the_repeats_and_the_schedule_of_jumps(video_script):
    for epoch, jump in enumerate([5, 25, 5]):
        sampler, loader = video_script["renew_vos_loader"](jump)
        sampler.set_epoch(epoch)
        rows = []
        for batch in loader:
            assert_aligned(batch)
            info = batch["info"]
            rows += zip(info["name"], info["gap"].tolist(), info["tries"].tolist(), strict=True)
            for name, masks in zip(info["frames"][0], batch["cls_gt"], strict=True):
                assert masks[0].unique().tolist() == ([0, 7] if int(name.split()[1]) % 2 else [0])
        assert len(loader) == 6
        assert collections.Counter(name for name, _, _ in rows) == {"bear": 5, "camel": 5, "0a1": 1, "0b2": 1}
        assert (max(gap for _, gap, _ in rows) > 6) == (jump == 25)
        assert all(gap <= jump // 5 + 1 for name, gap, _ in rows if name.startswith("0"))
        assert max(tries for _, _, tries in rows) > 1


def test_the_stage_of_one_dataset_drops_the_last_batch(video_script):
    _, loader = video_script["renew_bl_loader"](5)
    (batch,) = loader
    assert_aligned(batch)
    assert loader.epoch_samples == 3
