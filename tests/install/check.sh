#!/bin/sh
# check.sh install|deb BUILD [CMAKE OPTIONS], or check.sh fetch REPOSITORY [CMAKE OPTIONS]
# Gets Reel in one of those ways, and builds and runs the project beside this script against it, in a scratch folder.
set -eu
way=$1
from=$(realpath "$2")
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$(dirname "$0")" "$scratch/project"
cp "$(dirname "$0")"/../../examples/own_model/*.cpp "$scratch/project"
cd "$scratch"
case $way in
  install) cmake --install "$from" --prefix "$scratch/usr" >/dev/null ;;
  deb) cpack --config "$from/CPackConfig.cmake" >/dev/null && dpkg-deb --extract reel_*.deb . ;;
  fetch) set -- "$@" -DREEL_URL="file://$from" -DREEL_TAG="$(git -C "$from" rev-parse HEAD)" ;;
esac
cmake -S project -B build -DCMAKE_PREFIX_PATH="$scratch/usr" --no-warn-unused-cli "$@"
cmake --build build --parallel "$(getconf _NPROCESSORS_ONLN)"
build/first_page
if [ "$way" = fetch ]; then
  test ! -e build/_deps/reel-build/tests && test ! -e build/_deps/reel-build/examples
else
  printf 'one\teins\ntwo\tzwei\n' >pairs.tsv
  usr/bin/reel-seq2seq train --train pairs.tsv --out model --hidden 32 --steps 100 --lr 0.02 --threads 1 2>/dev/null
  test "$(echo two | usr/bin/reel-seq2seq translate --model model)" = zwei
fi
