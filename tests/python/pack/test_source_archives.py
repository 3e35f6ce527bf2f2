"""Archives, WebDataset tars and ImageNet's downloads as sources."""

import csv
import io
import os
import random
import shutil
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pytest
from source_support import classes_of, contents, fields_of, labels_of, make, pack, shards_of, tar_bytes
from support import image_bytes, run, summary, write

JPEG = image_bytes(0, (12, 10))


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A folder with splits, sidecars, odd names, links and an empty class, and its shards."""
    root = tmp_path_factory.mktemp("tree") / "photos"
    stems = [f"{split}/{name}/{n}" for split in ("train", "val") for name in ("cät", "dog") for n in range(8)]
    make(
        root, *(f"{stem}.{extension}" for stem in stems for extension in ("jpg", "txt")), "README", ".hidden"
    )
    (root / "train/bird").mkdir()
    os.link(root / "train/dog/0.jpg", root / "train/dog/hard.jpg")
    (root / "train/dog/soft.jpg").symlink_to("../cät/1.jpg")
    write(root / "train/dog/stray.tar", tar_bytes({"inner.jpg": JPEG}))
    pack(root, root.parent / "out")
    return root, shards_of(root.parent / "out")


def archive_of(root, path, inside):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in root.rglob("*"):
                archive.write(file, f"{inside}/{file.relative_to(root)}")
    else:
        with tarfile.open(path, {".gz": "w:gz", ".xz": "w:xz"}.get(path.suffix, "w")) as archive:
            archive.add(root, inside)
    return path


@pytest.mark.parametrize(
    "name, inside",
    [("a.tar", "."), ("photos.tar.gz", "photos"), ("a.tar.xz", "data/photos"), ("a.zip", "photos")],
)
def test_an_archive_gives_the_shards_of_its_folder(tmp_path, tree, name, inside):
    root, expected = tree
    result = pack(
        archive_of(root, tmp_path / name, inside), tmp_path / "out", "--scratch", tmp_path / "scratch"
    )
    assert shards_of(tmp_path / "out") == expected
    assert "stray.tar" in result.stdout
    assert not list(tmp_path.rglob("spill-*"))


def test_an_archive_may_come_through_a_pipe(tmp_path, tree):
    root, expected = tree
    with subprocess.Popen(
        ["cat", archive_of(root, tmp_path / "a.tar.gz", "x")], stdout=subprocess.PIPE
    ) as cat:
        run("build", "/dev/stdin", tmp_path / "out", "--compress", "none", stdin=cat.stdout)
    assert shards_of(tmp_path / "out") == expected


@pytest.mark.parametrize("inside", [".", "wrapper"])
def test_parts_of_an_archive_hold_every_sample(tmp_path, tree, inside):
    root, _ = tree
    archive = archive_of(root, tmp_path / "a.tar", inside)
    for part in range(3):
        pack(archive, tmp_path / "out", "--part", f"{part}/3")
    run("merge", tmp_path / "out")
    for split in ("train", "val"):
        assert list(contents(tmp_path / "out" / split).items()) == list(
            contents(root.parent / "out" / split).items()
        )


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_a_cut_archive_fails_the_pack(tmp_path, tree, name):
    data = archive_of(tree[0], tmp_path / name, "x").read_bytes()
    write(tmp_path / name, data[: len(data) // 1024 * 512 + 5])
    assert (
        f"cannot read the archive {tmp_path / name}"
        in pack(tmp_path / name, tmp_path / "out", status=1).stderr
    )


def test_members_stay_inside_and_the_last_copy_wins(tmp_path):
    newer = image_bytes(1)
    members = [("../a/1.jpg", JPEG), ("/b/\udcff.jpg", JPEG), ("b/2.jpg", JPEG), ("b//2.jpg", newer)]
    assert "replaces" in pack(write(tmp_path / "x.tar", tar_bytes(members)), tmp_path / "out").stdout
    assert classes_of(tmp_path / "out") == {"a/1.jpg": "a", "b/\udcff.jpg": "b", "b/2.jpg": "b"}
    assert contents(tmp_path / "out")["b/2.jpg"]["jpg"] == newer


def test_large_members_come_through_whole(tmp_path):
    members = {"1.jpg": JPEG, "1.bin": random.Random(0).randbytes(9 << 20), "1.npy": bytes(8 << 20)}
    pack(write(tmp_path / "x.tar", tar_bytes(members)), tmp_path / "out")
    found = contents(tmp_path / "out")["1.jpg"]
    assert all(found[name[2:]] == data for name, data in members.items())


def test_too_little_scratch_space_is_reported_first(tmp_path):
    archive = write(tmp_path / "x.tar", tar_bytes({"1.jpg": JPEG}))
    try:
        os.truncate(archive, 2 * shutil.disk_usage(tmp_path).free)
    except OSError:
        pytest.skip("this file system holds no sparse file larger than itself")
    assert "--scratch DIR" in pack(archive, tmp_path / "out", status=1).stderr
    archive.unlink()


def test_a_sparse_member_gets_its_holes_back(tmp_path):
    source = make(tmp_path / "s", "1.jpg", "1.bin")
    os.truncate(source / "1.bin", 1 << 20)
    subprocess.run(["tar", "--sparse", "-cf", tmp_path / "x.tar", "-C", source, "."], check=True)
    pack(tmp_path / "x.tar", tmp_path / "out")
    assert contents(tmp_path / "out")["1.jpg"]["bin"] == (source / "1.bin").read_bytes()


def test_nesting_is_bounded(tmp_path):
    data = tar_bytes({"1.jpg": JPEG})
    for _ in range(4):
        data = tar_bytes({"inner.tar": data})
    assert "unpack the outer" in pack(write(tmp_path / "x.tar", data), tmp_path / "out", status=1).stderr


def test_a_folder_of_class_tars(tmp_path):
    write(tmp_path / "s/cat.tar", tar_bytes({"1.jpg": JPEG}))
    write(tmp_path / "s/dog.tgz", tar_bytes({"dog/1.jpg": JPEG}, "w:gz"))
    pack(tmp_path / "s", tmp_path / "out")
    assert classes_of(tmp_path / "out") == {"cat/1.jpg": "cat", "dog/1.jpg": "dog"}


@pytest.mark.parametrize("pattern", ["", "shard-{008..010}.tar.gz", "shard-0{08,{09,10}}.tar.gz"])
def test_webdataset_shards_keep_labels_and_fields(tmp_path, pattern):
    for number in (8, 9, 10):
        members = {"0.cls": str(number).encode(), "0.JPEG": JPEG, "0.json": b"{}", "0.seg.npy": b"x"}
        write(tmp_path / f"s/shard-{number:03}.tar.gz", tar_bytes(members, "w:gz"))
    pack(tmp_path / "s" / pattern, tmp_path / "out")
    assert labels_of(tmp_path / "out") == {f"shard-{n:03}/0.JPEG": n for n in (8, 9, 10)}
    assert fields_of(tmp_path / "out")["shard-009/0.JPEG"] == ["cls", "jpg", "json", "seg.npy"]
    assert "shard-011" in pack(tmp_path / "s/shard-{008..011}.tar.gz", tmp_path / "gap", status=1).stderr


def test_shards_named_for_splits_are_kept_apart(tmp_path):
    for name in ("set-train-0000", "set-train-0001", "set-validation-0000"):
        write(tmp_path / f"s/{name}.tar", tar_bytes({"0.jpg": JPEG}))
    pack(tmp_path / "s", tmp_path / "out")
    assert classes_of(tmp_path / "out/train") == {"set-train-0000/0.jpg": None, "set-train-0001/0.jpg": None}
    assert summary(tmp_path / "out/val")["samples"] == 1


def test_several_images_to_a_key_and_keys_that_return(tmp_path):
    members = [(f"{key}.{side}.jpg", JPEG) for key in "aba" for side in ("left", "right")]
    pack(write(tmp_path / "x.tar", tar_bytes(members)), tmp_path / "out")
    assert list(fields_of(tmp_path / "out").values()) == [["left.jpg", "right.jpg"]] * 3


def test_real_tars_give_webdatasets_samples(tmp_path, real_data):
    with open(real_data / "expected_tars.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for number, row in enumerate(rows):
        out, count = tmp_path / str(number), int(row["samples"])
        result = pack(real_data / row["file"], out, status=0 if count else 1)
        if count == 0:
            assert "holds no images or WebDataset samples" in result.stderr
            continue
        found = fields_of(out)
        assert len(found) == count
        assert [f for source, f in found.items() if source.startswith(row["first_key"] + ".")] == [
            row["fields"].split(",")
        ]


# The devkit's ids, from 1, are not in the order of the names.
WNIDS = ["n02119789", "n01440764", "n02100735"]
TRUTH = [1, 3, 2, 1]
VALIDATION = [f"ILSVRC2012_val_{number:08}.JPEG" for number in range(1, 5)]
EXPECTED = {name: sorted(WNIDS).index(WNIDS[id_ - 1]) for name, id_ in zip(VALIDATION, TRUTH, strict=True)}


def meta_mat():
    """A compressed MAT 5 file as MATLAB writes it: whole doubles as bytes, and text as 16-bit characters."""

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def matrix(kind, shape, body, name=b""):
        head = element(6, struct.pack("<II", kind, 0)) + element(5, struct.pack("<ii", *shape))
        return element(14, head + element(1, name) + body)

    def number(value):
        return matrix(6, (1, 1), element(2, bytes([value])))

    rows = [(index + 1, wnid, 0) for index, wnid in enumerate(WNIDS)] + [(4, "n00001740", 3)]
    names = b"".join(name.ljust(32, b"\0") for name in (b"ILSVRC2012_ID", b"WNID", b"num_children"))
    body = struct.pack("<HHi", 5, 4, 32) + element(1, names)
    for id_, wnid, children in rows:
        body += number(id_) + matrix(4, (1, 9), element(4, wnid.encode("utf-16-le"))) + number(children)
    packed = zlib.compress(matrix(2, (len(rows), 1), body, b"synsets"))
    return b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed


@pytest.fixture
def downloads(tmp_path):
    classes = {f"{wnid}.tar": tar_bytes({f"{wnid}_{n}.JPEG": JPEG for n in (7, 12)}) for wnid in WNIDS}
    write(tmp_path / "s/ILSVRC2012_img_train.tar", tar_bytes(classes))
    names = random.Random(0).sample(VALIDATION, len(VALIDATION))
    write(tmp_path / "s/ILSVRC2012_img_val.tar", tar_bytes(dict.fromkeys(names, JPEG)))
    truth = "".join(f"{id_}\n" for id_ in TRUTH).encode()
    data = {"meta.mat": meta_mat(), "ILSVRC2012_validation_ground_truth.txt": truth}
    devkit = tar_bytes({f"ILSVRC2012_devkit_t12/data/{name}": value for name, value in data.items()}, "w:gz")
    write(tmp_path / "s/ILSVRC2012_devkit_t12.tar.gz", devkit)
    return tmp_path / "s"


@pytest.mark.parametrize("as_files", [False, True])
def test_imagenets_downloads(tmp_path, downloads, as_files):
    pack(sorted(downloads.iterdir()) if as_files else downloads, tmp_path / "out")
    assert labels_of(tmp_path / "out/val") == {f"val/{name}": label for name, label in EXPECTED.items()}
    assert labels_of(tmp_path / "out/train")["train/n02119789/n02119789_7.JPEG"] == 2
    assert summary(tmp_path / "out/train")["classes"] == sorted(WNIDS)


def test_imagenets_validation_alone_and_without_its_devkit(tmp_path, downloads):
    (downloads / "ILSVRC2012_img_train.tar").unlink()
    pack(downloads, tmp_path / "out")
    assert labels_of(tmp_path / "out/val") == {f"val/{name}": label for name, label in EXPECTED.items()}
    (downloads / "ILSVRC2012_devkit_t12.tar.gz").unlink()
    assert "ILSVRC2012_devkit_t12" in pack(downloads, tmp_path / "bare").stderr


@pytest.mark.parametrize("zipped", [False, True])
def test_kaggles_imagenet(tmp_path, zipped):
    inner = "ILSVRC/Data/CLS-LOC"
    source = make(tmp_path / "s", *(f"{inner}/train/{wnid}/{wnid}_1.JPEG" for wnid in WNIDS))
    make(
        source, *(f"{inner}/val/{name}" for name in VALIDATION), f"{inner}/test/ILSVRC2012_test_00000001.JPEG"
    )
    make(source, "ILSVRC/Annotations/CLS-LOC/val/ILSVRC2012_val_00000001.xml")
    rows = [
        f"{name[:-5]},{f'{WNIDS[id_ - 1]} 1 2 3 4 ' * 2}\n"
        for name, id_ in zip(VALIDATION, TRUTH, strict=True)
    ]
    write(source / "LOC_val_solution.csv", "ImageId,PredictionString\n" + "".join(rows))
    pack(archive_of(source, tmp_path / "k.zip", "k") if zipped else source, tmp_path / "out")
    assert labels_of(tmp_path / "out/val") == {
        f"{inner}/val/{name}": label for name, label in EXPECTED.items()
    }
    assert list(classes_of(tmp_path / "out/test").values()) == [None]


@pytest.mark.parametrize(
    "name, encoding, flags",
    [("Möhre", "cp437", []), ("Möhre", "utf-8", []), ("表ソ", "cp932", ["--encoding", "cp932"])],
)
def test_zip_names_without_a_declared_encoding(tmp_path, name, encoding, flags):
    stored, data = name.encode(encoding), io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for folder in ("#" * len(stored), "Größe"):  # The second is declared as UTF-8.
            archive.writestr(f"{folder}/0.jpg", image_bytes(folder))
    source = write(tmp_path / "s.zip", data.getvalue().replace(b"#" * len(stored) + b"/", stored + b"/"))
    assert ("CP437" in pack(source, tmp_path / "out", *flags).stderr) == (encoding == "cp437")
    assert classes_of(tmp_path / "out") == {f"{name}/0.jpg": name, "Größe/0.jpg": "Größe"}
