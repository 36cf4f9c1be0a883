"""Filling outlines with ink. The result says how much of each pixel is covered, from 0 to 1."""

import numpy as np

from synthgen.core.randomness import Floats, compiled
from synthgen.fonts.outlines import LAST, NORMAL_X, NORMAL_Y, RADIUS, X, Y

F = np.float32


@compiled
def fill_outlines(points: Floats, height: int, width: int) -> Floats:
    """Exact-area filling: edges leave signed differences, which are then summed down each column."""
    cells = np.zeros((height + 2, width), np.float32)
    right, bottom = F(width - 1e-2), F(height - 1e-2)
    first_x = first_y = x0 = y0 = F(0)
    opening = True
    for i in range(len(points)):
        x = min(max(points[i, X] + points[i, NORMAL_X] * points[i, RADIUS], F(0)), right)
        y = min(max(points[i, Y] + points[i, NORMAL_Y] * points[i, RADIUS], F(0)), bottom)
        if opening:
            first_x, first_y = x, y
        else:
            _add_edge(cells, x0, y0, x, y)
        x0, y0, opening = x, y, points[i, LAST] > 0
        if opening:
            _add_edge(cells, x, y, first_x, first_y)
    total = np.zeros(width, np.float32)
    for row in range(height):
        line = cells[row]
        for column in range(width):
            total[column] += line[column]
            line[column] = min(abs(total[column]), F(1))
    return cells[:height]


@compiled
def _add_edge(cells: Floats, x0: np.float32, y0: np.float32, x1: np.float32, y1: np.float32) -> None:
    sign = F(1) if x0 < x1 else F(-1)
    left, right, y = min(x0, x1), max(x0, x1), y0 if x0 < x1 else y1
    slope = (y1 - y0) * sign / max(right - left, F(1e-6))
    low, high = min(y0, y1), max(y0, y1)
    for column in range(np.uint32(left), np.uint32(right) + np.uint32(1)):
        run = min(F(column) + F(1), right) - max(F(column), left)
        next_y = min(max(y + slope * run, low), high)
        top, bottom = min(y, next_y), max(y, next_y)
        first, last = np.uint32(top), np.uint32(bottom)
        if first == last:
            below = sign * run * (F(0.5) * (top + bottom) - F(first))
            cells[first, column] += sign * run - below
            cells[first + np.uint32(1), column] += below
        else:
            per_row, carried = sign * run / (bottom - top), F(0)
            for row in range(first, last + np.uint32(1)):
                enter, leave = max(top, F(row)), min(bottom, F(row) + F(1))
                part = per_row * (leave - enter)
                below = part * (F(0.5) * (enter + leave) - F(row))
                cells[row, column] += part - below + carried
                carried = below
            cells[last + np.uint32(1), column] += carried
        y = next_y
