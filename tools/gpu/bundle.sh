#!/usr/bin/env bash
# Builds the GPU tests and the upload benchmark, and packs them for a host that has only CUDA.
set -euo pipefail

if [[ $# -gt 2 || ${1:-} == -* ]]; then
  echo "usage: $0 [ARCHIVE.tar.gz [BUILD_FOLDER]]" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${2:-$root/build}
archive=${1:-$build/shardpack-gpu.tar.gz}
limit=$((60 * 1024 * 1024))

fail() {
  echo "bundle.sh: $*" >&2
  exit 1
}

cmake -S "$root" -B "$build" -DSHARDPACK_TESTS=ON -DSHARDPACK_CUDA=ON >&2
[[ -d $build/tools/gpu ]] || fail "no CUDA toolkit was found; put nvcc on PATH and use a fresh build folder"
programs=("$build/tests/reader/gpu_test" "$build/tools/gpu/upload_bench")
if grep -q nccl_test "$build/tests/reader/CTestTestfile.cmake"; then programs+=("$build/tests/reader/nccl_test"); fi
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${programs[@]##*/}" >&2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/shardpack-gpu
mkdir -p "$bundle"/{bin,lib,glibc}
cp "${programs[@]}" "$bundle/bin"
cp "$root/tools/gpu/run.sh" "$bundle"

needed=$(ldd "${programs[@]}")
if grep 'not found' <<<"$needed" >&2; then fail "some libraries are missing on this machine"; fi
while read -r library; do
  case ${library##*/} in
    libcuda.so* | libnvidia-*) ;;  # These must match the host's kernel module.
    libnccl.so*) ;;                # Several times the limit, so the host's is used.
    ld-*) cp -L "$library" "$bundle/glibc/ld.so" ;;
    libc.so*)
      # The driver loads more parts of glibc than we do, and all must be of one version.
      for part in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libresolv.so.2; do
        cp -L "${library%/*}/$part" "$bundle/glibc"
      done
      ;;
    libm.so* | libdl.so* | libpthread.so* | librt.so* | libresolv.so*) ;;
    *) cp -L "$library" "$bundle/lib" ;;
  esac
done < <(sed -n 's|^\t\(.* => \)\?\(/.*\) (0x.*|\2|p' <<<"$needed" | sort -u)

tar -C "$scratch" -czf "$scratch/archive" shardpack-gpu
size=$(stat -c %s "$scratch/archive")
((size < limit)) || fail "the archive has $size bytes, over the limit of 60 MiB; use a Release build folder"
mv "$scratch/archive" "$archive"
echo "$((size / 1024)) KiB. On the GPU host: tar -xzf ${archive##*/} && shardpack-gpu/run.sh" >&2
echo "$archive"
