"""Outlines and boxes."""

import numpy as np

from synthgen.documents.record import Box, PageLine, Points

_BASELINE = 0.7  # of a line's height, from its top


def rectangle(left: float, top: float, right: float, bottom: float) -> Points:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def moved(shape: Points, affine: Points) -> Points:
    """`affine` is a map from (x, y, 1)."""
    return np.asarray(shape @ affine[:2] + affine[2])


def whole_pixels(points: Points) -> Points:
    """PAGE takes only whole numbers from 0, and at least two points."""
    return np.maximum(np.round(points if len(points) > 1 else np.zeros((2, 2))), 0).astype(int)


def bounds(polygon: Points) -> Box:
    points = whole_pixels(polygon)
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return left, top, right, bottom


def baseline_of(line: PageLine) -> Points:
    """Its own, or else a straight one through its outline: kraken passes over lines that have none."""
    if len(line.baseline) > 1 or len(line.polygon) < 3:
        return line.baseline
    cos, sin = np.cos(np.radians(line.turn)), np.sin(np.radians(line.turn))
    turn = np.array([[cos, -sin], [sin, cos]])
    level = line.polygon @ turn.T
    (left, top), (right, bottom) = level.min(0), level.max(0)
    height = top + _BASELINE * (bottom - top)
    return np.asarray(np.array([[left, height], [right, height]]) @ turn)
