#!/bin/sh
# own_model.sh GRU SOURCE: runs the program of docs/adding-a-model.md as that page does.
set -eu
gru=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
train() { "$gru" train --train "$pairs" --out model --hidden 32 --set embedding=16 --lr 0.02 --dropout 0 --resume "$@"; }
pairs=$2/examples/embedded/numbers.tsv
train --steps 20
train --steps 300 2>&1 | grep 'resuming from step 20'
test "$(printf 'seven\ntwo\n' | "$gru" translate --model model --attention-page page.html)" = "$(printf 'sieben\nzwei')"
grep -q '<table' page.html
