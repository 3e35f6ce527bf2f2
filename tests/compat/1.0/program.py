"""Written against release 1.0, and never to be changed. It runs in this folder and prints program_py.txt."""

import json
import pickle
import tempfile
import zlib
from pathlib import Path

import numpy as np

import shardpack
from shardpack import recipes, steps


def loader_of(dataset, batch_size, **options):
    return shardpack.Loader(dataset, batch_size, tensors="numpy", threads=2, log=lambda _: None, **options)


def digest(array):
    return array.shape, str(array.dtype), zlib.crc32(np.ascontiguousarray(array))


def show_dataset():
    dataset = shardpack.Dataset("zstd", target_transform=str, cache_size=None, timeout_seconds=60, headers={})
    print(len(dataset), dataset.classes, dataset.class_to_idx, dataset.fields, dataset.fingerprint)
    print(list(map(int, dataset.targets)), dataset.source_path(3), dataset[3][0].size, dataset[-1][1])
    sample = dataset.sample(3)
    print(sample.id, sample.label, sample.source_path, list(sample), sample.text("cls"), sample.json())
    clip = shardpack.Dataset("clips").sample(0)
    print(clip.num_frames, clip.has_mask(1), digest(np.array(clip.mask(1))), clip.image(2).size)
    try:
        shardpack.Dataset("nowhere")
    except shardpack.NotFoundError as error:
        print(isinstance(error, shardpack.Error), isinstance(error, FileNotFoundError))


def show_resume():
    with loader_of(shardpack.Dataset("zstd"), 4, seed=7, last="pad", planned_epochs=3) as loader:
        loader.load_state_dict(json.loads(Path("state_dict.json").read_text()))
        loader.sampler.set_epoch(loader.epoch)
        print(len(loader), loader.epoch, loader.start_step, loader.batch_size, loader.rank, loader.world_size)
        for samples, labels in loader:
            batch = loader.batch
            print(batch.epoch, batch.step, batch.size, batch.valid, batch.ids.tolist(), labels.tolist())
            print([len(sample["jpg"]) for sample in samples], batch.bad_samples)
        print(loader.state_dict()["epoch"], loader.stats.samples, bool(loader.stats.diagnosis.summary))


def show_mix():
    few = shardpack.Source(shardpack.Dataset("zstd"), ids=range(1, 9), classes=["cat", "dog"], repeat=2)
    weighted = shardpack.Source(
        shardpack.Dataset("plain"), class_weights={"cat": 1, "dog": 3, "owl": 0, "yak": 1}
    )
    order = {"shuffle": True, "shuffle_window": 8, "epoch_samples": 24, "augment_repeats": 2, "partitions": 4}
    loader = loader_of([few, weighted], 6, rank=1, world_size=2, label_rule="offset", **order)
    loader.set_epoch(1)
    print(loader.classes, len(loader.dataset), loader.epoch_samples, loader.drop_last)
    for _ in loader:
        print(loader.batch.ids.tolist(), loader.batch.source_indices.tolist(), loader.batch.seeds.tolist())


def show_recipes():
    own = [
        steps.Resize(20, "bicubic"),
        steps.RandomCrop(18, 2, padding_mode="reflect"),
        steps.RandomHorizontalFlip(0.5),
        steps.RandomVerticalFlip(chance=0.5),
        steps.RandomAffine(9, (0.1, 0.1), (1, 1.2), 5, fill=steps.Fill((1, 2, 3), 4)),
        steps.RandomApply([steps.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
        steps.RandomChoice([steps.Grayscale(), steps.Solarize(100)]),
        steps.EachFrame([steps.GaussianBlur((0.1, 1))]),
        steps.RandAugment("rand-m5"),
        steps.CenterCrop((16, 14)),
        steps.ResizeTo(12),
    ]
    shape = {"dtype": "uint8", "layout": "nhwc", "with_ids": True, "last": "drop", "distributed": False}
    loader = loader_of(shardpack.Dataset("zstd"), 4, recipe=recipes.train(16), **shape)
    for recipe in (
        recipes.train(16, scale=(0.5, 1), hflip=1, interpolation="bicubic"),
        recipes.eval(16, resize=20),
        recipes.timm(16, auto_augment="rand-m9-mstd0.5-inc1", color_jitter=0.3, force_color_jitter=True),
        recipes.three_augment(16, src=True),
        recipes.swav((16, 8), (1, 2), (0.14, 0.05), (1, 0.14)),
        recipes.Recipe([own, [steps.RandomResizedCrop(8)]], apply_exif=True),
        pickle.loads(Path("recipe.pickle").read_bytes()),
    ):
        loader.recipe = recipe
        loader.set_epoch(0)
        images, labels, ids = next(iter(loader))
        views = images if isinstance(images, list) else [images]
        print(list(map(digest, views)), labels.tolist(), ids.tolist(), loader.batch.crops[0].tolist())

    mixup = recipes.Mixup(0.8, 1, mode="element", label_smoothing=0.1, num_classes=5)
    recipe = recipes.deit(16, mixup=mixup).replace(erasing=recipes.Erasing(chance=1, mode="const"))
    loader = loader_of(shardpack.Dataset("zstd", recipe), 4)
    for enabled in (True, False):
        loader.mixup_enabled = enabled
        print([f"{share:.4f}" for share in next(iter(loader))[1][0]])

    centre = recipes.segmentation(12).replace(clip=recipes.Clip(2, centered=True))
    for recipe in (centre, recipes.clips(12, frames=3, max_gap=2)):
        loader = loader_of(shardpack.Dataset("clips"), 2, recipe=recipe, dtype="uint8")
        print(list(map(digest, next(iter(loader)))), loader.batch.frames.tolist())


def show_transforms():
    dataset = shardpack.Dataset("zstd", sample_transform=lambda sample: (sample.id, np.random.randint(1000)))
    for workers in (0, 2):
        print(next(iter(loader_of(dataset, 4, workers=workers, collate_fn=list, fields=["cls"]))))


def show_packing(folder):
    quiet = {"log": lambda _: None, "progress": lambda progress: progress.done}
    dataset = shardpack.Dataset("zstd")
    with shardpack.Writer(folder / "written", classes=dataset.classes, shard_size="1MB", **quiet) as writer:
        for sample in map(dataset.sample, range(len(dataset))):
            writer.write(sample["jpg"], sample.label, source_path=sample.source_path, fields={"txt": "a"})
            (folder / "source" / sample.source_path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "source" / sample.source_path).write_bytes(sample["jpg"])
    for part in range(2):
        options = {"seed": 3, "compress": "none", "check": "header", "strict": True, "part": (part, 2)}
        shardpack.build(folder / "source", folder / "built", **options, **quiet)
    merged = shardpack.merge(folder / "built", log=quiet["log"])
    adopted = shardpack.index(sorted(Path("adopted").glob("*.tar")), folder / "adopted", **quiet)
    for summary in (writer.summary, merged, adopted):
        (split,) = summary.splits
        print(summary.samples, summary.damaged, split.folder.name, split.num_classes, split.existing)
        print(list(map(shardpack.Dataset(split.folder).source_path, range(4))))


if __name__ == "__main__":
    show_dataset()
    show_resume()
    show_mix()
    show_recipes()
    show_transforms()
    with tempfile.TemporaryDirectory() as scratch:
        show_packing(Path(scratch))
