"""tidy.py BUILD CACHE [FILE...]: runs clang-tidy on each C++ source that has not passed in its present form.

Sources are checked in the units in which the build compiles them, since most of the time goes into headers.
CUDA kernels (.cu) are left out, since Debian 12's clang cannot parse the toolkit's device headers.
"""

import functools
import hashlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PUBLIC = ROOT / "reader" / "include"
INCLUDE = re.compile(r'^\s*#\s*include\s+[<"]([^>"]+)[>"]', re.MULTILINE)


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def with_own_headers(source: Path) -> list[Path]:
    found = [source]
    for path in found:
        for name in INCLUDE.findall(path.read_text()):
            candidates = (
                (folder / name).resolve() for folder in (path.parent, path.parents[1], ROOT, PUBLIC)
            )
            found += [header for header in set(candidates) if header.is_file() and header not in found]
    return found


def cuda_headers() -> Path | None:
    nvcc = shutil.which("nvcc")
    return Path(nvcc).parents[1] / "include" if nvcc else None


@functools.cache
def standalone_flags() -> list[str]:
    """For the examples and the programs that tests build against the installed package."""
    folders: list[str | Path] = [*output_of("mpicxx", "--showme:incdirs").split()]
    if (torch := importlib.util.find_spec("torch")) and torch.origin:
        include = Path(torch.origin).parent / "include"
        folders += [include, include / "torch/csrc/api/include"]
    if cuda := cuda_headers():
        folders.append(cuda)
    own = [f"-I{PUBLIC}", f"-I{ROOT / 'examples'}"]
    return ["-std=c++20", "-DOMPI_SKIP_MPICXX", *own, *(f"-isystem{folder}" for folder in folders)]


def check(source: Path, build: Path, cache: Path, commands: dict[Path, str], version: str) -> bool:
    files = with_own_headers(source)
    if not cuda_headers() and any(
        re.search(r"#include <(cuda_runtime|nccl)", path.read_text()) for path in files
    ):
        print(f"clang-tidy: {os.path.relpath(source)} is left out, as there is no CUDA toolkit")
        return True
    flags = ["-p", str(build)] if source in commands else ["--", *standalone_flags()]
    if source not in commands and any(
        source.is_relative_to(ROOT / part) for part in ("reader", "tests/fuzz")
    ):
        flags.append(f"-I{ROOT}")  # Code of our own that this build leaves out.
    if source.is_relative_to(build):
        flags.append("--checks=-bugprone-suspicious-include")  # A unit includes .cc files.
    settings = commands.get(source, " ".join(flags))
    inputs = [version, settings, *(path.read_text() for path in [ROOT / ".clang-tidy", *sorted(files)])]
    passed = cache / hashlib.sha256("\0".join(inputs).replace(str(ROOT), "").encode()).hexdigest()
    if passed.exists():
        return True
    command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", str(source), *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"clang-tidy: {os.path.relpath(source)} fails\n{result.stdout or result.stderr}", flush=True)
        return False
    passed.touch()
    return True


def main(build: Path, cache: Path, names: list[str]) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    sources = [ROOT / name for name in names or output_of("git", "ls-files", "*.cc").splitlines()]
    units = [unit for unit in commands if unit.is_relative_to(build)]
    unit_of = {Path(name): unit for unit in units for name in INCLUDE.findall(unit.read_text())}
    sources = sorted({unit_of.get(source, source) for source in sources})
    version = output_of("clang-tidy", "--version").splitlines()[0]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, build, cache, commands, version), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:]))
