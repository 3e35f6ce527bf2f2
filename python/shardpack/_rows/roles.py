"""Decides what each column of a Parquet file becomes: the image, the label, a field or a column."""

from __future__ import annotations

import io
import json
import re
from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import PIL.Image
from pyarrow import types

from .messages import Refusal

_LABEL_NAMES = ("label", "labels", "class", "cls", "category", "target")
_IMAGE_NAME = re.compile(r"image|img|photo|picture|jpe?g|png|webp", re.IGNORECASE)
_MASK_NAME = re.compile(r"mask|annotation|label|segment|\bseg|^gt\b", re.IGNORECASE)
IMAGE_PATH = re.compile(r"\.(jpe?g|png|webp|avif|bmp|gif|tiff?|p[pgb]m)$", re.IGNORECASE)
_VALUES_TRIED = 16
_MOST_UNNAMED_CLASSES = 1_000_000


@dataclass
class Roles:
    image: str
    pictures: dict[str, str]  # The field of each further column of images.
    label: str | None
    class_names: dict[str, list[str]]  # By column.
    fields: dict[str, str] = field(default_factory=dict)  # The name of each, with its extension.
    columns: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [f"images from {self.image!r}", f"labels from {self.label!r}" if self.label else "no labels"]
        parts += [
            f"the field {name} from {column!r}" for column, name in (self.pictures | self.fields).items()
        ]
        return ", ".join(parts + [f"the columns {', '.join(self.columns)}"] * bool(self.columns))


def is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_binary(kind: Any) -> bool:
    return "binary" in str(kind) and not types.is_nested(kind)


def is_file(kind: Any) -> bool:
    """Whether it is the struct in which `datasets` keeps an image or a sound."""
    return bool(
        types.is_struct(kind) and kind.num_fields and {each.name for each in kind} <= {"bytes", "path"}
    )


def _stored_type(kind: Any) -> Any:
    return kind.value_type if types.is_dictionary(kind) else getattr(kind, "storage_type", kind)


def _opens_as_image(value: Any) -> bool:
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if not isinstance(value, bytes):
        return bool(IMAGE_PATH.search(value or ""))
    try:
        PIL.Image.open(io.BytesIO(value))
    except PIL.Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def _holds_images(name: str, values: Any, feature: Any) -> bool:
    if isinstance(feature, list) and feature:
        feature = {"feature": feature[0]}
    if not isinstance(feature, dict):
        feature = {}
    if is_list(values.type):
        return _holds_images(name, values.flatten(), feature.get("feature", {}))
    if feature.get("_type", "Value") != "Value":
        return bool(feature["_type"] == "Image")
    if not is_file(values.type) and not is_binary(values.type):
        return False
    present = values.filter(values.is_valid()) if values.null_count else values
    tried = present[:_VALUES_TRIED].to_pylist()
    is_empty = not tried
    if any(map(_opens_as_image, tried)) or name in ("jpg", "png", "webp", "image"):
        return True
    return bool(
        (_IMAGE_NAME.search(name) and (is_empty or is_file(values.type)))
        or (is_empty and _MASK_NAME.search(name))
    )


def _field_extension(kind: Any) -> str:
    """Empty for values that a column can hold."""
    depth = 0
    while is_list(kind):
        kind, depth = _stored_type(kind.value_type), depth + 1
    if is_binary(kind) or is_file(kind):
        return "json" if depth else "bin"
    if (depth == 1 and types.is_floating(kind)) or (
        depth > 1 and (types.is_floating(kind) or types.is_integer(kind))
    ):
        return "npy"
    return "json" if depth > 1 or types.is_nested(kind) else ""


def _field_name(column: str) -> str:
    return re.sub(r"[^a-z0-9_-]", "_", column.lower()).lstrip("0123456789") or "field" + column


def _class_names_in(feature: Any) -> list[str]:
    """Of a ClassLabel, or of a list of them."""
    if isinstance(feature, list) and feature:
        return _class_names_in(feature[0])
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        names, count = feature.get("names"), feature.get("num_classes")
        if isinstance(names, list) and names:
            return list(map(str, names))
        # Without names, labels count as plain numbers, whose limit the packer checks.
        return (
            list(map(str, range(count))) if isinstance(count, int) and count <= _MOST_UNNAMED_CLASSES else []
        )
    return _class_names_in(feature.get("feature"))


