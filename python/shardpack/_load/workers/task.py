"""The rows of one batch, on their way to a Python transform."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

from .parcel import file_in_memory


class Row(NamedTuple):
    source: int  # A position in the pool's datasets.
    id: int
    label: int
    seed: int  # 64 bits, unsigned.


class Replacement(NamedTuple):
    """A sample on which the transform failed, and the one that took its row."""

    row: int
    bad: Row
    good: Row
    reason: str
    source_path: str | None


class Task:
    """Call `keep` or `share` before it is used."""

    def __init__(self, rows: list[Row], fields: Iterable[Mapping[str, bytes]], empty: bool) -> None:
        self.rows = rows
        self.fields = fields  # What was read ahead of each row. The rest is read on demand.
        self.empty = empty  # The batch is to be empty, and the one row only shows what its parts look like.
        self.file: BinaryIO | None = None
        self.size = 0  # Of the file.

    def keep(self) -> None:
        """For use in this process."""
        self.fields = list(self.fields)

    def share(self) -> None:
        """Moves the fields, one row at a time, into a file in memory that a worker reads in the same way."""
        self.file = file_in_memory()
        for each in itertools.chain([(self.rows, self.empty)], self.fields):
            pickle.dump(each, self.file, pickle.HIGHEST_PROTOCOL)
        self.file.flush()
        self.fields, self.size = (), self.file.tell()

    @classmethod
    def of_shared(cls, file: BinaryIO) -> Task:
        """The fields can be iterated once."""

        def pickles() -> Iterator[Any]:
            # Opened anew, since every process that has the file shares its position.
            with open(f"/proc/self/fd/{file.fileno()}", "rb") as own:
                while own.peek(1):
                    yield pickle.load(own)

        parts = pickles()
        rows, empty = next(parts)
        return cls(rows, parts, empty)

    def free(self) -> None:
        # Closing would not do, since workers that were forked meanwhile have the file open too.
        if self.file is not None:
            self.file.truncate(0)

    def __del__(self) -> None:
        if self.file is not None:
            self.file.close()

    def __str__(self) -> str:
        ids = ", ".join(str(row.id) for row in self.rows[:4]) + (", ..." if len(self.rows) > 4 else "")
        return "an empty batch" if self.empty else f"the batch of samples {ids}"
