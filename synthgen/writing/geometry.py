"""Bending a whole line as one writer would, and fitting it into the picture.

The bending is one continuous map of the plane, held as a grid, so letters that touch go on touching.
"""

from typing import NamedTuple

import numpy as np

from synthgen.core.randomness import Floats, compiled, normal, subkey, wave
from synthgen.core.style import Style
from synthgen.fonts.outlines import LAST, NORMAL_X, NORMAL_Y, RADIUS, X, Y
from synthgen.writing.vector_line import VectorLine

F = np.float32
STEP, LOWEST, ROWS = 0.5, -1.5, 9  # the grid, in x-heights
THINNEST = 0.55  # the least radius of a stroke, in pixels
LARGEST = 0.56  # the greatest x-height, as a share of the picture's height
SMALLEST_WIDTH = 16
JOINED_VIGOUR = 1.5


class Frame(NamedTuple):
    """Where the writing lies in its picture, in pixels."""

    width: int
    x_height: float
    baseline: Floats
    """Points (x, y) from left to right."""


def place(line: VectorLine, style: Style, height: int, key: int) -> Frame:
    """Move the line's points, in place, to their final positions in pixels."""
    baseline = bend(line, style, key)
    return Frame(
        *_fit(line.points, baseline, thinnest_of(line, style), line.proportions.inked, style, height),
        baseline,
    )


def thinnest_of(line: VectorLine, style: Style) -> float:
    """The hairlines of a pointed nib are finer than a pixel, and so come out faint."""
    return THINNEST if line.filled else THINNEST * (1 - 0.5 * float(style[0]["swell"]))


def bend(line: VectorLine, style: Style, key: int) -> Floats:
    """Give the line the writer's proportions and pen, in place and still in x-heights. Returns the baseline."""
    return _write_out(line.points, style, key, line.filled, *line.proportions)


@compiled
def _write_out(
    points: Floats, style: Style, key: int, filled: bool,
    pitch: float, ascender: float, descender: float, slant: float, radius: float,
    latin_like: bool, joining: bool,
) -> Floats:  # fmt: skip
    writer = style[0]
    # A font keeps a part of its own proportions, for they are part of what makes it a different hand.
    stretch = writer.width / pitch**0.6 if latin_like else writer.width**0.5
    rise = (writer.ascenders / ascender) ** 0.7 if latin_like else 1.0
    fall = (writer.descenders / descender) ** 0.7 if latin_like else 1.0
    shear = np.tan(np.radians(writer.slant)) * (1.0 if latin_like else 0.4)
    shear -= 0.7 * slant * stretch if latin_like else 0.0
    if joining:
        _move_to_edges(points)
    left, right, _, _ = bounds(points, F(0))
    # Letters that must touch cannot vary one by one, so the whole line varies more.
    vigour = JOINED_VIGOUR if joining else 1.0
    grid = _grid(int((right - left) / STEP) + 2, stretch, rise, fall, shear, vigour, style, key)
    _bend(points, grid, F(left))
    # A narrow hand takes a finer pen, or its loops would fill with ink.
    pen = (
        writer.stroke_width / 2 * min(writer.width, 1.0)
        if latin_like
        else np.sqrt(writer.stroke_width / 0.14) * radius
    )
    pen = max(pen - radius, 0.0) if joining else pen
    _ink(points, F(pen), F(radius), F(stretch), F(shear), F(writer.pressure), subkey(key, 0))
    if not filled and writer.swell + writer.broad_nib > 0:
        _nib(points, writer.swell, writer.broad_nib, shear)
    return grid[::2, int(-LOWEST / STEP)].copy()


@compiled
def _move_to_edges(points: Floats) -> None:
    """Bend the font's own outline, so that the pen can add to it but takes nothing away."""
    for i in range(len(points)):
        points[i, X] += points[i, NORMAL_X] * points[i, RADIUS]
        points[i, Y] += points[i, NORMAL_Y] * points[i, RADIUS]
        points[i, RADIUS] = 0


@compiled
def _grid(
    columns: int,
    stretch: float,
    rise: float,
    fall: float,
    shear: float,
    vigour: float,
    style: Style,
    key: int,
) -> Floats:
    writer = style[0]
    size_drift, elastic = vigour * writer.size_drift, vigour * writer.elastic
    grid = np.empty((columns, ROWS, 2), np.float32)
    slope, unsteadiness = np.tan(np.radians(writer.slope)), vigour * np.radians(writer.slant_variation)
    x = 0.0
    for column in range(columns):
        at = column * STEP
        size = np.exp(
            size_drift * (0.7 * wave(subkey(key, 1), at / 5) + 0.7 * wave(subkey(key, 2), at / 1.3))
        )
        drift = writer.baseline_drift * (wave(subkey(key, 3), at / 14) + 0.5 * wave(subkey(key, 4), at / 3))
        lean = shear + unsteadiness * wave(subkey(key, 5), at / 2.5)
        above = rise * np.exp(1.2 * size_drift * wave(subkey(key, 6), at / 2))
        for row in range(ROWS):
            y = LOWEST + row * STEP
            y = size + (y - 1) * above if y > 1 else y * size if y > 0 else y * fall
            # Every other row is left to interpolation, which keeps the field smooth at the scale of a stroke.
            node = 2 * (column * ROWS + row)
            low, high = node - 2 * (row % 2), node + 2 * (row % 2)
            dx = normal(key, 16 + low) + normal(key, 16 + high)
            dy = normal(key, 17 + low) + normal(key, 17 + high)
            grid[column, row, X] = x + lean * y + elastic / 2 * dx
            grid[column, row, Y] = y + drift + slope * x + elastic / 2 * dy
        x += STEP * stretch * np.exp(1.2 * size_drift * wave(subkey(key, 7), at / 1.5))
    return grid


