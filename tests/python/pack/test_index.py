import csv
import gzip
import io
import json
import os
import random
import shutil
import struct
import subprocess
import tarfile

import pytest
from fault_support import snapshot, tiny_source
from support import (
    ROOT,
    flip_byte,
    ids_of,
    image_bytes,
    json_lines,
    run,
    samples,
    summary,
    tree_digest,
    write,
)


def tar_bytes(members, dialect=tarfile.USTAR_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=dialect) as tar:
        for name, content in members:
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return out.getvalue()


def labelled(path, labels, dialect=tarfile.USTAR_FORMAT):
    members = []
    for number, label in enumerate(labels):
        key = f"{path.stem}_{number}"
        members += [(f"{key}.cls", f"{label}\n"), (f"{key}.JPG", image_bytes(key))]
        members.append((f"{key}.json", '{"source": "flickr", "class": "photo"}'))
    return write(path, tar_bytes(members, dialect))


def test_foreign_keys_that_look_like_ours_stay_foreign(tmp_path):
    keys = ["000002b66c9c498e", "000002b97e5471a0"]  # As in Open Images.
    mask = image_bytes(0, (20, 20), "PNG", "L")
    fields = {"mask.png": mask, "jpg": image_bytes(1, (96, 64)), "json": '{"source": "flickr"}'}
    members = [(f"{key}.{field}", data) for key in keys for field, data in fields.items()]
    tar = write(tmp_path / "out" / "shard-000000.tar", tar_bytes(members))
    run("index", tar, "-o", tar.parent)
    assert [row["source"] for row in samples(tar.parent)] == keys
    assert summary(tar.parent)["width"]["max"] == 96

    (tar.parent / "manifest.json").unlink()
    write(tmp_path / "source" / "a.jpg", image_bytes(2))
    run("build", tmp_path / "source", tar.parent, "--overwrite", status=None)
    assert tar.read_bytes() == tar_bytes(members)


def test_our_own_plain_shard_is_known_without_its_manifest_however_large_its_first_image(tmp_path):
    write(tmp_path / "source" / "a.pgm", b"P5 5000 4000 255 " + bytes(20_000_000))
    command = ["build", tmp_path / "source", tmp_path / "out", "--compress", "none"]
    run(*command)
    (tmp_path / "out" / "manifest.json").unlink()
    run(*command, "--overwrite")
    assert summary(tmp_path / "out")["samples"] == 1


def test_foreign_tars_are_adopted_as_they_are(tmp_path):
    tars, out = tmp_path / "tars", tmp_path / "out"
    for number, dialect in enumerate([tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]):
        labelled(tars / f"t-{number:02d}.tar", [0, 1, 3] * 10, dialect)
    before = snapshot(tars)
    assert "skewed" not in run("index", tars / "t-{00..02}.tar", "-o", out).stderr
    assert snapshot(tars) == before

    names = [f"../tars/t-0{number}.tar" for number in range(3)]
    assert [shard["name"] for shard in summary(out)["shards"]] == names
    assert json.loads((out / "_info.json").read_text())["splits"]["train"]["filenames"] == names
    assert summary(out)["classes"] == ["0", "1", "2", "3"]
    rows = samples(out)
    assert [row["source"] for row in rows] == [
        f"t-0{tar}_{number}" for tar in range(3) for number in range(30)
    ]
    assert [row["label"] for row in rows] == [0, 1, 3] * 30
    assert sorted(ids_of(json_lines("read", out))) == list(range(90))
    run("bench", out, "--recipe", "eval", "--batch-size", 8)
    run("verify", out)
    flip_byte(tars / "t-01.tar", (tars / "t-01.tar").stat().st_size - 1)
    assert "t-01.tar is damaged" in run("verify", out, status=1).stderr


def test_long_names_large_members_and_strays_are_read_back_exactly(tmp_path):
    noise = random.Random(0).randbytes
    kept = [
        ("é" * 90 + "/a.bin", noise(300_000)),
        ("b.0.bin", noise(200_000)),
        ("b.1.bin", noise(9)),
        ("c.txt", b""),
    ]
    members = [
        ("README", noise(400_000)),
        *kept[:2],
        ("LICENSE", noise(5000)),
        *kept[2:],
        ("last", noise(300_000)),
    ]
    tar = write(tmp_path / "a.tar", tar_bytes(members, tarfile.PAX_FORMAT))
    assert "3 links or files without a key" in run("index", tar, "-o", tmp_path / "out").stderr
    run("verify", tmp_path / "out")
    run("extract", tmp_path / "out", tmp_path / "back")
    files = [path.read_bytes() for path in (tmp_path / "back").rglob("*") if path.is_file()]
    assert sorted(files) == sorted(content for _, content in kept)


