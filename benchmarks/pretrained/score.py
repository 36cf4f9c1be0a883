"""Print the CER of models on real handwriting, and how many lines they read in a CPU-second.

    python score.py MODEL... --on iam hands/stanford hands/amounts ... [--most LINES]

Our models are given with the default decoder, and in brackets with `greedy`. The MODEL `rapidocr` is the recogniser
that comes with that package, which must be installed.
"""

import argparse
import re
import time
from pathlib import Path

import cv2
from rapidfuzz.distance import Levenshtein

import trainer
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real


class Peer:
    def __init__(self) -> None:
        from rapidocr import RapidOCR

        self._engine = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1})

    def read(self, pictures: list) -> list[str]:
        coloured = (cv2.cvtColor(each, cv2.COLOR_GRAY2BGR) for each in pictures)
        return ["".join(self._engine(each, use_det=False, use_cls=False).txts or ()) for each in coloured]


def cer(readings: list[str], truths: list[str]) -> str:
    # Amounts are labelled with their digits alone.
    ignored = re.compile(r"\D" if "".join(truths).isdigit() else "$^")
    errors = sum(map(Levenshtein.distance, (ignored.sub("", text.strip()) for text in readings), truths))
    return f"{100 * errors / sum(map(len, truths)):.1f}"


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("models", nargs="+")
parser.add_argument("--on", nargs="+", required=True)
parser.add_argument("--most", type=int)
options = parser.parse_args()
models = [Peer() if name == "rapidocr" else trainer.load(name) for name in options.models]
seconds, count = [0.0] * len(models), 0
for name in options.on:
    lines = list(each_line(open_real(name).split("val" if name == "iam" else "all")))[: options.most]
    truths, cells, count = [line.text for line in lines], [], count + len(lines)
    for number, model in enumerate(models):
        model.read([lines[0].grey()])  # loading is not timed
        began = time.process_time()
        cell = cer(model.read(pictures := [line.grey() for line in lines]), truths)
        seconds[number] += time.process_time() - began
        cells.append(
            cell if isinstance(model, Peer) else f"{cell} ({cer(model.read(pictures, 'greedy'), truths)})"
        )
    print("|", Path(name).name, "|", " | ".join(cells), "|", flush=True)
print("| Lines a CPU-second |", " | ".join(f"{count / each:.0f}" for each in seconds), "|")
