"""A Loader can be pickled, and a copy finds its rank when it is first needed."""

import copy
import pickle

import numpy as np
import pytest

import shardpack
from shardpack import Dataset, Loader, Source, outputs, recipes

TRAIN = recipes.train(8)


def corner(image):
    return np.array(image.resize((4, 4)))


def with_a_later_transform(location):
    loader = Loader(Dataset(location), 16, recipe=TRAIN, workers=0)
    loader.dataset.transform = corner
    return loader


def unmixed(location):
    loader = Loader(Dataset(location), 16, recipe=TRAIN.replace(mixup=recipes.Mixup()))
    loader.mixup_enabled = False
    return loader


KINDS = {
    "recipe": lambda location: Loader(Dataset(location), 16, recipe=TRAIN, seed=3, order=2, tensors="numpy"),
    "outputs": lambda location: Loader(
        Dataset(location), 16, recipe=TRAIN, outputs=(outputs.Image(), {"path": outputs.Path()})
    ),
    "mix": lambda location: Loader(
        [Source(Dataset(location), ids=range(50)), Dataset(location)], 16, recipe=TRAIN
    ),
    "transform": with_a_later_transform,
    "unmixed": unmixed,
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda loader: pickle.loads(pickle.dumps(loader))])
def test_a_copy_goes_on_with_the_same_batches(small_dataset, make, duplicate):
    loader = make(small_dataset)
    loader.set_epoch(2)
    loader.own_attribute = 5
    batches = iter(loader)
    next(batches)
    other = duplicate(loader)
    assert (other.own_attribute, other.epoch, other.start_step, len(other.dataset)) == (
        5,
        2,
        1,
        len(loader.dataset),
    )
    expected = [batch[0] for batch in batches]
    loader.close()
    assert np.array_equal(np.concatenate([batch[0] for batch in other]), np.concatenate(expected))


def test_a_copy_takes_the_rank_of_its_own_process(small_dataset, monkeypatch):
    loader = Loader(Dataset(small_dataset), 10, recipe=TRAIN)
    assert len(loader) == 12
    pickled = pickle.dumps(loader)
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.setenv("RANK", "2")
    other = pickle.loads(pickled)
    assert (other.rank, len(other)) == (2, 4)


@pytest.mark.parametrize("use", [len, lambda loader: loader.rank, lambda loader: next(iter(loader))])
def test_half_of_a_launchers_variables_is_an_error_only_once_the_rank_is_needed(
    small_dataset, monkeypatch, use
):
    monkeypatch.setenv("WORLD_SIZE", "2")
    loader = Loader(Dataset(small_dataset), 10, recipe=TRAIN)
    assert len(loader.classes) == 4
    with pytest.raises(shardpack.InvalidArgumentError, match="WORLD_SIZE is set but RANK is not"):
        use(loader)
