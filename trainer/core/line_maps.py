"""What a line detector sees of a page, and the maps that it answers with."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen.documents import TOP, Points, Region, baseline_of, moved
from trainer.core.preprocessing import Pixels

type Floats = NDArray[np.float32]

LINE_HEIGHT = 24
"""In pixels. A page is scaled until its lines are about this high."""
CELL = 2
"""Pixels to each cell of the maps."""
_PAPER_REACH, _LEAST_CONTRAST, _MOST_RELIEF = 41, 14, 2.5
_SUBPIXEL_BITS = 3
_CROWDED, _LONGEST_CELL = 0.3, 7  # a share of the lines, and a length in line heights
_ON_FORMS = "caption", "answer", "tick", "cross", "unticked"


class Map(IntEnum):
    """Those after the third have a meaning only on the body of a line."""

    BASELINE = 0
    ENDS = 1
    """Just beyond the ends of a baseline, which parts the lines of neighbouring cells."""
    BODY = 2
    """The band of the small letters, whichever way they are turned."""
    OPENS = 3
    """The line is the first of its region."""
    TABULAR = 4
    """The line is read row by row, not column by column."""
    ABOVE = 5
    BELOW = 6
    """The logarithm of how far the line reaches from its baseline, in half line heights."""
    SIDEWAYS = 7
    UPSIDE_DOWN = 8
    """Of a line that is not sideways."""


LOGITS = [index for index in Map if index not in (Map.ABOVE, Map.BELOW)]


def resized(grey: Pixels, scale: float) -> Pixels:
    size = [max(round(side * scale), 1) for side in grey.shape[::-1]]
    # Averaging over areas is slow unless the factor is whole.
    while len(grey) >= 4 * size[1] and grey.shape[1] >= 4 * size[0]:
        grey = np.asarray(cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, size, interpolation=method), np.uint8)


def relief(grey: Pixels) -> Floats:
    """How much darker each pixel is than those around it, where full ink is about 1. Blank paper is 0."""
    depth = cv2.subtract(cv2.blur(grey, (_PAPER_REACH, _PAPER_REACH)), grey, dtype=cv2.CV_32F)
    contrast = max(float(np.quantile(np.abs(depth[::3, ::3]), 0.99)), _LEAST_CONTRAST)
    return np.asarray(np.clip(depth / np.float32(contrast), -_MOST_RELIEF, _MOST_RELIEF), np.float32)


class TrueLine(NamedTuple):
    baseline: Points
    above: float
    below: float
    opens: float
    tabular: float
    """These two are NaN where the page's file does not tell."""

    @property
    def direction(self) -> Points:
        run = self.baseline[-1] - self.baseline[0]
        return np.asarray(run / np.hypot(*run))

    def moved(self, affine: Points) -> "TrueLine":
        scale = abs(float(np.linalg.det(affine[:2]))) ** 0.5
        baseline = moved(self.baseline, affine)
        return self._replace(baseline=baseline, above=scale * self.above, below=scale * self.below)


def true_lines(regions: Sequence[Region], marks_tables: bool) -> list[TrueLine]:
    """Most files do not mark their tables. Many short lines side by side are taken for one."""
    lines = []
    for region in regions:
        in_table = region.parent != TOP and regions[region.parent].type == "table"
        tabular = bool(region.cell) or in_table or region.type in _ON_FORMS
        for number, line in enumerate(region.lines):
            baseline = np.asarray(baseline_of(line), np.float64)
            if len(baseline) < 2 or len(line.polygon) < 3 or np.hypot(*(baseline[-1] - baseline[0])) < 2:
                continue
            true = TrueLine(baseline, 0, 0, not number, tabular)
            across, down = true.direction
            level, course = (shape @ [[across, -down], [down, across]] for shape in (line.polygon, baseline))
            if (moments := cv2.moments(level.astype(np.float32)))["m00"] > 1:
                height = moments["m00"] / np.ptp(level[:, 0])
                foot = np.interp(np.linspace(course[0, 0], course[-1, 0], 9), *course.T).mean()
                above = np.clip(
                    height / 2 + foot - moments["m01"] / moments["m00"], 0.3 * height, 0.92 * height
                )
                lines.append(true._replace(above=above, below=height - above))
    if not (marks_tables or any(line.tabular for line in lines)) and _share_between_others(lines) > _CROWDED:
        lengths = [np.ptp(line.baseline[:, 0]) / (line.above + line.below) for line in lines]
        tabular_or_not = 1 if np.median(lengths) < _LONGEST_CELL else np.nan
        return [line._replace(opens=np.nan, tabular=tabular_or_not) for line in lines]
    return lines


def _share_between_others(lines: Sequence[TrueLine]) -> float:
    """Of the lines that have two others on their level."""
    levels = np.array([line.baseline[:, 1].mean() for line in lines])
    heights = np.array([line.above + line.below for line in lines])
    return float(np.sum((np.abs(levels - levels[:, None]) < heights / 2).sum(1) > 2) / max(len(lines), 1))


def draw_maps(lines: Sequence[TrueLine], shape: tuple[int, int]) -> Floats:
    """The right answer for a picture of that shape. NaN stands where any answer will do."""
    shape = shape[0] // CELL, shape[1] // CELL
    strokes, ends, owners = (np.zeros(shape, kind) for kind in (np.uint8, np.uint8, np.int32))
    facts = np.full((len(lines) + 1, len(Map) - Map.OPENS), np.nan, np.float32)
    upside_down = np.zeros(len(lines) + 1, bool)
    for number, line in enumerate(lines, 1):
        along, height = line.direction, line.above + line.below
        up = np.array([along[1], -along[0]])
        body = np.vstack([line.baseline - 0.1 * height * up, line.baseline[::-1] + 0.35 * height * up])
        cv2.fillPoly(owners, [_in_cells(body)], number, shift=_SUBPIXEL_BITS)
        reaches = np.log(np.array([line.above, line.below]) / (LINE_HEIGHT / 2))
        upside_down[number], sideways = along[0] < -0.7, abs(along[0]) <= 0.7
        facts[number] = (
            line.opens,
            line.tabular,
            *reaches,
            sideways,
            np.nan if sideways else upside_down[number],
        )
        if along[0] > 0.7:
            cv2.polylines(strokes, [_in_cells(line.baseline)], False, 255, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
            for end in (line.baseline[0] - along, line.baseline[-1] + along):
                bar = np.array([end - 0.15 * height * up, end + 0.2 * height * up])
                cv2.polylines(ends, [_in_cells(bar)], False, 255, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    # People place a baseline a pixel or two higher or lower, so its edges are soft.
    soft = (
        np.minimum(cv2.GaussianBlur(each.astype(np.float32), (0, 0), 0.9) / 120, 1)
        for each in (strokes, ends)
    )
    maps = np.concatenate([np.stack([*soft, owners > 0]), facts[owners].transpose(2, 0, 1)])
    if upside_down.any():  # only a whole word or more shows which way up it is
        maps[: Map.BODY, cv2.dilate(upside_down[owners].view(np.uint8), np.ones((9, 9), np.uint8)) > 0] = (
            np.nan
        )
    return maps.astype(np.float32)


def _in_cells(points: Points) -> NDArray[np.int32]:
    return np.asarray(((points / CELL - 0.5) * 2**_SUBPIXEL_BITS).round(), np.int32)
