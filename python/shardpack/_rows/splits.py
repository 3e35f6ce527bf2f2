"""Sorts a dataset's files into splits, by the rules of Hugging Face's `datasets`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from typing import Any

import yaml

from .messages import Refusal

_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SHARDED = re.compile(r"data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*")
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MOST_CHOICES = 5


def matching(globs: Iterable[str], paths: Iterable[str]) -> list[str]:
    def translate(part: str) -> str:
        is_set = re.fullmatch(r"\[[\w-]+\]", part)
        return _GLOB_PARTS.get(part) or (part if is_set else re.escape(part))

    parts = (re.findall(r"\*\*/|\*\*|\[[\w-]+\]|.", glob.removeprefix("./")) for glob in globs)
    either = re.compile("|".join("".join(map(translate, each)) for each in parts))
    return sorted(filter(either.fullmatch, paths))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class Card:
    """The YAML header of a dataset's README, and the config that is chosen from it."""

    def __init__(self, readme: bytes, shown: str, config: str) -> None:
        header = re.match(r"\s*---\s*\n(.*?)\n---", readme.decode("utf-8-sig", "replace"), re.DOTALL)
        try:
            self._data = dict(yaml.safe_load(header[1]) or {}) if header else {}
            configs = {
                str(each.get("config_name", "default")): each for each in _as_list(self._data.get("configs"))
            }
        except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
            raise Refusal(
                f"the header of {shown} is not a dataset card ({' '.join(str(error).split())}); "
                "mend it, or name the Parquet files"
            ) from error
        defaults = [
            name
            for name, each in configs.items()
            if each.get("default") or name == "default" or len(configs) == 1
        ]
        self.name = config or (defaults[0] if defaults else "")
        self.others = [name for name in configs if name != self.name]
        if configs and self.name not in configs:
            cause = f"has no config {config!r}" if config else "names no default config"
            raise Refusal(
                f"{shown} {cause}; it has {', '.join(configs)}.", "config", list(configs)[:_MOST_CHOICES]
            )
        self._config: dict[str, Any] = configs.get(self.name, {})

    def class_names(self) -> dict[str, list[str]]:
        """By column. They count for files that do not carry their own."""
        infos = [each for each in _as_list(self._data.get("dataset_info")) if isinstance(each, dict)]
        found = {}
        for info in infos:
            for feature in (
                _as_list(info.get("features")) if info.get("config_name", self.name) == self.name else []
            ):
                dtype = feature.get("dtype")
                names = dtype.get("class_label", {}).get("names") if isinstance(dtype, dict) else None
                if isinstance(names, dict):
                    names = [names[number] for number in sorted(names, key=int)]
                if names:
                    found[feature["name"]] = list(map(str, names))
        return found

    def splits(self, paths: list[str]) -> dict[str, list[str]]:
        """Each split's files. The name "" stands for no split."""
        folder = self._config.get("data_dir", "" if self._config else self.name).strip("/")
        within = {
            posixpath.relpath(path, folder or "."): path
            for path in paths
            if not folder or path.startswith(folder + "/")
        }
        if folder and not within:
            raise Refusal(
                f"the dataset has no config or folder {folder!r}.",
                "config",
                _config_folders(paths)[:_MOST_CHOICES],
            )
        if not self._config and len(folders := _config_folders(within)) > 1:
            raise Refusal(
                f"the folders {', '.join(folders)} each hold splits, so they are configs.",
                "config",
                folders[:_MOST_CHOICES],
            )
        splits: dict[str, list[str]] = {}
        for entry in _as_list(self._config.get("data_files")):
            name, globs = (
                (str(entry.get("split", "")), entry.get("path"))
                if isinstance(entry, dict)
                else ("train", entry)
            )
            splits.setdefault(name, []).extend(matching(map(str, _as_list(globs)), within))
        return {
            name: [within[path] for path in found]
            for name, found in (splits or splits_by_name(within)).items()
            if found
        }


def _split_in(text: str) -> str:
    return next(
        (
            name
            for name, words in _KEYWORDS.items()
            if re.search(rf"(?<![^-._ 0-9/])({words})(?![^-._ 0-9/])", text.lower())
        ),
        "",
    )


def splits_by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    """The first rule that fits any file counts. Files that it does not fit are left out."""
    paths = sorted(paths)
    for names in (
        [found[1] if (found := _SHARDED.fullmatch(path)) else "" for path in paths],
        [_split_in(posixpath.dirname(path)) for path in paths],
        [_split_in(posixpath.basename(path)) for path in paths],
    ):
        if any(names):
            return {
                name: [path for path, its in zip(paths, names, strict=True) if its == name]
                for name in dict.fromkeys(names)
                if name
            }
    return {"": paths}


def _config_folders(paths: Iterable[str]) -> list[str]:
    """The top folders that have splits within them, as in the Hub's own conversions to Parquet."""
    tops = (path.partition("/") for path in paths)
    return sorted({top for top, _, rest in tops if _split_in(rest) and not _split_in(top)})


def name_datasets(splits: dict[str, list[str]]) -> dict[str, list[str]]:
    """Names the splits as the packer does those of folders."""
    named: dict[str, list[str]] = {}
    for name, paths in splits.items():
        plain = "val" if name.lower() in ("valid", "validation") and "val" not in splits else name.lower()
        named.setdefault(re.sub(r"[^a-z0-9_-]", "_", plain), []).extend(paths)
    return named
