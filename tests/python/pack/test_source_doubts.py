"""Sources that could be two things: each gives the right result, or a message that names the flag."""

import pytest
from source_support import classes_of, fields_of, labels_of, make, offers_in, pack, splits_of, tar_bytes
from support import image_bytes, run, samples, summary, write


def grid(tops, inner=("a", "b")):
    return [f"{top}/{name}/1.jpg" for top in tops for name in inner]


def top_folders(names):
    return {name: name.split("/")[0] for name in names}


def test_cls_files_are_read_without_a_loose_file_at_the_top(tmp_path):
    source = make(tmp_path / "s", "train/1.jpg", "val/1.jpg")
    write(source / "train/1.cls", "3")
    write(source / "val/1.cls", "1")
    pack(source, tmp_path / "out")
    assert labels_of(tmp_path / "out/train") == {"train/1.jpg": 3}


@pytest.mark.parametrize(
    "names",
    [
        [*grid(["seg_train", "seg_test"]), "seg_pred/1.jpg"],
        grid(["train", "eval"]),
        ["train2017/1.jpg", "val2017/1.jpg", "extra2017/1.jpg"],
        [f"{name}/1.jpg" for name in ("bus", "car", "test", "train")],
        ["bullet_train/1.jpg", "test_tube/1.jpg"],
    ],
)
def test_folders_that_could_be_splits_or_classes_need_a_layout(tmp_path, names):
    source = make(tmp_path / "s", *names)
    assert "--layout classes" in pack(source, tmp_path / "out", status=2).stderr
    pack(source, tmp_path / "out", "--layout", "classes")
    assert classes_of(tmp_path / "out") == top_folders(name for name in names if name.endswith(".jpg"))


@pytest.mark.parametrize("tops", [["train"], ["data/train", "data/val"]])
def test_folders_without_images_do_not_hide_splits(tmp_path, tops):
    source = make(tmp_path / "s", *grid(tops), "docs/readme.txt")
    assert "docs" in pack(source, tmp_path / "out").stderr
    assert classes_of(tmp_path / "out/train") == {f"{tops[0]}/{name}/1.jpg": name for name in "ab"}


@pytest.mark.parametrize("inner", [["images"], ["day", "night"]])
@pytest.mark.parametrize("tops", [["bus", "train"], ["ant", "bee", "bullet_train", "cat", "test_tube"]])
def test_classes_may_have_folders_of_the_same_names(tmp_path, tops, inner):
    pack(make(tmp_path / "s", *grid(tops, inner)), tmp_path / "out")
    assert classes_of(tmp_path / "out") == top_folders(grid(tops, inner))


def test_bare_names_of_a_training_file_do_not_label_test_images(tmp_path):
    source = make(tmp_path / "s", "train/a/0.jpg", "train/b/1.jpg", "test/0.jpg")
    write(tmp_path / "l.csv", "file,label\n0.jpg,a\n1.jpg,b\n")
    run(*offers_in(pack(source, tmp_path / "out", "--labels", tmp_path / "l.csv", status=1).stderr)[0])
    assert classes_of(tmp_path / "out/test") == {"test/0.jpg": None}


@pytest.mark.parametrize("first, then", [(1, 2), (2, 1)])
def test_append_knows_a_source_alone_and_among_others(tmp_path, first, then):
    roots = [tmp_path / "batch1", tmp_path / "batch2"]
    for root in roots:
        for name in ("a/1.jpg", "b/1.jpg"):
            write(root / name, image_bytes(root.name + name))
    pack(roots[:first], tmp_path / "out")
    assert "not packed again" in pack(roots[:then], tmp_path / "out", "--append").stderr
    paths = [sample["source"] for sample in samples(tmp_path / "out")]
    assert (len(paths), sum(path.startswith("batch2/") for path in paths)) == (4, 2)


def test_other_names_of_trees_are_never_two_classes(tmp_path):
    pack(make(tmp_path / "s", "image/0.jpg", "label/0.png"), tmp_path / "out")
    assert classes_of(tmp_path / "out") == {"image/0.jpg": None}
    source = make(tmp_path / "t", "train_images/0.jpg", "train_masks/0.png")
    assert "--trees train_images,train_masks" in pack(source, tmp_path / "pairs", status=2).stderr
    pack(source, tmp_path / "pairs", "--trees", "train_images,train_masks")
    assert classes_of(tmp_path / "pairs") == {"train_images/0.jpg": None}


@pytest.mark.parametrize("others", [["1.png", "x.png", "y.png"], ["1.jpg", "2.jpg", "3.jpg"]])
def test_a_few_shared_names_make_no_pairs(tmp_path, others):
    names = ["images/1.jpg", "images/2.jpg", *(f"labels/{name}" for name in others)]
    source = make(tmp_path / "s", *names)
    assert "--pairs no" in pack(source, tmp_path / "out", status=2).stderr
    pack(source, tmp_path / "out", "--pairs", "no")
    assert classes_of(tmp_path / "out") == top_folders(names)


