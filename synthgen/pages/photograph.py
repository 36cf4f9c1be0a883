"""A flat sheet as a camera sees it: folded, torn, in a book or on a table, and from an angle.

The picture and its labels go through one map, so that they go on fitting each other.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.core.randomness import Floats, Pixels
from synthgen.core.recipe import Page
from synthgen.documents.record import PageLine, Points, Region
from synthgen.documents.regions import outlined
from synthgen.paper.other_side import other_side

_NODE = 32  # pixels between the points at which the map and the light are computed
_SLACK = 1.5  # pixels by which resampling and rounding can take ink beyond an outline
_SHIFTS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class View(NamedTuple):
    """Where each point of the photograph lies on the flat picture."""

    size: tuple[int, int]
    matrix: Floats
    """The perspective, from the sheet to the photograph."""
    curl: float
    """How far the edge of the sheet rises, in pixels."""
    hinge: float
    """The x of that edge."""

    def _lift(self, points: Points) -> Points:
        """It depends on x alone and moves y, which keeps the map easy to invert."""
        return np.asarray(self.curl * np.exp(-5 * np.abs(points[:, :1] - self.hinge) / self.size[0]) * (0, 1))

    def forward(self, points: Points) -> Points:
        return _project(points + self._lift(points), self.matrix)

    def apply(self, pixels: Pixels, ground: Sequence[float]) -> Pixels:
        # The nodes lie where `resize` takes them to be, with one more all round.
        xs, ys = ((np.arange(-1, side // _NODE + 2) + 0.5) * _NODE - 0.5 for side in self.size)
        flat = _project(np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2), np.linalg.inv(self.matrix))
        nodes = (flat - self._lift(flat)).reshape(len(ys), len(xs), 2).astype(np.float32)
        source = cv2.resize(nodes, None, fx=_NODE, fy=_NODE)[_NODE:, _NODE:][: self.size[1], : self.size[0]]
        return np.asarray(cv2.remap(pixels, source, None, cv2.INTER_LINEAR, borderValue=ground), np.uint8)


def photograph(
    pixels: Pixels,
    mask: Pixels | None,
    regions: Sequence[Region],
    settings: Page,
    line_height: int,
    random: Random,
) -> tuple[Pixels, Pixels | None, Sequence[Region]]:
    """Draws on `pixels`."""
    folded, torn, bound, surrounded = (
        random.random() < share
        for share in (settings.folds, settings.tears, settings.bound, settings.surround)
    )
    tilt, curl, shade = (
        max(random.uniform(*each), 0) for each in (settings.perspective, settings.sheet_curl, settings.shade)
    )
    ground = [random.choice((15, 35, 60, 110, 235))] * 3
    (height, width), at_right = pixels.shape[:2], random.random() < 0.5
    if folded:
        _fold(pixels, random)
    if torn:
        _tear(pixels, regions, ground, random)
    left = right = top = bottom = 0
    if surrounded or bound:
        left, right, top, bottom = (round(width * random.uniform(0.02, 0.07)) + 8 for _ in range(4))
        sides = top, bottom, left, right
        pixels = np.asarray(cv2.copyMakeBorder(pixels, *sides, cv2.BORDER_CONSTANT, value=ground), np.uint8)
        mask = None if mask is None else np.pad(mask, ((top, bottom), (left, right)))
        if bound:
            _bind(pixels[top:-bottom], (left, right), at_right, line_height, random)
        if surrounded and random.random() < 0.4:
            _ruler(pixels[-bottom:], random)
    size = pixels.shape[1], len(pixels)
    view = View(size, np.eye(3, dtype=np.float32), 0, 0)
    if tilt or curl:
        view = _view(size, tilt, curl * height * random.choice((-1, 1)), left + width * at_right, random)
        pixels, mask = view.apply(pixels, ground), None if mask is None else view.apply(mask, [0])
    if shade:
        _shade(pixels, shade, random)
    if tilt or curl or left:
        regions = _moved(
            regions, lambda points: view.forward(points + np.array([left, top])), size, bool(tilt or curl)
        )
    return pixels, mask, regions


def _project(points: Points, matrix: Points) -> Points:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(mapped[:, :2] / mapped[:, 2:])


def _view(size: tuple[int, int], tilt: float, curl: float, hinge: float, random: Random) -> View:
    """Every corner is moved inwards, so that nothing of the sheet is lost."""
    frame = (_SHIFTS + 1) / 2 * size + (_SHIFTS[:, 1:] * curl > 0) * (0, curl)
    inwards = np.array([[random.uniform(0, tilt), random.uniform(0, 0.6 * tilt)] for _ in range(4)])
    seen = ((_SHIFTS + 1) / 2 - _SHIFTS * inwards) * size
    matrix = cv2.getPerspectiveTransform(frame.astype(np.float32), seen.astype(np.float32))
    return View(size, np.asarray(matrix), curl, hinge)


def _moved(
    regions: Sequence[Region], where: Callable[[Points], Points], size: Sequence[int], bent: bool
) -> list[Region]:
    def whole(points: Points) -> Points:
        return np.asarray(np.minimum(np.maximum(np.rint(points), 0), size), np.int32)

    def boxes(own: Points | None) -> Points | None:
        if own is None:
            return None
        points = where(own[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)).reshape(-1, 4, 2)
        around = np.stack([np.floor(points.min(1)), np.ceil(points.max(1))], 1)
        return np.asarray(whole(around).reshape(-1, 4) * (own[:, 2:3] > 0))

    def line(own: PageLine) -> PageLine:
        polygon = where(own.polygon)
        polygon = _widened(polygon) if bent else polygon
        return own._replace(
            polygon=whole(polygon),
            baseline=whole(where(own.baseline)),
            word_boxes=boxes(own.word_boxes),
            character_boxes=boxes(own.character_boxes),
        )

    moved = [
        each._replace(polygon=whole(where(each.polygon)), lines=list(map(line, each.lines)))
        for each in regions
    ]
    return outlined(moved, keep=True)


def _widened(polygon: Points) -> Points:
    """Both kinds of outline run clockwise on the screen."""
    edges = np.diff(polygon, axis=0, append=polygon[:1]) @ [[0, -1], [1, 0]]
    normals = edges / (np.hypot(edges[:, :1], edges[:, 1:]) + 1e-6)
    return np.asarray(polygon + _SLACK * (normals + np.concatenate([normals[-1:], normals[:-1]])))


def _dim(pixels: Pixels, light: Points) -> None:
    """`light` is a factor for each column."""
    pixels[:] = np.minimum(pixels * (light if pixels.ndim == 2 else light[:, None]).astype(np.float32), 255)


def _fold(pixels: Pixels, random: Random) -> None:
    """A crease is dark on one side and light on the other."""
    for sheet, parts in ((pixels, random.choice((1, 2))), (pixels.swapaxes(0, 1), random.choice((2, 3)))):
        reach = max(sheet.shape[1] // 80, 2)
        for part in range(1, parts):
            middle, offsets = int(sheet.shape[1] * random.gauss(part / parts, 0.01)), np.arange(-reach, reach)
            crease = np.exp(-4 * np.abs(offsets) / reach) * np.where(offsets < 0, -1, 0.25)
            _dim(sheet[:, middle - reach : middle + reach], 1 + random.uniform(0.1, 0.3) * crease)


def _tear(pixels: Pixels, regions: Sequence[Region], ground: Sequence[float], random: Random) -> None:
    """One edge is ragged, but never as far as the writing."""
    size, axis, far = pixels.shape[1::-1], random.randrange(2), random.random() < 0.5
    held = [region.polygon[:, axis] for region in regions] or [np.array([size[axis] // 2])]
    room = size[axis] - max(map(np.max, held)) if far else min(map(np.min, held))
    walk = np.cumsum([random.gauss(0, 1) for _ in range(80)])
    depth = min(room - 3, 0.08 * size[axis]) * ((walk - walk.min()) / np.ptp(walk)) ** 2
    edge = np.column_stack([np.pad(depth, 1, constant_values=-9), np.linspace(-9, size[1 - axis] + 9, 82)])
    edge[:, 0] = size[axis] - edge[:, 0] if far else edge[:, 0]
    if room > 3:
        cv2.fillPoly(pixels, [edge[:, :: 1 - 2 * axis].astype(np.int32)], ground, cv2.LINE_AA)


def _bind(book: Pixels, sides: tuple[int, int], at_right: bool, line_height: int, random: Random) -> None:
    """A strip of the facing page and the gutter on one side, and the edges of other pages on the other."""
    book, (facing, outer) = (book[:, ::-1], sides[::-1]) if at_right else (book, sides)
    paper = np.median(book[::16, facing:-outer:16], (0, 1))
    book[:, :facing] = paper
    tile = other_side(line_height)[:, ::-1]
    writing = np.take(tile[:, : facing * 2 // 3], range(len(book)), 0, mode="wrap")[
        :, :: -1 if at_right else 1
    ]
    strip = book[:, : writing.shape[1]]
    strip[:] = strip * (1 - 0.8 * writing.reshape(*writing.shape, *[1] * (book.ndim - 2)))
    offsets = np.abs(np.arange(3 * facing) - facing) / facing
    _dim(book[:, : 3 * facing], 1 - random.uniform(0.3, 0.6) * np.exp(-4 * offsets))
    edges = book[:, -outer : -outer // 2]
    edges[:] = paper
    _dim(edges, np.array([random.uniform(0.55, 0.95) for _ in range(edges.shape[1])]))


def _ruler(strip: Pixels, random: Random) -> None:
    (height, width), step = strip.shape[:2], max(strip.shape[1] // 150, 3)
    start = int(width * random.uniform(0.05, 0.4))
    ruler = strip[height // 3 :, start : start + width // 2]
    ruler[:] = 225
    ruler[: height // 6, ::step] = ruler[: height // 3, :: 5 * step] = 30


def _shade(pixels: Pixels, depth: float, random: Random) -> None:
    """The soft shadow of a hand or a phone."""
    xs, ys = np.meshgrid(np.linspace(0, 1, 48), np.linspace(0, 1, 48))
    distance = np.hypot(xs - random.uniform(-0.2, 1.2), ys - random.choice((-0.1, 1.1)))
    light = 1 - depth / (1 + np.exp(random.uniform(6, 30) * (distance - random.uniform(0.3, 0.7))))
    small = (255 * light).astype(np.uint8)
    factors = cv2.resize(small if pixels.ndim == 2 else np.dstack([small] * 3), pixels.shape[1::-1])
    cv2.multiply(pixels, factors, pixels, 1 / 255)
