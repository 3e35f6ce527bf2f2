"""A Loader's place in its job. Run as a program, this file is one rank of a real gloo group."""

import datetime
import json
import os
import subprocess
import sys
import threading

import pytest

import shardpack
from shardpack import Dataset, Loader, recipes

TRAIN, EVAL = recipes.train(8), recipes.eval(8)


def ids(loader):
    return [id for _ in loader for id in loader.batch.ids.tolist()]


def outcome(action):
    try:
        return action()
    except shardpack.Error as error:
        return f"{type(error).__name__}: {error}"


def one_rank(location, rendezvous, rank):
    import torch
    import torch.distributed as dist

    def make(recipe=TRAIN, **options):
        return Loader(Dataset(location), 10, recipe=recipe, threads=1, **options)

    early, measured, early_eval = make(), make(), make(EVAL)
    len(measured)
    os.environ.update(RANK=str(rank), WORLD_SIZE="2")
    launched = make(seed=rank)
    len(launched)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{rendezvous}", timeout, world_size=2, rank=rank)
    del os.environ["RANK"], os.environ["WORLD_SIZE"]
    alone = [dist.new_group([each]) for each in range(2)]

    def counted_with_a_collective_each_step():
        total = 0
        with torch.inference_mode():
            loader = Loader(
                shardpack.Source(Dataset(location), ids=range(21)), 10, recipe=EVAL, distributed=True
            )
        batches = iter(loader)
        while True:
            with torch.inference_mode():
                batch = next(batches, None)
            if batch is None:
                return total
            count = torch.tensor(len(batch[1]))
            dist.all_reduce(count)
            total += count.item()

    def changed_on_one_rank():
        loader, steps = make(workers=0), 0
        for _ in loader:
            steps += 1
            if rank == 0:
                loader.dataset.sample_transform = lambda sample: sample.id
        return steps, len(list(loader))

    def gathered():
        loader = make()
        list(loader)
        stats = loader.gather_stats()
        return [each.samples for each in stats.ranks], stats.diagnosis.summary

    def out_of_step():
        group = dist.new_group()
        group._get_backend(torch.device("cpu")).options._timeout = datetime.timedelta(seconds=0.2)
        loader = make(group=group)
        failure = outcome(loader.gather_stats if rank == 0 else lambda: ids(loader))
        group._get_backend(torch.device("cpu")).options._timeout = timeout
        dist.barrier()
        return failure, len(ids(loader)), len(loader.gather_stats().ranks)

    def in_threads():
        """Each rank starts the two loaders and an all-reduce in another order."""
        loaders, counts, total = [make(), make(seed=1)], [], torch.ones(1)
        threads = [
            threading.Thread(target=lambda each=each: counts.extend(len(ids(each)) for _ in range(3)))
            for each in loaders
        ]
        first, second = threads[rank], threads[1 - rank]
        first.start()
        if rank == 0:
            first.join(0.2)
        dist.all_reduce(total)
        second.start()
        first.join()
        second.join()
        return counts, total.item()

    def keys_left():
        def count():
            dist.barrier()
            keys = dist.distributed_c10d._get_default_store().num_keys()
            dist.barrier()
            return keys

        before = count()
        gathered()
        return count() - before

    def closed_while_waiting():
        loader = make()
        if rank == 0:
            threading.Timer(0.2, loader.close).start()
            return ids(loader)

    cases = {
        "early": lambda: (len(early), ids(early)),
        "measured": lambda: ids(measured),
        "early eval": lambda: ids(early_eval),
        "launched": lambda: ids(launched),
        "plain": lambda: ids(make()),
        "seed": lambda: ids(make(seed=rank)),
        "seed with ranks": lambda: ids(make(seed=rank, rank=rank, world_size=2)),
        "unchecked": lambda: len(ids(make(seed=rank, check_ranks=False))),
        "eval": lambda: make(EVAL),
        "rank 0 alone": lambda: ids(make(EVAL, distributed=False)) if rank == 0 else None,
        "counted": counted_with_a_collective_each_step,
        "own group": lambda: len(ids(make(seed=rank, group=alone[rank]))),
        "other group": lambda: make(group=alone[1 - rank]),
        "other size": lambda: len(ids(make(rank=0, world_size=3))) if rank == 0 else None,
        "changed": changed_on_one_rank,
        "stats": gathered,
        "out of step": out_of_step,
        "threads": in_threads,
        "keys": keys_left,
        "closed": closed_while_waiting,
    }
    results = {name: outcome(case) for name, case in cases.items()}
    late = make()
    dist.barrier()
    dist.destroy_process_group()
    print(json.dumps({**results, "after the end": ids(late)}))


