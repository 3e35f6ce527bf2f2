"""Packing COCO's JSON and YOLO trees."""

import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image
from shape_support import random_coco
from source_support import shards_of
from support import image_bytes, run, write

import shardpack
from shardpack import Dataset

ROWS = [(0, 0.5, 0.5, 0.25, 0.5), (2, 0.25, 0.75, 0.125, 0.25)]
BOXES = [[18, 10, 12, 20], [9, 25, 6, 10]]


def classes_of(location):
    return list(Dataset(location).classes)


def objects_of(location):
    dataset = Dataset(location)
    samples = map(dataset.sample, range(len(dataset)))
    return {sample.source_path: json.loads(sample["objects.json"]) for sample in samples}


def test_coco_keeps_its_ids_and_its_empty_images(tmp_path):
    coco = random_coco(tmp_path, 10)
    shardpack.build(tmp_path / "images", tmp_path / "out", boxes=tmp_path / "boxes.json")
    packed = objects_of(tmp_path / "out")
    for image in coco["images"]:
        own = [each for each in coco["annotations"] if each["image_id"] == image["id"]]
        lists = {"boxes": "bbox", "labels": "category_id", "iscrowd": "iscrowd"}
        assert packed.pop(image["file_name"]) == {
            key: [each[name] for each in own] for key, name in lists.items()
        } | {
            "image_id": image["id"],
            "width": image["width"],
            "height": image["height"],
            "upright": False,
        }
    classes, dataset = classes_of(tmp_path / "out"), Dataset(tmp_path / "out")
    assert not packed and (len(classes), classes[1:4], classes[90]) == (
        91,
        ["person", "2", "car"],
        "toothbrush",
    )
    assert sorted(dataset.column("image_id")) == sorted(image["id"] for image in coco["images"])
    assert len(shardpack.Source(dataset, where=["object_count>0"])) == 8

    run("extract", tmp_path / "out", tmp_path / "restored")
    run("build", tmp_path / "restored", tmp_path / "again")
    assert objects_of(tmp_path / "again") == objects_of(tmp_path / "out")


def as_texts(value):
    if isinstance(value, dict):
        return {key: as_texts(each) for key, each in value.items()}
    return list(map(as_texts, value)) if isinstance(value, list) else str(value)


