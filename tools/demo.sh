#!/usr/bin/env bash
# tools/demo.sh [IMAGE_FOLDER]
# Installs what is missing, builds, packs the folder (or generated images), and streams it as two ranks.
# It leaves the C++ library in build/prefix, and the Python package in build/venv and build/wheel.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/environment.sh"
if (($# > 1)) || [[ $# == 1 && ! -d $1 ]]; then
  echo "usage: tools/demo.sh [IMAGE_FOLDER], where the folder holds one folder of images for each class" >&2
  exit 2
fi

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

install_packages "${build_packages[@]}" python3 python3-dev python3-venv
# shellcheck disable=SC2119  # It takes options for CMake, and the demo has none.
build_and_install

# The wheel's build has the same compiler and lies beside the first, so ccache gives it all but the Python module.
python3 -m venv "$build/venv"
pip=("$build/venv/bin/pip" --quiet --disable-pip-version-check)
"${pip[@]}" install --constraint "$root/tests/requirements.txt" nanobind scikit-build-core
rm -rf "$build/wheel"
echo "Building the Python package" >&2
CXX=${CXX:-c++} "${pip[@]}" wheel "$root" --no-deps --no-build-isolation --wheel-dir "$build/wheel" \
  --config-settings build-dir="$build-wheel"
"${pip[@]}" install --force-reinstall --no-deps "$build"/wheel/*.whl
"${pip[@]}" install "$build"/wheel/*.whl

demo=$build/demo
cmake -S "$root/examples/stream" -B "$demo/example" -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
cmake --build "$demo/example"

images=${1:-$demo/images}
if (($# == 0)); then "$build/venv/bin/python" "$root/tools/draw_images.py" "$images"; fi

PATH=$prefix/bin:$demo/example:$PATH
dataset=$demo/dataset
show shardpack build "$images" "$dataset" --shard-size "$( (($# == 0)) && echo 4MB || echo 1GB)" --overwrite
show shardpack ls "$dataset"
if [[ ! -e $dataset/manifest.json ]]; then
  splits=("$dataset"/*/manifest.json)
  [[ -e $dataset/train/manifest.json ]] && dataset=$dataset/train || dataset=$(dirname "${splits[0]}")
fi
show shardpack plan "$dataset" --world-size 2 --batch-size 32

printf '\n$ RANK=0 WORLD_SIZE=2 stream %s & RANK=1 WORLD_SIZE=2 stream %s\n' "$dataset" "$dataset"
export WORLD_SIZE=2 LOCAL_WORLD_SIZE=2
RANK=0 LOCAL_RANK=0 stream "$dataset" &
first=$!
RANK=1 LOCAL_RANK=1 stream "$dataset"
wait "$first"
unset WORLD_SIZE LOCAL_WORLD_SIZE

show "$build/venv/bin/python" -c "import shardpack, sys
dataset = shardpack.Dataset(sys.argv[1])
images, labels = next(iter(shardpack.Loader(dataset, min(32, len(dataset)), recipe=shardpack.recipes.train(224))))
print('a batch in Python:', images.shape)" "$dataset"
cat <<END

To use the command and the Python package:
  source "$build/venv/bin/activate"
Or add them to an environment of your own, without compiling again:
  pip install $(printf %q "$build"/wheel/*.whl)
To link the library through CMake or pkg-config, as examples/stream does:
  export CMAKE_PREFIX_PATH="$prefix" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
docs/guides/cpp.md covers linking, and docs/tutorial.md covers Python.
END
