"""What `outputs` puts into a batch, against the samples as they were written."""

import collections
import io
import json
import threading

import numpy as np
import pytest
from PIL import Image
from servers import FaultyServer, isolate
from support import image_bytes, write

import shardpack
from shardpack import Dataset, Loader, Source, outputs, recipes, steps
from shardpack.outputs import Array, Bytes, Column, Id, Json, Label, Mask, MultiHot, Path, Text

torch = pytest.importorskip("torch")

COUNT = 24
TAGS = ["cat", "dog", "sofa"]


def latent(number):
    return np.random.default_rng(number).standard_normal((4, 3, 2)).astype(np.float16)


def depth(number):
    return np.random.default_rng(number).integers(0, 1 << 16, (40, 48), np.uint16)


def png(array):
    file = io.BytesIO()
    Image.fromarray(array).save(file, "PNG")
    return file.getvalue()


def written(folder, samples, **columns):
    """Each sample is the keywords of Writer.write, and each column a function of the sample's number."""
    with shardpack.Writer(folder, shard_size="60kB") as writer:
        for number, sample in enumerate(samples):
            writer.write(source_path=number, **sample)
    dataset = Dataset(folder)
    for name, value_of in columns.items():
        dataset.annotate(name, [value_of(int(dataset.source_path(id))) for id in range(len(dataset))])
    return dataset


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    def sample(n):
        fields = {
            "txt": f"photo {n} é",
            "latent": latent(n),
            "depth.png": png(depth(n)),
            "copy.jpg": image_bytes(n),
        }
        fields |= {
            "json": {"n": n, "captions": [f"a{n}", f"b{n}"], "nested": {"x": None}},
            "lines": f"x{n}\r\n\r\n y{n}\r\n",
        }
        if n % 3:
            fields |= {"rare": f"rare {n}", "extra": np.full(2, n, np.int32), "edit.jpg": image_bytes(-n)}
        return dict(image=image_bytes(n), label=n % 2, mask=np.full((40, 48), n, np.uint8), fields=fields)

    return written(
        tmp_path_factory.mktemp("outputs") / "out",
        map(sample, range(COUNT)),
        score=lambda n: n / 4 if n % 3 else None,
        big=lambda n: 2**60 + n,
        flag=lambda n: n % 2 == 0,
        title=lambda n: f"title {n}",
        tags=lambda n: TAGS[: n % 4],
        numbers=lambda n: [n % 2, 4],
        point=lambda n: [n / 2, -n],
    )


def rows(dataset, wanted, batch_size=5, **options):
    """By the sample's number: its row of each output."""
    found = {}
    for paths, batch in Loader(
        dataset, batch_size, outputs=(Path(), wanted), log=len, **{"last": "exact", **options}
    ):
        for row, path in enumerate(paths):
            found[int(path)] = {name: values[row] for name, values in batch.items()}
    return found


@pytest.mark.parametrize(
    "options", [{}, {"tensors": "numpy"}, {"recipe": recipes.train(8), "decode": "cuda-on-host"}]
)
def test_every_kind_gives_its_samples_values(dataset, options):
    wanted = {
        **dict(label=Label(), id=Id(), text=Text(), title=Text("title"), latent=Array("latent"), json=Json()),
        **dict(nested=Json(key="nested"), file=Bytes("jpg"), big=Column("big"), flag=Column("flag")),
        **dict(name=Column("title"), list=Column("tags"), point=Column("point"), tags=MultiHot("tags")),
        **dict(numbers=MultiHot("numbers"), both=Column(["flag", "image_width"], dtype="float64")),
    }
    found = rows(dataset, wanted, **options)
    assert sorted(found) == list(range(COUNT))
    for n, row in found.items():
        assert (row["text"], row["title"], row["name"]) == (f"photo {n} é", f"title {n}", f"title {n}")
        assert (row["json"]["n"], row["nested"], row["file"]) == (n, {"x": None}, image_bytes(n))
        assert (row["label"], dataset.source_path(row["id"]), row["list"]) == (n % 2, str(n), TAGS[: n % 4])
        for name, expected in {
            "latent": latent(n),
            "big": np.int64(2**60 + n),
            "flag": np.bool_(n % 2 == 0),
            "point": np.float32([n / 2, -n]),
            "both": np.float64([n % 2 == 0, 48]),
            "tags": np.float32([tag in TAGS[: n % 4] for tag in TAGS]),
            "numbers": np.float32([n % 2 == 0, n % 2, 0, 0, 1]),
        }.items():
            np.testing.assert_array_equal(np.asarray(row[name]), expected, name, strict=True)


