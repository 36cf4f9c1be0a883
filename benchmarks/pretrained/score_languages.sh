#!/bin/sh
# Score models on synthetic lines of five languages, in the training fonts but with text that they have not learned.
# FONTS and TEXT are as for render.sh beside this file.
# Usage: benchmarks/pretrained/score_languages.sh FONTS TEXT MODEL...
set -eu
here=$(dirname "$0") fonts=$1 text=$2
shift 2

for language in cs hu ro tr sv; do
    synthgen render --out "held-out/$language" --lines 200 --validation 0 --seed 77 --recipe "$here/modern.toml" \
        --fonts "$fonts/pen" --corpus "$text/held-out-$language.txt"
done
python "$here/score.py" "$@" --on held-out/*
