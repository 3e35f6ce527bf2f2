"""Seeded mutations of dataset cards and Parquet files. Each is understood, or refused with a message."""

import contextlib
import copy
import json
import os
import random
import sys
from argparse import Namespace

import pyarrow
import pyarrow.parquet
import pytest
import yaml
from support import image_bytes, run, write

from shardpack._rows.messages import Refusal
from shardpack._rows.roles import choose_roles
from shardpack._rows.splits import Card

RUNS = int(os.environ.get("SHARDPACK_FUZZ_RUNS", 600))
PATHS = ["pets/train-00000-of-00001.parquet", "pets/more/test-0.parquet"]
CARD = {
    "configs": [
        {"config_name": "a", "default": True, "data_dir": "pets"}
        | {"data_files": [{"split": "train", "path": ["train-[0-9]*", "**/t?st*"]}]},
        {"config_name": "b", "data_files": "*.parquet"},
    ],
    "dataset_info": [
        {
            "config_name": "a",
            "features": [{"name": "label", "dtype": {"class_label": {"names": {"0": "cat"}}}}],
        }
    ],
}
FEATURES = {
    "image": {"_type": "Image"},
    "label": {"_type": "ClassLabel", "names": ["cat", "dog"]},
    "tags": {"_type": "List", "feature": {"_type": "ClassLabel", "num_classes": 3}},
    "more": [{"_type": "Image"}],
}
PICTURE = {"bytes": image_bytes(0, (8, 8)), "path": "a.jpg"}
ROWS = pyarrow.table({"image": [PICTURE] * 2, "label": [0, 1], "tags": [[2], []], "more": [[PICTURE], []]})
ODD_VALUES = [None, "", "[z-a]", "**a" * 9, -1, 10**12, 0.5, True, [], {}, ["x"], [[]], {"x": "y"}]


def places(tree):
    """Each container in a tree, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def mutated_tree(tree, r):
    root = [copy.deepcopy(tree)]
    for _ in range(r.randint(1, 3)):
        (container, key), (other, its_key) = r.choices(list(places(root)), k=2)
        container[key] = copy.deepcopy(r.choice([*ODD_VALUES, other[its_key], [container[key]]]))
    return root[0]


def mutated_bytes(data, r):
    at = r.randrange(len(data))
    return data[:at] + r.choice([r.randbytes(1), b"", b"[", b"&a *a", b"\n- "]) + data[at + 1 :]


def accepted_share(attempt):
    accepted = 0
    for seed in range(RUNS):
        print(seed)
        with contextlib.suppress(Refusal):
            attempt(random.Random(seed))
            accepted += 1
    return accepted / RUNS


def read_card(header):
    card = Card(b"---\n" + header + b"\n---\n", "README.md", "")
    assert all(isinstance(name, str) for names in card.class_names().values() for name in names)
    assert all(set(found) <= set(PATHS) for found in card.splits(PATHS).values())


def test_cards():
    def attempt(r):
        header = yaml.safe_dump(mutated_tree(CARD, r)).encode()
        read_card(mutated_bytes(header, r) if r.random() < 0.3 else header)

    assert 0.05 < accepted_share(attempt) < 1


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("configs: " + "[" * 2000, "not a dataset card"),
        ("# " + "x" * 5_000_000, "limit of 4 MiB"),
        ("configs: [{data_files: '**a**a**a**a**a**a'}]", "limit of 5"),
    ],
    ids=["deep", "long", "stars"],
)
def test_cards_past_a_limit(header, cause):
    with pytest.raises(Refusal) as refusal:
        read_card(header.encode())
    assert cause in refusal.value.text


def test_features_in_the_metadata():
    def attempt(r):
        metadata = {"huggingface": json.dumps(mutated_tree({"info": {"features": FEATURES}}, r))}
        request = Namespace(image_column="", label_column="", field=[], column=[])
        roles = choose_roles(
            ROWS.to_batches()[0], ROWS.schema.with_metadata(metadata), {}, request, "a.parquet"
        )
        assert {roles.image, roles.label or "label", *roles.class_names} <= set(ROWS.schema.names)

    assert accepted_share(attempt) > 0.5


@pytest.mark.parametrize("seed", range(RUNS // 200))
def test_damaged_files(tmp_path, seed):
    r, source = random.Random(seed), tmp_path / "a.parquet"
    pyarrow.parquet.write_table(ROWS, source)
    data = bytearray(source.read_bytes())
    for at in r.sample(range(len(data)), 3):
        data[at] = r.randrange(256)
    write(source, bytes(data))
    result = run("build", source, tmp_path / "out", status=None, env={"SHARDPACK_PYTHON": sys.executable})
    assert "Traceback" not in result.stderr
    if result.returncode == 0:
        run("verify", tmp_path / "out")
    else:
        assert result.returncode == 1 and "a.parquet" in result.stderr
