"""Telling a picture of one line from a page, which a line model would read as confident nonsense."""

import cv2
import numpy as np
from numpy.typing import NDArray

from trainer.core.preprocessing import Pixels, dark_on_light

_WIDEST_SHEET, _WIDEST_FEW_LINES, _SURELY_A_LINE = 2, 5, 14  # width over height
_MOST_PIXELS = 1_500_000
# In distances between neighbouring strokes, of which a line is some five to ten high.
_TALLEST_LINE, _STRIP = 30, 40
_FEWEST_STROKES = 6
_TALLEST_WORD, _LOWEST_FEW_LINES = 500, 150  # pixels


def is_page(grey: Pixels) -> bool:
    """Whether the writing is far too small for the picture's height, or lies in several bands.

    A long strip is taken for a line unseen, which is quick.
    """
    if grey.shape[1] > _SURELY_A_LINE * grey.shape[0]:
        return False
    if len(grey) > max(grey.shape[1] / _WIDEST_SHEET, _TALLEST_WORD):  # it may lie on its side
        return True
    if (scale := (_MOST_PIXELS / grey.size) ** 0.5) < 1:
        size = [max(round(side * scale), 1) for side in grey.shape[::-1]]
        grey = np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.uint8)
    grey = dark_on_light(grey)
    # Where a row enters a stroke. Ruling and shadows, which run along the rows, leave no such marks.
    darkness = cv2.morphologyEx(
        cv2.blur(grey, (3, 3)), cv2.MORPH_BLACKHAT, np.ones((1, len(grey) // 8 * 2 + 3), np.uint8)
    )
    ink = darkness > max(0.3 * np.quantile(darkness[::2, ::2], 0.995), 14)
    entries = _without_dashes(ink[:, 1:] & ~ink[:, :-1])
    rows, columns = np.nonzero(entries)
    distances = np.diff(columns)[np.diff(rows) == 0]
    if len(distances) < 10 * _FEWEST_STROKES:
        return False
    pitch = float(np.quantile(distances, 0.35))
    if len(grey) > _TALLEST_LINE * pitch:
        return True
    strips = np.array_split(entries, max(int(entries.shape[1] / (_STRIP * pitch)), 1), axis=1)
    profiles = [strip.sum(1).astype(np.float32) for strip in strips]
    banded = sum(profile.sum() for profile in profiles if _has_bands(profile, pitch))
    return bool(banded > len(rows) / 3)


def may_be_a_few_lines(grey: Pixels) -> bool:
    return len(grey) >= max(_LOWEST_FEW_LINES, grey.shape[1] / _WIDEST_FEW_LINES)


def _without_dashes(entries: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Clear the rows whose marks are evenly spaced: dotted ruling, and the uprights of squared paper."""
    rows, columns = np.nonzero(entries)
    even = np.bincount(rows[2:], np.abs(np.diff(columns, 2)) <= 1, len(entries))
    entries[even > np.maximum(0.6 * entries.sum(1), _FEWEST_STROKES)] = False
    return entries


def _has_bands(profile: NDArray[np.float32], pitch: float) -> bool:
    """Whether a valley parts two peaks. Neighbouring lines that only reach into the crop make no peak."""
    smooth = cv2.blur(profile[:, None], (1, int(pitch / 2) * 2 + 1))[:, 0]
    inner = smooth * ((np.arange(len(smooth)) > pitch) & (np.arange(len(smooth))[::-1] > pitch))
    peaks = np.minimum(np.maximum.accumulate(inner), np.maximum.accumulate(inner[::-1])[::-1])
    valleys = (smooth < 0.4 * peaks) & (peaks > max(0.5 * smooth.max(), _FEWEST_STROKES))
    return bool(valleys.any())
