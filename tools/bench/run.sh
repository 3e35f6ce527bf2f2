#!/usr/bin/env bash
# tools/bench/run.sh IMAGE_FOLDER [OPTION...]
# Installs the peers, builds, and runs benchmark.py, whose --help lists the options.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/../environment.sh"

install_packages "${build_packages[@]}" catch2 time zstd
install_python_packages
peers=$downloads/peers
[[ -x $peers/bin/pip ]] || "$python" -m venv "$peers"
"$peers/bin/pip" install --quiet --upgrade nvidia-dali-cuda130 torchvision
# open_clip's loader fails with later releases.
"$peers/bin/pip" install --quiet --upgrade --no-deps --target "$peers/for-open-clip" webdataset==0.2.86
"$peers/bin/pip" list 2>/dev/null | grep -E '^(nvidia-dali|torchvision)'
build_and_install "${everything[@]}" >&2
exec "$venv/bin/python" "$root/tools/bench/benchmark.py" --build "$build" --peer-python "$peers/bin/python" "$@"
