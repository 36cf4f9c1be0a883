"""The outline of each line: two seams, above and below its baseline, that cut as little ink as they can."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen import compiled
from synthgen.documents import Points
from trainer.core.line_maps import Floats
from trainer.segmentation.ridges import Ridge

_FAINT = 0.15  # of full ink
_PULL = 0.08  # what a seam pays in each column for straying by a line's height, where ink costs 1
_MARGIN = 0.2  # at either end, in line heights

Rows = NDArray[np.int64]


def outlines(ridges: Sequence[Ridge], depths: Floats) -> list[Points]:
    """`depths` is the relief that the ridges were found in."""
    # Strokes are thinner than the gaps between them, so the relief is skewed towards the ink, dark or light.
    polarity = np.float32(1 if (depths[::2, ::2] ** 3).sum() >= 0 else -1)
    ink = np.asarray(cv2.blur((polarity * depths - _FAINT).clip(0, 1), (2, 2)), np.float32)
    owners = np.zeros(ink.shape, np.int32)
    for number, ridge in enumerate(ridges, 1):
        cv2.polylines(owners, [ridge.baseline.round().astype(np.int32)], False, number)
    return [_outline(ridge, number, ink, owners) for number, ridge in enumerate(ridges, 1)]


def _outline(ridge: Ridge, number: int, ink: Floats, owners: NDArray[np.int32]) -> Points:
    margin, height = _MARGIN * ridge.height, ridge.height
    left, right = ridge.baseline[0, 0] - margin, ridge.baseline[-1, 0] + margin
    columns = np.arange(max(int(left), 0), min(int(right) + 1, ink.shape[1]))
    foot = np.interp(columns, *ridge.baseline.T)
    sides = []
    # Each side has its usual reach, its least and its most, and keeps some way from the next baseline.
    for sign, reaches in (
        (-1, (ridge.above, 0.65 * ridge.above, ridge.above + 0.6 * height, 0.05 * height)),
        (1, (ridge.below, 0.08 * height, ridge.below + 0.6 * height, 0.35 * height)),
    ):
        costs = _costs(ink, owners, number, columns, foot, sign, *reaches, _PULL / height)
        sides.append(
            np.column_stack([columns + 0.5, foot + sign * (cheapest_path(costs, 0.002)[1::3] + 0.5)])
        )
    polygon = np.vstack([sides[0], sides[1][::-1]]).astype(np.float32)
    return np.asarray(cv2.approxPolyDP(polygon, 0.7, True)[:, 0], np.float64)


@compiled
def _costs(
    ink: Floats,
    owners: NDArray[np.int32],
    own: int,
    columns: Rows,
    foot: Points,
    sign: int,
    usual: float,
    least: float,
    most: float,
    clearance: float,
    pull: float,
) -> Floats:
    """By distance from the baseline. Seams must climb steeply around tall letters, so each column counts as three."""
    costs = np.empty((int(most) + 2, 3 * len(columns)), np.float32)
    for index, column in enumerate(columns):
        limit = most + 1
        for distance in range(int(least) + 1, int(most + clearance) + 2):
            row = int(foot[index]) + sign * distance
            if 0 <= row < len(ink) and owners[row, column] != 0 and owners[row, column] != own:
                limit = max(distance - clearance, least + 1)
                break
        for distance in range(len(costs)):
            row = int(foot[index]) + sign * distance
            cost = pull * abs(distance - min(usual, limit)) + (ink[row, column] if 0 <= row < len(ink) else 0)
            costs[distance, 3 * index : 3 * index + 3] = cost + 5 * (distance < least or distance > limit)
    return costs


@compiled
def cheapest_path(costs: Floats, climb: float) -> Rows:
    """A row for each column, from the left edge to the right, moving by at most one row at a time."""
    height, width = costs.shape
    totals, steps = np.zeros((2, height + 2), np.float32), np.zeros((width, height), np.int8)
    totals[:, 0] = totals[:, -1] = 1e30
    for column in range(width):
        before, now = totals[column % 2], totals[1 - column % 2]
        for row in range(height):
            best, step = before[row + 1], 0
            if before[row] + climb < best:
                best, step = before[row] + climb, -1
            if before[row + 2] + climb < best:
                best, step = before[row + 2] + climb, 1
            now[row + 1], steps[column, row] = best + costs[row, column], step
    rows = np.empty(width, np.int64)
    row = int(totals[width % 2, 1:-1].argmin())
    for column in range(width - 1, -1, -1):
        rows[column] = row
        row += steps[column, row]
    return rows
