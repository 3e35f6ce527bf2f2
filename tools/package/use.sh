#!/usr/bin/env bash
# use.sh PREFIX EXAMPLE [PROGRAM...]
# Packs a few images with the command in PREFIX. Reads them with examples/stream, built through find_package
# and through pkg-config, and with each PROGRAM, which is that example built in some other way.
set -euo pipefail
prefix=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$2" "$work/example"
shift 2
cd "$work"

for class in ant bee; do
  mkdir -p "images/$class"
  for number in {1..20}; do printf 'P5 8 8 255\n%64s' "$class$number" >"images/$class/$number.pgm"; done
done
"$prefix/bin/shardpack" build images dataset

if [[ $prefix != /usr ]]; then
  pc=$(find "$prefix" -name shardread.pc)
  export CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=${pc%/*}
fi
cmake -S example -B build
cmake --build build
read -ra flags < <(pkg-config --cflags --libs shardread)
c++ -std=c++17 example/stream.cc -o by-pkg-config "${flags[@]}"

for program in build/stream ./by-pkg-config "$@"; do
  "$program" dataset | grep 'epoch 1: 40 images in 2 steps'
done
