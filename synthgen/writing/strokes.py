"""Following a pen's path with ink. The result says how much of each pixel is covered, from 0 to 1."""

import numpy as np

from synthgen.core.randomness import Floats, compiled
from synthgen.fonts.outlines import LAST, RADIUS, X, Y

F = np.float32
LANES = 8


@compiled
def draw_strokes(points: Floats, height: int, width: int) -> Floats:
    """A round pen, moved along the middles of strokes."""
    cells = np.zeros(height * width + LANES, np.float32)
    for i in range(len(points) - 1):
        if points[i, LAST]:
            continue
        x0, y0, radius = points[i, X], points[i, Y], _as_drawn(points[i, RADIUS])
        dx, dy = points[i + 1, X] - x0, points[i + 1, Y] - y0
        inverse = F(1) / (dx * dx + dy * dy + F(1e-6))
        growth = _as_drawn(points[i + 1, RADIUS]) - radius
        reach = max(radius + max(growth, F(0)), F(0))
        left, right = max(int(x0 + min(dx, F(0)) - reach), 0), min(int(x0 + max(dx, F(0)) + reach) + 1, width)
        top = max(int(y0 + min(dy, F(0)) - reach), 0)
        bottom = min(int(y0 + max(dy, F(0)) + reach) + 1, height)
        # Whole vectors leave the compiler no slow remainder; lanes past the stroke change nothing.
        lanes, first_x = np.uint64((max(right - left, 0) + LANES - 1) // LANES * LANES), F(left) + F(0.5) - x0
        for row in range(top, bottom):
            start, py = np.uint64(row * width + left), F(row) + F(0.5) - y0
            for lane in range(lanes):
                px, cell = first_x + F(np.int32(lane)), start + np.uint64(lane)
                along = min(max((px * dx + py * dy) * inverse, F(0)), F(1))
                distance = np.sqrt((px - along * dx) ** 2 + (py - along * dy) ** 2)
                cells[cell] = max(cells[cell], min(radius + growth * along + F(0.5) - distance, F(1)))
    return cells[: height * width].reshape(height, width)


@compiled
def _as_drawn(radius: np.float32) -> np.float32:
    """A stroke that is thinner than a pixel comes out paler, down to nothing."""
    return min(radius, F(2) * radius - F(0.5))
