"""The product does what docs/reference/format.md and order.md say, as the spec_ modules read them."""

import io
import json
import os
import re
import shutil
import struct
import tarfile

import pytest
import spec_order
import spec_reader as spec
from PIL import Image
from support import ROOT, flip_byte, image_bytes, image_folder, json_lines, run, samples, write

import shardpack


def pack(source, output, *options):
    run("build", source, output, *options)
    return read(output)


def read(folder):
    """The dataset, which the command must list alike."""
    dataset = spec.Dataset(folder)
    names = [entry["name"] for entry in dataset.manifest["shards"] for _ in range(entry["samples"])]
    assert [(s["id"], os.fsencode(s["source"]), s["label"], s["shard"]) for s in samples(folder)] == [
        (number, sample.source, sample.label, names[number]) for number, sample in enumerate(dataset.samples)
    ]
    return dataset


def write_tar(path, members, **options):
    with tarfile.open(path, "w", **options) as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


@pytest.mark.parametrize(("compress", "suffix"), [("zstd", ".tar.zst"), ("none", ".tar")])
def test_packed_shards(tmp_path, small_source, compress, suffix):
    dataset = pack(small_source, tmp_path, "--compress", compress, "--shard-size", "100k", "--seed", 3)
    assert len(dataset.shards) > 1
    assert dataset.manifest["seed"] == "0000000000000003"
    keys = [sample.key for sample in dataset.samples]
    assert keys == sorted(keys) == [f"{spec.digest(sample.source, 3):016x}" for sample in dataset.samples]
    for sample in dataset.samples:
        source = sample.source.decode()
        assert list(sample.members) == ["jpg", "cls", "json"]
        assert sample.members["jpg"] == (small_source / source).read_bytes()
        assert sample.members["cls"] == b"%d" % sample.label
        assert sample.metadata() == {"shardpack": 1, "source": source, "class": f"class{sample.label}"}
        assert sample.image == ("JPEG", 1, 48, 40)
        assert len(sample.chunks) == 1
    for number, shard in enumerate(dataset.shards):
        assert shard.path.name == f"shard-{number:06d}{suffix}"
        assert len(shard.headers) == 3 * len(shard.samples)
        assert {(h.mode, h.mtime, h.uid, h.gid, h.uname) for h in shard.headers.values()} == {
            (0o644, 0, 0, 0, "")
        }
        closing = [chunk for chunk in shard.chunks if chunk.tar_end > chunk.tar_start][-1]
        assert shard.tar[closing.tar_start :] == bytes(1024)


