"""Groups and launchers, on real processes."""

import http.server
import json
import shutil
import socket
import sys
import threading
import time

import pytest
from distributed_support import (
    build_test_program,
    execute,
    mpirun,
    package_folder,
    require_nccl,
    require_torch,
)
from support import PREFIX, SHARDPACK, ids_of, image_folder, json_lines, run, write

INVALID_ARGUMENT, MISMATCH, TIMEOUT = "1", "6", "7"


@pytest.fixture(scope="module")
def probe():
    mpirun()
    return build_test_program("group_probe")


@pytest.fixture(scope="module")
def dataset_of_21(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    run("build", image_folder(folder / "source", classes=3, per_class=7), folder / "dataset")
    return folder / "dataset"


@pytest.fixture
def job(probe, small_dataset, tmp_path):
    """Runs a rank for each dictionary of settings, and returns what each reported."""

    def start(*ranks, status=0, **shared):
        command = []
        for own in ranks:
            settings = {"dataset": small_dataset, "out": tmp_path, **shared, **own}
            command += [":", "-n", 1, probe, *(f"{name}={value}" for name, value in settings.items())]
        execute(*mpirun(), *command[1:], status=status)
        reports = ((tmp_path / str(rank)).read_text() for rank in range(len(ranks)))
        return [dict(line.split("=", 1) for line in report.splitlines()) for report in reports]

    return start


def numbers(text):
    return [int(word) for word in text.split()]


def common_error(reports):
    assert all(report == reports[0] for report in reports)
    assert reports[0]["code"] == MISMATCH
    return reports[0]["error"]


@pytest.mark.parametrize(("batch_size", "steps"), [(5, 3), (10, 2), (1, 11)])
def test_21_images_on_2_ranks_count_21(job, dataset_of_21, batch_size, steps):
    reports = job({}, {}, dataset=dataset_of_21, batch_size=batch_size)
    ids = [numbers(report["ids"]) for report in reports]
    assert sorted(ids[0] + ids[1]) == list(range(21))
    for report in reports:
        assert (int(report["total"]), int(report["steps"])) == (21, steps)
        assert numbers(report["samples"]) == [len(own) for own in ids]


@pytest.mark.parametrize(
    ("odd_rank", "setting", "value", "expected"),
    [
        (0, "seed", 7, "seed: rank 0 has 7, against 0"),
        (1, "epoch", 4, "epoch: rank 1 has 4, against 0"),
        (2, "batch_size", 6, "batch size: rank 2 has 6, against 5"),
        (1, "world_size", 4, "world size: rank 1 has 4, against 3"),
    ],
)
def test_every_rank_names_the_one_that_differs(job, odd_rank, setting, value, expected):
    reports = job(*({setting: value} if rank == odd_rank else {} for rank in range(3)))
    assert f"disagree on the {expected} on 2 of the 3 ranks" in common_error(reports)


def test_every_rank_names_the_one_with_another_dataset(job, dataset_of_21):
    assert "disagree on the dataset: rank 2 has " in common_error(job({}, {}, {"dataset": dataset_of_21}))


def test_a_copy_of_the_dataset_is_the_same_dataset(job, small_dataset, tmp_path):
    copy = shutil.copytree(small_dataset, tmp_path / "copy")
    assert [report["total"] for report in job({}, {"dataset": copy})] == ["120", "120"]


def test_ranks_that_would_read_the_same_data_fail(job):
    assert "would both read the data of rank 0" in common_error(job({}, {}, rank=0, world_size=2))


def test_a_world_size_that_is_not_the_groups_fails(job):
    assert "world size 4 but their group has 2 ranks" in common_error(job({}, {}, world_size=4))


def test_ranks_in_different_calls_fail(job):
    for report in job({}, {"stats_first": 1}):
        assert report["code"] == MISMATCH
        assert "is in another call" in report["error"]


def test_a_rank_that_never_arrives_is_a_timeout(job):
    reports = job({}, {"absent": 1}, {}, timeout=1, status=3)
    for rank in (0, 2):
        assert reports[rank]["code"] == TIMEOUT
        assert f"rank {rank} of 3 waited 1 s for the other ranks" in reports[rank]["error"]


def test_a_null_communicator_and_a_timeout_of_0_are_refused(job):
    reports = job({"null": 1}, {"timeout": 0})
    assert [report["code"] for report in reports] == [INVALID_ARGUMENT] * 2
    assert "communicator is null" in reports[0]["error"]
    assert "above 0" in reports[1]["error"]


def test_the_straggler_and_its_stage_are_named(job):
    # That rank has 60,000 times as many pixels to make.
    for report in job({}, {"image_size": 2000}, {}, batch_size=2):
        assert (report["straggler"], report["stage"]) == ("1", "decode")
        assert report["summary"].startswith("rank 1 of 3 is the slowest")
        assert "limited by decode" in report["summary"]


@pytest.fixture
def slow_url(small_dataset, monkeypatch):
    """small_dataset on a server that takes two seconds to answer for a shard."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            data = (small_dataset / self.path.lstrip("/")).read_bytes()
            first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
            part = data[int(first) : int(last or len(data)) + 1]
            time.sleep(2 * (".tar" in self.path))
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            self.wfile.write(part)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_rank_with_slow_storage_is_named(job, slow_url):
    for report in job({}, {}, {"dataset": slow_url}, batch_size=20):
        assert (report["straggler"], report["stage"]) == ("2", "storage")
        assert report["summary"].startswith("rank 2 of 3 is the slowest")


def check_launcher(launcher, name, rank_variable, dataset, folder):
    # The shell only gives each rank a file of its own.
    to_file = ("sh", "-c", f'exec "$@" >"$0/${rank_variable}"', folder)
    result = execute(*launcher, *to_file, SHARDPACK, "read", dataset, "--batch-size", 16)
    seen = []
    for rank in range(3):
        batches = [json.loads(line) for line in (folder / str(rank)).read_text().splitlines()]
        assert batches == json_lines("read", dataset, "--batch-size", 16, "--rank", rank, "--world-size", 3)
        assert f"rank {rank} of 3 ({name})" in result.stderr
        seen += ids_of(batches)
    assert sorted(seen) == list(range(120))


def test_ranks_are_found_under_mpirun(small_dataset, tmp_path):
    check_launcher((*mpirun(), "-n", 3), "Open MPI", "OMPI_COMM_WORLD_RANK", small_dataset, tmp_path)


def test_ranks_are_found_under_torchrun(small_dataset, tmp_path):
    require_torch()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 3, "--no-python")
    rendezvous = ("--master-addr", "127.0.0.1", "--master-port", port, "--local-addr", "127.0.0.1")
    check_launcher((*torchrun, *rendezvous), "torchrun", "RANK", small_dataset, tmp_path)


def test_the_installed_nccl_library_refuses_a_null_communicator():
    require_nccl()
    assert "communicator is null" in execute(build_test_program("with_nccl_1.1")).stderr


def test_the_core_library_does_not_load_nccl():
    assert "libnccl" not in execute("ldd", package_folder().parents[1] / "libshardread.so").stdout


def test_a_missing_nccl_component_is_explained(tmp_path):
    prefix = shutil.copytree(PREFIX, tmp_path / "prefix", ignore=shutil.ignore_patterns("*nccl*", "bin"))
    package = f"-Dshardread_DIR={prefix / package_folder().relative_to(PREFIX)}"

    def configure(name, components, status):
        lines = f"cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nfind_package(shardread {components})"
        source = write(tmp_path / name / "CMakeLists.txt", lines).parent
        return execute("cmake", "-S", source, "-B", source / "build", package, status=status)

    configure("optional", "REQUIRED OPTIONAL_COMPONENTS nccl", 0)
    assert "built without NCCL" in configure("required", "REQUIRED COMPONENTS nccl", 1).stderr


def test_torch_tensors_share_and_own_their_batch(small_dataset):
    require_torch()
    execute(build_test_program("torch_check"), small_dataset)
