#!/bin/sh
# Train each size of Swift from nothing on MIX, for each number of minutes, and score it on real handwriting.
# Usage: benchmarks/pretrained/sizes.sh MIX "MINUTES..." SET...
set -eu
mix=$1 budgets=$2
shift 2

for minutes in $budgets; do
    for model in swift swift-deep; do
        trainer pretrain $(printf -- '--data %s ' "$mix"/*) --model $model --minutes "$minutes" --validations 1 \
            --out "runs/$model-$minutes"
    done
    python "$(dirname "$0")/score.py" "runs/swift-$minutes" "runs/swift-deep-$minutes" --on "$@" --most 200
done
