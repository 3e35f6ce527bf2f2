"""Each keyword of torch's DataLoader does the equal thing, or names its replacement."""

import inspect
import os

import pytest

from shardpack import Dataset, InvalidArgumentError, Loader, recipes

torch = pytest.importorskip("torch")

KEYWORDS = inspect.signature(torch.utils.data.DataLoader).parameters


def test_every_default_is_accepted(small_dataset):
    defaults = {name: each.default for name, each in KEYWORDS.items() if name != "dataset"}
    assert len(Loader(Dataset(small_dataset), **defaults)) == 120


@pytest.mark.parametrize(("drop_last", "rows"), [(True, 100), (False, 120)])
@pytest.mark.parametrize("recipe", [recipes.train(8), None])
def test_drop_last_decides_the_end_of_an_epoch(small_dataset, recipe, drop_last, rows):
    loader = Loader(Dataset(small_dataset), 50, recipe=recipe, drop_last=drop_last)
    assert (loader.drop_last, sum(len(labels) for _, labels in loader)) == (drop_last, rows)


@pytest.mark.parametrize("count", [0, 1])
def test_num_workers_counts_the_processes_of_a_transform(small_dataset, count):
    loader = Loader(Dataset(small_dataset, lambda _: os.getpid()), 10, num_workers=count)
    (process,) = {each for processes, _ in loader for each in processes.tolist()}
    assert (process == os.getpid()) == (count == 0)


@pytest.mark.parametrize(
    ("keyword", "value", "replacement"),
    [
        ("pin_memory", True, 'device="cuda"'),
        ("prefetch_factor", 4, "memory_limit"),
        ("persistent_workers", True, "forked"),
    ],
)
def test_a_keyword_for_speed_is_logged(small_dataset, keyword, value, replacement):
    lines = []
    Loader(Dataset(small_dataset), log=lines.append, **{keyword: value})
    assert [keyword in line and replacement in line for line in lines] == [True]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sampler": torch.utils.data.SequentialSampler([])}, "shardpack.Source"),
        ({"batch_sampler": [[0]]}, "batch_size"),
        ({"generator": torch.Generator()}, "seed"),
        ({"worker_init_fn": print}, "seeds"),
        ({"timeout": 5}, "transform_timeout"),
        ({"num_worker": 0}, "unexpected keyword argument 'num_worker'"),
        ({"drop_last": "False"}, "True or False"),
        ({"drop_last": True, "last": "pad"}, "give one of them"),
        ({"num_workers": 1, "workers": 2}, "give one of them"),
    ],
)
def test_any_other_is_refused_with_its_remedy(small_dataset, keywords, message):
    with pytest.raises((TypeError, InvalidArgumentError), match=message):
        Loader(Dataset(small_dataset), **keywords)
