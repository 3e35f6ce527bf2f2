"""Makes reads misbehave, or the packer fail at a chosen change to the disk, and says what an output holds."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support import ROOT, SHARDPACK, image_bytes, run, tree_digest, write

WORK = ".shardpack-work"


@functools.cache
def _shim(name, *compiler):
    folder = tempfile.mkdtemp(prefix="shardpack-shim-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    library = Path(folder) / "shim.so"
    source = ROOT / "tests" / "programs" / name
    subprocess.run([*compiler, "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


def _preload(library, prefix, settings):
    # The address sanitizer objects to libraries that load before it.
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    named = {f"{prefix}_{name.upper()}": str(value) for name, value in settings.items()}
    # Python needs the sanitizer's own preload too, or the sanitizer would not see its threads start.
    libraries = f"{library} {os.environ.get('LD_PRELOAD', '')}"
    return {"LD_PRELOAD": libraries, "ASAN_OPTIONS": sanitizer, **named}


def fault(**settings):
    """The environment for the settings that tests/programs/fault_shim.c explains."""
    return _preload(_shim("fault_shim.c", os.environ.get("CC", "cc")), "FAULT", settings)


def flaky(**settings):
    """The environment for the settings that tests/programs/flaky_reads.cc explains."""
    return _preload(_shim("flaky_reads.cc", os.environ.get("CXX", "c++"), "-std=c++17"), "FLAKY", settings)


def run_with_a_stop(seconds, *arguments, env=None, on_start=lambda process: None):
    """Runs a command that something will stop, continues it after `seconds`, and returns its output."""
    command, environment = [SHARDPACK, *map(str, arguments)], {**os.environ, **(env or {})}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            on_start(process)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            time.sleep(seconds)
        finally:
            process.send_signal(signal.SIGCONT)
        output = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return output


def kill_at(path, *arguments):
    """Runs a command until it first changes a file with `path` in its name."""
    return run(*arguments, env=fault(kind="kill", at=1, path=path), status=-signal.SIGKILL)


@contextlib.contextmanager
def paused_at(path, *arguments):
    """Holds a command at that point for the time of the block, and then lets it finish."""
    environment = {**os.environ, **fault(kind="stop", at=1, path=path)}
    with subprocess.Popen([SHARDPACK, *map(str, arguments)], env=environment) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield
        finally:
            process.send_signal(signal.SIGCONT)
    assert process.returncode == 0


def snapshot(root):
    """Like tree_digest, and with the folders, so that empty leftovers show."""
    return {str(path.relative_to(root)): "folder" for path in root.rglob("*")} | tree_digest(root)


def tiny_source(root, count, classes="ab", seed=0, damaged=()):
    for number in range(count):
        name = f"{classes[number % len(classes)]}/{number}.jpg"
        content = image_bytes(f"{seed}/{root.name}/{number}")
        write(root / name, content[:-200] if number in damaged else content)
    return root


def _datasets(out):
    """For each folder that has a manifest, the hashes of that and of all that it names."""
    files = tree_digest(out)
    found = {}
    for manifest in [*out.glob("manifest.json"), *out.glob("*/manifest.json")]:
        shards = json.loads(manifest.read_text())["shards"]
        names = ["manifest.json", *(shard["name"] for shard in shards)]
        names += [f"shard-{number:06d}.idx" for number in range(len(shards))]
        folder = manifest.parent.relative_to(out)
        found[str(folder)] = [files.get(str(folder / name)) for name in names]
    return found


def fail_at_every_step(out, command, kind, old_must_stay=False):
    """Starts `command` from what `out` holds now, with a fault at its first change, its second, and so on."""
    start = out.with_name("start")
    if out.exists():
        shutil.copytree(out, start)
    old = _datasets(out)
    run(*command)
    new, expected = _datasets(out), snapshot(out)

    calls = set()
    for step in itertools.count(1):
        shutil.rmtree(out)
        if start.exists():
            shutil.copytree(start, out)
        result = run(*command, env=fault(kind=kind, at=step), status=None)
        if "fault: " not in result.stderr:
            assert result.returncode == 0 and snapshot(out) == expected
            break
        where = f"step {step}: {result.stderr}"
        call = result.stderr.split("fault: ")[1].split()[0]
        calls.add(call)
        if kind == "kill":
            assert result.returncode == -signal.SIGKILL, where
        elif call != "remove":
            assert result.returncode == 1 and "No space left" in result.stderr, where

        now = _datasets(out)
        assert all(files in (old.get(name), new.get(name)) for name, files in now.items()), where
        if (out / "splits.json").exists():
            assert now in (old, new), where
        if old_must_stay:
            assert now.keys() >= old.keys(), where
        else:
            assert now.items() <= old.items() or now.items() <= new.items(), where
            committed = any((out / WORK / name).exists() for name in ("clearing", "installing"))
            assert committed or now in (old, new), where

        again = run(*command, env=fault(), status=None)
        # Where only the tidying up was left, the command may find that it has nothing to do.
        assert again.returncode == 0 or (call == "remove" and now == new), where + again.stderr
        assert snapshot(out) == expected, where + again.stderr
    assert calls == {"write", "sync", "rename", "remove"}
