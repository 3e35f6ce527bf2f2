"""Makes a freshly built wheel stand alone: finish.py WHEEL TOOLCHAIN OUTPUT_FOLDER."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path

from auditwheel.wheeltools import InWheel

PLATFORM = "manylinux_2_28_x86_64"
# The packages whose code is in our own binaries. Those of the bundled libraries are looked up.
LINKED_IN = (
    "bzip2",
    "cli11",
    "cuda-cudart-static_linux-64",
    "libabseil-static",
    "libarchive",
    "libhwy",
    "libstdcxx",
    "nlohmann_json",
    "xxhash",
)
CHANGES = """
The libraries in shardpack.libs are renamed, and the path of conda's folder in them is blanked.
In libhwy, the import of __extendhfdf2 is made optional.
"""


def forget_toolchain(libraries: list[Path], toolchain: Path) -> None:
    """Conda writes its folder into libraries, as the place of CA certificates and of settings.

    On another machine anyone might own that path. With one that leads nowhere, the host's certificates
    are used.
    """
    folder = bytes(toolchain)
    for library in libraries:
        library.write_bytes(library.read_bytes().replace(folder, b"/dev/null".ljust(len(folder), b"/")))


def check_highway_is_not_printing(binaries: list[Path]) -> None:
    imports = subprocess.run(["nm", "-DCu", *binaries], check=True, capture_output=True, text=True).stdout
    if re.search(r"hwy::.*(ToString|Print)", imports):
        sys.exit("the code prints Highway's vectors, which relax_highway.py rules out; remove that")


def add_licences(libraries: list[Path], toolchain: Path, folder: Path) -> None:
    # auditwheel turns libx.so.1.2 into libx-HASH.so.1.2.
    unclaimed = {f"lib/{path.name.rsplit('-', 1)[0]}.so{path.name.split('.so', 1)[1]}" for path in libraries}
    listed = []
    for record in sorted((toolchain / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in LINKED_IN and unclaimed.isdisjoint(package["files"]):
            continue
        unclaimed -= set(package["files"])
        unpacked = Path(package["extracted_package_dir"])
        places = [place for name in ("info", "share") if (place := unpacked / name / "licenses").is_dir()]
        if not places:
            sys.exit(f"{unpacked} holds no licence; remove {toolchain} and build again")
        shutil.copytree(places[0], folder / package["name"])
        listed.append(f"{package['name']} {package['version']} {package['build']}: {package['license']}\n")
    if unclaimed:
        sys.exit(f"these libraries come from outside the toolchain: {', '.join(sorted(unclaimed))}")
    (folder / "conda-forge-packages.txt").write_text("".join(listed) + CHANGES)


def add_nanobind_licence(folder: Path) -> None:
    (folder / "nanobind").mkdir()
    for file in files("nanobind") or []:
        if file.name == "LICENSE":
            shutil.copy(file.locate(), folder / "nanobind" / "-".join(file.parts[1:]))


def main() -> None:
    built, toolchain, output = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        # It fails if any symbol is too new for the platform.
        repair = ["repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", scratch, str(built)]
        subprocess.run([sys.executable, "-m", "auditwheel", *repair], check=True)
        (repaired,) = Path(scratch).glob("*.whl")
        finished = Path(scratch) / "finished.whl"
        with InWheel(repaired, finished) as unpacked:
            libraries = sorted((unpacked / "shardpack.libs").iterdir())
            (metadata,) = unpacked.glob("*.dist-info")
            package = unpacked / "shardpack"
            check_highway_is_not_printing([*package.glob("*.so"), *package.glob("bin/*")])
            forget_toolchain(libraries, toolchain)
            add_licences(libraries, toolchain, metadata / "licenses")
            add_nanobind_licence(metadata / "licenses")
        print(shutil.move(finished, output / repaired.name))


if __name__ == "__main__":
    main()
