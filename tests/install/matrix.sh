#!/usr/bin/env bash
# Runs check.sh in every way, with each compiler, static and shared. FetchContent gets the last commit.
set -euo pipefail
for compiler in g++ clang++; do
  for shared in OFF ON; do
    options=(-G Ninja -DCMAKE_CXX_COMPILER="$compiler" -DBUILD_SHARED_LIBS="$shared")
    build=build-packages/$compiler-$shared
    cmake -S . -B "$build" "${options[@]}" -DREEL_MPI="$shared" -DREEL_TESTS=OFF -DREEL_EXAMPLES=OFF >/dev/null
    cmake --build "$build" >/dev/null
    for way in install deb fetch; do
      sh tests/install/check.sh "$way" "$([[ $way == fetch ]] && echo . || echo "$build")" "${options[@]}" >/dev/null
      echo "ok: $way, $compiler, shared $shared"
    done
  done
done
