"""What each release wrote, and programs written against it. See docs/reference/limits.md."""

import hashlib
import json
import shutil
import sys

import pytest
from distributed_support import build_test_program, execute, mpirun, require_nccl, require_torch
from public_names import signatures
from support import ROOT, json_lines, library_flags, output_of, run, summary, tree_digest

import shardpack

# By release. A folder is never changed, so neither is its digest.
FROZEN = {
    "1.0": "d5edfaa0118299c9e7058e91191bea3799136951d9b6b925aa193b0749fed6b7",
    "1.1": "8d4f8da639c65258ed53e709f88a3879f920256cbcb1ec406e0413a8ebb04edd",
}
COMPAT = ROOT / "tests" / "compat"
SINCE_1_1 = pytest.mark.parametrize("release", list(FROZEN)[1:], indirect=True)


@pytest.fixture(params=FROZEN)
def release(request):
    return COMPAT / request.param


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
            for sample in map(dataset.sample, shardpack.Source(dataset).selected_ids())
        }
        assert list(found.items()) == list(expected.items()), name


def test_indexing_again_gives_the_fingerprint_that_states_hold(release, tmp_path):
    for name in {"1.0": ("zstd", "plain", "adopted", "clips"), "1.1": ("packed", "boxes")}[release.name]:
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


@SINCE_1_1
def test_changes_give_the_same_datasets(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "copy")
    for command, expected in recorded(release, "changes.json").items():
        printed = run(*command.split(), cwd=copy).stdout
        assert expected is None or holds(list(map(json.loads, printed.splitlines())), expected), command


@SINCE_1_1
def test_every_python_name_takes_the_same_arguments(release):
    now = signatures()
    for name, then in recorded(release, "signatures.json").items():
        positional = [
            [each for each, by_position, _ in listed if by_position] for listed in (then, now[name])
        ]
        assert positional[1][: len(positional[0])] == positional[0], name
        assert {each[0] for each in then} <= {each[0] for each in now[name]}, name
        required = [{each for each, _, optional in listed if not optional} for listed in (then, now[name])]
        assert required[1] <= required[0], name


@SINCE_1_1
@pytest.mark.parametrize(
    ("library", "require"), [("mpi", mpirun), ("nccl", require_nccl), ("torch", require_torch)]
)
def test_programs_with_other_libraries_build_and_print_the_same(release, library, require):
    require()
    launcher = [*mpirun(), "-n", 2] if library == "mpi" else []
    printed = execute(*launcher, build_test_program(f"with_{library}_{release.name}"), cwd=release).stdout
    assert printed == (release / f"with_{library}.txt").read_text()
