"""Random changes that make one real line stand for many hands and pens.

They work on a whole batch, on its device. The host draws the few random numbers, so every device gets the same ones.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from trainer.core.devices import upload

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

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
_BLURRED_SHARE = 0.3
_STRONG_WOBBLE, _STRONG_ERASING = 1.4, 3.5


class Widths(NamedTuple):
    """Of a batch's lines, in pixels."""

    stored: Integers
    stretched: Integers
    padded: int


def draw_stretches(kind: str, count: int, random: np.random.Generator) -> Floats:
    """Factors on the widths of lines. The batch planner draws them, because it must know every width."""
    if kind == "coquenet":
        return random.choice(np.array([_LONG, _SHORT, 1, 1, 1, 1, 1], np.float64), count)
    return np.exp(random.uniform(-_LOG_STRETCH, _LOG_STRETCH, count) * (kind != "none"))


def augment_lines(kind: str, ink: Tensor, widths: Widths, random: np.random.Generator) -> Tensor:
    """Vary (lines, height, columns) of uint8 ink, and bring each line to its stretched width."""
    count, height, _ = ink.shape
    inside = np.arange(widths.padded) < widths.stretched[:, None]
    if kind == "coquenet":
        plain = np.zeros(count)
        varied = _resample(ink, _line_knots(widths, height, plain, plain, plain), height, widths.padded)
        return _keep(_one_of_four(varied, widths.stored == widths.stretched, random), inside[:, None])
    slant, log_zoom, shift = (random.uniform(-limit, limit, count) for limit in (_SLANT, _LOG_ZOOM, _SHIFT))
    wobble, erasing = (_STRONG_WOBBLE, _STRONG_ERASING) if kind == "strong" else (1, 1)
    knots = _wobbled(_line_knots(widths, height, slant, log_zoom, shift), wobble * height, random)
    varied = _change_pen(_resample(ink, knots, height, widths.padded), random)
    return _keep(varied, (inside & _between_strips(count, widths.padded, height, random, erasing))[:, None])


def vary_page(random: np.random.Generator) -> Floats:
    """A random matrix that stretches, slants and turns a page."""
    across, down = np.exp(random.uniform(-1, 1, 2) * [_LOG_STRETCH, _LOG_ZOOM])
    return np.array(
        [[across, random.uniform(-_TILT, _TILT)], [random.uniform(-_PAGE_SLANT, _PAGE_SLANT), down]]
    )


