"""`build`, `merge` and `index`: the commands of those names, as functions."""

from __future__ import annotations

import numbers
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .. import _native
from .._columns import as_filters
from .._errors import InvalidArgumentError

StrPath = str | os.PathLike[str]
Log = Callable[[str], object]

_SECONDS_BETWEEN_REPORTS = 0.1
# Left out of the calls that messages offer.
_DEFAULTS = [("seed", "0"), ("check", "full"), ("layout", "auto")]

# The packer reads Parquet in a Python of its own, which must find this package.
_native.use_interpreter(sys.executable or "", str(Path(__file__).parents[2]))


@dataclass(frozen=True, kw_only=True)
class PackProgress:
    """`done` and `total` count samples, or tars for `index`."""

    done: int
    total: int
    bytes_read: int


@dataclass(frozen=True, kw_only=True)
class SplitSummary:
    """One dataset that was written."""

    folder: Path
    samples: int
    num_classes: int
    shards: int
    packed_bytes: int
    source_bytes: int
    """0 if it is not known."""
    old_samples: int
    """Those that were there before an append."""
    existing: int
    """Not appended, since the dataset has them."""
    damaged: int
    """Left out."""
    damaged_list: Path | None
    """The file that names those."""


@dataclass(frozen=True, kw_only=True)
class PackSummary:
    splits: tuple[SplitSummary, ...]
    """Only one, unless the source has splits such as train and val."""
    notes: tuple[str, ...]
    """What else the command would print, such as the files that were ignored."""

    @property
    def samples(self) -> int:
        return sum(split.samples for split in self.splits)

    @property
    def damaged(self) -> int:
        return sum(split.damaged for split in self.splits)


def build(
    sources: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    shard_size: int | str | None = None,
    seed: int = 0,
    compress: Literal["zstd", "none"] | None = None,
    check: Literal["full", "lenient", "header"] = "full",
    strict: bool = False,
    overwrite: bool = False,
    append: bool = False,
    existing: Literal["skip", "add"] | None = None,
    part: tuple[int, int] | str | None = None,
    scratch: StrPath | None = None,
    skip_space_check: bool = False,
    threads: int | None = None,
    layout: Literal["auto", "classes", "flat", "clips", "webdataset"] = "auto",
    pairs: bool | None = None,
    trees: tuple[str, str] | str | None = None,
    sidecars: bool | None = None,
    labels: StrPath | Iterable[StrPath] | Mapping[str, StrPath] | None = None,
    path_column: str | int | None = None,
    label_column: str | int | None = None,
    unlabelled: Literal["skip", "keep", "fail"] | None = None,
    classes: StrPath | None = None,
    short_side: int | None = None,
    quality: int | None = None,
    shrink_eval: bool = False,
    columns: str | Iterable[str] | None = None,
    where: str | Sequence[Any] | None = None,
    files: str | Iterable[str] | None = None,
    field: str | Iterable[str] | Mapping[str, str] | None = None,
    class_order: Literal["codepoint", "natural"] | None = None,
    encoding: str | None = None,
    config: str | None = None,
    image_column: str | None = None,
    optimize_jpeg: bool = False,
    boxes: StrPath | Iterable[StrPath] | Mapping[str, StrPath] | None = None,
    dry_run: bool = False,
    progress: Callable[[PackProgress], object] | None = None,
    log: Log | None = None,
) -> PackSummary:
    """Packs files, Parquet or datasets, as `shardpack build` does with the flags of these names.

    `part` is (index, count) or "auto", `labels` and `boxes` may map splits to files, and `field` names to
    patterns. `progress` and `log` are called on this thread; by default, messages go to stderr. After Ctrl-C
    or any failure, the same call resumes. A dry run describes the input in the summary's notes.
    """
    options = dict(locals())
    for name in ("sources", "output", "progress", "log"):
        del options[name]
    if isinstance(part, tuple | list):
        options["part"] = "/".join(map(str, part))
    if isinstance(trees, tuple | list):
        options["trees"] = ",".join(trees)
    if isinstance(field, Mapping):
        field = [f"{name}={pattern}" for name, pattern in field.items()]
    for name in ("labels", "boxes", "columns", "where", "files", "field"):
        del options[name]
    keywords = [keyword for keyword in as_texts(options) if keyword not in _DEFAULTS]
    keywords += _repeated("columns", columns) + _repeated("where", as_filters(where))
    keywords += _repeated("files", files) + _repeated("field", field)
    for name, given in (("labels", labels), ("boxes", boxes)):
        if isinstance(given, Mapping):
            given = [f"{split}={os.fsdecode(file)}" for split, file in given.items()]
        if given is not None:
            keywords += [(name, file) for file in _paths(name, given)]
    job = _native.PackingJob()
    return run_job(job, lambda: job.build(_paths("sources", sources), output, keywords), progress, log)


