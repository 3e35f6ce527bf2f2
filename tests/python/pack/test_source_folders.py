"""Layouts of folders: classes, several roots, sidecars, masks and clips; and shrinking."""

import csv
import io
import json
import os

import numpy as np
import pytest
from PIL import Image, ImageOps
from source_support import classes_of, contents, fields_of, labels_of, make, pack
from support import image_bytes, summary, write


def opened(data):
    return Image.open(io.BytesIO(data))


def test_odd_names_and_strays_keep_torchvisions_samples(tmp_path):
    from torchvision.datasets import ImageFolder

    names = ["B/a.1.jpg", "B/a.2.jpg", "B/v1.0/x y.JPG", "a/x.jpg", "a/x.png", "c10/é.jpg", "c2/\udcff.jpg"]
    names.append("c2/" + "/".join(["d" * 200] * 3) + ".jpg")
    source = make(tmp_path / "s", *names, "a/notes.txt", "B/a.1.xml", "loose.jpg")
    result = pack(source, tmp_path / "out")
    expected = {os.path.relpath(path, source): label for path, label in ImageFolder(source).samples}
    assert labels_of(tmp_path / "out") == expected
    assert {len(fields) for fields in fields_of(tmp_path / "out").values()} == {2}
    assert "Ignored 2 files that are no images, 1 image outside the class folders" in result.stdout
    assert "B/a.1.xml, a/notes.txt" in result.stdout
    assert "--pairs yes" in result.stderr
    assert "--sidecars yes" in result.stderr


def test_links_are_followed_but_not_in_circles(tmp_path):
    source = make(tmp_path / "s", "a/1.jpg")
    (source / "b").symlink_to(make(tmp_path / "elsewhere", "2.jpg"))
    (source / "a" / "3.jpg").symlink_to("1.jpg")
    (source / "a" / "up").symlink_to("..")
    assert "links back" in pack(source, tmp_path / "out").stderr
    assert classes_of(tmp_path / "out") == {"a/1.jpg": "a", "a/3.jpg": "a", "b/2.jpg": "b"}


def test_mostly_loose_images_need_a_layout(tmp_path):
    source = make(tmp_path / "s", "1.jpg", "2.jpg", "more/3.jpg")
    assert "--layout flat" in pack(source, tmp_path / "out", status=2).stderr
    pack(source, tmp_path / "out", "--layout", "flat")
    assert classes_of(tmp_path / "out") == dict.fromkeys(["1.jpg", "2.jpg", "more/3.jpg"])


def test_several_roots_share_classes_and_keep_paths_apart(tmp_path):
    roots = [make(tmp_path / "a/data", "dog/1.jpg"), make(tmp_path / "b/data", "cat/1.jpg", "dog/1.jpg")]
    pack(roots, tmp_path / "out")
    assert labels_of(tmp_path / "out") == {
        "a/data/dog/1.jpg": 1,
        "b/data/cat/1.jpg": 0,
        "b/data/dog/1.jpg": 1,
    }
    assert "twice" in pack([roots[0], roots[0]], tmp_path / "twice", status=2).stderr
    assert "within" in pack([roots[0], roots[0] / "dog"], tmp_path / "within", status=2).stderr


@pytest.mark.parametrize("train, val", [("train", "val"), ("train2017", "val2017"), ("Training", "seg_val")])
@pytest.mark.parametrize("as_roots", [False, True])
def test_splits_are_never_mixed_or_taken_for_classes(tmp_path, train, val, as_roots):
    source = make(tmp_path / "s", f"{train}/a/1.jpg", f"{train}/b/1.jpg", f"{val}/b/2.jpg")
    pack([source / train, source / val] if as_roots else source, tmp_path / "out")
    assert labels_of(tmp_path / "out/val") == {f"{val}/b/2.jpg": 1}
    assert summary(tmp_path / "out/train")["samples"] == 2


def test_sidecars_join_their_images(tmp_path):
    names = [
        "x.jpg",
        "x.TXT",
        "x.json",
        "a.jpg",
        "a.1.jpg",
        "a.1.txt",
        "a.jpg.xml",
        "a.boxes.csv",
        "\udcff.jpg",
    ]
    source = make(tmp_path / "s", *names, "\udcff.txt", "README.md")
    assert "README.md" in pack(source, tmp_path / "out").stdout
    assert fields_of(tmp_path / "out") == {
        "x.jpg": ["jpg", "json", "txt"],
        "a.jpg": ["boxes.csv", "jpg", "xml"],
        "a.1.jpg": ["jpg", "txt"],
        "\\xff.jpg": ["jpg", "txt"],
    }
    found = contents(tmp_path / "out")
    assert found["x.jpg"]["json"] == b"x.json"
    assert found["x.jpg"]["meta"]["files"] == {"jpg": "x.jpg", "txt": "x.TXT", "json": "x.json"}
    assert found["\\xff.jpg"]["meta"]["files_hex"]["txt"] == b"\xff.txt".hex()
    assert "shardpack.json" in json.loads((tmp_path / "out/manifest.json").read_text())["fields"]