def test_spreadsheet_errors_are_no_class_names(tmp_path):
    source = make(tmp_path / "s", *(f"{number}.jpg" for number in range(5)))
    write(tmp_path / "l.csv", "file,label\n0.jpg,cat\n1.jpg,#N/A\n2.jpg,#REF!\n3.jpg,NaN\n4.jpg,#red\n")
    assert "'NaN' (line 5)" in pack(source, tmp_path / "out", "--labels", tmp_path / "l.csv").stderr
    assert classes_of(tmp_path / "out") == {"0.jpg": "cat", "3.jpg": "NaN", "4.jpg": "#red"}


def test_a_tar_whose_folders_are_not_taken_as_classes_says_so(tmp_path):
    names = [f"{kind}/1.{side}.jpg" for kind in ("cat", "dog") for side in ("front", "back")]
    write(tmp_path / "s.tar", tar_bytes({name: image_bytes(name) for name in names}))
    assert "--layout classes" in pack(tmp_path / "s.tar", tmp_path / "out").stderr
    pack(tmp_path / "s.tar", tmp_path / "classes", "--layout", "classes")
    assert classes_of(tmp_path / "classes") == top_folders(names)


def test_repacking_shards_names_the_way_to_keep_class_names(tmp_path):
    pack(make(tmp_path / "s", "cat/1.jpg", "dog/1.jpg"), tmp_path / "old")
    shards = sorted((tmp_path / "old").glob("*.tar"))
    assert "--classes DATASET" in pack(shards, tmp_path / "bare").stderr
    assert "--classes DATASET" not in pack(shards, tmp_path / "new", "--classes", tmp_path / "old").stderr
    assert summary(tmp_path / "new")["classes"] == ["cat", "dog"]


def test_a_validation_set_of_its_own_is_not_shrunk_unasked(tmp_path):
    source = make(tmp_path / "val", "a/1.jpg")
    assert "--shrink-eval" in pack(source, tmp_path / "out", "--short-side", 8).stdout
    assert (source / "a/1.jpg").read_bytes() in next((tmp_path / "out").glob("*.tar")).read_bytes()
    other = source.rename(tmp_path / "photos")
    assert "named for evaluation" in pack(other, tmp_path / "out-val", "--short-side", 8).stderr


def test_a_stray_image_does_not_hide_an_archive_in_silence(tmp_path):
    source = make(tmp_path / "s", "preview.png")
    write(source / "photos.tar", tar_bytes({"a/1.jpg": image_bytes(0)}))
    assert "name them as the sources" in pack(source, tmp_path / "out").stderr


def test_a_forgotten_output_gets_a_warning(tmp_path):
    first, second = make(tmp_path / "one", "a/1.jpg"), make(tmp_path / "two", "a/2.jpg")
    assert "holds images" not in pack(first, tmp_path / "out").stderr
    assert "holds images, which are not packed" in pack(first, second).stderr


@pytest.mark.parametrize("wrapper", ["images", "a/b", "train/train", "data/train/images"])
def test_wrapper_folders_are_seen_through(tmp_path, wrapper):
    pack(make(tmp_path / "s", *grid([wrapper]), "meta/train.txt"), tmp_path / "out")
    (dataset,) = splits_of(tmp_path / "out").values()
    assert classes_of(dataset) == {f"{wrapper}/{name}/1.jpg": name for name in "ab"}


def test_a_known_or_appended_class_is_no_wrapper(tmp_path):
    pack(make(tmp_path / "s", *grid(["train"], ["cat", "dog"]), *grid(["val/cat"])), tmp_path / "out")
    pack(make(tmp_path / "more", *grid(["bird"])), tmp_path / "out/val", "--append")
    assert sorted(classes_of(tmp_path / "out/val").values()) == ["bird", "bird", "cat", "cat"]


def test_a_class_of_a_later_split_is_no_wrapper(tmp_path):
    pack(make(tmp_path / "s", *grid(["train/good", "test/good", "test/bad"])), tmp_path / "out")
    assert set(classes_of(tmp_path / "out/train").values()) == {"good"}


def files(*forms):
    return [form.format(key) for form in forms for key in ("2007_031", "2008_112", "2009_250")]


