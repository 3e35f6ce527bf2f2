"""What each release wrote, and programs written against it. See docs/reference/limits.md."""

import hashlib
import json
import sys

import pytest
from support import ROOT, json_lines, library_flags, output_of, run, summary, tree_digest

import shardpack

# By release. A folder is never changed, so neither is its digest.
FROZEN = {"1.0": "d5edfaa0118299c9e7058e91191bea3799136951d9b6b925aa193b0749fed6b7"}


@pytest.fixture(params=FROZEN)
def release(request):
    return ROOT / "tests" / "compat" / request.param


def recorded(release, name):
    return json.loads((release / name).read_text())


def holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_nothing_was_regenerated(release):
    files = json.dumps(tree_digest(release), sort_keys=True)
    assert hashlib.sha256(files.encode()).hexdigest() == FROZEN[release.name]


def test_datasets_open_whole(release):
    for name, expected in recorded(release, "samples.json").items():
        run("verify", release / name)
        dataset = shardpack.Dataset(release / name)
        found = {
            sample.source_path: {
                field: hashlib.sha256(data).hexdigest()[:16] for field, data in sample.items()
            }
            for sample in map(dataset.sample, range(len(dataset)))
        }
        assert list(found.items()) == list(expected.items()), name


def test_indexing_again_gives_the_fingerprint_that_states_hold(release, tmp_path):
    for name in ("zstd", "plain", "adopted", "clips"):
        run("index", *sorted((release / name).glob("*.tar*")), "-o", tmp_path / name)
        assert (
            summary(tmp_path / name)["fingerprint"]
            == recorded(release / name, "manifest.json")["fingerprint"]
        )


@pytest.mark.parametrize("decoder", ["auto", "portable", "libjpeg"])
def test_commands_give_the_same_order_and_pixels(release, decoder):
    for command, expected in recorded(release, "commands.json").items():
        found = json_lines(*command.split(), cwd=release, env={"SHARDPACK_DECODER": decoder})
        assert holds(found, expected), command


def test_commands_fail_with_the_same_status(release):
    for command, status in recorded(release, "failures.json").items():
        run(*command.split(), cwd=release, status=status)


def test_bench_has_the_same_keys(release):
    for command, keys in recorded(release, "bench.json").items():
        (found,) = json_lines(*command.split(), cwd=release)
        assert set(keys) <= {
            *found,
            *(f"epochs.{key}" for key in found["epochs"][0]),
            *(f"target.{key}" for key in found["target"]),
        }


def test_every_flag_is_still_there(release):
    for command, flags in recorded(release, "flags.json").items():
        words = run(command, "--help").stdout.replace(",", " ").split()
        assert set(flags) <= set(words), command


def test_the_cpp_program_builds_and_prints_the_same(release, tmp_path):
    output_of("c++", "-std=c++17", release / "program.cc", "-o", tmp_path / "program", *library_flags())
    assert output_of(tmp_path / "program", cwd=release, text=True) == (release / "program_cc.txt").read_text()


def test_the_python_program_prints_the_same(release):
    assert (
        output_of(sys.executable, "program.py", cwd=release, text=True)
        == (release / "program_py.txt").read_text()
    )
