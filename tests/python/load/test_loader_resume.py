"""Saving a Loader's position, and changing its transform, with a recipe and with Python code."""

import io
import random
import time

import numpy as np
import pytest

import shardpack
from shardpack import Dataset, Loader, Mixup, recipes

torch = pytest.importorskip("torch")

TRAIN = recipes.train(16)


def random_corner(image):
    start = random.randrange(20)
    return np.array(image)[start : start + 8, :8]


@pytest.fixture(params=[TRAIN, random_corner], ids=["recipe", "python"])
def make(request, small_dataset):
    def make(batch_size=8, **options):
        dataset = Dataset(small_dataset, request.param)
        return Loader(dataset, batch_size, **{"with_ids": True, "workers": 2, "last": "exact", **options})

    return make


def same(ours, theirs):
    return all(all(map(torch.equal, a, b)) for a, b in zip(ours, theirs, strict=True))


def take(loader, count):
    batches = iter(loader)
    return [next(batches) for _ in range(count)]


def through_a_file(state):
    file = io.BytesIO()
    torch.save({"loader": state}, file)
    file.seek(0)
    return torch.load(file, weights_only=True)["loader"]


def test_a_resume_gives_the_rest_and_the_next_epoch(make):
    whole, states = make(), []
    whole.set_epoch(3)
    batches = []
    for batch in whole:
        batches.append(batch)
        states.append(through_a_file(whole.state_dict()))
        assert (whole.stats.batches, whole.stats.samples) == (len(batches), 8 * len(batches))
    following = list(whole)

    for done, told in [(1, False), (6, True), (14, True)]:
        resumed = make()
        resumed.load_state_dict(states[done - 1])
        if told:
            resumed.sampler.set_epoch(3)
        assert (resumed.epoch, resumed.start_step, len(resumed)) == (3, done, 15)
        assert resumed.state_dict() == states[done - 1]
        rest = [(batch, resumed.batch.step, resumed.start_step) for batch in resumed]
        assert same([batch for batch, *_ in rest], batches[done:])
        assert [steps for _, *steps in rest] == [[step, done] for step in range(done, 15)]
        assert (resumed.epoch, resumed.start_step) == (4, 0)
    assert same(resumed, following)

    resumed.load_state_dict(states[-1])
    assert (resumed.epoch, resumed.start_step) == (4, 0)
    assert same(resumed, following)


def test_set_epoch_keeps_a_restored_position_once_and_for_its_epoch_only(make):
    first, loader = make(), make()
    take(first, 5)
    loader.load_state_dict(first.state_dict())
    loader.set_epoch(1)
    assert loader.start_step == 0 and len(list(loader)) == 15
    loader.load_state_dict(first.state_dict())
    take(loader, 1)
    assert loader.start_step == 0  # Of the next epoch, since that loop was left.
    loader.load_state_dict(first.state_dict())
    for steps in (10, 15):
        loader.set_epoch(0)
        assert len(list(loader)) == steps


def test_a_look_at_a_batch_keeps_the_restored_position(make):
    first, lines = make(), []
    take(first, 5)
    state, loader = first.state_dict(), make(log=lines.append)
    loader.load_state_dict(state)
    looked = take(loader, 2)
    loader.set_epoch(loader.epoch)
    assert (loader.epoch, loader.start_step, loader.state_dict()) == (0, 5, state)
    rest = list(loader)
    assert len(rest) == 10 and same(rest[:2], looked)
    take(loader, 1)
    assert not any("skipped" in line for line in lines)

    loader.load_state_dict(state)
    take(loader, 1)
    take(loader, 1)
    assert loader.batch.epoch == 1 and sum("restored epoch 0 is skipped" in line for line in lines) == 1
    loader.set_epoch(0)
    assert len(list(loader)) == 15


def test_the_state_says_what_comes_next_except_after_a_break(make):
    loader = make()
    batches = iter(loader)
    next(batches)
    loader.set_epoch(7)
    for _ in batches:
        assert (loader.epoch, loader.start_step, loader.state_dict()["epoch"]) == (7, 0, 7)
    take(loader, 2)
    assert (loader.batch.epoch, loader.epoch, loader.start_step, loader.state_dict()["step"]) == (7, 7, 0, 2)
    take(loader, 1)
    assert (loader.batch.epoch, loader.batch.step) == (8, 0)


@pytest.mark.parametrize("epoch", [0, 7])
def test_a_state_saved_after_set_epoch_starts_that_epoch(make, epoch):
    first, loader = make(), make()
    take(first, 5)
    first.set_epoch(epoch)
    loader.load_state_dict(first.state_dict())
    assert (loader.epoch, loader.start_step) == (epoch, 0)
    assert same(loader, first)


def test_a_resume_on_more_ranks_gives_every_sample_once(make):
    before = [make(rank=rank, world_size=2) for rank in range(2)]
    seen = [id for loader in before for *_, ids in take(loader, 3) for id in ids.tolist()]
    assert before[0].state_dict() == before[1].state_dict()
    steps = set()
    for rank in range(3):
        loader = make(5, rank=rank, world_size=3)
        loader.load_state_dict(before[0].state_dict())
        batches = list(loader)
        steps.add(len(batches))
        seen += [id for *_, ids in batches for id in ids.tolist()]
    assert sorted(seen) == list(range(120)) and steps == {5}


