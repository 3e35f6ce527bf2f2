"""Runs an unpacked GPU bundle within 10 minutes. Start it with the Python that has torch."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import checks
import measurements
from gpu_host import BUNDLE, REAL_IMAGES, Host, find_card
from runner import Part, Runner, Skipped

TOTAL_SECONDS = 570
# The seconds that are kept free for each part. The sanitizers, whose time is hardest to foresee, come last.
PARTS: dict[str, tuple[int, Callable[[Host], str]]] = {
    "cpp": (40, checks.cpp_tests),
    "loader": (55, partial(checks.python_tests, selection="not dlpack")),
    "dlpack": (15, partial(checks.python_tests, selection="dlpack")),
    "torch.h": (35, checks.torch_header),
    "nccl": (20, checks.nccl_tests),
    "upload": (10, measurements.upload),
    "train": (35, measurements.train_rate),
    "threads": (40, measurements.thread_curve),
    "resnet": (85, measurements.resnet),
    "racecheck": (30, partial(checks.sanitized_tests, tool="racecheck", tags="[kernels]")),
    "initcheck": (25, partial(checks.sanitized_tests, tool="initcheck", tags="[kernels]")),
    "memcheck": (90, partial(checks.sanitized_tests, tool="memcheck", tags="~[stuck]~[capture]")),
}


def no_gpu(_: Host) -> str:
    raise Skipped("the driver shows no GPU; --rehearse runs without one")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument(
        "--logs", type=Path, default=BUNDLE / "logs", metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument("--rehearse", action="store_true", help="run what the CPU can, at tiny sizes")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")

    # A launcher's variables would make each reader one rank of many.
    for name in list(os.environ):
        if name.startswith(("SHARDPACK_", "SLURM_", "OMPI_COMM_", "PMI_")) or name.endswith(
            ("RANK", "WORLD_SIZE")
        ):
            del os.environ[name]
    if REAL_IMAGES.exists():
        os.environ["SHARDPACK_TEST_DATA"] = str(REAL_IMAGES.parent)
    if arguments.rehearse:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""

    card = find_card()
    machine = card or ("A rehearsal, which proves nothing about a GPU" if arguments.rehearse else "No GPU")
    images = "real" if REAL_IMAGES.exists() else "drawn"
    runner = Runner(arguments.logs, f"{machine}; {len(os.sched_getaffinity(0))} cores, {images} JPEGs")
    with tempfile.TemporaryDirectory(prefix="shardpack-gpu-") as scratch:
        host = Host(runner, Path(scratch), card)
        parts = [
            Part(name, share, partial(run if card or arguments.rehearse else no_gpu, host))
            for name, (share, run) in PARTS.items()
            if name in (arguments.parts or PARTS)
        ]
        return 0 if runner.run(parts, TOTAL_SECONDS) else 1


if __name__ == "__main__":
    sys.exit(main())
