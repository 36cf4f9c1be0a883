"""Random changes that make one real line stand for many hands and pens."""

import cv2
import numpy as np
from numpy.typing import NDArray

from trainer.core.preprocessing import Pixels

_LOG_STRETCH = 0.2
_LONG, _SHORT = 1.25, 0.8
# Lengths are in line heights.
_SLANT, _PAGE_SLANT, _TILT = 0.35, 0.15, 0.012
_LOG_ZOOM = 0.13
_SHIFT = 0.04
_WOBBLE = (0.045, 0.025)  # standard deviation of the elastic field, across and up
_WOBBLE_CELL = 0.4
_ERASED_STRIPS_PER_HEIGHT = 0.15
_STRIP_WIDTH = (0.05, 0.22)


def draw_stretches(kind: str, count: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Factors on the widths of lines. The batch planner draws them, because it must know every width."""
    if kind == "coquenet":
        return random.choice([_LONG, _SHORT, 1, 1, 1, 1, 1], count)
    return np.exp(random.uniform(-_LOG_STRETCH, _LOG_STRETCH, count) * (kind == "standard"))


def augment(kind: str, ink: Pixels, stretch: float, random: np.random.Generator) -> Pixels:
    """Return a varied copy of a preprocessed line, of the same size."""
    if kind == "coquenet" and stretch == 1:
        return _one_of_four(ink, random)
    return _everything(ink, random) if kind == "standard" else ink


def vary_page(random: np.random.Generator) -> NDArray[np.float64]:
    """A random matrix that stretches, slants and turns a page."""
    across, down = np.exp(random.uniform(-1, 1, 2) * [_LOG_STRETCH, _LOG_ZOOM])
    return np.array(
        [[across, random.uniform(-_TILT, _TILT)], [random.uniform(-_PAGE_SLANT, _PAGE_SLANT), down]]
    )


def augment_page(ink: Pixels, height: int, random: np.random.Generator) -> Pixels:
    """What `standard` does to a line of this `height`, but for the changes that `vary_page` has made."""
    rows, width = ink.shape
    across, up = _wobble(rows, width, height, random)
    across += np.arange(width, dtype=np.float32)
    up += np.arange(rows, dtype=np.float32)[:, None]
    ink = _change_pen(np.asarray(cv2.remap(ink, across, up, cv2.INTER_LINEAR), np.uint8), random)
    for top in range(0, rows, height):
        _erase_strips(ink[top : top + height], height, random)
    return ink


def add_ruling(grey: Pixels, random: np.random.Generator) -> Pixels:
    """The same writing on lined paper."""
    height = len(grey)
    spacing, thickness = random.uniform(0.3, 0.6) * height, max(random.uniform(0.015, 0.035) * height, 1)
    distance = np.abs((np.arange(height) + random.uniform(0, spacing)) % spacing - spacing / 2)
    darkness = np.clip(thickness / 2 + 0.5 - distance, 0, 1) * random.uniform(0.3, 0.7)
    return np.asarray(grey * (1 - darkness[:, None]), np.uint8)


def _one_of_four(ink: Pixels, random: np.random.Generator) -> Pixels:
    """Coquenet et al. 2019 use each line as it is and with each of six changes alone. Two are stretches."""
    change = random.choice(["none", "contrast", "sign", "wider strokes", "taller strokes"])
    if change == "contrast":
        return np.asarray(ink * random.uniform(0.4, 0.8), np.uint8)
    if change.endswith("strokes"):
        return np.asarray(
            cv2.dilate(ink, np.ones((1, 2) if change == "wider strokes" else (2, 1), np.uint8)), np.uint8
        )
    return 255 - ink if change == "sign" else ink


def _everything(ink: Pixels, random: np.random.Generator) -> Pixels:
    ink = _change_pen(_warp(ink, random), random)
    _erase_strips(ink, len(ink), random)
    return ink


def _erase_strips(ink: Pixels, height: int, random: np.random.Generator) -> None:
    for _ in range(random.poisson(_ERASED_STRIPS_PER_HEIGHT * ink.shape[1] / height)):
        start = random.integers(ink.shape[1])
        ink[:, start : start + round(random.uniform(*_STRIP_WIDTH) * height)] = 0


def _wobble(rows: int, width: int, height: int, random: np.random.Generator) -> list[NDArray[np.float32]]:
    """How far each pixel moves, across and up."""
    cells = (round(rows / height / _WOBBLE_CELL) + 1, round(width / height / _WOBBLE_CELL) + 2)
    wobble = random.standard_normal((2, *cells)) * np.reshape(_WOBBLE, (2, 1, 1)) * height * random.random()
    return [np.asarray(cv2.resize(field, (width, rows)), np.float32) for field in wobble.astype(np.float32)]


def _warp(ink: Pixels, random: np.random.Generator) -> Pixels:
    """Slant, zoom, shift and wobble in one resampling."""
    height, width = ink.shape
    across, up = _wobble(height, width, height, random)
    slant, log_zoom, shift = (random.uniform(-limit, limit) for limit in (_SLANT, _LOG_ZOOM, _SHIFT))
    from_middle = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2
    # Reading from beyond both ends keeps slanted first and last letters inside the picture.
    margin = abs(slant) * height / 3
    across += np.linspace(-margin, width - 1 + margin, width, dtype=np.float32) + slant * from_middle
    up += from_middle * float(np.exp(log_zoom)) + (height - 1) / 2 + shift * height
    return np.asarray(cv2.remap(ink, across, up, cv2.INTER_LINEAR), np.uint8)


def _change_pen(ink: Pixels, random: np.random.Generator) -> Pixels:
    """Thicken or thin the strokes: a tone curve moves their soft edges by fractions of a pixel."""
    if random.random() < 0.3:
        ink = np.asarray(cv2.GaussianBlur(ink, (3, 3), random.uniform(0.4, 0.9)), np.uint8)
    curve = np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.6, 0.6)) * random.uniform(200, 300)
    return np.asarray(cv2.LUT(ink, np.minimum(curve, 255).astype(np.uint8)), np.uint8)
