"""What the tests of Lightning, Accelerate and the Trainer share, with the programs that they launch."""

import json
import os
from collections import defaultdict
from pathlib import Path

import shardpack
from shardpack import outputs, recipes

TRAIN, VAL, CLASSES, BATCH, EPOCHS, SIDE = 203, 61, 7, 16, 3, 8
WANTED = {"pixel_values": outputs.Image(), "labels": outputs.Label(), "ids": outputs.Id()}


def pack_splits(folder):
    from support import image_bytes, run, write

    for split, count in (("train", TRAIN), ("val", VAL)):
        for number in range(count):
            write(
                folder / f"source/{split}/class{number % CLASSES}/{number}.jpg",
                image_bytes(f"{split}{number}"),
            )
    run("build", folder / "source", folder / "data", "--shard-size", "100kB")
    return folder


def train_loader(**options):
    settings = {"recipe": recipes.train(SIDE), "outputs": WANTED, "last": "exact", "order": 2}
    return shardpack.Loader(shardpack.Dataset("data/train"), BATCH, **settings | options)


def val_loader(batch_size=BATCH, **options):
    settings = {"recipe": recipes.eval(SIDE), "outputs": WANTED, "distributed": True}
    return shardpack.Loader(shardpack.Dataset("data/val"), batch_size, **settings | options)


def note(run, kind, rank, **facts):
    with open(f"{run}.{kind}.{rank}.jsonl", "a") as file:
        print(json.dumps(facts), file=file)


def notes(folder, run, kind):
    """For each rank, what it noted."""
    files = sorted(Path(folder).glob(f"{run}.{kind}.*.jsonl"))
    assert files, f"no {kind} of {run} in {os.listdir(folder)}"
    return [[json.loads(line) for line in file.read_text().splitlines()] for file in files]


def trained(folder, *runs):
    """The ids of each epoch, over runs that are given as a name and the batches that its checkpoint holds."""
    epochs = defaultdict(list)
    for run, batches in runs:
        for steps in notes(folder, run, "train"):
            for step in steps[:batches]:
                epochs[step["epoch"]] += step["ids"]
    return dict(epochs)


def assert_whole_epochs(epochs):
    assert list(epochs) == list(range(EPOCHS))
    assert [sorted(ids) for ids in epochs.values()] == [list(range(TRAIN))] * EPOCHS
    assert len({tuple(ids) for ids in epochs.values()}) == EPOCHS


def assert_same_rest(folder, whole, resumed, batches):
    assert notes(folder, resumed, "train") == [steps[batches:] for steps in notes(folder, whole, "train")]
