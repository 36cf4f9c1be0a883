"""What `trainer adapt` gains without labels.

    python benchmarks/adapting.py MODEL SET... [--minutes 8]

A SET is `iam` (its validation lines) or a folder with PAGE or ALTO files. The model adapts to the lines of three pages
in four, as bare pictures. The CER is given before and after, on those and on the other pages.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import cv2

import trainer
from trainer.data.lines import ListedLines, Sample, each_line
from trainer.data.sources.real import open_real
from trainer.evaluation.scoring import score_on


def divided(name: str) -> tuple[list[Sample], list[Sample]]:
    """The lines of three pages in four, and those of the others."""
    lines = list(each_line(open_real(name).split("val" if name == "iam" else "all")))
    others = set(sorted({line.page for line in lines})[1::4])
    return [each for each in lines if each.page not in others], [
        each for each in lines if each.page in others
    ]


def write_lines(lines: list[Sample], folder: Path, labelled: bool = False) -> Path:
    folder.mkdir(parents=True)
    for number, line in enumerate(lines):
        cv2.imwrite(str(folder / f"{number}.png"), line.grey())
        if labelled:
            (folder / f"{number}.gt.txt").write_text(line.text, "utf-8")
    return folder


def cer(model: str | Path, lines: list[Sample]) -> float:
    return score_on(trainer.load(model), ListedLines(lines)).cer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings = trainer.Training(minutes=options.minutes, steps=options.steps)
    for name in options.sets:
        with tempfile.TemporaryDirectory() as work:
            parts, began = divided(name), time.monotonic()
            lines = write_lines(parts[0], Path(work, "lines"))
            result = trainer.adapt(options.model, lines, Path(work, "run"), settings=settings)
            minutes = (time.monotonic() - began) / 60
            cells = [f"{cer(model, part):.1f}" for part in parts for model in (options.model, result.model)]
            print(
                "|", Path(name).name, "|", " | ".join(cells), f"| {minutes:.1f} |", result.drift, flush=True
            )


if __name__ == "__main__":
    main()
