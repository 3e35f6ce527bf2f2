# shellcheck shell=bash
# Sourced by the scripts beside it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
dist=${SHARDPACK_DIST:-$root/dist}
environments=${XDG_CACHE_HOME:-$HOME/.cache}/shardpack/wheel
# Holds every package's licence, which an environment does not.
export CONDA_PKGS_DIRS=$environments/packages
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
unset PYTHONPATH
mkdir -p "$dist" "$environments"

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# conda_environment NAME PACKAGE... makes $environments/NAME, unless it holds these packages already.
conda_environment() {
  local folder=$environments/$1
  shift
  [[ -e $folder/packages && $(<"$folder/packages") == "$*" ]] && return
  command -v micromamba >/dev/null || fail "micromamba is not on PATH; it is one file, and needs no root"
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$folder/packages"
}

# python_environment VERSION makes $environments/python-VERSION.
python_environment() {
  conda_environment "python-$1" "python=$1" pip
}

# Makes $environments/source: what the message about missing libraries names, and what the checks add.
source_environment() {
  local packages
  read -ra packages < <(git -C "$root" grep -hoP '^ *shardpack_require.* CONDA \K[^)]+' | sort | xargs)
  conda_environment source c-compiler cxx-compiler binutils cmake ninja "${packages[@]}" catch2 python=3.12 pip
}
