"""Finding the lines of a single-column page or an open book, with no model.

Each line is the best remaining path across the page along a ridge of strokes. Its outline is two more paths,
above and below, that cut as little ink as they can.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen import compiled
from synthgen.documents import PageLine, moved
from trainer.core.cutting import Scan
from trainer.core.page_measures import (
    BAND,
    Floats,
    Writing,
    darkness_of,
    measure,
    stride_of,
    without_surroundings,
)
from trainer.core.preprocessing import Pixels
from trainer.segmentation.page_or_line import is_page

MOST_LINES = 300
_DOWN, _ALONG = 2, BAND  # the cells in which ridges are followed, in pixels
_NARROWEST_COLUMN = 30  # strokes
_BLOCKED = -50.0
_CLIMB = 0.24  # what a path pays for each cell up or down; it gains 1 for each cell of full ridge
_VALLEY = 1.5  # and at most this for each cell between two lines
_FAINT_RIDGE, _SHORTEST = 0.2, 1.2
_SMALL_STRIDE = 0.74  # of the usual one on the page

Rows = NDArray[np.int64]


class _Path(NamedTuple):
    rows: Floats
    """The middle of the small letters, for every column of the page."""
    start: int
    stop: int


class Found(NamedTuple):
    columns: list[list[PageLine]]
    """The lines from top to bottom, without text. An open book has two columns."""


def find_lines(grey: Pixels, look_closer: bool = True) -> Found:
    """With `look_closer`, writing that is much smaller than the rest is divided into lines at its own scale."""
    if not (writing := measure(without_surroundings(grey))):
        return Found([])
    darkness = darkness_of(writing.grey, 2 * BAND, 2 * BAND)
    ruling = cv2.morphologyEx(darkness, cv2.MORPH_OPEN, np.ones((1, 4 * BAND + 1), np.uint8))
    ink = np.clip(cv2.subtract(darkness, ruling) / np.float32(writing.contrast) - 0.2, 0, 1).astype(
        np.float32
    )
    columns = []
    for start, stop in _columns(writing):
        paths = _ridges(writing, start, stop)
        strides = [stride_of(_along(path, writing.marks, 0.8 * writing.band)) for path in paths]
        small = _SMALL_STRIDE * np.quantile(strides, 0.6) if look_closer and paths else 0
        lines: list[PageLine] = []
        for path, stride in sorted(zip(paths, strides, strict=True), key=lambda pair: _rank(pair[0], paths)):
            if line := _outline(_widened(path, start, stop), paths, ink, writing):
                lines += _lines_within(line, grey) if stride < small else [line]
        columns.append(lines)
    return Found(columns)


def _lines_within(line: PageLine, grey: Pixels) -> list[PageLine]:
    """The outline of one line of handwriting has room for two of small print."""
    crop = Scan(grey).cut(line)
    if not crop or not is_page(crop.pixels, any_shape=True):
        return [line]
    inner = [
        PageLine("", moved(each.polygon, crop.to_page), moved(each.baseline, crop.to_page))
        for column in find_lines(crop.pixels, look_closer=False).columns
        for each in column
    ]
    return inner if inner[1:] else [line]


def _columns(writing: Writing) -> list[tuple[int, int]]:
    """The whole width, or its two halves if an empty strip parts them from top to bottom."""
    counts, width = writing.marks.sum(0, dtype=np.float32), writing.marks.shape[1]
    shares, near = counts.cumsum() / counts.sum(), cv2.blur(counts[None], (2 * BAND + 1, 1))[0]
    left, right = np.searchsorted(shares, [0.005, 0.995])
    wide = np.minimum(np.arange(width) - left, right - np.arange(width)) > _NARROWEST_COLUMN * writing.stride
    gutter = int(np.where(wide & (np.abs(shares - 0.5) < 0.35), near, np.inf).argmin())
    tall = np.ptp(np.flatnonzero(writing.marks.any(1))) > 15 * writing.band
    parted = tall and wide[gutter] and near[gutter] < 0.03 * near[left:right].mean()
    return [(0, gutter), (gutter, width)] if parted else [(0, width)]


def _widened(path: _Path, start: int, stop: int) -> _Path:
    """A short word at either end may have made no ridge."""
    return path._replace(start=max(path.start - 4 * BAND, start), stop=min(path.stop + 4 * BAND, stop))


def _along(path: _Path, picture: NDArray[Any], reach: float) -> NDArray[Any]:
    """The strip that follows a path, with the path as its middle row."""
    columns, offsets = np.arange(path.start, path.stop), np.arange(-round(reach), round(reach) + 1)[:, None]
    return np.asarray(
        picture[np.clip(path.rows[columns].round().astype(int) + offsets, 0, len(picture) - 1), columns]
    )


def _ridges(writing: Writing, start: int, stop: int) -> list[_Path]:
    height, width = writing.marks.shape
    padded = np.pad(writing.marks, ((0, -height % _DOWN), (0, -width % _ALONG))).astype(np.float32)
    padded[:, :start] = padded[:, stop:] = 0
    density = cv2.resize(padded, None, fx=1 / _ALONG, fy=1 / _DOWN, interpolation=cv2.INTER_AREA)
    band = writing.band / _DOWN
    near, far = (
        cv2.GaussianBlur(density, (0, 0), 1.6, sigmaY=size * band, borderType=cv2.BORDER_CONSTANT)
        for size in (0.42, 1.1)
    )
    ridge = near - far
    peaks = ridge[(ridge >= cv2.dilate(ridge, np.ones((3, 1), np.uint8))) & (ridge > 0)]
    usual = (peaks**2).sum() / max(peaks.sum(), 1e-9)
    gains = np.tanh(1.3 * ridge / max(usual, 1e-9)).astype(np.float32)
    gains = np.where(gains > 0, np.maximum(gains - _FAINT_RIDGE / 2, 0), _VALLEY * gains)
    reach = round(max(0.55 * min(writing.pitch, 4 * writing.band) / _DOWN, 1.1 * band))
    columns, paths = np.arange(gains.shape[1]), list[_Path]()
    valleys_count = True
    while len(paths) < MOST_LINES:
        rows = cheapest_path(-gains, _CLIMB)
        along = gains[rows, columns]
        inked = np.flatnonzero(along > _FAINT_RIDGE)
        if along.sum() < _SHORTEST or not len(inked):
            if not valleys_count:
                break
            # A short line cannot pay for the valleys beside its long neighbours. Now only taken paths are barred.
            gains, valleys_count = np.where(gains > _BLOCKED, np.maximum(gains, 0), gains), False
            continue
        first, last = max(inked[0] - 2, 0), min(inked[-1] + 4, len(columns))
        for column in range(first, last):
            taken = gains[max(rows[column] - reach, 0) : rows[column] + reach + 1, column]
            np.minimum(taken, 0, out=taken)
            gains[max(rows[column] - 2, 0) : rows[column] + 3, column] = _BLOCKED
        middle = np.interp(np.arange(width), (inked + 0.5) * _ALONG, (rows[inked] + 0.5) * _DOWN)
        smooth = np.asarray(cv2.blur(middle.astype(np.float32)[None], (6 * BAND + 1, 1))[0], np.float32)
        paths.append(_Path(smooth, max(first * _ALONG, start), min(last * _ALONG, stop)))
    return paths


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


def _rank(path: _Path, paths: list[_Path]) -> int:
    """How many lines lie above this one. Each pair is compared where the shorter is, as lines slope."""
    shorter = (min(path, other, key=lambda each: each.stop - each.start) for other in paths)
    middles = ((each.start + each.stop) // 2 for each in shorter)
    return sum(other.rows[at] < path.rows[at] for other, at in zip(paths, middles, strict=True))


def _outline(path: _Path, paths: list[_Path], ink: Floats, writing: Writing) -> PageLine | None:
    band, reach = writing.band, round(3.5 * writing.band)
    columns, middle = np.arange(path.start, path.stop), path.rows[path.start : path.stop]
    strip, marks = _along(path, ink, reach), _along(path, writing.marks, 0.7 * band)
    inked = np.flatnonzero(cv2.blur(marks.sum(0, dtype=np.float32)[None], (5, 1))[0] > 0.05 * band)
    if not len(inked):
        return None
    others = np.array(
        [
            np.where((columns >= each.start) & (columns < each.stop), each.rows[columns] - middle, 0)
            for each in paths
        ]
    )
    above = _seam(strip[reach::-1], np.where(others < 0, -others, np.inf).min(0), band, 0.56)
    below = _seam(strip[reach:], np.where(others > 0, others, np.inf).min(0), band, 0.44)
    above, below = _tightened(above, strip[reach::-1], band), _tightened(below, strip[reach:], band)
    # Stops and dashes leave no marks, but belong to the line if they are near.
    any_ink = np.flatnonzero(_along(path, ink, 0.9 * band).max(0) > 0.3)
    ends = np.append(any_ink[(any_ink > inked[0] - 2 * band) & (any_ink < inked[-1] + 2.5 * band)], inked)
    first, last = (
        max(ends.min() - round(0.4 * band), 0),
        min(ends.max() + round(0.4 * band), len(columns) - 1),
    )
    corners = np.linspace(first, last, (last - first) // 4 + 2).round().astype(int)
    feet = np.linspace(first, last, (last - first) // (8 * BAND) + 2).round().astype(int)
    top, bottom, baseline = (
        np.column_stack([columns[at], (middle + offset)[at]])
        for at, offset in ((corners, -above), (corners[::-1], below), (feet, band / 2))
    )
    polygon = cv2.approxPolyDP(np.vstack([top, bottom]).astype(np.float32), 1.0, True)[:, 0]
    return PageLine(
        "", moved(np.asarray(polygon, np.float64), writing.to_page), moved(baseline, writing.to_page)
    )


def _tightened(seam: Rows, ink: Floats, band: float) -> Rows:
    """No further out than the line's tall letters go: blank paper in the crop would make its writing look smaller."""
    own = (ink > 0.25) & (np.arange(len(ink))[:, None] < seam)
    reaches = (own * np.arange(len(ink))[:, None]).max(0)
    return np.minimum(seam, max(int(np.quantile(reaches, 0.985)) + 2, round(band)))


def _seam(ink: Floats, neighbour: Floats, band: float, share: float) -> Rows:
    """Distances from a line's middle, which is row 0. Left alone, a seam gives the line its `share` of the gap."""
    distance = np.arange(len(ink))[:, None]
    liked = np.minimum(share * neighbour, 3.5 * share * band)
    costs = cv2.blur(ink, (3, 3)) + 0.025 * np.abs(distance - liked) / band
    costs += 5.0 * ((distance < 0.6 * band) | (distance > neighbour - 0.5 * band))
    # Seams must climb steeply around tall letters, so each column counts as three.
    return cheapest_path(np.repeat(costs.astype(np.float32), 3, axis=1), 0.002)[1::3]
