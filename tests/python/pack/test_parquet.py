"""Parquet files as datasets, polars and img2dataset write them, and datasets on the Hub."""

import io
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import PIL.Image
import pyarrow
import pyarrow.parquet
import pytest
from hub_server import TOKEN, Hub
from img2dataset_support import img2dataset
from servers import isolate
from source_support import classes_of, columns_of, contents, make, offers_in, pack, shards_of, splits_of
from support import image_bytes, image_folder, run, summary, write

import shardpack

NAMES = ["zebra", "10", "ant", "2"]  # Not sorted, and some could pass for labels.


@pytest.fixture(autouse=True)
def _own_python(monkeypatch):
    monkeypatch.setenv("SHARDPACK_PYTHON", sys.executable)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hf")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        module = pytest.importorskip("datasets")
    module.disable_progress_bars()
    # Another test may have imported it first.
    module.config.HF_DATASETS_CACHE, module.config.HF_HUB_OFFLINE = tmp_path_factory.mktemp("cache"), True
    return module


def write_pets(datasets, path, count=12, seed="", **options):
    """Row 1 has no image, row 2 no label, and row 3 a PNG without a name."""
    images = [{"bytes": image_bytes(f"{seed}{n}"), "path": f"{n % 5}.jpg"} for n in range(count)]
    images[1], images[3] = None, {"bytes": image_bytes(seed, kind="PNG"), "path": None}
    rows = {"image": images, "label": [-1 if n == 2 else n % 3 for n in range(count)]}
    rows["score"] = [n / 4 for n in range(count)]
    kinds = {
        "image": datasets.Image(),
        "label": datasets.ClassLabel(names=NAMES),
        "score": datasets.Value("float32"),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset.from_dict(rows, datasets.Features(kinds)).to_parquet(path, **options)
    return path


def as_packed(dataset):
    """Each image's bytes with its label, and the names of the classes."""
    found = contents(dataset).values()
    return {each.get("jpg") or each["png"]: int(each.get("cls", -1)) for each in found}, summary(dataset)[
        "classes"
    ]


def as_loaded(datasets, rows):
    rows = rows.cast_column("image", datasets.Image(decode=False))
    return {row["image"]["bytes"]: row["label"] for row in rows if row["image"]}, rows.features["label"].names


@pytest.fixture(scope="module")
def clone(datasets, tmp_path_factory):
    """A Hub dataset with two configs, as `git clone` leaves it."""
    root = tmp_path_factory.mktemp("clone") / "pets"
    for name in ("train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001"):
        write_pets(datasets, root / f"data/{name}.parquet", seed=name)
    write_pets(datasets, root / "small/hard_cases-00000-of-00001.parquet", 5)
    configs = {
        "default": {"train": "data/train-*", "validation": "data/validation-*"},
        "small": {"hard_cases": "small/*"},
    }
    header = [
        {
            "config_name": name,
            "data_files": [{"split": split, "path": path} for split, path in splits.items()],
        }
        for name, splits in configs.items()
    ]
    write(root / "README.md", f"---\nconfigs: {json.dumps(header)}\n---\n# Pets\n")
    return make(root, "banner.png", ".gitattributes")


@pytest.fixture(scope="module")
def packed_clone(clone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHARDPACK_PYTHON", sys.executable)
        pack(clone, clone.parent / "packed")
    return clone.parent / "packed"


@pytest.mark.parametrize("group_rows", [1, 1000])
def test_a_file_gives_what_datasets_loads(tmp_path, datasets, group_rows):
    file = write_pets(datasets, tmp_path / "pets.parquet", batch_size=group_rows)
    assert pyarrow.parquet.read_metadata(file).num_row_groups == (12 if group_rows == 1 else 1)
    assert "pets.parquet:1: its image is null" in pack(file, tmp_path / "out").stderr
    loaded = datasets.load_dataset("parquet", data_files=str(file), split="train")
    assert as_packed(tmp_path / "out") == as_loaded(datasets, loaded)
    assert columns_of(tmp_path / "out", "score")["pets/6/1.jpg"] == (1.5,)
    assert contents(tmp_path / "out")["pets/3"]["meta"]["files"] == {"png": "pets/3.png"}


def test_a_clone_has_the_splits_and_configs_of_its_card(tmp_path, datasets, clone, packed_clone):
    loaded = datasets.load_dataset(str(clone))
    assert {name: as_packed(split) for name, split in splits_of(packed_clone).items()} == {
        "train": as_loaded(datasets, loaded["train"]),
        "val": as_loaded(datasets, loaded["validation"]),
    }
    run(*offers_in(pack(clone, tmp_path / "out", "--config", "tiny", status=2).stderr)[1])
    assert as_packed(tmp_path / "out/hard_cases") == as_loaded(
        datasets, datasets.load_dataset(str(clone), "small")["hard_cases"]
    )


def test_polars_files_give_labels_fields_and_columns(tmp_path, datasets):
    polars = pytest.importorskip("polars")
    images = [image_bytes(n) for n in range(3)]
    mask = image_bytes(0, kind="PNG", mode="L")
    frame = polars.DataFrame(
        {
            "photo": images,
            "annotation": [{"bytes": mask, "path": "m.png"}] * 3,
            "Label": polars.Series(["dog", None, "cat"], dtype=polars.Categorical),
            "tags": [["a", "b"], [], None],
            "embedding": polars.Series([[0.5, 1]] * 3, dtype=polars.Array(polars.Float32, 2)),
            "objects": [{"boxes": [[1, 2]], "name": "ü"}] * 3,
            "sound": [b"\0\1", None, b""],
            "image_width": [1, 2, 3],
        }
    )
    frame.write_parquet(tmp_path / "p.parquet")
    assert "leaving out a column" in pack(tmp_path / "p.parquet", tmp_path / "out").stderr
    loaded = datasets.load_dataset("parquet", data_files=str(tmp_path / "p.parquet"), split="train")
    found = contents(tmp_path / "out")
    assert {each["jpg"]: each["meta"].get("class") for each in found.values()} == dict(
        zip(loaded["photo"], loaded["Label"], strict=True)
    )
    first = found["p/0"]
    assert (first["mask.png"], first["sound.bin"]) == (mask, b"\0\1")
    assert json.loads(first["objects.json"]) == loaded["objects"][0]
    embedding = np.load(io.BytesIO(first["embedding.npy"]))
    assert (embedding.dtype, embedding.tolist()) == (np.float32, [0.5, 1])
    assert columns_of(tmp_path / "out", "tags") == {"p/0": (["a", "b"],), "p/1": ([],), "p/2": (None,)}


def test_images_may_be_given_only_by_path(tmp_path, datasets):
    make(tmp_path, "photos/a.jpg", "elsewhere/b.jpg")
    paths = ["photos/a.jpg", str(tmp_path / "elsewhere/b.jpg"), "gone.jpg"]
    kinds = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=NAMES)})
    rows = {"image": [{"bytes": None, "path": path} for path in paths], "label": [2, 0, 1]}
    pyarrow.parquet.write_table(pyarrow.table(rows, kinds.arrow_schema), tmp_path / "p.parquet")
    assert "gone.jpg names no file" in pack(tmp_path / "p.parquet", tmp_path / "out").stderr
    assert as_packed(tmp_path / "out") == (
        {(tmp_path / paths[0]).read_bytes(): 2, (tmp_path / paths[1]).read_bytes(): 0},
        NAMES,
    )


