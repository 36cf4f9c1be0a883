"""How often words are right, by their confidence.

python benchmarks/calibration.py MODEL iam|PATH...
"""

import sys
from pathlib import Path

import numpy as np

import trainer
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real
from trainer.decoding.calibration import right_words

BANDS = (0.05, 0.15), (0.4, 0.6), (0.85, 0.95), (0.95, 1.01)

model = trainer.load(sys.argv[1])
for name in sys.argv[2:]:
    lines = list(each_line(open_real(name).split("val" if name == "iam" else "all")))
    read = model.transcribe(line.grey() for line in lines)
    right = np.concatenate([right_words(each, line.text) for each, line in zip(read, lines, strict=True)])
    given = np.array([word.confidence for each in read for word in each.words])
    bands = [right[(low <= given) & (given < high)] for low, high in BANDS]
    print("|", Path(name).name, "|", " | ".join(f"{each.mean():.0%} of {len(each):,}" for each in bands), "|")
