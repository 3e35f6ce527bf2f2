import os
import sys
from pathlib import Path

import pytest
from support import PREFIX, image_folder, run

# The package that was built with the command, for the tests and for the processes that they start.
sys.path.insert(0, str(PREFIX / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
# Several tests run at once, and torch's idle threads would spin on the others' cores.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    """Keeps the launcher, cache and credentials of whoever runs the tests out of them."""
    prefixes = ("AWS_", "SLURM_", "OMPI_COMM_", "PMI_", "SHARDPACK_S3_")
    settings = ("CACHE", "TIMEOUT", "DECODER", "BEARER_TOKEN", "HEADERS", "CA_FILE", "MEMORY_LIMIT")
    prefixes += tuple(f"SHARDPACK_{setting}" for setting in settings)
    for name in list(os.environ):
        if name.startswith(prefixes) or name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SHARDPACK_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SHARDPACK_TEST_DATA names no folder of real images")
    return Path(folder)


@pytest.fixture(scope="session")
def small_source(tmp_path_factory):
    """120 generated JPEGs in 4 classes. Shared, so never change it."""
    return image_folder(tmp_path_factory.mktemp("small") / "source", classes=4, per_class=30)


@pytest.fixture(scope="session")
def small_dataset(small_source):
    """small_source in several shards. Shared, so never change it."""
    run("build", small_source, small_source.parent / "dataset", "--shard-size", "60kB")
    return small_source.parent / "dataset"