def test_parts_and_a_resumed_pack_give_the_same_dataset(tmp_path, clone, packed_clone):
    for part in ("1/2", "0/2"):
        pack(clone, tmp_path / "parts", "--part", part)
    run("merge", tmp_path / "parts")
    assert list(classes_of(tmp_path / "parts/train").items()) == list(
        classes_of(packed_clone / "train").items()
    )

    # The null image of the last file to be packed ends the pack, after some shards are finished.
    options = ["--shard-size", "12kB"]
    assert "its image is null" in pack(clone, tmp_path / "out", *options, "--strict", status=1).stderr
    assert "resuming" in pack(clone, tmp_path / "out", *options).stderr
    assert contents(tmp_path / "out/train") == contents(packed_clone / "train")


def test_a_dry_run_counts_rows_and_writes_nothing(tmp_path, clone):
    described = shardpack.build(clone, tmp_path / "out", dry_run=True, log=lambda line: None)
    assert [(split.folder.name, split.samples) for split in described.splits] == [("train", 24), ("val", 12)]
    assert "  classes: zebra, 10, ant, 2" in described.notes
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "content, message",
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"PAR1 and no more", "complete Parquet file"),
        (pyarrow.table({"url": ["https://example.com/a.jpg"]}), "img2dataset"),
    ],
)
def test_a_file_without_images_names_its_cause(tmp_path, content, message):
    file = tmp_path / "p.parquet"
    write(file, content) if isinstance(content, bytes) else pyarrow.parquet.write_table(content, file)
    assert message in pack(file, tmp_path / "out", status=1).stderr