def test_coco_gives_the_same_dataset_however_it_was_saved(tmp_path):
    coco = random_coco(tmp_path, 6)
    outlined = [
        each | {"segmentation": [[1, 2, 3.5]], "attributes": {"bbox": [0]}, "score": math.nan}
        for each in coco["annotations"]
    ]
    floats = [
        each | {key: float(each[key]) for key in ("image_id", "category_id")} for each in coco["annotations"]
    ]
    forms = [
        json.dumps(coco).encode(),
        json.dumps(dict(reversed(coco.items())), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(coco).encode("utf-16"),
        json.dumps(as_texts(coco)).encode(),
        json.dumps(
            coco | {"annotations": outlined, "info": {"images": [{"id": 1}], "note": 'NaN \\" I'}}
        ).encode(),
        json.dumps(coco | {"annotations": floats}).encode(),
        json.dumps(coco).replace('"file_name": "', '"file_name": "C:\\\\data\\\\images\\\\').encode(),
        json.dumps(coco).replace('"file_name": "', '"coco_url": "http://example.com/val/').encode(),
        json.dumps(coco).replace('"file_name": "', '"file_name": "/media/upload/1/').encode(),
        json.dumps(coco | {"images": [each | {"width": 0} for each in coco["images"]]}).encode(),
    ]
    for number, form in enumerate(forms):
        result = run(
            "build",
            tmp_path / "images",
            tmp_path / str(number),
            "--strict",
            "--boxes",
            write(tmp_path / "a.json", form),
        )
        assert shards_of(tmp_path / str(number)) == shards_of(tmp_path / "0"), number
        assert ("not its segmentations" in result.stdout + result.stderr) == (number == 4)


def test_coco_as_it_is_downloaded(tmp_path):
    flags = []
    for split in ("train", "val"):
        coco = random_coco(tmp_path / split, 3)
        (tmp_path / "coco").mkdir(exist_ok=True)
        (tmp_path / split / "images").rename(tmp_path / "coco" / f"{split}2017")
        flags += [
            "--boxes",
            f"{split}={write(tmp_path / 'coco' / 'annotations' / f'{split}.json', json.dumps(coco))}",
        ]
    write(tmp_path / "coco" / "test2017" / "9.jpg", image_bytes(9))
    write(tmp_path / "coco" / "val2017" / "unlisted.jpg", image_bytes(8))
    assert (
        "name the split"
        in run("build", tmp_path / "coco", tmp_path / "out", "--boxes", flags[1][6:], status=1).stderr
    )
    assert (
        "leaving out 1 image that the annotations do not list"
        in run("build", tmp_path / "coco", tmp_path / "out", *flags).stderr
    )
    assert [len(Dataset(tmp_path / "out" / split)) for split in ("train", "val", "test")] == [3, 3, 1]
    run("build", tmp_path / "coco", tmp_path / "kept", *flags, "--unlabelled", "keep")
    assert objects_of(tmp_path / "kept" / "val")["val2017/unlisted.jpg"]["boxes"] == []
    run("build", tmp_path / "coco", tmp_path / "failed", *flags, "--unlabelled", "fail", status=1)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"bbox": [500, 1, 5, 5]}, "lies outside its image of"),
        ({"bbox": [-9, 1, 5, 5]}, "lies outside"),
        ({"bbox": [1, 1, 0, 5]}, "is empty"),
        ({"bbox": [1, math.nan, 5, 5]}, "not a number"),
        ({"bbox": [1, 1, math.inf, 5]}, "not a number"),
        ({"bbox": [1, 1, "wide", 5]}, "not a number"),
        ({"bbox": [1, 1, 5]}, "not a number"),
        ({"bbox": None}, "has no box"),
        ({"bbox": [1, 1, 500, 5]}, "lies partly outside"),
        ({"image_id": 5}, "no image has its id"),
    ],
)
def test_a_bad_box_is_reported_with_its_file(tmp_path, change, complaint):
    coco = random_coco(tmp_path, 2)
    coco["annotations"][0] |= change | {"id": 77}
    arguments = [
        "build",
        tmp_path / "images",
        tmp_path / "out",
        "--boxes",
        write(tmp_path / "a.json", json.dumps(coco)),
    ]
    for result in (run(*arguments, "--strict", status=1), run(*arguments)):
        assert complaint in result.stderr
        assert "a.json, annotation 77" + " of 1.jpg" * ("bbox" in change) in result.stderr
    assert len(objects_of(tmp_path / "out")["1.jpg"]["boxes"]) == 1 + ("partly" in complaint)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda text: text[:-20], "cut short"),
        (lambda text: f"[{text}]", "a JSON list"),
        (lambda text: text.replace('"images"', '"pictures"'), 'no list "images"'),
        (lambda text: text.replace('"bbox"', '"caption"'), "file of instances"),
        (lambda text: text.replace(".jpg", "_x.jpg"), "names no file of the source"),
        (lambda text: text.replace('"id": 997', '"id": 1000'), "gives the id 1000 to both"),
        (lambda text: text.replace('"id": 90', '"id": -4'), "category id -4"),
        (lambda text: '{"a":' + "[" * 100_000, "nested"),
    ],
)
def test_a_file_that_is_not_cocos_is_refused(tmp_path, edit, complaint):
    file = write(tmp_path / "a.json", edit(json.dumps(random_coco(tmp_path, 2))))
    error = run("build", tmp_path / "images", tmp_path / "out", "--boxes", file, status=1).stderr
    assert complaint in error and "a.json" in error


def test_boxes_for_an_image_of_other_proportions_get_a_warning(tmp_path):
    random_coco(tmp_path, 2)
    write(tmp_path / "images" / "1.jpg", image_bytes(0, (300, 20)))
    result = run("build", tmp_path / "images", tmp_path / "out", "--boxes", tmp_path / "boxes.json")
    assert "1.jpg: its boxes were drawn on" in result.stderr


def lines(separator=" ", end="\n", number=str):
    return "".join(separator.join(map(number, row)) + end for row in ROWS)


def corners(row):
    label, x, y, width, height = row
    return (label, x - width / 2, y, x, y - height / 2, x + width / 2, y, x, y + height / 2)


FORMS = {
    "plain": lines().strip(),
    "Windows": lines(end="\r\n").encode("utf-8-sig"),
    "UTF-16": lines(end="\r\n").encode("utf-16"),
    "old Mac": lines(end="\r"),
    "tabs": lines("\t", " \t\n\n"),
    "commas": lines(","),
    "commas and blanks": lines(", ", ",\n"),
    "decimal commas": lines(";").replace(".", ","),
    "quotes": lines(",", number=lambda value: f'"{value}"'.replace(".", ",")),
    "numpy": lines(number=lambda value: f"{value:.18e}"),
    "header": "My boxes\n\nclass,x1,y1,w,h\n# checked\n" + lines(",", " # fine\n"),
    "twice": lines() * 2,
    "confidence": lines(end=" 0.93\n"),
    "polygons": "\n".join(" ".join(map(str, corners(row))) for row in ROWS),
}


