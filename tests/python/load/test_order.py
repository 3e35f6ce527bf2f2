"""The second order as a user meets it, and what a saved state and the ranks' check guard."""

import json
import random
import tarfile
from collections import Counter
from itertools import islice

import pytest
from support import ids_of, image_bytes, image_folder, json_lines, run, samples, write

from shardpack import Dataset, InvalidArgumentError, Loader, MismatchError, Source

pytest.importorskip("torch")

from forked_ranks import on_ranks


def write_tar(path, labels, content=b"x"):
    with path.open("wb") as file:
        for number, label in enumerate(labels):
            members = {"cls": b"%d" % label} | ({"bin": content} if content else {})
            for field, data in members.items():
                header = tarfile.TarInfo(f"{path.stem}{number}.{field}")
                header.size = len(data)
                file.write(header.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % 512))
        file.write(bytes(1024))
    return path


def plan(source, batch_size, **options):
    """A loader that reads no sample."""
    options = {"fields": (), "tensors": "numpy", "log": lambda _: None} | options
    return Loader(source, batch_size, **options)


def batches(loader, count=None):
    return [loader.batch.ids.tolist() for _ in islice(loader, count)]


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """One shard of 50,000 samples, and the ids of the 100 that have the rare class."""
    folder, rare = tmp_path_factory.mktemp("lopsided"), set(random.Random(0).sample(range(50_000), 100))
    run("index", write_tar(folder / "a.tar", (i in rare for i in range(50_000)), b""), "-o", folder / "out")
    return Dataset(folder / "out"), rare


def test_every_balanced_batch_has_many_rare_images(lopsided):
    dataset, rare = lopsided
    source = Source(dataset, balance_classes=True)
    for seed, epoch in [(0, 0), (0, 1), (7, 3)]:
        copies = Counter()
        for rank in range(8):
            loader = plan(source, 256, order=2, shuffle_window=2128, seed=seed, rank=rank, world_size=8)
            loader.set_epoch(epoch)
            for batch in batches(loader):
                found = [i for i in batch if i in rare]
                assert 0.35 <= len(found) / len(batch) <= 0.65
                assert len(set(found)) >= 50
                copies.update(batch)
        assert {copies[i] for i in rare} == {250}
        assert Counter(copies.values()) == {1: 25_000, 250: 100}


def test_one_shard_is_mixed_among_many_ranks(lopsided):
    source, neighbours, rows = Source(lopsided[0], ids=range(20_000)), 0, 0
    for rank in range(0, 64, 7):
        for batch in batches(plan(source, 64, order=2, rank=rank, world_size=64)):
            assert max(batch) - min(batch) > 5000
            neighbours += len(set(batch) & {i + 1 for i in batch})
            rows += len(batch)
    assert neighbours / rows < 0.03


@pytest.fixture(scope="module")
def unequal(tmp_path_factory):
    """20,000 tiny samples, and then 200 of 100 kB."""
    folder = tmp_path_factory.mktemp("unequal")
    tars = (
        write_tar(folder / "a.tar", [0] * 20_000, b""),
        write_tar(folder / "b.tar", [1] * 200, bytes(10**5)),
    )
    run("index", *tars, "-o", folder / "out")
    return folder / "out"


def test_large_samples_are_spread_over_the_epoch(unequal):
    lines = json_lines("read", unequal, "--order", 2, "--shuffle-window", 1000, "--batch-size", 2020)
    assert sorted(ids_of(lines)) == list(range(20_200))
    assert all(10 <= sum(line["labels"]) <= 30 for line in lines)


def advice(source, **options):
    lines = []
    loader = plan(source, 8, log=lines.append, **options)
    for _ in range(2):
        batches(loader, 1)
    return [line for line in lines if "order=2" in line]


def test_a_loader_that_would_suffer_says_so_once(lopsided, unequal, small_dataset):
    for source, options, cause in [
        (Source(lopsided[0], balance_classes=True), {}, "come 250 times"),
        (Source(Dataset(small_dataset), repeat=20), {}, "come 20 times"),
        (lopsided[0], {"rank": 3, "world_size": 64}, "about 64 ranks"),
        (Dataset(unequal), {}, "far larger samples"),
    ]:
        (line,) = advice(source, **options)
        assert cause in line
        assert not advice(source, order=2, **options)
        assert not advice(source, shuffle=False, **options)
    assert not advice(Source(Dataset(small_dataset), balance_classes=True), rank=0, world_size=8)


