import json
import os
import pty
import resource
import subprocess

import pytest
from support import SHARDPACK, image_bytes, image_folder, run, samples, summary, tree_digest, write
from torchvision.datasets import ImageFolder


def test_classes_and_labels_are_those_of_image_folder(tmp_path):
    source = tmp_path / "source"
    names = [
        "B/1.jpg",
        "a/deep/er/1.PNG",
        "c10/a.1.jpg",
        "c10/a.2.jpg",
        "c2/v1.0/x y.JPG",
        "é/1.jpeg",
        "train/1.jpg",
    ]
    for name in names:
        write(source / name, image_bytes(name))
    write(source / "a" / "notes.txt", "no image")
    write(source / "loose.jpg", image_bytes(0))
    expected = ImageFolder(source)
    for hidden in (".git/1.jpg", "__MACOSX/a/._1.jpg", "a/._1.jpg", "B/.ipynb_checkpoints/1.jpg"):
        write(source / hidden, image_bytes(hidden))
    before = tree_digest(source)

    result = run("build", source, tmp_path / "out")

    assert summary(tmp_path / "out")["classes"] == expected.classes
    labels = {str(source / sample["source"]): sample["label"] for sample in samples(tmp_path / "out")}
    assert labels == dict(expected.samples)
    assert "4 hidden files or folders" in result.stdout
    assert "1 image outside the class folders" in result.stdout
    assert tree_digest(source) == before


@pytest.mark.parametrize(
    "names", [("train", "val"), ("Train", "VALID"), ("TRAIN", "validation"), ("train", "Test")]
)
def test_splits_share_one_class_list(tmp_path, names):
    image_folder(tmp_path / "source" / names[0], classes=3)
    write(tmp_path / "source" / names[1] / "class2" / "1.jpg", image_bytes(1))
    run("build", tmp_path / "source", tmp_path / "out")
    second = tmp_path / "out" / ("test" if names[1] == "Test" else "val")

    assert (
        summary(tmp_path / "out" / "train")["classes"]
        == summary(second)["classes"]
        == ["class0", "class1", "class2"]
    )
    assert [(sample["source"], sample["label"]) for sample in samples(second)] == [
        (f"{names[1]}/class2/1.jpg", 2)
    ]
    assert [split["name"] for split in summary(tmp_path / "out")["splits"]] == ["train", second.name]
    assert f"{second}: 1 sample" in run("ls", tmp_path / "out").stdout
    assert "holds the splits train" in run("read", tmp_path / "out", status=1).stderr
    assert run("verify", tmp_path / "out").stdout.count("OK") == 2


@pytest.mark.parametrize("split", ["train", "train/"])
def test_asking_for_a_split_of_a_dataset_without_splits_names_the_dataset(tmp_path, split):
    out = tmp_path / "out"
    run("build", image_folder(tmp_path / "source"), out)
    assert f"{out}/ has no splits; open that itself" in run("bench", f"{out}/{split}", status=1).stderr
    assert "no splits" not in run("bench", tmp_path / "source" / split, status=1).stderr


@pytest.mark.parametrize("compress", ["zstd", "none"])
@pytest.mark.parametrize(("size", "limit"), [("1k", 1000), ("9 KiB", 9216), ("0.05M", 50_000)])
def test_no_shard_exceeds_the_size_unless_one_sample_does(tmp_path, small_source, compress, size, limit):
    run("build", small_source, tmp_path, "--shard-size", size, "--compress", compress)
    shards = summary(tmp_path)["shards"]
    assert sum(shard["samples"] for shard in shards) == 120
    for shard in shards:
        assert (tmp_path / shard["name"]).stat().st_size == shard["bytes"]
        assert shard["bytes"] <= limit or shard["samples"] == 1
    assert all(shard["bytes"] > limit * 0.6 for shard in shards[:-1])


def test_the_bytes_depend_on_the_seed_and_nothing_else(tmp_path, small_source):
    run("build", small_source, tmp_path / "a", "--threads", 1, env={"LC_ALL": "C"})
    run("build", small_source, tmp_path / "b", "--threads", 7, env={"LC_ALL": "C.UTF-8"})
    run("build", small_source, tmp_path / "c", "--seed", 1)
    assert tree_digest(tmp_path / "a") == tree_digest(tmp_path / "b")
    assert samples(tmp_path / "a") != samples(tmp_path / "c")
    assert len({sample["label"] for sample in samples(tmp_path / "a")[:20]}) == 4


