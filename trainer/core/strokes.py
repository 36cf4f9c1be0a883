"""Where a picture has upright pen strokes. Ruling, shadows and the grain of paper have none."""

import cv2
import numpy as np

from trainer.core.preprocessing import Pixels, dark_on_light, shrunk

_LINE_ROWS = 48
_FAINTEST, _CLEAR = 6, 45  # grey levels, after blurring


def strokes_in(grey: Pixels, widest: int) -> Pixels:
    """1 on what is darker than the paper to its left and right, and narrower than `widest`."""
    smooth = cv2.blur(grey, (3, 3))
    darkness = cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, np.ones((1, widest | 1), np.uint8))
    darker = cv2.calcHist([darkness], [0], None, [256], [0, 256]).cumsum() / darkness.size
    grain, ink = np.searchsorted(darker, [0.5, 0.995]).tolist()
    return np.asarray(darkness > min(max(_FAINTEST + 3 * grain, ink // 3), 60)).view(np.uint8)


def has_ink_for(grey: Pixels, label: str) -> bool:
    """False for blank paper, even with a speck on it. A dash has no upright strokes, so signs need only a mark."""
    if not (letters := sum(map(str.isalnum, label))):
        return int(np.ptp(grey)) > 2 * _FAINTEST
    # One row through the middle settles most lines, in a tenth of the time.
    row = grey[max(len(grey) // 2 - 1, 0) :][:3].mean(0)
    inked = np.abs(row - row.mean()) > _CLEAR
    if np.count_nonzero(inked[1:] > inked[:-1]) > letters / 2 + 2:
        return True
    small = dark_on_light(shrunk(grey, _LINE_ROWS))
    return bool(np.count_nonzero(strokes_in(small, len(small)).max(0)) > letters / 2)
