"""The examples of the README, the tutorial and the guides run as written. run_page.py gives the rules."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import run_page
from distributed_support import loopback_store
from support import PREFIX, ROOT, SANITIZED, SHARDPACK, run, write

GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
GUIDES += [ROOT / "docs" / "reference" / name for name in ("gpu.md", "memory.md")]

pytestmark = pytest.mark.skipif(SANITIZED, reason="the examples are built and run without sanitizers")


def follow(page, folder, **variables):
    """Runs a page in a folder that looks like a checkout after the demo."""
    (folder / "tools").symlink_to(ROOT / "tools")
    (folder / "build").mkdir()
    (folder / "build" / "prefix").symlink_to(PREFIX)
    path = os.pathsep.join([str(SHARDPACK.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, run_page.__file__, page]
    environment = {**os.environ, "PATH": path, **variables}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def tutorial_files(tmp_path_factory):
    """The images and the dataset that the guides take over from the tutorial."""
    folder = tmp_path_factory.mktemp("tutorial")
    subprocess.run([sys.executable, ROOT / "tools" / "draw_images.py", folder / "shapes"], check=True)
    run("build", folder / "shapes", folder / "out", "--shard-size", "10MB")
    return folder


def test_the_readme_gets_to_a_batch(tmp_path):
    result = follow(ROOT / "README.md", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "torch.Size([64, 3, 224, 224])" in result.stdout


def test_the_tutorial_resumes_where_it_stopped(tmp_path):
    result = follow(ROOT / "docs" / "tutorial.md", tmp_path)
    assert result.returncode == 0, result.stderr
    steps = [line.split(":")[0] for line in result.stdout.splitlines() if ": loss " in line]
    assert steps == [f"epoch {number // 20}, step {number % 20}" for number in range(50)]


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_runs(page, tutorial_files, tmp_path):
    shutil.copytree(tutorial_files, tmp_path, dirs_exist_ok=True)
    with loopback_store() if page.stem == "lightning" else contextlib.nullcontext({}) as store:
        result = follow(page, tmp_path, GLOO_SOCKET_IFNAME="lo", **store)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("sh", "false | true\ntrue", "exit status 1"),
        ("python", "1 / 0", 'page.md", line 6'),
        ("cpp", "int main() { return 3; }", "exit status 3"),
        ("python", "# unused.py", "no block uses"),
        ("bash", "true", "cannot run"),
    ],
)
def test_a_broken_example_fails_its_page(language, code, complaint, tmp_path):
    skipped = "<!-- not run: it would fail -->\n```sh\nexit 9\n```\n"
    result = follow(write(tmp_path / "page.md", f"{skipped}```{language}\n{code}\n```\n"), tmp_path)
    assert result.returncode != 0 and complaint in result.stderr
