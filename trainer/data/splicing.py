"""New labelled lines from the words of a few real ones, so that a model learns the letters and not the lines."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen.core.bidi import has_right_to_left
from trainer.core.preprocessing import Pixels
from trainer.data.lines import Line

_WORDS_A_LINE, _GAP = (3, 9), (0.15, 0.55)  # the gap is in heights
_INKED = 100


class CutWord(NamedTuple):
    text: str
    ink: Pixels


def cut_words(text: str, ink: Pixels, places: Sequence[int]) -> list[CutWord]:
    """`places` are the columns of the characters of `text` in a preprocessed line. Words that touch stay together."""
    if has_right_to_left(text):
        return []
    height, words, start = len(ink), [], 0
    rest = ink.copy()
    for index in [*(index for index, each in enumerate(text) if each == " "), len(text)]:
        edge = (
            np.full(height, ink.shape[1])
            if index == len(text)
            else _seam(ink, places[index - 1], places[index + 1])
        )
        if edge is None:
            continue
        inside = np.arange(ink.shape[1]) < edge[:, None]
        word, rest = rest * inside, rest * ~inside
        if len(columns := np.flatnonzero((word > _INKED).any(0))):
            words.append(CutWord(text[start:index], word[:, max(columns[0] - 1, 0) : columns[-1] + 2]))
        start = index + 1
    return words


def _seam(ink: Pixels, left: int, right: int) -> NDArray[np.int64] | None:
    """For each row, the column of a straight and perhaps slanted cut that meets next to no ink."""
    rows = np.arange(len(ink))
    slants, middles = np.linspace(-0.3, 1, 9), np.arange(left, max(right, left + 1))
    cuts = middles[:, None, None] + slants[:, None] * (len(ink) / 2 - rows)
    cuts = cuts.round().astype(np.int64).clip(0, ink.shape[1] - 1).reshape(-1, len(ink))
    met = cv2.blur(ink, (3, 1))[rows, cuts].sum(1) / 255
    off_centre = np.abs(cuts[:, len(ink) // 2] - (left + right) / 2) / len(ink)
    best = np.argmin(met + off_centre)
    return cuts[best] if met[best] < len(ink) / 16 else None


def spliced_lines(words: Sequence[CutWord], count: int, seed: int) -> list[Line]:
    random, lines = np.random.default_rng(seed), []
    for number in range(count if words else 0):
        chosen = [words[index] for index in random.integers(len(words), size=random.integers(*_WORDS_A_LINE))]
        height = len(chosen[0].ink)
        gaps = (np.zeros((height, round(height * random.uniform(*_GAP))), np.uint8) for _ in chosen)
        ink = np.hstack([*itertools.chain(*zip(gaps, (word.ink for word in chosen), strict=True))])
        picture = cv2.imencode(".png", ~np.pad(ink, ((0, 0), (0, height // 4))))[1].tobytes()
        lines.append(
            Line(f"spliced:{number}", picture, " ".join(word.text for word in chosen), ink.shape[1] / height)
        )
    return lines