def test_class_names_from_a_file(tmp_path):
    tar, out = labelled(tmp_path / "a.tar", [1, 0, -1]), tmp_path / "out"
    short = write(tmp_path / "short.txt", "cat\n")
    assert "has the label 1" in run("index", tar, "-o", out, "--classes", short, status=1).stderr
    run("index", tar, "-o", out, "--classes", write(tmp_path / "classes.txt", "\ufeffcat\r\ndog\r\nowl\r\n"))
    assert summary(out)["classes"] == ["cat", "dog", "owl"]
    assert [row["class"] for row in samples(out)][:2] == ["dog", "cat"]


def test_sorted_shards_are_pointed_out(tmp_path):
    tars = [labelled(tmp_path / f"{tar}.tar", [3 * tar, 3 * tar + 1, 3 * tar + 2] * 5) for tar in range(3)]
    assert "skewed by class" in run("index", *tars, "-o", tmp_path / "out").stderr


def test_shuffled_shards_with_many_classes_are_not_called_skewed(tmp_path):
    labels = random.Random(0).choices(range(100), k=200)
    tars = [labelled(tmp_path / f"{tar}.tar", labels[tar::10]) for tar in range(10)]
    assert "skewed" not in run("index", *tars, "-o", tmp_path / "out").stderr


WHOLE = tar_bytes([("a.txt", "x" * 2000), ("b.txt", "y")])


def seekable_zstd(tar):
    frame = subprocess.run(["zstd", "-c"], input=tar, capture_output=True, check=True).stdout
    return frame + struct.pack("<5IBI", 0x184D2A5E, 17, len(frame), len(tar), 1, 0, 0x8F92EAB1)


