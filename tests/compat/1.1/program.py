"""Written against release 1.1, and never to be changed. It runs in this folder and prints program_py.txt."""

import json
import pickle
import shutil
import tempfile
import zlib
from pathlib import Path

import numpy as np

import shardpack
from shardpack import outputs, recipes, steps


def ignore(line):
    pass


def loader_of(dataset, batch_size, **options):
    usual = {"tensors": "numpy", "threads": 2, "order": 2, "memory_limit": "500MB", "log": ignore}
    return shardpack.Loader(dataset, batch_size, **usual, **options)


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.size > 16:
        return value.shape, str(value.dtype), zlib.crc32(np.ascontiguousarray(value))
    return (value.astype(float).round(3) if value.dtype.kind == "f" else value).tolist()


def show_first(dataset, batch_size, recipe, **options):
    with loader_of(dataset, batch_size, recipe=recipe, dtype="uint8", **options) as loader:
        print(plain(next(iter(loader))))


def show_columns(dataset):
    print(dataset.columns, plain(dataset.column("score")), dataset.column("split").tolist())
    good = shardpack.Source(dataset, where=["score>=0.25", ("split", "in", ["train"])], weight_column="score")
    print(len(good), plain(good.selected_ids()))
    loader = loader_of(
        [good, shardpack.Source(dataset, repeat_column="copies")], 8, drop_last=True, num_workers=0
    )
    print([loader.batch.ids.tolist() for _ in loader])


def show_outputs(dataset):
    wanted = {
        "views": [outputs.Image(), outputs.Image(None, 2, colors=False, mean=(0, 0, 0), std=(1, 1, 1))],
        "mask": outputs.Mask("mask.png", dtype="int32", ids={1: 300}, ignore=-100),
        "names": (outputs.Label(), outputs.Id(), outputs.Path()),
        "text": outputs.Text("json", key="captions", drop_chance=0.25),
        ...: outputs.Text("txt", lambda texts: {"lengths": np.array(list(map(len, texts)))}, lines=True),
        "json": outputs.Json("json", "captions"),
        "bytes": outputs.Bytes("txt"),
        "array": outputs.Array("latent"),
        "score": outputs.Column("score", default=-1.0),
        "tags": outputs.MultiHot("tags", values=["b", "a"], separators=","),
    }
    loader = loader_of(dataset, 4, recipe=recipes.dino(16, 8, 1), outputs=wanted, dtype="uint8")
    print(plain(next(iter(loader))), plain(loader.batch.missing["score"]), loader.multi_hot_values)


def show_buckets(dataset):
    wanted = (outputs.Image(), outputs.OriginalSize(), outputs.CropOffset())
    loader = loader_of(
        dataset, 3, recipe=recipes.buckets(32, 8), outputs=wanted, dtype="uint8", last="exact", seed=3
    )
    loader.load_state_dict(json.loads(Path("bucket_state_dict.json").read_text()))
    print(len(loader), loader.start_step, plain(list(loader)))
    listed = recipes.buckets(
        sizes=[(16, 24), (24, 16)], upscale=False, center_crop=True, hflip=0.5, background=9
    )
    show_first(dataset, 2, listed)


def show_boxes(dataset):
    own = shardpack.Recipe(
        [
            steps.RandomResize(
                [20, 24], 40, scale=(0.8, 1.2), interpolation="lanczos", rounding="transformers"
            ),
            steps.RandomSizeCrop(min_size=12, max_size=20, diagonal=True),
            steps.AutoAugment("cifar10"),
            steps.TrivialAugmentWide(),
            steps.GaussianBlur((0.5, 1), kernel_size=3),
            steps.PadTo(19, 7),
        ],
        pad_to_multiple=4,
        min_box_side=2,
        keep_crowds=False,
        lenient=True,
    )
    wanted = (outputs.Image(), outputs.PixelMask(), outputs.Objects("cxcywh", normalized=True))
    for recipe in (
        recipes.detr([24, 32], 48),
        recipes.detr_eval(24, 48),
        recipes.large_scale_jitter(32),
        own,
    ):
        show_first(dataset, 2, recipe, outputs=wanted)


def show_recipes(dataset):
    for recipe in (
        recipes.open_clip(16, color_jitter=(0.3, 0.3, 0.3, 0.1), color_jitter_prob=0.8, gray_scale_prob=0.2),
        recipes.open_clip_eval(16, resize_mode="squash"),
        recipes.semantic(16),
        recipes.semantic_eval(pad_to_multiple=8),
        recipes.eval(16).replace(channels=1),
        *pickle.loads(Path("recipes.pickle").read_bytes()),
    ):
        show_first(dataset, 2, recipe, decode="cuda-on-host")
    print(plain(next(iter(pickle.loads(pickle.dumps(loader_of(dataset, 4, outputs=outputs.Id())))))))


def show_packing(folder):
    quiet = {"log": ignore}
    copy = shardpack.Dataset(shutil.copytree("corrected", folder / "copy"))
    copy.annotate("loss", np.arange(len(copy)) / 2)
    summary = shardpack.build(folder / "copy", folder / "few", where=["loss<4"], **quiet)
    few = shardpack.Dataset(folder / "few")
    print(summary.samples, few.columns, [few.source_path(id) for id in range(len(few))])
    options = {"files": "images/{key}.jpg", "boxes": "source/boxes.json", "optimize_jpeg": True, **quiet}
    for dry_run in (True, False):
        print(
            shardpack.build("source", folder / "boxed", dry_run=dry_run, **options).samples,
            (folder / "boxed").exists(),
        )


if __name__ == "__main__":
    corrected = shardpack.Dataset("corrected", s3_anonymous=True)
    show_columns(corrected)
    show_outputs(corrected)
    show_buckets(corrected)
    show_boxes(shardpack.Dataset("boxes"))
    show_recipes(corrected)
    with tempfile.TemporaryDirectory() as scratch:
        show_packing(Path(scratch))
