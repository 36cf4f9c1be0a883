#!/bin/sh
# EASTER on IAM in 1.5 core-hours.
# Usage: benchmarks/easter.sh FONTS TEXT. IAM is found as trainer finds it. Repeat the command to continue.
. "$(dirname "$0")/one_core.sh"

leg easter-pretrain pretrain --model easter-3x3 --fonts "$fonts" --corpus "$text" --minutes 50
leg easter finetune --real iam --from runs/easter-pretrain --minutes 40
score easter lm greedy
