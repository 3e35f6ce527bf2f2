"""--files, --field and --dry-run, and the guide's commands for well-known datasets."""

import random
import re
import shlex
import shutil
import unicodedata
from pathlib import PurePath

import pytest
from downloads import DOWNLOADS
from source_support import classes_of, contents, fields_of, make, pack, shards_of, splits_of
from support import ROOT, run, tree_digest

import shardpack

GUIDE = dict(
    re.findall(
        r"(?m)^\| (.+?) \| `shardpack (build .+?)` \|", (ROOT / "docs/guides/downloads.md").read_text()
    )
)


def files_of(dataset):
    """For each image's name, its class and then the names of its other files."""
    found = {}
    for source, fields in contents(dataset).items():
        others = {PurePath(path).name for path in fields["meta"].get("files", {}).values() if path != source}
        found[PurePath(source).name] = (fields["meta"].get("class"), *sorted(others, reverse=True))
    return found


def held(out):
    return {name: files_of(dataset) for name, dataset in splits_of(out).items()}


@pytest.mark.parametrize("name", sorted(GUIDE | DOWNLOADS))
def test_a_download_packs_by_the_guide_and_never_wrongly_in_silence(tmp_path, name):
    folder, make_download = DOWNLOADS[name]
    right = make_download(tmp_path / folder)
    run(*shlex.split(GUIDE[name]), "--compress", "none", cwd=tmp_path)
    assert held(tmp_path / "out") == right
    bare = pack(tmp_path / folder, tmp_path / "bare", status=None)
    assert held(tmp_path / "bare") == right or [line for line in bare.stderr.splitlines() if "% " not in line]


def random_layout(draw):
    splits = draw.choice([[""], ["train", "val"], ["Training", "test2017"]])
    classes = draw.choice([[""], ["cat", "dog"], ["a b", "é{x}", "c*,"]])
    trees = draw.choice([("", None), ("images", "masks"), ("imgs", "labels")])
    depth, wrapper, suffix = draw.randrange(3), draw.choice(["", "data"]), draw.choice(["", "_seg"])
    sidecar = draw.choice([None, ".txt", ".jpg.json", ".boxes.csv"])
    for folders in ([split, name] for split in splits for name in classes):
        for stem in ("x", "x.y", "z"):
            image, other = (
                "/".join(filter(None, [wrapper, *folders[:depth], tree, *folders[depth:], stem]))
                for tree in trees
            )
            yield from [f"{image}.jpg"] + [f"{image}{sidecar}"] * bool(sidecar)
            if trees[1]:
                yield f"{other}.xml" if trees[1] == "labels" else f"{other}{suffix}.png"


@pytest.mark.parametrize("seed", range(24))
def test_the_patterns_of_a_dry_run_give_the_same_shards(tmp_path, seed):
    source = make(tmp_path / "s", *random_layout(random.Random(seed)))
    if seed % 3 == 0:
        source = shutil.make_archive(source, ("tar", "zip")[seed % 2], tmp_path, "s")
    before = tree_digest(tmp_path)
    described = pack(source, tmp_path / "guessed", "--dry-run").stdout
    assert tree_digest(tmp_path) == before and not (tmp_path / "guessed").exists()
    assert "Ignored" not in pack(source, tmp_path / "guessed").stdout
    pack(source, tmp_path / "told", *shlex.split(re.search("(?m)^Patterns: (.*)", described)[1]))
    assert shards_of(tmp_path / "told") == shards_of(tmp_path / "guessed")


def test_a_dry_run_shows_splits_classes_fields_and_samples(tmp_path):
    names = [
        f"{split}/{tree}/{name}/x.{kind}"
        for split, name in [("train", "a"), ("train", "b"), ("val", "b")]
        for tree, kind in [("images", "jpg"), ("masks", "png")]
    ]
    lines = run("build", make(tmp_path / "s", *names), "out", "--dry-run", cwd=tmp_path).stdout.splitlines()
    assert lines[lines.index("out/val: 1 sample of 2 classes") + 1 :][:4] == [
        "  classes: a (0), b (1)",
        "  fields: image (1), mask (1)",
        "  samples:",
        "    val/images/b/x.jpg: label 1 (b), mask from val/masks/b/x.png",
    ]


