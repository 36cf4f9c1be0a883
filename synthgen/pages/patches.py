"""One line's ink on its way to the page, and the outline that it gets there."""

import cv2
import numpy as np

from synthgen.core.randomness import Floats, Ints, compiled
from synthgen.fonts.outlines import NORMAL_X, NORMAL_Y, X, Y
from synthgen.paper.wear import ink_extent
from synthgen.writing.boxes import FAINTEST
from synthgen.writing.geometry import bounds, to_pixels

F = np.float32
Bounds = tuple[np.float32, np.float32, np.float32, np.float32]
"""Left, right, bottom and top, in x-heights with y upwards."""


@compiled
def move(
    points: Floats, baseline: Floats, left: float, squeeze: float, size: float, tilt: float, bow: float,
    across: float, down: float, skew: float,
) -> Bounds:  # fmt: skip
    """Take a line to its place on the turned page."""
    cos, sin = F(np.cos(skew)), F(np.sin(skew))
    for moved in (points[:, :2], baseline[:, :2]):
        for i in range(len(moved)):
            x = (moved[i, X] - F(left)) * F(squeeze)
            x, y = x + F(across), moved[i, Y] * F(size) + F(tilt) * x - F(down) + F(bow) * x * x
            moved[i, X], moved[i, Y] = cos * x - sin * y, sin * x + cos * y
    for i in range(len(points)):
        x, y = points[i, NORMAL_X], points[i, NORMAL_Y]
        points[i, NORMAL_X], points[i, NORMAL_Y] = cos * x - sin * y, sin * x + cos * y
    first, last, bottom, top = bounds(points, F(1))
    for i in range(len(baseline)):  # a lone dash, too, stands on its baseline
        bottom, top = min(bottom, baseline[i, Y]), max(top, baseline[i, Y])
    return first, last, bottom, top


@compiled
def to_patch(
    points: Floats, baseline: Floats, first: float, last: float, bottom: float, top: float,
    scale: float, thinnest: float, inked: float,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Into the pixels of the line's own patch. Returns the patch's corner, width and height."""
    x0, y0 = int(np.floor(first * scale)) - 2, int(np.floor(-top * scale)) - 2
    to_pixels(points, scale, F(-x0), F(-y0), thinnest, inked)
    for i in range(len(baseline)):
        baseline[i, X], baseline[i, Y] = baseline[i, X] * scale - x0, -baseline[i, Y] * scale - y0
    return x0, y0, int(np.ceil(last * scale)) + 2 - x0, int(np.ceil(-bottom * scale)) + 2 - y0


def paste_turned(page: Floats, ink: Floats, baseline: Floats, left: int, top: int) -> tuple[Ints, Ints]:
    """As `paste`, for a line in any direction. Its polygon is convex."""
    target = page[top : top + len(ink), left : left + ink.shape[1]]
    np.maximum(target, ink, out=target)
    feet = np.clip(np.round(baseline[[0, -1]]), 0, ink.shape[::-1]).astype(np.int32)
    near = cv2.findNonZero(cv2.dilate((ink > FAINTEST).view(np.uint8), np.ones((3, 3), np.uint8)))
    hull = cv2.convexHull(np.concatenate([near.reshape(-1, 2), feet])).reshape(-1, 2)
    corner = np.array([left, top], np.int32)
    return np.asarray(hull + corner, np.int32), feet + corner


@compiled
def paste(
    page: Floats, ink: Floats, baseline: Floats, left: int, top: int, x_height: float
) -> tuple[Ints, Ints]:
    """Add a patch to the page. Returns a polygon around its ink and the band of small letters, and its baseline."""
    height, width = ink.shape
    highest, lowest = ink_extent(ink, FAINTEST)
    for row in range(height):
        source, target = ink[row], page[top + row, left : left + width]
        for x in range(width):
            target[x] = max(target[x], source[x])
    steps = max(int(width / (1.5 * x_height)), 1)
    polygon, feet = np.empty((2 * steps + 2, 2), np.int32), np.empty((steps + 1, 2), np.int32)
    near = 0
    for step in range(steps + 1):
        x = step * width // steps
        while near + 1 < len(baseline) and baseline[near, X] + baseline[near + 1, X] < 2 * x:
            near += 1
        # A corner clears the ink as far as both of its neighbours, so the edges between corners do too.
        start, stop = max(step - 1, 0) * width // steps, min(step + 1, steps) * width // steps
        foot = round(baseline[near, Y])
        polygon[step, 1] = top + max(min(highest[start:stop].min() - 1, foot - int(x_height)), 0)
        polygon[-1 - step, 1] = top + min(max(lowest[start:stop].max(), foot) + 1, height)
        polygon[step, 0] = polygon[-1 - step, 0] = feet[step, 0] = left + x
        feet[step, 1] = top + foot
    return polygon, feet[np.linspace(0, steps, steps // 4 + 2).astype(np.int64)]
