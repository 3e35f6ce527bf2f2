"""PNG and AVIF, against Pillow."""

import io
import itertools
import struct
import zlib

import numpy as np
import PIL.features
import PIL.Image
import PIL.ImageOps
import pytest
from support import image_bytes, run, write

import shardpack
from shardpack import recipes, steps


def crops_of(dataset, size, **options):
    """Each sample's id, its random crop, and the box of that."""
    recipe = recipes.Recipe([steps.RandomCrop(size)], **options)
    with shardpack.Loader(
        shardpack.Dataset(dataset), 1, recipe=recipe, dtype="uint8", tensors="numpy"
    ) as loader:
        for images, _ in loader:
            x, y, width, height, _ = loader.batch.crops[0][0]
            yield loader.batch.ids[0], images[0].transpose(1, 2, 0), (x, y, x + width, y + height)


def random_png(random, colour_type, channels):
    """Any bytes are valid after a filter's number, so this has every filter, and chunks of any size."""
    width, height = random.integers(20, 400, 2)
    rows = random.integers(0, 256, (height, 1 + width * channels), np.uint8) >> random.integers(8).item()
    rows[:, 0] = random.integers(0, 5, height)
    data = zlib.compress(rows.tobytes(), random.integers(10))
    cuts = [0, *sorted(random.integers(0, len(data), 5)), len(data), len(data)]
    chunks = [b"IHDR" + struct.pack(">IIBBxxx", width, height, 8, colour_type), b"tEXta\0b"]
    chunks += [b"IDAT" + data[start:end] for start, end in itertools.pairwise(cuts)] + [b"IEND"]
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_every_png_filter_gives_pillows_pixels(tmp_path):
    random = np.random.default_rng(0)
    with shardpack.Writer(tmp_path / "out") as writer:
        for kind in [(0, 1), (4, 2), (2, 3), (6, 4)] * 10:
            writer.write(random_png(random, *kind))
    dataset = shardpack.Dataset(tmp_path / "out")
    found = [
        np.array_equal(pixels, dataset[id][0].crop(box)) for id, pixels, box in crops_of(tmp_path / "out", 17)
    ]
    assert found == [True] * 40


def test_avif_gives_pillows_pixels_and_rotation(tmp_path):
    if not PIL.features.check("avif"):
        pytest.skip("this Pillow lacks AVIF")
    for orientation in range(1, 9):
        (exif := PIL.Image.Exif())[0x0112] = orientation
        image = PIL.Image.open(io.BytesIO(image_bytes(orientation, (48, 40))))
        if orientation % 2:
            image.putalpha(100)
        image.save(
            write(tmp_path / f"s/{orientation}.avif", b""),
            exif=exif,
            speed=10,
            subsampling=("4:2:0", "4:4:4")[orientation > 4],
        )
    write(tmp_path / "s/cut.avif", (tmp_path / "s/1.avif").read_bytes()[:-200])
    said = run("build", tmp_path / "s", tmp_path / "out", status=None).stderr
    if "with libavif" in said:
        pytest.skip("this build lacks libavif")
    assert "cut.avif: the AVIF is truncated" in said
    dataset = shardpack.Dataset(tmp_path / "out")
    differences = []
    for id, pixels, box in crops_of(tmp_path / "out", 36, apply_exif=True):
        right = PIL.ImageOps.exif_transpose(dataset[id][0]).crop(box)
        differences.append(np.abs(pixels.astype(int) - right).max())
    assert differences == [0] * 8