@pytest.mark.parametrize(
    "pattern, right",
    [
        ("{class}/*.jpg", {"a/1.jpg": "a", "b/2.JPG": "b"}),
        ("**/{class}/*", {"a/1.jpg": "a", "b/2.JPG": "b", "b/c/3.png": "c", "b/c/c_d_4.png": "c"}),
        ("./b/**.{png,gif}", {"b/c/3.png": None, "b/c/c_d_4.png": None}),
        ("*/*/{class}_*.png", {"b/c/c_d_4.png": "c_d"}),
        ("*/{class}/{class}_*.png", {"b/c/c_d_4.png": "c"}),
        ("{class:a,x}/*.txt", {"a/notes.txt": "a"}),
    ],
)
def test_what_a_pattern_matches(tmp_path, pattern, right):
    source = make(tmp_path / "s", "a/1.jpg", "a/notes.txt", "b/2.JPG", "b/c/3.png", "b/c/c_d_4.png", "5.jpg")
    assert "no pattern matches" in pack(source, tmp_path / "out", "--files", pattern).stdout
    assert classes_of(tmp_path / "out") == right


@pytest.mark.parametrize("start", ["", "download/"])
def test_patterns_pair_across_archives_and_accents(tmp_path, start):
    apart = unicodedata.normalize("NFD", "é")
    make(tmp_path / "1/download", f"phot{apart}s/{apart}.jpg", f"phot{apart}s/b.jpg")
    make(tmp_path / "2/download", "truth/é.png", "notes/b.caption")
    sources = [
        shutil.make_archive(tmp_path / name, kind, tmp_path / name, "download")
        for name, kind in [("1", "tar"), ("2", "zip")]
    ]
    fields = {"mask": start + "truth/{key}.png", "txt": start + "notes/{key}.*"}
    shardpack.build(
        sources, tmp_path / "out", files=start + "photés/{key}.jpg", field=fields, compress="none"
    )
    assert sorted(fields_of(tmp_path / "out").values()) == [["jpg", "mask.png"], ["jpg", "txt"]]


def test_wildcards_keep_repeated_keys_apart(tmp_path):
    source = make(
        tmp_path / "s", "p/a/0.jpg", "p/b/0.jpg", "p/c/0.jpg", "t/a/0.png", "t/b/0.png", "t/d/0.png"
    )
    result = pack(source, tmp_path / "out", "--files", "p/*/{key}.jpg", "--field", "mask=t/*/{key}.png")
    masks = {
        path: found["meta"].get("files", {}).get("mask.png")
        for path, found in contents(tmp_path / "out").items()
    }
    assert masks == {"p/a/0.jpg": "t/a/0.png", "p/b/0.jpg": "t/b/0.png", "p/c/0.jpg": None}
    assert "lone masks: t/d/0.png" in result.stdout


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--files 'q/*.jpg'", ", p/a/0.jpg, t/0_a.png"),
        ("--files 'p/{label}/*'", "{label} means nothing"),
        ("--files 'p/{key'", "never closed"),
        ("--files /p/*", "within the source"),
        ("--files " + "*a" * 17, "limit of 16"),
        ("--files " + "*a" * 15 + "*b", "no file matches"),
        ("--field 'mask=t/{key}.png'", "needs --files"),
        ("--files 'p/*/*' --field 'mask=t/{key}.png'", "in both patterns"),
        ("--files 'p/*/{key}.jpg' --field 't/{key}.png'", "name of a field"),
        ("--files 'p/*/{key}.jpg' --field 'mask=t/{key}.gif'", "paired nothing"),
        ("--files 'p/*/{key}.jpg' --field 'mask=t/{key}_a.png'", "could belong to p/a/0.jpg or to p/b/0.jpg"),
        ("--files 'p/a/{key}.jpg' --field 'mask=t/{key}_*.png'", "both t/0_a.png and t/0_b.png"),
        ("--files 'p/*/*' --layout flat", "leave out --layout"),
    ],
)
def test_a_faulty_pattern_names_its_cause(tmp_path, flags, message):
    source = make(tmp_path / "s", "p/a/0.jpg", "p/b/0.jpg", "t/0_a.png", "t/0_b.png", "a" * 200 + ".jpg")
    assert message in pack(source, tmp_path / "out", *shlex.split(flags), status=2).stderr


def test_a_dry_run_takes_no_classes_from_splits_that_the_pack_would_not(tmp_path):
    run(
        "build", make(tmp_path / "s", "train/cat/0.jpg", "train/dog/1.jpg", "val/cat/2.jpg"), tmp_path / "out"
    )
    source = make(tmp_path / "more", "owl/0.jpg", "yak/1.jpg", "zebu/2.jpg")
    for flags in (["--dry-run"], []):
        assert "3 samples of 3 classes" in run("build", source, tmp_path / "out" / "other", *flags).stdout
