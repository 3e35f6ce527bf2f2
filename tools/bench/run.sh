#!/usr/bin/env bash
# tools/bench/run.sh IMAGE_FOLDER [OPTION...]
# Installs the peers, builds, and runs benchmark.py, whose --help lists the options.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/../environment.sh"

install_packages "${build_packages[@]}" catch2 zstd
install_python_packages
# DALI's CPU pipeline needs no GPU, but its package asks for a driver.
if ! CONDA_OVERRIDE_CUDA=13.0 install_from_conda dali python=3.11 nvidia-dali-python; then
  echo "DALI comes from conda-forge; install micromamba and run this again" >&2
  exit 1
fi
build_and_install "${everything[@]}" >&2
exec "$venv/bin/python" "$root/tools/bench/benchmark.py" --build "$build" --dali-python "$downloads/dali/bin/python" "$@"
