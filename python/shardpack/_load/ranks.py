"""A loader's place in its job, and how its ranks talk.

They talk through the process group's store. A collective would get out of order with the trainer's own when
another thread iterates the loader.
"""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import pickle
import socket
import sys
import time
import weakref
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .. import _native
from .._errors import InvalidArgumentError, TimeoutError, UnsupportedError
from .._job import is_launched_by_lightning, running
from .waits import Wait

# Counters that number each process group's loaders, so that their keys in the store differ.
_numbers: weakref.WeakKeyDictionary[Any, dict[str, Iterator[int]]] = weakref.WeakKeyDictionary()
# For the group of the whole job: its ranks on this machine, once a loader has counted them.
_neighbours: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

EPOCH_START = "an epoch's start"


class Ranks:
    def __init__(
        self, rank: int | None, world_size: int | None, distributed: bool | None, group: Any, check: bool
    ) -> None:
        self._arguments = (rank, world_size, distributed, group, check)
        if (rank is None) != (world_size is None):
            raise InvalidArgumentError("`rank` and `world_size` go together; give both or neither")
        if distributed is not None and not distributed:
            if world_size not in (None, 1) or group is not None:
                raise InvalidArgumentError(
                    "distributed=False reads everything, so give no ranks and no group"
                )
            if rank is None:
                rank, world_size = 0, 1
        if group is not None and running() is None:
            raise InvalidArgumentError("a `group` needs torch.distributed; call init_process_group first")
        self.is_given = rank is not None or group is not None
        self.chosen = self.is_given or distributed is not None  # The script said whether to share the data.
        self._group = _group_of(group)
        self._local_ranks: int | None = None
        self._has_counted = False
        self._check = check
        self._place = (rank, world_size)
        self._rounds: Counter[str] = Counter()
        # Take a number now if possible, since threads may start their loaders in another order on each rank.
        self._name = self._new_name("made") if self.checks() else None

    def __reduce__(self) -> Any:
        """A copy looks for its place anew."""
        if self._group is not None:
            raise TypeError("a Loader with a `group` cannot be pickled or copied; make one in each process")
        return Ranks, self._arguments

    def place(self) -> tuple[int | None, int | None]:
        """The rank and world size, or None to use the launcher's. Once known, they never change."""
        if self._place[0] is None and (dist := running()):
            rank = dist.get_rank(self._group)
            if rank < 0:
                raise InvalidArgumentError(
                    "this process is not in `group`; make the loader on its members only"
                )
            self._place = (rank, dist.get_world_size(self._group))
        return self._place

    def place_for_now(self) -> tuple[int | None, int | None]:
        """As `place`, but alone while the launcher's variables name no rank, since a group may yet come."""
        return (0, 1) if self.place()[0] is None and _launched_ranks() is None else self.place()

    def require_place(self) -> None:
        """Raises the error that `place_for_now` held back."""
        if self.place()[0] is None and not is_launched_by_lightning():
            _native.launched_ranks()

    def local_ranks(self) -> int | None:
        """How many ranks share this machine, or None to go by the launcher."""
        if self._local_ranks is None:
            self._local_ranks = self._find_local_ranks()
        return self._local_ranks

    def count_local_ranks(self, wait: Wait) -> None:
        """Replaces the estimate by a count, if the ranks talk. They all call it as an epoch starts."""
        if not self._has_counted and self.checks():
            hosts = self.gather(socket.gethostname(), EPOCH_START, wait)
            if len(hosts) == running().get_world_size():
                _neighbours[running().group.WORLD] = hosts.count(socket.gethostname())
            self._local_ranks, self._has_counted = None, True

    def _find_local_ranks(self) -> int | None:
        dist = running()
        if dist is None and multiprocessing.parent_process() is None:
            return None
        size: int | None = self._place[1] if dist is None else dist.get_world_size()
        launched_size, local_ranks = _launched_ranks() or (None, None)
        # A launcher of another size, such as srun with a task for each machine, did not start the ranks.
        if size is None or (size == launched_size and local_ranks):
            return None
        torch = sys.modules.get("torch")
        estimate = min(size, (torch and torch.cuda.device_count()) or size)
        return estimate if dist is None else _neighbours.get(dist.group.WORLD, estimate)

    def connected(self) -> bool:
        """Whether the loader's ranks are those of a process group.

        They are not when the script gives another world size, as it does for model parallelism.
        """
        dist, (_, world_size) = running(), self.place()
        if dist is None or world_size == 1:
            return False
        return self._group is not None or bool(world_size == dist.get_world_size())

    def checks(self) -> bool:
        return self._check and self.connected()

    def gather(self, own: Any, call: str, wait: Wait) -> list[Any]:
        """Returns every rank's `own`. `call` names the exchange. It may be retried after an exception."""
        dist, group = running(), self._process_group()
        if dist.get_backend(group) == "mpi":
            raise UnsupportedError(
                "an MPI process group has no store; give a gloo `group`, or check_ranks=False"
            )
        self._name = self._name or self._new_name("used")
        rank, size = dist.get_rank(group), dist.get_world_size(group)
        # torch has no public way to a group's store, and its older versions share one among all groups.
        c10d = dist.distributed_c10d
        prefix = f"shardpack/{c10d._pg_names[group]}/{self._name}/{call}/{self._rounds[call]}"
        store = dist.PrefixStore(prefix, c10d._pg_map[group][1])
        seconds = _timeout_seconds(group, store)

        def absent() -> list[int]:
            return [each for each in range(size) if not store.add(f"came/{each}", 0)]

        def wait_for(count: int) -> None:
            # Poll, because a blocking call would delay signals and other threads' use of the store.
            while store.add("count", 0) < count:
                wait.poll(lambda: f"the ranks {absent()} in {call}" if absent() else f"other ranks in {call}")
                if wait.seconds > seconds:
                    who = f"the ranks {absent()} of {size} never came" if absent() else "a rank has stopped"
                    raise TimeoutError(
                        f"rank {rank} waited {seconds:g} s in {call}, but {who}; all ranks must make the "
                        "same loaders in the same order and use them alike, so give one that only some ranks "
                        "have distributed=False or their `group`"
                    )
                time.sleep(min(0.001 + wait.seconds / 10, 0.1))

        # The count rises as each rank arrives, as rank 0 publishes, and as each other rank reads the result.
        store.set(f"own/{rank}", pickle.dumps(own))
        if store.add(f"came/{rank}", 1) == 1:
            store.add("count", 1)
        if rank == 0:
            wait_for(size)
            if store.add("count", 0) == size:
                store.set("all", pickle.dumps([store.get(f"own/{each}") for each in range(size)]))
                store.add("count", 1)
        wait_for(size + 1)
        gathered = store.get("all")
        if rank == 0:
            wait_for(2 * size)  # The store may end with this process, so wait until all have read.
            keys = [f"{kind}/{each}" for kind in ("own", "came") for each in range(size)]
            with contextlib.suppress(RuntimeError):  # Not every store can delete.
                for key in ("count", "all", *keys):
                    store.delete_key(key)
        else:
            store.add("count", 1)
        self._rounds[call] += 1
        return [pickle.loads(each) for each in pickle.loads(gathered)]

    def _process_group(self) -> Any:
        return running().group.WORLD if self._group is None else self._group

    def _new_name(self, series: str) -> str:
        numbers = _numbers.setdefault(self._process_group(), {})
        return f"{series}{next(numbers.setdefault(series, itertools.count()))}"


def _launched_ranks() -> tuple[int, int | None] | None:
    try:
        return _native.launched_ranks()
    except InvalidArgumentError:
        return None


def _group_of(given: Any) -> Any:
    """The process group of a DeviceMesh's dimension. Anything else stays as it is."""
    if not hasattr(given, "mesh_dim_names"):
        return given
    if given.ndim != 1:
        raise InvalidArgumentError(
            f"`group` is a mesh of {given.ndim} dimensions; give the one whose ranks read different data, as "
            'mesh["dp"], or join several, as mesh["replicate", "shard"]._flatten()'
        )
    return given.get_group()


def _timeout_seconds(group: Any, store: Any) -> float:
    with contextlib.suppress(AttributeError, IndexError, RuntimeError):
        backend = group._get_backend(group._device_types[0]) if hasattr(group, "_get_backend") else group
        return float(backend.options._timeout.total_seconds())
    return float(store.timeout.total_seconds())