@pytest.mark.parametrize(
    "names, status, message, splits, classes, fields",
    [
        (files("photos/{}.jpg", "truth/{}_ids.png"), 2, "and its mask", [""], [], ["jpg", "mask.png"]),
        (files("{}_sat.jpg", "{}_label.png"), 2, "and its mask", [""], [], ["jpg", "mask.png"]),
        (["img/photo_1.jpg", "seg/seg_1.png"], 2, "and its mask", [""], [], ["jpg", "mask.png"]),
        (
            files("rgb/{}.png", "depth/{}.png", "seg/{}.png"),
            2,
            "and its mask",
            [""],
            [],
            ["depth.png", "mask.png", "png"],
        ),
        (
            files("train/x/{}.jpg", "train/y/{}.jpg", "val/x/{}.jpg", "val/y/{}.jpg"),
            0,
            "mirror",
            ["train", "val"],
            [],
            ["jpg", "y.jpg"],
        ),
        (files("{}_LR.png", "{}_HR.png"), 0, "mirror", [""], [], ["hr.png", "png"]),
        (files("{}.jpg", "{}_1stHO.png"), 0, "mirror", [""], [], ["jpg", "mask.png"]),
        (
            files("rgb/{}.jpg", "rgb/{}.txt", "seg/{}.png"),
            2,
            "and its mask",
            [""],
            [],
            ["jpg", "mask.png", "txt"],
        ),
        *(
            (
                files(*(form.format(split) for form in forms for split in ("train", "val"))),
                2,
                "To pair",
                ["train", "val"],
                [],
                ["mask.png", "png"],
            )
            for forms in [("{}/{{}}.png", "{}annot/{{}}.png"), ("{}/{{}}.png", "{}_labels/{{}}_L.png")]
        ),
        (["trainA/1.jpg", "trainB/1.jpg"], 0, "named like splits", ["traina", "trainb"], [], ["jpg"]),
        (["skin_part_1/1.jpg", "skin_part_2/2.jpg"], 0, "parts of a download", [""], [], ["jpg"]),
        (["input/1.jpg", "target/1.jpg"], 0, "mirror", [""], [], ["jpg", "target.jpg"]),
        (
            ["a/ant/1.jpg", "a/ape/2.jpg", "b/bee/3.jpg"],
            0,
            "hold only folders",
            [""],
            ["ant", "ape", "bee"],
            ["cls", "jpg"],
        ),
        (
            grid(["cat", "dog"], ["train", "test"]),
            0,
            "named like splits",
            ["test", "train"],
            ["cat", "dog"],
            ["cls", "jpg"],
        ),
        (grid(["s"], ["B", "a", "c10", "c2"]), 0, "timm", [""], ["a", "B", "c2", "c10"], ["cls", "jpg"]),
        (["export/1.jpg", "export/2.jpg"], 0, "has one class", [""], [], ["jpg"]),
        ([f"id{n}/{n}.jpg" for n in range(8)], 0, "nearly one for each", [""], [], ["jpg"]),
        (
            [f"{split}/{name}" for split in ("train", "eval") for name in ("images/x.jpg", "masks/x.png")],
            2,
            "for none",
            ["eval", "train"],
            [],
            ["jpg", "mask.png"],
        ),
    ],
)
def test_a_doubt_ends_in_a_command_that_settles_it(tmp_path, names, status, message, splits, classes, fields):
    out = tmp_path / "it's out"
    result = pack(make(tmp_path / "a source", *names), out, status=status)
    assert message in result.stderr
    run(*offers_in(result.stderr)[0])
    assert sorted(splits_of(out)) == splits
    packed = 0
    for dataset in splits_of(out).values():
        assert summary(dataset)["classes"] == classes
        assert all(found == fields for found in fields_of(dataset).values())
        packed += summary(dataset)["samples"] * len(set(fields) - {"cls"})
    assert packed == len(names)


@pytest.mark.parametrize(
    "names",
    [
        [f"{name}/{n}.jpg" for name in ("cat", "dog") for n in range(4)],
        [f"{name}/{name}.{n:03}.jpg" for name in ("cat", "dog") for n in range(4)],
        *(
            [f"{name}/{n}.png" for name in names for n in range(4)]
            for names in ["ABC", ("low", "medium", "high"), ("with_mask", "without_mask")]
        ),
        [f"{name}/images/{name}_{n}.jpg" for name in ("n01", "n02") for n in range(4)],
        [f"{city}/{city}_{n:06}_000019.png" for city in ("aachen", "bochum") for n in range(4)],
    ],
)
def test_ordinary_classes_raise_no_doubt(tmp_path, names):
    assert "warning" not in pack(make(tmp_path / "s", *names), tmp_path / "out").stderr


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--pairs", "yes"], 0, "--pairs yes paired nothing"),
        (["--sidecars", "yes"], 0, "--sidecars yes paired nothing"),
        (["--trees", "a,c"], 2, "--trees paired nothing"),
        ([], 0, "only 2 of the source's 5 files"),
    ],
)
def test_idle_flags_and_ignored_files_are_pointed_out(tmp_path, flags, status, message):
    source = make(tmp_path / "s", "a/1.jpg", "b/2.jpg", "a/3.dcm", "a/4.dcm", "b/5.dcm")
    assert message in pack(source, tmp_path / "out", *flags, status=status).stderr


@pytest.mark.parametrize(
    "names, message",
    [
        (["rose/1.jpg", "tulip/2.jpg", "flowers/rose/1.jpg", "flowers/tulip/2.jpg"], "may be a copy"),
        (["face-img/1.jpg", "face-mask/0/00001_hair.png"], "named like images and their masks"),
        ([*files("x/{}.png", "masks/{}_mask.png"), "more/1.png"], "without 1 other image"),
    ],
)
def test_what_no_command_can_settle_is_named(tmp_path, names, message):
    source = make(tmp_path / "s", *names)
    assert message in pack(source, tmp_path / "out", status=2 if "without" in message else 0).stderr
