import resource
import shutil
import subprocess

import pytest
from support import SHARDPACK, flip_byte, image_folder, json_lines, run, summary


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """Two datasets of about 6 MB."""
    folder = tmp_path_factory.mktemp("cached")
    source = image_folder(folder / "source", 2, 125, (200, 200))
    for seed in (0, 1):
        run("build", source, folder / str(seed), "--shard-size", "700k", "--seed", seed)
    return folder / "0", folder / "1"


def cache_share(dataset, *options, **settings):
    (result,) = json_lines("bench", dataset, "--recipe", "none", "--json", *options, **settings)
    return result["cache_bytes"] / (result["cache_bytes"] + result["origin_bytes"])


def disk_bytes(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*") if path.is_file())


def pixels(dataset, *options, **settings):
    return run("read", dataset, "--recipe", "eval", "--size", 16, *options, **settings).stdout


def test_a_full_cache_needs_only_the_manifest(tmp_path, datasets):
    dataset = shutil.copytree(datasets[0], tmp_path / "origin")
    setting = {"SHARDPACK_CACHE": str(tmp_path / "cache")}
    run("read", dataset, env=setting)
    for path in dataset.glob("shard-*"):
        path.unlink()
    assert pixels(dataset, env=setting) == pixels(datasets[0])
    assert cache_share(datasets[0], env=setting) == 1  # Keyed by content, not by location.
    run("verify", dataset, env=setting, status=1)


def test_half_a_cache_keeps_its_half_in_every_epoch(tmp_path, datasets):
    size = summary(datasets[0])["bytes"] // 2
    setting = {"SHARDPACK_CACHE": f"{tmp_path}:{size}"}
    shares = [cache_share(datasets[0], "--seed", seed, env=setting) for seed in range(4)]
    assert shares[0] == 0
    assert all(0.45 <= share <= 0.5 for share in shares[1:])
    assert disk_bytes(tmp_path) <= size


def test_damage_in_the_cache_is_mended_from_the_origin(tmp_path, datasets):
    expected = pixels(datasets[0], "--cache", tmp_path)
    for number, path in enumerate(sorted([*tmp_path.rglob("*.shard"), *tmp_path.rglob("*.index")])):
        flip_byte(path, 200) if number % 2 else path.write_bytes(path.read_bytes()[:300])
    assert pixels(datasets[0], "--cache", tmp_path) == expected
    assert cache_share(datasets[0], "--cache", tmp_path) == 1


def test_damage_at_the_origin_is_not_kept(tmp_path, datasets):
    dataset = shutil.copytree(datasets[0], tmp_path / "origin")
    flip_byte(dataset / "shard-000000.tar.zst", 5000)
    run("read", dataset, "--cache", tmp_path / "cache", status=1)
    flip_byte(dataset / "shard-000000.tar.zst", 5000)
    assert pixels(dataset, "--cache", tmp_path / "cache") == pixels(datasets[0])


def test_only_a_dataset_that_nobody_has_open_makes_room(tmp_path, datasets):
    options = ["--cache", tmp_path, "--cache-size", summary(datasets[0])["bytes"] * 11 // 10]
    mine = tmp_path / "mine.shard"
    mine.write_text("not the cache's")
    cache_share(datasets[0], *options)
    command = [SHARDPACK, "bench", datasets[0], "--step-ms", "100000", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as in_use:
        in_use.stderr.readline()
        assert [cache_share(datasets[1], *options) < 0.15 for _ in range(2)] == [True, True]
        assert cache_share(datasets[0], *options) == 1
        in_use.kill()
    cache_share(datasets[1], *options)
    assert cache_share(datasets[1], *options) == 1
    assert mine.exists()


def test_jobs_share_a_cache_while_some_are_killed(tmp_path, datasets):
    expected = pixels(datasets[0], "--batch-size", 8)
    size = summary(datasets[0])["bytes"] // 3
    shape = [
        "--recipe",
        "eval",
        "--size",
        "16",
        "--batch-size",
        "8",
        "--cache",
        tmp_path,
        "--cache-size",
        str(size),
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([SHARDPACK, "read", datasets[0], *shape], **pipes) for _ in range(6)]
    for doomed in jobs[::2]:
        doomed.stderr.readline()
        doomed.kill()
    assert [job.communicate()[0] for job in jobs][1::2] == [expected] * 3
    assert disk_bytes(tmp_path) <= size


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path, datasets):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    (tmp_path / "file").touch()
    for options, settings in (
        (["--cache", tmp_path], {"preexec_fn": limit}),
        (["--cache", tmp_path / "file"], {}),
    ):
        result = run("read", datasets[0], *options, **settings)
        assert result.stdout == run("read", datasets[0]).stdout
        assert result.stderr.count("reading goes on without") == 1


def test_nodes_that_each_cache_their_share_read_nothing_remotely_again(tmp_path, datasets):
    dataset = shutil.copytree(datasets[0], tmp_path / "origin")
    size = summary(dataset)["bytes"] * 40 // 100

    def epoch(number):
        layout = ["--world-size", 6, "--nodes", 3, "--epoch", number, "--cache-size", size]
        return [
            json_lines("read", dataset, "--rank", r, "--cache", tmp_path / f"node{r // 2}", *layout)[0]["ids"]
            for r in range(6)
        ]

    first = epoch(0)
    for path in dataset.glob("shard-*"):
        path.unlink()
    later = epoch(5)
    assert sorted(i for ids in later for i in ids) == list(range(250))
    assert set(later[0]) != set(first[0])
