"""What Python transforms give through a Loader: the same batches on any workers, ranks and resume."""

import collections
import random
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from PIL import Image
from support import image_folder, run
from torchvision import transforms, tv_tensors

import shardpack

Pair = collections.namedtuple("Pair", "left right")


def loader_of(location, transform, batch_size=8, **options):
    dataset = shardpack.Dataset(location, sample_transform=transform)
    return shardpack.Loader(dataset, batch_size=batch_size, **options)


def draws(sample):
    drawn = [random.random(), np.random.random(), torch.rand(1).item(), random.gauss(0, 1), np.random.randn()]
    # Its rounding depends on how many threads add it up.
    return sample.id, np.array([*drawn, torch.rand(70_000).sum().item()])


def by_id(*loaders):
    batches = (batch for loader in loaders for batch in loader)
    return {id: row for ids, rows in batches for id, row in zip(ids.tolist(), rows.tolist(), strict=True)}


def assert_same(actual, expected):
    if isinstance(expected, Image.Image):
        actual.load(), expected.load()  # Until then, either may be of a lazy subclass.

    assert type(actual) is type(expected)

    if isinstance(expected, torch.Tensor):
        assert actual.dtype == expected.dtype and torch.equal(actual, expected)
    elif isinstance(expected, np.ndarray):
        assert actual.dtype == expected.dtype and np.array_equal(actual, expected)
    elif isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for own, other in zip(actual, expected, strict=True):
            assert_same(own, other)
    else:
        assert actual == expected


def test_draws_follow_the_sample_alone(small_dataset):
    loader = loader_of(small_dataset, draws, workers=0)
    expected, next_epoch = by_id(loader), by_id(loader)
    other_seed = by_id(loader_of(small_dataset, draws, workers=0, seed=1))
    uniform = np.array([row[:3] for each in (expected, next_epoch, other_seed) for row in each.values()])
    assert len(np.unique(uniform)) == 3 * 3 * 120
    for workers in (1, 8):
        assert list(by_id(loader_of(small_dataset, draws, workers=workers)).items()) == list(expected.items())
    ranks = [loader_of(small_dataset, draws, 7, workers=2, rank=rank, world_size=3) for rank in range(3)]
    assert by_id(*ranks) == expected


def test_a_resume_counts_only_what_was_delivered(small_dataset):
    expected = list(loader_of(small_dataset, draws, workers=0))
    loader, resumed = loader_of(small_dataset, draws, workers=3), loader_of(small_dataset, draws, workers=1)
    batches = iter(loader)
    before = [next(batches) for _ in range(4)]
    resumed.load_state_dict(loader.state_dict())
    assert_same(before + list(resumed), expected)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_trainers_generators_and_threads_are_left_alone(small_dataset, workers):
    def reseeding(sample):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(sample.id)
        return sample.id

    def trainer_draws(steps):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(5)
        return [
            (random.gauss(0, 1), np.random.randn(), torch.randn(1), torch.get_num_threads()) for _ in steps
        ]

    assert trainer_draws(loader_of(small_dataset, reseeding, workers=workers)) == trainer_draws(range(15))


