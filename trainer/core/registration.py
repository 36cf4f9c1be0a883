"""How the lines of a page's record lie on its scan. The size in a file's header can be wrong, so the ink decides."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synthgen import UserError
from synthgen.documents import Document, Page, PageLine, Points, Size, exif_turn, outlined, read_grey
from trainer.core.baselines import outline_of
from trainer.core.page_measures import darkness_of
from trainer.core.preprocessing import Pixels, dark_on_light, shrunk

_SHAPE_TOLERANCE, _OVERHANG = 0.03, 1.1
_ROWS, _STROKE = 600, 9  # pixels, when lines are compared with the ink
_CLEARLY_BETTER = 1.15


class Registered(NamedTuple):
    page: Page
    """With a true size, and an outline for each line that has a baseline."""
    grey: Pixels
    as_shown: bool
    """Whether `grey` is simply what `read_grey` gives for the picture."""


class _View(NamedTuple):
    grey: Pixels
    size: Size | None
    turn: int
    """What its EXIF data would turn it by."""

    @property
    def scale(self) -> Points:
        return np.asarray(np.array(self.grey.shape[::-1]) / (self.size or self.grey.shape[::-1]))


def register(page: Page) -> Registered:
    assert page.picture
    name, shapes = page.picture.name, [shape for shape in map(_shape, page.lines) if len(shape) > 1]
    grey, turn = read_grey(page.picture, name, page.number), exif_turn(page.picture, name, page.number)
    # Programs that ignore EXIF have drawn their lines on the pixels as they are stored.
    pictures = {0: grey, turn: np.ascontiguousarray(np.rot90(grey, turn // 90))}
    declared = [_View(pixels, page.size, degrees) for degrees, pixels in pictures.items()]
    unscaled = [view._replace(size=None) for view in declared if np.abs(view.scale - 1).max() > 0.01]
    declared = [view for view in declared if abs(np.divide(*view.scale) - 1) <= _SHAPE_TOLERANCE]
    views = [view for view in declared if _holds(view, shapes)]
    # Where the header is not even of the scan's shape, the scan may also have been cropped since.
    views += [
        view for view in unscaled if shapes and _holds(view, shapes) and (views or _sits_on_ink(view, shapes))
    ]
    if not views:
        described = (
            f"describes a page of {page.size[0]:g} x {page.size[1]:g}"
            if page.size and not declared
            else "has lines far outside it"
        )
        raise UserError(
            f"{name} is {grey.shape[1]} x {len(grey)} px, but its XML {described}. "
            "Use the picture that the lines were drawn on."
        )
    best = views[0]
    if views[1:] and shapes:
        fits = [_fit(view, shapes) for view in views]
        best = next(view for view, fit in zip(views, fits, strict=True) if fit * _CLEARLY_BETTER >= max(fits))
    return Registered(_on(best, page, shapes), best.grey, not best.turn and not page.number)


def _shape(line: PageLine) -> Points:
    return line.polygon if _has_outline(line) else line.baseline


def _has_outline(line: PageLine) -> bool:
    return len(line.polygon) > 2 and cv2.contourArea(cv2.convexHull(line.polygon.astype(np.float32))) > 0


def _holds(view: _View, shapes: Sequence[Points]) -> bool:
    """Real files have a stray line or point outside their page."""
    limits = _OVERHANG * np.array(view.size or view.grey.shape[::-1])
    return sum(bool((shape.max(0) > limits).any()) for shape in shapes) <= max(len(shapes) / 3, 1)


def _maps(view: _View, shapes: Sequence[Points]) -> list[NDArray[np.float32]]:
    """Small pictures of the ink and of the lines, each with a mean of 0 and a length of 1."""
    small = dark_on_light(shrunk(view.grey, _ROWS))
    ink = darkness_of(small, _STROKE, _STROKE).astype(np.float32)
    lines = np.zeros_like(small)
    for shape in shapes:
        points = [(shape * view.scale * len(small) / len(view.grey)).round().astype(np.int32)]
        cv2.fillPoly(lines, points, 1)
        cv2.polylines(lines, points, False, 1, 1 if cv2.contourArea(points[0]) else _STROKE)
    centred = (each - each.mean() for each in (ink, lines.astype(np.float32)))
    return [each / max(float(np.linalg.norm(each)), 1e-9) for each in centred]


def _fit(view: _View, shapes: Sequence[Points]) -> float:
    return max(float(np.vdot(*_maps(view, shapes))), 0)


def _sits_on_ink(view: _View, shapes: Sequence[Points]) -> bool:
    """Whether no shift of the lines would make them fit clearly better."""
    ink, lines = _maps(view, shapes)
    shifted = np.fft.irfft2(np.fft.rfft2(ink) * np.fft.rfft2(lines).conj(), ink.shape)
    return bool(shifted[0, 0] * _CLEARLY_BETTER >= shifted.max() > 0.1)


def _on(view: _View, page: Page, shapes: Sequence[Points]) -> Page:
    changed = {}
    extent = sum((np.ptp(shape, axis=0) for shape in shapes), np.zeros(2))
    turn = view.turn if view.turn == 180 or extent[1] > extent[0] else 0
    bare = [line for line in page.lines if len(line.baseline) > 1 and not _has_outline(line)]
    grey = dark_on_light(view.grey) if bare else view.grey
    baselines = [line.baseline * view.scale for line in page.lines if bare and len(line.baseline) > 1]
    for number, line in enumerate(page.lines):
        if any(line is each for each in bare):
            line = line._replace(polygon=outline_of(line.baseline * view.scale, baselines, grey) / view.scale)
        changed[0, number] = line._replace(turn=line.turn or turn)
    (page,) = Document("", [page]).with_lines(changed).pages
    pixels = view.grey.shape[1], len(view.grey)
    return page._replace(
        size=view.size or pixels, pixels=pixels, regions=outlined(page.regions) if bare else page.regions
    )
