"""Writes the stream that the package's docstring describes."""

from __future__ import annotations

import base64
import decimal
import json
import os
from collections.abc import Sequence


class Refusal(Exception):
    """Ends the pack with a message for the user."""

    def __init__(
        self, text: str, option: str = "", choices: Sequence[str] = (), *, is_usage: bool = False
    ) -> None:
        self.text, self.option, self.choices = text, option, list(choices)
        self.is_usage = is_usage or bool(option)


def _as_plain(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return float(value) if isinstance(value, decimal.Decimal) else str(value)


_encode = json.JSONEncoder(default=_as_plain, ensure_ascii=False).encode


def as_json(value: object) -> bytes:
    return _encode(value).encode(errors="replace")


class Messages:
    def __init__(self) -> None:
        # Whatever a library prints goes to stderr from now on.
        self._out = os.fdopen(os.dup(1), "wb", buffering=1 << 16)
        os.dup2(2, 1)
        self._noted: set[str] = set()

    def send(self, kind: str, /, **members: object) -> None:
        text = as_json({"kind": kind, **members})
        self._out.write(len(text).to_bytes(4, "little") + text)

    def note(self, text: str) -> None:
        """Says each text only once."""
        if text not in self._noted:
            self._noted.add(text)
            self.send("note", text=text)
            self.flush()

    def flush(self) -> None:
        self._out.flush()
