"""What the package links, exports and imports. tools/wheel/check.sh does the same for wheels."""

import dataclasses
import os
import signal
import subprocess
import sys
import typing
from pathlib import Path

from support import run

import shardpack


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_the_module_exports_one_symbol():
    lines = output_of("nm", "--dynamic", "--defined-only", shardpack._native.__file__).splitlines()
    assert [line.split()[-1] for line in lines] == ["PyInit__native"]


def test_the_module_loads_neither_torch_nor_nccl_nor_cuda():
    libraries = [line.split()[0] for line in output_of("ldd", shardpack._native.__file__).splitlines()]
    assert "libc.so.6" in libraries
    unwanted = ("libtorch", "libc10", "libnccl", "libcuda", "libshardread", "libpython")
    assert [name for name in libraries if name.startswith(unwanted)] == []


def test_it_packs_and_reads_without_torch(small_source, tmp_path):
    script = """
import sys
sys.modules["torch"] = None
import shardpack
shardpack.build(*sys.argv[1:])
loader = shardpack.Loader(shardpack.Dataset(sys.argv[2]), batch_size=40, recipe=shardpack.recipes.train(16))
print([(type(images).__name__, images.shape) for images, _ in loader])
"""
    printed = output_of(sys.executable, "-c", script, small_source, tmp_path / "out")
    assert printed.strip() == str([("ndarray", (40, 3, 16, 16))] * 3)


def test_it_has_the_commands_version_and_says_that_it_is_typed():
    assert run("--version").stdout == f"shardpack {shardpack.__version__}\n"
    assert (Path(shardpack.__file__).parent / "py.typed").exists()


def test_running_the_package_is_running_the_command(small_dataset):
    command = [sys.executable, "-m", "shardpack"]
    assert output_of(*command, "ls", small_dataset) == run("ls", small_dataset).stdout
    assert subprocess.run([*command, "ls"], capture_output=True, timeout=120).returncode == 2
    closed, pipe = os.pipe()
    os.close(closed)
    ended = subprocess.run([*command, "ls", small_dataset], stdout=pipe, timeout=120)
    os.close(pipe)
    assert ended.returncode == -signal.SIGPIPE


def test_public_classes_keep_their_type_hints():
    hints = {
        name: typing.get_type_hints(kind)
        for name in shardpack.__all__
        if dataclasses.is_dataclass(kind := getattr(shardpack, name))
    }
    assert hints["Recipe"]["mixup"] == shardpack.Mixup | None
