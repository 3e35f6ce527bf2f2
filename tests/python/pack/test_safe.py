"""Resuming, overwriting, locking and disk space."""

import json
import os
import shutil

import pytest
from fault_support import WORK, fault, kill_at, paused_at, snapshot, tiny_source
from support import flip_byte, image_bytes, run, samples, summary, write

SMALL = ("--shard-size", "20kB")


@pytest.fixture
def source(tmp_path):
    return tiny_source(tmp_path / "source", 60, damaged=(5, 21, 40))


def assert_as_if_uninterrupted(source, out, *options):
    run("build", source, out.with_name("straight"), *options)
    assert snapshot(out) == snapshot(out.with_name("straight"))


def kept_shards(out):
    return sorted((out / WORK).rglob("*.tar*"))


@pytest.mark.parametrize("compress", ["zstd", "none"])
def test_resuming_keeps_the_finished_shards(source, tmp_path, compress):
    out, options = tmp_path / "out", ("--shard-size", "30kB", "--compress", compress)
    kill_at("shard-000002.tar", "build", source, out, *options)
    assert "not a dataset" in run("ls", out, status=1).stderr
    before = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in kept_shards(out)[:2]]

    assert "keeping 2 finished shards" in run("build", source, out, *options, "--threads", 3).stderr
    assert [
        (path.stat().st_ino, path.stat().st_mtime_ns) for path in sorted(out.glob("*.tar*"))[:2]
    ] == before
    assert_as_if_uninterrupted(source, out, *options)


@pytest.mark.parametrize("other", [("--seed", 1), ("--compress", "none"), ("--check", "header")])
def test_other_options_drop_the_kept_work(source, tmp_path, other):
    out = tmp_path / "out"
    kill_at("shard-000003.tar", "build", source, out, *SMALL)
    assert "options or the source have changed" in run("build", source, out, *SMALL, *other).stderr
    assert_as_if_uninterrupted(source, out, *SMALL, *other)


def test_work_on_splits_that_are_gone_is_dropped(source, tmp_path):
    out = tmp_path / "out"
    for split in ("train", "val"):
        tiny_source(tmp_path / "other" / split, 2)
    kill_at("outgoing", "build", tmp_path / "other", out)
    assert "splits have changed" in run("build", source, out).stderr
    assert_as_if_uninterrupted(source, out)


def test_a_new_file_drops_the_kept_work(source, tmp_path):
    out = tmp_path / "out"
    kill_at("shard-000003.tar", "build", source, out, *SMALL)
    write(source / "a" / "new.jpg", image_bytes("new"))
    assert "dropping the work" in run("build", source, out, *SMALL).stderr
    assert_as_if_uninterrupted(source, out, *SMALL)


@pytest.mark.parametrize("which", ["packed", "first that did not fit", "left out"])
def test_a_changed_file_drops_the_work_that_depended_on_it(source, tmp_path, which):
    out, first = tmp_path / "out", tmp_path / "first"
    run("build", source, first, *SMALL)
    rows, shards = samples(first), summary(first)["shards"]
    path = {
        "packed": rows[shards[0]["samples"] + 3]["source"],
        "first that did not fit": rows[-shards[-1]["samples"]]["source"],
        "left out": json.loads((first / "skipped.jsonl").read_text().splitlines()[0])["source"],
    }[which]
    kill_at(shards[-1]["name"], "build", source, out, *SMALL)
    write(source / path, image_bytes("changed", size=(1, 1), kind="PNG"))
    assert "files of the source have changed" in run("build", source, out, *SMALL).stderr
    assert_as_if_uninterrupted(source, out, *SMALL)


@pytest.mark.parametrize("suffix", ["tar.zst", "idx", "done"])
@pytest.mark.parametrize("harm", [lambda path: flip_byte(path, 100), lambda path: os.truncate(path, 50)])
def test_kept_work_is_checked(source, tmp_path, suffix, harm):
    out = tmp_path / "out"
    kill_at("shard-000003.tar", "build", source, out, *SMALL)
    harm(next((out / WORK).rglob(f"shard-000001.{suffix}")))
    messages = run("build", source, out, *SMALL).stderr
    assert f"shard-000001.{suffix} is damaged" in messages and "keeping 1 finished shard," in messages
    assert_as_if_uninterrupted(source, out, *SMALL)


def test_strict_does_not_accept_kept_work_that_left_samples_out(source, tmp_path):
    out = tmp_path / "out"
    kill_at("outgoing", "build", source, out, *SMALL)
    assert "without --strict" in run("build", source, out, *SMALL, "--strict", status=1).stderr
    assert not (out / "manifest.json").exists()


def test_a_failure_before_any_shard_leaves_nothing(source, tmp_path):
    out, scratch = tmp_path / "deep" / "er" / "out", tmp_path / "scratch"
    write(scratch / "theirs", "x")
    run("build", source, out, "--strict", "--scratch", scratch, status=1)
    run("build", source, out, "--strict", "--part", "0/1", status=1)
    run("build", tiny_source(tmp_path / "broken", 2, damaged=(0, 1)), out, status=1)
    run("build", source, out, "--append", "--overwrite", status=2)
    run("build", source, out, "--scratch", source / "scratch", status=2)
    run("build", source, status=2)
    assert not (tmp_path / "deep").exists() and not (source / "scratch").exists()
    assert os.listdir(scratch) == ["theirs"]


