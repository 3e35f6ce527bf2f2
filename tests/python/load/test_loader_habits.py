"""What scripts do out of habit either works or raises. It never gives other data in silence."""

import builtins
import pickle
import signal
import subprocess
import threading
import time
import warnings

import numpy as np
import pytest
from PIL import Image
from support import image_bytes

import shardpack
from shardpack import Dataset, InvalidArgumentError, Loader, Recipe, Source, recipes, steps

torch = pytest.importorskip("torch")

TRAIN, EVAL = recipes.train(8), recipes.eval(8)


class TwoViews(Dataset):
    def __getitem__(self, id):
        return id, -id


@pytest.fixture
def dataset(small_dataset):
    return Dataset(small_dataset)


def first(source, batch_size=2, **options):
    return next(iter(Loader(source, batch_size, **{"workers": 0, "shuffle": False, **options})))


def grey(level):
    return Image.new("L", (48, 40), level)


def test_a_source_takes_masks_labels_and_mappings(dataset):
    mask = np.array(dataset.targets) == 1
    for given in (mask, torch.from_numpy(mask), list(mask), list(torch.from_numpy(mask))):
        assert Source(dataset, ids=given).ids == tuple(np.flatnonzero(mask))
    assert first(Source(dataset, ids=[5, 3, 3]), 9, with_ids=True)[2].tolist() == [3, 5]
    assert Source(dataset, classes=np.array([2, 0])).classes == ("class2", "class0")
    assert Source(dataset, class_weights={3: 4, "class0": 1, 2: 0, 1: 2}).class_weights == (1, 2, 0, 4)
    for options, message in [
        ({"ids": mask[1:]}, "each of the 120"),
        ({"classes": [4]}, "label below 4"),
        ({"class_weights": {0: 1}}, "'class1'"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            Source(dataset, **options)


def test_mappings_sets_and_bools_are_no_lists(dataset):
    for make in (
        lambda: Source(dataset, ids={1: 2}),
        lambda: Source(dataset, ids={1, 2}),
        lambda: Source(dataset, ids=[3, True]),
        lambda: Source(dataset, classes=np.ones(4, bool)),
        lambda: Source(dataset, class_weights={1, 2, 3, 4}),
        lambda: Loader(dataset, fields={"jpg", "cls"}),
        lambda: recipes.train({8, 16}),
        lambda: recipes.train(True),
        lambda: recipes.train(mean={0: 0.5, 1: 0.5, 2: 0.5}),
        lambda: recipes.swav({96, 224}),
        lambda: recipes.segmentation(color_jitter={0.1, 0.2, 0.3}),
        lambda: Recipe({steps.Resize(), steps.CenterCrop()}),
    ):
        with pytest.raises(TypeError, match=r"must be a list|True or False"):
            make()


def test_a_wrong_type_is_told_what_fits(dataset):
    for options, message in [
        ({"seed": None}, "^seed cannot be None; give a whole number of 0 or more"),
        ({"shuffle": "False"}, "^shuffle cannot be 'False'; give True or False"),
        ({"distributed": "no"}, "^distributed cannot be 'no'"),
        ({"recipe": Recipe([steps.ColorJitter((0.5, 1.5))])}, "^ColorJitter.brightness .*give a number"),
        ({"recipe": Recipe([steps.GaussianBlur(1.0)])}, "give 2 values, each a number"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            Loader(dataset, 2, **options)


@pytest.mark.parametrize("workers", [0, 1])
def test_ids_are_spliced_into_tuples_alone(small_dataset, workers):
    def made(item, **options):
        dataset = Dataset(small_dataset, sample_transform=lambda sample: item)
        *parts, ids = first(dataset, 3, with_ids=True, workers=workers, **options)
        assert ids.tolist() == [0, 1, 2]
        return parts

    assert made("a") == [["a"] * 3]
    assert made(["a", "b"]) == [[("a",) * 3, ("b",) * 3]]
    assert made(("a", "b")) == [("a",) * 3, ("b",) * 3]
    assert made(("a", "b"), collate_fn=list) == [[("a", "b")] * 3]


def test_only_a_label_is_left_out(small_dataset):
    views, _ = first(Dataset(small_dataset, lambda _: (1, 2)), with_labels=False, with_ids=True)
    assert [view.tolist() for view in views] == [[1, 1], [2, 2]]
    for dataset, collate_fn in [(TwoViews(small_dataset), None), (Dataset(small_dataset, np.array), list)]:
        with pytest.raises(InvalidArgumentError, match="with_labels=False"):
            Loader(dataset, 2, with_labels=False, collate_fn=collate_fn)


@pytest.mark.parametrize("recipe", [recipes.segmentation(8), recipes.clips(8, masks=False)])
def test_only_a_sample_transform_replaces_masks_or_a_clip(tmp_path, recipe):
    with shardpack.Writer(tmp_path / "out") as writer:
        writer.write(grey(9), mask=grey(1))
    for own, assigned in [(recipe, None), (None, recipe)]:
        loader = Loader(Dataset(tmp_path / "out", assigned), 1, recipe=own, workers=0)
        loader.dataset.transform = np.array
        with pytest.raises(InvalidArgumentError, match="masks or a clip"):
            list(loader)
        loader.dataset.transform, loader.dataset.sample_transform = None, lambda sample: sample.id
        assert list(loader) == [0]


def test_training_and_evaluation_do_not_displace_each_other(dataset):
    train = Loader(Source(dataset, ids=range(100)), 8, recipe=TRAIN)
    validation = Loader(Source(dataset, ids=range(100, 120)), 8, recipe=EVAL)
    with pytest.raises(InvalidArgumentError, match="would miss samples"):
        train.recipe = EVAL
    for transform, displaced in [(TRAIN, validation), (np.array, validation), (EVAL, train)]:
        dataset.transform = transform
        with pytest.raises(InvalidArgumentError, match="open the Dataset twice"):
            list(displaced)
    assert len(list(validation)) == 3


def test_assignments_that_would_be_ignored_raise(dataset):
    loader = Loader(dataset, 8)
    for owner, names in [
        (loader, "collate_fn transform seed shuffle num_workers batch_size sampler dataset last"),
        (dataset, "targets classes class_to_idx imgs samples"),
        (Loader([dataset, dataset], 8).dataset, "classes targets datasets"),
    ]:
        for name in names.split():
            with pytest.raises(AttributeError):
                setattr(owner, name, [])
    loader.num_batches = dataset.nickname = 3
    assert loader.num_batches == loader.dataset.nickname == 3


def test_a_subclass_cannot_change_the_length(small_dataset):
    class Half(Dataset):
        def __len__(self):
            return 60

    with pytest.raises(InvalidArgumentError, match=r"length of 60.*120 packed"):
        Loader(Half(small_dataset), 8)


def test_a_sample_takes_the_fields_that_a_recipe_takes(tmp_path):
    with shardpack.Writer(tmp_path / "seg", image_format="jpeg") as writer:
        writer.write(grey(200), fields={"seg": grey(1), "caption": "a"})
    with shardpack.Writer(tmp_path / "stereo", image_format="jpeg") as writer:
        writer.write(grey(50), fields={"right": grey(200), "seg": grey(1)})
    for name, fields in [("seg", None), ("stereo", ["right.png", "seg.png"])]:
        options = {"recipe": recipes.segmentation(8), "dtype": "uint8", "fields": fields}
        assert [each.unique() for each in first(Dataset(tmp_path / name), 1, **options)] == [200, 1]
        assert first(Dataset(tmp_path / name, np.array), fields=fields)[0].unique() == 200
    for name, fields in [
        *(("seg", each) for each in (None, [], ["jpg"], ["jpg", "caption.txt"], ["caption.txt"])),
        ("stereo", ["right.png", "seg.png"]),
    ]:
        [raw], _ = first(Dataset(tmp_path / name), fields=fields)
        for sample in (raw, pickle.loads(pickle.dumps(raw))):
            assert (sample.image().getpixel((0, 0))[0], sample.mask().getpixel((0, 0))) == (200, 1)
    with pytest.raises(KeyError, match=r"or its mask.*right\.png"):
        Dataset(tmp_path / "stereo").sample(0).mask()


@pytest.mark.parametrize(
    ("mask", "doubt"),
    [
        (image_bytes(0, kind="PNG"), "in colour"),
        (image_bytes(0, kind="WEBP", mode="L"), "is WebP"),
        (np.zeros((3, 3), int), "3 x 3"),
        (image_bytes(0), None),
        (grey(3).convert("RGB"), None),
    ],
    ids=["colour", "webp", "size", "jpeg", "grey"],
)
def test_the_writer_warns_once_of_masks_that_recipes_refuse(tmp_path, mask, doubt):
    with warnings.catch_warnings(record=True) as caught, shardpack.Writer(tmp_path / "out") as writer:
        warnings.simplefilter("always")
        writer.write(grey(9), mask=mask)
        writer.write(frames=[grey(9)], masks=[mask])
    loader = Loader(Dataset(tmp_path / "out"), 2, recipe=recipes.segmentation(8))
    if doubt is None:
        assert len(list(loader)) == 1 and not caught
    else:
        assert [(doubt in str(each.message), each.filename) for each in caught] == [(True, __file__)]
        with pytest.raises(shardpack.Error, match="mask"):
            list(loader)


def test_an_empty_batch_transforms_no_sample_outside_the_source(small_dataset):
    dataset = Dataset(small_dataset, sample_transform=lambda sample: {5: 1}[sample.id])
    sizes = [len(first(Source(dataset, ids=[5]), rank=rank, world_size=2)) for rank in range(2)]
    assert sorted(sizes) == [0, 1]


def test_open_options_take_natural_forms(small_dataset):
    for size in (50e9, "50GB"):
        dataset = Dataset(small_dataset, cache_folder=None, cache_size=size, headers={"X-A": "b"})
        assert dataset._options == {"cache_size": 50 * 10**9, "headers": ["X-A: b"]}
    for size in (-1, "much"):
        with pytest.raises(InvalidArgumentError, match=str(size)):
            Dataset(small_dataset, cache_size=size)


def test_a_star_import_hides_no_built_in():
    assert not {*shardpack.__all__, *recipes.__all__} & set(dir(builtins))


def test_workers_beside_a_recipe_are_mentioned_once(dataset):
    lines = []
    loader = Loader(dataset, 60, recipe=TRAIN, workers=2, log=lines.append)
    assert len([*loader, *loader]) == 4 and sum("`threads`" in line for line in lines) == 1


@pytest.fixture
def handle():
    """Sets a handler of SIGUSR1."""
    earlier = signal.getsignal(signal.SIGUSR1)
    yield lambda handler: signal.signal(signal.SIGUSR1, handler)
    signal.signal(signal.SIGUSR1, earlier)


def test_a_program_that_a_worker_starts_ignores_no_signal(small_dataset, handle):
    handle(lambda *_: None)
    dataset = Dataset(
        small_dataset, sample_transform=lambda _: subprocess.call(["sh", "-c", "kill -USR1 $$"])
    )
    assert first(Source(dataset, ids=[0]), workers=1) == -signal.SIGUSR1


@pytest.mark.parametrize("by", ["thread", "signal"])
@pytest.mark.parametrize(("workers", "seconds"), [(0, 0.2), (1, 600)])
def test_close_ends_a_wait(small_dataset, handle, by, workers, seconds):
    dataset = Dataset(small_dataset, sample_transform=lambda _: time.sleep(seconds) or 0)
    loader, main = Loader(dataset, 120, workers=workers), threading.get_ident()
    handle(lambda *_: loader.close())
    closer = threading.Timer(
        0.2, loader.close if by == "thread" else lambda: signal.pthread_kill(main, signal.SIGUSR1)
    )
    closer.start()
    with pytest.raises(InvalidArgumentError, match="loader is closed"):
        next(iter(loader))
    closer.join()
    assert loader.state_dict()["step"] == loader.stats.batches == 0
