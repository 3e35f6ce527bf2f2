"""Sends the rows of a dataset's Parquet files to the packer, a few at a time."""

from __future__ import annotations

import io
import os
import posixpath
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet

from .. import _native
from .messages import Messages, Refusal, as_json
from .roles import Roles, choose_roles, is_file, is_list
from .sources import choose_files
from .splits import Card
from .stores import Store

# A batch that fits in the CPU's cache is decoded nearly twice as fast.
_BATCH_BYTES, _MOST_BATCH_ROWS = 1 << 20, 1024
_DRY_RUN_ROWS, _FOOTERS_AT_ONCE = 16, 8

# An image's bytes, if the row holds them, and its path.
Picture = tuple[Any, str | None]


def send_dataset(request: Namespace, messages: Messages) -> str | None:
    """Returns a folder instead if the source is a Hub dataset of other files."""
    chosen = choose_files(request, messages)
    if isinstance(chosen, str):
        return chosen
    store, card, splits = chosen
    spill = None
    if not request.dry_run:
        size = sum(store.files[path].size for found in splits.values() for path in found)
        first_order, last_order, seed = map(int, request.shuffle.split(","))
        spill = _native.RowSpill(request.scratch, first_order, last_order, seed, size)
        messages.send("start", bytes=size)
    for split, found in splits.items():
        with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
            later_rows = (
                sum(pool.map(lambda path: _count_rows(store, path), found[1:])) if request.dry_run else 0
            )
        rows = 0
        for path in found[:1] if request.dry_run else found:
            with store.explaining(path), store.open(path, in_full=not request.dry_run) as file:
                rows += _FileSender(store, path, split, request, messages, spill).run(file, card, later_rows)
        if split and not rows + later_rows:
            messages.note(f"warning: the split {split!r} has no rows, so there is no such dataset")
    if spill is not None:
        spill.flush()
    return None


def _count_rows(store: Store, path: str) -> int:
    with store.explaining(path), store.open(path, in_full=False) as file:
        return int(pyarrow.parquet.read_metadata(file).num_rows)


def _pictures_in(values: Any) -> list[list[Picture]]:
    """Each row's images, whose bytes are not copied."""
    if is_list(values.type):
        return [
            [each for row in _pictures_in(value.values) for each in row] if value.is_valid else []
            for value in values
        ]
    if not is_file(values.type):
        if "string" in str(values.type):
            return [[(None, path)] if path else [] for path in values.to_pylist()]
        return [[(value.as_buffer(), None)] if value.is_valid else [] for value in values]
    parts = dict(zip((each.name for each in values.type), values.flatten(), strict=True))
    nothing = [None] * len(values)
    blobs = (
        [value.as_buffer() if value.is_valid else None for value in parts["bytes"]]
        if "bytes" in parts
        else nothing
    )
    paths = parts["path"].to_pylist() if "path" in parts else nothing
    return [
        [(blob, path)] if blob is not None or path else [] for blob, path in zip(blobs, paths, strict=True)
    ]


def _encode_field(name: str, value: Any, kind: Any) -> tuple[str, bytes]:
    if name.endswith("npy"):
        while is_list(kind := getattr(kind, "storage_type", kind)):
            kind = kind.value_type
        try:
            np.save(out := io.BytesIO(), np.array(value, kind.to_pandas_dtype()))
        except (TypeError, ValueError):  # Its rows differ in length, or it has nulls.
            return name.removesuffix("npy") + "json", as_json(value)
        return name, out.getvalue()
    if name.endswith("bin"):
        return name, (value.get("bytes") or b"") if isinstance(value, dict) else value
    return name, value.encode() if isinstance(value, str) else as_json(value)


