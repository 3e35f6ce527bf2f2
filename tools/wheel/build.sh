#!/usr/bin/env bash
# Builds wheels for glibc 2.28 and CUDA 12 into dist/, without root. Needs micromamba.
# Arguments are Python versions (default: 3.10 3.11 3.12). The wheel for 3.12 serves all later ones.
set -euo pipefail
# shellcheck source=tools/wheel/environment.sh
source "$(dirname "$0")/environment.sh"
(($#)) || set -- 3.10 3.11 3.12

mapfile -t packages < <(grep -v -e '^#' -e '^$' "$root/tools/wheel/toolchain.txt")
conda_environment toolchain "${packages[@]}"
toolchain=$environments/toolchain
mapfile -t backend < <(grep -e ^nanobind -e ^scikit-build-core "$root/tests/requirements.txt")

# Nothing of the host's compilers or libraries may get in.
unset CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CMAKE_ARGS
unset CUDA_HOME CUDA_PATH CUDAFLAGS NVCC_PREPEND_FLAGS CFLAGS CPPFLAGS CXXFLAGS LDFLAGS
export PATH=$toolchain/bin:$PATH PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig:$toolchain/share/pkgconfig
# With ccache, only the module's own files are compiled for each Python.
export CCACHE_BASEDIR=$root SHARDPACK_TOOLCHAIN=$toolchain

for version; do
  python_environment "$version"
  python=$environments/python-$version/bin/python
  "$python" -m pip install --quiet --root-user-action ignore "${backend[@]}" 'auditwheel>=6.3'
  "$python" "$root/tools/wheel/relax_highway.py" "$toolchain/lib/libhwy.so"
  build=$root/build-wheels/$version
  rm -rf "$build/wheel"
  "$python" -m pip wheel "$root" --verbose --no-deps --no-build-isolation --wheel-dir "$build/wheel" \
    --config-settings build-dir="$build" \
    --config-settings cmake.toolchain-file="$root/tools/wheel/toolchain.cmake"
  "$python" "$root/tools/wheel/finish.py" "$build"/wheel/*.whl "$toolchain" "$dist"
done