def test_formats_are_recognised_by_content(tmp_path):
    kinds = {
        "png": {"kind": "PNG", "mode": "RGBA"},
        "gif": {"kind": "GIF"},
        "cmyk": {"mode": "CMYK"},
        "grey": {"mode": "L"},
        "progressive": {"progressive": True},
    }
    for name, options in kinds.items():
        write(tmp_path / "source" / "a" / f"{name}.JPEG", image_bytes(0, **options))
    run("build", tmp_path / "source", tmp_path / "out", "--strict")
    assert summary(tmp_path / "out")["formats"] == {"JPEG": 3, "PNG": 1, "GIF": 1}
    assert summary(tmp_path / "out")["fields"] == ["cls", "gif", "jpg", "json", "png"]
    assert len(json.loads(run("read", tmp_path / "out", "--recipe", "eval").stdout)["ids"]) == 5


@pytest.fixture
def damaged_source(tmp_path):
    source = image_folder(tmp_path / "source")
    write(source / "class1" / "cut\n.jpg", image_bytes(0, (200, 200))[:-9000])
    write(source / "class2" / "empty.jpg", b"")
    return source


def test_damaged_images_are_named_listed_and_left_out(tmp_path, damaged_source):
    result = run("build", damaged_source, tmp_path / "out")
    listed = map(json.loads, (tmp_path / "out" / "skipped.jsonl").read_text().splitlines())
    reasons = {entry["source"]: entry["reason"] for entry in listed}
    assert "truncated" in reasons["class1/cut\n.jpg"]
    assert "empty" in reasons["class2/empty.jpg"]
    assert "cut\\x0a.jpg" in result.stderr
    assert summary(tmp_path / "out")["samples"] == 12

    assert ".jpg: the " in run("build", damaged_source, tmp_path / "strict", "--strict", status=1).stderr
    run("ls", tmp_path / "strict", status=1)


def test_damage_that_a_header_check_lets_through_is_found_when_decoding(tmp_path, damaged_source):
    run("build", damaged_source, tmp_path / "out", "--check", "header")
    assert summary(tmp_path / "out")["samples"] == 13
    assert "class1/cut\\x0a.jpg" in run("read", tmp_path / "out", "--recipe", "eval", status=1).stderr
    batch = json.loads(run("read", tmp_path / "out", "--recipe", "eval", "--max-bad-samples", 1).stdout)
    assert (len(batch["ids"]), len(batch["bad_ids"])) == (13, 1)


def test_an_unreadable_file_fails_the_pack(tmp_path):
    source = image_folder(tmp_path / "source")
    (source / "class0" / "gone.jpg").symlink_to(tmp_path / "nowhere")
    assert "gone.jpg" in run("build", source, tmp_path / "out", status=1).stderr
    run("ls", tmp_path / "out", status=1)


def test_a_failed_write_fails_the_pack(tmp_path, small_source):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert "cannot write" in run("build", small_source, tmp_path, status=1, preexec_fn=limit).stderr
    run("ls", tmp_path, status=1)


def test_a_dataset_is_overwritten_only_on_request(tmp_path, small_source):
    run("build", small_source, tmp_path, "--shard-size", "20k")
    write(tmp_path / "notes.txt", "mine")
    before = tree_digest(tmp_path)
    assert "--overwrite" in run("build", small_source, tmp_path, "--seed", 1, status=1).stderr
    assert tree_digest(tmp_path) == before
    run("build", small_source, tmp_path, "--overwrite")
    assert len(list(tmp_path.glob("shard-*.zst"))) == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_output_cannot_lie_in_the_source(tmp_path):
    source = image_folder(tmp_path / "source")
    assert "within the source" in run("build", source, source / "out", status=2).stderr
    assert not (source / "out").exists()


def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(tmp_path, small_source):
    plain = run("build", small_source, tmp_path / "plain").stderr
    assert "120 of 120" in plain
    assert "left" in plain
    assert "\x1b" not in plain

    screen, terminal = pty.openpty()
    command = [SHARDPACK, "build", small_source, tmp_path / "shown"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True, env={"TERM": "xterm"})
    assert b"\r[####" in os.read(screen, 65536)
