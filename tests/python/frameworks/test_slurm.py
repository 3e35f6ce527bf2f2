"""The batch files in examples/slurm, on the real Slurm that tools/slurm.sh starts."""

import collections
import json
import os
import pty
import shlex
import sys

import pytest
from distributed_support import execute
from framework_support import TRAIN, VAL
from support import ROOT, SHARDPACK, run, samples, wait_until, write

EXAMPLES = ROOT / "examples/slurm"
TRAINER = [ROOT / "examples/ddp/train.py", "data/train", "data/val", "--size", 8, "--batch-size", 4]
READER = """
import json, shardpack, sys
loader = shardpack.Loader(shardpack.Dataset("data/val"), 4)
facts = [loader.world_size, loader.stats.threads, [id for _ in loader for id in loader.batch.ids.tolist()]]
json.dump(facts, open(f"{sys.argv[1]}.{loader.rank}", "w"))
"""

pytestmark = pytest.mark.skipif("SHARDPACK_TEST_SLURM" not in os.environ, reason="tools/slurm.sh runs these")


@pytest.fixture(autouse=True)
def _cluster(_plain_environment, monkeypatch, folder):
    monkeypatch.setenv("SLURM_CONF", os.environ["SHARDPACK_TEST_SLURM"])
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(folder)
    write(folder / "read.py", READER)


def read_by(folder, name):
    """The world sizes, the threads, and all the ids of the ranks."""
    sizes, threads, ids = zip(
        *(json.loads(file.read_text()) for file in sorted(folder.glob(f"{name}.?"))), strict=True
    )
    return sizes, threads, sorted(id for own in ids for id in own)


def submit(*arguments):
    return execute("sbatch", "--parsable", *arguments).stdout.strip()


def finish(job, folder):
    wait_until(lambda: not execute("squeue", "--noheader", "--jobs", job).stdout)
    printed = (folder / f"slurm-{job}.out").read_text()
    assert "JobState=COMPLETED" in execute("scontrol", "show", "job", job).stdout, printed
    return printed


def test_srun_divides_the_data_and_each_nodes_cores(folder):
    execute("srun", sys.executable, "read.py", "alone")
    execute("srun", "--nodes", 2, "--ntasks", 3, sys.executable, "read.py", "three")
    (cores,) = read_by(folder, "alone")[1]
    half = -(-cores // 2)
    assert read_by(folder, "three") == ((3, 3, 3), (half, half, cores), list(range(VAL)))


def test_an_interactive_shell_is_one_rank_and_its_srun_is_several(folder):
    read = shlex.join([sys.executable, "read.py"])
    typed = f"{read} shell; srun --overlap bash -c '{read} inner; true'; exit\n"
    child, terminal = pty.fork()
    if child == 0:
        os.execvp("srun", ["srun", "--ntasks", "2", "--pty", "bash", "--norc"])
    os.read(terminal, 1)
    os.write(terminal, typed.encode())
    wait_until(lambda: os.waitpid(child, os.WNOHANG)[0])
    assert b"interactive Slurm shell" in os.read(terminal, 1 << 16)
    assert read_by(folder, "shell")[::2] == ((1,), list(range(VAL)))
    assert read_by(folder, "inner")[::2] == ((2, 2), list(range(VAL)))


def test_an_array_packs_in_parts(folder):
    array = submit(EXAMPLES / "pack.sbatch", "source/train", "parts")
    finish(submit("--dependency", f"afterok:{array}", "--wrap", f"{SHARDPACK} merge parts"), folder)
    run("verify", "parts")
    assert len(list(folder.glob("parts/shard-*.idx"))) == 4 and len(samples("parts")) == TRAIN


@pytest.mark.parametrize(("file", "ranks"), [("srun.sbatch", 4), ("torchrun.sbatch", 2)])
def test_a_requeued_job_trains_on_each_sample_once_an_epoch(folder, file, ranks):
    epochs, checkpoint = 12, folder / f"{file}.pt"
    flags = ["--epochs", epochs, "--checkpoint", checkpoint, "--save-every", 5, "--trace", f"{file}.trace"]
    job = submit(EXAMPLES / file, *TRAINER, *flags)
    wait_until(checkpoint.exists)
    execute("scontrol", "requeue", job)
    wait_until(lambda: "PENDING" in execute("squeue", "--jobs", job, "--format", "%T").stdout)

    def traces():
        return [
            json.loads(line)
            for each in folder.glob(f"{file}.trace.*")
            for line in each.read_text().splitlines()
        ]

    before = traces()
    lines = [json.loads(line) for line in finish(job, folder).splitlines() if line.startswith("{")]
    (resumed_at,) = (line["resumed_at_step"] for line in lines if "resumed_at_step" in line)
    assert len(list(folder.glob(f"{file}.trace.*"))) == ranks and traces() and lines[-1]["samples"] == VAL
    ids = collections.defaultdict(list)
    for step in [step for step in before if step["step"] <= resumed_at] + traces():
        ids[step["epoch"]] += step["ids"]
    assert [sorted(each) for each in ids.values()] == [list(range(TRAIN))] * epochs
