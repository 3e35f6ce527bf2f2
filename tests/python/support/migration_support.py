"""Takes code from the guide to moving from other tools, and runs it on one rank or several."""

import multiprocessing
import os
import re
import subprocess
import textwrap
import traceback

import torch
from support import ROOT, SHARDPACK

import shardpack


def blocks(heading):
    """The code blocks between a heading and the next. Of a diff, each hunk as it is after the change."""
    sections = re.split(r"^#+ (.*)\n", (ROOT / "docs/guides/migrating.md").read_text(), flags=re.M)
    found = []
    for kind, code in re.findall(r"^```(\w+)\n(.*?)^```", sections[sections.index(heading) + 1], re.M | re.S):
        code = code.replace('device="cuda"', 'device="cpu"')
        if kind == "diff":
            code = re.sub(r"^[ +]", "", re.sub(r"^-.*\n", "", code, flags=re.M), flags=re.M)
            found += re.split(r"^@@.*\n", code, flags=re.M)
        else:
            found.append(code)
    return found


def execute(*pieces, **names):
    """Runs the code among a script's variables, and returns those."""
    names = {"shardpack": shardpack, "torch": torch, **names}
    for piece in pieces:
        exec(textwrap.dedent(piece), names)
    return names


def shell(commands, folder):
    environment = {**os.environ, "PATH": f"{SHARDPACK.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", commands], cwd=folder, env=environment, check=True, timeout=120)


def on_ranks(count, folder, function):
    """What `function(rank)` returns on each rank of a gloo group. Forking spares them the import of torch."""

    def main(rank, results):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.set_num_threads(1)
        try:
            torch.distributed.init_process_group(
                "gloo", f"file://{folder}/store", rank=rank, world_size=count
            )
            result = function(rank)
            torch.distributed.barrier()
            results.put((rank, None, result))
        except BaseException:
            results.put((rank, traceback.format_exc(), None))

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    processes = [context.Process(target=main, args=(rank, results)) for rank in range(count)]
    returned = [None] * count
    for process in processes:
        process.start()
    try:
        for _ in processes:
            rank, failure, result = results.get(timeout=180)
            assert failure is None, failure
            returned[rank] = result
    finally:
        for process in processes:
            process.kill()
            process.join()
    return returned
