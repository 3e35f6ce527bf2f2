"""The places that hold a dataset's files: this machine, and the Hugging Face Hub."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow

from .._errors import Error
from .messages import Refusal


class Entry(NamedTuple):
    size: int
    stamp: str  # Changes with the file.


class Store(ABC):
    files: dict[str, Entry]  # By their paths within the store.
    named: list[str]  # The files that the user chose, if it is not the whole dataset.

    @abstractmethod
    def locate(self, path: str) -> str: ...

    @abstractmethod
    def open(self, path: str, *, in_full: bool) -> Any:
        """A binary file. `in_full` says that all of it will be read, from front to back."""

    @abstractmethod
    def read_linked(self, link: str, table: str) -> bytes:
        """The file that a row of `table` names."""

    @contextmanager
    def explaining(self, path: str) -> Iterator[None]:
        try:
            yield
        except Error:  # The spill's.
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            remedy = "check that it is a complete Parquet file, whose values Python can hold"
            if 0 < self.files[path].size < 1024:
                with self.open(path, in_full=False) as file:
                    if file.read().startswith(b"version https://git-lfs"):
                        remedy = "it is only a pointer of Git LFS, so run 'git lfs pull' in the clone"
            raise Refusal(f"cannot read {self.locate(path)} ({error}); {remedy}") from error


def is_hidden(path: str) -> bool:
    *folders, name = path.split("/")
    return name.startswith(".") or any(folder.startswith((".", "__")) for folder in folders)


class LocalStore(Store):
    def __init__(self, sources: list[str]) -> None:
        is_one_folder = len(sources) == 1 and os.path.isdir(sources[0])
        parents = [os.path.dirname(os.path.abspath(source)) for source in sources]
        self._root = sources[0] if is_one_folder else os.path.relpath(os.path.commonpath(parents))
        self.files = {}
        for source in sources:
            if not os.path.isdir(source):
                self._add(source)
            seen = set()  # A link may lead back to a folder above it.
            for folder, folders, names in os.walk(source, followlinks=True):
                seen.add(os.path.realpath(folder))
                folders[:] = [
                    name
                    for name in folders
                    if not is_hidden(name + "/") and os.path.realpath(os.path.join(folder, name)) not in seen
                ]
                for name in names:
                    if not is_hidden(name) and name.lower().endswith((".parquet", "readme.md")):
                        self._add(os.path.join(folder, name))
        self.named = (
            [] if is_one_folder else sorted(path for path in self.files if not path.lower().endswith(".md"))
        )

    def _add(self, file: str) -> None:
        try:
            facts = os.stat(file)
        except OSError as error:
            raise Refusal(
                f"cannot open {file}: {error.strerror}; check that the download is complete"
            ) from error
        self.files[os.path.relpath(file, self._root)] = Entry(
            facts.st_size, f"{facts.st_size} {facts.st_mtime_ns}"
        )

    def locate(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, path))

    def open(self, path: str, *, in_full: bool) -> Any:
        return pyarrow.OSFile(self.locate(path))

    def read_linked(self, link: str, table: str) -> bytes:
        for folder in (os.path.dirname(self.locate(table)), self._root, ""):
            if os.path.isfile(file := os.path.join(folder, link)):
                with open(file, "rb") as opened:
                    return opened.read()
        raise FileNotFoundError(link)
