"""What people type because another tool takes it gets an answer that names the way here."""

import json
import pickle
import shlex
import shutil
import tarfile

import pytest
from shape_support import random_coco
from source_support import make, pack
from support import image_bytes, json_lines, run, summary, write

import shardpack


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("pack photos out", "use 'shardpack build'"),
        ("pack --help", "use 'shardpack build'"),
        ("Build photos out", "use 'shardpack build'"),
        ("info out", "use 'shardpack ls'"),
        ("frobnicate", "'shardpack --help' lists them"),
        (
            "build photos -o out",
            "error: give the output last, without a flag, as in 'shardpack build SRC... OUT'",
        ),
        ("build --output=out photos more", "'shardpack build SRC... OUT'"),
        ("extract packed -o out", "'shardpack extract DATASET DIR'"),
    ],
)
def test_other_tools_words(tmp_path, typed, remedy):
    assert remedy in run(*typed.split(), cwd=tmp_path, status=2).stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("typed", ["my tars", "my tars/0.tar", "my tars/{0..1}.tar"])
def test_a_dataset_of_bare_tars_names_the_command_that_adopts_them(tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    for number in range(2):
        with tarfile.open(write(tmp_path / "my tars" / f"{number}.tar", b""), "w") as tar:
            tar.add(write(tmp_path / "image", image_bytes(number)), f"{number}.jpg")
    with pytest.raises(shardpack.NotFoundError, match="tars need an index") as error:
        shardpack.Dataset(typed)
    run(*shlex.split(str(error.value).partition("run 'shardpack ")[2].partition("' to use")[0]))
    assert len(shardpack.Dataset("OUT")) == (1 if typed.endswith("0.tar") else 2)


def test_near_misses_name_what_to_open(tmp_path):
    def refusal(name):
        with pytest.raises(shardpack.NotFoundError) as error:
            shardpack.Dataset(tmp_path / name)
        return str(error.value)

    pack(make(tmp_path / "s", "train/cat/0.jpg", "validation/cat/1.jpg"), tmp_path / "out")
    assert "holds only the splits train, val;" in refusal("out/validation")
    assert f"open its folder, {tmp_path}/out/val" in refusal("out/val/shard-000000.tar")
    write(tmp_path / "zipped" / "0.tar.gz", b"")
    assert "tars need an index" in refusal("zipped")
    (tmp_path / "out" / "val" / "manifest.json").unlink()
    assert "did not finish" in refusal("out/val") and "did not finish" in refusal("absent.tar")


def test_a_dataset_that_was_saved_to_disk_is_sent_to_parquet(tmp_path):
    source = make(tmp_path / "s", "train/data-00000-of-00001.arrow", "dataset_dict.json")
    assert "to_parquet" in pack(source, tmp_path / "out", status=1).stderr


def test_ls_does_not_call_images_with_boxes_unlabelled(tmp_path):
    random_coco(tmp_path, 3)
    run("build", tmp_path / "images", tmp_path / "out", "--boxes", tmp_path / "boxes.json")
    listed = run("ls", tmp_path / "out").stdout
    assert "labels: on the boxes" in listed and "without a label" not in listed


def test_sizes_without_a_unit_stay_bytes_with_a_warning(tmp_path, small_source):
    source = shutil.copytree(small_source / "class0", tmp_path / "source")
    said = run("build", source, tmp_path / "out", "--shard-size", 1000).stderr
    assert "--shard-size 1000 counts bytes, not samples" in said and "--shard-size 1000MB" in said
    assert len(summary(tmp_path / "out")["shards"]) == 30
    lines = []
    shardpack.build(source, tmp_path / "python", shard_size=10_000, log=lines.append)
    assert any('shard_size="1000MB"' in line for line in lines)
    for size in ("1kB", 500_000_000):
        assert (
            "counts bytes"
            not in run("build", source, tmp_path / "x", "--shard-size", size, "--dry-run").stderr
        )
    assert "write 50GB" in run("read", tmp_path / "out", "--cache", tmp_path / "c", "--cache-size", 50).stderr


@pytest.mark.parametrize(("steps", "then_epoch"), [(3, None), (12, None), (3, 2), (3, 5)])
def test_read_resumes_where_a_loader_would(tmp_path, small_dataset, steps, then_epoch):
    def loader():
        return shardpack.Loader(shardpack.Dataset(small_dataset), 10, seed=4, order=2, tensors="numpy")

    first, second = loader(), loader()
    first.set_epoch(2)
    for _ in zip(range(steps), first, strict=False):
        pass
    if then_epoch is not None:
        first.set_epoch(then_epoch)
    second.load_state_dict(first.state_dict())
    state = write(tmp_path / "state.json", json.dumps(first.state_dict(), indent=2))
    read = json_lines("read", small_dataset, "--batch-size", 10, "--resume", state)
    assert [line["ids"] for line in read] == [second.batch.ids.tolist() for _ in second] != []
    assert "seed 4" in run("read", small_dataset, "--resume", state, "--seed", 5, status=1).stderr


@pytest.mark.parametrize(
    "content",
    [pickle.dumps({"epoch": 0}), b'{"loader": {}, "step": 5}', b"PK\3\4", b"PK\3\4" * 10**6],
    ids=len,
)
def test_read_says_how_to_get_the_state_out_of_a_checkpoint(tmp_path, small_dataset, content):
    said = run("read", small_dataset, "--resume", write(tmp_path / "run.pt", content), status=1).stderr
    assert "run.pt" in said and "json.dump(loader.state_dict(), file)" in said
