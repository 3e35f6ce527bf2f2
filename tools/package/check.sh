#!/usr/bin/env bash
# Installs the last commit in each way meant for C++, and reads a dataset with a program outside the checkout.
# Arguments choose among these checks (default: all):
#   fetch    FetchContent from a git URL, in a C++17 project. Needs what tools/demo.sh installs
#   conda    a build with conda-forge's newest compiler and libraries, and its C++ tests. Needs micromamba
#   debian   the demo and a .deb in a new Debian 12, then that .deb in another. Needs root and debootstrap
set -euo pipefail
# shellcheck source=tools/wheel/environment.sh
source "$(dirname "$0")/../wheel/environment.sh"
(($#)) || set -- fetch conda debian

commit=$(git -C "$root" rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
export CMAKE_GENERATOR=Ninja CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER:-ccache}
unset LD_LIBRARY_PATH

clone() {
  git clone --quiet --no-checkout --no-hardlinks "$root" "$1"
  git -C "$1" checkout --quiet "$commit"
}

check_fetch() {
  cp "$root/tools/package/parent/CMakeLists.txt" "$root/examples/stream/stream.cc" .
  cmake -B build -DREPOSITORY="file://$root" -DCOMMIT="$commit"
  cmake --build build
  [[ ! -e build/_deps/shardpack-build/packer ]] || fail "the packer was built, though nobody asked for it"
  cmake --install build --prefix installed
  [[ $(find installed ! -type d) == installed/bin/stream ]] || fail "the parent installs files of ours"

  cmake -B build -DSHARDPACK_COMMAND=ON -DSHARDPACK_INSTALL=ON
  cmake --build build
  cmake --install build --prefix installed
  "$root/tools/package/use.sh" "$PWD/installed" "$root/examples/stream" "$PWD/build/stream"
}

check_conda() {
  source_environment
  clone source
  # pip chooses g++ too, so ccache serves the check of the same name in tools/wheel.
  local active=(micromamba run --prefix "$environments/source" env CXX=g++ CCACHE_BASEDIR="$PWD/source")
  "${active[@]}" cmake -S source -B source/build -DSHARDPACK_CUDA=OFF -DSHARDPACK_TESTS=ON
  ! grep -E '_(INCLUDE_DIRS?|LIBRARY):[A-Z]+=/usr' source/build/CMakeCache.txt || fail "these are the system's"
  "${active[@]}" cmake --build source/build
  "${active[@]}" ctest --test-dir source/build --output-on-failure --no-tests=error --quiet --output-log ctest.log ||
    fail "$(<ctest.log)"
  grep 'tests passed' ctest.log
  "${active[@]}" cmake --install source/build --prefix "$PWD/installed"
  rm -rf source
  "${active[@]}" "$root/tools/package/use.sh" "$PWD/installed" "$root/examples/stream"
}

# inside FOLDER SCRIPT runs the script in that system. Its mount of /proc is private, and ends with it.
# ccache hashes LANG.
inside() {
  unshare --mount --pid --fork --root "$1" --wd /root --mount-proc \
    /usr/bin/env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive bash -euc "$2"
}

check_debian() {
  # It mounts too, and would leave that behind if it were stopped.
  unshare --mount debootstrap --variant=minbase bookworm builder >debootstrap.log || fail "$(tail debootstrap.log)"
  # With the security updates, the ccache of an updated Debian 12 serves the build.
  awk '{print $1, $2 "-security", $3 "-security", $4}' builder/etc/apt/sources.list \
    >builder/etc/apt/sources.list.d/security.list
  cp -a builder user

  clone builder/root/shardpack
  mkdir -p builder/root/.cache
  if command -v ccache >/dev/null; then cp -a "$(ccache --get-config cache_dir)" builder/root/.cache/ccache; fi
  # Behind a proxy, pip must trust the authorities that this system trusts.
  cp /etc/ssl/certs/ca-certificates.crt builder/root/trusted.crt
  inside builder 'PIP_CERT=/root/trusted.crt shardpack/tools/demo.sh
    apt-get install -qq -y --no-install-recommends dpkg-dev file
    cd shardpack/build && cpack'

  cp -r builder/root/shardpack/build/*.deb "$root/examples/stream" "$root/tools/package/use.sh" user/root
  # The command must run before a compiler brings more libraries.
  inside user 'apt-get update -qq
    apt-get install -qq -y --no-install-recommends ./shardpack_*.deb
    shardpack --version
    apt-get install -qq -y --no-install-recommends g++ cmake make pkg-config
    ./use.sh /usr stream
    apt-get purge -qq -y shardpack'
  ! find user/usr -name '*shardread*' -o -name '*shardpack*' | grep . || fail "purging the package left these"
}

for check; do
  [[ $check =~ ^(fetch|conda|debian)$ ]] || fail "there is no check '$check'; give fetch, conda or debian"
  echo "== $check"
  mkdir "$scratch/$check"
  cd "$scratch/$check"
  "check_$check"
  echo "ok: $check"
done
