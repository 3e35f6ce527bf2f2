"""What a Loader gives, and what scripts expect of it as a DataLoader."""

import gc
import io
import os
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from servers import FaultyServer, isolate
from support import flip_byte, ids_of, image_bytes, image_folder, json_lines, run, samples, write

import shardpack
from shardpack import Dataset, Loader, Mixup, Recipe, Source, recipes, steps

torch = pytest.importorskip("torch")

TRAIN, EVAL = recipes.train(16), recipes.eval(16, resize=20)


@pytest.fixture
def dataset(small_dataset):
    return Dataset(small_dataset)


def epoch_ids(loader):
    return [loader.batch.ids.tolist() for _ in loader]


def test_batches_equal_torchvisions(dataset, small_source):
    from torchvision import transforms

    transform = transforms.Compose(
        [
            transforms.Resize(20),
            transforms.CenterCrop(16),
            transforms.ToTensor(),
            transforms.Normalize(EVAL.mean, EVAL.std),
        ]
    )
    seen = []
    for images, labels, ids in Loader(dataset, 32, recipe=EVAL, with_ids=True):
        assert (images.dtype, labels.dtype, ids.dtype) == (torch.float32, torch.int64, torch.int64)
        for image, label, id in zip(images, labels, ids, strict=True):
            path = dataset.source_path(id)
            assert path.startswith(f"class{label}/")
            torch.testing.assert_close(image, transform(Image.open(small_source / path)))
        seen += ids.tolist()
    assert seen == list(range(120))


@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize("last", ["exact", "drop", "pad"])
def test_length_and_order_are_those_of_the_command(dataset, small_dataset, threads, last):
    loader = Loader(dataset, 7, recipe=TRAIN, seed=5, rank=1, world_size=3, last=last, threads=threads)
    loader.sampler.set_epoch(2)
    got = [loader.batch.ids[: loader.batch.valid].tolist() for _ in loader]
    flags = f"--batch-size 7 --seed 5 --rank 1 --world-size 3 --last {last} --epoch 2"
    assert got == [batch["ids"] for batch in json_lines("read", small_dataset, *flags.split())]
    assert len(got) == len(loader) == len(loader.batch_sampler)
    assert loader.drop_last == loader.batch_sampler.drop_last == (last == "drop")
    assert (loader.dataset, loader.batch_size, len(loader.sampler)) == (dataset, 7, 40)
    assert (loader.rank, loader.world_size, loader.stats.threads) == (1, 3, threads)


def test_epochs_reshuffle_with_or_without_set_epoch(dataset):
    alone, told = (Loader(dataset, 50, recipe=TRAIN) for _ in range(2))
    iter(alone)  # No batch was taken, so no epoch has passed.
    epochs = [epoch_ids(alone) for _ in range(3)]
    assert epochs[0] != epochs[1] != epochs[2]
    assert [len(batch) for batch in epochs[0]] == [50, 50]
    for epoch, setter in [(2, told), (2, told.sampler), (0, told.batch_sampler)]:
        setter.set_epoch(epoch)
        assert told.epoch == epoch
        assert epoch_ids(told) == epochs[epoch]
    next(iter(told))
    assert epoch_ids(told) == epochs[2]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.bfloat16, np.float32, "float16"])
def test_types_and_layouts(dataset, dtype):
    recipe = Recipe([steps.ResizeTo((12, 20))], evaluation=True)
    first = {
        layout: next(iter(Loader(dataset, 4, recipe=recipe, dtype=dtype, layout=layout)))[0]
        for layout in ("nchw", "nhwc", "channels_last")
    }
    assert first["nchw"].dtype == {np.float32: torch.float32, "float16": torch.float16}.get(dtype, dtype)
    assert first["nchw"].shape == (4, 3, 12, 20) and first["nchw"].is_contiguous()
    assert torch.equal(first["nhwc"].permute(0, 3, 1, 2), first["nchw"])
    assert torch.equal(first["channels_last"], first["nchw"])
    assert first["channels_last"].is_contiguous(memory_format=torch.channels_last)
    pixels = np.array(dataset[0][0].resize((20, 12), Image.BILINEAR))
    expected = pixels if dtype is torch.uint8 else (pixels / 255 - recipe.mean) / recipe.std
    np.testing.assert_allclose(first["nhwc"][0].float(), expected, atol=0.01)