@pytest.mark.parametrize(("saved", "own"), [(1, 2), (2, 1)])
def test_a_restored_epoch_is_finished_in_the_order_of_its_state(unequal, saved, own):
    # The orders also differ in the mean size of this subset, and so in their windows.
    source = Source(Dataset(unequal), ids=range(19_000, 20_200))
    before, after, fresh = (plan(source, 50, order=order) for order in (saved, own, own))
    whole = batches(plan(source, 50, order=saved))
    assert whole != batches(fresh)
    batches(before, 3)
    after.load_state_dict(before.state_dict())
    assert batches(after, 2) == whole[3:5]
    again = plan(source, 50, order=own)
    again.load_state_dict(after.state_dict())
    assert batches(again) == whole[5:]
    assert batches(again) == batches(fresh)


def test_the_command_resumes_and_plans_in_the_second_order(small_dataset, tmp_path):
    flags = (small_dataset, "--batch-size", 7, "--world-size", 3, "--rank", 1, "--shuffle-window", 20)
    whole = json_lines("read", *flags, "--order", 2)
    assert whole != json_lines("read", *flags)
    for steps in (0, 2):
        run("read", *flags, "--order", 2, "--stop-after", steps, "--save-state", tmp_path / "state")
        assert json_lines("read", *flags, "--resume", tmp_path / "state") == whole[steps:]
    shard_of = [sample["shard"] for sample in samples(small_dataset)]
    (planned,) = json_lines("plan", *flags, "--order", 2, "--json")[0]["ranks"]
    assert {s["name"]: s["samples"] for s in planned["shards"]} == Counter(shard_of[i] for i in ids_of(whole))


def test_an_unknown_order_is_refused(small_dataset):
    assert "--order" in run("read", small_dataset, "--order", 3, status=2).stderr
    with pytest.raises(InvalidArgumentError, match="order is 3, but must be from 1 to 2"):
        plan(Dataset(small_dataset), 8, order=3)


@pytest.fixture
def renamed(tmp_path):
    """Two datasets of one tar, whose classes are swapped."""
    tar = write_tar(tmp_path / "a.tar", [0, 1] * 10)
    for name, classes in {"one": "cat\ndog\n", "two": "dog\ncat\n"}.items():
        run("index", tar, "-o", tmp_path / name, "--classes", write(tmp_path / "classes.txt", classes))
    assert Dataset(tmp_path / "one").fingerprint == Dataset(tmp_path / "two").fingerprint
    return tmp_path / "one", tmp_path / "two"


@pytest.mark.parametrize("steps", [0, 2])
def test_a_resume_notices_other_class_names(renamed, tmp_path, steps):
    loader = plan(Dataset(renamed[0]), 4)
    batches(loader, steps)
    with pytest.raises(MismatchError, match=r"other class names than \S*two"):
        plan(Dataset(renamed[1]), 4).load_state_dict(loader.state_dict())
    run("read", renamed[0], "--batch-size", 4, "--stop-after", steps, "--save-state", tmp_path / "state")
    assert "other class names" in run("read", renamed[1], "--resume", tmp_path / "state", status=1).stderr


def test_damage_to_the_names_in_a_state_is_called_damage(renamed, tmp_path):
    run("read", renamed[0], "--stop-after", 0, "--save-state", path := tmp_path / "state")
    state = json.loads(path.read_text())
    without_names = {key: value for key, value in state.items() if key != "sources"}
    for damaged in (state | {"sources": [state["sources"][0] | {"class_names": "0" * 16}]}, without_names):
        write(path, json.dumps(damaged))
        assert "is damaged" in run("read", renamed[0], "--resume", path, status=1).stderr


@pytest.mark.parametrize("order", [1, 2])
def test_an_append_of_a_class_resumes_and_a_replacement_does_not(tmp_path, order):
    out, source = tmp_path / "out", image_folder(tmp_path / "source")
    run("build", source, out)
    whole, loader = batches(plan(Dataset(out), 4, order=order)), plan(Dataset(out), 4, order=order)
    batches(loader, 1)
    write(tmp_path / "more/a-new-class/0.jpg", image_bytes(0, (300, 200)))
    run("build", tmp_path / "more", out, "--append")
    grown = plan(Dataset(out), 4, order=order)
    grown.load_state_dict(loader.state_dict())
    assert batches(grown) == whole[1:]
    assert sorted(i for batch in batches(grown) for i in batch) == list(range(13))

    run("build", image_folder(source, per_class=5), out, "--overwrite")
    with pytest.raises(MismatchError, match="another dataset"):
        plan(Dataset(out), 4, order=order).load_state_dict(loader.state_dict())


@pytest.mark.parametrize("term", ["names of the classes", "order"])
def test_the_ranks_notice_a_difference(renamed, tmp_path, term):
    def start(rank):
        folder, options = (renamed[0], {"order": 1 + rank}) if term == "order" else (renamed[rank], {})
        try:
            batches(plan(Dataset(folder), 4, **options))
        except MismatchError as error:
            return str(error)
        return "no error"

    assert all(f"disagree on the {term}: rank" in error for error in on_ranks(2, tmp_path, start))
