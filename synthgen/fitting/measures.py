"""What can be measured in a line picture without knowing its text. Lengths are pixels at a height of 64."""

from typing import NamedTuple

import cv2
import numpy as np

from synthgen.core.randomness import Floats, Pixels

HEIGHT, WIDEST = 64, 1600
_SHEARS = np.linspace(-0.6, 1.1, 18)


class Measures(NamedTuple):
    paper: float
    """Grey level."""
    contrast: float
    grain: float
    mottle: float
    stroke: float
    softness: float
    slant: float
    """Degrees."""
    body: float
    """The height of the band that holds the middle half of the ink."""
    centre: float
    above: float
    below: float
    sides: float
    pitch: float
    """The distance between upright strokes within words."""
    word_gap: float
    wander: float
    ruled: float


def measure(pixels: Pixels) -> Measures | None:
    """None if the picture has next to no writing."""
    width = max(round(pixels.shape[1] * HEIGHT / pixels.shape[0]), 8)
    grey = cv2.resize(pixels, (width, HEIGHT), interpolation=cv2.INTER_AREA)[:, :WIDEST].astype(np.float32)
    darkest, paper = np.percentile(grey, [1, 60])
    if paper - darkest < 15:
        return None
    backdrop = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)), (9, 9))
    darkness = (backdrop - grey - np.median(backdrop - grey)) / (paper - darkest)
    rules = cv2.morphologyEx(cv2.blur(darkness, (9, 3)), cv2.MORPH_OPEN, np.ones((1, 91), np.uint8))
    ink = np.clip((darkness - 1.6 * np.maximum(rules, 0) - 0.15) / 0.7, 0, 1).astype(np.float32)
    solid = ink > 0.4
    rows, columns = np.flatnonzero(solid.sum(1) > 1), np.flatnonzero(solid.any(0))
    if len(rows) < 4 or len(columns) < 24:
        return None
    blank = cv2.dilate((darkness > 0.25).astype(np.uint8), np.ones((5, 5), np.uint8)) == 0
    blank = blank if blank.any() else ~solid
    slant, upright = _straighten(ink[:, columns[0] : columns[-1] + 1])
    low, centre, high = np.interp([0.25, 0.5, 0.75], np.cumsum(ink.sum(1)) / ink.sum(), np.arange(HEIGHT))
    band = upright[int(low) : int(high) + 1]
    gaps = np.diff(np.flatnonzero(band.max(0) > 0.3)) - 1
    word_gaps = gaps[gaps > 0.9 * (high - low)]
    strokes = max((np.diff((band > 0.15).astype(np.int8), axis=1) > 0).sum(1).max(), 1)
    edges = np.hypot(*np.gradient(ink))
    return Measures(
        paper=float(paper),
        contrast=float(1 - darkest / paper),
        grain=float(np.abs(grey - cv2.blur(grey, (3, 3)))[blank].mean()),
        mottle=float(np.std(cv2.blur(grey, (3, 3))[blank])),
        stroke=float(2 * ink.sum() / edges.sum()),
        softness=float(edges.sum() / np.square(edges).sum()),
        slant=slant,
        body=float(high - low),
        centre=float(centre),
        above=float(rows[0]),
        below=float(HEIGHT - 1 - rows[-1]),
        sides=float(min(columns[0], 64)),
        pitch=float((columns[-1] - columns[0] - word_gaps.sum()) / strokes),
        word_gap=float(np.median(word_gaps) if len(word_gaps) else high - low),
        wander=_wander(ink),
        ruled=_is_ruled(darkness),
    )


def _straighten(ink: Floats) -> tuple[float, Floats]:
    """The slant at which strokes stack best into columns, and the writing with it undone."""

    def sheared(shear: float) -> Floats:
        matrix = np.array([[1, shear, HEIGHT * (0.6 - shear / 2)], [0, 1, 0]], np.float32)
        return np.asarray(cv2.warpAffine(ink, matrix, (ink.shape[1] + 80, HEIGHT)), np.float32)

    scores = np.array([np.square(sheared(shear).sum(0)).sum() for shear in _SHEARS])
    weights = np.maximum(scores - np.quantile(scores, 0.75), 0) + 1e-6
    shear = float(np.average(_SHEARS, weights=weights))
    return float(np.degrees(np.arctan(shear))), sheared(shear)


def _is_ruled(darkness: Floats) -> float:
    """Whether a thin ridge runs level for a line's height and a half, in much of the picture."""
    smooth = cv2.blur(darkness, (7, 1))
    ridges = np.maximum(smooth[1:], smooth[:-1]) > 0.07
    parts = np.array_split(ridges, max(ridges.shape[1] // 96, 1), axis=1)
    return float(np.mean([part.mean(1).max() > 0.98 for part in parts]) > 0.6)


def _wander(ink: Floats) -> float:
    """How far the writing's level moves along the line."""
    parts = [part.sum(1) for part in np.array_split(ink, max(ink.shape[1] // 128, 1), axis=1)]
    return float(
        np.std([np.average(np.arange(HEIGHT), weights=part**2) for part in parts if part.sum() > 5] or 0)
    )