def _told_apart(names: list[str]) -> list[str]:
    """ImageNet has two classes named "crane", which must keep a label each."""
    seen: dict[str, None] = {}
    for label, name in enumerate(names):
        seen[f"{name} ({label})".strip() if not name or name in seen else name] = None
    return list(seen)


def _check_field_names(roles: Roles, shown: str) -> None:
    columns: dict[str, str] = {}
    for column, name in (roles.pictures | roles.fields).items():
        if (other := columns.setdefault(name, column)) != column:
            raise Refusal(
                f"the columns {other!r} and {column!r} of {shown} would both be the field {name}.",
                "field",
                [f"{name.partition('.')[0]}_2={column}"],
            )


def choose_roles(
    first: Any, schema: Any, card_names: dict[str, list[str]], request: Namespace, shown: str
) -> Roles:
    """`first` is the file's first batch of rows."""
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"{shown} has two columns named {twice[0]!r}; rename one")
    kinds = {name: _stored_type(schema.field(name).type) for name in names}
    try:
        features = {**json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]}
    except (KeyError, RecursionError, TypeError, ValueError):
        features = {}

    def named(name: str, option: str, choices: list[str]) -> str:
        for column in sorted(names, key=lambda column: column != name):
            if column.lower() == name.lower():
                return str(column)
        raise Refusal(
            f"{shown} has no column {name!r}; it has {', '.join(names)}.", option, choices[:3], is_usage=True
        )

    images = [name for name in names if _holds_images(name, first[name], features.get(name, {}))]
    texts = [name for name in names if "string" in str(kinds[name]) and not types.is_nested(kinds[name])]
    paths = [name for name in texts if any(map(_opens_as_image, first[name][:_VALUES_TRIED].to_pylist()))]
    paths = [
        name for name in paths if not any("://" in (value or "") for value in first[name][:1].to_pylist())
    ]
    if request.image_column:
        image = named(request.image_column, "image_column", images or paths)
        if image not in images + texts and not is_binary(kinds[image]) and not is_file(kinds[image]):
            raise Refusal(
                f"the column {image!r} of {shown} holds neither images nor their paths.",
                "image_column",
                images or paths,
            )
    elif images or paths:
        image = min(
            images or paths,
            key=lambda name: (bool(_MASK_NAME.search(name)), name != "image", is_list(kinds[name])),
        )
    else:
        raise Refusal(
            f"{shown} has no column of images or of their paths, only {', '.join(names)}; "
            f"if it has URLs, download them with img2dataset first"
        )

    pictures = {name: _field_name(name) for name in images if name != image}
    masks = [name for name in pictures if _MASK_NAME.search(name) and not is_list(kinds[name])]
    chosen = {
        named(column, "", []): _field_name(name)
        for name, _, column in (text.partition("=") for text in request.field)
    }
    if masks and "mask" not in (chosen | pictures).values():
        pictures[masks[0]] = "mask"
    pictures |= {column: name for column, name in chosen.items() if column in pictures or column in paths}

    class_names = {
        name: each for name, each in card_names.items() if name in kinds and types.is_integer(kinds[name])
    }
    for name in names:
        if listed := _class_names_in(features.get(name)):
            class_names[name] = listed
    class_names = {name: _told_apart(listed) for name, listed in class_names.items()}
    countable = [
        name
        for name in names
        if name != image and (name in texts or types.is_integer(kinds[name]) or types.is_boolean(kinds[name]))
    ]
    if request.label_column == "none" and "none" not in names:
        label = None
    elif request.label_column:
        label = named(
            request.label_column, "label_column", sorted(countable, key=lambda name: name not in class_names)
        )
        if label not in countable and not types.is_floating(kinds[label]):
            raise Refusal(
                f"the column {label!r} of {shown} does not hold one class for each row.",
                "label_column",
                [*countable[:3], "none"],
            )
    else:
        usual = [name for wanted in _LABEL_NAMES for name in countable if name.lower() == wanted]
        candidates = [name for name in usual + countable if name in class_names] + usual
        label = candidates[0] if candidates else None

    roles = Roles(image, pictures, label, class_names)
    wanted = {name.lower() for name in request.column}
    for name in names:
        if name in (image, label) or name in pictures:
            continue
        extension = _field_extension(kinds[name])
        if extension or name in chosen:
            stem = chosen.get(name, _field_name(name))
            extension = extension or ("txt" if name in texts else "json")
            roles.fields[name] = stem if stem == extension else f"{stem}.{extension}"
        elif not wanted or name.lower() in wanted:
            roles.columns.append(name)
    _check_field_names(roles, shown)
    return roles
