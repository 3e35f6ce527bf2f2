"""Reads Parquet files and Hub datasets for the packer, which runs `main` in a process of its own.

The packer gets a stream of messages. Each is a flat JSON object after its size, and has one of these kinds:

    start   `bytes` is about how much will follow.
    file    The next rows are from `location`, and belong to `split`. Their source paths start with `prefix`.
    row     The bytes of its `fields` follow, with their `sizes`. A key that starts with ":" is a column's.
    note    `text` is for the user.
    error   The same, and the last. The packer offers a command for each of the `choices` for `option`.
    end     The last. With `folder`, there were no rows, and the packer is to pack that download.
"""

from __future__ import annotations

import argparse
from importlib.util import find_spec

from .messages import Messages, Refusal


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser()
    for name in ("--config", "--image-column", "--label-column"):
        parser.add_argument(name, default="")
    for name in ("--field", "--column"):
        parser.add_argument(name, action="append", default=[])
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("sources", nargs="+")
    request = parser.parse_args(arguments)

    messages = Messages()
    try:
        _require("parquet", "pyarrow", "yaml")
        if request.sources[0].startswith("hf://"):
            _require("hub", "huggingface_hub")
        from .stream import send_dataset

        messages.send("end", folder=send_dataset(request, messages))
    except Refusal as refusal:
        messages.send("error", **vars(refusal))
    messages.flush()


def _require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise Refusal(
                f"this source needs the module {module}; install it with: pip install 'shardpack[{extra}]'"
            )
