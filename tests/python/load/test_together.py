"""Seeded combinations of features. Each delivers what a plain list says, or is refused when it is made."""

import itertools
import json
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from edit_support import change
from servers import Nginx, isolate
from shape_support import quiet_loader, random_coco
from support import run, write

from shardpack import Dataset, InvalidArgumentError, Source, outputs, recipes

RECIPES = {
    "none": None,
    "train": recipes.train(16),
    "timm": recipes.timm(16, auto_augment="rand-m9"),
    "buckets": recipes.buckets(32, 8, hflip=0.5),
    "padded": recipes.detr([24, 32], 48),
}
FEATURES = {
    "recipe": list(RECIPES),
    "outputs": [False, True],
    "filtered": [False, True],
    "removed": [False, True],
    "mixed": [False, True],
    "repeat": [1, 2],
    "order": [1, 2],
    "shuffle": [False, True],
    "last": ["exact", "drop", "pad"],
    "decode": ["cpu", "cuda-on-host"],
    "http": [False, True],
    "cache": [False, True],
    "partitioned": [False, True],
}
SEEDS = range(71)
COUNT, THRESHOLD, EPOCH = 48, 0.3, 3


def draw_case(seed):
    r = random.Random(seed)
    case = SimpleNamespace(**{name: r.choice(choices) for name, choices in FEATURES.items()})
    case.seed, case.window, case.share_before_resume = seed, r.choice([0, 5, 16]), r.random()
    case.jobs = [(world_size, r.choice([2, 4])) for world_size in r.sample([1, 2, 3], 2)]
    return case


def reason_to_refuse(case):
    if case.decode != "cpu" and case.recipe == "none":
        return "decode.*recipe"
    if case.recipe == "buckets" and case.partitioned:
        return "buckets.*partitions|partitions.*buckets"
    return None