def test_a_full_disk_keeps_finished_shards_only(source, tmp_path):
    out = tmp_path / "out"
    full = fault(kind="full", at=3, path="shard-000002.tar")
    assert "keeping 2 finished shards" in run("build", source, out, *SMALL, env=full, status=1).stderr
    assert len(kept_shards(out)) == 2


def test_too_little_space_is_reported_before_packing(source, tmp_path):
    out, tight = tmp_path / "out", fault(free=20_000)
    result = run("build", source, out, env=tight, status=1)
    assert "needs about" in result.stderr and "leaving out" not in result.stderr and not out.exists()
    run("build", source, out, "--skip-space-check", env=tight)


def test_the_scratch_folder_of_a_killed_pack_is_removed(source, tmp_path):
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    write(scratch / "theirs", "x")
    archive = shutil.make_archive(tmp_path / "source", "gztar", source)
    kill_at("shard-000002.tar", "build", archive, out, *SMALL, "--scratch", scratch)
    assert "keeping 2 finished shards" in run("build", archive, out, *SMALL).stderr
    assert os.listdir(scratch) == ["theirs"]
    assert_as_if_uninterrupted(archive, out, *SMALL)


def test_two_packers_do_not_mix(source, tmp_path):
    out = tmp_path / "out"
    with paused_at("shard-000001.tar", "build", source, out, *SMALL):
        for other in (("--overwrite", "--seed", 1), ("--part", "0/2")):
            assert "another pack is writing" in run("build", source, out, *other, status=1).stderr
    assert_as_if_uninterrupted(source, out, *SMALL)


def test_overwriting_keeps_the_old_dataset_until_the_new_is_complete(source, tmp_path):
    out = tmp_path / "out"
    run("build", tiny_source(tmp_path / "old", 5), out)
    before = samples(out)
    assert "--overwrite" in run("build", source, out, status=1).stderr
    with paused_at("outgoing", "build", source, out, *SMALL, "--overwrite"):
        run("verify", out)
        assert samples(out) == before
    assert_as_if_uninterrupted(source, out, *SMALL)


def test_overwriting_deletes_only_our_files(source, tmp_path):
    out = tmp_path / "out"
    tiny_source(tmp_path / "old" / "train", 4, damaged=[1])
    tiny_source(tmp_path / "old" / "val", 2)
    run("build", tmp_path / "old", out)
    theirs = ["notes.txt", "train/shard-000001.tar.zst", "train/README", "shard-000000.tar", "_info.json"]
    for name in theirs:
        write(out / name, name)
    run("build", source, out, "--overwrite")
    ours = ["manifest.json", "shard-000000.idx", "shard-000000.seek", "shard-000000.tar.zst", "skipped.jsonl"]
    assert sorted(snapshot(out)) == sorted([*theirs, *ours, "train"])
    assert all((out / name).read_text() == name for name in theirs)


@pytest.mark.parametrize(
    "name", ["manifest.json", "shard-000002.tar.zst", "shard-000000.idx", "skipped.jsonl"]
)
def test_somebody_elses_file_is_never_replaced(source, tmp_path, name):
    out = tmp_path / "out"
    write(out / name, "{}")
    before = snapshot(out)
    assert f"{name} is in the way" in run("build", source, out, *SMALL, "--overwrite", status=1).stderr
    assert snapshot(out) == before


def test_overwriting_clears_a_dataset_whose_manifest_is_damaged(source, tmp_path):
    out = tmp_path / "out"
    run("build", source, out, *SMALL, "--compress", "none")
    write(out / "manifest.json", "")
    run("build", source, out, "--overwrite")
    assert_as_if_uninterrupted(source, out)


def test_a_changed_source_is_not_taken_for_the_pack_that_was_being_put_in_place(source, tmp_path):
    out = tmp_path / "out"
    kill_at("manifest.json", "build", source, out, "--overwrite")
    write(source / "a" / "0.jpg", image_bytes("changed"))
    run("build", source, out, "--overwrite")
    assert_as_if_uninterrupted(source, out)


def test_timm_info_lists_every_split_under_timms_names(tmp_path):
    out = tmp_path / "out"
    tiny_source(tmp_path / "source" / "train", 20)
    tiny_source(tmp_path / "source" / "val", 4)
    run("build", tmp_path / "source", out, *SMALL)
    run("build", tiny_source(tmp_path / "more", 3, classes="c"), out / "train", "--append")
    run("build", tiny_source(tmp_path / "other", 30), out / "val", "--overwrite", *SMALL)

    def entry(name, split, prefix):
        shards = summary(out / split)["shards"]
        lengths = [shard["samples"] for shard in shards]
        files = [prefix + shard["name"] for shard in shards]
        return {"name": name, "num_samples": sum(lengths), "filenames": files, "shard_lengths": lengths}

    names = {"train": "train", "val": "val", "validation": "val"}
    in_root = json.loads((out / "_info.json").read_text())["splits"]
    assert in_root == {name: entry(name, split, f"{split}/") for name, split in names.items()}
    assert [in_root[name]["num_samples"] for name in names] == [23, 30, 30]
    assert json.loads((out / "train" / "_info.json").read_text())["splits"] == {
        "train": entry("train", "train", "")
    }
