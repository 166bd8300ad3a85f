#!/usr/bin/env bash
# Makes seeds, and runs the fuzzers of build-fuzz/. `./run.sh fuzz` calls this with the seconds for each, and their names.
set -euo pipefail
cd "$(dirname "$0")/../../build-fuzz"
seconds=$1
shift
export LC_ALL=C
pairs=../examples/embedded/numbers.tsv
mkdir -p inputs/{safetensors,folder,corpus}
cp -R ../tests/fuzz/seeds/. inputs

# seed NAME TRAINING FLAGS
seed() {
  ../build/bin/reel-seq2seq train --train $pairs --out seed --overwrite --hidden 2 --steps 1 "${@:2}" 2>/dev/null
  cp seed/model.safetensors "inputs/safetensors/$1"
  # Under other names, the version and the checksum are no longer checked.
  sed 's/reel\./real./g' seed/model.safetensors >"inputs/safetensors/$1-unchecked"
  {
    sed -E -e '0,/("crc32": )[0-9]+/s//\1<source>/' -e 's/("crc32": )[0-9]+/\1<target>/' seed/config.json
    for file in "inputs/safetensors/$1-unchecked" seed/{source,target}.tokenizer; do printf '<next>' && cat "$file"; done
  } >"inputs/folder/$1"
}
seed local --window 2 --reverse-source --decompose
seed words --arch dot --tgt-tokens word --vocab 8
seed transformer --arch transformer --heads 2 --layers 1 --positions relative
seed subwords --arch bahdanau --src-tokens subword --tgt-tokens subword

for mode in 00 02 04 10 18 20; do
  (printf %b "\\x$mode" && cat $pairs) >inputs/corpus/tsv-$mode
  (printf %b "\\x$mode" && gzip <$pairs) >inputs/corpus/gzip-$mode
  printf %b "\\x$mode" '\xEF\xBB\xBFsep=,\r\nTitle,\r\nen,de\r\n"a, ""b""\r\nc",d\r\n' >inputs/corpus/csv-$mode
  printf %b "\\x$mode" '{"id": 1, "translation": {"en": "a", "de": "b"}}\n{"en": null, "de": "c"}' >inputs/corpus/json-$mode
  printf %b "\\x$mode" '# a\n\tsource\ttarget\n0\t"a\nb"\tc\n1\td\te\n' >inputs/corpus/ids-$mode
done

for name in "$@"; do
  "bin/fuzz-$name" -max_total_time="$seconds" -timeout=20 -print_funcs=0 -artifact_prefix="$PWD/$name-" "inputs/$name"
done