def test_numpy_on_request(dataset):
    options = {"recipe": TRAIN, "with_ids": True, "layout": "channels_last"}
    arrays = next(iter(Loader(dataset, 4, tensors="numpy", **options)))
    for array, tensor in zip(arrays, next(iter(Loader(dataset, 4, **options))), strict=True):
        assert isinstance(array, np.ndarray) and array.flags.writeable
        np.testing.assert_array_equal(array, tensor.numpy(), strict=True)


def test_no_image_is_copied(dataset):
    reader = Loader(dataset, 4, recipe=TRAIN)._driver.reader
    reader.begin(0, None)
    tensor = reader.next().tensor("images", 0)
    address = tensor.__array_interface__["data"][0]
    assert shardpack._load.tensors.Tensors("torch", "cpu").wrap(tensor).data_ptr() == address
    assert shardpack._load.tensors.Tensors("numpy", "cpu").wrap(tensor).ctypes.data == address


def test_dlpack_gives_the_version_that_the_consumer_takes(dataset):
    reader = Loader(dataset, 4, recipe=TRAIN)._driver.reader
    reader.begin(0, None)
    tensor = reader.next().tensor("images", 0)
    assert tensor.__dlpack_device__() == (1, 0)
    for version, name in [(None, '"dltensor"'), ((0, 8), '"dltensor"'), ((1, 1), '"dltensor_versioned"')]:
        capsule = tensor.__dlpack__(max_version=version)
        assert name in repr(capsule)
        np.testing.assert_array_equal(torch.from_dlpack(capsule).numpy(), np.asarray(tensor), strict=True)
    assert np.from_dlpack(tensor).flags.writeable
    for request in ({"copy": True}, {"dl_device": (2, 0)}):
        with pytest.raises(BufferError, match="only shared"):
            tensor.__dlpack__(**request)


@pytest.mark.parametrize("tensors", ["torch", "numpy"])
def test_held_batches_outlast_later_ones_and_the_loader(dataset, tensors):
    loader = Loader(dataset, 4, recipe=TRAIN, tensors=tensors)
    held = [(images[1:], np.asarray(images[1:]).copy()) for _ in range(2) for images, _ in loader]
    del loader
    gc.collect()
    list(Loader(dataset, 4, recipe=EVAL))
    assert len(held) == 60 and all(np.array_equal(images, copy) for images, copy in held)


def test_kept_labels_and_batch_info_hold_no_images(dataset):
    loader = Loader(dataset, 1, recipe=TRAIN, with_ids=True)
    kept = [(images.data_ptr(), labels, ids, loader.batch) for images, labels, ids in loader]
    assert len({address for address, *_ in kept}) < len(kept) / 4
    assert [info.step for *_, info in kept] == list(range(120))


def test_views_come_as_a_list(dataset):
    recipe = recipes.swav((16, 8), (2, 3))
    loader = Loader(dataset, 4, recipe=recipe, with_labels=False)
    views = next(iter(loader))
    assert type(views) is list and [view.shape for view in views] == [(4, 3, 16, 16)] * 2 + [(4, 3, 8, 8)] * 3
    assert [crops.shape for crops in loader.batch.crops] == [(4, 5)] * 5
    same, ids = next(iter(Loader(dataset, 4, recipe=recipe, with_labels=False, with_ids=True)))
    assert all(map(torch.equal, views, same)) and ids.tolist() == loader.batch.ids.tolist()


def test_crops_say_what_was_kept(dataset):
    loader = Loader(dataset, 16, recipe=TRAIN, dtype="uint8", layout="nhwc", tensors="numpy")
    images, _ = next(iter(loader))
    assert set(loader.batch.crops[0][:, 4]) == {0, 1}
    for image, id, (x, y, width, height, flipped) in zip(
        images, loader.batch.ids, loader.batch.crops[0], strict=True
    ):
        expected = np.array(
            dataset[id][0].crop((x, y, x + width, y + height)).resize((16, 16), Image.BILINEAR)
        )
        np.testing.assert_array_equal(image, expected[:, ::-1] if flipped else expected)


