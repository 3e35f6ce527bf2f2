#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to CMake.
# SHARDPACK_TEST_DATA may name a folder of real images; the tests that need it skip without it.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/environment.sh"

install_packages "${build_packages[@]}" catch2 dataset-fashion-mnist libopenmpi-dev openmpi-bin openssl zstd
install_python_packages

PATH=$PATH:/usr/sbin:$downloads/nginx/usr/sbin
if ! command -v nginx >/dev/null && command -v apt-get >/dev/null; then
  # Unpacked rather than installed, which would start a public web server.
  mkdir -p "$downloads/nginx"
  as_root apt-get update -qq
  (cd "$downloads/nginx" && apt-get download -qq nginx && dpkg --extract nginx_*.deb . && rm nginx_*.deb)
fi
if install_from_conda seaweedfs seaweedfs; then
  export SHARDPACK_WEED=$downloads/seaweedfs/bin/weed
fi
if [[ -x $downloads/dali/bin/python ]]; then
  export SHARDPACK_DALI_PYTHON=$downloads/dali/bin/python
fi

build_and_install "${everything[@]}" "$@"
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
cd "$root"
SHARDPACK_PREFIX=$prefix "$venv/bin/python" -m pytest --numprocesses "$(nproc)" --maxprocesses 8 --dist loadfile
