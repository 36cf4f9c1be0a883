"""Telling a picture of one line from a page, which a line model would read as confident nonsense."""

import cv2
import numpy as np
from numpy.typing import NDArray

from trainer.data.images import Pixels

_SURELY_A_LINE = 12  # width over height
_ROWS, _STRIP = 192, 160  # pixels at which the picture is looked at


def is_page(grey: Pixels) -> bool:
    """Whether writing lies in several bands, or fills so little of the height that it cannot be read."""
    height, width = grey.shape
    if width > _SURELY_A_LINE * height:
        return False
    scale = min(_ROWS * (4 if height > width / 2 else 1) / height, 1)
    small = cv2.resize(
        grey, (max(round(width * scale), 2), round(height * scale)), interpolation=cv2.INTER_AREA
    )
    # Changes from left to right show strokes, and leave out ruling and shadows.
    changes = np.abs(np.diff(small.astype(np.int16), axis=1))
    strokes = changes > max(0.3 * np.quantile(changes, 0.999), 10)
    strips = np.array_split(strokes, max(strokes.shape[1] // _STRIP, 1), axis=1)
    profiles = [strip.sum(1).astype(np.float32) for strip in strips]
    votes = [_shows_page(profile) for profile in profiles]
    amounts = np.array([profile.sum() for profile in profiles])
    return bool(amounts[votes].sum() > amounts.sum() / 2)


def _shows_page(profile: NDArray[np.float32]) -> bool:
    smooth = cv2.blur(profile[:, None], (1, len(profile) // 100 * 2 + 3))[:, 0]
    smooth -= np.quantile(smooth, 0.05)
    if smooth.max() < 6:  # too few strokes to tell: a lone letter has bands too
        return False
    edges = np.flatnonzero(np.diff(smooth > 0.25 * smooth.max(), prepend=False, append=False)).reshape(-1, 2)
    masses = np.array([smooth[start:stop].sum() for start, stop in edges])
    bands = edges[masses > 0.35 * masses.max()]
    whole = [(start, stop) for start, stop in bands if start > 0 and stop < len(profile)]
    return len(bands) > 2 or len(whole) > 1 or 12 * np.ptp(bands) < len(profile)
