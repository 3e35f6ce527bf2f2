"""Reads Parquet files and Hub datasets for the packer, which runs `main` in a process of its own.

The packer gets a stream of messages. Each is a flat JSON object after its size, and has one of these kinds:

    start   About this many `bytes` will go into the spill, which is the packer's shuffle on disk.
    file    The next rows are from `location`, and belong to `split`. Their source paths start with `prefix`.
    row     Its `fields` have these `sizes` and `positions` in the spill. A column's key starts with ":".
    note    `text` is for the user.
    error   The same, and the last. The packer offers a command for each of the `choices` for `option`.
    end     The last. With `folder`, there were no rows, and the packer is to pack that download.
"""

from __future__ import annotations

import argparse
from importlib.util import find_spec

from .._errors import Error
from .messages import Messages, Refusal

_PROTOCOL = "1"  # It changes with the messages, and with the layout of the spill.


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser()
    for name in ("--protocol", "--config", "--image-column", "--label-column", "--scratch", "--shuffle"):
        parser.add_argument(name, default="")
    for name in ("--field", "--column"):
        parser.add_argument(name, action="append", default=[])
    parser.add_argument("--as-files", action="store_true")
    parser.add_argument("sources", nargs="+")
    request, _ = parser.parse_known_args(arguments)
    request.dry_run = not request.scratch

    messages = Messages()
    try:
        if request.protocol != _PROTOCOL:
            raise Refusal("the command and the Python package are of different releases; upgrade the older")
        _require("parquet", "pyarrow", "yaml")
        if request.sources[0].startswith("hf://"):
            _require("hub", "huggingface_hub")
        from .stream import send_dataset

        messages.send("end", folder=send_dataset(request, messages))
    except Refusal as refusal:
        messages.send("error", **vars(refusal))
    except Error as error:
        messages.send("error", text=str(error))
    messages.flush()


def _require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise Refusal(
                f"this source needs the module {module}; install it with: pip install 'shardpack[{extra}]'"
            )
