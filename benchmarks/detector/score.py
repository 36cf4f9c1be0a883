"""Score line detectors on folders of pages with PAGE or ALTO files, and on synthetic columns and tables.

python score.py DETECTOR... --on stanford/ peraire/ ... [--kraken BIN]

With `--kraken`, it also times kraken's segmenter on one page of each folder, less the time that it takes to start.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import torch

import synthgen
import trainer
from synthgen.documents import lines_of, read_grey
from trainer.data.lines import each_line
from trainer.data.sources.drawn_pages import open_drawn
from trainer.evaluation.found_lines import LinesFound, compare


def kraken_seconds(program: str, scans: list[Path]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as folder:
        pairs = [part for number, scan in enumerate(scans) for part in ("-i", scan, f"{folder}/{number}.xml")]
        command = [program, "-x", *pairs, "segment", "-bl"]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def synthetic(detector: trainer.Detector, layout: str) -> LinesFound:
    shares = dict.fromkeys(("paragraph", "letter", "manuscript", "double"), 0) | {layout: 1}
    pages = synthgen.SyntheticPages(
        recipe=synthgen.Recipe().updated({"colour": False, "page": shares}), length=30, seed=99
    )
    return sum(
        (compare(lines_of(page["regions"]), lines_of(detector.find(page["image"]))) for page in pages),
        LinesFound(),
    )


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("detectors", nargs="*")
parser.add_argument("--on", nargs="+", type=Path, required=True)
parser.add_argument("--kraken")
options = parser.parse_args()
torch.set_num_threads(1)
cv2.setNumThreads(0)
for name in options.detectors:
    for folder in options.on:
        print(name, folder.name, trainer.evaluate_detector(name, folder, split="all"), flush=True)
    for layout in ("columns", "table"):
        print(name, layout, synthetic(trainer.load_detector(name), layout), flush=True)
if options.kraken:
    scans = [
        next(each_line(open_drawn(folder).split("all"))).image for folder in (options.on[0], *options.on)
    ]
    detector = trainer.load_detector()
    detector.find(read_grey(scans[0], ""))
    started = time.process_time()
    for scan in scans[1:]:
        detector.find(read_grey(scan, ""))
    ours = (time.process_time() - started) / len(scans[1:])
    theirs = (kraken_seconds(options.kraken, scans) - kraken_seconds(options.kraken, scans[:1])) / len(
        scans[1:]
    )
    print(
        f"CPU-seconds a page: {ours:.2f}, and {theirs:.1f} for kraken, which is {theirs / ours:.0f} times as long."
    )
