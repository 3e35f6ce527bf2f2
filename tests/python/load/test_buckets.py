"""The pixels of aspect buckets, and the outputs that say how they were cut."""

import io
import random

import numpy as np
import pytest
import spec_buckets
from PIL import Image, ImageOps
from shape_support import pack_shapes, quiet_loader, stored, turned
from support import image_bytes, run, write

from shardpack import Dataset, InvalidArgumentError, Recipe, Writer, outputs, recipes, steps

WANTED = (outputs.Image(), outputs.OriginalSize(), outputs.CropOffset(), outputs.Id())
LEVELS = {"dtype": "uint8", "layout": "nhwc", "last": "exact"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Every EXIF orientation."""
    folder, r = tmp_path_factory.mktemp("photos"), random.Random(1)
    for n in range(48):
        size = (r.randint(40, 200), r.randint(40, 200))
        write(folder / "source" / f"{n}.jpg", image_bytes(n, size, **turned(1 + n % 8)))
    run("build", folder / "source", folder / "out")
    return Dataset(folder / "out")


def rows_of(dataset, recipe, wanted=WANTED, **options):
    return [
        row
        for batch in quiet_loader(dataset, 4, recipe, wanted, **LEVELS, **options)
        for row in zip(*batch, strict=True)
    ]


@pytest.mark.parametrize("center_crop", [False, True])
@pytest.mark.parametrize("hflip", [0, 1])
def test_pixels_and_offsets_are_those_of_diffusers_steps_in_pillow(photos, center_crop, hflip):
    offsets = set()
    for pixels, original, (top, left), i in rows_of(
        photos, recipes.buckets(96, 16, center_crop=center_crop, hflip=hflip)
    ):
        image = ImageOps.exif_transpose(stored(photos, i))
        height, width = spec_buckets.bucket_of(image.size[::-1], spec_buckets.grid(96, 16))
        assert tuple(original) == (image.height, image.width)
        scale = max(width / image.width, height / image.height)
        image = image.resize(
            [int(side * scale + 0.5 + 1e-9) for side in image.size], Image.Resampling.LANCZOS
        )
        image = ImageOps.mirror(image) if hflip else image
        assert np.array_equal(pixels, image.crop((left, top, left + width, top + height)))
        offsets.add((top - round((image.height - height) / 2), left - round((image.width - width) / 2)))
    assert (offsets == {(0, 0)}) == center_crop


def test_values_run_from_minus_one_to_one(photos):
    recipe = recipes.buckets(64, 16)
    (values, _), (levels, _) = (
        next(iter(quiet_loader(photos, 2, recipe, dtype=each))) for each in ("float32", "uint8")
    )
    np.testing.assert_allclose(values, levels / 127.5 - 1, atol=1e-6)


def test_the_grid_at_1024_holds_the_shapes_that_sdxl_names(tmp_path):
    shapes = [(1024, 1024), (896, 1152), (832, 1216), (768, 1344), (640, 1536), (2048, 512)]
    dataset = pack_shapes(tmp_path, [(height // 64, width // 64) for height, width in shapes])
    assert sorted(pixels.shape[:2] for pixels, *_ in rows_of(dataset, recipes.buckets())) == sorted(shapes)


def test_without_upscaling_no_image_grows(tmp_path):
    dataset = pack_shapes(tmp_path, [(300, 300), (70, 50), (40, 200), (20, 20)])

    def shapes(**settings):
        rows = rows_of(dataset, recipes.buckets(upscale=False, **settings))
        return {tuple(original): pixels.shape[:2] for pixels, original, *_ in rows}

    assert shapes(resolution=96, step=16) == {
        (300, 300): (96, 96),
        (70, 50): (64, 48),
        (40, 200): (32, 192),
        (20, 20): (16, 16),
    }
    assert shapes(sizes=[(16, 16), (64, 64), (32, 128)]) == {
        (300, 300): (64, 64),
        (70, 50): (16, 16),
        (40, 200): (32, 128),
        (20, 20): (16, 16),
    }
    with pytest.raises(InvalidArgumentError, match=r"for 3\.jpg of .* no bucket is as small as its 20 x 20"):
        shapes(resolution=96, step=32)


def transparent_images():
    rgba = Image.frombytes("RGBA", (32, 32), random.Random(0).randbytes(4096))
    palette = rgba.convert("RGB").quantize(8)
    yield from [(rgba, "PNG", {}), (rgba.convert("LA"), "PNG", {}), (rgba.quantize(32), "PNG", {})]
    yield rgba.convert("L").point(lambda level: level & 0xC0), "PNG", {"transparency": 64}
    yield palette.convert("RGB"), "PNG", {"transparency": tuple(palette.getpalette()[:3])}
    yield from [(rgba, "WEBP", {"lossless": True}), (rgba, "WEBP", {}), (palette, "GIF", {"transparency": 2})]
    yield from [(rgba, "TIFF", {}), (rgba.convert("LA"), "TIFF", {}), (rgba.convert("RGB"), "PNG", {})]


def test_a_colour_shows_behind_transparent_pixels(tmp_path):
    files = []
    with Writer(tmp_path / "out") as writer:
        for number, (image, kind, options) in enumerate(transparent_images()):
            files.append(io.BytesIO())
            image.save(files[-1], kind, **options)
            writer.write(files[-1].getvalue(), fields={"txt": str(number)})
    for background in (None, (250, 20, 130)):
        recipe = recipes.buckets(sizes=[(32, 32)], background=background)
        for pixels, number in rows_of(Dataset(tmp_path / "out"), recipe, (outputs.Image(), outputs.Text())):
            rgba = Image.open(files[int(number)]).convert("RGBA")
            expected = Image.new("RGB", rgba.size, background or 0)
            expected.paste(rgba.convert("RGB"), mask=rgba if background else None)
            assert np.array_equal(pixels, expected), number


def test_the_original_size_survives_shrinking_twice(tmp_path, photos):
    def sizes(dataset):
        wanted = (outputs.Image(), outputs.Path(), outputs.OriginalSize())
        return {path: tuple(size) for _, path, size in rows_of(dataset, recipes.buckets(32, 8), wanted)}

    run("build", photos.location, tmp_path / "once", "--short-side", 80)
    run("build", tmp_path / "once", tmp_path / "twice", "--short-side", 50)
    assert sizes(Dataset(tmp_path / "twice")) == sizes(Dataset(tmp_path / "once")) == sizes(photos)


def test_a_shrunk_image_whose_original_size_is_lost_is_refused(tmp_path, photos):
    run("build", photos.location, tmp_path / "once", "--short-side", 80)
    shrunk = Dataset(tmp_path / "once")
    for name in ("original_width", "original_height"):
        shrunk.annotate(name, [None] + [1] * (len(shrunk) - 1))
    run("build", tmp_path / "once", tmp_path / "twice", "--short-side", 30)
    for name in ("once", "twice"):
        with pytest.raises(InvalidArgumentError, match="do not say from what size"):
            rows_of(Dataset(tmp_path / name), recipes.buckets(32, 8))


def test_views_start_from_one_crop(photos):
    recipe = recipes.buckets(96, 16).replace(views=[[], [steps.ResizeTo(20)], [steps.Grayscale()]])
    for whole, small, grey in rows_of(photos, recipe, [outputs.Image(view=view) for view in range(3)]):
        assert np.array_equal(small, Image.fromarray(whole).resize((20, 20), Image.Resampling.BILINEAR))
        assert np.array_equal(grey[..., 0], Image.fromarray(whole).convert("L"))


def test_the_gpus_kernels_give_the_same_batches(photos):
    recipe = recipes.buckets(96, 16, hflip=0.5, apply_exif=False)
    on_cpu, on_kernels = (
        quiet_loader(photos, 4, recipe, WANTED, decode=each) for each in ("cpu", "cuda-on-host")
    )
    for expected, batch in zip(on_cpu, on_kernels, strict=True):
        assert all(map(np.array_equal, batch, expected))
    assert on_kernels.stats.fallback_samples < on_kernels.stats.samples / 4


def test_an_offset_is_that_of_the_flipped_image_in_any_recipe(photos):
    recipe = Recipe([steps.Resize(50), steps.RandomCrop(30), steps.RandomHorizontalFlip(1)])
    for pixels, _, (top, left), i in rows_of(photos, recipe):
        image = stored(photos, i)
        image = image.resize([50 * side // min(image.size) for side in image.size], Image.Resampling.BILINEAR)
        assert np.array_equal(pixels, ImageOps.mirror(image).crop((left, top, left + 30, top + 30)))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"resolution": 32}, "lower the step"),
        ({"step": 0}, "step is 0"),
        ({"sizes": [(64, 0)]}, "width is 0"),
        ({"sizes": []}, "`sizes` is empty"),
        ({"sizes": (64, 64)}, "sizes cannot be"),
        ({"resolution": 8192, "step": 1}, "the limit is 4096"),
        ({"hflip": 2}, "from 0 to 1"),
        ({"background": "white"}, "background cannot be"),
    ],
)
def test_wrong_settings_are_named(photos, settings, complaint):
    with pytest.raises(InvalidArgumentError, match=complaint):
        quiet_loader(photos, 1, recipes.buckets(**settings))
