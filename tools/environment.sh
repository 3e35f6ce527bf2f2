# shellcheck shell=bash
# Sourced by the scripts beside it: installs what is missing on Debian or Ubuntu, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${SHARDPACK_BUILD:-$root/build}
prefix=$build/prefix
# Downloads that outlive a checkout.
downloads=${XDG_CACHE_HOME:-$HOME/.cache}/shardpack
venv=$downloads/venv
# Not the first on PATH: one that pyenv built lacks the system's optimisations, which slows the tests and the peers.
python=${SHARDPACK_TEST_PYTHON:-/usr/bin/python3}
# One more than there are cores, since many tests wait for a disk or a timeout.
test_jobs=$(($(nproc) + 1))

# shellcheck disable=SC2034  # The scripts use it.
build_packages=(
  g++ cmake ninja-build ccache pkg-config libabsl-dev libarchive-dev libavif-dev libcli11-dev libcurl4-openssl-dev
  libgif-dev libhwy-dev libjpeg-dev libmatio-dev libpng-dev libtiff-dev libutf8proc-dev libwebp-dev libxxhash-dev libzstd-dev
  libisal-dev nlohmann-json3-dev zlib1g-dev
)

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; then
    sudo "$@"
  else
    echo "Installing packages needs root or sudo. Without them, see \"Without root\" in docs/guides/installing.md." >&2
    return 1
  fi
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so it is up to you to install: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  install_packages python3 python3-dev python3-venv
  cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt" && return
  [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
  "$venv/bin/pip" install --quiet -r "$root/tests/requirements.txt"
  # It asks for older versions of several of those, but works with them.
  "$venv/bin/pip" install --quiet --no-deps img2dataset==1.47.0
  # Without bytecode, each test process that imports torch takes seconds longer. Some files are not for our Python.
  "$venv/bin/python" -m compileall -qq -j 0 "$venv/lib" || true
  cp "$root/tests/requirements.txt" "$venv/requirements.txt"
}

# install_from_conda NAME PACKAGE... makes $downloads/NAME. It fails if there is no micromamba.
install_from_conda() {
  local folder=$downloads/$1
  shift
  [[ -e $folder/complete ]] && return
  command -v micromamba >/dev/null || return 1
  local verb=create
  if [[ -d $folder/conda-meta ]]; then verb=install; fi
  micromamba "$verb" --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" &&
    touch "$folder/complete"
}

# shellcheck disable=SC2034  # The scripts use it.
everything=(-DSHARDPACK_TESTS=ON -DSHARDPACK_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python")

# Builds into $build and installs into $prefix. Arguments go to CMake.
build_and_install() {
  # Relative paths let ccache serve every checkout.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
  cmake -S "$root" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_INSTALL_MESSAGE=NEVER "$@"
  cmake --build "$build" --parallel "$(nproc)"
  cmake --install "$build" --prefix "$prefix"
}

# Installs what the tests need, and tells them where it is.
prepare_tests() {
  install_packages "${build_packages[@]}" catch2 dataset-fashion-mnist dpkg-dev file libopenmpi-dev openmpi-bin openssl zstd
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
  if [[ -x $downloads/peers/bin/python ]]; then
    export SHARDPACK_DALI_PYTHON=$downloads/peers/bin/python
  fi
}

run_pytest() {
  "$venv/bin/python" -m compileall -qq "$prefix/python" || true
  cd "$root" &&
    SHARDPACK_PREFIX=$prefix "$venv/bin/python" -m pytest --numprocesses "$test_jobs" --maxprocesses 8 --dist loadfile "$@"
}