@pytest.mark.parametrize("python", [sys.executable, "/no/python"])
def test_the_command_says_how_to_get_the_package(tmp_path, clone, python):
    result = run(
        "build", clone, tmp_path / "out", env={"SHARDPACK_PYTHON": python, "PYTHONPATH": ""}, status=1
    )
    assert "pip install 'shardpack[parquet]'" in result.stderr


def write_rows(path, features=None, **columns):
    """Two rows, with an image each."""
    table = pyarrow.table({"image": [image_bytes(f"{path}{n}", (40, 30)) for n in range(2)], **columns})
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), path)
    return path


def class_label(*names):
    return {"_type": "ClassLabel", "names": names}


@pytest.mark.parametrize(
    "names, splits, warning",
    [
        (["train-00000-of-00001", "extra-00000-of-00001"], ["extra", "train"], None),
        (["part-00000-of-00002", "part-00001-of-00002"], [""], None),
        (["default/partial-train/0000", "default/hard/0000"], ["hard", "train"], None),
        (["data/train-00000-of-00003"], ["train"], "lacks 2 of the files"),
    ],
)
def test_the_names_of_files_give_the_splits(tmp_path, names, splits, warning):
    for name in names:
        write_rows(tmp_path / f"s/{name}.parquet")
    (tmp_path / "s/loop").symlink_to(tmp_path / "s")
    said = pack(tmp_path / "s", tmp_path / "out").stderr
    assert sorted(splits_of(tmp_path / "out")) == splits
    assert sum(summary(each)["samples"] for each in splits_of(tmp_path / "out").values()) == 2 * len(names)
    assert warning in said if warning else "warning" not in said


def test_class_names_keep_the_labels_of_training(tmp_path):
    features = {
        "label": class_label("crane", "crane", ""),
        "tags": {"_type": "List", "feature": class_label("x", "y")},
    }
    write_rows(tmp_path / "s/train.parquet", features, label=[1, 2], tags=[[1, None, 0], []])
    write_rows(tmp_path / "s/test.parquet", {"label": class_label("ant", "crane")}, label=[0, 1])
    assert "matched by name" in pack(tmp_path / "s", tmp_path / "out").stderr
    assert summary(tmp_path / "out/test")["classes"] == ["crane", "crane (1)", "(2)", "ant"]
    assert columns_of(tmp_path / "out/train", "tags", "tags_name")["train/0"] == ([1, 0], ["y", "", "x"])


