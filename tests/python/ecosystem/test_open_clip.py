"""The real open_clip, with the change that docs/guides/migrating.md gives, and the CLIP example."""

import io
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from distributed_support import execute, torchrun
from img2dataset_support import img2dataset
from PIL import Image
from support import ROOT, image_bytes, run, write

import shardpack
from shardpack import outputs, recipes

open_clip = pytest.importorskip("open_clip")

COLOURS = ["red", "green", "blue", "yellow", "white", "black", "purple", "orange"]
SAMPLES, EPOCHS = 64, 8
TOWER = {"width": 32, "layers": 1}
MODEL = {
    "embed_dim": 16,
    "vision_cfg": {**TOWER, "image_size": 32, "patch_size": 16, "head_width": 16},
    "text_cfg": {**TOWER, "context_length": 8, "vocab_size": 49408, "heads": 2},
}
# Runs the trainer, and writes down the captions that each epoch gave to this rank.
TRAINER = """
import json, os, sys, open_clip_train.main, shardpack, torch
# open_clip names its device for DistributedDataParallel, which torch refuses for the CPU.
ddp, init = torch.nn.parallel.DistributedDataParallel, torch.nn.parallel.DistributedDataParallel.__init__
ddp.__init__ = lambda self, module, device_ids, **options: init(self, module, **options)
epochs, iterate = [], shardpack.Loader.__iter__
def noting(loader):
    epochs.append([])
    for batch in iterate(loader):
        epochs[-1] += loader.batch.ids.tolist()
        yield batch
shardpack.Loader.__iter__ = noting
open_clip_train.main.main(sys.argv[1:])
json.dump(epochs, open("ids." + os.environ.get("RANK", "0"), "w"))
"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Noisy squares with their colours as captions, in the tars that img2dataset wrote."""
    root = tmp_path_factory.mktemp("clip")
    (root / "web").mkdir()
    for n in range(SAMPLES):
        noise = Image.open(io.BytesIO(image_bytes(n)))
        Image.blend(noise, Image.new("RGB", noise.size, COLOURS[n % 8]), 0.8).save(root / f"web/{n}.jpg")
    img2dataset(
        root, {f"{n}.jpg": f"a {COLOURS[n % 8]} square" for n in range(SAMPLES)}, ["webdataset"], 32, 40
    )
    run("index", root / "webdataset", "-o", root / "out")
    return root / "out"


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_real_trainer_runs_with_five_more_lines(packed, tmp_path, ranks):
    (diff,) = re.findall(r"(?s)```diff\n(.*?)```", (ROOT / "docs/guides/migrating.md").read_text())
    change = re.sub(r"(?m)^[ +]", "", diff)
    anchor, *added = change.splitlines(keepends=True)
    assert len(added) <= 5
    trainer = shutil.copytree(
        Path(open_clip.__file__).parents[1] / "open_clip_train", tmp_path / "open_clip_train"
    )
    before, _, after = (trainer / "data.py").read_text().partition("def get_wds_dataset(")
    assert anchor in after
    write(trainer / "data.py", before + "def get_wds_dataset(" + after.replace(anchor, change, 1))
    write(tmp_path / "model/open_clip_config.json", json.dumps({"model_cfg": MODEL}))

    flags = "--model local-dir:model --name run --dataset-type webdataset --device cpu --precision fp32"
    flags += f" --epochs {EPOCHS} --batch-size {16 // ranks} --warmup 4 --lr 1e-3"
    arguments = [
        write(tmp_path / "train.py", TRAINER),
        *flags.split(),
        "--train-data",
        packed,
        "--val-data",
        packed,
    ]
    if ranks == 1:
        execute(sys.executable, *arguments, cwd=tmp_path)
    else:
        torchrun(ranks, *arguments, cwd=tmp_path)
    by_rank = [json.loads((tmp_path / f"ids.{rank}").read_text()) for rank in range(ranks)]
    assert by_rank[0][1::2] == [list(range(SAMPLES))] * EPOCHS  # Rank 0 alone evaluates.
    epochs = [
        [id for share in shares for id in share] for shares in zip(by_rank[0][::2], *by_rank[1:], strict=True)
    ]
    assert [sorted(ids) for ids in epochs] == [list(range(SAMPLES))] * EPOCHS and epochs[0] != epochs[1]
    losses = re.findall(r"clip_val_loss: ([\d.]+)", (tmp_path / "logs/run/out.log").read_text())
    assert len(losses) == EPOCHS and float(losses[-1]) < float(losses[0])


def test_the_recipes_are_open_clips_transforms(packed):
    jitter = {"color_jitter": (0.3, 0.3, 0.3, 0.1), "color_jitter_prob": 0.7, "gray_scale_prob": 0.2}
    for settings in ({}, jitter):
        theirs = open_clip.image_transform(32, True, aug_cfg=settings)
        assert recipes.from_torchvision(theirs) == recipes.open_clip(32, **settings)
    tokenizer = open_clip.get_tokenizer("ViT-B-32")
    for mode in ("shortest", "squash"):
        theirs, dataset = open_clip.image_transform(28, False, resize_mode=mode), shardpack.Dataset(packed)
        wanted = (outputs.Image(), outputs.Text(transform=tokenizer))
        ((images, tokens),) = shardpack.Loader(
            dataset, SAMPLES, recipe=recipes.open_clip_eval(28, resize_mode=mode), outputs=wanted
        )
        samples = [dataset.sample(id) for id in range(SAMPLES)]
        torch.testing.assert_close(images, torch.stack([theirs(sample.image()) for sample in samples]))
        assert torch.equal(tokens, tokenizer([sample.text() for sample in samples]))


def test_the_example_learns_on_two_ranks(packed, tmp_path):
    arguments = [packed, "--epochs", 25, "--batch-size", 8, "--size", 16]
    reports = torchrun(2, ROOT / "examples/clip/train_clip.py", *arguments, cwd=tmp_path).stdout.splitlines()
    first, *_, last = map(json.loads, reports)
    assert first["accuracy"] < 0.9 < last["accuracy"]
