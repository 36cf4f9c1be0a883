"""Glyph outlines as points that can be moved and re-inked.

Each point is stored as the middle of its stroke, the direction from there to the edge, and the distance.
That lets a writer's pen replace the font's own weight without touching a pixel.
"""

from collections.abc import Iterable

import numpy as np
import uharfbuzz as hb

from synthgen.core.randomness import Floats, compiled

X, Y, NORMAL_X, NORMAL_Y, RADIUS, LAST = range(6)
"""The columns of an array of points. LAST is 1 at the end of a contour or pen stroke."""
COLUMNS = 6

TOLERANCE, LONGEST_EDGE, CURVE_STEPS = 0.016, 0.45, 8  # x-heights; 0.016 is a third of a pixel at 64 px
MOVE, LINE, QUADRATIC, CUBIC = range(4)

_RECORDER = hb.DrawFuncs()
_RECORDER.set_move_to_func(lambda x, y, path: path.extend((MOVE, x, y, 0, 0, 0, 0)))
_RECORDER.set_line_to_func(lambda x, y, path: path.extend((LINE, x, y, 0, 0, 0, 0)))
_RECORDER.set_quadratic_to_func(lambda a, b, x, y, path: path.extend((QUADRATIC, x, y, a, b, 0, 0)))
_RECORDER.set_cubic_to_func(lambda a, b, c, d, x, y, path: path.extend((CUBIC, x, y, a, b, c, d)))


def glyph_points(font: hb.Font, glyph: int, unit: float) -> Floats:
    """One glyph, in multiples of `unit` font units. A blank glyph has no points."""
    path: list[float] = []
    font.draw_glyph(glyph, _RECORDER, path)
    points = _flatten(np.array(path, np.float32).reshape(-1, 7), unit)
    _find_stroke_middles(points)
    return points


def edge_positions(points: Floats) -> Floats:
    """The outline as the font draws it."""
    return points[:, :2] + points[:, NORMAL_X : NORMAL_Y + 1] * points[:, RADIUS, None]