def test_shrinking_keeps_the_values_of_a_depth_map(tmp_path):
    PIL.Image.fromarray(np.full((30, 40), 40000, np.uint16)).save(depth := io.BytesIO(), "PNG")
    pack(
        write_rows(tmp_path / "p.parquet", depth=[depth.getvalue()] * 2),
        tmp_path / "out",
        "--short-side",
        "15",
    )
    shrunk = np.asarray(PIL.Image.open(io.BytesIO(contents(tmp_path / "out")["p/0"]["depth.png"])))
    assert np.array_equal(shrunk, np.full((15, 20), 40000))


def test_odd_columns_name_their_cause(tmp_path):
    file = write_rows(tmp_path / "p.parquet", when=pyarrow.array([2**62] * 2, pyarrow.timestamp("ms")))
    said = pack(file, tmp_path / "out", status=1).stderr
    assert "p.parquet" in said and "Traceback" not in said
    file = write_rows(tmp_path / "q.parquet", **{"a b": [b"1"] * 2, "a_b": [b"2"] * 2})
    run(*offers_in(pack(file, tmp_path / "other", status=2).stderr)[0])
    fields = contents(tmp_path / "other")["q/0"]
    assert (fields["a_b.bin"], fields["a_b_2.bin"]) == (b"1", b"2")


def test_an_image_folder_takes_its_metadata(tmp_path):
    source = make(tmp_path / "s", "train/0.jpg", "train/more/0.jpg", "test/0.jpg")
    write(source / "train/metadata.csv", "file_name,label,text\n0.jpg,dog,A dog\nmore/0.jpg,cat,A cat\n")
    write(source / "test/metadata.jsonl", '{"file_name": "0.jpg", "label": "dog", "text": "Asleep"}\n')
    pack(source, tmp_path / "out", "--layout", "flat")
    assert columns_of(tmp_path / "out/train", "class", "text") == {
        "train/0.jpg": ("dog", "A dog"),
        "train/more/0.jpg": ("cat", "A cat"),
    }
    assert columns_of(tmp_path / "out/test", "class", "text") == {"test/0.jpg": ("dog", "Asleep")}


# img2dataset


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """What img2dataset makes of six URLs, of which the third fails, in each of its forms."""
    root = tmp_path_factory.mktemp("img2dataset")
    make(root / "web", *(f"{n}.jpg" for n in range(6) if n != 2))
    captions = {f"{n}.jpg": f"Photo {n}" for n in range(6)}
    img2dataset(root, captions, ["webdataset", "files", "parquet"], shard_samples=3, size=16)
    return root


@pytest.mark.parametrize(
    "command, form",
    [("index", "webdataset"), *(("build", form) for form in ("webdataset", "files", "parquet"))],
)
def test_img2datasets_output_takes_one_command(tmp_path, datasets, downloads, command, form):
    result = run(command, downloads / form, *["-o"] * (command == "index"), tmp_path / "out")
    assert "warning" not in result.stderr
    dataset = shardpack.Dataset(tmp_path / "out", sample_transform=lambda sample: sample)
    columns = zip(dataset.column("caption"), dataset.column("score"), strict=True)
    found = {
        caption: (score, sample.text(), sample.label, sample["jpg"])
        for (caption, score), sample in zip(columns, dataset, strict=True)
    }
    rows = datasets.load_dataset("parquet", data_files=str(downloads / "parquet/*.parquet"), split="train")
    assert found == {
        row["caption"]: (row["score"], row["caption"], -1, row["jpg"]) for row in rows if row["jpg"]
    }
    assert len(found) == 5


# The Hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING_FACE"))]:
        monkeypatch.delenv(name)
    server = Hub()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    yield server
    server.close()


def test_a_gated_and_busy_hub_gives_what_its_clone_does(tmp_path, hub, clone, packed_clone):
    hub.push(clone)
    hub.is_gated = True
    assert "is gated; accept" in pack("hf://datasets/team/pets", tmp_path / "out", status=1).stderr
    write(tmp_path / "hf/token", TOKEN + "\n")
    hub.limited = "revision|cursor=3|validation"
    pack("hf://datasets/team/pets", tmp_path / "out")
    assert shards_of(tmp_path / "out") == shards_of(packed_clone)
    assert len(hub.refused) >= 3
    assert set(hub.tokens_at_store) == {None}


