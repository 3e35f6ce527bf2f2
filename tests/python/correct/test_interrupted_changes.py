"""A fault at any write, sync, rename or removal of a change leaves the old or the new dataset, whole."""

import itertools
import shutil
import signal

import pytest
from edit_support import change
from fault_support import fault, snapshot, tiny_source
from source_support import tar_bytes
from support import STRIDE, image_bytes, json_lines, run, write

CHANGES = {
    "annotate": ("path,n\na/0.jpg,5\nb/3.jpg,6\n",),
    "relabel": ("a/0.jpg,b\nb/1.jpg,new\nb/3.jpg,a\n",),
    "remove": ("a/0.jpg\nb/1.jpg\nb/3.jpg\n",),
    "split": (None, "--val", 0.5),
}


def view(dataset):
    """What a user sees of a dataset, which must be whole."""
    run("verify", dataset)
    (facts,) = json_lines("ls", dataset, "--json")
    del facts["shards"]  # Their files lie elsewhere for a moment.
    names = ",".join(["content_hash", *(column["name"] for column in facts["columns"])])
    rows = json_lines("ls", dataset, "--samples", "--json", "--columns", names)
    return facts, [row | {"shard": None} for row in rows]


def interrupt_at_every_step(folder, datasets, command, kind):
    start = shutil.copytree(folder, folder.with_name("start"))
    old = list(map(view, datasets))
    run(*command)
    new, expected, seen = list(map(view, datasets)), snapshot(folder), set()
    assert old != new
    for step in itertools.count(1, STRIDE):
        shutil.rmtree(folder)
        shutil.copytree(start, folder)
        result = run(*command, env=fault(kind=kind, at=step), status=None)
        if "fault: " not in result.stderr:
            break
        where = f"step {step}: {result.stderr}"
        assert kind != "kill" or result.returncode == -signal.SIGKILL, where
        now = list(map(view, datasets))
        assert all(each in pair for each, *pair in zip(now, old, new, strict=True)), where
        assert result.returncode != 0 or now == new, where
        seen.add(now == new)
        run(*command)
        assert snapshot(folder) == expected, where
    assert seen == {False, True}


@pytest.mark.parametrize("kind", ["kill", "once"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change(tmp_path, name, kind):
    out, (text, *options) = tmp_path / "data/out", CHANGES[name]
    run("build", tiny_source(tmp_path / "source", 4), out, "--shard-size", "4500")
    change("annotate", out, "path,n\na/0.jpg,1\na/2.jpg,2\n")
    table = [write(tmp_path / "table", text)] if text else []
    interrupt_at_every_step(out, [out], [name, out, *table, *options], kind)


def test_a_change_of_two_splits(tmp_path):
    out = tmp_path / "out"
    for split in ("train", "val"):
        tiny_source(tmp_path / "source" / split, 2)
    run("build", tmp_path / "source", out)
    table = write(tmp_path / "table", "train/a/0.jpg,new\nval/b/1.jpg,new\n")
    interrupt_at_every_step(out, [out / "train", out / "val"], ["relabel", out, table], "kill")


def test_a_change_of_an_adopted_tar(tmp_path):
    folder = tmp_path / "data"
    tar = write(folder / "tars/0.tar", tar_bytes({f"{n}.jpg": image_bytes(n) for n in range(3)}))
    run("index", tar, "-o", folder / "out")
    command = ["remove", folder / "out", write(tmp_path / "list", "1\n")]
    interrupt_at_every_step(folder, [folder / "out"], command, "kill")
