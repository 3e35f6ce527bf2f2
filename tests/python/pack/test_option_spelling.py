"""Advice names an option as its caller would type it, and leaves the user's own text alone."""

import pytest
from source_support import offers_in, shards_of
from support import image_bytes, image_folder, run, write

import shardpack


def paired_classes(source, out):
    for label in "ab":
        write(source / label / "1.jpg", image_bytes(1))
        write(source / label / "1.png", image_bytes(2, kind="PNG"))
    return {}


def loose_images(source, out):
    for name in ("1.jpg", "2.jpg", "a/3.jpg"):
        write(source / name, image_bytes(name))
    return {}


def named_trees(source, out):
    write(source / "my_images" / "1.jpg", image_bytes(1))
    write(source / "my_masks" / "1.png", image_bytes(2, kind="PNG"))
    return {}


def wide_table(source, out):
    write(source / "1.jpg", image_bytes(1))
    return {"labels": write(source.parent / "labels.csv", "path,a,b\n1.jpg,x,y\n")}


def taken_output(source, out):
    image_folder(source)
    run("build", source, out)
    return {}


def damaged_journal(source, out):
    image_folder(source)
    write(out / ".shardpack-work" / "installing", "no journal")
    return {}


@pytest.mark.parametrize(
    ("prepare", "flags", "keywords"),
    [
        (
            taken_output,
            "add --overwrite to replace it or --append",
            "add overwrite=True to replace it or append",
        ),
        (damaged_journal, "pack again with --overwrite", "pack again with overwrite=True"),
    ],
)
def test_each_caller_is_advised_in_its_own_terms(tmp_path, prepare, flags, keywords):
    source, out = tmp_path / "source", tmp_path / "out"
    options = prepare(source, out)
    arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
    assert flags in run("build", source, out, *arguments, status=None).stderr
    with pytest.raises(shardpack.Error) as raised:
        shardpack.build(source, out, **options)
    assert keywords in str(raised.value)


@pytest.mark.parametrize("prepare", [paired_classes, loose_images, named_trees, wide_table])
def test_an_offer_runs_for_each_caller(tmp_path, prepare):
    source = tmp_path / "source"
    options = prepare(source, None)
    arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
    run(*offers_in(run("build", source, tmp_path / "command", *arguments, "--seed", 3, status=2).stderr)[0])
    with pytest.raises(ValueError) as raised:
        shardpack.build(source, tmp_path / "python", seed=3, overwrite=True, **options)
    eval(str(raised.value).splitlines()[2])
    assert shards_of(tmp_path / "python") == shards_of(tmp_path / "command")


def test_notes_and_log_lines_are_spelled_too_but_paths_stay_as_they_are(tmp_path):
    source = tmp_path / "my --labels FILE and --strict"
    image_folder(source / "train")
    write(source / "val" / "1.jpg", image_bytes(1))
    lines = []
    notes = shardpack.build(source, tmp_path / "python", short_side=20, log=lines.append).notes
    assert notes == ("Kept val at full size; shrink_eval=True shrinks it too",)
    advice = f"{source}/val has no class folders, so its images get no labels; "
    assert advice + "labels=FILE gives them some" in lines
    result = run("build", source, tmp_path / "command", "--short-side", 20)
    assert "Kept val at full size; --shrink-eval shrinks it too" in result.stdout
    assert advice + "--labels FILE gives them some" in result.stderr

    with shardpack.Writer(tmp_path / "written") as writer:
        writer.write(image_bytes(1), source_path="a --seed 3")
        with pytest.raises(ValueError, match="has the source 'a --seed 3'"):
            writer.write(image_bytes(2), source_path="a --seed 3")
