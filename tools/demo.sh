#!/usr/bin/env bash
# tools/demo.sh [IMAGE_FOLDER]
# Installs what is missing, builds, packs the folder (or generated images), and streams it as two ranks.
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

install_packages "${build_packages[@]}"
# shellcheck disable=SC2119  # It takes options for CMake, and the demo has none.
build_and_install
demo=$build/demo
cmake -S "$root/examples/stream" -B "$demo/example" -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
cmake --build "$demo/example"

images=${1:-$demo/images}
if (($# == 0)); then
  install_packages python3-pil
  /usr/bin/python3 "$root/tools/draw_images.py" "$images"
fi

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
cat <<END

To use the command, and to link the library through CMake or pkg-config, as examples/stream does:
  export PATH="$prefix/bin:\$PATH" CMAKE_PREFIX_PATH="$prefix" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
docs/guides/cpp.md covers linking, and docs/tutorial.md covers Python.
END
