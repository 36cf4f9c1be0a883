#!/bin/sh
# One leg of the included `general` weights, from `pretrained` or from the leg before.
# The result is averaged with the included `pretrained`, so START must descend from that.
# trainer/weights/README.md lists the collections.
# MIX is what render.sh beside this file writes. Repeat the command to continue.
# Give each leg a SEED of its own, or it takes the lines of the leg before in the same order.
# Usage: [SEED=0] [RATE=0.002] benchmarks/pretrained/general.sh START MIX MINUTES COLLECTION...
set -eu
here=$(dirname "$0") start=$1 mix=$2 minutes=$3 seed=${SEED:-0}
shift 3

for collection; do shift; set -- "$@" --real "$collection"; done
trainer finetune --from "$start" "$@" --marks "$here/marks.toml" $(printf -- '--synthetic %s ' "$mix"/*) \
    --synthetic-share 0.4 --minutes "$minutes" --batch-lines 32 --learning-rate "${RATE:-0.002}" \
    --validations 1 --seed "$seed" --out "runs/general-$seed"
python "$here/publish.py" "runs/general-$seed" general.safetensors --from "$start" --towards pretrained --share 0.35 "$@"
