#!/usr/bin/env bash
# Usage: tools/fuzz.sh [SECONDS [TARGET...]]
# Builds the fuzz targets with libFuzzer and sanitizers, and runs each for that much CPU time (default 600).
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/environment.sh"

seconds=${1:-600}
targets=("${@:2}")
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "Usage: $0 [SECONDS [TARGET...]]" >&2
  exit 2
fi
if ((${#targets[@]} == 0)); then
  mapfile -t targets < <(basename --suffix _fuzzer.cc "$root"/tests/fuzz/*_fuzzer.cc)
fi

install_packages "${build_packages[@]}" catch2 clang libclang-rt-dev
fuzz=$root/build-fuzz
CCACHE_BASEDIR=$root CC=clang CXX=clang++ CMAKE_CXX_COMPILER_LAUNCHER=ccache cmake -S "$root" -B "$fuzz" -G Ninja \
  -DCMAKE_BUILD_TYPE=Release '-DCMAKE_CXX_FLAGS_RELEASE=-O1 -D_GLIBCXX_ASSERTIONS' -DSHARDPACK_TESTS=ON \
  -DSHARDPACK_CUDA=OFF -DSHARDPACK_SANITIZE=address,undefined,fuzzer-no-link
CCACHE_BASEDIR=$root cmake --build "$fuzz" --parallel "$(nproc)" --target "${targets[@]/%/_fuzzer}"

failed=0
for target in "${targets[@]}"; do
  corpus=$fuzz/corpus/$target
  log=$fuzz/$target.log
  mkdir -p "$corpus" "$fuzz/findings"
  # The limit is on CPU time, so that a busy machine does the same work. The target then exits with 0.
  if (ulimit -S -t "$seconds" && exec "$fuzz/tests/fuzz/${target}_fuzzer" "$corpus" -max_len=8192 -timeout=60 \
    -print_final_stats=1 "-artifact_prefix=$fuzz/findings/$target-") >"$log" 2>&1; then
    echo "$target: nothing found in $(awk '/number_of_executed_units/ { print $2 }' "$log") runs"
  else
    echo "$target: FAILED; see $log"
    failed=1
  fi
done
exit "$failed"