def test_a_state_that_does_not_fit_changes_nothing(make):
    loader = make()
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    with pytest.raises(shardpack.MismatchError, match="seed"):
        loader.load_state_dict(make(seed=1).state_dict())
    with pytest.raises(shardpack.DamagedError):
        loader.load_state_dict({**state, "position": state["position"].replace('"epoch":0', '"epoch":1')})
    with pytest.raises(shardpack.InvalidArgumentError, match="no state"):
        loader.load_state_dict({"loader": state})
    assert loader.state_dict() == state and len(list(batches)) == 14


def test_a_batch_lost_to_an_interrupt_is_never_skipped_in_silence(make, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    for done in (2, 14):
        loader = make()
        batches = iter(loader)
        for _ in range(done):
            next(batches)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(shardpack._load.tensors.Tensors, "on_host", interrupt)
            next(batches)
        with pytest.raises(shardpack.Error, match="interrupted"):
            next(batches)
        loader.load_state_dict(loader.state_dict())
        assert same(loader, list(make())[done:])


@pytest.mark.parametrize("mid_epoch", [False, True])
def test_an_assigned_transform_makes_the_very_next_batch(small_dataset, mid_epoch):
    options = {"with_ids": True, "workers": 1, "last": "drop", "shuffle": True}
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, **options)
    batches = iter(loader)
    next(batches)
    changes = [random_corner, recipes.eval(12), recipes.train(20), np.array, random_corner, None]
    for count, transform in enumerate(changes, 1):
        loader.dataset.transform = transform
        got = next(batches if mid_epoch else iter(loader))
        expected = Loader(Dataset(small_dataset, transform or TRAIN), 8, **options)
        expected.set_epoch(0 if mid_epoch else count)
        assert same([got], take(expected, count + 1 if mid_epoch else 1)[-1:])
        assert loader.recipe == expected.recipe and loader.state_dict() == expected.state_dict()
        assert loader.stats.batches == count + 1


def test_without_a_recipe_no_transform_means_raw_samples(small_dataset):
    loader = Loader(Dataset(small_dataset, random_corner), 8, workers=0, with_labels=False)
    batches = iter(loader)
    assert next(batches).shape == (8, 8, 8, 3)
    loader.dataset.transform = None
    assert [sample.id for sample in next(batches)] == loader.batch.ids.tolist()
    loader.recipe = TRAIN
    assert [batch.shape for batch in batches] == [(8, 3, 16, 16)] * 13


def test_a_transform_assigned_to_a_mix_reaches_every_dataset(small_dataset):
    loader = Loader([Dataset(small_dataset), Dataset(small_dataset)], 240, recipe=TRAIN, workers=0)
    for transform in (random_corner, recipes.train(8)):
        loader.dataset.datasets[0].transform = transform
        with pytest.raises(shardpack.InvalidArgumentError, match="datasets"):
            list(loader)
        loader.dataset.transform = transform
        assert [images[0].numel() for images, _ in loader] == [8 * 8 * 3]
        loader.dataset.transform = None
    with pytest.raises(AttributeError):
        loader.dataset.transforms = random_corner


def test_a_transform_that_cannot_apply_is_an_error(small_dataset):
    for given in ({"transform": random_corner}, {"target_transform": abs}, {"transform": TRAIN}):
        with pytest.raises(ValueError, match="only one can"):
            Loader(Dataset(small_dataset, **given), 8, recipe=TRAIN)
        with pytest.raises(ValueError, match="only one can"):
            Loader(Dataset(small_dataset, **given), 8).recipe = TRAIN
    for options, name, value, message in [
        ({}, "target_transform", abs, "would be ignored"),
        ({}, "transform", "train", "must be a function"),
        ({"dtype": "uint8"}, "transform", random_corner, "dtype"),
        ({"recipe": TRAIN.replace(mixup=Mixup())}, "transform", random_corner, "Mixup"),
    ]:
        loader = Loader(Dataset(small_dataset), 8, **{"recipe": TRAIN, **options})
        batches = iter(loader)
        next(batches)
        setattr(loader.dataset, name, value)
        for attempt in (batches, batches, iter(loader)):
            with pytest.raises((TypeError, ValueError), match=message):
                next(attempt)
        setattr(loader.dataset, name, None)
        assert len(list(batches)) == 14


def test_slow_transforms_are_named_as_the_limit(small_dataset):
    dataset = Dataset(small_dataset, sample_transform=lambda sample: time.sleep(0.005) or sample.id)
    loader = Loader(dataset, 8, workers=0, fields=[])
    list(loader)
    assert loader.stats.seconds >= loader.stats.wait_seconds >= loader.stats.transform_seconds >= 0.6
    assert loader.stats.diagnosis.bottleneck == loader.gather_stats().diagnosis.bottleneck == "transform"
