"""Which samples each rank gets at each step with aspect buckets."""

import json
import random
from collections import Counter
from itertools import islice

import pytest
import spec_buckets
import spec_order
import spec_reader
from shape_support import pack_shapes, quiet_loader
from support import json_lines, run, write

from shardpack import Dataset, InvalidArgumentError, MismatchError, Source, recipes

RECIPE = recipes.buckets(8, 2)
SHAPES = spec_buckets.grid(8, 2)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Common, rare and very rare proportions, in several shards."""
    counts = {(12, 16): 170, (16, 12): 60, (12, 12): 35, (8, 24): 9, (30, 8): 3, (8, 32): 1}
    shapes = [shape for shape, count in counts.items() for _ in range(count)]
    return pack_shapes(tmp_path_factory.mktemp("shapes"), shapes, "--shard-size", "40kB")


def buckets_of(dataset):
    sizes = zip(dataset.column("image_height").tolist(), dataset.column("image_width").tolist(), strict=True)
    return [spec_buckets.bucket_of(size, SHAPES) for size in sizes]


def take(source, ranks, batch_size, epoch=0, state=None, count=None, **options):
    """For each step, each rank's (shape, ids), and then the state."""
    columns, states = [], []
    for rank in range(ranks):
        with quiet_loader(source, batch_size, RECIPE, rank=rank, world_size=ranks, **options) as loader:
            loader.set_epoch(epoch) if state is None else loader.load_state_dict(state)
            length = len(loader)
            rows = ((images.shape[2:], loader.batch) for images, _ in islice(loader, count))
            columns.append([(shape, info.ids[: info.valid].tolist()) for shape, info in rows])
            states.append(loader.state_dict())
            assert state or count is not None or len(columns[-1]) == length
    assert all(each == states[0] for each in states)
    return list(zip(*columns, strict=True)), states[0]


def ids_in(steps):
    return [i for step in steps for _, ids in step for i in ids]


@pytest.mark.parametrize("seed", range(40))
def test_stops_and_resumes_follow_the_specification(dataset, seed):
    r, buckets = random.Random(seed), buckets_of(dataset)
    members = sorted(r.sample(range(len(dataset)), r.choice([5, 30, 120, 278, 278])))
    last = r.choice(["exact", "pad", "drop"] if len(members) > 100 else ["exact", "pad"])
    settings = {
        "seed": seed,
        "shuffle": r.random() < 0.8,
        "last": last,
        "shuffle_window": r.choice([7, 20, 70, 500]),
    }
    order, epoch = r.choice([1, 2]), r.randrange(3)
    described = spec_order.Source.whole(spec_reader.Dataset(dataset.location))
    described.members = [[i for i in ids if i in members] for ids in described.members]
    specified = spec_order.ORDERS[order]([described], **settings)

    stretches, state, delivered = [], None, []
    for stops_left in range(r.randrange(4), -1, -1):
        layout = (
            stretches[-1][:2]
            if stretches and r.random() < 0.3
            else [r.choice([1, 2, 3, 5, 8]), r.choice([1, 2, 4])]
        )
        if not stretches or stretches[-1][:2] != layout:
            stretches.append([*layout, 0])
        expected = spec_buckets.steps(specified, epoch, {(0, i): b for i, b in enumerate(buckets)}, stretches)
        count = r.randrange(1, len(expected)) if stops_left and len(expected) > 1 else None
        steps, state = take(
            Source(dataset, ids=members), *layout, epoch, state, count, order=order, **settings
        )
        assert [[ids for _, ids in step] for step in steps] == [
            [[i for _, i, _ in b] for b in s] for s in expected[:count]
        ]
        assert all(buckets[i] == shape for step in steps for shape, ids in step for i in ids)
        assert last != "drop" or all(len(ids) == layout[1] for step in steps for _, ids in step)
        spec_order.read_state(state["position"])
        delivered += ids_in(steps)
        if count is None:
            break
        stretches[-1][2] += count
    assert len(set(delivered)) == len(delivered)
    assert last == "drop" or sorted(delivered) == members


def test_only_a_bucket_with_fewer_samples_than_ranks_shares_a_step(dataset):
    counts = Counter(buckets_of(dataset))
    steps, _ = take(dataset, 8, 4, last="exact", shuffle_window=14)
    mixed = [step for step in steps if len({shape for shape, _ in step}) > 1]
    assert len(mixed) == 1
    assert {shape for shape, _ in mixed[0]} > {shape for shape, count in counts.items() if count < 8} != set()
    assert all(ids for step in steps for _, ids in step)