def test_a_cls_sidecar_is_a_label_and_keeps_its_bytes(tmp_path):
    source = make(tmp_path / "s", "1.jpg", "2.jpg")
    write(source / "1.cls", "2")
    write(source / "2.cls", "10\n")
    pack(source, tmp_path / "out")
    assert labels_of(tmp_path / "out") == {"1.jpg": 2, "2.jpg": 10}
    second = contents(tmp_path / "out")["2.jpg"]
    assert (second["cls"], second["source.cls"]) == (b"10", b"10\n")


@pytest.mark.parametrize(
    "image, mask, options",
    [
        ("{}.jpg", "{}.png", []),
        ("{}.png", "{}_mask.png", []),
        ("images/{}.jpg", "masks/{}.png", []),
        ("Images/{}.jpg", "GT/{}_segmentation.png", []),
        ("rgb/{}.jpg", "truth/{}.png", ["--trees", "rgb,truth"]),
    ],
)
def test_masks_join_their_images(tmp_path, image, mask, options):
    source = make(tmp_path / "s", *(form.format(stem) for form in (image, mask) for stem in "xy"))
    pack(source, tmp_path / "out", *options)
    found = contents(tmp_path / "out")
    assert sorted(found) == [image.format(stem) for stem in "xy"]
    for stem in "xy":
        assert found[image.format(stem)]["mask.png"] == (source / mask.format(stem)).read_bytes()
        assert "cls" not in found[image.format(stem)]


def test_pairs_in_class_folders_need_a_word(tmp_path):
    source = make(tmp_path / "s", "a/x.jpg", "a/x.png", "b/x.jpg", "b/x.png")
    assert "--pairs yes" in pack(source, tmp_path / "out", status=2).stderr
    pack(source, tmp_path / "yes", "--pairs", "yes")
    assert fields_of(tmp_path / "yes") == {
        name: ["cls", "jpg", "mask.png"] for name in ("a/x.jpg", "b/x.jpg")
    }
    pack(source, tmp_path / "no", "--pairs", "no")
    assert summary(tmp_path / "no")["samples"] == 4


@pytest.mark.parametrize("form", ["{tree}/{split}/{name}", "{split}/{tree}/{name}"])
def test_splits_of_parallel_trees_report_what_has_no_partner(tmp_path, form):
    files = [("images", "train", "x.jpg"), ("masks", "train", "x.png"), ("images", "train", "bare.jpg")]
    files += [("images", "val", "x.jpg"), ("masks", "val", "x.png"), ("masks", "val", "lone.png")]
    source = make(tmp_path / "s", *(form.format(tree=t, split=s, name=n) for t, s, n in files))
    result = pack(source, tmp_path / "out")
    assert list(fields_of(tmp_path / "out/val").values()) == [["jpg", "mask.png"]]
    assert "bare.jpg" in result.stderr
    assert "lone.png" in result.stdout


def test_a_damaged_mask_is_named(tmp_path):
    source = make(tmp_path / "s", "x.jpg", "x.png", "y.jpg")
    write(source / "y.png", image_bytes(0, kind="PNG")[:200])
    assert "in y.png, the PNG is truncated" in pack(source, tmp_path / "out").stderr
    assert list(contents(tmp_path / "out")) == ["x.jpg"]


def test_clips_keep_their_frames_in_natural_order(tmp_path):
    frames = [f"{video}/{number}" for video in ("bear", "bike") for number in (1, 2, 10)]
    source = make(tmp_path / "s", *(f"JPEGImages/{f}.jpg" for f in frames))
    make(source, *(f"Annotations/{f}.png" for f in frames if f != "bear/2"))
    pack(source, tmp_path / "out")
    assert contents(tmp_path / "out")["JPEGImages/bear"]["meta"]["files"] == {
        "000000.jpg": "JPEGImages/bear/1.jpg",
        "000000.mask.png": "Annotations/bear/1.png",
        "000001.jpg": "JPEGImages/bear/2.jpg",
        "000002.jpg": "JPEGImages/bear/10.jpg",
        "000002.mask.png": "Annotations/bear/10.png",
    }
    (source / "JPEGImages").rename(source / "images")
    assert "--layout clips" in pack(source, tmp_path / "unsure", status=2).stderr


def test_clips_in_class_folders_are_labelled(tmp_path):
    source = make(tmp_path / "s", "run/v1/1.jpg", "run/v1/2.jpg", "swim/v2/1.jpg")
    pack(source, tmp_path / "out", "--layout", "clips")
    assert classes_of(tmp_path / "out") == {"run/v1": "run", "swim/v2": "swim"}


