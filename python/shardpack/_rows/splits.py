"""Sorts a dataset's files into splits, by the rules of Hugging Face's `datasets`."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from .messages import Refusal

_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SHARDED = re.compile(r"(?:.*/)?(\w+(?:\.\w+)*)-\d{5}-of-(\d{5})[^/]*")
_CONVERTED = re.compile(r"(?:[^/]+/)?(?:partial-)?([^/]+?)(?:-part\d+)?/\d{4}\.parquet")  # By the Hub.
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MOST_CHOICES = 5
_MOST_HEADER_MIB = 4
_MOST_STARS = 5  # Each multiplies the time that a glob may take to fail.


def _as_regex(glob: str) -> str:
    parts = re.findall(r"\*\*/|\*\*|\[[\w-]+\]|.", glob.removeprefix("./"))
    if sum("*" in part for part in parts) > _MOST_STARS:
        raise Refusal(f"the glob {glob!r} is over the limit of {_MOST_STARS} wildcards; use fewer")
    # A part of several characters is a set, which a regular expression spells alike.
    return "".join(_GLOB_PARTS.get(part) or (part if len(part) > 1 else re.escape(part)) for part in parts)


def matching(globs: Iterable[str], paths: Iterable[str]) -> list[str]:
    try:
        either = re.compile("|".join(map(_as_regex, globs)))
    except re.error as error:
        raise Refusal(f"a glob of the dataset's files has a {error.msg}; mend it") from error
    return sorted(filter(either.fullmatch, paths))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"it has a {type(value).__name__} in the place of a text")
    return value


class _Config(NamedTuple):
    is_default: bool
    folder: str
    globs: list[tuple[str, list[str]]] | None  # Each with its split.

    @classmethod
    def parse(cls, entry: Any) -> _Config:
        files = (
            each if isinstance(each, dict) else {"split": "train", "path": each}
            for each in _as_list(entry.get("data_files"))
        )
        globs = [
            (_text(each.get("split", "")), list(map(_text, _as_list(each.get("path"))))) for each in files
        ]
        return cls(
            _text(entry.get("default", "")).lower() == "true",
            _text(entry.get("data_dir", "")),
            globs if "data_files" in entry else None,
        )


def _class_names_in(info: Any) -> dict[str, list[str]]:
    found = {}
    for feature in _as_list(info.get("features")):
        dtype = feature.get("dtype")
        names = dtype.get("class_label", {}).get("names") if isinstance(dtype, dict) else None
        if isinstance(names, dict):
            names = [names[number] for number in sorted(names, key=int)]
        if names:
            found[_text(feature["name"])] = list(map(_text, names))
    return found


class Card:
    """The YAML header of a dataset's README, and the config that is chosen from it."""

    def __init__(self, readme: bytes, shown: str, config: str | None) -> None:
        """`config` is None if the user chose the files, so that the card gives only names of classes."""
        header = re.match(r"\s*---[^\S\n]*\n(.*?)\n---", readme.decode("utf-8-sig", "replace"), re.DOTALL)
        configs: dict[str, _Config] = {}
        self._infos: list[tuple[str | None, dict[str, list[str]]]] = []
        try:
            if header and len(header[1]) > _MOST_HEADER_MIB << 20:
                raise ValueError(f"it is over the limit of {_MOST_HEADER_MIB} MiB")
            # This loader builds only texts, so that a class may be named "no" or "007".
            data = dict(yaml.load(header[1], yaml.BaseLoader) or {}) if header else {}
            for entry in _as_list(data.get("configs")):
                configs[_text(entry.get("config_name", "default"))] = _Config.parse(entry)
            infos = (each for each in _as_list(data.get("dataset_info")) if isinstance(each, dict))
            self._infos = [(info.get("config_name"), _class_names_in(info)) for info in infos]
        except (yaml.YAMLError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            if config is not None:
                raise Refusal(
                    f"the header of {shown} is not a dataset card ({' '.join(str(error).split())}); "
                    "mend it, or name the Parquet files"
                ) from error
            configs = {}
        if config is None and len(configs) > 1:  # The files may be of any of them.
            self._infos, configs = [], {}
        defaults = [
            name
            for name, each in configs.items()
            if each.is_default or name == "default" or len(configs) == 1
        ]
        self.name = config or (defaults[0] if defaults else "")
        self.others = [name for name in configs if name != self.name]
        if configs and self.name not in configs:
            cause = f"has no config {config!r}" if config else "names no default config"
            raise Refusal(
                f"{shown} {cause}; it has {', '.join(configs)}.", "config", list(configs)[:_MOST_CHOICES]
            )
        self._config = configs.get(self.name)
        self.lists_files = self._config is not None and self._config.globs is not None

    def class_names(self) -> dict[str, list[str]]:
        """By column. They count for files that do not carry their own."""
        chosen = (names for config, names in self._infos if config in (None, self.name))
        return {column: each for names in chosen for column, each in names.items()}

    def splits(self, paths: list[str]) -> dict[str, list[str]]:
        """Each split's files, which may be none. The name "" stands for no split."""
        folder = (self._config.folder if self._config else self.name).strip("/")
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
        for name, globs in (self._config and self._config.globs) or ():
            splits.setdefault(name, []).extend(matching(globs, within))
        return {
            name: [within[path] for path in found]
            for name, found in (splits or splits_by_name(within)).items()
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

    def named_by(pattern: re.Pattern[str]) -> list[str]:
        names = [found[1] if (found := pattern.fullmatch(path)) else "" for path in paths]
        # Shards may also be called part-00000-of-00002.
        is_sure = any(
            _split_in(name) or (name and path.startswith("data/"))
            for name, path in zip(names, paths, strict=True)
        )
        return names if is_sure else []

    for names in (
        named_by(_SHARDED),
        named_by(_CONVERTED),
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
    return sorted({top for top, _, rest in tops if _split_in(rest) not in ("", _split_in(top))})


def missing_shards(paths: list[str]) -> int:
    """How many more there should be, by names such as train-00000-of-00005."""
    series = Counter(
        (posixpath.dirname(path), found[1], int(found[2]))
        for path in paths
        if (found := _SHARDED.fullmatch(path))
    )
    return sum(max(total - count, 0) for (_, _, total), count in series.items())


def name_datasets(splits: dict[str, list[str]]) -> dict[str, list[str]]:
    """Names the splits as the packer does those of folders. Training comes first, and so do its classes."""
    splits = {name: paths for name, paths in splits.items() if paths}
    named: dict[str, list[str]] = {}
    for name, paths in splits.items():
        plain = "val" if name.lower() in ("valid", "validation") and "val" not in splits else name.lower()
        named.setdefault(re.sub(r"[^a-z0-9_-]", "_", plain), []).extend(paths)
    return dict(sorted(named.items(), key=lambda split: split[0] != "train"))