@pytest.fixture(scope="module")
def results(small_dataset, tmp_path_factory):
    """For each case, what the two ranks got."""
    pytest.importorskip("torch")
    command = [sys.executable, __file__, small_dataset, tmp_path_factory.mktemp("gloo") / "rendezvous"]
    launchers = ("SLURM_", "OMPI_", "PMI_", "RANK", "WORLD_SIZE", "LOCAL_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(launchers)}
    env["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE, env=env) for rank in range(2)]
    try:
        first, second = (json.loads(rank.communicate(timeout=300)[0].splitlines()[-1]) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    return {name: (first[name], second[name]) for name in first}


def test_ranks_come_from_the_process_group_and_stay_after_it(results):
    assert sorted(results["plain"][0] + results["plain"][1]) == list(range(120))
    assert results["after the end"] == results["plain"]


def test_a_loader_made_before_the_group_is_right_or_fails(results):
    assert results["early"] == tuple([6, each] for each in results["plain"])
    assert all("MismatchError" in each and "after init_process_group" in each for each in results["measured"])
    assert all("distributed=True" in each for each in results["early eval"])


@pytest.mark.parametrize("case", ["seed", "seed with ranks", "launched"])
def test_adding_the_rank_to_the_seed_fails_on_every_rank(results, case):
    assert all("MismatchError" in each and "do not add the rank" in each for each in results[case])


def test_the_check_can_be_turned_off(results):
    assert results["unchecked"] == (60, 60)


def test_an_evaluation_must_say_whether_it_is_split(results):
    assert all("distributed=True" in each and "distributed=False" in each for each in results["eval"])
    assert results["rank 0 alone"] == (list(range(120)), None)
    assert results["counted"] == (21, 21)


def test_other_groups_and_sizes(results):
    assert results["own group"] == (120, 120)
    assert all("not in `group`" in each for each in results["other group"])
    assert results["other size"] == (40, None)


def test_a_transform_assigned_on_one_rank_makes_no_collective_call(results):
    assert results["changed"] == ([6, 6], [6, 6])


def test_statistics_are_gathered(results):
    assert results["stats"][0] == results["stats"][1]
    assert results["stats"][0][0] == [60, 60] and " of 2 " in results["stats"][0][1]


def test_a_rank_that_never_comes_is_named_and_the_call_can_be_repeated(results):
    for rank, (failure, *retried) in enumerate(results["out of step"]):
        assert "TimeoutError" in failure and "0.2 s" in failure and f"[{1 - rank}] of 2 never came" in failure
        assert retried == [60, 2]
    assert "loader is closed" in results["closed"][0]


def test_other_threads_may_iterate_beside_the_trainers_collectives(results):
    assert results["threads"] == ([[60] * 6, 2],) * 2


def test_no_keys_stay_in_the_store(results):
    assert results["keys"] == (0, 0)


def test_ranks_come_from_the_launcher(small_dataset, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "2")
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "3")
    dataset = Dataset(small_dataset)
    loader = Loader(dataset, 10, recipe=TRAIN, tensors="numpy")
    assert (loader.rank, loader.world_size, len(loader)) == (2, 3, 4)
    assert len(Loader(dataset, 10, recipe=EVAL, distributed=False)) == 12
    assert len(Loader(dataset, 10, recipe=EVAL, distributed=True)) == 4
    assert "distributed=True" in outcome(lambda: Loader(dataset, 10, recipe=EVAL))
    assert "torch.distributed" in outcome(loader.gather_stats)
    for first in (None, TRAIN):
        later = Loader(dataset, 10, recipe=first, last="exact")
        assert "distributed=True" in outcome(lambda later=later: setattr(later, "recipe", EVAL))
        assert later.recipe == first


if __name__ == "__main__":
    one_rank(sys.argv[1], sys.argv[2], int(sys.argv[3]))
