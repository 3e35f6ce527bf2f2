"""Padded batches, and boxes that follow their images."""

import dataclasses
import json
import random

import numpy as np
import pytest
from PIL import Image, ImageOps
from shape_support import pack_shapes, quiet_loader, random_coco, stored, turned
from support import flip_byte, image_bytes, run, write

from shardpack import (
    Dataset,
    InvalidArgumentError,
    Recipe,
    Source,
    UnsupportedError,
    Writer,
    outputs,
    recipes,
    steps,
)

pytest.importorskip("torch")

import torch
from augment_support import start_probe
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

WHOLE = Recipe([[]], pad_to_multiple=1, min_box_side=0)
WANTED = (outputs.Image(), outputs.PixelMask(), outputs.Objects(), outputs.Id())
WORDS = {"bilinear": 0, "nearest": 0, "detr": 1, "constant": 0, None: 0, True: 1, False: 0}


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco")
    listed = random_coco(folder, 30)
    run("build", folder / "images", folder / "out", "--boxes", folder / "boxes.json")
    return Dataset(folder / "out"), listed


def for_probe(value):
    if isinstance(value, steps.Step | steps.Fill):
        parts = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
        parts = [
            list(map(for_probe, v)) if name in ("steps", "short_sides") else for_probe(v) for name, v in parts
        ]
        return (type(value).__name__, *parts)[isinstance(value, steps.Fill) :]
    return WORDS[value] if isinstance(value, str | bool | None) else value


def in_torchvision(value, operations, affine=None):
    """Takes an image or its boxes."""
    for name, *fields in operations:
        if name == "crop":
            value = functional.crop(value, fields[1], fields[0], fields[3], fields[2])
        elif name == "resize":
            value = functional.resize(value, fields[1::-1])
        elif name == "pad":
            value = functional.pad(value, fields[:4], fill=fields[5:8])
        elif name == "warp":
            value = functional.affine(value, *affine)
        else:
            value = {"mirror": functional.horizontal_flip, "flip": functional.vertical_flip}[name](value)
    return value


def boxes_of(listed, image, keep_crowds):
    own = [
        each
        for each in listed["annotations"]
        if each["image_id"] == image["id"] and (keep_crowds or not each["iscrowd"])
    ]
    corners = torch.tensor([each["bbox"] for each in own], dtype=torch.float64).reshape(-1, 4)
    corners[:, 2:] += corners[:, :2]
    boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(image["height"], image["width"]))
    return boxes, np.array([[each["category_id"], each["iscrowd"]] for each in own]).reshape(-1, 2)


AFFINE = (25, [0, 0], 1.3, [10, 0])
RECIPES = {
    "detr": recipes.detr(),
    "detr_eval": recipes.detr_eval(100, 150, pad_to_multiple=32),
    "large_scale_jitter": recipes.large_scale_jitter(96),
    "crops": Recipe(
        [steps.RandomResizedCrop((50, 70), (0.2, 1)), steps.RandomVerticalFlip(), steps.RandomCrop(48, 9)]
    ),
    "centre": Recipe([steps.RandomHorizontalFlip(), steps.Resize(40), steps.CenterCrop(60)], min_box_side=6),
    "warp": Recipe([steps.RandomAffine((25, 25), scale=(1.3, 1.3), shear=(10, 10)), steps.ResizeTo(64)]),
}


