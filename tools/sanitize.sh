#!/usr/bin/env bash
# tools/sanitize.sh address|thread [--python [PYTEST_ARGUMENT...]]
# Builds with those sanitizers, and runs the C++ tests. With --python, it runs the Python tests too.
# "address" includes undefined behaviour, and uses GCC, since clang takes many minutes over each file of kernels.
set -euo pipefail
kind=${1:-} with_python=${2:-} module=OFF
case "$kind $with_python" in
  "address ") sanitizers=address,undefined CC=gcc CXX=g++ ;;
  "address --python") sanitizers=address,undefined CC=gcc CXX=g++ module=ON ;;
  "thread " | "thread --python") sanitizers=thread CC=clang CXX=clang++ ;;
  *) echo "usage: $0 address|thread [--python [PYTEST_ARGUMENT...]]" >&2 && exit 2 ;;
esac
set -- "${@:3}"
cd "$(dirname "$0")/.."
SHARDPACK_BUILD=${SHARDPACK_BUILD:-$PWD/build-$kind}
# shellcheck source=tools/environment.sh
source tools/environment.sh

install_packages clang libclang-rt-dev
prepare_tests

if [[ $kind == address ]]; then
  # Before GCC 15, the runtime's allocator stays locked in a child if a thread was in it at the fork.
  runtime=$(gcc -print-file-name=libasan.so)
  if (($(gcc -dumpversion | cut -d. -f1) < 15)); then
    if [[ $(readlink -f "$runtime") == */libasan.so.8.* ]] && install_from_conda sanitizer libsanitizer=15; then
      # A folder of its own keeps conda's other libraries out.
      mkdir -p "$build/runtime"
      cp "$downloads"/sanitizer/lib/lib{asan.so.8,ubsan.so.1} "$build/runtime"
      export LD_LIBRARY_PATH=$build/runtime${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
      runtime=$build/runtime/libasan.so.8
    else
      echo "Tests that fork may hang. Use GCC 15, or GCC 12 or later and micromamba." >&2
    fi
  fi
fi

CC=$CC CXX=$CXX build_and_install "${everything[@]}" -DSHARDPACK_PYTHON="$module" \
  -DSHARDPACK_CUDA=OFF -DSHARDPACK_SANITIZE="$sanitizers" -DCMAKE_CXX_FLAGS_RELEASE=-O1

# Reports go to files, since many tests expect the command to fail and keep its messages to themselves.
# GCC's reports of undefined behaviour do not, so they abort, which no test expects.
reports=$build/reports
rm -rf "$reports" && mkdir "$reports"
export ASAN_OPTIONS=log_path=$reports/address:allocator_may_return_null=1
export UBSAN_OPTIONS=log_path=$reports/undefined:print_stacktrace=1:abort_on_error=1
# The system's Abseil counts down a status's copies where the sanitizer cannot see it, so freeing one looks like a race.
echo 'race:^Unref$' >"$build/suppressions"
export TSAN_OPTIONS=log_path=$reports/thread:die_after_fork=0:suppressions=$build/suppressions
export SHARDPACK_TEST_SANITIZED=1 SHARDPACK_TEST_STRIDE=7
status=0
# These slow tests of arithmetic and parsing add nothing to what the others do with threads.
left_out=()
if [[ $kind == thread && ! $with_python ]]; then
  left_out=(--exclude-regex '^(codec|image|plan|fuzz):|the kernels give')
fi
ctest --test-dir "$build" --parallel "$test_jobs" --output-on-failure --no-tests=error "${left_out[@]}" || status=1

run_python_tests() {
  local preload='' only_the_command
  if [[ $kind == address ]]; then
    # Python has to load the runtime before our module, and the runtime looks for C++'s exceptions at once.
    # An empty library starts it before all others. Started from within libp11-kit's newlocale, it leaves a lock taken.
    gcc -shared -fsanitize=address -Wl,-z,initfirst -x c /dev/null -o "$build/start_first.so"
    preload="$runtime $(gcc -print-file-name=libstdc++.so) $build/start_first.so"
  elif [[ " $*" != *" tests/"* ]]; then
    # Python and torch are not instrumented, so their locks would not be seen.
    local imports='(import|from) (shardpack|torch|forked_|framework_|distributed_)|__import__'
    mapfile -t only_the_command < <(grep -L -E "$imports" tests/python/*/test_*.py)
    set -- "$@" "${only_the_command[@]}"
  fi
  # Python and the compilers leak by design, and some tests preload a library of their own.
  ASAN_OPTIONS+=:detect_leaks=0:alloc_dealloc_mismatch=0:verify_asan_link_order=0
  LD_PRELOAD=$preload run_pytest "$@"
}
if [[ $with_python ]]; then run_python_tests "$@" || status=1; fi

if grep -r -h -A40 -E 'ERROR|WARNING: Thread|runtime error' "$reports"; then status=1; fi
exit $status
