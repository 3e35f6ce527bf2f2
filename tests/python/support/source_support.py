"""Helpers for the tests of sources and labels."""

import io
import json
import shlex
import tarfile

from support import image_bytes, json_lines, run, samples, write


def make(root, *names):
    """Writes an image, or a text for other extensions, at each relative path."""
    for name in names:
        extension = name.rsplit(".", 1)[-1].lower()
        kind = {"jpg": "JPEG", "jpeg": "JPEG", "png": "PNG"}.get(extension)
        seed = name.encode(errors="surrogateescape")
        write(root / name, image_bytes(seed, (12, 10), kind) if kind else seed)
    return root


def pack(source, out, *options, status=0):
    sources = source if isinstance(source, list) else [source]
    return run("build", *sources, out, "--compress", "none", *options, status=status)


def classes_of(dataset):
    return {sample["source"]: sample["class"] for sample in samples(dataset)}


def labels_of(dataset):
    return {sample["source"]: sample["label"] for sample in samples(dataset)}


def contents(dataset):
    """Each sample's fields by its source, from plain shards, with our metadata parsed as "meta"."""
    by_key = {}
    for shard in sorted(dataset.glob("*.tar")):
        with tarfile.open(shard) as tar:
            for member in tar:
                key, field = member.name.split(".", 1)
                assert field not in by_key.setdefault(key, {})
                by_key[key][field] = tar.extractfile(member).read()
    for fields in by_key.values():
        fields["meta"] = json.loads(fields.pop("shardpack.json" if "shardpack.json" in fields else "json"))
    by_source = {fields["meta"]["source"]: fields for fields in by_key.values()}
    assert len(by_source) == len(by_key)
    return by_source


def fields_of(dataset):
    return {source: sorted(set(fields) - {"meta"}) for source, fields in contents(dataset).items()}


def shards_of(out):
    found = {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("shard-*")}
    assert found
    return found


def tar_bytes(members, mode="w"):
    """`members` are names with their bytes, as a dict or, where a name repeats, as pairs."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as tar:
        for name, data in members.items() if isinstance(members, dict) else members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return out.getvalue()


def offers_in(text):
    """The arguments of each command that a message offers."""
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  shardpack ")]


def splits_of(out):
    """Each dataset in an output by its split's name, which is empty if there are none."""
    return {
        "" if path.parent == out else path.parent.name: path.parent for path in out.rglob("manifest.json")
    }


def columns_of(dataset, *names):
    rows = json_lines("ls", dataset, "--samples", "--json", "--columns", ",".join(names))
    return {row["source"]: tuple(row["columns"][name] for name in names) for row in rows}
