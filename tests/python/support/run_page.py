"""run_page.py PAGE: runs the code blocks of a page of the manual, in order, in the current folder.

- Each sh block runs in a shell of its own, and must succeed at every line.
- The Python blocks run in this process, and share their variables.
- Each C++ block is a whole program, which is compiled and run.
- A block that starts with a file name, as in `# train.py`, is saved. A later block must use the file.
- A block straight after the line `<!-- not run: REASON -->` is skipped. So are diffs.
"""

import re
import subprocess
import sys
from pathlib import Path

from support import library_flags

BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(.*)\n((?s:.*?))^```", re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) (\w+\.\w+)\n")


def run_program(code):
    Path("example.cc").write_text(code)
    subprocess.run(["c++", "-std=c++17", "example.cc", "-o", "example", *library_flags()], check=True)
    subprocess.run(["./example"], check=True)


def run_page(page):
    text = page.read_text(encoding="utf-8")
    variables, unused_files = {"__name__": "__main__"}, set()
    for block in BLOCK.finditer(text):
        skipped, language, code = block.groups()
        if skipped or language == "diff":
            continue
        line = text.count("\n", 0, block.start(3))
        print(f"Running {page.name}, line {line}", file=sys.stderr, flush=True)
        unused_files = {name for name in unused_files if name not in code}
        if name := FILE_NAME.match(code):
            Path(name[1]).write_text(code)
            unused_files.add(name[1])
        elif language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)
        elif language == "python":
            # The blank lines give a traceback the page's line numbers.
            exec(compile("\n" * line + code, page, "exec"), variables)
        elif language == "cpp":
            run_program(code)
        else:
            sys.exit(f"cannot run a block of {language!r}")
    if unused_files:
        sys.exit(f"no block uses {sorted(unused_files)}")


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
