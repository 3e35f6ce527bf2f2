"""Images with masks, and clips, through the Loader."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from support import flip_byte, image_bytes, run, write
from torchvision.transforms import InterpolationMode, functional

import shardpack
from shardpack import recipes, steps

SIZE = (96, 80)
AS_IT_IS = recipes.Recipe([steps.ResizeTo(SIZE[::-1])], masks=True)


def loader_of(dataset, recipe, batch_size=4, **options):
    return shardpack.Loader(
        shardpack.Dataset(dataset), batch_size, recipe=recipe, dtype="uint8", last="exact", **options
    )


def blocks(seed, values=(0, 1, 255), size=SIZE):
    cells = np.random.default_rng(seed).choice(values, (size[1] // 16, size[0] // 16))
    return cells.repeat(16, 0).repeat(16, 1)


def encoded(image, kind="PNG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def with_palette(values, **options):
    image = Image.fromarray(values.astype(np.uint8))
    image.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    return encoded(image, **options)


def pack_pair(root, mask, extension="png"):
    write(root / "source" / "images" / "a.jpg", image_bytes(0, SIZE))
    write(root / "source" / "masks" / f"a.{extension}", mask)
    run("build", root / "source", root / "out")
    return root / "out"


def pack_clips(root, lengths, size=SIZE, *options):
    for clip, length in enumerate(lengths):
        for frame in range(length):
            write(
                root / "source" / "frames" / f"clip{clip}" / f"{frame}.jpg",
                image_bytes(f"{clip}/{frame}", size),
            )
            write(
                root / "source" / "masks" / f"clip{clip}" / f"{frame}.png",
                with_palette(blocks([clip, frame], size=size)),
            )
    run("build", root / "source", root / "out", "--layout", "clips", *options)
    return root / "out"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return pack_clips(tmp_path_factory.mktemp("clips"), [1, 2, 3, 9, 40, 41])


def assert_equals_torchvision(pixels, mask, image_file, mask_file, crop):
    x, y, width, height, flipped = map(int, crop)
    for ours, file, mode in ((pixels, image_file, "bilinear"), (mask[None], mask_file, "nearest")):
        image = Image.open(io.BytesIO(file))
        image = functional.resized_crop(image, y, x, height, width, mask.shape, InterpolationMode(mode))
        assert torch.equal(ours, functional.pil_to_tensor(functional.hflip(image) if flipped else image))


def test_each_frame_and_mask_gets_the_clips_crop(clips):
    recipe = recipes.segmentation((50, 61)).replace(
        clip=recipes.Clip(3, min_gap=2, max_gap=6, reverse_chance=0.5)
    )
    loader, reversed_or_not = loader_of(clips, recipe, augment_repeats=3, epoch_samples=60), set()
    for images, masks in loader:
        batch = loader.batch
        assert images.shape == (batch.size, 3, 3, 50, 61)
        assert (masks.shape, masks.dtype) == ((batch.size, 3, 50, 61), torch.uint8)
        for row, sample_id in enumerate(batch.ids):
            sample = loader.dataset.sample(sample_id)
            reversed_or_not.add(batch.frames[row, 0] > batch.frames[row, -1])
            for position, frame in enumerate(batch.frames[row]):
                files = sample[f"{frame:06}.jpg"], sample[f"{frame:06}.mask.png"]
                assert_equals_torchvision(
                    images[row, position], masks[row, position], *files, batch.crops[0][row]
                )
    assert reversed_or_not == {False, True}


def test_real_frames_and_masks_equal_torchvision(real_data, tmp_path):
    for folder in (real_data / "pairs").iterdir():
        run("build", folder, tmp_path / folder.name, "--layout", "flat")
        loader = loader_of(tmp_path / folder.name, recipes.segmentation(200), 1)
        for images, masks in loader:
            sample = loader.dataset.sample(loader.batch.ids[0])
            assert_equals_torchvision(
                images[0], masks[0], sample["jpg"], sample["mask.png"], loader.batch.crops[0][0]
            )


def test_masks_stay_aligned_through_warps_and_gain_no_ids(tmp_path):
    for frame in range(4):
        write(
            tmp_path / "source" / "frames" / "a" / f"{frame}.png",
            encoded(Image.fromarray(blocks(0).astype(np.uint8))),
        )
        write(tmp_path / "source" / "masks" / "a" / f"{frame}.png", with_palette(blocks(0)))
    run("build", tmp_path / "source", tmp_path / "out", "--layout", "clips")
    warp = steps.RandomAffine(30, (0.1, 0.1), (0.8, 1.2), 10, interpolation="bicubic")
    shared = [
        steps.RandomResizedCrop(80, (0.5, 1)),
        steps.RandomVerticalFlip(),
        warp,
        steps.RandomCrop(90, 4),
    ]
    recipe = recipes.Recipe([shared, [*shared, steps.EachFrame([warp])]], masks=True, clip=recipes.Clip())
    [(images, masks)] = loader_of(tmp_path / "out", recipe, 20, epoch_samples=20)
    for view, mask in zip(images, masks, strict=True):
        assert set(mask.unique().tolist()) == {0, 1, 255}
        assert ((view[:, :, 0] > 127) != (mask == 255)).float().mean((2, 3)).max() < 0.03
    assert torch.equal(images[0][:, 0], images[0][:, 2])
    assert torch.equal(masks[0][:, 0], masks[0][:, 2])
    assert (masks[1][:, 0] != masks[1][:, 2]).any(2).any(1).all()


@pytest.mark.parametrize("compress", ["zstd", "none"])
def test_three_frames_of_a_hundred_cost_about_three_percent(tmp_path, compress):
    def size_of(pattern):
        return sum(file.stat().st_size for file in dataset.rglob(pattern))

    dataset = pack_clips(tmp_path, [100] * 4, (256, 192), "--compress", compress)
    loader = loader_of(dataset, recipes.clips(32, max_gap=25), planned_epochs=1)
    assert sum(len(images) for images, _ in loader) == 4
    shards, seek_points = size_of("*.tar*"), size_of("*.seek")
    assert 0.025 * shards < loader.stats.origin_bytes < 0.035 * shards + seek_points


def test_a_damaged_clip_is_replaced_by_frames_of_another(tmp_path):
    dataset = pack_clips(tmp_path, [3] * 5, (320, 320), "--compress", "none")
    flip_byte(dataset / "shard-000000.tar", 100_000)
    loader = loader_of(dataset, recipes.clips(32), 5, max_bad_samples=1)
    [(images, _)] = loader
    assert (len(images), [bad.id for bad in loader.batch.bad_samples]) == (5, [0])
    assert 0 not in loader.batch.ids


def grey(values, dtype=np.uint8):
    return Image.fromarray(values.astype(dtype))


@pytest.mark.parametrize(
    ("values", "encode"),
    [
        ((0, 1, 255), with_palette),
        ((0, 1, 3), lambda values: with_palette(values, bits=2)),
        ((0, 1, 255), lambda values: with_palette(values, transparency=0)),
        ((0, 7, 200), lambda values: encoded(grey(values))),
        ((0, 7, 200), lambda values: encoded(grey(values).convert("LA"))),
        ((0, 7, 200), lambda values: encoded(grey(values).convert("RGB"))),
        ((0, 7, 200), lambda values: encoded(grey(values, np.uint16))),
        ((0, 1), lambda values: encoded(grey(values, bool))),
        ((0, 255), lambda values: encoded(grey(values), "JPEG", quality=100)),
    ],
)
def test_masks_keep_their_stored_values(tmp_path, values, encode):
    [(_, masks)] = loader_of(pack_pair(tmp_path, encode(blocks(1, values))), AS_IT_IS)
    assert np.array_equal(masks[0], blocks(1, values))


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (image_bytes(0, SIZE, "PNG"), "in colour"),
        (encoded(grey(blocks(0, (0, 256)), np.uint16)), "above 255"),
        (encoded(grey(blocks(0)), "WEBP"), "mask is WebP"),
        (encoded(grey(blocks(0)), "AVIF"), "mask is AVIF|with libavif"),
        (with_palette(blocks(0, size=(32, 16))), "32 x 16, and its image 96 x 80"),
    ],
    ids=["colour", "deep", "webp", "avif", "size"],
)
def test_masks_that_would_be_misread_are_refused(tmp_path, mask, cause):
    with pytest.raises(shardpack.Error, match=rf"a\.jpg.*{cause}"):
        list(loader_of(pack_pair(tmp_path, mask), AS_IT_IS))


def test_frames_of_different_sizes_are_refused(tmp_path):
    for frame, size in enumerate([(40, 30), (30, 40)]):
        write(tmp_path / "source" / "a" / f"{frame}.jpg", image_bytes(frame, size))
    run("build", tmp_path / "source", tmp_path / "out", "--layout", "clips")
    with pytest.raises(shardpack.Error, match="frames differ in size"):
        list(loader_of(tmp_path / "out", recipes.clips(16, frames=2, masks=False)))


def test_fields_choose_among_a_webdataset_samples_masks(tmp_path):
    files = {
        "jpg": image_bytes(0, SIZE),
        "parts.png": with_palette(blocks(1)),
        "things.png": with_palette(blocks(2)),
    }
    for field, content in files.items():
        write(tmp_path / "source" / f"a.{field}", content)
    run("build", tmp_path / "source", tmp_path / "out", "--layout", "webdataset")
    [(_, masks)] = loader_of(tmp_path / "out", AS_IT_IS, fields=["jpg", "things.png"])
    assert np.array_equal(masks[0], blocks(2))
    with pytest.raises(shardpack.Error, match="needs two fields"):
        list(loader_of(tmp_path / "out", AS_IT_IS, fields=["jpg"]))
    with pytest.raises(shardpack.Error, match="several of its fields"):
        list(loader_of(tmp_path / "out", AS_IT_IS))


def pack_levels(root, levels):
    """One sample of flat grey images."""
    for field, level in levels.items():
        write(
            root / "source" / f"a.{field}",
            encoded(Image.new("L", SIZE, level), "JPEG" if "jpg" in field else "PNG"),
        )
    run("build", root / "source", root / "out", "--layout", "webdataset")
    return root / "out"


@pytest.mark.parametrize(
    ("levels", "fields"),
    [
        ({"mask.png": 1, "rgb.png": 200}, None),
        ({"0.mask.jpg": 1, "0.png": 200, "1.jpg": 50, "1.mask.jpg": 2}, None),
        ({"label.png": 1, "rgb.png": 200}, ["rgb.png", "label.png"]),
        ({"jpg": 50, "right.jpg": 200, "truth.jpg": 1}, ["right.jpg", "truth.jpg"]),
        ({"0.jpg": 200, "0.parts.png": 2, "0.things.png": 1, "1.jpg": 50}, ["jpg", "things.png"]),
    ],
)
def test_a_mask_is_never_taken_for_the_image(tmp_path, levels, fields):
    dataset = pack_levels(tmp_path, levels)
    [(images, masks)] = loader_of(dataset, AS_IT_IS, fields=fields)
    [(alone, _)] = loader_of(dataset, AS_IT_IS.replace(masks=False), fields=fields)
    assert [tensor.unique().tolist() for tensor in (images, masks, alone)] == [[200], [1], [200]]
    if fields is None:
        assert np.all(np.array(shardpack.Dataset(dataset).sample(0).image()) == 200)


@pytest.mark.parametrize("masks", [False, True])
def test_two_images_of_equal_standing_are_not_guessed_between(tmp_path, masks):
    dataset = pack_levels(tmp_path, {"label.png": 1, "rgb.png": 200})
    with pytest.raises(shardpack.Error, match="several of its fields could be the image"):
        list(loader_of(dataset, AS_IT_IS.replace(masks=masks)))
    with pytest.raises(KeyError, match=r"rgb\.png"):
        shardpack.Dataset(dataset)[0]


def test_seek_points_serve_a_named_image_and_one_with_a_mask(tmp_path):
    write(tmp_path / "source" / "a.jpg", image_bytes(0, (400, 300)))
    write(tmp_path / "source" / "a.other.jpg", image_bytes(1, (400, 300)))
    run("build", tmp_path / "source", tmp_path / "out", "--layout", "webdataset")
    for fields, masks, seeking in (
        (["jpg"], False, 1),
        (["jpg", "other.jpg"], True, 1),
        (["other.jpg"], False, 1),
    ):
        dataset = shardpack.Dataset(
            tmp_path / "out", cache_folder=tmp_path / "cache"
        )  # Then they always pay.
        loader = shardpack.Loader(
            dataset, 1, recipe=AS_IT_IS.replace(masks=masks), fields=fields, planned_epochs=1
        )
        assert (len(list(loader)), loader.stats.seek_point_samples) == (1, seeking)
