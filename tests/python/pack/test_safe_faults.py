"""A fault at every write, sync, rename and removal: complete or absent, and the same bytes in the end."""

import pytest
from fault_support import fail_at_every_step, tiny_source
from support import run, summary

SMALL = ("--shard-size", "4500")
each_fault = pytest.mark.parametrize("kind", ["kill", "once"])


def with_splits(root, **options):
    tiny_source(root / "train", 3, **options)
    tiny_source(root / "val", 2, **options)
    return root


@pytest.mark.parametrize("kind", ["kill", "once", "full"])
def test_fresh_pack(tmp_path, kind):
    source, out = tiny_source(tmp_path / "source", 7, damaged=(1, 4)), tmp_path / "out"
    fail_at_every_step(out, ["build", source, out, *SMALL], kind)
    assert len(summary(out)["shards"]) == 3
    assert len((out / "skipped.jsonl").read_text().splitlines()) == 2


@each_fault
def test_pack_with_splits(tmp_path, kind):
    source, out = with_splits(tmp_path / "source"), tmp_path / "out"
    fail_at_every_step(out, ["build", source, out, "--compress", "none"], kind)


@pytest.mark.parametrize("old_has_splits", [False, True])
@each_fault
def test_overwrite(tmp_path, kind, old_has_splits):
    old, out = tmp_path / "old", tmp_path / "out"
    if old_has_splits:
        with_splits(old, seed=1)
        new = with_splits(tmp_path / "new")
    else:
        tiny_source(old, 6, seed=1, damaged=[2])
        new = tiny_source(tmp_path / "new", 2)
    run("build", old, out, *SMALL)
    fail_at_every_step(out, ["build", new, out, "--overwrite"], kind)


@each_fault
def test_append(tmp_path, kind):
    out = tmp_path / "out"
    run("build", tiny_source(tmp_path / "old", 3, damaged=[1]), out)
    new = tiny_source(tmp_path / "new", 4, classes="cd", damaged=[3])
    fail_at_every_step(out, ["build", new, out, "--append", *SMALL], kind, old_must_stay=True)
    assert summary(out)["samples"] == 5


@each_fault
def test_append_to_one_of_two_splits(tmp_path, kind):
    out = tmp_path / "out"
    run("build", with_splits(tmp_path / "old"), out)
    new = tiny_source(tmp_path / "new", 2, classes="c")
    fail_at_every_step(out, ["build", new, out / "train", "--append"], kind, old_must_stay=True)
    assert summary(out / "val")["classes"] == ["a", "b", "c"]


@each_fault
def test_merge(tmp_path, kind):
    source, out = tiny_source(tmp_path / "source", 7, damaged=[2]), tmp_path / "out"
    for part in range(2):
        run("build", source, out, "--part", f"{part}/2")
    fail_at_every_step(out, ["merge", out], kind)


@each_fault
def test_index(tmp_path, kind):
    packed, out = tmp_path / "packed", tmp_path / "out"
    run("build", tiny_source(tmp_path / "source", 4), packed, *SMALL)
    fail_at_every_step(out, ["index", *sorted(packed.glob("*.zst")), "-o", out, "--threads", 1], kind)