class GlyphTable:
    """The glyphs of one font that have been needed so far, in one array for compiled code."""

    def __init__(self, font: hb.Font, unit: float) -> None:
        self._font, self._unit = font, unit
        self.known: set[int] = set()
        self.spans = np.zeros((font.face.glyph_count, 2), np.int32)
        self.points = np.empty((0, COLUMNS), np.float32)
        self._used = 0

    def load(self, glyphs: Iterable[int]) -> None:
        for glyph in set(glyphs) - self.known:
            points = glyph_points(self._font, glyph, self._unit)
            start, stop = self._used, self._used + len(points)
            if stop > len(self.points):
                self.points = np.concatenate(
                    [self.points, np.empty((stop // 2 + len(points), COLUMNS), "f4")]
                )
            self.points[start:stop] = points
            self.spans[glyph], self._used = (start, stop), stop
            self.known.add(glyph)


@compiled
def _flatten(path: Floats, unit: float) -> Floats:
    """Follow the curves, then keep just the points that the shape and its bending need."""
    fine = np.empty((len(path) * CURVE_STEPS + 1, 2), np.float32)
    kept = [(0.0, 0.0, 0.0)][:0]
    count, x0, y0 = 0, 0.0, 0.0
    for i in range(len(path) + 1):
        if i == len(path) or path[i, 0] == MOVE:
            _simplify(fine[:count], kept)
            count = 0
        if i == len(path):
            break
        kind, x1, y1 = path[i, 0], path[i, 1] / unit, path[i, 2] / unit
        ax, ay, bx, by = path[i, 3] / unit, path[i, 4] / unit, path[i, 5] / unit, path[i, 6] / unit
        if kind == QUADRATIC:
            ax, ay, bx, by = (x0 + 2 * ax) / 3, (y0 + 2 * ay) / 3, (x1 + 2 * ax) / 3, (y1 + 2 * ay) / 3
        steps = CURVE_STEPS if kind >= QUADRATIC else 1
        for step in range(1, steps + 1):
            t = step / steps
            s = 1 - t
            fine[count, 0] = s * s * s * x0 + 3 * s * t * (s * ax + t * bx) + t * t * t * x1
            fine[count, 1] = s * s * s * y0 + 3 * s * t * (s * ay + t * by) + t * t * t * y1
            count += 1
        x0, y0 = x1, y1
    points = np.zeros((len(kept), COLUMNS), np.float32)
    for i, (x, y, last) in enumerate(kept):
        points[i, X], points[i, Y], points[i, LAST] = x, y, last
    return points


@compiled
def _simplify(contour: Floats, kept: list[tuple[float, float, float]]) -> None:
    first, anchor = len(kept), 0
    while anchor < len(contour) - 1:
        end = anchor + 1
        while end + 1 < len(contour) and _is_straight(contour, anchor, end + 1):
            end += 1
        x, y = np.float64(contour[anchor, 0]), np.float64(contour[anchor, 1])
        dx, dy = contour[end, 0] - x, contour[end, 1] - y
        pieces = min(int(np.ceil(np.hypot(dx, dy) / LONGEST_EDGE - 1e-4)), 64)
        for piece in range(pieces):
            kept.append((x + dx * piece / pieces, y + dy * piece / pieces, 0.0))
        anchor = end
    if len(kept) - first >= 3:
        kept[-1] = (kept[-1][0], kept[-1][1], 1.0)
    else:
        for _ in range(len(kept) - first):
            kept.pop()


@compiled
def _is_straight(contour: Floats, start: int, stop: int) -> bool:
    dx, dy = contour[stop, 0] - contour[start, 0], contour[stop, 1] - contour[start, 1]
    for i in range(start + 1, stop):
        px, py = contour[i, 0] - contour[start, 0], contour[i, 1] - contour[start, 1]
        along = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
        if (px - along * dx) ** 2 + (py - along * dy) ** 2 > TOLERANCE**2:
            return False
    return True


@compiled
def _find_stroke_middles(points: Floats) -> None:
    """Turn outline points into stroke middles, normals and radii, in place."""
    count = len(points)
    following = np.empty(count, np.int64)
    start = 0
    for i in range(count):
        following[i] = start if points[i, LAST] else i + 1
        start = i + 1 if points[i, LAST] else start
    _put_ink_on_the_left(points, following)
    for i in range(count):
        j = following[i]
        dx, dy = points[j, X] - points[i, X], points[j, Y] - points[i, Y]
        length = np.sqrt(dx * dx + dy * dy) + 1e-9
        for end in (i, j):
            points[end, NORMAL_X] += dy / length
            points[end, NORMAL_Y] -= dx / length
    for i in range(count):
        length = np.sqrt(points[i, NORMAL_X] ** 2 + points[i, NORMAL_Y] ** 2) + 1e-9
        points[i, NORMAL_X] /= length
        points[i, NORMAL_Y] /= length
        points[i, RADIUS] = _distance_across(points, following, i) / 2
    # At the end of a stroke, or where two cross, the way across runs along the stroke instead.
    usual = _usual_radius(points, following)
    for i in range(count):
        points[i, RADIUS] = min(points[i, RADIUS], 1.2 * usual)
        points[i, X] -= points[i, NORMAL_X] * points[i, RADIUS]
        points[i, Y] -= points[i, NORMAL_Y] * points[i, RADIUS]


@compiled
def _put_ink_on_the_left(points: Floats, following: np.ndarray) -> None:
    """TrueType and CFF wind their contours in opposite ways, and mirrored parts in either."""
    original, start = points.copy(), 0
    for last in range(len(points)):
        if not points[last, LAST]:
            continue
        votes = 0
        for i in range(start, last + 1, (last - start) // 4 + 1):
            j = following[i]
            x, y = (original[i, X] + original[j, X]) / 2, (original[i, Y] + original[j, Y]) / 2
            dx, dy = original[j, X] - original[i, X], original[j, Y] - original[i, Y]
            step = 0.004 / (np.sqrt(dx * dx + dy * dy) + 1e-9)
            votes += abs(_winding(original, following, x - dy * step, y + dx * step))
            votes -= abs(_winding(original, following, x + dy * step, y - dx * step))
        if votes < 0:
            for i in range(start, last + 1):
                points[i, X], points[i, Y] = original[start + last - i, X], original[start + last - i, Y]
        start = last + 1


@compiled
def _winding(points: Floats, following: np.ndarray, x: float, y: float) -> int:
    turns = 0
    for i in range(len(points)):
        x0, y0, x1, y1 = points[i, X], points[i, Y], points[following[i], X], points[following[i], Y]
        if (y0 <= y) != (y1 <= y) and x0 + (y - y0) * (x1 - x0) / (y1 - y0) > x:
            turns += 1 if y1 > y0 else -1
    return turns


@compiled
def _distance_across(points: Floats, following: np.ndarray, i: int) -> float:
    """How far a ray from point `i` runs through the ink."""
    ray_x, ray_y, nearest = -points[i, NORMAL_X], -points[i, NORMAL_Y], 1.0
    for a in range(len(points)):
        b = following[a]
        edge_x, edge_y = points[b, X] - points[a, X], points[b, Y] - points[a, Y]
        facing = ray_x * edge_y - ray_y * edge_x
        to_x, to_y = points[a, X] - points[i, X], points[a, Y] - points[i, Y]
        if facing > 1e-9 and 0 <= to_x * ray_y - to_y * ray_x <= facing and a != i and b != i:
            distance = (to_x * edge_y - to_y * edge_x) / facing
            if 0 < distance < nearest:
                nearest = distance
    return nearest


@compiled
def _usual_radius(points: Floats, following: np.ndarray) -> float:
    """The mean along the outline, found again without the values far above it."""
    usual = 1.0
    for _ in range(4):
        total, weight = 0.0, 1e-9
        for i in range(len(points)):
            if points[i, RADIUS] <= 1.5 * usual:
                length = np.hypot(
                    points[following[i], X] - points[i, X], points[following[i], Y] - points[i, Y]
                )
                total += length * points[i, RADIUS]
                weight += length
        usual = total / weight
    return usual