def test_albumentations_and_opencv_follow_the_sample_too(small_dataset, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")  # Or importing it asks the internet.
    albumentations, cv2 = pytest.importorskip("albumentations"), pytest.importorskip("cv2")

    def pipeline():
        noise = albumentations.OneOf([albumentations.GaussNoise(), albumentations.ColorJitter()], p=1)
        return albumentations.Compose([albumentations.RandomCrop(8, 8), noise], seed=3)

    def augmented(sample):
        image = hidden(image=np.array(sample.image()))["image"]
        return sample.id, np.append(image, cv2.randu(np.zeros(2), 0, 1))

    cv2.GaussianBlur(np.zeros((2000, 2000), np.uint8), (9, 9), 2)  # Starts its threads before the fork.
    hidden = pipeline()
    loader = loader_of(small_dataset, augmented, workers=0)
    expected, next_epoch = by_id(loader), by_id(loader)
    assert by_id(loader_of(small_dataset, augmented, 5, workers=3)) == expected
    assert all(
        next_epoch[id][:-2] != row[:-2] and next_epoch[id][-1] != row[-1] for id, row in expected.items()
    )
    assert hidden.py_random.random() == pipeline().py_random.random()


def everything(sample):
    pixels = np.array(sample.image().resize((96, 80)))
    tensor = torch.from_numpy(pixels)
    return {
        "numbers": (sample.id, sample.id / 2, sample.id > 5, np.float32(sample.id), np.uint8(3), np.True_),
        "text": [sample.source_path, sample["cls"]],
        "name": sample.source_path,
        "arrays": Pair(pixels, pixels[:2, :3].astype(np.int16)),
        "tensors": collections.OrderedDict(turned=tensor.permute(2, 0, 1), half=tensor.bfloat16()),
        "odd": [tensor > 9, tensor[0, 0, 0], tensor[:0], np.array(sample.id), tensor[..., :1].double()],
        "unsigned": [pixels[:2, :3].astype(np.uint16), pixels.astype(np.uint32)],
        "promoted": tensor.float() if sample.id % 2 else tensor.int(),
    }


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_equal_those_of_default_collate(small_dataset, workers):
    loader = loader_of(small_dataset, everything, workers=workers)
    batches = list(loader)
    assert len(batches) == 15
    for batch in batches:
        items = [loader.dataset[id] for id in batch["numbers"][0]]
        assert_same(batch, torch.utils.data.default_collate(items))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("side", [3, 300], ids=["copied", "mapped"])
def test_tensors_of_every_type_come_back_from_a_worker(small_dataset, side):
    types = {each for each in vars(torch).values() if isinstance(each, torch.dtype)}
    types = [each for each in types if str(each).startswith(("torch.float", "torch.bfloat", "torch.bool"))]
    types += [getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
    types += [torch.complex32, torch.complex64, torch.complex128]
    noise = torch.randint(2, (side, side * 16), dtype=torch.uint8, generator=torch.manual_seed(0))
    plain = [noise.view(dtype)[:, :side].contiguous() for dtype in types]
    sent = [*plain, *(each.T for each in plain), *(each.as_subclass(tv_tensors.Mask) for each in plain)]

    def described(tensor):
        data = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
        data = data[tensor.storage_offset() * tensor.itemsize :][: tensor.nbytes].numpy().tobytes()
        return type(tensor), tensor.dtype, tensor.shape, tensor.stride(), data

    (received,) = loader_of(small_dataset, lambda _: 0, 120, workers=1, collate_fn=lambda _: sent)
    assert list(map(described, received)) == list(map(described, sent))


@pytest.mark.parametrize("workers", [0, 1])
def test_flipped_and_read_only_arrays_are_taken(small_dataset, workers):
    def views(sample):
        return np.asarray(sample.image()), np.asarray(sample.image())[:, ::-1]

    plain, flipped = next(iter(loader_of(small_dataset, views, 30, workers=workers)))
    assert torch.equal(plain.flip(2), flipped)
    plain.zero_()
    assert flipped.any() and not plain.any()


@pytest.mark.parametrize("workers", [0, 2])
def test_a_collate_fn_may_return_anything(small_dataset, workers):
    def collate(samples):
        pixels = np.stack([sample.image() for sample in samples])
        turned = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        return samples, pixels, turned, samples[0].image(), np.random.random()

    def batches(workers):
        return list(loader_of(small_dataset, lambda sample: sample, 40, workers=workers, collate_fn=collate))

    actual = batches(workers)
    assert_same(actual, batches(0))
    for samples, pixels, turned, _, _ in actual:
        assert np.array_equal(samples[-1].image(), pixels[-1])
        assert turned.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_empty_batch_has_the_shape_of_a_full_one(tmp_path, workers):
    run("build", image_folder(tmp_path / "source", classes=1, per_class=1), tmp_path / "one")
    loaders = [
        loader_of(tmp_path / "one", everything, rank=rank, world_size=2, workers=workers) for rank in (0, 1)
    ]
    empty, full = sorted((batch for loader in loaders for batch in loader), key=lambda batch: batch["name"])
    assert (len(empty["name"]), len(full["name"])) == (0, 1)
    for part in ("numbers", "arrays", "odd"):
        assert_same(list(empty[part]), [tensor[:0] for tensor in full[part]])
    options = {"world_size": 2, "workers": workers, "collate_fn": len}
    sizes = [
        size for rank in (0, 1) for size in loader_of(tmp_path / "one", everything, rank=rank, **options)
    ]
    assert sorted(sizes) == [0, 1]


def test_image_and_label_transforms_match_the_dataset(small_dataset):
    dataset = shardpack.Dataset(small_dataset, transforms.ToTensor(), lambda label: -label)
    for images, labels, ids in shardpack.Loader(dataset, batch_size=50, workers=2, with_ids=True):
        assert_same([images, labels], torch.utils.data.default_collate([dataset[id] for id in ids]))


def test_a_subclass_makes_the_items(small_dataset):
    class Indexed(shardpack.Dataset):
        def __getitem__(self, id):
            return id, np.array(super().__getitem__(id)[0]).sum(dtype=np.int64)

    dataset = Indexed(small_dataset)
    assert by_id(shardpack.Loader(dataset, batch_size=16, workers=1)) == dict(dataset)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_new_transform_applies_at_once_and_a_changed_one_from_the_next_epoch(small_dataset, workers):
    setting = [1]
    loader = loader_of(small_dataset, lambda sample: setting[0], 40, workers=workers)
    assert [batch[0] for batch in loader] == [1, 1, 1]
    setting[0] = 2
    batches = iter(loader)
    assert next(batches)[0] == 2
    loader.dataset.sample_transform = lambda sample: 3
    assert [batch[0] for batch in batches] == [3, 3]


class TwoPartError(Exception):
    """Cannot be unpickled, as it takes other arguments than it keeps."""

    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("cause", [KeyError("odd"), StopIteration(), TwoPartError(1, 2)], ids=repr)
def test_an_exception_names_its_sample_and_line(small_dataset, workers, cause):
    def picky_transform(sample):
        if sample.id == 50:
            raise cause
        return sample.id

    loader, delivered = loader_of(small_dataset, picky_transform, shuffle=False, workers=workers), []
    path = loader.dataset.source_path(50)
    with pytest.raises(
        shardpack.TransformError, match=f"sample 50 .*{path}.*{type(cause).__name__}"
    ) as caught:
        for batch in loader:
            delivered += batch.tolist()
    assert (caught.value.id, caught.value.source_path, delivered) == (50, path, list(range(48)))
    if workers:
        assert "in picky_transform\n    raise cause" in str(caught.value)
    if not (workers and isinstance(cause, TwoPartError)):
        assert type(caught.value.__cause__) is type(cause)
    resumed = loader_of(small_dataset, lambda sample: sample.id, shuffle=False, workers=0)
    resumed.load_state_dict(loader.state_dict())
    assert torch.cat(list(resumed)).tolist() == list(range(48, 120))


@pytest.mark.parametrize(
    ("transform", "collate_fn", "message"),
    [
        (lambda sample: {"a": [sample.image()]}, None, r"item\['a'\]\[0\] is a .*Image.*collate_fn"),
        (lambda sample: np.zeros(sample.id), None, "different shapes"),
        (lambda sample: [0] * sample.id, None, "different lengths"),
        (lambda sample: {sample.id: 0}, None, "different keys"),
        (lambda sample: sample.id if sample.id < 3 else None, None, "a number in some samples"),
        (len, lambda items: 1 / 0, "cannot collate the batch of samples 0, 1, 2.*ZeroDivisionError"),
        (len, lambda items: threading.Lock(), "cannot send the batch.*lock"),
    ],
)
def test_what_cannot_become_a_batch_is_explained(small_dataset, transform, collate_fn, message):
    with pytest.raises(shardpack.TransformError, match=message):
        list(loader_of(small_dataset, transform, shuffle=False, workers=1, collate_fn=collate_fn))


def test_without_torch_batches_are_numpy(small_dataset):
    script = """
import sys
sys.modules["torch"] = None
import numpy as np, shardpack
dataset = shardpack.Dataset(sys.argv[1], transform=lambda image: np.asarray(image)[::-1])
for workers in (0, 2):
    for images, labels, ids in shardpack.Loader(dataset, batch_size=40, workers=workers, with_ids=True):
        assert type(images) is type(labels) is np.ndarray and images.flags.writeable
        assert np.array_equal(images, [dataset[id][0] for id in ids])
        print(images.shape, images.dtype, labels.dtype)
"""
    command = [sys.executable, "-c", script, small_dataset]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=True)
    assert result.stdout == "(40, 40, 48, 3) uint8 int64\n" * 6


def test_a_library_that_the_transform_imports_is_seeded_from_the_first_sample(small_dataset, monkeypatch):
    def importing(sample):
        sys.modules["torch"] = torch
        return sample.id, torch.rand(1).item()

    expected = by_id(loader_of(small_dataset, importing, workers=0))
    monkeypatch.setitem(sys.modules, "torch", None)
    assert by_id(loader_of(small_dataset, importing, workers=2, tensors="numpy")) == expected
