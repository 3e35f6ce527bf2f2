#!/usr/bin/env bash
# Checks formatting, types, dependencies between folders and common mistakes in all code. Run tools/test.sh first, for its build.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/environment.sh"
cd "$root"

install_packages clang-format clang-tidy git shellcheck
install_python_packages

git ls-files -z '*.c' '*.cc' '*.cu' '*.cuh' '*.h' | xargs -0 clang-format --dry-run --Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
"$venv/bin/python" tools/check_layers.py
"$venv/bin/ruff" check
"$venv/bin/ruff" format --check
"$venv/bin/mypy" --cache-dir "$downloads/mypy"
"$venv/bin/python" tools/tidy.py "$build" "$downloads/tidy"
