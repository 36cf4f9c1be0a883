#!/bin/sh
# The light Transformer on IAM in 5 core-hours. Each leg ends in a usable model.
# Usage: benchmarks/light_transformer.sh FONTS TEXT. IAM is found as trainer finds it. Repeat the command to continue.
. "$(dirname "$0")/one_core.sh"

leg light-pretrain-1 pretrain --model light-transformer --fonts "$fonts" --corpus "$text" --minutes 35
leg light-pretrain-2 pretrain --from runs/light-pretrain-1 --fonts "$fonts" --corpus "$text" --seed 1 --minutes 140
leg light finetune --real iam --from runs/light-pretrain-2 --minutes 125
score light joint lm attention greedy
