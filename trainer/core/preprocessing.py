"""The one way from a picture of a line to a network's input, for training, scoring and reading alike."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen import UserError

Pixels = NDArray[np.uint8]

MIN_CONTRAST = 24  # grey levels; keeps the grain of blank paper from being stretched into ink
_CENTRE_WINDOW = 4  # line heights over which the middle of the writing is averaged
_SPREADS_PER_HEIGHT = 8.0  # room for ascenders and descenders, in mean distances of ink from the middle
_USUAL_MARGIN, _ANY_MARGIN = (0.4, 1.5), (0.2, 2.2)  # the least and most of a crop's height that is read
_FAINT = 100
_WIDEST = 250  # in heights; a lone rule would otherwise become several times as long
_NARROWING = 0.85  # an ordinary line then keeps about the width that its crop would give it
_PITCH, _LONGEST_STEP = 0.22, 1.25  # in heights: the usual step from one stroke to the next, and a gap's most
_DOUBT = 10  # steps of the usual size that are counted in, so that a lone letter is barely changed


def check_grey(grey: Pixels) -> None:
    if not isinstance(grey, np.ndarray):
        raise UserError(
            f"A picture is a {type(grey).__name__}. Give 2-D uint8 arrays, or files to `predict`."
        )
    if grey.ndim != 2 or grey.dtype != np.uint8 or not grey.size:
        raise UserError(f"A picture is {grey.dtype} of shape {grey.shape}. Give 2-D uint8 arrays.")


@dataclass(frozen=True)
class Preprocessing:
    """What is done to a line before a network sees it. It is stored with the weights."""

    height: int
    straighten: bool = True
    """Level the writing, centre it and bring it to a standard height."""
    keep_aspect: bool = False
    """Let the width follow the height of the writing, and not that of the crop. Margins then make no difference."""
    even_pitch: bool = False
    """Scale the width so that strokes follow each other at one distance, be the hand cramped or sprawling."""

    def width_for(self, aspect: float) -> int:
        return max(round(aspect * self.height), self.height // 2)

    def __call__(self, grey: Pixels, width: int | None = None) -> Pixels:
        """Return ink (255) on paper (0) at the model's height; `width` overrides the line's own."""
        check_grey(grey)
        if width or not (self.straighten and self.keep_aspect):
            ink = self._ink(grey, width or self.width_for(grey.shape[1] / grey.shape[0]))
            spans = _ANY_MARGIN if self.keep_aspect else _USUAL_MARGIN
            return _straighten(ink, self.height, self.height, spans)[0] if self.straighten else ink
        ink = self._ink(grey, self.width_for(grey.shape[1] / grey.shape[0] * self._rows(grey) / self.height))
        level, span = _straighten(ink, self.height, len(ink), _ANY_MARGIN)
        if ink.max() <= _FAINT:
            return level
        scale = _NARROWING * self.height / span
        if self.even_pitch:
            scale *= _to_usual_pitch(level, scale)
        columns = min(max(round(scale * level.shape[1]), self.height // 2), _WIDEST * self.height)
        return np.asarray(cv2.resize(level, (columns, self.height), interpolation=cv2.INTER_AREA), np.uint8)

    def _rows(self, grey: Pixels) -> int:
        """Straightening resamples the rows itself, and is sharper when it starts from more of them."""
        return min(max(len(grey), self.height), self.height * 3 // 2) if self.straighten else self.height

    def _ink(self, grey: Pixels, width: int) -> Pixels:
        rows = self._rows(grey)
        shrinking = grey.shape[0] > 1.5 * rows or grey.shape[1] > 1.5 * width
        resized = cv2.resize(
            grey, (width, rows), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        )
        return _stretch_contrast(np.asarray(resized, np.uint8))


def dark_on_light(grey: Pixels) -> Pixels:
    """The picture of a line or a page, inverted if it is a negative."""
    return ~grey if _is_negative(grey, _shades(grey)) else grey


def _shades(grey: Pixels) -> list[int]:
    """The grey levels of the darkest hundredth, of the median and of the lightest hundredth."""
    darker = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum() / grey.size
    return list(np.searchsorted(darker, [0.01, 0.5, 0.99]).tolist())


def _is_negative(grey: Pixels, shades: list[int]) -> bool:
    """Light areas may be margins or glare, so it is the thin strokes that decide."""
    dark, paper, light = shades
    if paper - dark > light - paper + MIN_CONTRAST:
        return False
    small = shrunk(grey, 96 if grey.shape[1] > 3 * len(grey) else 1000)
    window = min(max(len(small), 3), 63) | 1
    ground, run = cv2.medianBlur(small, window), np.ones((1, window), np.uint8)
    # Without what runs far along the rows, such as ruling and the edge of the sheet.
    lighter, darker = (
        cv2.morphologyEx(cv2.subtract(*pair), cv2.MORPH_TOPHAT, run).astype(np.float32)
        for pair in ((small, ground), (ground, small))
    )
    return bool(
        np.vdot(lighter, lighter**2) > 3 * np.vdot(darker, darker**2) and lighter.max() > MIN_CONTRAST
    )


def shrunk(grey: Pixels, rows: int) -> Pixels:
    if len(grey) <= rows:
        return grey
    size = max(grey.shape[1] * rows // len(grey), 1), rows
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.uint8)


def _stretch_contrast(grey: Pixels) -> Pixels:
    if _is_negative(grey, shades := _shades(grey)):
        shades = _shades(grey := ~grey)
    ink, paper, _ = shades
    table = np.clip((paper - np.arange(256)) * 255 / max(paper - ink, MIN_CONTRAST), 0, 255)
    return np.asarray(cv2.LUT(grey, table.astype(np.uint8)), np.uint8)


def weight_of(ink: Pixels) -> NDArray[np.float32]:
    """Faint pixels are ruling and stains, which must not pull the middle of the writing."""
    return np.maximum(ink.astype(np.float32) - _FAINT, 0)


def middle_of(weight: NDArray[np.float32], height: int) -> NDArray[np.float32]:
    """For each column, the row that a line of about this `height` runs along."""
    rows = len(weight)
    # A trace of ink at mid-height gives blank stretches a middle too.
    moments = np.stack([weight.sum(0) + 1, np.arange(rows, dtype=np.float32) @ weight + (rows - 1) / 2])
    for _ in range(2):
        moments = cv2.blur(moments, (_CENTRE_WINDOW * height + 1, 1))
    return np.asarray(moments[1] / moments[0], np.float32)


def _straighten(ink: Pixels, height: int, writing: int, spans: tuple[float, float]) -> tuple[Pixels, float]:
    """The level line, and how many rows of `ink` it spans. `writing` is about the line's height in `ink`."""
    rows, width = ink.shape
    weight = weight_of(ink)
    row, middle = np.arange(rows, dtype=np.float32), middle_of(weight, writing)
    spread = np.vdot(weight, np.abs(row[:, None] - middle)) / (weight.sum() + 1)
    span = np.clip(_SPREADS_PER_HEIGHT * spread, spans[0] * rows, spans[1] * rows)
    source_y = np.linspace(-span / 2, span / 2, height, dtype=np.float32)[:, None] + middle
    source_x = np.tile(np.arange(width, dtype=np.float32), (height, 1))
    return np.asarray(cv2.remap(ink, source_x, source_y, cv2.INTER_LINEAR), np.uint8), float(span)


def _to_usual_pitch(level: Pixels, scale: float) -> float:
    """The further factor on a level line's width, by the geometric mean of the steps across its small letters."""
    height = len(level)
    inked = level[round(0.4 * height) : round(0.62 * height)] > _FAINT
    rows, columns = np.divmod(np.flatnonzero(inked[:, 1:] > inked[:, :-1]), max(level.shape[1] - 1, 1))
    steps = np.minimum(np.diff(columns)[np.diff(rows) == 0] * scale / height, _LONGEST_STEP)
    return float(np.exp(np.log(_PITCH / steps).sum() / (len(steps) + _DOUBT)).clip(1 / 3, 2))
