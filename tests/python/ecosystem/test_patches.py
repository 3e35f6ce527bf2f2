"""examples/patches, in the real scripts. SHARDPACK_TEST_CLONES names a folder of their clones."""

import collections
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed_support import execute, on_the_cpu, torchrun
from PIL import Image
from support import ROOT, image_bytes, image_folder, run, write

PATCHES = ROOT / "examples/patches"
ORIGIN = re.compile(r"For [\w-]+/([\w-]+) at ([0-9a-f]{40})\.")
ON_CPU = ROOT / "tests/python/support/run_on_cpu.py"
TRAIN, VAL, CLASSES = 48, 21, 3


@pytest.mark.parametrize("patch", sorted(PATCHES.iterdir()), ids=lambda patch: patch.stem)
def test_a_patch_names_its_commit_and_only_adds_lines(patch):
    first, _, *lines = patch.read_text().splitlines()
    assert ORIGIN.match(first)
    assert all(re.fullmatch(r"--- a/.*|@@ -\d+,0 \+[\d,]+ @@|\+.*", line) for line in lines)


def patched(name, folder, applies=True):
    if not os.environ.get("SHARDPACK_TEST_CLONES"):
        pytest.skip("SHARDPACK_TEST_CLONES names no folder with clones of the patched projects")
    project, commit = ORIGIN.match((PATCHES / f"{name}.patch").read_text()).groups()
    execute(
        "git",
        "clone",
        "--shared",
        "--no-checkout",
        Path(os.environ["SHARDPACK_TEST_CLONES"], project),
        folder,
    )
    execute("git", "checkout", commit, cwd=folder)
    if applies:
        execute("git", "apply", "--unidiff-zero", PATCHES / f"{name}.patch", cwd=folder)
    return folder


def launch(script, flags, ranks=None):
    """What it printed, and each dataset's batches. With `ranks`, torchrun starts it."""
    folder, arguments = script.parent, [ON_CPU, script, *flags.split()]
    if ranks:
        result = torchrun(ranks, *arguments, cwd=folder)
    else:
        result = execute(sys.executable, *arguments, cwd=folder, env=on_the_cpu(folder))
    batches = collections.defaultdict(list)
    for file in folder.glob("batches.*.jsonl"):
        for batch in map(json.loads, file.read_text().splitlines()):
            batches[batch["dataset"]].append(batch)
        file.unlink()
    return result.stdout + result.stderr, batches


def ids(batches, epoch=None):
    return [id for batch in batches if epoch in (None, batch["epoch"]) for id in batch["ids"]]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("patches")
    image_folder(root / "imagenet/train", CLASSES, TRAIN // CLASSES)
    image_folder(root / "imagenet/val", CLASSES, VAL // CLASSES, seed=1)
    for path in list(root.glob("imagenet/train/*/*")):
        path.rename(path.with_name(f"{path.parent.name}_{path.stem}.JPEG"))
    for number, path in enumerate(sorted(root.glob("imagenet/val/*/*")), 1):
        path.rename(path.with_name(f"ILSVRC2012_val_{number:08}.JPEG"))
    run("build", root / "imagenet", root / "out")
    return root / "out"


@pytest.fixture(scope="module")
def timm(tmp_path_factory):
    return patched("timm", tmp_path_factory.mktemp("timm"))


TIMM = "--model test_resnet --img-size 32 --num-classes 7 --device cpu -b 8 -j 1"


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        (
            "--aa rand-m7-mstd0.5-inc1 --reprob 0.3 --mixup 0.2 --mixup-mode half --mixup-off-epoch 1",
            "recipe",
        ),
        ("--no-aug --mixup 0.2 -b 10 --model-dtype bfloat16", "recipe"),
        ("--in-chans 1 --aa rand-m7 --reprob 0.3", "recipe"),
        ("--aa augmix-m3", "python"),
        ("--train-img-sizes 32 40", "timm's loader"),
        ("--aug-splits 2", "timm's loader"),
    ],
)
def test_timm_trains_with(timm, out, flags, kind):
    _, batches = launch(timm / "train.py", f"{TIMM} --data-dir {out} --epochs 2 {flags}")
    assert {batch["python"] for batch in batches["train"]} == {"recipe": {False}, "python": {True}}.get(
        kind, set()
    )
    assert ids(batches["val"]) == 2 * list(range(VAL))
    if batches["train"]:
        first, second = ids(batches["train"], 0), ids(batches["train"], 1)
        assert first != second and len(set(first)) == len(first) == (40 if "-b 10" in flags else TRAIN)


