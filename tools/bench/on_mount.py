"""on_mount.py MOUNTPOINT COMMANDS: runs a JSON list of commands at once, inside the slow-disk tool.

Prints the seconds until the last ended, their outputs, and the bytes that the mount's server read meanwhile.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path


def server_of(mountpoint: str) -> Path:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (process / "cmdline").read_text().split("\0")
            if mountpoint in words and any(
                fd.readlink() == Path("/dev/fuse") for fd in (process / "fd").iterdir()
            ):
                return process
    sys.exit(f"no FUSE server of {mountpoint} was found")


def bytes_read(process: Path) -> int:
    return int((process / "io").read_text().split()[1])


def main(mountpoint: str, commands: str) -> None:
    server = server_of(mountpoint)
    before, start = bytes_read(server), time.perf_counter()
    running = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in json.loads(commands)
    ]
    outputs = [process.communicate()[0] for process in running]
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "outputs": outputs, "served": bytes_read(server) - before}))
    sys.exit(any(process.returncode for process in running))


if __name__ == "__main__":
    main(*sys.argv[1:])
