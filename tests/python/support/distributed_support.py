"""Builds programs against the installed package, and starts them on several ranks."""

import contextlib
import fcntl
import functools
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import PREFIX, ROOT, tree_digest, write

# Shared memory and loopback only; ranks outnumber the cores, so a waiting one gives its core up.
MPIRUN_OPTIONS = (
    "--allow-run-as-root --oversubscribe --bind-to none "
    "--mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none "
    "--mca oob_tcp_if_include lo --mca plm isolated --mca mpi_yield_when_idle 1 "
    "--mca odls_base_sigkill_timeout 0"
)

# Runs a launcher's own entry point. Its store would listen on every address, so it gets one on the loopback.
ON_LOOPBACK = """
import socket, sys, torch.distributed, {0}
listener = socket.create_server(("127.0.0.1", 0))
host, port = listener.getsockname()
store = torch.distributed.TCPStore(
    host, port, is_master=True, multi_tenant=True, wait_for_workers=False, master_listen_fd=listener.detach()
)
sys.argv[1:1] = [f"{1}={{host}}", f"{2}={{port}}"]
{0}.main()
"""
TORCHRUN = ON_LOOPBACK.format("torch.distributed.run", "--master-addr", "--master-port")
ACCELERATE = ON_LOOPBACK.format("accelerate.commands.launch", "--main_process_ip", "--main_process_port")


def on_the_cpu(cwd, **more):
    return {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", "TMPDIR": str(cwd), **more}


def torchrun(ranks, *arguments, cwd, **variables):
    command = [sys.executable, "-c", TORCHRUN, f"--nproc-per-node={ranks}", *arguments]
    return execute(*command, cwd=cwd, env=on_the_cpu(cwd, **variables))


def accelerate_launch(ranks, *arguments, cwd):
    # --multi_gpu only chooses how the processes are started. With --cpu, it would need Intel's MPI.
    flags = [f"--num_processes={ranks}", *["--multi_gpu"] * (ranks > 1)]
    return execute(sys.executable, "-c", ACCELERATE, *flags, *arguments, cwd=cwd, env=on_the_cpu(cwd))


@contextlib.contextmanager
def loopback_store():
    """Variables that make one job use a store on the loopback, where its rank 0 would open one to all."""
    import torch.distributed

    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = torch.distributed.TCPStore(
        host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    yield {"MASTER_ADDR": host, "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}


@functools.cache
def mpirun():
    if not shutil.which("ompi_info") or not shutil.which("mpicxx"):
        pytest.skip("Open MPI is not installed (Debian: openmpi-bin, libopenmpi-dev)")
    command = ("mpirun", *MPIRUN_OPTIONS.split())
    if preload := os.environ.get("LD_PRELOAD"):
        # The sanitizer is for the ranks alone: mpirun reads freed memory when one of them aborts.
        return ("env", "-u", "LD_PRELOAD", *command, "--mca", "mca_base_env_list", f"LD_PRELOAD={preload}")
    return command


def torch_folder():
    spec = importlib.util.find_spec("torch")
    return spec and Path(spec.origin).parent


def require_torch():
    return torch_folder() or pytest.skip("PyTorch is not installed")


def package_folder():
    folders = [path.parent for path in PREFIX.glob("lib*/**/shardread-config.cmake")]
    return folders[0] if folders else pytest.skip("SHARDPACK_PREFIX names no installed package")


def require_nccl():
    if not (package_folder() / "shardread-nccl-targets.cmake").exists():
        pytest.skip("shardread was built without NCCL")


def execute(*command, status=0, timeout=300, **options):
    """Checks the exit status, unless `status` is None."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **pipes, **options) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        finally:
            process.terminate()  # Unlike a kill, this lets a launcher end its ranks.
    assert status is None or process.returncode == status, f"exit {process.returncode}: {out}{err}"
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def build(project, target, *definitions):
    """Builds in a folder that is kept, since libtorch and nvcc are slow."""
    folder = ROOT / "build" / "standalone" / project.replace("/", "-")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Test files that run at once may share a project.
        # Installing keeps a header's time, so a changed one can look older than what was built before it.
        stamp, headers = folder / "headers", repr([PREFIX, *sorted(tree_digest(PREFIX / "include").items())])
        if not stamp.exists() or stamp.read_text() != headers:
            shutil.rmtree(folder, ignore_errors=True)
            write(stamp, headers)
        environment = dict(os.environ)
        environment.pop("LD_PRELOAD", None)  # nvcc crashes under the address sanitizer.
        if shutil.which("ccache"):
            environment |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("CXX", "CUDA")}
        package = f"-Dshardread_DIR={package_folder()}"
        execute("cmake", "-S", ROOT / project, "-B", folder, package, *definitions, env=environment)
        execute("cmake", "--build", folder, "--target", target, timeout=1200, env=environment)
    return folder / target


def build_test_program(target):
    return build("tests/programs/distributed", target, f"-DTORCH_FOLDER={torch_folder() or ''}")