def test_timm_evaluates_the_split_that_it_is_told_to(timm, out):
    _, batches = launch(timm / "train.py", f"{TIMM} --data-dir {out} --epochs 1 --val-split train")
    assert list(batches) == ["train"] and len(ids(batches["train"])) == 2 * TRAIN


@pytest.mark.parametrize("channels", [3, 1])
def test_timm_scores_alike_on_two_ranks_in_validate_and_unpatched(
    timm, out, tmp_path, tmp_path_factory, channels
):
    flags = f"{TIMM} --in-chans {channels}"
    _, batches = launch(
        timm / "train.py", f"{flags} --data-dir {out} --epochs 1 --output {tmp_path} --experiment a", 2
    )
    assert sorted(ids(batches["train"])) == list(range(TRAIN)) and sorted(ids(batches["val"])) == list(
        range(VAL)
    )
    header, row = (line.split(",") for line in (tmp_path / "a/summary.csv").read_text().splitlines())

    labels = write(tmp_path / "real.json", json.dumps([[number % 7] for number in range(VAL)]))
    original = patched("timm", tmp_path_factory.mktemp("original"), applies=False)
    scores = []
    for folder, data in ((timm, out), (original, out.with_name("imagenet"))):
        command = f"{flags} --data-dir {data} --checkpoint {tmp_path}/a/last.pth.tar"
        command += f" --log-freq 1 --real-labels {labels}"
        printed, _ = launch(folder / "validate.py", command)
        loss, top1 = re.findall(r"Loss: +\S+ \( *(\S+)\) +Acc@1: +\S+ \( *(\S+)\)", printed)[-1]
        scores.append(
            [
                float(loss),
                float(top1),
                *map(float, re.search(r"\* Acc@1 (\S+) .* Acc@5 (\S+)", printed).groups()),
            ]
        )
    assert scores[0] == pytest.approx(scores[1], abs=2e-4)
    trained = [float(row[header.index(name)]) for name in ("eval_loss", "eval_top1")]
    assert trained == pytest.approx(scores[0][:2], abs=1e-3)


def test_deit(out, tmp_path):
    script = patched("deit", tmp_path / "deit") / "main.py"
    flags = f"--model deit_tiny_patch16_224 --input-size 48 --device cpu --batch-size 4 --data-path {out}"
    _, first = launch(script, f"{flags} --epochs 1 --output_dir {tmp_path}")
    _, second = launch(script, f"{flags} --epochs 2 --resume {tmp_path}/checkpoint.pth")
    assert sorted(ids(first["train"], 0)) == sorted(ids(second["train"], 1)) == list(range(TRAIN))
    assert ids(first["train"]) != ids(second["train"])
    _, batches = launch(script, f"{flags} --epochs 1 --dist-eval --ThreeAugment", 2)
    assert set(collections.Counter(ids(batches["train"])).values()) == {3}
    assert sorted(ids(batches["val"])) == list(range(VAL))


@pytest.fixture(scope="module")
def swav(tmp_path_factory):
    return patched("swav", tmp_path_factory.mktemp("swav"))


VIEWS = "--size_crops 48 32 --nmb_crops 2 1 --min_scale_crops 0.14 0.05"
VIEWS += " --max_scale_crops 1 0.14 --warmup_epochs 0"