def test_dropping_leaves_out_others_each_epoch_and_says_which_never_come(dataset):
    buckets, lines = buckets_of(dataset), []
    left = [
        set(range(len(dataset))) - set(ids_in(take(dataset, 4, 4, epoch, log=lines.append)[0]))
        for epoch in range(8)
    ]
    assert len({frozenset(each) for each in left}) == len(left)
    never = set.intersection(*left)
    assert never == {i for i, bucket in enumerate(buckets) if buckets.count(bucket) < 4} != set()
    assert any(f"never has the {len(never)} whose bucket" in line for line in lines)


def test_plan_tells_what_the_ranks_will_get(dataset):
    flags = [
        "--recipe",
        "buckets",
        "--size",
        8,
        "--bucket-step",
        2,
        "--world-size",
        3,
        "--batch-size",
        4,
        "--epoch",
        1,
    ]
    (plan,) = json_lines("plan", dataset.location, *flags, "--json")
    steps, buckets = take(dataset, 3, 4, 1)[0], buckets_of(dataset)
    left = Counter(buckets) - Counter(buckets[i] for i in ids_in(steps))
    listed = {(each["height"], each["width"]): each for each in plan["buckets"]}
    assert {shape: (each["samples"], each["left_over"]) for shape, each in listed.items()} == {
        shape: (count, left[shape]) for shape, count in Counter(buckets).items()
    }
    assert listed[6, 10]["cropped"] == 0.2 and listed[16, 4]["cropped"] == 1 - 30 / 32
    assert (plan["steps"], plan["mixed_steps"]) == (
        len(steps),
        sum(len({b[0] for b in s}) > 1 for s in steps),
    )
    assert f"{len(listed)} buckets" in run("plan", dataset.location, *flags).stdout


def test_a_weighted_mix_has_the_same_steps_on_all_ranks_and_says_how_many(dataset, small_dataset):
    sources = [Source(dataset, weight=1), Source(Dataset(small_dataset), weight=3)]
    lengths = {len(take(sources, 2, 3, epoch, epoch_samples=200, order=2)[0]) for epoch in range(6)}
    assert len(lengths) > 1


def test_each_sample_is_read_about_once(tmp_path):
    r = random.Random(0)
    dataset = pack_shapes(tmp_path, [r.choice([(200, 300), (300, 200), (250, 250)]) for _ in range(400)])
    read = 0
    for rank in range(4):
        loader = quiet_loader(
            dataset, 4, RECIPE, rank=rank, world_size=4, last="exact", shuffle_window=56, planned_epochs=1
        )
        sum(1 for _ in loader)
        read += loader.stats.origin_bytes
    plain = 0
    for rank in range(4):
        loader = quiet_loader(
            dataset,
            4,
            recipes.train(8),
            rank=rank,
            world_size=4,
            last="exact",
            shuffle_window=56,
            planned_epochs=1,
        )
        sum(1 for _ in loader)
        plain += loader.stats.origin_bytes
    assert read < 1.35 * plain


def test_a_finished_epoch_may_be_followed_by_a_new_selection(tmp_path):
    dataset = pack_shapes(tmp_path, [(8, 8), (8, 16)] * 10)
    middle, end = (take(dataset, 1, 3, count=count, last="exact")[1] for count in (2, None))
    run("remove", dataset.location, write(tmp_path / "list.txt", "3.jpg\n"))
    assert len(ids_in(take(Dataset(dataset.location), 1, 3, state=end, last="exact")[0])) == 19
    with pytest.raises(MismatchError, match="samples were removed"):
        take(Dataset(dataset.location), 1, 3, state=middle, last="exact")
    assert json.loads(end["position"])["steps"] == 8


def test_an_epoch_is_finished_without_appended_samples(tmp_path):
    dataset = pack_shapes(tmp_path, [(8, 8), (8, 16)] * 10)
    whole, (first, state) = take(dataset, 2, 2)[0], take(dataset, 2, 2, count=2)
    more = pack_shapes(tmp_path / "more", [(32, 8)] * 9)
    run("build", more.location, dataset.location, "--append", "--existing", "add")
    assert first + take(Dataset(dataset.location), 2, 2, state=state)[0] == whole


def test_what_would_change_the_order_is_refused(dataset):
    for options, cause in [({"partitions": 2}, "partitions"), ({"augment_repeats": 2}, "repeats")]:
        with pytest.raises(InvalidArgumentError, match=cause):
            quiet_loader(dataset, 4, RECIPE, **options)
    with pytest.raises(InvalidArgumentError, match="no full batch of 200 from one bucket"):
        quiet_loader(dataset, 200, RECIPE)
    loader = quiet_loader(dataset, 4, RECIPE)
    next(iter(loader))
    loader.recipe = recipes.buckets(8, 2, hflip=0.5)
    for other in (recipes.buckets(16, 2), recipes.train(8)):
        with pytest.raises(InvalidArgumentError, match="buckets decide the order"):
            loader.recipe = other
        with pytest.raises(MismatchError, match="or buckets"):
            quiet_loader(dataset, 4, other).load_state_dict(loader.state_dict())
