"""Relative links in README.md and docs/ lead to files and headings that exist."""

import re
from collections import Counter

import pytest
from support import ROOT, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Inline links and images, reference definitions, and HTML attributes.
TARGET = re.compile(r'\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"', re.MULTILINE)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them, where the second heading of a name gets "-1"."""
    titles = (re.sub(r"\]\([^)]*\)", "", title) for title in re.findall(r"(?m)^#+ (.+)", prose(page)))
    names = Counter(re.sub(r"[^\w\- ]", "", title.strip().lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def resolves(page, target):
    path, _, anchor = target.partition("#")
    file = page.parent / path if path else page
    return file.exists() and (not anchor or file.suffix != ".md" or anchor in anchors(file))


def broken_links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    targets = ("".join(groups) for groups in TARGET.findall(text))
    return [target for target in targets if not re.match(r"\w+:", target) and not resolves(page, target)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_only_broken_links_are_reported(tmp_path):
    write(tmp_path / "other.md", "# The `read` command\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    sound = (
        "[a](#top) [b](other.md#the-read-command) [c](other.md#twice-1) [d](https://example.com) `e[0](x)`"
    )
    broken = '[f\ng](#none) [`h`](other.md#comment) ![i](a.svg) <img src="b.svg">\n\n[j]: none.md'
    page = write(tmp_path / "page.md", f"# Top\n{sound}\n{broken}\n")
    assert broken_links(page) == ["#none", "other.md#comment", "a.svg", "b.svg", "none.md"]


def test_the_architecture_names_each_folder_once():
    parts = ("common", "packer", "reader", "python")
    folders = [str(path.relative_to(ROOT)) for part in parts for path in (ROOT / part).glob("[a-z]*/")]
    named = re.findall(r"\*\*`([\w/]+)`\*\*", prose(ROOT / "docs" / "internals" / "architecture.md"))
    assert sorted(named) == sorted([*folders, "tools/cli"])
