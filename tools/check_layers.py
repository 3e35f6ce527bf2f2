"""check_layers.py [CHECKOUT]: checks that C++ includes and Python imports run only the permitted way.

docs/internals/architecture.md says what each folder is for.
"""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

BACKEND = "reader/fill reader/recipe reader/batch reader/kernels common/image common/codec"
# What each folder may include besides itself and common/base. The reader may also include its public headers.
MAY_INCLUDE = {
    "common/base": "",
    "common/format": "",
    "common/storage": "common/format",
    "common/dataset": "common/format common/storage",
    "common/image": "",
    "common/codec": "common/image",
    "packer/tar": "common/format",
    "packer/output": "packer/tar common/format",
    "packer/sample": "packer/tar common/format common/image common/codec",
    "packer/input": "packer/sample packer/tar common/format common/dataset",
    "packer/shard": "packer/output packer/tar common/format",
    "packer/job": "packer common",
    "reader/plan": "common/format common/image/image.h",
    "reader/fetch": "reader/plan common/format common/dataset common/storage",
    "reader/recipe": "reader/plan/random.h common/image",
    "reader/kernels": "reader/recipe/erasure.h common/image common/codec",
    "reader/batch": "reader/kernels reader/recipe common/image",
    "reader/fill": "reader/plan reader/fetch reader/recipe reader/batch common/dataset common/format "
    "common/image",
    "reader/cpu": BACKEND,
    "reader/gpu": BACKEND,
    "reader/cuda": BACKEND,
    "reader/pipeline": "reader/plan reader/fetch reader/fill",
    "reader/setup": "reader common",
    "reader/api": "reader common",
    "reader/nccl": "reader common",
    "reader/include": "",
    "python/native": "reader/api reader/include reader/setup/memory_limit.h packer common",
    "tools/bench": "reader packer common",
    "tools/cli": "reader packer common",
    "tools/gpu": "reader packer common",
    "tests": "reader packer common",
}
INCLUDE = re.compile(r'^\s*#\s*include\s+[<"]([^>"]+)[>"]', re.MULTILINE)
TYPE = re.compile(r"^(?:struct|class|enum class) (\w+)(?: final)?(?: : .*)? \{", re.MULTILINE)


def wrong_includes(root: Path) -> Iterator[str]:
    tops = {folder.split("/")[0] for folder in MAY_INCLUDE}
    for file in sorted(path for top in tops for path in (root / top).rglob("*")):
        if file.suffix not in (".h", ".cc", ".cu"):
            continue
        name = file.relative_to(root)
        own = next(filter(name.is_relative_to, MAY_INCLUDE), None)
        if own is None:
            yield f"{name} is in no known folder; move it, or add its folder to check_layers.py"
            continue
        permitted = [own, "common/base", *MAY_INCLUDE[own].split()]
        if own.startswith("reader"):
            permitted = [own] if own == "reader/include" else [*permitted, "reader/include"]
        for header in INCLUDE.findall(file.read_text()):
            places = (folder / header for folder in (file.parent, root, root / "reader/include"))
            found = next(filter(Path.is_file, places), None)
            if found and not any(found.resolve().is_relative_to(root / folder) for folder in permitted):
                yield f"{name} includes {header}, but {own} may include only {', '.join(permitted)}"


def clashing_types(root: Path) -> Iterator[str]:
    """The linker silently mixes up the code of two types that have one name."""
    homes: dict[str, Path] = {}
    for header in sorted(
        path for top in ("common", "packer", "reader") for path in (root / top).rglob("*.h")
    ):
        text = header.read_text()
        for name in TYPE.findall(text) if "\nnamespace shardpack {" in text else ():
            if homes.setdefault(name, header) != header:
                yield f"{header.relative_to(root)} and {homes[name].relative_to(root)} both define {name}"


def imports_of(file: Path, package: Path) -> Iterator[Path]:
    """The package's modules that a file imports anywhere, even inside a function or only for types."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            targets = [package.parent.joinpath(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else package.parent
            targets = [start.joinpath(*(node.module or "").split("."), alias.name) for alias in node.names]
        else:
            continue
        for target in targets:
            # The last name is a module, or else something in the module before it.
            stems = (target, target / "__init__", target.parent, target.parent / "__init__")
            modules = (stem.with_suffix(suffix) for stem in stems for suffix in (".py", ".pyi"))
            found = next(filter(Path.is_file, modules), None)
            if found and found.is_relative_to(package):
                yield found.relative_to(package)


def wrong_imports(package: Path) -> Iterator[str]:
    graph = {file.relative_to(package): set(imports_of(file, package)) for file in package.rglob("*.py")}
    for module, imported in sorted(graph.items()):
        for other in sorted(imported):
            if len(other.parts) > 1 and module.parts[0] not in (other.parts[0], "__init__.py"):
                yield f"{module} imports {other}, but only __init__.py may reach into {other.parts[0]}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "these modules import each other in a circle: " + ", ".join(map(str, error.args[1]))


if __name__ == "__main__":
    checkout = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]).resolve()
    faults = [
        *wrong_includes(checkout),
        *clashing_types(checkout),
        *wrong_imports(checkout / "python/shardpack"),
    ]
    sys.exit("\n".join(faults) or None)
