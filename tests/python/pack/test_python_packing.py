"""shardpack.build, merge and index, against the commands."""

import inspect
import os
import re
import signal
import tarfile
import threading
import time

import pytest
from support import image_bytes, image_folder, run, samples, summary, tree_digest, write

import shardpack


@pytest.fixture(autouse=True)
def _heed_ctrl_c():
    """A shell's background jobs ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("function", [shardpack.build, shardpack.index])
def test_every_flag_of_the_command_is_a_keyword(function):
    flags = re.findall(r"^ +--([a-z-]+)", run(function.__name__, "--help").stdout, re.MULTILINE)
    parameters = inspect.signature(function).parameters
    keywords = {name for name, parameter in parameters.items() if parameter.kind == parameter.KEYWORD_ONLY}
    assert keywords - {"progress", "log"} == {flag.replace("-", "_") for flag in flags} - {"help", "output"}


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"shard_size": 5e4, "seed": 7, "compress": "none"}, "--shard-size 50kB --seed 7 --compress none"),
        ({"short_side": 20, "quality": 50, "check": "header"}, "--short-side 20 --quality 50 --check header"),
        ({"layout": "flat", "pairs": False, "skip_space_check": True, "threads": 1}, "--layout flat"),
    ],
)
def test_build_writes_the_commands_bytes(small_source, tmp_path, options, flags):
    run("build", small_source, tmp_path / "command", *flags.split())
    result = shardpack.build(small_source, tmp_path / "python", **options)
    assert tree_digest(tmp_path / "python") == tree_digest(tmp_path / "command")
    listed, (split,) = summary(tmp_path / "python"), result.splits
    assert (split.folder, split.samples, split.damaged_list) == (tmp_path / "python", 120, None)
    assert (split.num_classes, split.shards) == (len(listed["classes"]), len(listed["shards"]))
    assert split.packed_bytes == sum(shard["bytes"] for shard in listed["shards"])


def test_splits_label_files_damage_and_notes(tmp_path):
    image_folder(tmp_path / "source" / "train", classes=2, per_class=3)
    write(tmp_path / "source" / "train" / "class0" / "broken.jpg", b"no image")
    write(tmp_path / "source" / "train" / "class0" / ".hidden", b"")
    write(tmp_path / "source" / "val" / "x.jpg", image_bytes(1))
    labels = write(tmp_path / "labels.csv", "kind,file\nclass1,x.jpg\n")
    lines = []
    result = shardpack.build(
        [tmp_path / "source"],
        tmp_path / "out",
        labels={"val": labels},
        path_column="file",
        label_column=1,
        log=lines.append,
    )
    assert [(split.folder.name, split.samples) for split in result.splits] == [("train", 6), ("val", 1)]
    assert (result.samples, result.damaged) == (7, 1)
    assert "broken.jpg" in result.splits[0].damaged_list.read_text()
    assert any("broken.jpg" in line for line in lines)
    assert any(".hidden" in note for note in result.notes)
    assert samples(tmp_path / "out" / "val")[0]["class"] == "class1"


def test_parts_merge_and_index(small_source, tmp_path):
    shardpack.build(small_source, tmp_path / "out", part=(0, 2), compress="none")
    with pytest.raises(shardpack.Error, match=r'lacks 1 of its 2 parts.*part="I/2"'):
        shardpack.merge(tmp_path / "out")
    shardpack.build(small_source, tmp_path / "out", part="1/2", compress="none")
    assert shardpack.merge(tmp_path / "out").samples == 120
    seen = []
    shardpack.index(sorted((tmp_path / "out").glob("*.tar")), tmp_path / "again", progress=seen.append)
    assert (seen[-1].done, seen[-1].total) == (2, 2)
    assert dict(shardpack.Dataset(tmp_path / "again").sample(77)) == dict(
        shardpack.Dataset(tmp_path / "out").sample(77)
    )


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"shard_size": "large"}, ValueError, "shard_size: .*large"),
        ({"seed": -1}, ValueError, "seed: '-1' is not a whole number"),
        ({"layout": "tree"}, ValueError, "layout: 'tree' is not one of auto, classes"),
        ({"quality": 80}, ValueError, "add short_side=PX"),
        ({"append": True, "overwrite": True}, ValueError, "append=True and overwrite=True exclude"),
        ({"scratch": "a\0b"}, ValueError, "NUL"),
        ({"overwrite": "no"}, TypeError, "overwrite must be True or False"),
        ({"classes": ["a", "b"]}, TypeError, "classes must be .* a path, not list"),
        ({"sources": []}, ValueError, "sources is empty"),
        ({"sources": "no --seed.folder"}, FileNotFoundError, "no --seed.folder"),
    ],
)
def test_wrong_options_are_refused_in_pythons_terms(small_source, tmp_path, options, kind, words):
    with pytest.raises(kind, match=words):
        shardpack.build(**{"sources": small_source, "output": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


def test_ctrl_c_stops_a_pack_and_the_same_call_resumes(tmp_path):
    # Long enough for several reports on any machine, since every image is shrunk on one thread.
    image = write(tmp_path / "large.jpg", image_bytes(0, (640, 480)))
    (tmp_path / "source").mkdir()
    for number in range(300):
        os.link(image, tmp_path / "source" / f"{number}.jpg")
    options = {"shard_size": "30kB", "short_side": 100, "threads": 1}

    def interrupt(progress):
        assert threading.current_thread() is threading.main_thread()
        if list((tmp_path / "out").rglob("*.done")):
            assert progress.done < progress.total == 300
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        shardpack.build(tmp_path / "source", tmp_path / "out", progress=interrupt, **options)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".shardpack-work"]
    lines = []
    shardpack.build(tmp_path / "source", tmp_path / "out", log=lines.append, **options)
    assert any(line.startswith("resuming") for line in lines)
    shardpack.build(tmp_path / "source", tmp_path / "whole", **{**options, "threads": 2})
    assert tree_digest(tmp_path / "out") == tree_digest(tmp_path / "whole")


def test_a_pipe_is_packed_while_python_runs_and_ctrl_c_ends_the_wait_for_one(small_source, tmp_path):
    os.mkfifo(pipe := tmp_path / "photos.tar")

    def feed():
        with open(pipe, "wb") as file, tarfile.open(fileobj=file, mode="w|") as tar:
            tar.add(small_source, ".")

    threading.Thread(target=feed, daemon=True).start()
    assert shardpack.build(pipe, tmp_path / "fed").samples == 120

    def interrupt():
        while not list((tmp_path / "starved").rglob("scratch")):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        shardpack.build(pipe, tmp_path / "starved")
    assert not (tmp_path / "starved").exists()