def test_every_image_format_and_a_path_that_is_not_utf8(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    expected = {  # The field, format and orientation. The names' extensions play no part.
        image_bytes(0, exif=turned): ("jpg", "JPEG", 6),
        image_bytes(0, kind="PNG"): ("png", "PNG", 1),
        image_bytes(0, kind="WEBP"): ("webp", "WebP", 1),
        image_bytes(0, kind="TIFF"): ("tiff", "TIFF", 1),
        image_bytes(0, kind="GIF"): ("gif", "GIF", 1),
        image_bytes(0, kind="BMP"): ("bmp", "BMP", 1),
        image_bytes(0, kind="PPM"): ("ppm", "PNM", 1),
        image_bytes(0, kind="PPM", mode="L"): ("pgm", "PNM", 1),
        image_bytes(0, kind="PPM", mode="1"): ("pbm", "PNM", 1),
    }
    for number, content in enumerate(expected):
        write(tmp_path / "source" / os.fsdecode(b"\xff%d.jpg" % number), content)
    dataset = pack(tmp_path / "source", tmp_path / "out")
    for sample in dataset.samples:
        field, *facts = expected.pop(sample.members[sample.main_image()])
        assert (list(sample.members), sample.image, sample.label) == ([field, "json"], (*facts, 48, 40), -1)
        assert sample.metadata() == {
            "shardpack": 1,
            "source": sample.source.decode(errors="backslashreplace"),
            "source_hex": sample.source.hex(),
        }
    assert not expected


def test_masks_and_sidecars(tmp_path):
    files = {"jpg": "a.jpg", "mask.png": "a_mask.png", "json": "a.json", "txt": "a.txt"}
    contents = [image_bytes(0), image_bytes(1, kind="PNG", mode="L"), b'{"source": "a camera"}', b""]
    for name, content in zip(files.values(), contents, strict=True):
        write(tmp_path / "source" / name, content)
    (sample,) = pack(tmp_path / "source", tmp_path / "out", "--pairs", "yes", "--sidecars", "yes").samples
    assert sample.metadata() == {"shardpack": 1, "source": "a.jpg", "files": files}
    assert [sample.members[field] for field in files] == contents
    assert sample.main_image() == "jpg"


@pytest.mark.parametrize("compress", ["zstd", "none"])
def test_a_large_clip_spans_chunks(tmp_path, compress):
    for number in range(12):
        write(tmp_path / f"source/walk/long/{number}.jpg", image_bytes(number, (160, 120)))
        write(tmp_path / f"source/run/short/{number}.jpg", image_bytes(number))
    dataset = pack(tmp_path / "source", tmp_path / "out", "--layout", "clips", "--compress", compress)
    clips = {sample.source: sample for sample in dataset.samples}
    assert {name: len(clip.chunks) for name, clip in clips.items()} == {b"walk/long": 12, b"run/short": 1}
    for name, clip in clips.items():
        files = clip.metadata()["files"]
        assert files == {f"{number:06d}.jpg": f"{name.decode()}/{number}.jpg" for number in range(12)}
        assert all(
            clip.members[field] == (tmp_path / "source" / path).read_bytes() for field, path in files.items()
        )
        assert clip.main_image() == "000000.jpg"
    for field in ("000000.jpg", "000011.jpg"):
        spec.check_seek_points(clips[b"walk/long"], field)


@pytest.mark.parametrize("dialect", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_adopted_tars(tmp_path, dialect):
    large, small, long_key = image_bytes(0, (96, 64), quality=95), image_bytes(1), "long" * 40
    members = {
        "v1.0/a.png": image_bytes(2, kind="PNG"),
        "v1.0/a.JPG": large,
        "v1.0/a.cls": b"2\n",
        "no-field": bytes(300_000),
        f"{long_key}.mask.jpg": small,
        f"{long_key}.10.jpg": small,
        f"{long_key}.9.jpeg": large,
        "text.txt": b"",
    }
    write_tar(tmp_path / "data.tar", members, format=dialect)
    run("index", tmp_path / "data.tar", "-o", tmp_path / "out")
    dataset = read(tmp_path / "out")
    assert dataset.manifest["shards"][0]["name"] == "../data.tar"
    assert [(s.source.decode(), s.label, s.main_image(), s.image) for s in dataset.samples] == [
        ("v1.0/a", 2, "jpg", ("JPEG", 1, 96, 64)),
        (long_key, -1, "9.jpeg", ("JPEG", 1, 96, 64)),
        ("text", -1, None, (None, 0, 0, 0)),
    ]
    assert {f"{s.key}.{field}": content for s in dataset.samples for field, content in s.members.items()} == {
        name.lower(): content for name, content in members.items() if name != "no-field"
    }
    assert spec.check_seek_points(dataset.samples[0]) == spec.check_seek_points(dataset.samples[1])


def test_splits_and_an_append(tmp_path):
    for split in ("train", "val"):
        image_folder(tmp_path / "source" / split, classes=2, per_class=2, seed=split)
    run("build", tmp_path / "source", tmp_path / "out")
    before = spec.read_splits(tmp_path / "out")
    assert {name: len(dataset.samples) for name, dataset in before.items()} == {"train": 4, "val": 4}
    write(tmp_path / "more/class1/new.jpg", image_bytes(0))
    after = pack(tmp_path / "more", tmp_path / "out/train", "--append")
    assert (after.samples[:4], after.samples[4].source) == (before["train"].samples, b"class1/new.jpg")
    prefix = spec.fingerprint(after.manifest["shards"][:-1])
    assert prefix == spec.from_hex(before["train"].manifest["fingerprint"])


def test_seek_points_are_where_a_decoder_arrives(tmp_path):
    size = (107, 70)  # No whole number of MCUs.
    with_points = {
        "444": image_bytes(0, size, quality=95, subsampling=0),
        "422": image_bytes(1, size, quality=95, subsampling=1),
        "420": image_bytes(2, size, quality=95, subsampling=2),
        "grey": image_bytes(3, size, quality=98, mode="L"),
        "own-tables": image_bytes(4, size, quality=95, optimize=True),
        "restarts": image_bytes(4, size, quality=95, restart_marker_blocks=5),
        "trailer": image_bytes(5, size, quality=95) + b"more bytes",
        "one-point": image_bytes(6, (16, 16), comment=bytes(5000)),
    }
    without = {
        "progressive": image_bytes(7, size, quality=95, progressive=True),
        "cmyk": image_bytes(8, size, quality=95, mode="CMYK"),
        "narrow": image_bytes(9, (15, 400), quality=95),
        "too-small-to-pay": image_bytes(10, (16, 16)),
    }
    assert all(b"\xff\0" in spec.Jpeg(with_points[name]).entropy_data for name in ("444", "420", "grey"))
    for name, content in (with_points | without).items():
        write(tmp_path / "source" / f"{name}.jpg", content)
    dataset = pack(tmp_path / "source", tmp_path / "out")
    recorded = {sample.source.decode()[:-4]: sample for sample in dataset.samples if sample.seek_record}
    assert recorded.keys() == with_points.keys()
    for name, sample in recorded.items():
        _, points = spec.check_seek_points(sample)
        assert (len(points) == 1) == (name == "one-point")
        assert len(sample.seek_record) + 10 <= 0.0195 * len(with_points[name])


@pytest.fixture
def tiny(tmp_path):
    source = image_folder(tmp_path / "source", classes=2, per_class=1, size=(96, 64))
    run("build", source, tmp_path / "out", "--compress", "none")
    return tmp_path / "out"


@pytest.mark.parametrize("suffix", ["tar", "idx", "seek"])
def test_the_hashes_reach_both_ends_of_every_file(tiny, suffix):
    for offset in (0, -1):
        spec.Dataset(tiny)
        flip_byte(tiny / f"shard-000000.{suffix}", offset)
        with pytest.raises(AssertionError):
            spec.Dataset(tiny)
        flip_byte(tiny / f"shard-000000.{suffix}", offset)


def test_unknown_keys_and_sections_in_any_order_are_ignored(tiny, tmp_path):
    dataset, changed = spec.Dataset(tiny), shutil.copytree(tiny, tmp_path / "changed")
    sections = {99: b"from a later version", **dict(reversed(dataset.shards[0].sections.items()))}
    header = struct.pack("<8sII", b"SHPKIDX1", len(dataset.samples), len(sections))
    header += b"".join(
        struct.pack("<IQQ", kind, len(data), spec.digest(data)) for kind, data in sections.items()
    )
    index = write(changed / "shard-000000.idx", header + b"".join(sections.values()))
    manifest = dataset.manifest | {"later": [{"name": 1}]}
    manifest["shards"][0] |= {
        "index_bytes": index.stat().st_size,
        "index_hash": f"{spec.digest(header):016x}",
        "later": 1,
    }
    manifest["checksum"] = f"{spec.manifest_checksum(manifest):016x}"
    write(changed / "manifest.json", json.dumps(manifest, indent=1, sort_keys=True))
    assert read(changed).samples == dataset.samples
    run("verify", changed)
    options = ("--recipe", "eval", "--size", 32)
    assert json_lines("read", changed, *options) == json_lines("read", tiny, *options)


def test_the_examples_in_the_page_on_order():
    page = (ROOT / "docs/reference/order.md").read_text()
    names = [f"{shard}:{sample}" for shard, size in enumerate((5, 4, 3)) for sample in range(size)]
    members, shards = [range(5), range(5, 9), range(9, 12)], [(113_000 * n, n) for n in (5, 4, 3)]
    for order, window, weights in [(1, 4, None), (2, 4, None), (2, 6, None), (2, 4, [1, 1])]:
        source = spec_order.Source(members, shards, [1] + [0] * 11, weights)
        for rank in range(2):
            (batch,) = spec_order.ORDERS[order]([source], seed=1, shuffle_window=window).batches(
                2, rank, 2, 6
            )
            assert f"`{' '.join(names[i] for _, i, _ in batch)}`" in page
    state = re.search(r'\{"format":"shardpack-state".*?"full_checksum":"\w+"\}', page, re.DOTALL)[0]
    assert spec_order.read_state(state)["stretches"] == [[1, 4, 2]]


class Case:
    """Settings of an epoch, for both the command and spec_order."""

    def __init__(self, datasets, order, mix=None, only_labels=None, class_weights=None, **settings):
        (self.folder, dataset), (other_folder, other) = datasets
        settings = {"seed": 11, "shuffle_window": 30} | settings
        self.order = spec_order.ORDERS[order]([first := spec_order.Source.whole(dataset)], **settings)
        self.flags = [] if settings.pop("shuffle", True) else ["--no-shuffle"]
        self.flags += [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value]
        self.flags += [f"--order={order}"] if order > 1 else []
        if only_labels:
            first.members = [[i for i in ids if first.labels[i] in only_labels] for ids in first.members]
            self.flags += ["--only-classes", ",".join(f"class{label}" for label in only_labels)]
        if class_weights:
            first.class_weights = class_weights
            self.flags += ["--class-weights", ",".join(map(str, class_weights))]
        if mix:
            setting, *values = mix
            self.order.sources.append(spec_order.Source.whole(other))
            for source, value in zip(self.order.sources, values, strict=True):
                setattr(source, setting, value)
            flag = {"weight": "--weights", "repeat": "--source-repeats"}[setting]
            self.flags += ["--mix", other_folder, flag, ",".join(map(str, values))]

    def check(self, rank, world_size, batch_size, *flags, stretches=(), steps=None):
        flags += ("--rank", rank, "--world-size", world_size, "--batch-size", batch_size)
        flags += () if steps is None else ("--stop-after", steps)
        lines = json_lines("read", self.folder, "--epoch", 6, *self.flags, *flags)
        expected = self.order.batches(6, rank, world_size, batch_size, stretches)[:steps]
        assert expected or steps == 0
        assert [line["ids"] for line in lines] == [[i for _, i, _ in batch] for batch in expected]
        if len(self.order.sources) > 1:
            assert [line["source_indices"] for line in lines] == [
                [s for s, _, _ in batch] for batch in expected
            ]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory, small_dataset):
    """The second has larger samples, and so shorter extents. Its last shard's are larger still."""
    folder = tmp_path_factory.mktemp("other")
    pack(image_folder(folder / "source", 2, 9, (120, 90)), folder / "out", "--shard-size", "50k")
    for number in range(5):
        write(folder / f"more/class1/large{number}.jpg", image_bytes(number, (320, 240)))
    other = pack(folder / "more", folder / "out", "--append")
    return (small_dataset, spec.Dataset(small_dataset)), (folder / "out", other)


@pytest.fixture(params=[1, 2], ids="order{}".format)
def order(request):
    return request.param


@pytest.mark.parametrize(
    ("ranks", "batch_size", "settings"),
    [
        (3, 7, {"shuffle_window": 4}),
        (1, 7, {"shuffle_window": 30}),
        (2, 7, {"shuffle_window": 45}),
        (2, 7, {"shuffle_window": 1000}),
        (1, 4096, {"shuffle_window": 0, "epoch_samples": 30_000}),  # Enough to feel the default window.
        (1, 256, {"shuffle_window": 14, "epoch_samples": 2100}),  # Three groups of extents.
        (3, 7, {"last": "drop", "epoch_samples": 104}),
        (3, 7, {"last": "pad", "epoch_samples": 106}),  # Two ranks end without a row.
        (3, 1, {"epoch_samples": 7}),  # Two ranks end on an empty batch.
        (2, 6, {"partitions": 6, "last": "pad", "epoch_samples": 117}),
        (4, 7, {"nodes": 2, "epoch_samples": 301}),
        (3, 4, {"augment_repeats": 3, "epoch_samples": 250}),
        (2, 7, {"only_labels": (0, 2), "epoch_samples": 77}),
        (2, 7, {"only_labels": (0, 1, 3), "class_weights": (0.1, 0, 9, 0.7)}),
        (3, 7, {"mix": ("repeat", 0.5, 2.25), "shuffle_window": 60}),
        (2, 4, {"mix": ("weight", 0.7, 0.3), "augment_repeats": 2, "nodes": 2}),
        (2, 70, {"class_weights": (1, 0, 30, 4), "epoch_samples": 900, "nodes": 2, "partitions": 14}),
        (1, 700, {"shuffle_window": 2000, "epoch_samples": 7000, "partitions": 7}),  # Teams of unequal size.
        (2, 7, {"shuffle": False}),
        (3, 4, {"shuffle": False, "mix": ("repeat", 1, 2), "augment_repeats": 2, "epoch_samples": 200}),
    ],
    ids=str,
)
def test_the_order_of_an_epoch(datasets, order, ranks, batch_size, settings):
    case = Case(datasets, order, **settings)
    for rank in range(ranks):
        case.check(rank, ranks, batch_size)


@pytest.mark.parametrize(
    "settings", [{"class_weights": (1, 3), "epoch_samples": 200}, {"only_labels": (1,), "nodes": 2}], ids=str
)
def test_the_order_of_unequal_shards(datasets, order, settings):
    case = Case(datasets[::-1], order, mix=("repeat", 9, 1), **settings)
    for rank in range(4):
        case.check(rank, 4, 7)


@pytest.fixture(scope="module")
def corrected(tmp_path_factory, small_dataset):
    """It has a column, and has lost some samples."""
    folder = shutil.copytree(small_dataset, tmp_path_factory.mktemp("corrected") / "out")
    shardpack.Dataset(folder).annotate("amount", [[0, 0.3, None, 1, 2, 7.5, 1][i % 7] for i in range(120)])
    run("remove", folder, "/dev/stdin", "--ids", input="0\n5\n61\n119\n")
    return folder, spec.Dataset(folder)


@pytest.mark.parametrize(
    ("flag", "settings"),
    [
        (None, {}),
        ("--repeat-column", {}),
        ("--weight-column", {"epoch_samples": 300}),
        ("--weight-column", {"class_weights": (1, 0, 3, 2)}),
    ],
    ids=str,
)
def test_the_order_of_a_corrected_dataset(corrected, order, flag, settings):
    case = Case([corrected, corrected], order, **settings)
    if flag:
        values = [sample.columns.get("amount") for sample in corrected[1].samples]
        case.order.sources[0].weigh_by(values, repeats=flag == "--repeat-column")
        case.flags += [flag, "amount"]
    for rank in range(3):
        case.check(rank, 3, 7)


@pytest.mark.parametrize("shuffle", [True, False])
def test_the_seeds_of_augmentation(datasets, order, shuffle):
    settings = {"seed": 11, "shuffle": shuffle, "shuffle_window": 30, "augment_repeats": 2}
    model = Case(datasets, order, mix=("repeat", 1, 5), **settings).order
    sources = [
        shardpack.Source(shardpack.Dataset(folder), repeat=source.repeat)
        for (folder, _), source in zip(datasets, model.sources, strict=True)
    ]
    loader = shardpack.Loader(sources, 7, rank=1, world_size=2, tensors="numpy", order=order, **settings)
    loader.set_epoch(6)
    assert [loader.batch.seeds.tolist() for _ in loader] == [
        [model.augmentation_seed(6, delivery) for delivery in batch] for batch in model.batches(6, 1, 2, 7)
    ]


@pytest.mark.parametrize(
    "settings", [{"last": "exact"}, {"last": "drop"}, {"last": "pad"}, {"augment_repeats": 2}], ids=str
)
def test_resuming_on_other_world_sizes(tmp_path, datasets, order, settings):
    case, path, flags, stretches = Case(datasets, order, **settings), tmp_path / "state.json", [], []
    for ranks, batch_size, steps in [(4, 2, 0), (2, 7, 2), (2, 7, 1), (5, 5, 0), (3, 4, 2)]:
        case.check(1, ranks, batch_size, *flags, "--save-state", path, stretches=stretches, steps=steps)
        state = spec_order.read_state(path.read_text())
        flags, stretches = ["--resume", path], state["stretches"]
    manifest = datasets[0][1].manifest
    counts = {key: len(manifest[key]) for key in ("shards", "classes")}
    assert state["datasets"] == [{"fingerprint": manifest["fingerprint"], **counts}]
    names = spec.digest(b"".join(map(spec.string, manifest["classes"])))
    assert (state["version"], state["sources"][0]["class_names"]) == (order, f"{names:016x}")
    assert (state["seed"], state["epoch"], state["last"]) == ("000000000000000b", 6, case.order.last)
    assert stretches == [[2, 7, 3], [3, 4, 2]]
    write(path, json.dumps(state | {"later": 1}, indent=1, sort_keys=True))
    for rank in range(4):
        case.check(rank, 4, 5, *flags, stretches=stretches)
