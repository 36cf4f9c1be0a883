#!/bin/sh
# Render the five sets that the included weights learn from. trainer/weights/README.md says what the folders hold.
# Usage: benchmarks/pretrained/render.sh FONTS TEXT OUT THOUSANDS_OF_LINES [options of `synthgen render`]
set -eu
here=$(dirname "$0") fonts=$1 text=$2 out=$3 thousands=$4
shift 4
alphabet="abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,;:!?'\"-()[]/&%+=*#@\$£€°«»¿¡"
alphabet="${alphabet}àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿœßÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜŒąćęłńśźżĄĆĘŁŃŚŹŻ"
prose="en.txt:20 eng.txt:30 fr.jsonl:8 fra.txt:15 de.txt:1 deu.txt:9 spa.txt:4 ita.txt:4 por.txt:3 pl.txt:6"
awk 'BEGIN { for (n = 0; n < 200000; n++) printf "%d%s", 10 ^ (rand() * 6), n % 20 ? " " : "\n\n" }' > "$out.numbers.txt"

seed=0
for part in modern:50 old:28 words:11 fields:6 print:5; do
    name=${part%:*} seed=$((seed + 1))
    corpora=$(for each in $prose; do echo "--corpus $text/$each"; done)
    case $name in
        old | words) hands="--fonts $fonts/pen --fonts $fonts/old" ;;
        print) hands="--fonts $fonts/print" ;;
        *) hands="--fonts $fonts/pen" ;;
    esac
    [ $name = fields ] && corpora="--corpus $out.numbers.txt"
    synthgen render --out "$out/$name" --lines $((thousands * 10 * ${part#*:})) --seed $seed \
        --recipe "$here/$name.toml" --alphabet "$alphabet" $hands $corpora "$@"
done
