#!/bin/sh
# Render a mix of hands for all European languages in Latin script. The included weights learn from it.
# FONTS has the folders pen, old and print. TEXT is as for languages.py beside this file.
# With PAGES, it also writes the lines that the detector finds on so many pages to OUT-crops.
# Another SEED gives other lines.
# Usage: [SEED=0] [PAGES=500] benchmarks/pretrained/render.sh FONTS TEXT OUT THOUSANDS_OF_LINES [options of `synthgen render`]
set -eu
here=$(dirname "$0") fonts=$1 text=$2 out=$3 thousands=$4
shift 4
alphabet="abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,;:!?'\"-()[]/&%+=*#@\$£€°«»¿¡"
alphabet="${alphabet}àáâãäåāăąæçćčďđðèéêëēėęěğģìíîïīįıķĺļľłñńņňòóôõöøőœŕřśşšșßťțþùúûüūůűųýÿźżž"
alphabet="${alphabet}ÀÁÂÃÄÅĀĂĄÆÇĆČĎĐÈÉÊËĒĖĘĚĞĢÌÍÎÏĪĮİĶĹĻĽŁÑŃŅŇÒÓÔÕÖØŐŒŔŘŚŞŠȘŤȚÞÙÚÛÜŪŮŰŲÝŹŻŽċġħŵŷĊĠĦŴŶ"
prose="en.txt:15 novels-en.txt:27 fr.jsonl:6 novels-fr.txt:12 de.txt:1 novels-de.txt:6 pl.txt:3 novels-pl.txt:4"
prose="$prose novels-es.txt:3 novels-it.txt:3 novels-pt.txt:3 novels-nl.txt:3 novels-cs.txt:2 novels-hu.txt:2"
prose="$prose novels-ro.txt:2 novels-sv.txt:2 words.txt:6"
all_prose=$(for each in $prose; do echo "--corpus $text/$each"; done)
# A lone word has no context, so the network must know the spelling of each language.
even_prose="--corpus $text/words.txt:8 --corpus $text/pl.txt:2"
for each in en fr de pl es it pt nl cs hu ro sv; do even_prose="$even_prose --corpus $text/novels-$each.txt:2"; done

# In percent of the lines. Words and fields are short, so they take only about a quarter of the training time.
seed=$((10 * ${SEED:-0}))
for part in modern:15 old:17 words:40 fields:21 kurrent:4 print:3; do
    name=${part%:*} seed=$((seed + 1)) corpora=$all_prose
    case $name in
        old | words) hands="--fonts $fonts/pen --fonts $fonts/old" ;;
        print) hands="--fonts $fonts/print" ;;
        *) hands="--fonts $fonts/pen" ;;
    esac
    [ $name = words ] && corpora=$even_prose
    [ $name = kurrent ] && corpora="--corpus $text/novels-de.txt"
    synthgen render --out "$out/$name" --lines $((thousands * 10 * ${part#*:})) --seed $seed \
        --recipe "$here/$name.toml" --alphabet "$alphabet" $hands $corpora "$@"
done
if [ "${PAGES:-}" ]; then
    synthgen pages --out "$out-pages" --pages "$PAGES" --validation 0 --recipe "$here/../detector/old.toml" --height 48 \
        --seed "${SEED:-0}" --alphabet "$alphabet" --fonts "$fonts/pen" --fonts "$fonts/old" $all_prose "$@"
    python "$here/crops.py" "$out-pages" "$out-crops"
fi