def pack(folder, name, removed):
    """Returns what each sample holds, by id, with None for a removed one."""
    source, r = folder / "sources" / name, random.Random(name)
    coco = random_coco(source, COUNT, seed=name, sides=(40, 72))
    rows = {
        image["file_name"]: SimpleNamespace(
            path=image["file_name"],
            caption=f"{name} {image['id']}",
            label=r.choice(["cat", "dog", name]),
            score=r.randrange(64) / 64,
            image_id=image["id"],
            categories=Counter(
                box["category_id"] for box in coco["annotations"] if box["image_id"] == image["id"]
            ),
            size=[image["height"], image["width"]],
        )
        for image in coco["images"]
    }
    for row in rows.values():
        write((source / "images" / row.path).with_suffix(".txt"), row.caption)
    out = folder / "root" / name
    run("build", source / "images", out, "--boxes", source / "boxes.json", "--shard-size", "40kB")
    for command, column in (("relabel", "label"), ("annotate", "score")):
        lines = (f"{row.path},{getattr(row, column)}\n" for row in rows.values())
        change(command, out, f"path,{column}\n" + "".join(lines))
    by_id = [rows[path] for path in map(Dataset(out).source_path, range(COUNT))]
    gone = r.sample(by_id, removed)
    if gone:
        change("remove", out, "\n".join(row.path for row in gone))
    return [None if row in gone else row for row in by_id]


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Three datasets, in a folder and on a server."""
    server = Nginx(tmp_path_factory.mktemp("together"))
    rows = {name: pack(server.folder, name, gone) for name, gone in [("whole", 0), ("cut", 9), ("other", 4)]}
    with server.run():
        yield SimpleNamespace(server=server, rows=rows)


class Trial:
    def __init__(self, case, shelf, cache):
        self.case, self.server, self.cache = case, shelf.server, cache
        self.names = ["cut" if case.removed else "whole", *["other"] * case.mixed]
        self.rows = [shelf.rows[name] for name in self.names]

    def expected(self):
        return Counter(
            {
                (source, sample_id): self.case.repeat if source == 0 else 1
                for source, rows in enumerate(self.rows)
                for sample_id, row in enumerate(rows)
                if row and (row.score > THRESHOLD or not self.case.filtered)
            }
        )

    def wanted(self):
        wanted = {"text": outputs.Text("txt"), "path": outputs.Path(), "score": outputs.Column("score")}
        if self.case.recipe != "none":
            wanted |= {"image": outputs.Image(), "size": outputs.OriginalSize(), "objects": outputs.Objects()}
        return wanted

    def loader(self, batch_size, http=False, cache=False, **options):
        case, root = self.case, self.server.http if http else self.server.root
        sources = [
            Source(
                Dataset(f"{root}/{name}", **{"cache_folder": self.cache} if cache else {}),
                where=[f"score>{THRESHOLD}"] if case.filtered else None,
                repeat=case.repeat if name != "other" else 1,
            )
            for name in self.names
        ]
        wanted, recipe = self.wanted() if case.outputs else None, RECIPES[case.recipe]
        loader = quiet_loader(sources, batch_size, recipe, wanted, seed=case.seed, **options)
        loader.set_epoch(EPOCH)
        return loader

    def ranks(self, world_size, batch_size, **changes):
        names = ("http", "cache", "order", "shuffle", "last", "decode")
        shared = {name: getattr(self.case, name) for name in names}
        shared |= {
            "shuffle_window": self.case.window,
            "partitions": 2 * world_size * self.case.partitioned,
        } | changes
        return [
            self.loader(batch_size, rank=rank, world_size=world_size, **shared) for rank in range(world_size)
        ]

    def deliveries(self, loader, batch):
        """Checks each row against the list, and gives what the random draws decide."""
        info = loader.batch
        for n in range(info.valid):
            key = int(info.source_indices[n]), int(info.ids[n])
            row, image, boxes = self.rows[key[0]][key[1]], None, None
            assert loader.classes[info.labels[n]] == row.label
            if not self.case.outputs and self.case.recipe == "none":
                assert batch[0][n].text("txt") == row.caption
            elif not self.case.outputs:
                image = batch[0][n]
            else:
                assert [batch[name][n] for name in ("text", "path", "score")] == [
                    row.caption,
                    row.path,
                    row.score,
                ]
                if "image" in batch:
                    assert (batch["size"][n].tolist(), batch["objects"][n]["image_id"]) == (
                        row.size,
                        row.image_id,
                    )
                    assert (
                        self.case.mixed or Counter(batch["objects"][n]["labels"].tolist()) <= row.categories
                    )
                    image, boxes = batch["image"][n], batch["objects"][n]["boxes"].tolist()
            yield SimpleNamespace(key=key, seed=int(info.seeds[n]), image=image, boxes=boxes)

    def steps(self, ranks, count=None):
        """The deliveries of that many steps, or of all. No rank may end before another."""
        for batches in itertools.islice(zip(*ranks, strict=True), count):
            for loader, batch in zip(ranks, batches, strict=True):
                full = {"drop": loader.batch.valid, "pad": loader.batch.size}.get(self.case.last)
                assert full in (None, loader.batch_size) and (full or loader.batch.valid == loader.batch.size)
                yield from self.deliveries(loader, batch)


@pytest.mark.parametrize("seed", SEEDS)
def test_features_work_together_or_are_refused_at_once(shelf, tmp_path, monkeypatch, seed):
    isolate(monkeypatch, tmp_path)
    case = draw_case(seed)
    print(case)
    trial = Trial(case, shelf, tmp_path / "cache")
    if reason := reason_to_refuse(case):
        with pytest.raises(InvalidArgumentError, match=reason):
            trial.ranks(*case.jobs[0])
        return

    before, after = (trial.ranks(*job) for job in case.jobs)
    got = list(trial.steps(before, int(case.share_before_resume * len(before[0]))))
    state = before[0].state_dict()
    assert all(loader.state_dict() == state for loader in before)
    for loader in after:
        loader.load_state_dict(state)
    got += trial.steps(after)

    expected, counts = trial.expected(), Counter(each.key for each in got)
    if case.last == "drop":
        shapes = len({each.image.shape for each in got}) + 4 if case.recipe == "buckets" else 1
        world_size, batch_size = case.jobs[1]
        assert counts <= expected and (expected - counts).total() < (world_size + shapes - 1) * batch_size
    else:
        assert counts == expected

    # One rank with batches of one, which pad nothing, decodes from the folder on the CPU.
    plain = trial.loader(1, last="exact", shuffle=False)
    alone = {each.seed: each for batch in plain for each in trial.deliveries(plain, batch)}
    assert len({each.seed for each in got}) == len(got)
    for each in got:
        twin = alone[each.seed]
        assert (each.key, each.boxes) == (twin.key, twin.boxes)
        if twin.image is not None:
            assert np.array_equal(each.image[:, : twin.image.shape[1], : twin.image.shape[2]], twin.image)

    stats = [loader.stats for loader in before + after]
    if case.decode != "cpu" and case.recipe == "train":
        assert sum(each.fallback_samples for each in stats) < sum(each.decoded_samples for each in stats) / 2
    assert not case.cache or any(trial.cache.rglob("*.shard"))

    # The options of the order change it, and the others do not.
    def order_with(**changes):
        loader = trial.ranks(*case.jobs[0], **changes)[0]
        return [loader.batch.seeds.tolist() for _ in itertools.islice(loader, 4)]

    usual = order_with()
    assert usual == order_with(http=False, cache=False, decode="cpu") != order_with(shuffle=not case.shuffle)
    assert json.loads(state["position"])["version"] == case.order


def test_the_seeds_run_every_pair_of_features_that_is_not_refused():
    cases = [vars(case) for case in map(draw_case, SEEDS) if not reason_to_refuse(case)]
    untried = {
        (first, second, *pair)
        for first, second in itertools.combinations(FEATURES, 2)
        for pair in itertools.product(FEATURES[first], FEATURES[second])
        if not any((case[first], case[second]) == pair for case in cases)
    }
    assert untried == {
        ("recipe", "decode", "none", "cuda-on-host"),
        ("recipe", "partitioned", "buckets", True),
    }