@compiled
def _bend(points: Floats, grid: Floats, left: np.float32) -> None:
    for i in range(len(points)):
        u, v = max(points[i, X] - left, F(0)) * F(1 / STEP), (points[i, Y] - F(LOWEST)) * F(1 / STEP)
        column, row = np.uint32(min(u, F(len(grid) - 2))), np.uint32(min(max(v, F(0)), F(ROWS - 2)))
        u, v = u - F(column), v - F(row)
        after, above = column + np.uint32(1), row + np.uint32(1)
        for axis in range(2):
            low = grid[column, row, axis] + u * (grid[after, row, axis] - grid[column, row, axis])
            high = grid[column, above, axis] + u * (grid[after, above, axis] - grid[column, above, axis])
            points[i, axis] = low + v * (high - low)


@compiled
def _ink(
    points: Floats, pen: np.float32, usual: np.float32,
    stretch: np.float32, shear: np.float32, pressure: np.float32, key: int,
) -> None:  # fmt: skip
    """Give each point the radius of the writer's pen, square to the bent stroke."""
    pressures = np.empty(64, np.float32)
    for i in range(len(pressures)):
        pressures[i] = pen * (1 + pressure * wave(key, i / 3))
    scale = F(0.4) / usual
    for i in range(len(points)):
        nx, ny = points[i, NORMAL_X], stretch * points[i, NORMAL_Y] - shear * points[i, NORMAL_X]
        inverse = F(1) / np.sqrt(nx * nx + ny * ny + F(1e-9))
        points[i, NORMAL_X], points[i, NORMAL_Y] = nx * inverse, ny * inverse
        own = points[i, RADIUS]
        radius = pressures[np.int32(F(4) * points[i, X]) & 63] * (F(0.6) + min(own * scale, F(0.8)))
        # The middles of a fat stroke are known only roughly, so it cannot be thinned to a hair.
        points[i, RADIUS] = max(radius, F(0.4) * own)


@compiled
def _nib(points: Floats, swell: float, broad: float, shear: float) -> None:
    """A pointed nib opens on the way down. A broad one is thin along its edge, which is held at about 40 degrees."""
    upright = 1 / np.sqrt(shear * shear + 1)
    for i in range(len(points)):
        before = i - 1 if i and not points[i - 1, LAST] else i
        after = i if points[i, LAST] else i + 1
        dx, dy = points[after, X] - points[before, X], points[after, Y] - points[before, Y]
        length = np.sqrt(dx * dx + dy * dy)
        if length > 0.08:  # a dot keeps its size
            down = -(dx * shear + dy) * upright / length
            # Level strokes stay thick enough to show, as a dash has no other.
            opening = (0.8 if down > 0 else 0.3) * down - 0.3
            across = abs(0.64 * dx - 0.77 * dy) / length
            points[i, RADIUS] *= (1 + swell * opening) * (1 + broad * (1.3 * across - 0.7))


@compiled
def bounds(points: Floats, reach: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Left, right, least and greatest y, with `reach` times each point's radius around it."""
    left, right, bottom, top = F(1e9), F(-1e9), F(1e9), F(-1e9)
    for i in range(len(points)):
        radius = reach * points[i, RADIUS]
        left, right = min(left, points[i, X] - radius), max(right, points[i, X] + radius)
        bottom, top = min(bottom, points[i, Y] - radius), max(top, points[i, Y] + radius)
    return left, right, bottom, top


@compiled
def _fit(
    points: Floats, baseline: Floats, thinnest: float, inked: float, style: Style, height: int
) -> tuple[int, float]:
    """Scale by the measured ink, so that nothing is ever clipped."""
    scan = style[0]
    left, right, bottom, top = bounds(points, F(1))
    top, bottom = max(top, F(1)), min(bottom, F(0))  # a lone comma stays low, and small
    loose = 0.25 if scan.tight else 1.0
    room = loose * (top - bottom)
    top, bottom = top + scan.margin_above * room, bottom - scan.margin_below * room
    clear = THINNEST
    scale = min((height - 2 * clear) / (top - bottom), (1 if scan.tight else LARGEST) * height)
    span = (right - left + 2 * loose * scan.margin_sides) * scale + 2 * clear
    width = max(int(np.ceil(span)), SMALLEST_WIDTH)
    shift_x, shift_y = F(width / 2 - (left + right) / 2 * scale), F(height / 2 + (top + bottom) / 2 * scale)
    factor = F(scale)
    to_pixels(points, scale, shift_x, shift_y, thinnest, inked)
    for i in range(len(baseline)):
        baseline[i, X] = min(max(shift_x + baseline[i, X] * factor, 0), width)
        baseline[i, Y] = min(max(shift_y - baseline[i, Y] * factor, 0), height)
    return width, scale


@compiled
def to_pixels(
    points: Floats, scale: float, shift_x: np.float32, shift_y: np.float32, least: float, inked: float
) -> None:
    """From x-heights with y upwards to pixels with y downwards, keeping every stroke thick enough to show."""
    factor, thinnest = F(scale), F(max(least - inked * scale, min(least, 0.3)))
    for i in range(len(points)):
        points[i, X], points[i, Y] = shift_x + points[i, X] * factor, shift_y - points[i, Y] * factor
        points[i, NORMAL_Y] = -points[i, NORMAL_Y]
        points[i, RADIUS] = max(points[i, RADIUS] * factor, thinnest)
