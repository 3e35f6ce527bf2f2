"""Four ranks from torch.multiprocessing, as a mesh of 2 by 2. The last has its own host name."""

import os
import socket

import torch
import torch.distributed as dist
from framework_support import note, train_loader
from torch.distributed.device_mesh import init_device_mesh


def batches(loader):
    return [[batch["ids"].tolist(), batch["pixel_values"].sum().item()] for batch in loader]


def one_rank(rank):
    torch.set_num_threads(1)
    by_hand = train_loader(rank=rank, world_size=4)
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=4)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    facts = {"mesh": batches(train_loader(group=mesh["dp"])), "by_hand": by_hand.stats.threads}
    facts["flat"] = train_loader(group=mesh["dp", "tp"]._flatten()).world_size
    try:
        train_loader(group=mesh)
    except ValueError as error:
        facts["error"] = str(error)
    socket.gethostname = lambda: "other" if rank == 3 else "this"
    batches(loader := train_loader())
    note(
        "spawn",
        "facts",
        rank,
        threads=loader.stats.threads,
        later=train_loader(distributed=False).stats.threads,
        **facts,
    )
    dist.barrier()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(one_rank, nprocs=4, start_method="fork")
