"""read_buckets.py DATASET RANK RANKS BATCH EPOCH: reads a rank's files in the order of buckets, undecoded.

Prints the ids as JSON.
"""

import json
import sys

from shardpack import Dataset, Loader, outputs, recipes


def main(dataset: str, *numbers: str) -> None:
    rank, ranks, batch, epoch = map(int, numbers)
    loader = Loader(
        Dataset(dataset),
        batch,
        recipe=recipes.buckets(),
        outputs=(outputs.Bytes("jpg"), outputs.Id()),
        tensors="numpy",
        order=2,
        rank=rank,
        world_size=ranks,
        planned_epochs=epoch + 1,
    )
    loader.set_epoch(epoch)
    print(json.dumps([ids.tolist() for _, ids in loader]))


if __name__ == "__main__":
    main(*sys.argv[1:])