def test_a_foreign_tar_that_looks_like_a_shard_is_named(tmp_path):
    tar = write(tmp_path / "a.tar.zst", seekable_zstd(tar_bytes([("0123456789abcdef.\udcff", "x")])))
    assert "a.tar.zst:0123456789abcdef." in run("index", tar, "-o", tmp_path / "out", status=1).stderr


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.tar.gz", gzip.compress(WHOLE), "shardpack build"),
        ("a.tar", gzip.compress(WHOLE), "shardpack build"),
        ("a.tar.zst", WHOLE, "rename it"),
        ("a.tar", WHOLE[:1500], "complete tar"),
        ("a.tar", WHOLE[:2560], "cut short"),
        ("a.tar", b"", "empty"),
        ("a.tar", b"no tar at all" * 100, "complete tar"),
        ("a.tar", tar_bytes([("a.jpg", "x"), ("a.JPG", "y")]), "repeats the field 'jpg'"),
        ("a.tar", tar_bytes([("a.cls", "tabby")]), "a.cls holds 'tabby'"),
        ("a.tar", tar_bytes([("a.cls", "-2")]), "no label"),
        ("a.tar", tar_bytes([("a.cls", "2000000000")]), "--classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tar_that_cannot_be_adopted_is_named(tmp_path, name, content, complaint):
    message = run("index", write(tmp_path / name, content), "-o", tmp_path / "out", status=1).stderr
    assert complaint in message and name in message
    assert not (tmp_path / "out").exists()


def test_a_sparse_member_is_refused(tmp_path):
    os.truncate(write(tmp_path / "a.bin", "x"), 1 << 20)
    subprocess.run(
        ["tar", "--sparse", "--hole-detection=raw", "-cf", "a.tar", "a.bin"], cwd=tmp_path, check=True
    )
    if (tmp_path / "a.tar").stat().st_size > 1 << 20:
        pytest.skip("this file system has no holes")
    assert (
        "a.bin is a sparse member"
        in run("index", tmp_path / "a.tar", "-o", tmp_path / "out", status=1).stderr
    )


def test_wrong_usage(tmp_path):
    tar = write(tmp_path / "a.tar", WHOLE)
    run("index", tar, status=2)
    assert "twice" in run("index", tar, tar, "-o", tmp_path / "out", status=2).stderr
    assert "folder of tars" in run("index", ROOT / "docs", "-o", tmp_path / "out", status=2).stderr
    assert "b.tar" in run("index", tmp_path / "{a,b}.tar", "-o", tmp_path / "out", status=1).stderr
    assert os.listdir(tmp_path) == ["a.tar"]


def test_adopted_tars_with_our_names_outlive_appending_and_overwriting(tmp_path):
    out = tmp_path / "out"
    tar = labelled(out / "shard-000000.tar", [0, 1])
    write(out / "_info.json", "{}")
    theirs = tree_digest(out)
    run("index", tar, "-o", out)
    source = tiny_source(tmp_path / "source", 4)
    run("build", source, out, "--append")
    assert summary(out)["samples"] == 6
    run("verify", out)
    assert "in the way" in run("build", source, out, "--overwrite", "--compress", "none", status=1).stderr
    run("build", source, out, "--overwrite")
    assert theirs.items() <= tree_digest(out).items() and not (out / "shard-000001.tar").exists()


def mixed_source(root):
    tiny_source(root, 80, classes=["a", "b c", "é"], damaged=[7])
    write(root / "a" / os.fsdecode(b"caf\xe9.png"), image_bytes(1, kind="PNG"))
    write(root / "a" / "large.png", image_bytes(2, size=(260, 200), kind="PNG"))
    return root


@pytest.mark.parametrize("lost", ["manifest.json", "shard-000001.idx", "*.json *.idx"])
@pytest.mark.parametrize("options", [("zstd", "40kB"), ("none", "40kB"), ("none", "250kB")])
def test_what_is_lost_is_rebuilt_byte_for_byte(tmp_path, lost, options):
    out = tmp_path / "out"
    run(
        "build",
        mixed_source(tmp_path / "source"),
        out,
        "--compress",
        options[0],
        "--shard-size",
        options[1],
        "--seed",
        42,
    )
    before = snapshot(out)
    for pattern in lost.split():
        for path in list(out.glob(pattern)):
            path.unlink()
    assert snapshot(out) != before
    run("index", *sorted(out.glob("*.tar*")), "-o", out)
    assert snapshot(out) == before


def clips(root):
    """Four clips of 12 frames and 180 kB each. The first has long names and starts with a PNG."""
    for clip in range(4):
        for frame in range(12):
            stem = f"{frame:05d}" + "x" * 100 * (clip == 0)
            name, kind = (f"{stem}.png", "PNG") if clip == frame == 0 else (f"{stem}.jpg", "JPEG")
            write(root / f"clip{clip}" / name, image_bytes(f"{clip}/{frame}", (160, 140), kind))
    return root


def chunk_sizes(shard):
    """The decompressed sizes in a shard's seek table, without that of the tar's end."""
    data = shard.read_bytes()
    (count,) = struct.unpack_from("<I", data, len(data) - 9)
    return [size for _, size in struct.iter_unpack("<II", data[-9 - 8 * count : -9])][:-1]


def test_a_clip_gets_a_chunk_for_each_member_and_a_large_image_just_one(tmp_path):
    run("build", clips(tmp_path / "clips"), tmp_path / "out", "--layout", "clips")
    assert len(chunk_sizes(tmp_path / "out" / "shard-000000.tar.zst")) == 4 * 12
    write(tmp_path / "large" / "a" / "a.png", image_bytes(0, (300, 300), "PNG"))
    run("build", tmp_path / "large", tmp_path / "one")
    assert len(chunk_sizes(tmp_path / "one" / "shard-000000.tar.zst")) == 1


@pytest.mark.parametrize("compress", ["zstd", "none"])
def test_clips_stay_within_shards_and_are_rebuilt_byte_for_byte(tmp_path, compress):
    out = tmp_path / "out"
    run(
        "build",
        clips(tmp_path / "clips"),
        out,
        "--layout",
        "clips",
        "--compress",
        compress,
        "--shard-size",
        "500kB",
    )
    shards = sorted(out.glob("*.tar*"))
    assert len(shards) == 2 and all(shard.stat().st_size <= 500_000 for shard in shards)
    run("verify", out)
    before = snapshot(out)
    for path in [*out.glob("*.idx"), out / "manifest.json"]:
        path.unlink()
    run("index", *shards, "-o", out)
    assert snapshot(out) == before


def test_a_split_is_rebuilt_with_the_classes_of_the_others(tmp_path):
    out = tmp_path / "out"
    tiny_source(tmp_path / "source" / "train", 6, classes="abc")
    tiny_source(tmp_path / "source" / "val", 2, classes="b")
    run("build", tmp_path / "source", out)
    before = snapshot(out)
    for name in ("manifest.json", "shard-000000.idx"):
        (out / "val" / name).unlink()
    run("index", out / "val" / "shard-000000.tar.zst", "-o", out / "val")
    assert snapshot(out) == before


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("mistake", ["damaged", "one missing", "reversed"])
def test_rebuilding_does_not_hide_damage_or_change_ids(tmp_path, has_manifest, mistake):
    out = tmp_path / "out"
    run("build", tiny_source(tmp_path / "source", 12), out, "--compress", "none", "--shard-size", "30kB")
    shards = sorted(out.glob("*.tar"))
    if mistake == "damaged":
        flip_byte(shards[1], 1500)
    if not has_manifest:
        (out / "manifest.json").unlink()
    given = {"damaged": shards, "one missing": shards[:-1], "reversed": shards[::-1]}[mistake]
    before = snapshot(out)
    assert "--overwrite" in run("index", *given, "-o", out, status=1).stderr
    assert snapshot(out) == before
    run("index", *given, "-o", out, "--overwrite")
    run("verify", out)
    assert all(shard.exists() for shard in shards)


@pytest.mark.parametrize("harm", [lambda path: flip_byte(path, 3000), lambda path: os.truncate(path, 20_000)])
def test_a_damaged_compressed_shard_is_not_indexed(small_dataset, tmp_path, harm):
    shard = tmp_path / "shard-000000.tar.zst"
    shutil.copy(small_dataset / shard.name, shard)
    harm(shard)
    assert shard.name in run("index", shard, "-o", tmp_path / "out", status=1).stderr


def test_shards_with_other_classes_are_not_joined(tmp_path):
    for name, classes in (("one", "ab"), ("two", "bc")):
        run("build", tiny_source(tmp_path / f"{name}-source", 4, classes=classes), tmp_path / name)
    joined = tmp_path / "{one,two}" / "shard-000000.tar.zst"
    assert "different datasets" in run("index", joined, "-o", tmp_path / "out", status=1).stderr
    one, reordered = tmp_path / "one" / "shard-000000.tar.zst", write(tmp_path / "classes.txt", "b\na\n")
    assert "their order" in run("index", one, "-o", tmp_path / "out", "--classes", reordered, status=1).stderr


def test_tars_that_others_wrote_give_webdatasets_samples(real_data, tmp_path):
    with (real_data / "expected_tars.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        tar = real_data / row["file"]
        out = tmp_path / tar.stem
        if tar.suffix != ".tar":
            assert "shardpack build" in run("index", tar, "-o", out, status=1).stderr
            tar = write(tmp_path / "unpacked.tar", gzip.decompress(tar.read_bytes()))
        if row["samples"] == "0":
            assert "no samples" in run("index", tar, "-o", out, status=1).stderr, tar
            continue
        run("index", tar, "-o", out)
        run("verify", out)
        found = samples(out)
        assert (len(found), found[0]["source"]) == (int(row["samples"]), row["first_key"]), tar
        assert json.loads((out / "manifest.json").read_text())["fields"] == row["fields"].split(","), tar


@pytest.mark.parametrize(
    ("others", "main"),
    [
        (["mask.png", "left.jpg"], "png"),
        (["000010.jpg", "left.jpg"], "000002.png"),
        (["left.jpg"], "jfif"),  # Packing names it jpg, which makes it the main image only then.
    ],
)
def test_packing_and_indexing_describe_the_same_main_image(tmp_path, others, main):
    def picture(field, side):
        return image_bytes(field, (side, side), "PNG" if field.endswith("png") else "JPEG")

    members = [(f"a.{field}", picture(field, 32)) for field in others] + [(f"a.{main}", picture(main, 64))]
    tar = write(tmp_path / "a.tar", tar_bytes(members))
    run("build", tar, tmp_path / "out", "--layout", "webdataset")
    assert summary(tmp_path / "out")["width"]["max"] == 64
    run("index", tmp_path / "out" / "shard-000000.tar.zst", "-o", tmp_path / "again")
    index = "shard-000000.idx"
    assert (tmp_path / "again" / index).read_bytes() == (tmp_path / "out" / index).read_bytes()


@pytest.mark.parametrize("frame", ["", "000001."])
@pytest.mark.parametrize(
    ("size", "kind", "mode", "cause"),
    [
        ((20, 30), "PNG", "L", "is 20 x 30, and its image 32 x 24"),
        ((32, 24), "PNG", "RGB", "is in colour"),
        ((32, 24), "WEBP", "L", "must be a PNG, GIF"),
        ((32, 24), "BMP", "L", None),
        ((32, 24), "PNG", "L", None),
    ],
)
def test_masks_are_checked_as_a_reader_will(tmp_path, frame, size, kind, mode, cause):
    mask = f"a.{frame}mask.{kind.lower()}"
    members = [(mask, image_bytes(0, size, kind, mode)), (f"a.{frame}jpg", image_bytes(1, (32, 24)))]
    tar = write(tmp_path / "a.tar", tar_bytes([*members, ("a.000000.jpg", image_bytes(2, (8, 8)))]))
    run("index", tar, "-o", tmp_path / "strict", "--strict", status=1 if cause else 0)
    message = run("index", tar, "-o", tmp_path / "out").stderr
    assert (f"{mask}: " in message and cause in message) if cause else "mask is" not in message
