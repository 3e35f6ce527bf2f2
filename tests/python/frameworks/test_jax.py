"""The script of the JAX guide, on two processes."""

import re
import shutil
import socket
import sys

import pytest
from distributed_support import execute, mpirun, on_the_cpu
from support import ROOT, write

import shardpack

pytest.importorskip("jax")


def test_two_processes_make_one_batch_of_their_shares(folder):
    script = re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/guides/jax.md").read_text())[1]
    shutil.copytree(folder / "data/train", folder / "out")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    variables = on_the_cpu(folder, JAX_COORDINATOR_ADDRESS=address, JAX_COORDINATOR_BIND_ADDRESS=address)
    result = execute(
        *mpirun(), "-n", 2, sys.executable, write(folder / "job.py", script), cwd=folder, env=variables
    )

    options = {"recipe": shardpack.recipes.train(8), "world_size": 2, "order": 2}
    shares = [
        shardpack.Loader(shardpack.Dataset(folder / "out"), 50, rank=rank, **options) for rank in range(2)
    ]
    sums = [int(first.sum() + second.sum()) for (_, first), (_, second) in zip(*shares, strict=True)]
    assert sorted(map(int, re.findall(r"\(100, 32, 32, 3\) (\d+)", result.stdout))) == sorted(2 * sums) != []
