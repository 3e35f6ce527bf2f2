"""Runs a function on the ranks of a real gloo group."""

import multiprocessing
import os
import traceback

import torch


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
