#!/usr/bin/env bash
# Runs an unpacked bundle (see bundle.sh): the GPU tests, compute-sanitizer and the upload benchmark.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
libraries=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# The host's glibc suits its driver best, so ours is only for hosts where that one is too old.
if LD_LIBRARY_PATH=$libraries "$here/bin/gpu_test" --help >/dev/null 2>&1; then
  launch=(env "LD_LIBRARY_PATH=$libraries")
else
  echo "Using the bundled glibc." >&2
  launch=("$here/glibc/ld.so" --library-path "$here/glibc:$libraries")
fi

# Goes first because it fails without a GPU, where the tests would only skip.
echo "== Upload benchmark"
"${launch[@]}" "$here/bin/upload_bench"

echo "== Tests"
"${launch[@]}" "$here/bin/gpu_test"

echo "== NCCL tests"
if [[ ! -e $here/bin/nccl_test ]]; then
  echo "The bundle was built without NCCL, so this part did not run."
elif problem=$("${launch[@]}" "$here/bin/nccl_test" --help 2>&1) || [[ $problem != *libnccl.so* ]]; then
  "${launch[@]}" "$here/bin/nccl_test"
else
  echo "This part did not run; put the folder of libnccl.so.2 in LD_LIBRARY_PATH. $problem"
fi

echo "== Tests under compute-sanitizer"
if sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer); then
  # Some tests provoke API errors on purpose.
  "$sanitizer" --tool memcheck --target-processes all --report-api-errors no --error-exitcode 1 \
    "${launch[@]}" "$here/bin/gpu_test"
else
  echo "compute-sanitizer was not found, so this part did not run."
fi
echo "== Passed"
