#!/usr/bin/env bash
# Installs shardpack in clean virtual environments outside the checkout, and uses it. Needs micromamba,
# binutils, git, openssl and unzip. Arguments choose among these checks (default: all):
#   wheels   each wheel in dist/, without torch, and also on the glibc and libstdc++ of RHEL 8
#   torch    the wheels with the oldest torch and with that of the tests
#   git      a git URL of the last commit, built with this system's libraries
#   conda    the same, built with conda-forge's newest libraries, as one would without root
set -euo pipefail
shopt -s nullglob
# shellcheck source=tools/wheel/environment.sh
source "$(dirname "$0")/environment.sh"
(($#)) || set -- wheels torch git conda

toolchain=$environments/toolchain
scratch=$(mktemp -d)
show_toolchain() { [[ ! -e $toolchain.hidden ]] || mv "$toolchain.hidden" "$toolchain"; }
hide_toolchain() { [[ ! -e $toolchain ]] || mv "$toolchain" "$toolchain.hidden"; }
trap 'show_toolchain; rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$root/tools/wheel/probe.py" .
unset LD_LIBRARY_PATH

# new_venv PYTHON [OPTION] makes ./venv afresh.
new_venv() {
  rm -rf venv
  "$1" -m venv "${@:2}" venv
}

install_wheel() { venv/bin/pip install --quiet --no-index --no-deps --find-links "$dist" shardpack; }

# Arguments go to probe.py.
probe() { venv/bin/python probe.py "$@" --command venv/bin/shardpack; }

check_binaries() {
  local wheel=$1 newest library
  rm -rf unpacked
  unzip -q "$wheel" -d unpacked
  local module=(unpacked/shardpack/_native*.so)
  local binaries=("${module[0]}" unpacked/shardpack/bin/shardpack unpacked/shardpack.libs/*)
  [[ $(nm --dynamic --defined-only --format=just-symbols "${module[0]}") == PyInit__native ]] ||
    fail "the module exports more than PyInit__native"
  for library in $(objdump -p "${binaries[@]}" | awk '$1 == "NEEDED" {print $2}' | sort -u); do
    [[ ! $library =~ torch|nccl|cuda ]] || fail "the wheel needs $library"
    [[ -e unpacked/shardpack.libs/$library || $library =~ ^(ld-linux|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+)\.so) ]] ||
      fail "the wheel needs $library, which it does not carry"
  done
  newest=$(objdump -p "${binaries[@]}" | grep -o 'GLIBC_[0-9.]\+' | sort -V | tail -n 1)
  [[ $(printf '%s\n' "$newest" GLIBC_2.28 | sort -V | tail -n 1) == GLIBC_2.28 ]] || fail "the wheel needs $newest"
  ! grep -rlF -e "$environments" -e "$root/" unpacked || fail "these files name folders of this machine"
  grep -q cudaErrorInsufficientDriver "${module[0]}" || fail "the module lacks the CUDA runtime"
  [[ -e unpacked/shardpack/py.typed && -e unpacked/shardpack/_native.pyi ]] || fail "the wheel lacks its types"
  echo "ok: ${wheel##*/}: $(du -m "$wheel" | cut -f 1) MB, one symbol, $newest at most"
}

check_wheels() {
  local wheels=("$dist"/*.whl) wheel version versions=()
  ((${#wheels[@]})) || fail "there are no wheels in $dist; run tools/wheel/build.sh"
  for wheel in "${wheels[@]}"; do
    check_binaries "$wheel"
    [[ $wheel =~ -cp3([0-9]+)- ]] && versions+=("3.${BASH_REMATCH[1]}")
    if [[ $wheel == *-abi3-* ]]; then versions+=(3.14); fi
  done
  conda_environment rhel8 sysroot_linux-64=2.28 libgcc-ng=8 libstdcxx-ng=8
  local old=$environments/rhel8/x86_64-conda-linux-gnu/sysroot/lib64
  # The system's zlib is among the libraries that a manylinux wheel may count on.
  conda_environment old-zlib zlib=1.2.11
  local libraries=$old:$environments/rhel8/lib:$environments/old-zlib/lib
  local on_old=("$old/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$libraries")
  for version in "${versions[@]}"; do
    python_environment "$version"
    new_venv "$environments/python-$version/bin/python"
    install_wheel
    # Brings the dependencies that the wheel declares.
    venv/bin/pip install --quiet shardpack
    probe --https
    "${on_old[@]}" venv/bin/python probe.py --glibc 2.28 \
      --command "${on_old[@]}" venv/lib/python"$version"/site-packages/shardpack/bin/shardpack
  done
}

check_torch() {
  # NumPy and Pillow are the oldest that pyproject.toml allows.
  conda_environment oldest python=3.10 pip 'pytorch=1.12=cpu*' 'torchvision=0.13=cpu*' numpy=1.22 pillow=9.2
  new_venv "$environments/oldest/bin/python" --system-site-packages
  install_wheel
  probe --torch first
  probe --torch last
  # The tests' torch is borrowed, since it is several gigabytes.
  local tests=$environments/../venv
  [[ -x $tests/bin/python ]] || fail "the tests' packages are not installed; run tools/test.sh"
  new_venv "$tests/bin/python"
  install_wheel
  local own=(venv/lib/python*/site-packages)
  printf '%s\n' "$tests"/lib/python*/site-packages >"${own[0]}/tests.pth"
  probe --torch first
  probe --torch last
}

# With pip's clone as its base, ccache serves what a build of the checkout has compiled.
install_from_git() {
  TMPDIR=$scratch CCACHE_BASEDIR=$scratch CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache \
    "$@" venv/bin/pip install --quiet "git+file://$root"
}

check_git() {
  new_venv python3
  if install_from_git env CMAKE_ARGS=-DCMAKE_DISABLE_FIND_PACKAGE_GIF=ON >refusal 2>&1; then
    fail "it was built without giflib"
  fi
  grep -q 'apt-get install libgif-dev' refusal || fail "a missing library is not explained: $(tail -n 30 refusal)"
  install_from_git env CXX=c++
  probe
}

check_conda() {
  source_environment
  new_venv "$environments/source/bin/python"
  install_from_git micromamba run --prefix "$environments/source" env CMAKE_ARGS=-DSHARDPACK_CUDA=OFF
  probe
}

for check; do
  case $check in
    wheels | torch) hide_toolchain ;;
    git | conda) ;;
    *) fail "there is no check '$check'; give wheels, torch, git or conda" ;;
  esac
  echo "== $check"
  "check_$check"
  show_toolchain
done