def yolo_tree(root, texts, names="names: [cat, dog, bird]"):
    for name, text in texts.items():
        write(root / "images" / "train" / f"{name}.jpg", image_bytes(name))
        if text is not None:
            write(root / "labels" / "train" / f"{name}.txt", text)
    write(root / "images" / "val" / "139.jpg", image_bytes(0))
    write(root / "labels" / "val" / "139.txt", lines())
    write(root / "data.yaml", names)
    return root


def test_yolos_rows_give_the_same_boxes_however_they_were_saved(tmp_path):
    yolo_tree(tmp_path / "yolo", FORMS | {"empty": "", "absent": None})
    result = run("build", tmp_path / "yolo", tmp_path / "out", "--strict")
    assert "1 image without a label file" in result.stderr and "warning" not in result.stderr
    packed = objects_of(tmp_path / "out" / "train")
    for name in [*FORMS, "empty", "absent"]:
        found = packed[f"images/train/{name}.jpg"]
        assert (found["boxes"], found["labels"]) == ((BOXES, [0, 2]) if name in FORMS else ([], [])), name
    assert objects_of(tmp_path / "out" / "val")["images/val/139.jpg"]["image_id"] == 139
    for kind in ("zip", "gztar"):
        run("build", shutil.make_archive(tmp_path / "yolo", kind, tmp_path, "yolo"), tmp_path / kind)
        assert shards_of(tmp_path / kind) == shards_of(tmp_path / "out")
        assert classes_of(tmp_path / kind / "val") == ["cat", "dog", "bird"]


@pytest.mark.parametrize(
    "names",
    [
        "nc: 3\nnames: ['cat', \"hot, dog\", child's bird]  # three\nroboflow:\n  version: 1\n",
        "# Classes\nnames:\n  0: cat\n  2: child's bird # last\n  1: hot, dog\n\ndownload: |\n  it's: [x\n",
        "\ufeffnames:\r\n- cat\r\n- 'hot, dog'\r\n- 'child''s bird'\r\ntrain: images\r\n",
        "Names: [cat,\n        'hot, dog',\n\"child's bird\",\n]\n",
        "names: {0: cat, '1': 'hot, dog', 2: child's bird}",
    ],
)
def test_yolos_names_are_read_in_each_form_of_yaml(tmp_path, names):
    run("build", yolo_tree(tmp_path / "yolo", {"a": lines()}, names), tmp_path / "out")
    assert classes_of(tmp_path / "out" / "train") == ["cat", "hot, dog", "child's bird"]


def test_other_yolo_layouts(tmp_path):
    for place in (
        "roboflow/train/{}/a",
        "roboflow/valid/{}/b",
        "videos/{}/one/a",
        "videos/{}/two/b",
        "beside/a",
    ):
        write(tmp_path / (place.format("images") + ".jpg"), image_bytes(place))
        write(
            tmp_path / (place.format("labels") + ".txt"),
            lines(end=" 0.1 0.1 2\n" if "videos" in place else "\n"),
        )
    write(tmp_path / "videos" / "pose.yml", "kpt_shape: [1, 3]\nnames: [a, b, c]")
    write(tmp_path / "beside" / "classes.txt", "a\nb\nc\n")
    for name, split, classes in [("roboflow", "val", "012"), ("videos", "", "abc"), ("beside", "", "abc")]:
        run("build", tmp_path / name, tmp_path / f"{name}.out", "--strict")
        assert all(each["boxes"] == BOXES for each in objects_of(tmp_path / f"{name}.out" / split).values())
        assert classes_of(tmp_path / f"{name}.out" / split) == list(classes)
        assert set(Dataset(tmp_path / f"{name}.out" / split).targets) == {-1}


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("0 120 80 30 30", "lies outside its image, which reaches from 0 to 1"),
        ("0 0.5 0.5 0 0.1", "is empty"),
        ("0 0.5 nan 0.1 0.1", "'nan' is not a number"),
        ("0 0.5 0.5 0.1", "4 values"),
        ("0.5 0.5 0.5 0.1 0.1", "no whole number"),
        ("7 0.5 0.5 0.1 0.1", "has no class 7"),
    ],
)
def test_a_bad_row_is_reported_with_its_file_and_line(tmp_path, row, complaint):
    yolo_tree(tmp_path / "yolo", {"a": lines() + row})
    for flags, status in [(["--strict"], 1), (["--dry-run"], 0), ([], 0)]:
        error = run("build", tmp_path / "yolo", tmp_path / "out", *flags, status=status).stderr
        assert "labels/train/a.txt, line 3: " in error and complaint in error
    assert objects_of(tmp_path / "out" / "train")["images/train/a.jpg"]["boxes"] == BOXES