@pytest.mark.parametrize("name", RECIPES)
def test_boxes_and_pixels_are_torchvisions_for_the_same_draws(coco, name):
    (dataset, listed), recipe, dropped, kept = coco, RECIPES[name], 0, 0
    loader = quiet_loader(dataset, 3, recipe, WANTED)
    with start_probe() as probe:
        for images, masks, targets, ids in loader:
            sizes = []
            for row, target in enumerate(targets):
                (image,) = (each for each in listed["images"] if each["id"] == target["image_id"])
                assert image["file_name"] == dataset.sample(int(ids[row])).source_path
                source = stored(dataset, ids[row])
                operations = probe.draw_view(
                    source.size, list(map(for_probe, recipe.views[0])), int(loader.batch.seeds[row])
                )
                boxes, facts = boxes_of(listed, image, recipe.keep_crowds)
                # Its resize can leave a box a hair beyond the edge, which would get it dropped.
                boxes = functional.clamp_bounding_boxes(in_torchvision(boxes, operations, AFFINE))
                _, valid = functional.sanitize_bounding_boxes(
                    boxes, min_size=max(recipe.min_box_side, 1e-9), min_area=0
                )
                np.testing.assert_allclose(target["boxes"], boxes[valid], atol=0.01, rtol=0)
                assert np.array_equal(
                    np.stack([target["labels"], target["iscrowd"]], 1), facts[valid.numpy()]
                )
                kept, dropped = kept + valid.sum(), dropped + (~valid).sum()
                sizes.append(boxes.canvas_size)
                if name == "warp":
                    continue
                expected = functional.normalize(
                    functional.to_dtype(functional.to_image(in_torchvision(source, operations)), scale=True),
                    recipe.mean,
                    recipe.std,
                )
                padding = [0, 0, images.shape[3] - expected.shape[2], images.shape[2] - expected.shape[1]]
                assert np.abs(images[row] - functional.pad(expected, padding).numpy()).max() < 1e-5
                unpadded = [(n, *f[:5], 0, 0, 0) if n == "pad" else (n, *f) for n, *f in operations]
                real = in_torchvision(Image.new("RGB", source.size, "white"), unpadded)
                assert np.array_equal(masks[row], np.asarray(functional.pad(real, padding))[..., 0] > 0)
            multiple = np.array(recipe.pad_to_multiple or 1)
            assert images.shape[2:] == tuple(-(-np.max(sizes, 0) // multiple) * multiple)
    assert kept > 20 and (dropped > 0 or name.startswith("detr"))


def test_the_recipes_draw_their_authors_sizes():
    def detr_size(width, height, side):
        if max(width, height) / min(width, height) * side > 1333:
            side = round(1333 * min(width, height) / max(width, height))
        return (side, int(side * height / width)) if width < height else (int(side * width / height), side)

    r = random.Random(0)
    detr, detr_eval, jitter = (
        list(map(for_probe, each().views[0]))
        for each in (recipes.detr, recipes.detr_eval, recipes.large_scale_jitter)
    )
    with start_probe() as probe:
        for size in [(r.randint(100, 700), r.randint(100, 700)) for _ in range(300)]:
            assert probe.draw(size, detr_eval)[0][0][1:3] == detr_size(*size, 800)
        drawn = probe.draw((640, 470), detr, 3000)
        crops = np.array([each[1][3:] for each in drawn if len(each) > 1 and each[1][0] == "crop"])
        assert 0.47 < len(crops) / len(drawn) < 0.53 and (crops.min(), crops.max()) == (384, 600)
        assert {each[0][2] for each in drawn} == {400, 500, 600, *range(480, 801, 32)}
        drawn = probe.draw((640, 600), jitter, 2000)
        widths = np.array([each[0][1] for each in drawn])
        assert widths.min() < 110 and widths.max() > 2040 and abs(widths.mean() - 1.05 * 1024) < 40
        for (_, width, height, _), (_, x, y, *_) in (each[:2] for each in drawn if each[0][2] > 1200):
            assert abs(x / (width - 1024) - y / (height - 1024)) < 0.01


def test_formats_and_types(coco):
    wanted = [
        outputs.Image(),
        outputs.PixelMask(),
        outputs.Objects(),
        outputs.Objects("xywh"),
        outputs.Objects("cxcywh", True),
    ]
    _, masks, *formats = next(iter(quiet_loader(coco[0], 30, WHOLE, wanted, tensors="torch")))
    for mask, xyxy, xywh, cxcywh in zip(masks, *formats, strict=True):
        assert {key: value.dtype for key, value in xyxy.items()} == {"boxes": torch.float32} | dict.fromkeys(
            ["labels", "image_id", "iscrowd"], torch.int64
        )
        near, far = xyxy["boxes"].chunk(2, 1)
        torch.testing.assert_close(xywh["boxes"], torch.cat([near, far - near], 1))
        size = torch.tensor([mask[0].sum(), mask[:, 0].sum()] * 2)
        torch.testing.assert_close(cxcywh["boxes"], torch.cat([(near + far) / 2, far - near], 1) / size)
    assert masks.dtype == torch.bool and sum(each["boxes"].shape == (0, 4) for each in formats[0]) == 6


@pytest.mark.parametrize("kind", ["yolo", "coco", "upright coco"])
def test_a_box_stays_on_its_object_however_the_image_is_turned_or_shrunk(tmp_path, kind):
    images, annotations = [], []
    for orientation in range(5 if kind == "upright coco" else 1, 9):
        image = Image.new("RGB", (120, 80))
        image.paste("white", (8, 16, 40, 36))
        image.save(write(tmp_path / "in" / "images" / f"{orientation}.png", b""), **turned(orientation))
        seen = (
            image
            if kind == "coco"
            else ImageOps.exif_transpose(Image.open(tmp_path / "in" / "images" / f"{orientation}.png"))
        )
        (x, y, right, bottom), (width, height) = seen.getbbox(), seen.size
        if kind == "yolo":
            row = [
                (x + right) / 2 / width,
                (y + bottom) / 2 / height,
                (right - x) / width,
                (bottom - y) / height,
            ]
            write(tmp_path / "in" / "labels" / f"{orientation}.txt", " ".join(map(str, [0, *row])))
        images.append(
            {"id": orientation, "file_name": f"{orientation}.png", "width": width, "height": height}
        )
        annotations.append({"image_id": orientation, "category_id": 0, "bbox": [x, y, right - x, bottom - y]})
    boxes = [
        "--boxes",
        write(tmp_path / "a.json", json.dumps({"images": images, "annotations": annotations})),
    ]
    run("build", tmp_path / "in", tmp_path / "out", "--short-side", 40, "--strict", *boxes * (kind != "yolo"))
    for apply_exif in (False, True):
        loader = quiet_loader(
            Dataset(tmp_path / "out"), 1, WHOLE.replace(apply_exif=apply_exif), WANTED, dtype="uint8"
        )
        for pixels, _, (target,), _ in loader:
            np.testing.assert_allclose(
                target["boxes"][0], Image.fromarray(pixels[0, 0] > 128).getbbox(), atol=1e-4
            )


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_padding_is_zero_after_normalising_on_the_host_and_in_the_gpus_kernel(coco, dtype, layout):
    recipe, wanted = WHOLE.replace(pad_to_multiple=(8, 5)), (outputs.Image(), outputs.PixelMask())
    loaders = [
        quiet_loader(coco[0], 4, recipe, wanted, dtype=dtype, layout=layout, decode=each)
        for each in ("cpu", "cuda-on-host")
    ]
    for (images, masks), (on_kernels, _) in zip(*loaders, strict=True):
        assert np.array_equal(images, on_kernels)
        padding = (images if layout == "nhwc" else images.transpose(0, 2, 3, 1))[~masks]
        assert (padding == ([124, 116, 104] if dtype == "uint8" else 0)).all() and len(padding)


def test_any_steps_fit_the_room_that_is_made_for_them(tmp_path):
    r = random.Random(0)
    dataset = pack_shapes(tmp_path, [(r.randint(8, 90), r.randint(8, 90)) for _ in range(20)])

    def step(depth=0):
        side = r.randint(10, 60)
        kinds = [
            steps.Resize(side),
            steps.RandomResize(
                [side, 20],
                r.choice([None, 70]),
                scale=(0.1, 1.5),
                rounding=r.choice(["nearest", "detr", "transformers"]),
            ),
            steps.RandomSizeCrop((5, 9), (side, 40)),
            steps.ResizeTo((side, 12)),
        ]
        if depth < 2:
            kinds += [
                steps.RandomApply([step(depth + 1)]),
                steps.RandomChoice([step(depth + 1), step(depth + 1)]),
            ]
        return r.choice(kinds)

    for _ in range(150):
        recipe = Recipe([step() for _ in range(r.randint(1, 3))], pad_to_multiple=1)
        for _, masks in quiet_loader(
            Source(dataset, ids=r.sample(range(20), 2)),
            1,
            recipe,
            WANTED[:2],
            dtype="uint8",
            epoch_samples=12,
        ):
            assert masks.all()


def test_a_substitute_is_shrunk_to_fit_with_its_boxes(tmp_path):
    with Writer(tmp_path / "out", compress="none") as writer:
        for number, side in enumerate([300, 600]):
            boxes = {"width": 1, "height": 1, "boxes": [[0, 0, 0.5, 1]], "labels": [number]}
            writer.write(
                image_bytes(number, (side, side)), fields={"objects.json": json.dumps(boxes).encode()}
            )
    shard = next((tmp_path / "out").glob("*.tar"))
    flip_byte(shard, shard.read_bytes().index(image_bytes(0, (300, 300))) + 5000)
    loader = quiet_loader(Dataset(tmp_path / "out"), 1, WHOLE, WANTED, max_bad_samples=1)
    seen = sorted(
        (images.shape[2], target["boxes"].tolist(), target["labels"].tolist())
        for images, _, (target,), _ in loader
    )
    assert seen == [(300, [[0, 0, 150, 300]], [1]), (600, [[0, 0, 300, 600]], [1])]


def test_labels_follow_their_names_in_a_mix_and_in_a_joined_dataset(tmp_path):
    for name, classes in [("a", "[cat, dog]"), ("b", "[dog, bird, cat]")]:
        write(tmp_path / name / "data.yaml", f"names: {classes}")
        write(tmp_path / name / "images" / f"{name}.jpg", image_bytes(name))
        write(tmp_path / name / "labels" / f"{name}.txt", "0 .5 .5 .5 .5\n1 .5 .5 .2 .2")
        run("build", tmp_path / name, tmp_path / f"{name}.out")
    run("build", tmp_path / "a.out", tmp_path / "b.out", tmp_path / "both")
    for source in (Dataset(tmp_path / "both"), [Dataset(tmp_path / "a.out"), Dataset(tmp_path / "b.out")]):
        loader = quiet_loader(source, 2, WHOLE, WANTED)
        names = [[loader.classes[label] for label in each["labels"]] for each in next(iter(loader))[2]]
        assert sorted(names) == [["cat", "dog"], ["dog", "bird"]]


def test_what_cannot_work_is_refused(coco, small_dataset, tmp_path):
    dataset = coco[0]
    for source, recipe, wanted, cause in [
        (Dataset(small_dataset), WHOLE, WANTED, "has no boxes; pack it with --boxes"),
        (dataset, WHOLE, outputs.Objects(), "no image to follow"),
        (dataset, None, outputs.PixelMask(), "need a recipe"),
        (dataset, WHOLE, (outputs.Image(), outputs.Objects("yolo")), "choose among 'xyxy'"),
        (dataset, WHOLE.replace(pad_to_multiple=None), None, "set the recipe's pad_to_multiple"),
        (dataset, WHOLE.replace(erasing=recipes.Erasing()), None, "need views of one size"),
        (dataset, WHOLE.replace(views=[steps.Resize(16384)]), None, "resize with a max_side"),
    ]:
        with pytest.raises(InvalidArgumentError, match=cause):
            quiet_loader(source, 2, recipe, wanted)
    with Writer(tmp_path / "out") as writer:
        writer.write(image_bytes(0), fields={"other.jpg": image_bytes(1, (90, 90))})
    with pytest.raises(UnsupportedError, match="made room for only 48 x 40"):
        next(iter(quiet_loader(Dataset(tmp_path / "out"), 1, WHOLE, outputs.Image("other"))))


def test_an_image_id_beyond_int64_is_refused(tmp_path):
    with Writer(tmp_path / "out") as writer:
        boxes = {"width": 1, "height": 1, "boxes": [], "labels": [], "image_id": 2**63}
        writer.write(image_bytes(0), fields={"objects.json": json.dumps(boxes).encode()})
    with pytest.raises(OSError, match="fits int64"):
        list(quiet_loader(Dataset(tmp_path / "out"), 1, WHOLE, WANTED))