def test_clips_come_with_masks_and_frame_numbers(tmp_path):
    for clip in range(4):
        for frame in range(9):
            write(tmp_path / f"in/JPEGImages/{clip}/{frame:05}.jpg", image_bytes(f"{clip}/{frame}"))
            mask = io.BytesIO()
            Image.new("L", (48, 40), frame + 1).save(mask, "PNG")
            write(tmp_path / f"in/Annotations/{clip}/{frame:05}.png", mask.getvalue())
    run("build", tmp_path / "in", tmp_path / "out")
    loader = Loader(Dataset(tmp_path / "out"), 4, recipe=recipes.clips(16))
    ((images, masks),) = loader
    assert (images.shape, masks.shape, masks.dtype) == ((4, 3, 3, 16, 16), (4, 3, 16, 16), torch.uint8)
    assert masks[:, :, 8, 8].tolist() == (loader.batch.frames + 1).tolist()

    lazy = Loader(Dataset(tmp_path / "out", sample_transform=lambda sample: sample.num_frames), 4, workers=0)
    assert [batch.tolist() for batch in lazy] == [[9] * 4] and lazy.stats.origin_bytes < 5000


@pytest.mark.parametrize("tensors", ["torch", "numpy"])
def test_an_empty_batch_keeps_its_shapes(dataset, tensors):
    options = {"rank": 2, "world_size": 3, "last": "exact", "tensors": tensors}
    source = Source(dataset, ids=[3, 4])
    batches = [
        batch
        for rank in range(3)
        for batch in Loader(source, 1, recipe=TRAIN.replace(mixup=Mixup()), **{**options, "rank": rank})
    ]
    shapes = sorted((tuple(images.shape), tuple(labels.shape)) for images, labels in batches)
    assert shapes == [((0, 3, 16, 16), (0, 4))] + [((1, 3, 16, 16), (1, 4))] * 2
    assert len({images.dtype for images, _ in batches}) == 1


def test_raw_samples(dataset, small_source):
    loader = Loader(dataset, 50, fields=["jpg"])
    batches = list(loader)
    assert sorted(sample.id for raw, _ in batches for sample in raw) == list(range(120))
    for sample, label in zip(*batches[0], strict=True):
        assert sample["jpg"] == (small_source / sample.source_path).read_bytes()
        assert int(sample["cls"]) == label


def test_mixup_is_switched_off_as_timm_does(dataset):
    loader = Loader(dataset, 40, recipe=TRAIN.replace(mixup=Mixup(label_smoothing=0)))
    plain = Loader(dataset, 40, recipe=TRAIN)
    assert loader.mixup_enabled and not plain.mixup_enabled
    assert any(((soft > 0) & (soft < 1)).any() for _, soft in loader)
    loader.mixup_enabled = plain.mixup_enabled = False
    loader.recipe = loader.recipe.replace(mean=(0, 0, 0))
    plain.recipe = TRAIN.replace(mean=(0, 0, 0))
    plain.set_epoch(1)
    for (images, soft), (unmixed, labels) in zip(loader, plain, strict=True):
        assert torch.equal(images, unmixed) and torch.equal(soft, torch.eye(4)[labels])
    assert not loader.mixup_enabled
    loader.mixup_enabled = True
    assert any(((soft > 0) & (soft < 1)).any() for _, soft in loader)
    with pytest.raises(ValueError, match="no Mixup"):
        plain.mixup_enabled = True


def test_the_resolution_changes_between_epochs(dataset):
    loader, large = Loader(dataset, 40, recipe=TRAIN), Loader(dataset, 40, recipe=recipes.train(24))
    list(loader)
    with pytest.raises(shardpack.InvalidArgumentError):
        loader.recipe = recipes.train(0)
    assert loader.recipe == TRAIN
    loader.recipe = recipes.train(24)
    large.set_epoch(1)
    assert all(torch.equal(ours[0], theirs[0]) for ours, theirs in zip(loader, large, strict=True))
    assert (loader.stats.batches, loader.stats.samples) == (6, 240)