@pytest.mark.parametrize("text", ["a cat on 2 chairs", "12 40 30 80 90", "3", "1 0 0 1 0 0 1 0"])
def test_other_texts_are_no_boxes(tmp_path, text):
    write(tmp_path / "in" / "images" / "a.jpg", image_bytes(0))
    write(tmp_path / "in" / "labels" / "a.txt", text)
    write(tmp_path / "in" / "config.yaml", "names: null")
    run("build", tmp_path / "in", tmp_path / "out")
    assert "objects.json" not in Dataset(tmp_path / "out").fields


@pytest.mark.parametrize("names", ["classes.txt", "data.yaml"])
def test_class_folders_keep_their_labels_beside_boxes(tmp_path, names):
    for name in ("cat", "dog"):
        write(tmp_path / "in" / name / "a.jpg", image_bytes(name))
        write(tmp_path / "in" / name / "a.txt", lines())
    write(tmp_path / "in" / names, "dog\nbird\ncat" if names.endswith("txt") else "names: [dog, bird, cat]")
    assert "stay plain numbers" in run("build", tmp_path / "in", tmp_path / "out").stderr
    assert (classes_of(tmp_path / "out"), sorted(Dataset(tmp_path / "out").targets)) == (
        ["cat", "dog"],
        [0, 1],
    )
    run("build", tmp_path / "out", tmp_path / "turned", "--classes", write(tmp_path / "list", "dog\ncat"))
    assert objects_of(tmp_path / "turned") == objects_of(tmp_path / "out")


def test_images_are_packed_even_if_their_guessed_boxes_cannot_be(tmp_path):
    yolo_tree(tmp_path / "one", {"a": lines()})
    yolo_tree(tmp_path / "other", {"a": lines()}, "names: [x, y, z]")
    write(
        yolo_tree(tmp_path / "pixels", {"a": "0 120 80 45 30"}) / "labels" / "val" / "139.txt",
        "1 90 80 45 30",
    )
    for roots, cause in [(["one", "other"], "list different classes"), (["pixels"], "no box can be used")]:
        result = run("build", *(tmp_path / root for root in roots), tmp_path / cause)
        assert cause in result.stderr and "objects.json" not in Dataset(tmp_path / cause / "train").fields
    write(tmp_path / "one" / "coco.yaml", "names: [person]")
    run("build", tmp_path / "one", tmp_path / "out")
    assert classes_of(tmp_path / "out" / "train") == ["cat", "dog", "bird"]
    assert "empty" not in run("doctor", tmp_path / "out", status=None).stdout


@pytest.mark.parametrize("kind", ["boxes", "mask", "caption"])
def test_preview_draws_what_the_dataset_has(tmp_path, kind):
    Image.new("RGB", (200, 100), (90, 90, 90)).save(write(tmp_path / "in" / "images" / "a.png", b""))
    if kind == "mask":
        mask = Image.new("L", (200, 100))
        mask.paste(3, (50, 25, 150, 75))
        mask.save(write(tmp_path / "in" / "masks" / "a.png", b""))
    else:
        write(
            tmp_path / "in" / "labels" / "a.txt", "0 .5 .5 .5 .5" if kind == "boxes" else "a grey thing " * 9
        )
    run("build", tmp_path / "in", tmp_path / "out")
    recipe = ["semantic-eval"] if kind == "mask" else ["buckets", "--bucket-sizes", "100x200"]
    run("preview", tmp_path / "out", "--recipe", *recipe, "-o", tmp_path / "a.png")
    sheet = np.asarray(Image.open(tmp_path / "a.png"))
    if kind == "caption":
        assert np.count_nonzero((sheet == 0).any((1, 2))) > 20
    else:
        assert Image.fromarray(np.ptp(sheet, axis=2) > 0).getbbox() == (56, 131, 156, 181)
    run("preview", tmp_path / "out", "--recipe", "detr", "--plain", "-o", tmp_path / "a.png")
    assert not np.ptp(np.asarray(Image.open(tmp_path / "a.png")), axis=2).any()
