"""How large a page's writing is and how it is turned, from the upright parts of its strokes.

Those ignore ruling, underlines and shadows, and crowd in the band of the small letters.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen.documents import Points, rectangle
from trainer.core.preprocessing import Pixels

_GUESSED_STRIDE = 12  # pixels, where there are too few strokes to measure it
MOST_SKEW = 30  # degrees
_FIRST_PIXELS = 1_200_000
_FAINTEST, _FEWEST_MARKS, _SAMPLED_MARKS = 14, 30, 8000

_DARK_SURROUNDINGS = 0.72  # of the paper's brightness

Floats = NDArray[np.float32]


class Survey(NamedTuple):
    """A first look at a page, in the picture's pixels."""

    turn: Points
    """(x, y) @ `turn` levels the lines."""
    band: float
    stride: float
    corners: Points
    """Of a level box around the writing."""


def without_surroundings(grey: Pixels) -> Pixels:
    """Paint over what is dark around the sheet, such as a scanner's lid or a table. A shadow has no edge, and stays."""
    size = np.maximum(np.array(grey.shape[::-1]) * min(320 / max(grey.shape), 1), 1).astype(int).tolist()
    small = cv2.medianBlur(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), 3)
    paper, near = float(np.quantile(small[::2, ::2], 0.85)), np.ones((5, 5), np.uint8)
    dark = np.pad(small < _DARK_SURROUNDINGS * paper, 1, constant_values=True).view(np.uint8)
    pieces = cv2.connectedComponents(cv2.morphologyEx(dark, cv2.MORPH_CLOSE, near[:3, :3]))[1]
    outside = (pieces == pieces[0, 0])[1:-1, 1:-1].astype(np.uint8)
    wider = cv2.dilate(outside, near)
    beside, edge = wider > outside, outside > cv2.erode(outside, near)
    if outside.mean() < 0.01 or not beside.any() or np.median(small[edge]) > 0.8 * np.median(small[beside]):
        return grey
    mask = cv2.resize(cv2.dilate(outside, near[:3, :3]), grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return np.where(mask, np.uint8(np.median(small[wider == 0]) if (wider == 0).any() else paper), grey)


def survey(grey: Pixels) -> Survey | None:
    """None for a page without writing."""
    scale = min((_FIRST_PIXELS / grey.size) ** 0.5, 1)
    small = grey if scale == 1 else warp(grey, np.eye(2) * scale)[0]
    marks, _ = _marks(small, stroke=max(max(small.shape) // 90, 13), rule=max(max(small.shape) // 7, 120))
    ys, xs = np.divmod(np.flatnonzero(marks.view(bool)), marks.shape[1])
    if len(xs) < _FEWEST_MARKS:
        return None
    stride = stride_of(marks)
    angle = _skew(xs, ys, stride)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    xs, ys = turn.T @ [xs, ys]
    band, _ = _rhythm(xs, ys, stride)
    box = rectangle(xs.min() - 2.5 * stride, ys.min() - band, xs.max() + 3.5 * stride, ys.max() + band)
    return Survey(turn, band / scale, stride / scale, box @ turn.T / scale)


def warp(grey: Pixels, matrix: Points, box: Points | None = None) -> tuple[Pixels, Points]:
    """The picture under (x, y) @ `matrix`, whole or as far as it holds the points of `box`; and the affine map."""
    size = np.array(grey.shape[::-1])
    corners = (rectangle(0, 0, *size) if box is None else box) @ matrix
    affine = np.vstack([matrix, -corners.min(0)])
    shrunk = np.maximum(size * np.linalg.norm(matrix, axis=1) * 1.4, 1).astype(int)
    source = affine
    if (shrunk < size).all():  # warping alone would step over thin strokes
        grey = np.asarray(cv2.resize(grey, shrunk.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
        source = affine * np.append(size / shrunk, 1)[:, None]
    extent = np.maximum(np.ptp(corners, axis=0).round(), 1).astype(int).tolist()
    paper = (float(np.median(grey[::7, ::7])),)
    return np.asarray(cv2.warpAffine(grey, source.T, extent, borderValue=paper), np.uint8), affine


def inverse(affine: Points) -> Points:
    return np.asarray(cv2.invertAffineTransform(affine.T), np.float64).T


def darkness_of(grey: Pixels, width: int, height: int) -> Pixels:
    """How much darker than its surroundings is whatever such a box does not fit into."""
    box = np.ones((height | 1, width | 1), np.uint8)
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, box), np.uint8)


def _marks(grey: Pixels, stroke: int, rule: int) -> tuple[Pixels, float]:
    """Strokes are narrower than `stroke`. Uprights longer than `rule` are margins and edges of the sheet."""
    darkness = darkness_of(np.asarray(cv2.blur(grey, (2, 3)), np.uint8), stroke, 1)
    wide = cv2.dilate(darkness, np.ones((9, 3), np.uint8))  # bridges the gaps where ruling crosses
    darkness = np.asarray(
        cv2.subtract(darkness, cv2.morphologyEx(wide, cv2.MORPH_OPEN, np.ones((rule | 1, 1), np.uint8))),
        np.uint8,
    )
    counts = cv2.calcHist([darkness], [0], None, [256], [0, 256]).ravel()
    grain = int(np.searchsorted(counts.cumsum(), 0.7 * darkness.size))
    floor = min(max(_FAINTEST, 3 * grain), 255)
    contrast = floor + float(np.searchsorted(counts[floor:].cumsum(), 0.75 * counts[floor:].sum()))
    ink = (darkness > int(max(0.35 * contrast, floor))).view(np.uint8)
    marks = ink.copy()
    marks[:, 1:] &= ~ink[:, :-1]
    # Dots and dashes are dust or dotted ruling more often than letters.
    _, pieces, facts, _ = cv2.connectedComponentsWithStats(ink)
    _, _, widths, heights, areas = facts.T
    dots = (heights <= 1.3 * widths + 1) & (areas > 0.6 * widths * heights) | (heights <= 3)
    dots |= (heights > 2 * rule) & (areas < stroke * heights / 2)  # a margin that slants
    places = np.flatnonzero(marks.view(bool))
    marks.ravel()[places[dots[pieces.ravel()[places]]]] = 0
    return marks, contrast


def stride_of(marks: Pixels) -> float:
    """The usual distance from one stroke to the next, leaving out the gaps between words."""
    places = np.flatnonzero(marks.view(bool))
    gaps = np.sort(np.diff(places)[np.diff(places // marks.shape[1]) == 0])
    return (
        max(float(gaps[len(gaps) // 10 : len(gaps) * 7 // 10].mean()), 2.0)
        if len(gaps) > 9
        else float(_GUESSED_STRIDE)
    )


def _skew(xs: NDArray[np.intp], ys: NDArray[np.intp], stride: float) -> float:
    """The angle, in radians, along which the marks fall into the sharpest bands."""
    chosen = np.random.default_rng(0).permutation(len(xs))[:_SAMPLED_MARKS]
    xs, ys = xs[chosen], ys[chosen]

    def sharpness(degrees: float) -> float:
        heights = (ys * np.cos(np.radians(degrees)) - xs * np.sin(np.radians(degrees))) * (3 / stride)
        profile = np.bincount((heights - heights.min() + 20).astype(int), minlength=int(np.ptp(heights)) + 40)
        rises = np.convolve(profile, [1, 2, 3, 2, 0, -2, -3, -2, -1])
        return float(rises @ rises) / (1 + (degrees / MOST_SKEW) ** 2 / 2)

    rough = max(np.arange(-MOST_SKEW, MOST_SKEW + 0.5, 1.0).tolist(), key=sharpness)
    return float(np.radians(max((rough + step for step in (0, -0.25, 0.25, -0.5, 0.5)), key=sharpness)))


def _rhythm(xs: NDArray[np.number], ys: NDArray[np.number], stride: float) -> tuple[float, float]:
    """The height of the band and the pitch of the lines, from how the marks in upright strips repeat."""
    strips, rows = ((xs - xs.min()) / (16 * stride)).astype(int), (ys - ys.min()).astype(int)
    length = 2 * int(rows.max()) + 16
    profiles = np.bincount(strips * length + rows, minlength=(strips.max() + 1) * length).reshape(-1, length)
    echo = np.fft.irfft((np.abs(np.fft.rfft(profiles)) ** 2).sum(0))[: length // 2]
    echo = np.convolve(np.pad(echo[2:], (3, 1), "edge"), [0.25, 0.5, 0.25], "valid") / max(echo[2], 1)
    near = echo[: int(10 * stride) + 4]
    lowest = np.minimum.accumulate(near)
    risen = np.flatnonzero(near > lowest + 0.04)
    trough = int(near[: risen[0] if len(risen) else None].argmin())
    half = np.interp(-(1 + near[trough]) / 2, -lowest, np.arange(len(near)))
    peak = trough + int(echo[trough : 3 * trough + 1].argmax())
    return max(1.6 * float(half), 3.0), float(peak) if echo[peak] > near[trough] + 0.1 else 0.0