def test_a_batch_has_the_structure_of_its_outputs(dataset):
    Pair = collections.namedtuple("Pair", "ids texts")
    tokenized = Text(
        transform=lambda texts: collections.UserDict(lengths=torch.tensor(list(map(len, texts))))
    )
    loader = Loader(dataset, 4, outputs={"pair": Pair(Id(), [Text()]), ...: tokenized, 7: MultiHot("tags")})
    batch = next(iter(loader))
    assert list(batch) == ["pair", "lengths", 7] and batch["pair"].ids.tolist() == loader.batch.ids.tolist()
    assert batch["lengths"].tolist() == list(map(len, batch["pair"].texts[0]))
    assert loader.multi_hot_values == {"7": TAGS}
    assert next(iter(Loader(dataset, 4, outputs=Id()))).shape == (4,)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f2", ">f4", "f8"])
def test_arrays_keep_their_type_however_they_were_saved(tmp_path, dtype):
    arrays = [(latent(n) * 9).astype(np.int8).astype(dtype) for n in range(3)]
    files = [io.BytesIO() for _ in arrays]
    np.save(files[0], arrays[0])
    np.save(files[1], np.asfortranarray(arrays[1]))
    np.lib.format.write_array(files[2], arrays[2], version=(2, 0))
    found = rows(
        written(tmp_path / "out", ({"fields": {"npy": file.getvalue()}} for file in files)), {0: Array("npy")}
    )
    for n, array in enumerate(arrays):
        np.testing.assert_array_equal(found[n][0].numpy(), array.astype(dtype.strip(">")), strict=True)


def test_a_folder_of_arrays_and_captions_packs_with_the_command_that_is_offered(tmp_path):
    for n in range(2):
        np.save(write(tmp_path / f"in/sub/{n}.txt", f"caption {n}").with_suffix(".npy"), latent(n))
    with pytest.raises(shardpack.NotFoundError, match="To pack its arrays") as raised:
        shardpack.build(tmp_path / "in", tmp_path / "out")
    exec(str(raised.value).splitlines()[-1].strip())
    ((texts, arrays),) = Loader(Dataset(tmp_path / "out"), 2, outputs=(Text(), Array("npy")))
    assert np.array_equal(arrays, [latent(int(text[-1])) for text in texts]) and len(set(texts)) == 2


def test_defaults_fill_the_rows_that_lack_an_output(dataset):
    wanted = {
        **dict(
            text=Text("rare", default=None),
            score=Column("score", default=-1),
            extra=Array("extra", default=7),
        ),
        **dict(row=Array("extra", default=np.array([8, 9])), file=Bytes("rare", default=b"")),
        **dict(key=Json(key="absent", default={}), edit=outputs.Image("edit", default=5)),
        "mask": Mask("edit", default=255),
    }
    loader = Loader(
        dataset, COUNT, outputs={"path": Path(), **wanted}, recipe=recipes.train(8), dtype="uint8"
    )
    (batch,) = loader
    for row, n in enumerate(map(int, batch["path"])):
        got = [
            batch["text"][row],
            batch["file"][row],
            *(batch[name][row].tolist() for name in ("score", "extra", "row")),
        ]
        assert got == (
            [f"rare {n}", b"rare %d" % n, n / 4, [n, n], [n, n]] if n % 3 else [None, b"", -1, [7, 7], [8, 9]]
        )
        assert (batch["edit"][row] == 5).all() == (batch["mask"][row] == 255).all() == (n % 3 == 0)
        assert {name: bool(flags[row]) for name, flags in loader.batch.missing.items()} == {
            name: n % 3 == 0 or name == "key" for name in wanted
        }


