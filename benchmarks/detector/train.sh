#!/bin/sh
# Remake the included line detector. trainer/weights/README.md lists the collections.
# Usage: benchmarks/detector/train.sh FONTS TEXT COLLECTION... Repeat the command to continue.
here=$(dirname "$0")
. "$here/../one_core.sh"
shift 2

synthgen pages --pages 1200 --seed 1 --recipe "$here/old.toml" --fonts "$fonts" --corpus "$text" --out pages/old
synthgen pages --pages 600 --seed 2 --recipe "$here/modern.toml" --fonts "$fonts" --corpus "$text" --out pages/modern
for collection; do shift; set -- "$@" --real "$collection"; done
leg detector-1 pretrain --model detector --data pages/old --data pages/modern --minutes 12 --validations 1
leg detector-synthetic pretrain --from runs/detector-1 --data pages/old --data pages/modern --seed 1 --minutes 5 --validations 1
leg detector finetune --from runs/detector-synthetic "$@" \
    --synthetic pages/old --synthetic pages/modern --synthetic-share 0.35 --minutes 60 --validations 1
trainer export runs/detector --out detector.safetensors
