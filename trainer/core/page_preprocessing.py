"""The one way from a picture of a page to a page network's input."""

from typing import NamedTuple

import cv2
import numpy as np

from synthgen.documents import Points
from trainer.core.page_measures import Floats, darkness_of, survey, warp, without_surroundings
from trainer.core.preprocessing import MIN_CONTRAST, Pixels, middle_of, weight_of

# What these come to in the lines that line models see, in line heights.
_BAND, _STRIDE = 0.3, 0.2
_MARGIN = 0.4
_MOST_PIXELS = 6_000_000


class Prepared(NamedTuple):
    ink: Pixels
    """Ink (255) on paper (0)."""
    from_page: Points
    """The affine map from the picture's (x, y, 1)."""


def prepare(grey: Pixels, height: int, variation: Points | None = None) -> Prepared | None:
    """Level the page, cut it down to its writing, and size that like lines of `height`. None if it is blank."""
    grey = without_surroundings(grey)
    if not (seen := survey(grey)):
        return None
    down = _BAND * height / seen.band
    across = down * float(np.clip(_STRIDE * height / seen.stride / down, 0.4, 2.5)) ** 0.85
    matrix = seen.turn * [across, down]
    matrix *= min(_MOST_PIXELS / np.ptp(seen.corners @ matrix, axis=0).prod(), 1) ** 0.5
    margins = np.array([[0, -1], [0, -1], [0, 1], [0, 1]]) * (_MARGIN * height / down) @ seen.turn.T
    level, affine = warp(grey, matrix if variation is None else matrix @ variation, seen.corners + margins)
    darkness = darkness_of(level, height // 2, height // 2)
    counts = cv2.calcHist([darkness], [0], None, [256], [0, 256]).cumsum()
    paper, darkest = np.searchsorted(counts, np.array([0.5, 0.9995]) * darkness.size)
    inked = counts[(2 * paper + darkest) // 3]
    ink = np.searchsorted(counts, inked + 0.85 * (darkness.size - inked))
    table = np.clip((np.arange(256) - paper) * 255 / max(ink - paper, MIN_CONTRAST), 0, 255)
    return Prepared(np.asarray(cv2.LUT(darkness, table.astype(np.uint8)), np.uint8), affine)


def guide_of(ink: Pixels, polygon: Points, height: int) -> tuple[Floats, int, int]:
    """The row that a line runs along in each column of the page, and the columns where it starts and stops."""
    limits = np.array(ink.shape[::-1])
    left, top = corner = np.clip(polygon.min(0), 0, limits - 1).astype(int)
    right, bottom = np.clip(polygon.max(0), corner + 1, limits).astype(int)
    inside = np.zeros((bottom - top, right - left), np.uint8)
    cv2.fillPoly(inside, [(polygon - corner).round().astype(np.int32)], 1)
    middle = top + middle_of(weight_of(ink[top:bottom, left:right] * inside), height)
    return np.pad(middle, (left, ink.shape[1] - right), "edge").astype(np.float32), int(left), int(right)
