#!/usr/bin/env bash
# tools/aarch64.sh [CTEST_ARGUMENT...]
# On an x86-64 Debian, builds for aarch64 and runs the C++ tests under qemu.
set -euo pipefail
cd "$(dirname "$0")/.."
SHARDPACK_BUILD=${SHARDPACK_BUILD:-$PWD/build-aarch64}
# shellcheck source=tools/environment.sh
source tools/environment.sh

install_packages cmake ninja-build ccache pkg-config g++-aarch64-linux-gnu mmdebstrap
# Debian 12's qemu leaks memory with every thread.
if ! install_from_conda qemu qemu-execve-aarch64; then
  echo "qemu comes from conda-forge; install micromamba and run this again" >&2
  exit 1
fi

# The libraries are unpacked apart, since some clash with this machine's own.
sysroot=$downloads/aarch64
libraries=$(printf '%s\n' "${build_packages[@]}" catch2 libstdc++6 | grep -E -- '-dev$|catch2|libstdc' | paste -sd,)
if [[ $(cat "$sysroot/packages" 2>/dev/null) != "$libraries" ]]; then
  rm -rf "$sysroot"
    # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' | sort -u |
    mmdebstrap --variant=extract --architectures=arm64 --include="$libraries" \
      --aptopt="$(apt-config dump Acquire | grep -i proxy || echo 'Acquire::Retries "3"')" '' "$sysroot" -
  # Absolute links would lead to this machine's files.
  find "$sysroot" -type l -lname '/*' -printf '%l\0%p\0' | while IFS= read -rd '' target && IFS= read -rd '' link; do
    ln -sfnr "$sysroot$target" "$link"
  done
  echo "$libraries" >"$sysroot/packages"
fi

export QEMU_LD_PREFIX=$sysroot PKG_CONFIG_SYSROOT_DIR=$sysroot
export PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig
CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ build_and_install -DSHARDPACK_TESTS=ON -DSHARDPACK_CUDA=OFF \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$sysroot" \
  -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
  -DCMAKE_CROSSCOMPILING_EMULATOR="$downloads/qemu/bin/qemu-execve-aarch64;-cpu;neoverse-n1"
# qemu aborts when a forked child starts a thread.
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error --exclude-regex 'forked child|after a fork' "$@"
