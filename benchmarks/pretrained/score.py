"""Print the CER of models on folders of real handwriting, with the default decoder and without a language model.

python score.py MODEL... --on iam hands/stanford hands/amounts ...
"""

import argparse
import re
from pathlib import Path

from rapidfuzz.distance import Levenshtein

import trainer
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("models", nargs="+")
parser.add_argument("--on", nargs="+", required=True)
options = parser.parse_args()
models = [trainer.load(name) for name in options.models]
for name in options.on:
    lines = list(each_line(open_real(name).split("val" if name == "iam" else "all")))
    pictures, truths = [line.grey() for line in lines], [line.text for line in lines]
    # Amounts are labelled with their digits alone.
    ignored = re.compile(r"\D" if "".join(truths).isdigit() else "$^")
    cells = []
    for model in models:
        for decoder in (None, "greedy"):
            readings = [ignored.sub("", text) for text in model.read(pictures, decoder)]
            errors = sum(map(Levenshtein.distance, readings, truths))
            cells.append(f"{100 * errors / sum(map(len, truths)):.1f}")
    print("|", Path(name).name, "|", " | ".join(cells), "|", flush=True)
