"""`build` takes datasets as its sources, and warns of or refuses the ways to spoil one."""

import shutil

import pytest
from edit_support import change, packed, selected, values_of
from fault_support import kill_at, snapshot, tiny_source
from source_support import classes_of, contents, labels_of, make, shards_of
from support import image_bytes, run, samples, summary, tree_digest, write

import shardpack


@pytest.fixture
def out(tmp_path):
    return packed(tmp_path)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["a/1.jpg", "a/2.png", "b/\udcff.jpg"], []),
        (["1.jpg", "1.txt", "1.json", "1.cls", "2.jpg", "2.txt"], []),
        (["images/1.jpg", "masks/1.png"], []),
        (["walk/x/1.jpg", "walk/x/2.jpg", "run/y/1.jpg"], ["--layout", "clips"]),
        (["train/a/1.jpg", "train/b/2.jpg", "val/b/1.jpg"], []),
        (["a/1.jpg", "b/2.jpg"], ["--short-side", 6]),
    ],
)
def test_a_repack_gives_what_packing_the_files_gives(tmp_path, names, options):
    source = make(tmp_path / "source", *names)
    if "1.cls" in names:
        write(source / "1.cls", "3")
    if "masks/1.png" in names:
        write(source / "masks/1.png", image_bytes(0, (12, 10), "PNG", "L"))
    run("build", source, tmp_path / "first", *options)
    run("build", source, tmp_path / "direct", "--seed", 5, *options)
    run("build", tmp_path / "first", tmp_path / "repacked", "--seed", 5)
    assert shards_of(tmp_path / "repacked") == shards_of(tmp_path / "direct")
    assert snapshot(tmp_path / "repacked") == snapshot(tmp_path / "direct")


def test_a_join_keeps_paths_columns_and_the_first_labels(out, tmp_path):
    change("annotate", out, "path,n\na/0.jpg,1\nb/1.jpg,2\n")
    change("remove", out, "b/1.jpg")
    run("build", make(tmp_path / "more", "0/x.jpg", "b/y.jpg"), tmp_path / "other")
    change("annotate", tmp_path / "other", "path,N,more\nx.jpg,0.5,1\n")
    said = []
    shardpack.build([out, tmp_path / "other"], tmp_path / "joined", log=said.append)
    assert any("lacks 1 column (more)" in line for line in said)
    assert labels_of(tmp_path / "joined") == labels_of(out) | {"0/x.jpg": 2, "b/y.jpg": 1}
    assert values_of(tmp_path / "joined", "n") == {"a/0.jpg": 1, "0/x.jpg": 0.5}
    assert "share 29 paths" in run("build", out, tmp_path / "joined", tmp_path / "twice").stderr
    change("annotate", tmp_path / "other", "path,n\nx.jpg,high\n", "--overwrite")
    assert "the type text" in run("build", out, tmp_path / "other", tmp_path / "mixed", status=1).stderr


def test_a_split_is_not_repacked_over_its_own_dataset(tmp_path):
    run("build", make(tmp_path / "source", "train/a/1.jpg", "val/a/2.jpg"), out := tmp_path / "out")
    assert "would delete the source" in run("build", out / "train", out, "--overwrite", status=2).stderr


def test_a_repack_resumes_and_never_changes_its_source(out, tmp_path):
    change("annotate", out, "path,n\na/0.jpg,1\n")
    before, new = snapshot(out), tmp_path / "new"
    assert "never changed" in run("build", out, out, "--overwrite", status=2).stderr
    command = ("build", out, new, "--seed", 1, "--shard-size", "20kB")
    kill_at("shard-000002.tar", *command)
    assert "keeping 2 finished shards" in run(*command).stderr
    assert labels_of(new) == labels_of(out) and samples(new) != samples(out)
    assert values_of(new, "n") == {"a/0.jpg": 1} and snapshot(out) == before


