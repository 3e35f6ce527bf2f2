"""However many datasets are read, their open files and connections come from one bounded pool."""

import json
import shutil
import sys

import pytest
import servers
from support import SANITIZED, image_folder, output_of, run

SAMPLES = 8

PRELUDE = """if True:
    import json, os, resource, sys
    import shardpack

    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    run("build", image_folder(folder / "source", 1, SAMPLES), folder / "out", "--shard-size", "3k")
    assert len(list((folder / "out").glob("*.zst"))) >= 4
    return folder / "out"


@pytest.fixture(params=["folder", "http"])
def location(request, packed, monkeypatch, tmp_path):
    servers.isolate(monkeypatch, tmp_path)
    if request.param == "folder":
        yield packed
        return
    with servers.Nginx(tmp_path).run() as nginx:
        shutil.copytree(packed, nginx.root)
        yield nginx.http


def python(script, *arguments):
    return json.loads(output_of(sys.executable, "-c", PRELUDE + script, *arguments, timeout=300))


def test_400_sources_mix_under_the_usual_limit(location):
    script = """
    loader = shardpack.Loader([shardpack.Dataset(sys.argv[1]) for _ in range(400)], 100, tensors="numpy",
                              recipe=shardpack.recipes.eval(8, 8))
    samples = most = 0
    for images, _ in loader:
        samples += len(images)
        most = max(most, len(os.listdir("/proc/self/fd")))
    print([samples, most])
    """
    samples, most_open = python(script, location)
    assert samples == 400 * SAMPLES
    assert most_open < 600


@pytest.mark.skipif(SANITIZED, reason="the check for undefined behaviour needs two descriptors itself")
def test_idle_files_are_closed_when_the_program_has_taken_the_other_descriptors(packed, location):
    script = """
    idle = [shardpack.Dataset(sys.argv[1]) for _ in range(20)]
    expected = [[dataset.sample(i)["jpg"] for i in range(len(dataset))] for dataset in idle][0]
    taken = []
    try:
        while True:
            taken.append(os.dup(1))
    except OSError:
        dataset = shardpack.Dataset(sys.argv[2])
        print(json.dumps([dataset.sample(i)["jpg"] for i in range(len(dataset))] == expected))
    """
    assert python(script, packed, location)