def test_sampling_is_that_of_the_command(dataset, small_dataset, tmp_path):
    listed = samples(small_dataset)
    write(tmp_path / "ids", "\n".join(map(str, range(0, 120, 2))))
    write(tmp_path / "paths", "1.jpg\nclass0/2.jpg")
    cases = [
        (Source(dataset, ids=np.arange(0, 120, 2)), {}, ["--only-ids", tmp_path / "ids"]),
        (Source(dataset, paths={"1.jpg", "class0/2.jpg"}), {}, ["--only-paths", tmp_path / "paths"]),
        (Source(dataset, classes=["class1"]), {}, ["--only-classes", "class1"]),
        (Source(dataset, class_weights=[1, 0, 0, 3]), {}, ["--class-weights", "1,0,0,3"]),
        (dataset, {"augment_repeats": 3}, ["--augment-repeats", 3]),
        (dataset, {"epoch_samples": 50}, ["--epoch-samples", 50]),
        (dataset, {"shuffle_window": 16}, ["--shuffle-window", 16]),
        (dataset, {"partitions": 4, "nodes": 2}, ["--partitions", 4, "--nodes", 2]),
        ([dataset, Source(dataset, repeat=2)], {}, ["--mix", small_dataset, "--source-repeats", "1,2"]),
        ([Source(dataset, weight=w) for w in (1, 3)], {}, ["--mix", small_dataset, "--weights", "1,3"]),
    ]
    for source, options, flags in cases:
        got = [id for batch in epoch_ids(Loader(source, 8, **options)) for id in batch]
        assert got == ids_of(json_lines("read", small_dataset, "--batch-size", 8, *flags)), flags
    uneven = [each["id"] for each in listed if each["label"] == 0 or each["source"].endswith("1/0.jpg")]
    ((_, labels),) = Loader(Source(dataset, ids=uneven, balance_classes=True), 40, epoch_samples=40)
    assert labels.bincount().tolist() == [20, 20]