def test_a_revision_and_a_config_choose_the_files(tmp_path, hub, clone):
    hub.push(clone, "refs/pr/7")
    hub.push(image_folder(tmp_path / "folders", 2, 2))
    pack("hf://datasets/team/pets@refs/pr/7", tmp_path / "out", "--config", "small")
    assert summary(tmp_path / "out/hard_cases")["samples"] == 4
    pack("hf://datasets/team/pets", tmp_path / "other")
    assert classes_of(tmp_path / "other") == {
        f"class{k}/{n}.jpg": f"class{k}" for k in (0, 1) for n in (0, 1)
    }
    assert "no such revision" in pack("hf://datasets/team/pets@v9", tmp_path / "no", status=1).stderr
    assert (
        "does not exist, or is private" in pack("hf://datasets/team/cats", tmp_path / "no", status=1).stderr
    )


def test_a_hub_dataset_of_files_gives_only_those_that_were_chosen(tmp_path, hub):
    names = [f"{part}/{name}/{n}.jpg" for part in ("a", "b", "c") for name in ("cat", "dog") for n in "12"]
    source = make(tmp_path / "s", *names, "stats.parquet")
    listed = [{"split": "train", "path": "a/**"}, {"split": "test", "path": "b/**"}]
    write(source / "README.md", f"---\nconfigs: {json.dumps([{'data_files': listed}])}\n---\n")
    hub.push(source)
    pack("hf://datasets/team/pets/c", tmp_path / "c", "--files", "{class}/1.jpg")
    assert classes_of(tmp_path / "c") == {"cat/1.jpg": "cat", "dog/1.jpg": "dog"}
    pack("hf://datasets/team/pets", tmp_path / "out")
    assert {
        name: sorted(classes_of(each).values()) for name, each in splits_of(tmp_path / "out").items()
    } == {name: ["cat", "cat", "dog", "dog"] for name in ("train", "test")}


def test_a_packed_dataset_on_the_hub_stays_at_its_revision(
    tmp_path, hub, packed_clone, small_dataset, monkeypatch
):
    hub.push(packed_clone)
    hub.is_gated, hub.limited = True, "revision|shard-"
    with pytest.raises(shardpack.Error, match="is gated"):
        shardpack.Dataset("hf://datasets/team/pets/train")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    dataset = shardpack.Dataset("hf://datasets/team/pets/train", sample_transform=dict)
    hub.push(small_dataset)
    right = list(shardpack.Dataset(packed_clone / "train", sample_transform=dict))
    assert list(dataset) == list(pickle.loads(pickle.dumps(dataset))) == right
    assert len(shardpack.Dataset("hf://datasets/team/pets")) == 120
    assert set(hub.tokens_at_store) == {None}
    with pytest.raises(shardpack.Error, match="no such revision"):
        shardpack.Dataset("hf://datasets/team/pets@v9")


def test_ranks_open_one_revision_across_a_push(tmp_path, hub, packed_clone, small_dataset):
    pytest.importorskip("torch")
    script = """import sys, shardpack, torch.distributed as dist
dist.init_process_group("gloo", init_method="file://" + sys.argv[1], rank=int(sys.argv[2]), world_size=2)
input()
print(len(shardpack.Dataset("hf://datasets/team/pets")), flush=True)
dist.barrier()"""
    pipes = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "env": {**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
    }
    ranks = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path / "store", rank], **pipes) for rank in "01"
    ]
    lengths = []
    for rank, version in zip(ranks, [small_dataset, packed_clone / "val"], strict=True):
        hub.push(version)
        print(file=rank.stdin, flush=True)
        lengths.append(rank.stdout.readline())
    for rank in ranks:
        rank.communicate(timeout=60)
    assert lengths == ["120\n"] * 2
