"""Putting a combining mark on its own letter, where a font has no anchor for the pair."""

import numpy as np

from synthgen.core.randomness import Floats, Ints, compiled
from synthgen.fonts.outlines import RADIUS, X, Y

_OVERHANG, _CLEARANCE = 0.05, 0.15  # x-heights


@compiled
def is_accent(code: int) -> bool:
    """Whether it is a mark whose place is above or below its letter, not beside it or across two."""
    if 0x300 <= code <= 0x36F:
        return code not in (0x315, 0x31A, 0x31B, 0x358) and not 0x35C <= code <= 0x362
    hebrew = 0x5B0 <= code <= 0x5BD and code not in (0x5B9, 0x5BA)
    arabic = 0x64B <= code <= 0x65F or code == 0x670
    thai_or_lao = 0xE00 <= code <= 0xEFF and (
        code & 0x7F == 0x31 or 0x34 <= code & 0x7F <= 0x3C or 0x47 <= code & 0x7F <= 0x4E
    )
    return hebrew or arabic or thai_or_lao or 0x483 <= code <= 0x487 or 0x1DC0 <= code <= 0x1DCC


@compiled
def centre_accents(points: Floats, starts: np.ndarray, advances: Ints, slant: float) -> None:
    """Move each mark that misses its letter. Glyph `i` of the cluster has the points `starts[i]:starts[i + 1]`."""
    letter = np.argmax(advances > 0)
    left, right, bottom, top = _extent(points[starts[letter] : starts[letter + 1]], slant)
    for glyph in range(len(advances)):
        mark = points[starts[glyph] : starts[glyph + 1]]
        first, last, low, high = _extent(mark, slant)
        above, below = low > 0.6, high < 0.15
        if glyph == letter or not len(mark) or left > right or not (above or below):
            continue
        across = lift = 0.0
        if not left - _OVERHANG <= (first + last) / 2 <= right + _OVERHANG:
            lift = max(top + _CLEARANCE - low, 0.0) if above else min(bottom - _CLEARANCE - high, 0.0)
            across = (left + right - first - last) / 2 + slant * lift
        for i in range(len(mark)):
            mark[i, X] += across
            mark[i, Y] += lift
        bottom, top = min(bottom, low + lift), max(top, high + lift)


@compiled
def _extent(points: Floats, slant: float) -> tuple[float, float, float, float]:
    """Left, right, bottom and top, with the font's slant taken out."""
    left = bottom = 1e9
    right = top = -1e9
    for i in range(len(points)):
        x, y, radius = points[i, X] - slant * points[i, Y], points[i, Y], points[i, RADIUS]
        left, right = min(left, x - radius), max(right, x + radius)
        bottom, top = min(bottom, y - radius), max(top, y + radius)
    return left, right, bottom, top
