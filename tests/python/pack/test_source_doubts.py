"""Sources that could be two things: each gives the right result, or a message that names the flag."""

import pytest
from source_support import classes_of, labels_of, make, pack, tar_bytes
from support import image_bytes, samples, summary, write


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
        [*grid(["images"]), "meta/train.txt"],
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
    assert (
        "--labels train=FILE"
        in pack(source, tmp_path / "out", "--labels", tmp_path / "l.csv", status=1).stderr
    )
    pack(source, tmp_path / "out", "--labels", f"train={tmp_path / 'l.csv'}")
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
