"""Cut synthetic pages into lines as `predict` would, so that a recogniser learns what the line detector gives it.

    python crops.py PAGES OUT

PAGES is a folder from `synthgen pages`. OUT gets a picture and a label for each line that was found whole,
in the folders train and val.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import trainer
from synthgen.documents import PageLine, lines_of
from trainer.core.cutting import Scan
from trainer.data.lines import each_line
from trainer.data.sources.drawn_pages import opened
from trainer.data.sources.synthetic import ShardLines
from trainer.evaluation.found_lines import pair_lines

VALIDATION_PAGES = 10  # the usual tenth would take minutes to score


def has_same_ends(drawn: PageLine, found: PageLine) -> bool:
    """To within a character. Otherwise the picture may lack some of the label, or hold more."""
    ends = drawn.baseline[[0, -1]]
    character = np.linalg.norm(ends[1] - ends[0]) / len(drawn.text)
    return bool((np.linalg.norm(found.baseline[[0, -1]] - ends, axis=1) < character).all())


pages, out = map(Path, sys.argv[1:])
detector, total, kept = trainer.load_detector(), 0, 0
for number, page in enumerate(each_line(ShardLines(pages))):
    grey, regions = opened(page)
    drawn, found, scan = lines_of(regions), lines_of(detector.find(grey)), Scan(grey)
    total += len(drawn)
    folder = out / ("val" if number < VALIDATION_PAGES else "train")
    folder.mkdir(parents=True, exist_ok=True)
    for own, other in pair_lines(drawn, found).items():
        if drawn[own].text and has_same_ends(drawn[own], found[other]) and (crop := scan.cut(found[other])):
            cv2.imwrite(folder / f"page{number}-{own}.png", crop.pixels)
            (folder / f"page{number}-{own}.gt.txt").write_text(drawn[own].text, "utf-8")
            kept += 1
print(f"Kept {kept:,} of {total:,} lines.")