class _FileSender:
    def __init__(
        self,
        store: Store,
        path: str,
        split: str,
        request: Namespace,
        messages: Messages,
        spill: _native.RowSpill | None,
    ) -> None:
        self._store, self._path, self._request, self._messages = store, path, request, messages
        self._location = store.locate(path)
        self._split, self._spill = split, spill
        self._prefix = os.path.splitext(path)[0].encode(errors="replace").decode()
        self._rows = 0

    def run(self, file: Any, card: Card, later_rows: int) -> int:
        """Returns the number of rows that it read."""
        # These settings make pyarrow read a page at a time, rather than a whole group of rows.
        table = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        size = (
            _DRY_RUN_ROWS
            if self._request.dry_run
            else min(_BATCH_BYTES // (row_bytes + 1) + 1, _MOST_BATCH_ROWS)
        )
        roles = None
        for batch in table.iter_batches(size, use_threads=False):
            if roles is None:
                roles = choose_roles(
                    batch, table.schema_arrow, card.class_names(), self._request, self._location
                )
                self._messages.note(f"taking {roles}")
                self._messages.send(
                    "file",
                    location=self._location,
                    prefix=self._prefix,
                    split=self._split,
                    stamp=self._store.files[self._path].stamp,
                    classes=roles.class_names.get(roles.label or "", []),
                    rows=table.metadata.num_rows + later_rows,
                )
            self._send_batch(batch, roles)
            if self._request.dry_run:
                break
        return self._rows

    def _send_batch(self, batch: Any, roles: Roles) -> None:
        pictures = {
            name: _pictures_in(batch[column]) for column, name in {roles.image: "", **roles.pictures}.items()
        }
        others = batch.select(
            [name for name in batch.schema.names if name != roles.image and name not in roles.pictures]
        )
        is_download = {"key", "status", "error_message"} <= set(others.schema.names)  # By img2dataset.
        values: list[dict[str, Any]] = others.to_pylist() if others.num_columns else [{}] * len(batch)
        for number, row in enumerate(values):
            self._rows += 1
            if is_download and str(row["status"]).startswith("failed_"):
                self._messages.note("leaving out the rows whose download failed")
                continue
            own = pictures[""][number]
            fields, fault = self._read_pictures({name: rows[number] for name, rows in pictures.items()})
            for column, name in roles.fields.items():
                if row[column] is not None:
                    fields.append(_encode_field(name, row[column], batch.schema.field(column).type))
            if is_download and "caption" in row and "txt" not in roles.fields.values():
                fields.append(("txt", (row["caption"] or "").encode()))
            cells = {f":{column}": self._as_cell(column, row[column]) for column in roles.columns}
            for column in roles.class_names.keys() & set(roles.columns):
                value, names = row[column], roles.class_names[column]
                cells.setdefault(
                    f":{column}_name",
                    [self._class_of(each, names) or "" for each in value]
                    if isinstance(value, list)
                    else self._class_of(value, names),
                )
            label = row[roles.label] if roles.label else None
            name = posixpath.basename((own and own[0][1]) or str(row.get("key") or row.get("__key__") or ""))
            name = name[-255:].replace("\0", "").lstrip(".")
            path = f"{self._prefix}/{self._rows - 1}/{name}".rstrip("/")
            self._messages.send(
                "row",
                path=path,
                positions=[
                    self._spill.put(self._split, path, blob) if self._spill else -1 for _, blob in fields
                ],
                label=self._class_of(label, roles.class_names.get(roles.label or "")),
                fields=[name for name, _ in fields],
                sizes=[len(blob) for _, blob in fields],
                fault=fault,
                **cells,
            )

    def _read_pictures(self, by_field: dict[str, list[Picture]]) -> tuple[list[tuple[str, Any]], str | None]:
        """The row's fields of images, with each mask after its image, and why it cannot be packed."""
        if not by_field[""]:
            return [("", b"")], "its image is null"
        fields = []
        for name, pictures in by_field.items():
            for number, (blob, link) in enumerate(pictures):
                try:
                    data = self._store.read_linked(link or "", self._path) if blob is None else blob
                except OSError:
                    return [("", b"")], f"it has no bytes, and its path {link} names no file that can be read"
                fields.append(
                    (f"{name or 'image'}_{number}." if number else f"{name}." if name else "", data)
                )
        return sorted(fields, key=lambda each: (each[0] != "", each[0] != "mask.")), None

    def _as_cell(self, column: str, value: Any) -> Any:
        if not isinstance(value, list) or None not in value:
            return value
        self._messages.note(
            f"warning: leaving the nulls out of the lists of {column!r}; to keep them, make it a field"
        )
        return [each for each in value if each is not None]

    def _class_of(self, label: Any, names: list[str] | None) -> str | None:
        if label is None or label == -1 or label != label:
            return None
        if names is None:
            return str(int(label) if isinstance(label, bool) else label)
        if not 0 <= label < len(names):
            raise Refusal(
                f"row {self._rows - 1} of {self._location} has the label {label}, but there are only "
                f"{len(names)} names of classes; mend the file"
            )
        return names[int(label)]
