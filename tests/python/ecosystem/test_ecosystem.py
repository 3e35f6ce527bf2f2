"""Other people's tools on our shards."""

import hashlib
import io
import json
import os
import struct
import subprocess
import tarfile
from collections import Counter

import pytest
import webdataset
from support import image_folder, run, samples, summary, tree_digest, write


@pytest.fixture(scope="module", params=["generated", "imagenet"])
def packed(request, tmp_path_factory, small_source):
    """A source, and the folder that holds its datasets `zstd` and `none`."""
    source = (
        small_source if request.param == "generated" else request.getfixturevalue("real_data") / "imagenet"
    )
    folder = tmp_path_factory.mktemp("ecosystem")
    for compress in ("zstd", "none"):
        size = "100k" if request.param == "generated" else "10M"
        run("build", source, folder / compress, "--compress", compress, "--shard-size", size)
    return source, folder


def pattern(dataset):
    shards = summary(dataset)["shards"]
    return f"{dataset}/shard-{{000000..{len(shards) - 1:06}}}{shards[0]['name'][12:]}"


def label_counts(dataset):
    return Counter(sample["label"] for sample in samples(dataset))


def test_tar_returns_every_source_file(tmp_path, packed):
    source, folder = packed
    for shard in (folder / "zstd").glob("*.tar.zst"):
        subprocess.run(["tar", "--zstd", "-xf", shard, "-C", tmp_path], check=True)
    files = tree_digest(tmp_path)
    restored = {}
    for metadata in tmp_path.glob("*.json"):
        (image,) = set(tmp_path.glob(f"{metadata.stem}.*")) - {metadata, metadata.with_suffix(".cls")}
        restored[json.loads(metadata.read_text())["source"]] = files[image.name]
    assert restored == tree_digest(source)


def test_the_seek_table_is_the_standard_one(packed):
    shard = (packed[1] / "zstd" / "shard-000000.tar.zst").read_bytes()
    frames, descriptor, magic = struct.unpack("<IBI", shard[-9:])
    table = len(shard) - 17 - 8 * frames
    assert (descriptor, magic) == (0, 0x8F92EAB1)
    assert struct.unpack_from("<II", shard, table) == (0x184D2A5E, 8 * frames + 9)
    sizes = list(struct.iter_unpack("<II", shard[table + 8 : -9]))
    assert sum(stored for stored, _ in sizes) == table
    second = shard[sizes[0][0] :][: sizes[1][0]]
    assert (
        len(subprocess.run(["zstd", "-dc"], input=second, capture_output=True, check=True).stdout)
        == sizes[1][1]
    )


@pytest.mark.parametrize(("compress", "command"), [("none", ""), ("zstd", "pipe:zstd -dc ")])
def test_webdataset_reads_the_shards(packed, compress, command):
    source, folder = packed
    read = list(webdataset.WebDataset(command + pattern(folder / compress), shardshuffle=False))
    expected, digests = samples(folder / compress), tree_digest(source)
    assert [int(sample["cls"]) for sample in read] == [sample["label"] for sample in expected]
    images = [sample.get("jpg") or sample["png"] for sample in read]
    assert [hashlib.sha256(image).hexdigest() for image in images] == [digests[s["source"]] for s in expected]


@pytest.mark.parametrize(("compress", "command"), [("none", ""), ("zstd", "pipe:zstd -dcf ")])
def test_timm_reads_the_splits(tmp_path, compress, command):
    from timm.data import create_dataset

    image_folder(tmp_path / "source" / "train", per_class=10)
    image_folder(tmp_path / "source" / "val", per_class=2)
    run("build", tmp_path / "source", tmp_path / "out", "--compress", compress, "--shard-size", "30k")
    for split, count in (("train", 10), ("validation", 2)):
        dataset = create_dataset("wds/", root=f"{command}{tmp_path}/out", split=split)
        assert Counter(label for _, label in dataset) == {0: count, 1: count, 2: count}


def test_hugging_face_datasets_reads_plain_shards(tmp_path, packed, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
        monkeypatch.setenv(name, "1")
    from datasets import load_dataset

    plain = packed[1] / "none"
    rows = load_dataset("webdataset", data_files=f"{plain}/*.tar", split="train", cache_dir=str(tmp_path))
    assert Counter(rows["cls"]) == label_counts(plain)
    assert rows[0]["jpg"].size > (0, 0)


DALI_PROGRAM = """
import glob, sys
from nvidia.dali import Pipeline, fn
with (pipeline := Pipeline(batch_size=1, num_threads=1, device_id=None)):
    paths = sorted(glob.glob(sys.argv[1] + "/*.tar"))
    images, labels = fn.readers.webdataset(paths=paths, ext=["jpg;png", "cls"], name="reader")
    pipeline.set_outputs(fn.decoders.image(images), labels)
pipeline.build()
for _ in range(pipeline.epoch_size("reader")):
    print(pipeline.run()[1].at(0).tobytes().decode())
"""


def test_dali_reads_plain_shards(packed, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # Under a sanitizer, DALI cannot find its decoders.
    if not (python := os.environ.get("SHARDPACK_DALI_PYTHON")):
        pytest.skip("SHARDPACK_DALI_PYTHON is not set; tools/bench/run.sh installs DALI")
    plain = packed[1] / "none"
    labels = subprocess.run([python, "-c", DALI_PROGRAM, plain], stdout=subprocess.PIPE, check=True).stdout
    assert Counter(map(int, labels.split())) == label_counts(plain)


@pytest.mark.parametrize("source", ["imagenet", "pairs/davis_bear", "pairs/labelme_street"])
def test_extract_restores_real_sources(tmp_path, real_data, source):
    run("build", real_data / source, tmp_path / "out")
    run("extract", tmp_path / "out", tmp_path / "restored")
    assert tree_digest(tmp_path / "restored") == tree_digest(real_data / source)


def test_extract_stays_in_its_folder_whatever_an_adopted_tar_names(tmp_path):
    with tarfile.open(write(tmp_path / "theirs.tar", b""), "w") as tar:
        for name in ("../escaped.txt", f"{tmp_path}/absolute.txt", "a/../../deep.txt", "./kept/1.txt"):
            member = tarfile.TarInfo(name)
            member.size = 4
            tar.addfile(member, io.BytesIO(b"text"))
    run("index", tmp_path / "theirs.tar", "-o", tmp_path / "out")
    errors = run("extract", tmp_path / "out", tmp_path / "target", status=1).stderr
    assert errors.count("leads outside") == 3
    assert list(tmp_path.rglob("*.txt")) == [tmp_path / "target" / "kept" / "1.txt"]