def test_a_default_changes_no_value_that_is_there(dataset):
    wanted = {
        "pair": Column(["image_width", "score"], default=[-1, -2]),
        "halves": Column("numbers", default=torch.tensor([0.5, 0.5])),
        "whole": Column("image_width", default=None),
        "edit": outputs.Image("edit", default=(1, 2, 3)),
    }
    for n, row in rows(dataset, wanted, recipe=recipes.train(8), dtype="uint8", layout="nhwc").items():
        assert row["pair"].tolist() == [48, n / 4 if n % 3 else -2]
        assert row["halves"].dtype == row["whole"].dtype == torch.float64
        assert (row["edit"] == torch.tensor([1, 2, 3])).all() == (n % 3 == 0)
    with pytest.raises(shardpack.InvalidArgumentError, match="default cannot be '-1'"):
        next(iter(Loader(dataset, 1, outputs=Column("image_width", default="-1"))))
    with pytest.raises(shardpack.UnsupportedError, match="float16 cannot hold"):
        next(iter(Loader(dataset, 1, outputs=Column("big", dtype="float16"))))


def test_tags_in_one_text_are_parted_or_warned_of(tmp_path):
    texts = ["dog, red car", "red car;cat,", " "]
    dataset = written(tmp_path / "out", [{"image": image_bytes(0)}] * 3, tags=texts.__getitem__)
    found = rows(dataset, {0: MultiHot("tags", separators=",;", default=[])})
    assert [found[n][0].tolist() for n in range(3)] == [[0, 1, 1], [1, 0, 1], [0, 0, 0]]
    lines = []
    next(iter(Loader(dataset, 1, outputs=MultiHot("tags", default=0), log=lines.append)))
    assert any("as one value; give it `separators`" in line for line in lines)


def test_a_named_image_never_stands_in_for_the_main_one(tmp_path):
    dark, light = (np.full((8, 8, 3), level, np.uint8) for level in (0, 200))
    pair = {"source.png": png(dark), "target.jpg": png(light)}
    dataset = written(tmp_path / "out", [{"fields": pair}, {"fields": {"target.jpg": png(light)}}])
    wanted = {"before": outputs.Image(default=7), "after": outputs.Image("target")}
    found = rows(dataset, wanted, recipe=recipes.train(4), dtype="uint8")
    assert [[int(image.max()) for image in found[n].values()] for n in range(2)] == [[0, 200], [7, 200]]


