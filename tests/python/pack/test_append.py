import json

import pytest
from fault_support import kill_at, snapshot, tiny_source
from support import ids_of, image_bytes, json_lines, run, samples, summary, tree_digest, write

SMALL = ("--shard-size", "20kB")


@pytest.fixture
def source(tmp_path):
    return tiny_source(tmp_path / "source", 30, classes="bd")


@pytest.fixture
def out(source, tmp_path):
    run("build", source, tmp_path / "out", *SMALL)
    return tmp_path / "out"


def paths(dataset):
    return sorted(row["source"] for row in samples(dataset))


def test_old_shards_ids_and_labels_stay_and_new_classes_follow(out, tmp_path):
    rows, files = samples(out), tree_digest(out)
    more = tiny_source(tmp_path / "more", 24, classes="ac")
    write(more / "d" / "x.jpg", image_bytes("x"))
    result = run("build", more, out, "--append", *SMALL)
    assert "appended 25 samples to the 30" in result.stdout and "skewed by class" in result.stderr
    assert summary(out)["classes"] == ["b", "d", "a", "c"]
    after = samples(out)
    assert after[:30] == rows and len(after) == 55
    assert all(row["label"] == "bdac".index(row["source"][0]) for row in after)
    assert {name: digest for name, digest in files.items() if "shard" in name}.items() <= tree_digest(
        out
    ).items()
    run("verify", out)


def test_a_grown_folder_adds_only_its_new_files(source, out):
    tiny_source(source, 200, classes="bd")
    result = run("build", source, out, "--append")
    assert "not packed again" in result.stderr and "skewed" not in result.stderr
    tiny_source(source, 204, classes="bd")
    run("build", source, out, "--append", "--threads", 1)
    assert paths(out) == sorted(tree_digest(source))

    before = snapshot(out)
    assert "appended 0 samples" in run("build", source, out, "--append").stdout
    assert snapshot(out) == before


def test_a_new_folder_with_the_same_names_is_added_once_with_a_warning(out, tmp_path):
    other = tiny_source(tmp_path / "other", 10, classes="bd")
    assert "will repeat" in run("build", other, out, "--append").stderr
    run("build", other, out, "--append")
    assert summary(out)["samples"] == 40


@pytest.mark.parametrize(("choice", "expected"), [("skip", 31), ("add", 61)])
def test_partly_changed_files_need_a_decision(source, out, choice, expected):
    write(source / "b" / "0.jpg", image_bytes("changed"))
    write(source / "b" / "new.jpg", image_bytes("new"))
    before = snapshot(out)
    refusal = run("build", source, out, "--append", status=1).stderr
    assert "b/0.jpg" in refusal and "--existing" in refusal and snapshot(out) == before
    # The second run must recognise the first one's work, or it would add everything again.
    kill_at("manifest.json", "build", source, out, "--append", "--existing", choice)
    run("build", source, out, "--append", "--existing", choice)
    assert summary(out)["samples"] == expected


def test_the_list_of_files_left_out_stays_true(tmp_path):
    source, out = tiny_source(tmp_path / "source", 6, damaged=(0, 1)), tmp_path / "out"
    run("build", source, out)
    run("build", tiny_source(tmp_path / "more", 2, classes="c", damaged=[1]), out, "--append")
    tiny_source(source, 6, damaged=[1])
    run("build", source, out, "--append")
    lines = (out / "skipped.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["source"] for line in lines) == ["b/1.jpg", "c/1.jpg"]
    assert "a/0.jpg" in paths(out)


def test_splits_keep_one_class_list(tmp_path):
    source, out = tmp_path / "source", tmp_path / "out"
    tiny_source(source / "train", 6)
    tiny_source(source / "val", 2)
    run("build", source, out, "--compress", "none")
    tiny_source(source / "train", 3, classes="0")
    tiny_source(source / "test", 2)
    run("build", source, out, "--append")
    found = [summary(out / split) for split in ("train", "val", "test")]
    assert [split["samples"] for split in found] == [9, 2, 2]
    assert all(split["classes"] == ["a", "b", "0"] for split in found)
    assert not list(out.rglob("*.zst"))
    assert run("verify", out).stdout.count("OK") == 3

    before = snapshot(out)
    assert "name the split" in run("build", source / "val", out, "--append", status=2).stderr
    assert "has splits" in run("build", source, out / "val", "--append", status=2).stderr
    assert snapshot(out) == before


def test_an_append_resumes(out, tmp_path):
    more = tiny_source(tmp_path / "more", 40, classes="c")
    kill_at("shard-000002.tar", "build", more, out, "--append", *SMALL)
    assert summary(out)["samples"] == 30
    assert "keeping 2 finished shards" in run("build", more, out, "--append", *SMALL).stderr
    assert len(set(paths(out))) == summary(out)["samples"] == 70


def test_a_state_saved_before_an_append_finishes_its_epoch(out, tmp_path):
    state, reading = tmp_path / "state", ("read", out, "--batch-size", 4)
    whole = ids_of(json_lines(*reading))
    first = ids_of(json_lines(*reading, "--stop-after", 3, "--save-state", state))
    run("build", tiny_source(tmp_path / "more", 20, classes="c"), out, "--append", *SMALL)
    assert first + ids_of(json_lines(*reading, "--resume", state)) == whole
    assert sorted(ids_of(json_lines(*reading, "--epoch", 1))) == list(range(50))
