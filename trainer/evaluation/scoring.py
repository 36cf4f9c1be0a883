"""Reading labelled lines or pages with a recogniser, and scoring each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.documents import natural_order, text_of
from trainer.core.cores import side_by_side
from trainer.data.lines import LineSource, ListedLines, Sample, each_line, each_page
from trainer.decoding.calibration import Calibration, right_words
from trainer.decoding.ngrams import Array
from trainer.evaluation.metrics import Score
from trainer.evaluation.page_metrics import score_page
from trainer.inference.recogniser import LineRecogniser, Recogniser, chunks

_FEWEST_TO_CALIBRATE = 20
Judged = tuple[Sample, str, Score]
"""A line or page, what was read in it, and its score."""


def judge_lines(recogniser: Recogniser, source: LineSource, decoder: str | None = None) -> Iterator[Judged]:
    lines: Iterable[Sample] = each_line(source)
    if recogniser.rescorer and isinstance(source, ListedLines):  # it reads each line after the one before
        lines = sorted(lines, key=lambda line: natural_order(Path(line.place or line.name)))
    for chunk in chunks(lines):
        pictures = side_by_side(lambda line: line.grey(), chunk)
        for line, text in zip(chunk, recogniser.read(pictures, decoder), strict=True):
            (score := Score()).add(line.text, text)
            yield line, text, score


def judge_pages(recogniser: Recogniser, source: LineSource, decoder: str | None = None) -> Iterator[Judged]:
    for page in each_page(source):
        found = recogniser.read_page(page.grey(), decoder)
        yield page, text_of(found.regions), score_page(page.regions, found.regions, found.confidences)


JUDGES = {"lines": judge_lines, "pages": judge_pages}


def score_on(recogniser: Recogniser, source: LineSource, decoder: str | None = None) -> Score:
    """The total over a source of the unit that the recogniser learns from."""
    judged = JUDGES[recogniser.architecture.unit](recogniser, source, decoder)
    return sum((score for _, _, score in judged), Score())


def calibrated_on(recogniser: Recogniser, source: LineSource) -> tuple[Recogniser, Score]:
    """A copy whose word confidences hold on these lines, and its score there. Too few leave it as it is."""
    if not isinstance(recogniser, LineRecogniser) or len(source) < _FEWEST_TO_CALIBRATE:
        return recogniser, score_on(recogniser, source)
    raw, signs, right = replace(recogniser, calibration=Calibration()), list[Array](), list[Array]()
    score = Score()
    for chunk in chunks(each_line(source)):
        read = raw.transcribe(side_by_side(lambda line: line.grey(), chunk))
        signs += raw.signs(read)
        for line, transcript in zip(chunk, read, strict=True):
            right.append(right_words(transcript, line.text))
            score.add(line.text, transcript.text)
    calibration = recogniser.calibration.refitted(*map(np.concatenate, (signs, right)))
    return replace(recogniser, calibration=calibration), score