@pytest.mark.parametrize(
    "output", [Text("rare"), Column("score"), Array("extra"), outputs.Image("edit"), Bytes("rare")]
)
def test_a_sample_that_lacks_an_output_is_named_or_replaced(dataset, output):
    options = dict(outputs={"wanted": output, "path": Path()}, recipe=recipes.train(8), log=len)
    with pytest.raises(
        shardpack.UnsupportedError, match=r"sample \d+ \((0|3|6|9|12|15|18|21)\).* lacks .*'wanted'.*default"
    ):
        list(Loader(dataset, 4, **options))
    loader = Loader(dataset, 4, max_bad_samples=COUNT // 3, **options)
    assert all(int(path) % 3 for batch in loader for path in batch["path"])
    assert loader.stats.bad_samples == COUNT // 3


@pytest.mark.parametrize(
    ("odd", "output", "message"),
    [
        (
            {"npy": np.zeros((3, 2))},
            Array("npy"),
            r"float64 \(3, 2\), where other samples have float64 \(2, 3\)",
        ),
        ({"npy": np.zeros((2, 3), np.int8)}, Array("npy"), r"it is int8"),
        ({"npy": b"\x93NUMPY\1\0\xff\xff.."}, Array("npy"), "cut short"),
        ({"npy": np.array(["a"])}, Array("npy"), "must be bools, integers or floats"),
        ({"txt": "caf\xe9".encode("cp1252")}, Text(), "not UTF-8"),
        ({"meta.json": b"{"}, Json("meta"), "not valid JSON"),
        ({"meta.json": b'1, "a": 2'}, Json("meta"), "not valid JSON"),
        ({"meta.json": b'{"a": 1}\0'}, Json("meta", "a"), "not valid JSON"),
        ({"meta.json": {"b": 1}}, Json("meta", "a"), "lacks the key 'a'"),
    ],
)
def test_the_odd_sample_is_named_wherever_it_lies(tmp_path, odd, output, message):
    usual = {"npy": np.zeros((2, 3)), "txt": b"\xef\xbb\xbftext", "meta.json": b'{"a": NaN}'}
    for place in range(4):
        dataset = written(
            tmp_path / str(place), ({"fields": usual | (odd if n == place else {})} for n in range(4))
        )
        with pytest.raises(shardpack.Error, match=rf"sample \d \({place}\).*{message}"):
            list(Loader(dataset, 4, outputs=output))
    others = Source(dataset, paths=["0", "1", "2"])
    (batch,) = Loader(others, 4, outputs=(Text(), Json("meta", "a")))
    assert batch[0] == ["text"] * 3 and np.isnan(batch[1]).all()


@pytest.mark.parametrize(
    ("wanted", "options", "message"),
    [
        (Text("caption"), {}, "no field or column 'caption', only .*txt.*title"),
        (Column("scor", default=0), {}, "no column 'scor'"),
        (Array("txt"), {}, "no file of numpy.save"),
        (Array("extra", default=0.5), {}, "int32 cannot hold"),
        (Array("extra", default=[1, 2, 3]), {}, "has 3 numbers; give one, or 2"),
        (Column("score", dtype="float16", default=1e6), {}, "float16 cannot hold"),
        (MultiHot("score"), {}, "holds measurements"),
        (outputs.Image(mean=0.5), {}, "^mean cannot be"),
        (Column(["score", "title"]), {}, "single numbers"),
        (Column("big", dtype="complex64"), {}, "dtype cannot be"),
        (MultiHot("tags", values=["Cat"]), {}, "none of the values, but others such as 'cat'"),
        (Text(drop_chance=10), {}, "from 0 to 1"),
        (Text(transform=len, default=None), {}, "give a string"),
        (outputs.Image(), {}, "need a recipe"),
        (outputs.Image(view=1), {"recipe": recipes.train()}, "no view 1"),
        (outputs.Image("copy"), {"recipe": recipes.clips()}, "a clip has one image"),
        (
            (outputs.Image(), MultiHot("tags")),
            {"recipe": recipes.deit(mixup=recipes.Mixup())},
            "Mixup mixes one",
        ),
        ({...: Text()}, {}, "merges the dict"),
        ({}, {}, "is empty"),
        (Text(), {"with_ids": True}, "use Label"),
        (Text(), {"collate_fn": list}, "both make the batch"),
        (Text(), {"fields": ["txt"]}, "leave it out"),
    ],
)
def test_outputs_that_cannot_work_are_refused_at_once(dataset, wanted, options, message):
    with pytest.raises(shardpack.InvalidArgumentError, match=message):
        Loader(dataset, 4, outputs=wanted, **options)


def test_captions_are_drawn_evenly_by_the_seed_alone(dataset):
    wanted = {
        "list": Text("json", key="captions", drop_chance=0.2),
        "same": Text("json", list, key="captions", drop_chance=0.2),
        "other": Text("json", key="n", drop_chance=0.2),
        "lines": Text("lines", lines=True),
        "names": Text(["txt", "title", "rare"]),
    }
    epochs = [rows(dataset, wanted, seed=seed) for seed in range(40)]
    assert epochs[0] != epochs[1]
    assert epochs[0] == rows(dataset, wanted, 3, rank=0, world_size=2) | rows(
        dataset, wanted, 3, rank=1, world_size=2, threads=3
    )
    drawn = [(n, row) for epoch in epochs for n, row in epoch.items()]
    assert all(
        row["list"] == row["same"] in ("", f"a{n}", f"b{n}") and row["lines"][1:] == str(n)
        for n, row in drawn
    )
    assert np.mean([row["list"] == row["other"] == "" for _, row in drawn]) == pytest.approx(0.04, abs=0.02)
    for name, shares in {
        "list": {"": 0.2, "a": 0.4, "b": 0.4},
        "lines": {"x": 0.5, "y": 0.5},
        "names": {"p": 7 / 18, "t": 7 / 18, "r": 4 / 18},
    }.items():
        counts = collections.Counter(row[name][:1] for _, row in drawn)
        assert {key: count / len(drawn) for key, count in counts.items()} == pytest.approx(shares, abs=0.05)


def test_a_transform_runs_once_a_batch_and_ahead_of_the_trainer(dataset):
    calls, second = [], threading.Event()

    def tokenize(texts):
        calls.append((texts, threading.current_thread()))
        if len(calls) == 2:
            second.set()
        return [text.upper() for text in texts]

    loader = Loader(dataset, 4, outputs=(Text(), Text(transform=tokenize)))
    batches = iter(loader)
    seen = [next(batches)]
    assert second.wait(30)
    seen += [*batches, *loader]
    assert [texts for texts, _ in calls] == [texts for texts, _ in seen]
    assert all(tokens == [text.upper() for text in texts] for texts, tokens in seen)
    assert threading.current_thread() not in {thread for _, thread in calls}


def test_a_failed_transform_a_new_recipe_and_a_resume_lose_no_batch(dataset):
    def loader_with(transform):
        return Loader(
            dataset, 4, recipe=recipes.train(8), outputs=(outputs.Image(), Text(transform=transform))
        )

    def fails_once(texts, calls=iter(range(-1, 99))):  # noqa: B008
        return [1 / next(calls), texts][1]

    expected = [texts for _, texts in loader_with(list)]
    loader = loader_with(fails_once)
    batches = iter(loader)
    seen = [next(batches)]
    with pytest.raises(shardpack.TransformError, match=r"step 1 .*output '1': ZeroDivisionError"):
        next(batches)
    seen.append(next(batches))
    loader.recipe = recipes.train(6)
    seen.append(next(batches))
    loader.load_state_dict(loader.state_dict())
    seen += loader
    assert [texts for _, texts in seen] == expected and [images.shape[-1] for images, _ in seen] == [
        8,
        8,
        6,
        6,
        6,
        6,
    ]


def test_an_empty_batch_has_the_usual_structure(dataset):
    def tokenize(texts):
        return {"ids": torch.ones(len(texts), len(texts[0]) * 0 + 7)}

    wanted = {...: Text(transform=tokenize), "latent": Array("latent"), "json": Json()}
    (batch,) = Loader(Source(dataset, ids=[0]), 4, outputs=wanted, rank=1, world_size=2)
    assert (batch["ids"].shape, batch["latent"].shape, batch["json"]) == ((0, 7), (0, 4, 3, 2), [])


@pytest.mark.parametrize("decode", ["cpu", "cuda-on-host"])
def test_images_and_masks_are_the_recipes_own(dataset, decode):
    for recipe in (
        recipes.dino(8, 4, 1),
        recipes.segmentation(8),
        recipes.clips(8),
        recipes.deit(8, mixup=recipes.Mixup()),
    ):
        images = [outputs.Image(view=view) for view in range(len(recipe.views))]
        wanted = (images if len(images) > 1 else images[0], Mask() if recipe.masks else Label())
        options = dict(recipe=recipe, layout="channels_last", log=len)
        torch.testing.assert_close(
            list(Loader(dataset, 5, outputs=wanted, decode=decode, **options)),
            list(Loader(dataset, 5, **options)),
            rtol=0,
            atol=0,
        )


def test_a_samples_images_share_one_geometry(dataset):
    moves = [steps.RandomResizedCrop(16, interpolation="lanczos"), steps.RandomHorizontalFlip()]
    recipe = recipes.Recipe([*moves, steps.Solarize(0)], mean=[0] * 3, std=[1 / 255] * 3)
    wanted = {
        **dict(
            path=Path(), image=outputs.Image(), copy=outputs.Image("copy"), depth=Mask("depth", dtype="int32")
        ),
        **dict(plain=outputs.Image("copy", colors=False, std=[1] * 3), coded=Mask("copy.jpg", dtype="int32")),
    }
    loader = Loader(dataset, COUNT, recipe=recipe, outputs=wanted, layout="nhwc")
    (batch,) = loader
    assert torch.equal(batch["image"], batch["copy"]) and batch["coded"].max() < 256
    for row, (x, y, width, height, flipped) in enumerate(loader.batch.crops[0].tolist()):

        def moved(image, resample, box=(x, y, x + width, y + height), step=1 - 2 * flipped):
            return np.asarray(image.crop(box).resize((16, 16), resample))[:, ::step]

        n = int(batch["path"][row])
        expected = moved(Image.open(io.BytesIO(image_bytes(n))), Image.Resampling.LANCZOS)
        np.testing.assert_allclose(batch["plain"][row] * 255, expected, atol=1e-3)
        np.testing.assert_allclose(batch["image"][row], 255 - expected, atol=1e-3)
        assert np.array_equal(
            batch["depth"][row], moved(Image.fromarray(depth(n).astype(np.int32)), Image.Resampling.NEAREST)
        )


def test_pairs_need_no_main_image_but_one_size(tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (40, 48, 3), np.uint8)
    pairs = [
        {"a.jpg": image_bytes(0), "b.jpg": image_bytes(1, size), "ids.png": png(colours)}
        for size in [(48, 40), (24, 20)]
    ]
    dataset = written(tmp_path / "out", ({"fields": fields} for fields in pairs))
    wanted = (outputs.Image("a"), outputs.Image("b"), Mask("ids", dtype=torch.int32))
    options = dict(recipe=recipes.Recipe([steps.CenterCrop((40, 48))]), outputs=wanted)
    ((first, second, ids),) = Loader(Source(dataset, paths=["0"]), 1, **options)
    assert not torch.equal(first, second) and np.array_equal(ids[0], colours @ [1, 1 << 8, 1 << 16])
    with pytest.raises(shardpack.UnsupportedError, match=r"\(1\).*differ in size, 48 x 40 and 24 x 20"):
        list(Loader(dataset, 1, **options))


def test_a_mix_takes_each_text_from_where_its_dataset_has_it(dataset, tmp_path):
    other = written(tmp_path / "out", [{"image": image_bytes(0)}], txt=lambda _: "from a column")
    ((texts, scores),) = Loader([dataset, other], 99, outputs=(Text(), Column("score", default=-2)))
    assert len(set(texts)) == COUNT + 1 and scores[texts.index("from a column")] == -2
    with pytest.raises(shardpack.InvalidArgumentError, match="no column 'big'"):
        Loader([dataset, other], 99, outputs=Column("big"))


def test_outputs_cost_requests_for_each_shard_and_none_for_each_sample(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    unused = np.random.default_rng(0).bytes(200_000)
    with shardpack.Writer(tmp_path / "out") as writer:
        for n in range(100):
            writer.write(
                image_bytes(n), fields={"json": json.dumps(n).encode(), "large": unused, "txt": "text"}
            )
    Dataset(tmp_path / "out").annotate("score", np.arange(100))
    wanted = (outputs.Image(), Text(), Json(), Column("score"), Path())
    with FaultyServer(tmp_path) as server:
        loader = Loader(
            Dataset(f"{server.url}/out"), 10, recipe=recipes.train(8), outputs=wanted, planned_epochs=1
        )
        assert sorted(score for batch in loader for score in batch[3].tolist()) == list(range(100))
        assert len(server.requests) < 30


@pytest.mark.parametrize("workers", [0, 2])
def test_the_budget_of_bad_samples_covers_python_transforms(dataset, workers):
    def transform(sample):
        return int(sample.text("rare.txt").split()[1]), sample.label

    def loader_with(budget, transform=transform):
        source = Source(
            Dataset(dataset.location, sample_transform=transform), paths=list(map(str, range(12)))
        )
        return Loader(source, 5, workers=workers, with_ids=True, max_bad_samples=budget, log=lines.append)

    lines, epochs = [], []
    for loader in (loader_with(4), loader_with(4)):
        bad = []
        epochs.append([])
        for numbers, labels, ids in loader:
            assert [int(dataset.source_path(id)) for id in ids] == numbers.tolist()
            assert labels.tolist() == loader.batch.labels.tolist() == (numbers % 2).tolist()
            bad += [int(dataset.source_path(each.id)) for each in loader.batch.bad_samples]
            epochs[-1] += numbers.tolist()
        assert sorted(bad) == [0, 3, 6, 9] and loader.stats.bad_samples == 4
    assert epochs[0] == epochs[1] and len(epochs[0]) == 12 and max(epochs[0]) < 12
    assert sum("replaced bad sample" in line for line in lines) == 8
    with pytest.raises(shardpack.TransformError, match=r"than the 3 allowed: .*rare") as raised:
        list(loader_with(3))
    assert raised.value.source_path == dataset.source_path(raised.value.id)
    with pytest.raises(shardpack.TransformError, match="were bad too"):
        list(loader_with(99, lambda _: 1 / 0))