def merge(output: StrPath, *, log: Log | None = None) -> PackSummary:
    """Publishes a dataset that was built in parts, as `shardpack merge` does."""
    job = _native.PackingJob()
    return run_job(job, lambda: job.merge(output), None, log)


def index(
    tars: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    classes: StrPath | None = None,
    check: Literal["full", "lenient", "header"] = "full",
    strict: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    columns: str | Iterable[str] | None = None,
    encoding: str | None = None,
    progress: Callable[[PackProgress], object] | None = None,
    log: Log | None = None,
) -> PackSummary:
    """Makes a dataset of existing WebDataset tars, which stay as they are, as `shardpack index` does."""
    keywords = as_texts(
        {"classes": classes, "check": check, "strict": strict, "overwrite": overwrite, "threads": threads}
    )
    keywords += _repeated("columns", columns) + _repeated("encoding", encoding)
    job = _native.PackingJob()
    return run_job(job, lambda: job.index(_paths("tars", tars), output, keywords), progress, log)


def as_texts(options: Mapping[str, object]) -> list[tuple[str, str]]:
    """Each option that is not None, with its value as the text that the packer's option table parses."""
    texts = []
    for name, value in options.items():
        if value is None:
            continue
        if name in _native.BOOLEAN_OPTIONS:
            if value not in (True, False):
                raise TypeError(f"{name} must be True or False, not {value!r}")
            text = "yes" if value else "no"
        elif isinstance(value, str | bytes | os.PathLike):
            text = os.fsdecode(value)
        elif isinstance(value, numbers.Real) and not isinstance(value, bool):
            text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        else:
            raise TypeError(f"{name} must be a number, a string or a path, not {type(value).__name__}")
        texts.append((name, text))
    return texts


def pass_on_lines(job: _native.PackingJob, log: Log | None) -> None:
    for line in job.take_lines():
        if log is None:
            print(f"shardpack: {line}", file=sys.stderr)
        else:
            log(line)


def run_job(
    job: _native.PackingJob,
    start: Callable[[], None],
    progress: Callable[[PackProgress], object] | None,
    log: Log | None,
) -> PackSummary:
    """Runs the job to its end. After Ctrl-C or a failed callback, it stops the job and waits for it."""
    try:
        start()
        reported, finished = PackProgress(done=0, total=0, bytes_read=0), False
        while not finished:
            finished = job.wait(_SECONDS_BETWEEN_REPORTS)
            pass_on_lines(job, log)
            done, total, bytes_read = job.progress()
            now = PackProgress(done=done, total=total, bytes_read=bytes_read)
            if progress is not None and now != reported:
                progress(reported := now)
    finally:
        job.stop()
        while not job.wait(_SECONDS_BETWEEN_REPORTS):
            pass
        pass_on_lines(job, log)
    splits, notes = job.result()
    return PackSummary(splits=tuple(map(_summarize, splits)), notes=tuple(notes))


def _summarize(facts: dict[str, Any]) -> SplitSummary:
    folder, skipped = facts.pop("folder"), facts.pop("damaged_list")
    return SplitSummary(folder=Path(folder), damaged_list=Path(skipped) if skipped else None, **facts)


def _repeated(name: str, values: str | Iterable[str] | None) -> list[tuple[str, str]]:
    return [(name, value) for value in ([values] if isinstance(values, str) else values or ())]


def _paths(name: str, given: StrPath | Iterable[StrPath]) -> list[str]:
    paths = [
        os.fsdecode(path) for path in ([given] if isinstance(given, str | bytes | os.PathLike) else given)
    ]
    if not paths:
        raise InvalidArgumentError(f"{name} is empty; give at least one path")
    return paths