def test_a_mix_has_one_dataset_and_one_list_of_classes(dataset, small_dataset):
    loader = Loader([dataset, Dataset(small_dataset)], 240, recipe=EVAL, label_rule="offset")
    ((_, labels),) = loader
    assert (labels // 4).tolist() == loader.batch.source_indices.tolist()
    assert len(loader.dataset) == loader.epoch_samples == 240
    assert loader.dataset.classes == loader.classes == dataset.classes * 2


def test_urls_the_cache_and_statistics(small_dataset, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    lines = []
    with FaultyServer(small_dataset) as server:
        remote = Dataset(server.url, cache_folder=tmp_path / "cache", bearer_token="word", headers=["X-A: b"])
        with Loader(remote, 50, recipe=EVAL, planned_epochs=1, log=lines.append) as loader:
            assert epoch_ids(loader) == epoch_ids(Loader(Dataset(small_dataset), 50, recipe=EVAL))
        assert all(
            sent["Authorization"] == "Bearer word" and sent["X-A"] == "b" for _, sent in server.requests
        )
        again = Loader(remote, 50, recipe=EVAL, planned_epochs=1)
        list(again)
    stats = loader.stats
    assert (stats.batches, stats.samples, stats.decoded_samples) == (3, 120, 120)
    assert stats.origin_bytes > again.stats.origin_bytes and again.stats.cache_bytes > 0
    assert stats.diagnosis.summary.startswith(f"limited by {stats.diagnosis.bottleneck}")
    assert loader.gather_stats().ranks == [stats]
    assert any("rank 0 of 1" in line for line in lines)


@pytest.mark.parametrize("transform", [EVAL, np.array], ids=["recipe", "python"])
def test_damage_comes_at_its_step_or_is_replaced(small_dataset, tmp_path, transform):
    shutil.copytree(small_dataset, tmp_path / "copy")
    shard = sorted((tmp_path / "copy").glob("*.tar.zst"))[-1]
    flip_byte(shard, shard.stat().st_size // 2)
    dataset, options = Dataset(tmp_path / "copy", transform), {"shuffle": False, "workers": 2}

    lenient = Loader(dataset, 4, max_bad_samples=120, **options)
    bad = [(lenient.batch.step, each) for _ in lenient for each in lenient.batch.bad_samples]
    assert len(bad) == lenient.stats.bad_samples > 0 and shard.name in bad[0][1].reason

    strict = Loader(dataset, 4, **options)
    batches = iter(strict)
    for _ in range(bad[0][0]):
        next(batches)
    for _ in range(2):
        with pytest.raises(shardpack.DamagedError, match=shard.name):
            next(batches)
    assert strict.state_dict()["step"] == bad[0][0]
    shutil.copyfile(small_dataset / shard.name, shard)
    assert len(list(batches)) == 30 - bad[0][0]


def test_errors_are_built_ins_too_and_can_be_pickled(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing") as caught:
        Dataset(tmp_path / "missing")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, shardpack.Error) and type(copy) is shardpack.NotFoundError
    assert str(copy) == str(caught.value)
    (tmp_path / "manifest.json").write_text("some text")
    with pytest.raises(OSError, match=r"manifest\.json"):
        Dataset(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch size is 0"),
        ({"batch_size": 1.5}, "batch_size cannot be 1.5"),
        ({"batch_size": 121}, "no full batch"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"last": "keep"}, "'exact', 'drop', 'pad'"),
        ({"dtype": torch.float64}, "'float64'"),
        ({"dtype": torch.bfloat16, "tensors": "numpy"}, "no bfloat16"),
        ({"layout": "hwc"}, "'channels_last'"),
        ({"tensors": "jax"}, "'jax'"),
        ({"device": "mps"}, "'mps'"),
        ({"device": "cuda", "tensors": "numpy"}, "torch tensors"),
        ({"rank": 1}, "both or neither"),
        ({"rank": 1, "world_size": 2, "distributed": False}, "give no ranks"),
        ({"fields": ["png"]}, "no field 'png'"),
        ({"workers": -1}, "workers"),
        ({"collate_fn": list}, "collate_fn"),
        ({"recipe": None, "dtype": "uint8"}, "no recipe"),
        ({"recipe": Recipe([steps.ResizeTo(8, "box")])}, "ResizeTo.interpolation cannot be 'box'"),
    ],
)
def test_what_cannot_work_is_explained(dataset, options, message):
    with pytest.raises(shardpack.InvalidArgumentError, match=message):
        Loader(dataset, **{"batch_size": 4, "recipe": TRAIN, **options})


def test_wrong_types_are_explained(dataset, small_dataset):
    for make, message in [
        (lambda: Loader(str(small_dataset)), "expected a shardpack.Dataset"),
        (lambda: Loader(torch.utils.data.Subset(dataset, [0])), "shardpack.Source"),
        (lambda: Loader(dataset, recipe=np.array), "as its transform"),
        (lambda: Loader(dataset, fields="jpg"), "not the one string"),
        (lambda: Loader(Source(dataset, classes="class0")), "not the one string"),
        (lambda: Loader(dataset)[0], "no dataset"),
        (lambda: list(Loader(dataset).sampler), "lists no samples"),
    ]:
        with pytest.raises(TypeError, match=message):
            make()


def test_names_that_are_not_utf8_survive(tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    image_folder(tmp_path / "in", classes=1)
    write(tmp_path / "in" / odd / f"{odd}.jpg", image_bytes(0))
    run("build", tmp_path / "in", tmp_path / odd)
    dataset = Dataset(tmp_path / odd)
    for subset in ({"classes": [odd]}, {"classes": dataset.classes[:1]}, {"paths": [f"{odd}.jpg"]}):
        loader = Loader(Source(dataset, **subset), 4)
        (([sample], [label]),) = loader
        assert sample.source_path == f"{odd}/{odd}.jpg" and loader.classes[label] == r"caf\xe9"
    with pytest.raises(FileNotFoundError, match="caf"):
        Dataset(tmp_path / odd / "missing")
