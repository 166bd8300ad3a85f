#!/bin/sh
# Installs the build $1 in a scratch folder, and builds and runs the project beside this script against it.
# Further arguments go to CMake.
set -eu
build=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$build" --prefix "$scratch/prefix" >/dev/null
cp -R "$(dirname "$0")" "$scratch/project"
cd "$scratch"
cmake -S project -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" "$@"
cmake --build build
build/first_page
prefix/bin/reel-seq2seq --version
