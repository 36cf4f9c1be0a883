#!/bin/sh
# One more leg of the included `pretrained` weights, on the lines that render.sh beside this file has written to MIX.
# START is the weights so far, or scratch. Repeat the command to continue.
# Give each leg a SEED of its own, or it takes the lines of the leg before in the same order.
# With CROPS, a fifth of the lines are those that the detector has cut, as they should be in the last leg,
# and the result is averaged with START.
# Usage: [SEED=0] [CROPS=MIX-crops] benchmarks/pretrained/pretrained.sh START MIX MINUTES
set -eu
here=$(dirname "$0") start=$1 mix=$2 minutes=$3 seed=${SEED:-0}

if [ "${CROPS:-}" ]; then
    set -- finetune --real "$CROPS" $(printf -- '--synthetic %s ' "$mix"/*) --synthetic-share 0.8
else
    set -- pretrain $(printf -- '--data %s ' "$mix"/*)
fi
trainer "$@" --from "$start" --minutes "$minutes" --batch-lines 48 --learning-rate 0.0025 --augment standard \
    --validations 3 --seed "$seed" --out "runs/pretrained-$seed"
python "$here/publish.py" "runs/pretrained-$seed" pretrained.safetensors --mix "$mix" ${CROPS:+--crops "$CROPS" --towards "$start"}
