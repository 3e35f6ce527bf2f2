"""shardpack.Writer."""

import gc
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support import image_bytes, run, samples, summary, tree_digest, write

import shardpack

JPEG = image_bytes(0)
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 48, 3), np.uint8)
MASK = PIXELS[:, :, 0] % 5


def pixels_of(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def labels_of(folder):
    return {row["source"]: row["label"] for row in samples(folder)}


@pytest.mark.parametrize("options", [{"shard_size": "60kB", "seed": 5}, {"short_side": 20, "quality": 60}])
def test_threads_in_any_order_write_what_build_makes_of_the_folder(small_source, tmp_path, options):
    shardpack.build(small_source, tmp_path / "built", **options)
    files = sorted(small_source.rglob("*.jpg"), reverse=True)
    with shardpack.Writer(tmp_path / "written", **options) as writer, ThreadPoolExecutor(3) as pool:
        list(
            pool.map(
                lambda file: writer.write(file, file.parent.name, source_path=file.relative_to(small_source)),
                files,
            )
        )
    assert len(writer) == writer.summary.samples == 120
    assert tree_digest(tmp_path / "written") == tree_digest(tmp_path / "built")


def test_photos_get_seek_points_and_their_paths(tmp_path):
    photo = write(tmp_path / "photos" / "a.jpg", image_bytes(1, (500, 375)))
    with shardpack.Writer(tmp_path / "out") as writer:
        writer.write(str(photo))
    assert (tmp_path / "out" / "shard-000000.seek").stat().st_size > 0
    run("extract", tmp_path / "out", tmp_path / "back")
    assert (tmp_path / "back" / photo.relative_to("/")).read_bytes() == photo.read_bytes()


def test_every_kind_of_value_comes_back(tmp_path):
    palette = Image.fromarray(MASK).convert("P")
    depth = PIXELS[:, :, 0].astype(np.uint16) * 200
    boxes = np.float32([[1.5, 2], [3, 4]])
    with shardpack.Writer(tmp_path / "out", classes=["zebra", "été", "unused"]) as writer:
        writer.write(PIXELS[:, ::-1], np.int64(1), source_path="array", mask=MASK.astype(np.int64))
        writer.write(
            Image.fromarray(PIXELS),
            "zebra",
            source_path="pillow",
            mask=palette,
            fields={"depth": Image.fromarray(depth)},
        )
        writer.write(
            JPEG,
            source_path=os.fsdecode(b"odd\xff.jpg"),
            fields={
                "caption": "naïve",
                "json": {"scores": np.float32([0.5]), "count": np.int8(2)},
                "weight": 0.25,
                "boxes": boxes,
                "raw": b"\0\1",
                "notes": write(tmp_path / "notes.CSV", "a,b"),
                "absent": None,
            },
        )
        writer.write(frames=[JPEG, image_bytes(1)], masks=[None, MASK > 2], source_path="clip")
        writer.write(fields={"txt": "no image"})
    assert [note.split(",")[0] for note in writer.summary.notes] == [
        "Packed 3 samples without a label",
        "Packed 1 sample without an image",
    ]
    assert summary(tmp_path / "out")["classes"] == ["zebra", "été", "unused"]
    run("verify", tmp_path / "out")
    dataset = shardpack.Dataset(tmp_path / "out")
    found = {dataset.source_path(number): dataset.sample(number) for number in range(5)}

    assert np.array_equal(pixels_of(found["array"]["png"]), PIXELS[:, ::-1])
    assert np.array_equal(pixels_of(found["array"]["mask.png"]), MASK)
    assert (found["array"]["cls"], found["pillow"]["cls"]) == (b"1", b"0")
    assert np.array_equal(pixels_of(found["pillow"]["png"]), PIXELS)
    assert np.array_equal(pixels_of(found["pillow"]["mask.png"]), np.asarray(palette))
    assert np.array_equal(pixels_of(found["pillow"]["depth.png"]), depth)
    rich = dict(found[os.fsdecode(b"odd\xff.jpg")])
    assert np.array_equal(np.load(io.BytesIO(rich.pop("boxes.npy"))), boxes)
    assert json.loads(rich.pop("json")) == {"scores": [0.5], "count": 2}
    del rich["shardpack.json"]
    assert rich == {
        "jpg": JPEG,
        "caption.txt": "naïve".encode(),
        "weight.json": b"0.25",
        "raw": b"\0\1",
        "notes.csv": b"a,b",
    }
    assert set(found["clip"]) == {"000000.jpg", "000001.jpg", "000001.mask.png", "shardpack.json"}
    assert np.array_equal(pixels_of(found["clip"]["000001.mask.png"]), MASK > 2)
    assert found["000000004"]["txt"] == b"no image"


def test_pixels_become_pillows_jpeg_on_request(tmp_path):
    with shardpack.Writer(tmp_path / "out", image_format="jpeg", quality=70) as writer:
        writer.write(PIXELS, mask=MASK)
    Image.fromarray(PIXELS).save(expected := io.BytesIO(), "JPEG", quality=70)
    sample = shardpack.Dataset(tmp_path / "out").sample(0)
    assert sample["jpg"] == expected.getvalue()
    assert np.array_equal(pixels_of(sample["mask.png"]), MASK)


@pytest.mark.parametrize(
    ("sample", "kind", "words"),
    [
        ({"image": b"text"}, shardpack.Error, "sample 1: in its image, .*leave the sample out"),
        (
            {"image": JPEG[:-300], "source_path": "cut"},
            shardpack.DamagedError,
            "the sample 'cut': in its image",
        ),
        ({"image": "missing.jpg"}, FileNotFoundError, "missing.jpg"),
        ({"image": 3}, TypeError, "bytes, a path, a Pillow image or an array, not int"),
        ({"image": PIXELS / 255}, ValueError, "float64; scale"),
        ({"image": PIXELS.transpose(2, 0, 1)}, ValueError, "channels last"),
        ({"image": PIXELS[:0]}, ValueError, "48 by 0 pixels"),
        ({"image": Image.new("I;16", (4, 4))}, ValueError, "mode I;16"),
        ({"image": JPEG, "mask": MASK.astype(int) - 1}, ValueError, "from -1 to 3"),
        ({"image": JPEG, "mask": b"text"}, shardpack.Error, "in its field 'mask'"),
        ({"mask": MASK}, ValueError, "mask of nothing"),
        ({"frames": [JPEG, JPEG], "masks": [MASK]}, ValueError, "2 frames and 1 masks"),
        ({"frames": [JPEG, JPEG[:-300]]}, shardpack.DamagedError, "in its field '000001'"),
        ({"frames": [JPEG], "image": JPEG}, ValueError, "both an image and a clip"),
        ({"image": JPEG, "label": "c"}, ValueError, "'c' is not among the classes"),
        ({"image": JPEG, "label": 2}, ValueError, "2 is beyond the 2 classes"),
        ({"image": JPEG, "label": -2}, ValueError, "negative"),
        ({"image": JPEG, "label": 2**70}, ValueError, "out of range"),
        ({"image": JPEG, "label": 0.5}, TypeError, "label is a float"),
        ({"image": JPEG, "source_path": "first"}, ValueError, "an earlier sample has the source 'first'"),
        ({"image": JPEG, "source_path": ""}, ValueError, "source is no path"),
        ({"image": JPEG, "fields": {"cls": b"1"}}, ValueError, "'cls' is written by shardpack"),
        ({"image": JPEG, "fields": {"a/b": b""}}, ValueError, "'a/b' cannot name a field"),
        ({"image": JPEG, "fields": {"a": "x", "a.txt": "y"}}, ValueError, "'a.txt' twice"),
        ({"image": PIXELS, "fields": {"jpg": JPEG}}, ValueError, "'jpg' for its main image"),
        ({"image": JPEG, "fields": {"extra": object()}}, TypeError, "'extra' cannot be JSON"),
        ({"image": JPEG, "fields": {"extra": float("nan")}}, ValueError, "'extra' cannot be JSON"),
        ({"image": JPEG, "fields": {"extra": np.array([None])}}, ValueError, "array of objects"),
        ({"image": JPEG, "fields": ["txt"]}, TypeError, "fields must map names"),
        ({"label": 0}, ValueError, "holds nothing"),
    ],
)
def test_a_bad_sample_is_refused_at_once_and_leaves_no_trace(tmp_path, sample, kind, words):
    with shardpack.Writer(tmp_path / "out", classes=["a", "b"]) as writer:
        writer.write(JPEG, 0, source_path="first")
        with pytest.raises(kind, match=words):
            writer.write(**sample)
        writer.write(JPEG, 1)
    dataset = shardpack.Dataset(tmp_path / "out")
    assert sorted(map(dataset.source_path, range(len(dataset)))) == ["000000001", "first"]
    assert sorted(dataset.fields) == ["cls", "jpg", "json"]


def test_classes_follow_from_the_labels_and_survive_an_append(tmp_path):
    with shardpack.Writer(tmp_path / "numbers") as writer:
        writer.write(JPEG, 2)
        with pytest.raises(ValueError, match="earlier ones were numbers"):
            writer.write(JPEG, "cat")
    assert summary(tmp_path / "numbers")["classes"] == ["0", "1", "2"]

    with shardpack.Writer(tmp_path / "out") as writer:
        writer.write(JPEG, "dog")
        writer.write(JPEG, "cat")
        with pytest.raises(ValueError, match="the others have names"):
            writer.write(JPEG, 0)
    with shardpack.Writer(tmp_path / "out", append=True) as writer:
        for label in ("bee", 1, "ant", "cat"):
            writer.write(JPEG, label)
    assert summary(tmp_path / "out")["classes"] == ["cat", "dog", "ant", "bee"]
    assert [label for _, label in sorted(labels_of(tmp_path / "out").items())] == [1, 0, 3, 1, 2, 0]

    with shardpack.Writer(tmp_path / "val", classes=tmp_path / "out") as writer:
        writer.write(JPEG, "bee", source_path=7)
    assert labels_of(tmp_path / "val") == {"7": 3}
    with pytest.raises(shardpack.MismatchError, match="label 0 is 'cat' in the dataset"):
        shardpack.Writer(tmp_path / "out", append=True, classes=["dog"])


def test_only_a_clean_close_changes_the_output(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(KeyError), shardpack.Writer(out) as writer:
        writer.write(JPEG)
        raise KeyError
    with pytest.raises(ValueError, match="no samples"), shardpack.Writer(out):
        pass
    with pytest.raises(ValueError, match="'a' is listed twice"):
        shardpack.Writer(out, classes=["a", "a"])
    with pytest.warns(RuntimeWarning, match="never closed"):
        shardpack.Writer(out).write(JPEG)
        gc.collect()
    assert not out.exists()

    with shardpack.Writer(out) as writer:
        writer.write(JPEG)
    with pytest.raises(ValueError, match="was closed"):
        writer.write(JPEG)
    before = tree_digest(out)
    with pytest.raises(OSError, match="already holds a dataset; add overwrite=True"):
        shardpack.Writer(out)
    with pytest.raises(KeyError), shardpack.Writer(out, overwrite=True, scratch=tmp_path / "disk") as writer:
        writer.write(PIXELS, fields={"large": bytes(3_000_000)})
        assert sum(file.stat().st_size for file in (tmp_path / "disk").rglob("spill*")) > 3_000_000
        raise KeyError
    assert tree_digest(out) == before
    assert not list((tmp_path / "disk").iterdir())
    with shardpack.Writer(out, overwrite=True) as writer:
        writer.write(PIXELS, source_path="new")
    assert list(labels_of(out)) == ["new"]


def test_a_writer_that_cannot_spill_publishes_nothing(tmp_path):
    writer = shardpack.Writer(tmp_path / "out", scratch=tmp_path / "disk")
    writer.write(JPEG)
    next((tmp_path / "disk").iterdir()).rmdir()
    with pytest.raises(OSError, match=r"cannot write .*spill"):
        writer.write(fields={"large": bytes(3_000_000)})
    with pytest.raises(OSError, match="has failed"):
        writer.close()
    assert not (tmp_path / "out").exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_neither_a_forked_child_nor_a_change_of_folder_disturbs_a_writer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = shardpack.Writer("out")
    writer.write(JPEG, fields={"large": bytes(3_000_000)})
    monkeypatch.chdir("/")
    if (child := os.fork()) == 0:
        try:
            writer.write(JPEG)
        except shardpack.InvalidArgumentError:
            del writer
            gc.collect()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert writer.close().samples == 1
    run("verify", tmp_path / "out")


def test_other_data_among_photographs_is_still_entropy_coded(tmp_path):
    photo = image_bytes(1, (500, 375))
    # Five bits a byte, with no repeats to find.
    depths = np.random.default_rng(0).integers(0, 32, (4, 200_000), np.uint8)
    with shardpack.Writer(tmp_path / "out") as writer:
        for number, depth in enumerate(depths):
            writer.write(photo, source_path=f"{number}-photo")
            writer.write(JPEG, source_path=f"{number}-depth", fields={"depth": depth})
    stored = (tmp_path / "out" / "shard-000000.tar.zst").stat().st_size
    assert stored < 4 * len(photo) + 0.7 * depths.size


def test_a_pillow_image_keeps_its_files_bytes_until_it_is_changed(tmp_path):
    photo = write(tmp_path / "photo.jpg", JPEG)
    loaded, drawn_on, shrunk = (Image.open(photo) for _ in range(3))
    loaded.load()
    drawn_on.putpixel((0, 0), (1, 2, 3))
    shrunk.thumbnail((4, 4))
    with shardpack.Writer(tmp_path / "out") as writer:
        for name, image in enumerate([Image.open(io.BytesIO(JPEG)), loaded, drawn_on, shrunk]):
            writer.write(image, label=-1, source_path=name)
    found = {
        sample.source_path: sample
        for sample in shardpack.Dataset(tmp_path / "out", sample_transform=lambda sample: sample)
    }
    assert found["0"]["jpg"] == found["1"]["jpg"] == JPEG
    assert found["2"].image().getpixel((0, 0)) == (1, 2, 3)
    assert (found["3"].image().size, found["3"].label) == (shrunk.size, -1)
