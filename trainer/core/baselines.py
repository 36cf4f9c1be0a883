"""Outlines for lines that a file gives by their baselines alone."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen.documents import Points
from trainer.core.preprocessing import Pixels
from trainer.core.strokes import strokes_in

_BLANK_ROW = 0.02  # of the strokes in the fullest row
_MARGIN = 0.1  # of the writing's height


def outline_of(baseline: Points, others: Sequence[Points], grey: Pixels) -> Points:
    """A band along the baseline, as far up and down as its ink goes before the next line's begins."""
    run = baseline[-1] - baseline[0]
    if (length := float(np.hypot(*run))) < 3:
        return baseline[:0]
    turn = np.array([run, [-run[1], run[0]]]) / length
    level = baseline @ turn.T
    level = level[level[:, 0].argsort()]
    gaps = [gap for other in others if abs(gap := _gap(level, other @ turn.T)) > 4]
    most = min(max(length / 4, max(grey.shape) / 25), min(map(abs, gaps), default=np.inf) * 1.5)
    up, down = (
        max(round(min([most, *(side * gap for gap in gaps if side * gap > 0)])), 4) for side in (-1, 1)
    )

    xs = np.linspace(level[0, 0], level[-1, 0], min(round(length), 4000))
    ys = np.interp(xs, *level.T) + np.arange(-up, down)[:, None]
    from_x, from_y = ((xs * turn[0, axis] + ys * turn[1, axis]).astype(np.float32) for axis in (0, 1))
    strip = cv2.remap(grey, from_x, from_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    profile = strokes_in(np.asarray(strip, np.uint8), up // 2 + 3).sum(1)
    middle = up // 2 + int(profile[up // 2 : up + down // 4].argmax())
    top, bottom = middle - _reach(profile[middle::-1]), middle + _reach(profile[middle:])
    margin = _MARGIN * (bottom - top) + 2
    level[[0, -1], 0] += [-margin, margin]
    upper, lower = (level + np.array([0, row - up]) for row in (top - margin, bottom + margin))
    return np.asarray(np.vstack([upper, lower[::-1]]) @ turn)


def _gap(level: Points, other: Points) -> float:
    """How far another baseline runs below this one. 0 if they are side by side."""
    other = other[other[:, 0].argsort()]
    left, right = max(level[0, 0], other[0, 0]), min(level[-1, 0], other[-1, 0])
    middle = (left + right) / 2
    return float(np.interp(middle, *other.T) - np.interp(middle, *level.T)) if left < right else 0


def _reach(profile: NDArray[np.integer]) -> int:
    """From the fullest row to the first blank one, or else to the emptiest."""
    return int(np.maximum(profile, _BLANK_ROW * profile[0]).argmin())
