#!/bin/sh
# The light Transformer for one core-hour, with synthetic pretraining and without.
# Usage: benchmarks/pretraining_gain.sh FONTS TEXT. IAM is found as trainer finds it. Repeat the command to continue.
. "$(dirname "$0")/one_core.sh"

leg light-pretrain-1 pretrain --model light-transformer --fonts "$fonts" --corpus "$text" --minutes 35
leg with-pretraining finetune --real iam --from runs/light-pretrain-1 --minutes 25
leg without-pretraining finetune --real iam --from scratch --model light-transformer --minutes 60
score with-pretraining joint greedy
score without-pretraining joint greedy