def test_swav_balances_four_datasets(swav, tmp_path):
    for name, count in zip("abcd", (30, 10, 6, 2), strict=True):
        run("build", image_folder(tmp_path / f"{name}-source", 2, count // 2), tmp_path / name)
    data = ",".join(str(tmp_path / name) for name in "abcd")
    flags = f"{VIEWS} --data_path {data} --epochs 1 --batch_size 4 --nmb_prototypes 8"
    flags += f" --use_fp16 false --dump_path {tmp_path}"
    printed, batches = launch(swav / "main_swav.py", flags, 2)
    assert collections.Counter(each for batch in batches["a"] for each in batch["sources"]) == dict.fromkeys(
        range(4), 12
    )
    assert "48 images loaded" in printed


def test_deep_cluster(swav, out, tmp_path):
    flags = (
        f"{VIEWS} --data_path {out}/train --epochs 1 --batch_size 8 --nmb_prototypes 4 --dump_path {tmp_path}"
    )
    _, batches = launch(swav / "main_deepclusterv2.py", flags, 1)
    assert sorted(ids(batches["train"])) == sorted(2 * list(range(TRAIN)))  # First to fill its memory.


@pytest.mark.parametrize(("script", "count"), [("eval_linear.py", TRAIN), ("eval_semisup.py", 9)])
def test_swavs_evaluations(swav, out, tmp_path, script, count):
    write(swav / "subset.txt", "".join(f"class{n % CLASSES}_{n}.JPEG\n" for n in range(9)))
    printed, batches = launch(
        swav / script, f"--data_path {out} --epochs 1 --batch_size 8 --dump_path {tmp_path}", 1
    )
    assert len(set(ids(batches["train"]))) == count and ids(batches["val"]) == list(range(VAL))
    assert script == "eval_linear.py" or "9 images loaded" in printed


def write_pair(image, mask):
    inside = np.zeros((64, 80), np.uint8)
    inside[16:48, 16:48] = 255
    write(image, image_bytes(str(image), (80, 64)))
    mask.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(inside).save(mask)


def test_stcn_on_static_images(tmp_path):
    script = patched("stcn", tmp_path / "stcn") / "train.py"
    for name in ("fss", "DUTS-TR", "DUTS-TE", "ecssd", "BIG_small", "HRSOD_small"):
        for number in range(2):
            stem = (
                tmp_path / "static" / name / f"class{number}" if name == "fss" else tmp_path / "static" / name
            )
            write_pair(stem / f"{number}.jpg", stem / f"{number}.png")
        run("build", tmp_path / "static" / name, tmp_path / "packed" / name, "--pairs", "yes")
    printed, batches = launch(
        script, f"--static_root {tmp_path}/packed -b 1 -i 2 --num_workers 1 --no_amp", 1
    )
    assert "Static dataset size:  28" in printed and len(batches["fss"]) == 2


@pytest.mark.parametrize(("stage", "size"), [(1, "Blender dataset size:  2"), (3, "Concat dataset size:  6")])
def test_stcn_on_videos(tmp_path, stage, size):
    script = patched("stcn", tmp_path / "stcn") / "train.py"
    for tree, level in (("DAVIS/2017/trainval", "480p"), ("YouTube/train_480p", ""), ("BL30K", "")):
        for video, frames in {"listed": 6, "unlisted": 6, "short": 2}.items():
            for frame in range(frames):
                images, masks = (
                    tmp_path / tree / kind / level / video for kind in ("JPEGImages", "Annotations")
                )
                write_pair(images / f"{frame:05}.jpg", masks / f"{frame:05}.png")
        run("build", tmp_path / tree, tmp_path / "packed" / tree)
    for name in ("davis", "yv"):
        write(script.parent / f"util/{name}_subset.txt", "listed\nshort\nabsent\n")
    roots = "--davis_root {0}/DAVIS --yv_root {0}/YouTube --bl_root {0}/BL30K".format(tmp_path / "packed")
    printed, batches = launch(script, f"{roots} --stage {stage} -b 1 -i 2 --num_workers 1 --no_amp", 1)
    assert size in printed and sum(map(len, batches.values())) == 2
