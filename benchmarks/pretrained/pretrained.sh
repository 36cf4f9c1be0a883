#!/bin/sh
# One more leg of the included `pretrained` weights, on the lines that render.sh beside this file has written to MIX.
# START is the weights so far, or scratch. Repeat the command to continue.
# Usage: benchmarks/pretrained/pretrained.sh START MIX MINUTES
set -eu
here=$(dirname "$0") start=$1 mix=$2 minutes=$3
shift 3

for part in "$mix"/*; do set -- "$@" --data "$part"; done
trainer pretrain --from "$start" "$@" --minutes "$minutes" --batch-lines 32 --learning-rate 0.003 --augment standard \
    --validations 3 --out runs/pretrained
python "$here/publish.py" runs/pretrained pretrained.safetensors --mix "$mix"