def augment_pages(ink: Tensor, height: int, random: np.random.Generator) -> Tensor:
    """What `standard` does to lines of this `height`, but for the changes that `vary_page` has made."""
    count, rows, width = ink.shape
    knots = np.tile(np.stack(np.broadcast_arrays(*_knots(rows, width, height))), (count, 1, 1, 1))
    varied = _change_pen(_resample(ink, _wobbled(knots, height, random), rows, width), random)
    kept = _between_strips(count * -(-rows // height), width, height, random).reshape(count, -1, width)
    return _keep(varied, kept.repeat(height, 1)[:, :rows])


def _knots(rows: int, width: int, height: int) -> tuple[Floats, Floats]:
    """The x and y of a coarse grid from the first pixel to the last."""
    across, down = (np.linspace(0, n - 1, round(n / height / _WOBBLE_CELL) + 2) for n in (width, rows))
    return across, down[:, None]


def _line_knots(widths: Widths, height: int, slant: Floats, log_zoom: Floats, shift: Floats) -> Floats:
    """(lines, 2, rows, columns): the x and y in the stored line from which each knot is read."""
    x, y = _knots(height, widths.padded, height)
    stored, stretched, slant, log_zoom, shift = np.array([*widths[:2], slant, log_zoom, shift])[
        ..., None, None
    ]
    middle = (height - 1) / 2
    # Reading from beyond both ends keeps slanted first and last letters inside the picture.
    margin = abs(slant) * height / 3
    across = x * (stored - 1 + 2 * margin) / (stretched - 1) - margin + slant * (y - middle)
    down = (y - middle) * np.exp(log_zoom) + middle + shift * height
    return np.stack(np.broadcast_arrays(across, down), 1)


def _wobbled(knots: Floats, height: float, random: np.random.Generator) -> Floats:
    sizes = random.random((len(knots), 1, 1, 1)) * np.reshape(_WOBBLE, (2, 1, 1)) * height
    wobbled: Floats = knots + random.standard_normal(knots.shape) * sizes
    return wobbled


def _resample(ink: Tensor, knots: Floats, rows: int, width: int) -> Tensor:
    """Every change of shape in one resampling."""
    # torch counts from -1 at one edge of the picture to 1 at the other.
    scaled = (2 * knots + 1) / np.reshape([ink.shape[2], ink.shape[1]], (2, 1, 1)) - 1
    grid = functional.interpolate(_upload(scaled, ink), (rows, width), mode="bilinear", align_corners=True)
    return functional.grid_sample(ink[:, None].float(), grid.permute(0, 2, 3, 1), align_corners=False)[:, 0]


def _change_pen(ink: Tensor, random: np.random.Generator) -> Tensor:
    """Thicken or thin the strokes: a tone curve moves their soft edges by fractions of a pixel."""
    if len(chosen := np.flatnonzero(random.random(len(ink)) < _BLURRED_SHARE)):
        places, sides = upload(chosen, ink.device), np.exp(-0.5 / random.uniform(0.4, 0.9, len(chosen)) ** 2)
        share = _upload(2 * sides / (1 + 2 * sides), ink)[:, None, None]
        padded = functional.pad(ink.index_select(0, places), (1, 1, 1, 1))
        rows = padded[:, 1:-1].lerp((padded[:, :-2] + padded[:, 2:]) / 2, share)
        ink.index_copy_(0, places, rows[..., 1:-1].lerp((rows[..., :-2] + rows[..., 2:]) / 2, share))
    powers, darkest = np.exp(random.uniform(-0.6, 0.6, len(ink))), random.uniform(200, 300, len(ink))
    power, gain = _upload(np.stack([powers, darkest / 255**powers]), ink)[..., None, None]
    # On a CPU, `pow` and the logarithm of 0 are both several times slower than this.
    return ink.clamp_(min=1e-4).log_().mul_(power).exp_().mul_(gain).clamp_(max=255)


def _between_strips(
    count: int, width: int, height: int, random: np.random.Generator, factor: float = 1
) -> NDArray[np.bool_]:
    """For `count` lines, the columns that are not erased."""
    strips = random.poisson(factor * _ERASED_STRIPS_PER_HEIGHT * count * width / height)
    lines, starts = random.integers(count, size=strips), random.integers(width, size=strips)
    lengths = random.uniform(*_STRIP_WIDTH, strips) * height
    steps = np.minimum(np.arange(_STRIP_WIDTH[1] * height), lengths[:, None] - 0.5).astype(int)
    kept = np.ones((count, width), bool)
    kept[lines[:, None], np.minimum(starts[:, None] + steps, width - 1)] = False
    return kept


def _one_of_four(ink: Tensor, unstretched: NDArray[np.bool_], random: np.random.Generator) -> Tensor:
    """Coquenet et al. 2019 use each line as it is and with each of six changes alone. Two are stretches."""
    changes = [
        ink * _upload(random.uniform(0.4, 0.8, (len(ink), 1, 1)), ink),
        255 - ink,
        torch.maximum(ink, functional.pad(ink, (1, -1))),
        torch.maximum(ink, functional.pad(ink, (0, 0, 1, -1))),
    ]
    chosen = upload(random.integers(len(changes) + 1, size=len(ink)) * unstretched, ink.device)
    for number, changed in enumerate(changes, 1):
        ink = torch.where(chosen[:, None, None] == number, changed, ink)
    return ink.round_()


def _keep(ink: Tensor, kept: NDArray[np.bool_]) -> Tensor:
    return ink.to(torch.uint8).mul_(upload(kept.view(np.uint8), ink.device))


def _upload(values: Floats, beside: Tensor) -> Tensor:
    return upload(values.astype(np.float32), beside.device)