def test_shrinking_follows_pillow_and_spares_small_and_evaluation_images(tmp_path):
    source = tmp_path / "s"
    for name, size, kind in [
        ("big.png", (90, 61), "PNG"),
        ("tall.jpg", (50, 99), "JPEG"),
        ("low.jpg", (99, 32), "JPEG"),
    ]:
        for split in ("train", "val"):
            write(source / split / "a" / name, image_bytes(name, size, kind))
    assert "--shrink-eval" in pack(source, tmp_path / "out", "--short-side", 32, "--quality", 80).stdout
    train = contents(tmp_path / "out/train")
    expected = Image.open(source / "train/a/big.png").resize((47, 32), Image.BICUBIC)
    assert opened(train["train/a/big.png"]["png"]).tobytes() == expected.tobytes()
    tall = opened(train["train/a/tall.jpg"]["jpg"])
    assert (tall.size, tall.quantization) == ((32, 63), opened(image_bytes(0, quality=80)).quantization)
    assert train["train/a/low.jpg"]["jpg"] == (source / "train/a/low.jpg").read_bytes()
    assert contents(tmp_path / "out/val")["val/a/tall.jpg"]["jpg"] == (source / "val/a/tall.jpg").read_bytes()
    for split, recorded in [("train", (32, 80)), ("val", (0, 0))]:
        manifest = json.loads((tmp_path / "out" / split / "manifest.json").read_text())
        assert (manifest["short_side"], manifest["quality"]) == recorded

    pack(source, tmp_path / "both", "--short-side", 32, "--shrink-eval")
    assert opened(contents(tmp_path / "both/val")["val/a/tall.jpg"]["jpg"]).size == (32, 63)
    assert "--short-side" in pack(source, tmp_path / "bad", "--quality", 80, status=2).stderr


@pytest.mark.parametrize(
    "mode, values", [("P", [0, 1, 255]), ("P", [0, 1, 2]), ("L", [0, 7]), ("I;16", [0, 40000])]
)
def test_shrunk_masks_keep_their_values(tmp_path, mode, values):
    pixels = np.random.default_rng(0).choice(values, (60, 90)).astype("uint16" if mode == "I;16" else "uint8")
    mask = Image.fromarray(pixels)
    if mode == "P":
        mask.putpalette([(7 * i) % 256 for i in range(3 * (values[-1] + 1))])
    write(tmp_path / "s/x.jpg", image_bytes(0, (90, 60)))
    mask.save(tmp_path / "s/x.png")
    pack(tmp_path / "s", tmp_path / "out", "--short-side", 20)
    small = opened(contents(tmp_path / "out")["x.jpg"]["mask.png"])
    assert (small.mode, small.getpalette()) == (mode, mask.getpalette())
    assert np.array_equal(np.asarray(small), pixels[1::3, 1::3])


@pytest.fixture
def rotated(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name, kind in [("a.jpg", "JPEG"), ("b.png", "PNG")]:
        write(tmp_path / "s" / name, image_bytes(name, (80, 40), kind, exif=exif))
    return make(tmp_path / "s", "upright.jpg")


def test_shrunk_images_keep_their_orientation(tmp_path, rotated):
    pack(rotated, tmp_path / "out", "--short-side", 20)
    found = contents(tmp_path / "out")
    for image in (opened(found["a.jpg"]["jpg"]), opened(found["b.png"]["png"])):
        assert (image.size, ImageOps.exif_transpose(image).size) == ((40, 20), (20, 40))


def test_the_summary_counts_rotated_images(tmp_path, rotated):
    assert "EXIF rotation on 2 images" in pack(rotated, tmp_path / "out").stdout


def test_real_images_keep_their_bytes(tmp_path, real_data):
    with open(real_data / "expected_images.tsv") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith("images/")]
    assert "monkey12.jpg" in pack(real_data / "images", tmp_path / "out").stderr
    found = contents(tmp_path / "out")
    assert sorted(found) == sorted(row["file"].removeprefix("images/") for row in rows if row["format"])
    for name, fields in found.items():
        assert (real_data / "images" / name).read_bytes() in fields.values()
    pack(real_data / "images", tmp_path / "small", "--short-side", 24)
    for name, fields in contents(tmp_path / "small").items():
        (data,) = (value for field, value in fields.items() if field != "meta")
        assert min(opened(data).size) == min(24, *Image.open(real_data / "images" / name).size)


def test_real_pairs_and_clips(tmp_path, real_data):
    pack(real_data / "pairs", tmp_path / "clips")
    assert {name: len(fields) for name, fields in fields_of(tmp_path / "clips").items()} == {
        "davis_bear": 4,
        "labelme_street": 10,
    }
    pack(real_data / "pairs/davis_bear", tmp_path / "pairs", "--short-side", 120)
    small = opened(contents(tmp_path / "pairs")["frames/00001.jpg"]["mask.png"])
    expected = Image.open(real_data / "pairs/davis_bear/masks/00001.png").resize((213, 120), Image.NEAREST)
    assert (small.mode, small.tobytes()) == ("P", expected.tobytes())
