"""Runs the installed product, and makes images for it."""

import hashlib
import io
import json
import os
import random
import subprocess
import time
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[3]
# Where the product is installed; a build folder will do for tests that only need the command.
PREFIX = Path(os.environ.get("SHARDPACK_PREFIX", ROOT / "build" / "prefix")).resolve()
SHARDPACK = PREFIX / "bin" / "shardpack"
STRIDE = int(os.environ.get("SHARDPACK_TEST_STRIDE", 1))  # Exhaustive tests try every this many cases.
SANITIZED = "SHARDPACK_TEST_SANITIZED" in os.environ


def run(*arguments, status=0, env=None, launcher=(), timeout=120, **options):
    """Runs `shardpack` and checks its exit status, unless `status` is None."""
    result = subprocess.run(
        [*map(str, launcher), SHARDPACK, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="surrogateescape",
        env={**os.environ, **(env or {})},
        timeout=timeout,
        **options,
    )
    assert status is None or result.returncode == status, f"exit {result.returncode}: {result.stderr}"
    return result


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, **options).stdout


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def library_flags():
    """What pkg-config gives for building against the installed library."""
    found = {**os.environ, "PKG_CONFIG_PATH": str(PREFIX / "lib" / "pkgconfig")}
    return output_of("pkg-config", "--cflags", "--libs", "shardread", env=found, text=True).split()


def json_lines(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, **options).stdout.splitlines()]


def summary(dataset):
    return json_lines("ls", dataset, "--json")[0]


def samples(dataset):
    return json_lines("ls", dataset, "--samples", "--json")


def ids_of(batches):
    return [sample_id for batch in batches for sample_id in batch["ids"]]


def image_bytes(seed, size=(48, 40), kind="JPEG", mode="RGB", **options):
    """Noise, so that no two images are alike."""
    image = Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3))
    out = io.BytesIO()
    image.convert(mode).save(out, kind, **options)
    return out.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def image_folder(root, classes=3, per_class=4, size=(48, 40), seed=0):
    for label in range(classes):
        for number in range(per_class):
            write(root / f"class{label}" / f"{number}.jpg", image_bytes(f"{seed}/{label}/{number}", size))
    return root


def tree_digest(root):
    """Each file's path below `root`, with a hash of its bytes."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def flip_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)