def test_a_damaged_source_stops_a_repack(out, tmp_path):
    shard = out / "shard-000001.tar.zst"
    shard.write_bytes(shard.read_bytes()[::-1])
    result = run("build", out, tmp_path / "new", status=1, env={"SHARDPACK_TIMEOUT": "3"})
    assert shard.name in result.stderr and not (tmp_path / "new/manifest.json").exists()


def test_an_overwrite_after_an_append_keeps_the_labels(out, tmp_path):
    run("build", make(tmp_path / "source", "0/x.jpg"), out, "--append")
    before = labels_of(out)
    run("build", tmp_path / "source", out, "--overwrite")
    assert labels_of(out) == before and before["0/x.jpg"] == 2
    shutil.rmtree(tmp_path / "source/a")
    assert "will not fit" in run("build", tmp_path / "source", out, "--overwrite").stderr


def test_an_overwrite_says_which_corrections_it_loses(out, tmp_path):
    change("annotate", out, "path,score\na/0.jpg,1\n")
    change("remove", out, "b/1.jpg")
    assert "would bring back" in run("build", tmp_path / "source", out, "--overwrite", status=1).stderr
    (tmp_path / "source/b/1.jpg").unlink()
    said = run("build", tmp_path / "source", out, "--overwrite").stderr
    assert "the removal of 1 sample" in said and "the columns score" in said


def test_a_few_labels_neither_replace_a_dataset_nor_pass_unseen(out, tmp_path):
    before, few = snapshot(out), ("--labels", write(tmp_path / "few.csv", "a/0.jpg,b\nb/1.jpg,b\n"))
    assert "shardpack relabel" in run("build", tmp_path / "source", out, "--overwrite", *few, status=1).stderr
    said = run("build", tmp_path / "source", out, "--append", *few).stderr
    assert "another label" in said and "1 sample (a/0.jpg)" in said and snapshot(out) == before
    run("build", tmp_path / "source", out, "--overwrite", *few, "--unlabelled", "skip")
    assert classes_of(out) == {"a/0.jpg": "b", "b/1.jpg": "b"}


def test_a_moved_file_that_is_appended_is_reported(out, tmp_path):
    (tmp_path / "source/a/0.jpg").rename(tmp_path / "source/b/0.jpg")
    assert "b/0.jpg, which it has as a/0.jpg" in run("build", tmp_path / "source", out, "--append").stderr


def test_swapped_arguments_write_nothing(out, tmp_path):
    before = snapshot(tmp_path)
    assert "the source comes first" in run("build", out, tmp_path / "source", status=2).stderr
    assert snapshot(tmp_path) == before


def test_a_dataset_beside_other_sources_is_not_taken_in_silence(out, tmp_path):
    more = tiny_source(tmp_path / "more", 2, "c")
    assert "loses its paths" in run("build", out, more, tmp_path / "new", status=None).stderr
    assert "must be a dataset" in run("build", more, tmp_path / "few", "--where", "n>1", status=2).stderr


def test_extract_and_a_repack_follow_the_corrections(out, tmp_path):
    change("relabel", out, "a/0.jpg,b\n")
    change("remove", out, "b/1.jpg")
    assert "another class: a/0.jpg" in run("extract", out, tmp_path / "files").stderr
    assert set(tree_digest(tmp_path / "files")) == selected(out)
    run("build", out, tmp_path / "new", "--compress", "none")
    assert contents(tmp_path / "new")["a/0.jpg"]["cls"] == b"1"
    assert (summary(tmp_path / "new")["samples"], summary(tmp_path / "new")["removed"]) == (29, 0)


def test_a_repack_shrinks_the_splits_that_packing_the_files_shrinks(tmp_path):
    source = make(tmp_path / "s", "train_a/cat/0.jpg", "train_b/cat/0.jpg", "val/cat/1.jpg")
    run("build", source, tmp_path / "whole", "--files", "{split}/{class}/{key}.jpg")
    run("build", tmp_path / "whole", tmp_path / "small", "--short-side", 8)
    assert [summary(tmp_path / "small" / name)["short_side"] for name in ("train_a", "val")] == [8, 0]
