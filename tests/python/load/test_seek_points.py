import io
import pickle
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from support import flip_byte, image_bytes, json_lines, run, summary, write

import shardpack
from shardpack import recipes


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Nine JPEGs that can have seek points, and two images that cannot."""
    folder = tmp_path_factory.mktemp("seek") / "source"
    for number in range(9):
        size, options = (301 + 17 * number, 230), {"subsampling": number % 3, "optimize": number % 2 == 0}
        write(folder / "a" / f"{number}.jpg", image_bytes(number, size, **options))
    write(folder / "b" / "progressive.jpg", image_bytes(0, (300, 200), progressive=True))
    write(folder / "b" / "lossless.png", image_bytes(0, (300, 200), kind="PNG"))
    return folder


@pytest.fixture(scope="module")
def dataset(source):
    run("build", source, source.parent / "dataset", "--shard-size", "300k")
    return source.parent / "dataset"


def pixels(dataset, path, recipe="train"):
    return run("read", dataset, "--recipe", recipe, "--last", "exact", env={"SHARDPACK_DECODER": path})


def sought(dataset, *options, path="portable"):
    (result,) = json_lines("bench", dataset, "--json", *options, env={"SHARDPACK_DECODER": path})
    return result["seek_point_samples"]


@pytest.mark.parametrize("recipe", ["train", "eval"])
@pytest.mark.parametrize("path", ["auto", "portable", "avx2", "avx512"])
def test_every_path_gives_the_same_pixels(dataset, recipe, path):
    probe = run("read", dataset, "--recipe", "eval", env={"SHARDPACK_DECODER": path}, status=None)
    if "this processor cannot run" in probe.stderr:
        pytest.skip(f"the processor has no {path}")
    assert pixels(dataset, path, recipe).stdout == pixels(dataset, "libjpeg", recipe).stdout


@pytest.mark.parametrize("recipe", ["train", "eval", "deit"])
def test_the_gpus_kernels_give_the_same_pixels(dataset, recipe):
    result = run("read", dataset, "--recipe", recipe, "--last", "exact", "--decode", "cuda-on-host")
    assert result.stdout == pixels(dataset, "libjpeg", recipe).stdout
    assert result.stderr.count("the GPU cannot do RandAugment") == (recipe == "deit")


def test_bench_counts_the_images_that_the_gpu_leaves_to_the_cpu(dataset):
    (result,) = json_lines("bench", dataset, "--json", "--decode", "cuda-on-host")
    assert (result["seek_point_samples"], result["fallback_samples"]) == (9, 2)
    assert "the CPU had to decode 2 images" in run("bench", dataset, "--decode", "cuda-on-host").stdout


def test_a_setting_forces_the_path(dataset):
    assert (sought(dataset), sought(dataset, path="libjpeg")) == (9, 0)
    assert "SHARDPACK_DECODER" in run("bench", dataset, env={"SHARDPACK_DECODER": "fast"}, status=2).stderr


@pytest.mark.parametrize(("path", "flag"), [("avx2", "avx2"), ("avx512", "avx512bw")])
def test_a_path_is_refused_only_where_the_processor_lacks_it(dataset, path, flag):
    if flag in Path("/proc/cpuinfo").read_text().split():
        assert sought(dataset, path=path) == 9
    else:
        refusal = run("bench", dataset, env={"SHARDPACK_DECODER": path}, status=2).stderr
        assert f"SHARDPACK_DECODER is {path}, which this processor cannot run" in refusal


def test_they_change_neither_the_shards_nor_the_fingerprint_and_can_be_added_later(tmp_path, source, dataset):
    run("build", source, tmp_path, "--shard-size", "300k", "--check", "header")
    assert summary(tmp_path)["fingerprint"] == summary(dataset)["fingerprint"]
    assert (sought(tmp_path), list(tmp_path.glob("*.seek"))) == (0, [])
    run("index", *sorted(tmp_path.glob("*.zst")), "-o", tmp_path)
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        p.name: p.read_bytes() for p in dataset.iterdir()
    }
    run("build", source, tmp_path, "--check", "header", "--overwrite")
    assert not list(tmp_path.glob("*.seek"))


def test_they_cost_under_two_percent_of_imagenet(tmp_path, real_data):
    run("build", real_data / "imagenet", tmp_path)
    assert 0 < (tmp_path / "shard-000000.seek").stat().st_size < 0.02 * summary(tmp_path)["bytes"]
    assert sought(tmp_path) > 240
    assert pixels(tmp_path, "portable").stdout == pixels(tmp_path, "libjpeg").stdout


def test_adopted_tars_get_them_too(tmp_path, source):
    with tarfile.open(tmp_path / "theirs.tar", "w") as tar:
        for number in range(9):
            for field, data in (
                ("png", image_bytes(0, kind="PNG")),
                ("jpg", (source / "a" / f"{number}.jpg").read_bytes()),
            ):
                member = tarfile.TarInfo(f"{number}.{field}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    run("index", tmp_path / "theirs.tar", "-o", tmp_path / "with")
    run("index", tmp_path / "theirs.tar", "-o", tmp_path / "without", "--check", "header")
    assert (sought(tmp_path / "with"), sought(tmp_path / "without")) == (9, 0)
    assert pixels(tmp_path / "with", "portable").stdout == pixels(tmp_path / "without", "portable").stdout


@pytest.mark.parametrize("damage", ["flip", "cut", "remove", "swap"])
def test_without_sound_ones_the_pixels_stay_and_verify_tells(tmp_path, dataset, damage):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    first, second = sorted(copy.glob("*.seek"))[:2]
    {
        "flip": lambda: flip_byte(first, 100),
        "cut": lambda: write(first, first.read_bytes()[:-1]),
        "remove": first.unlink,
        "swap": lambda: shutil.copyfile(second, first),
    }[damage]()
    result = pixels(copy, "portable")
    assert result.stdout == pixels(dataset, "libjpeg").stdout
    assert result.stderr.count(first.name) == 1
    assert first.name in run("verify", copy, status=1).stderr


def test_the_cache_keeps_them(tmp_path, dataset):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    sought(copy, "--cache", tmp_path / "cache", path="auto")
    for path in copy.glob("shard-*"):
        path.unlink()
    assert sought(copy, "--cache", tmp_path / "cache", path="auto") == 9


def test_restart_markers_and_exif_rotations_take_the_fast_path(tmp_path):
    for orientation in range(1, 9):
        (exif := PIL.Image.Exif())[0x0112] = orientation
        options = {"exif": exif, "restart_marker_blocks": orientation}
        write(tmp_path / f"s/{orientation}.jpg", image_bytes(orientation, (401, 290), **options))
    run("build", tmp_path / "s", tmp_path / "out")
    assert sought(tmp_path / "out", "--apply-exif") == 8
    for flags in ([], ["--apply-exif"]):
        command = ["read", tmp_path / "out", "--recipe", "train", "--last", "exact", *flags]
        right = run(*command, env={"SHARDPACK_DECODER": "libjpeg"}).stdout
        assert run(*command, env={"SHARDPACK_DECODER": "portable"}).stdout == right
        assert run(*command, "--decode", "cuda-on-host").stdout == right


@pytest.mark.parametrize("is_clip", [True, False])
def test_every_image_of_a_sample_has_them(tmp_path, is_clip):
    first, *others = (image_bytes(n, (320, 240)) for n in range(4))
    for check in ("full", "header"):
        with shardpack.Writer(tmp_path / check, check=check) as writer:
            if is_clip:
                writer.write(frames=[first, *others])
            else:
                writer.write(first, fields={"right.jpg": others[0]})
    # A clip's middle frame, or the second image.
    recipe = recipes.eval(64).replace(clip=recipes.Clip(1, centered=True) if is_clip else None)
    found = []
    for check in ("full", "header"):
        dataset = shardpack.Dataset(tmp_path / check, cache_folder=tmp_path / "cache")
        fields = None if is_clip else ["right.jpg"]
        with shardpack.Loader(dataset, 1, recipe=recipe, fields=fields, planned_epochs=1) as loader:
            found.append((np.asarray(next(iter(loader))[0]).tobytes(), loader.stats.seek_point_samples))
    assert found == [(found[1][0], 1), (found[1][0], 0)]
    run("index", *(tmp_path / "full").glob("*.zst"), "-o", tmp_path / "again")
    assert (tmp_path / "again/shard-000000.seek").read_bytes() == (
        tmp_path / "full/shard-000000.seek"
    ).read_bytes()


def test_ls_and_bench_say_why_images_are_slow_and_build_offers_the_remedy(tmp_path, source, dataset):
    for said in (run("ls", dataset).stdout, run("bench", dataset).stdout):
        assert "81.8% of the samples" in said and "PNG: 1" in said and "--optimize-jpeg' rewrites: 1" in said
    assert "--optimize-jpeg" in run("build", source, tmp_path / "plain").stdout
    assert "--optimize-jpeg" not in run("build", dataset, tmp_path / "fast", "--optimize-jpeg").stdout
    assert summary(tmp_path / "fast")["fast_path"]["samples"] == sought(tmp_path / "fast") == 10
    before, after = (shardpack.Dataset(tmp_path / name) for name in ("plain", "fast"))
    assert [before.source_path(n) for n in range(11) if before.sample(n) != after.sample(n)] == [
        "b/progressive.jpg"
    ]
    run("build", source, tmp_path / "unchecked", "--check", "header")
    assert summary(tmp_path / "unchecked")["fast_path"]["others"] == {
        "PNG": 1,
        "not_recorded": 9,
        "progressive": 1,
    }
    run("index", tmp_path / "unchecked", "-o", tmp_path / "unchecked")
    assert summary(tmp_path / "unchecked")["fast_path"]["samples"] == 9


def test_an_append_knows_a_rewritten_file(tmp_path, source):
    run("build", source / "b", tmp_path, "--optimize-jpeg")
    run("build", source / "b", tmp_path, "--append")
    assert summary(tmp_path)["samples"] == 2


def test_real_files_keep_their_pixels_on_every_path_when_they_are_rewritten(tmp_path, real_data):
    packs = [tmp_path / "plain", tmp_path / "fast"]
    for out, flags in zip(packs, ([], ["--optimize-jpeg"]), strict=True):
        run("build", real_data / "images", real_data / "imagenet", out, "--layout", "flat", *flags)
    assert summary(packs[0])["bytes"] < summary(packs[1])["bytes"] < 1.05 * summary(packs[0])["bytes"]
    plain, fast = map(shardpack.Dataset, packs)
    for number in range(len(plain)):
        before, after = plain.sample(number), fast.sample(number)
        if before.get("jpg") != after.get("jpg"):
            assert before.image().tobytes() == after.image().tobytes()
    right = pixels(packs[0], "libjpeg", "eval").stdout
    assert [pixels(packs[1], path, "eval").stdout for path in ("auto", "portable", "libjpeg")] == [right] * 3


def thumbnail(image):
    image.thumbnail((40, 40))
    return image


def painted(image):
    image.putpixel((5, 5), (1, 2, 3))
    return image.crop((0, 0, 9, 9))


@pytest.mark.parametrize(
    "transform",
    [
        lambda image: image.crop((3.4, 17, 200, 101)),
        lambda image: image.crop((-5, 10, 30, 400)),
        lambda image: [image.crop((n, n, 290, 220)) for n in range(3)][2],
        lambda image: PIL.ImageOps.exif_transpose(image.crop((0, 0, 50, 30))),
        lambda image: pickle.loads(pickle.dumps(image)),
        lambda image: image._new(image.im),
        lambda image: list(ThreadPoolExecutor(4).map(image.resize, [(8, 8)] * 4)),
        thumbnail,
        painted,
    ],
)
def test_a_python_transform_gets_pillows_pixels_from_them(tmp_path, transform):
    (exif := PIL.Image.Exif())[0x0112] = 6
    with shardpack.Writer(tmp_path / "out") as writer:
        writer.write(file := image_bytes(0, (320, 240), exif=exif))
    dataset = shardpack.Dataset(
        tmp_path / "out", lambda image: (type(image).__name__, np.array(transform(image)))
    )
    with shardpack.Loader(dataset, 1, workers=0) as loader:
        (((kind,), (found,)), _), *_ = loader
    assert kind == "LazyJpegImageFile"
    assert np.array_equal(found, transform(PIL.Image.open(io.BytesIO(file)).convert("RGB")))
