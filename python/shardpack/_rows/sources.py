"""Chooses the files that the user's sources and config stand for."""

from __future__ import annotations

import posixpath
from argparse import Namespace

from .messages import Messages, Refusal
from .roles import IMAGE_PATH
from .splits import Card, missing_shards, name_datasets, splits_by_name
from .stores import LocalStore, Store

_PICTURES_ON_A_PAGE = 5

Splits = dict[str, list[str]]


def choose_files(request: Namespace, messages: Messages) -> tuple[Store, Card, Splits] | str:
    """The Parquet files of each split, or else the folder of a Hub dataset's other files."""
    source = request.sources[0]
    if not source.startswith("hf://"):
        store = LocalStore(request.sources)
        card = _read_card(store, request.config)
        tables = store.named or [path for path in store.files if _is_table(path, store)]
        return store, card, _split_tables(tables, store, card, source, messages)

    from .hub import HubStore

    hub = HubStore(source, messages)
    card = _read_card(hub, request.config)
    paths = hub.named or list(hub.files)
    listed = card.splits(paths) if card.lists_files and not hub.named else {}
    data = [path for found in listed.values() for path in found] or paths
    tables = [path for path in data if _is_table(path, hub)]
    has_images = sum(bool(IMAGE_PATH.search(path)) for path in data) > _PICTURES_ON_A_PAGE
    if tables and (not has_images or any("-of-" in path for path in tables)):
        if request.as_files:
            raise Refusal(
                f"{source} has Parquet files, whose rows need no patterns and no layout; leave those out",
                is_usage=True,
            )
        return hub, card, _split_tables(tables, hub, card, source, messages)
    if request.dry_run:
        raise Refusal(
            f"{source} is packed as files, which a dry run does not download; leave the dry run out"
        )
    if request.config and not listed:
        listed = {"": [path for found in card.splits(paths).values() for path in found]}
    if not any(listed.values()):
        return hub.download({path.removeprefix(hub.within + "/"): path for path in paths})
    return hub.download(_place_in_splits(listed, paths))


def _is_table(path: str, store: Store) -> bool:
    """False for a table that only describes other files."""
    stem, extension = posixpath.splitext(path)
    return (
        extension.lower() == ".parquet"
        and posixpath.basename(stem) != "metadata"
        and f"{stem}.tar" not in store.files
    )


def _read_card(store: Store, config: str) -> Card:
    if store.named and config:
        raise Refusal(
            "a config chooses among the files of a whole dataset; give its folder or name alone",
            is_usage=True,
        )
    if "README.md" not in store.files:
        return Card(b"", "the dataset", config)
    with store.explaining("README.md"), store.open("README.md", in_full=False) as file:
        return Card(file.read(), store.locate("README.md"), None if store.named else config)


def _split_tables(tables: list[str], store: Store, card: Card, source: str, messages: Messages) -> Splits:
    splits = splits_by_name(tables) if store.named else card.splits(tables)
    left_out = sorted(set(tables).difference(*splits.values()))
    if store.named and len(splits) == 1:
        splits = {"": tables}
    elif left_out and (store.named or not card.name):
        messages.note(
            f"warning: leaving out {len(left_out)} of the Parquet files, such as "
            f"{store.locate(left_out[0])}, since their names fit no split; to pack them, name them alone"
        )
    if card.others and not store.named:
        messages.note(f"packing the config {card.name!r}, and not {', '.join(card.others[:10])}")
    remedy = "check that the download is complete"
    if not any(splits.values()):
        raise Refusal(f"{source} has none of the Parquet files that its README names; {remedy}")
    for name, found in splits.items():
        if not found:
            messages.note(f"warning: {source} has no file of its split {name!r}; {remedy}")
        elif not store.named and (missing := missing_shards(found)):
            messages.note(f"warning: {source} lacks {missing} of the files like {found[0]}; {remedy}")
    return name_datasets(splits)


def _place_in_splits(splits: Splits, paths: list[str]) -> dict[str, str]:
    """Puts each split's files, and the tables that describe them, into a folder of its name."""
    tables = [path for path in paths if posixpath.basename(path).startswith("metadata.")]
    places = {}
    for name, found in name_datasets(splits).items():
        top = posixpath.commonpath(list(map(posixpath.dirname, found)))
        for path in found + [path for path in tables if not top or path.startswith(top + "/")]:
            within = posixpath.relpath(path, top or ".")
            places[posixpath.join(name if len(splits) > 1 else "", within)] = path
    return places
