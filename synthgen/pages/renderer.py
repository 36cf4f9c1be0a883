"""Writing a draft's lines onto one page, and outlining each."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from synthgen.core.randomness import Floats, Ints, compiled, subkey
from synthgen.core.recipe import Recipe
from synthgen.core.style import Style
from synthgen.documents.record import PageLine
from synthgen.fonts.outlines import NORMAL_X, NORMAL_Y, X, Y
from synthgen.pages.layouts import TypedLine
from synthgen.pages.text import length_of
from synthgen.paper.scan import PaperGeometry
from synthgen.paper.wear import ink_extent
from synthgen.text.cutting import code_points
from synthgen.writing.boxes import FAINTEST, find_boxes
from synthgen.writing.geometry import bend, bounds, thinnest_of, to_pixels
from synthgen.writing.vector_line import VectorLine

F = np.float32
_LEAST_SQUEEZE = 0.6
_BOOK_SKEW = math.radians(1.2)  # the shadow of a fold is always upright
_STEADIED_BY_RULING = 0.4


class _Patch(NamedTuple):
    """One line's ink, and where its corner lies before the page gets its margins."""

    ink: Floats
    left: int
    top: int
    baseline: Floats


def render_ink(
    lines: Sequence[TypedLine],
    vectors: Sequence[VectorLine],
    fold: float,
    right_to_left: bool,
    style: Style,
    recipe: Recipe,
    random: Random,
) -> tuple[Floats, PaperGeometry, list[PageLine]]:
    settings, writer, ruled = recipe.page, style[0], is_ruled(style)
    steady = style.copy()
    steady["slope"] = 0  # lines are turned whole, below
    steady["baseline_drift"] *= _STEADIED_BY_RULING if ruled else 1
    key = random.getrandbits(63)
    baselines = [bend(each, steady, subkey(key, number)) for number, each in enumerate(vectors)]
    extents = [tuple(map(float, bounds(each.points, F(1)))) for each in vectors]
    letter = (
        1.04
        * sum(right - left for left, right, _, _ in extents)
        / sum(length_of(each.text) for each in lines)
    )
    tall = float(np.median([top - bottom for _, _, bottom, top in extents]))
    pitch = max(tall, 2.0) * random.uniform(*settings.line_spacing)
    scale = recipe.height * random.uniform(*settings.size) / max(tall, 2.0)
    skew = math.radians(random.uniform(*settings.skew))
    skew = min(max(skew, -_BOOK_SKEW), _BOOK_SKEW) if fold else skew
    freedom = 0 if ruled else random.uniform(*settings.waywardness)
    slope, widest, patches = 0.0, letter * max(line.room for line in lines), []
    for line, own, baseline, (left, right, _, _) in zip(lines, vectors, baselines, extents, strict=True):
        squeeze = line.size * min(max(line.room * letter / (line.size * (right - left)), _LEAST_SQUEEZE), 1)
        across = line.column * letter + random.gauss(0, 0.2 + 0.2 * freedom)
        across = -across - squeeze * (right - left) if right_to_left else across
        down = (line.row + freedom * random.uniform(-0.08, 0.08)) * pitch
        # A line follows the one above it, so that they touch but never cross.
        slope = 0.85 * slope + freedom * random.uniform(-0.2, 0.2) * pitch / widest
        tilt = slope + (0 if ruled else math.radians(writer["slope"]))
        placing = left, squeeze, line.size, tilt, across, down, skew, scale
        x, y, width, height = _put(
            own.points, baseline, *placing, thinnest_of(own, style), own.proportions.inked
        )
        ink = own.rasterise(height, width)
        patches.append(_Patch(ink, x, y, baseline))
    before, after = ([round(scale * random.uniform(*settings.margins)) for _ in range(2)] for _ in range(2))
    x0, y0 = min(each.left for each in patches) - before[0], min(each.top for each in patches) - before[1]
    width = max(each.left + each.ink.shape[1] for each in patches) + after[0] - x0
    height = max(each.top + len(each.ink) for each in patches) + after[1] - y0
    page, written = np.zeros((height, width), np.float32), []
    for line, own, (ink, x, y, baseline) in zip(lines, vectors, patches, strict=True):
        corner = x - x0, y - y0
        polygon, baseline_points = _paste(page, ink, baseline, *corner, scale * line.size)
        words = characters = None
        if recipe.labels.boxes:
            found = find_boxes(own.points, own.owners, own.filled, code_points(line.text), ink)
            characters, words = (
                boxes + np.array(2 * corner, np.int32) * (boxes[:, 2:3] > 0) for boxes in found
            )
        written.append(PageLine(line.text, polygon, baseline_points, words, characters))
    spacing, rule_slope = pitch * scale / math.cos(skew), -math.tan(skew)
    rule = 0.15 * scale - y0 + rule_slope * x0
    middle = (-1 if right_to_left else 1) * fold * letter * scale - x0 + math.sin(skew) * height / 2
    geometry = PaperGeometry(
        recipe.height, rule, rule_slope, spacing / (2 if writer["squared"] else 1), fold and middle
    )
    return page, geometry, written


def is_ruled(style: Style) -> bool:
    return bool(style[0]["lined"] or style[0]["squared"])


@compiled
def _put(
    points: Floats, baseline: Floats, left: float, squeeze: float, size: float, tilt: float,
    across: float, down: float, skew: float, scale: float, thinnest: float, inked: float,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Move a line to its place on the turned page, in the pixels of its own patch. Returns the patch's box."""
    cos, sin = F(np.cos(skew)), F(np.sin(skew))
    for moved in (points[:, :2], baseline[:, :2]):
        for i in range(len(moved)):
            x = (moved[i, X] - F(left)) * F(squeeze)
            x, y = x + F(across), moved[i, Y] * F(size) + F(tilt) * x - F(down)
            moved[i, X], moved[i, Y] = cos * x - sin * y, sin * x + cos * y
    for i in range(len(points)):
        x, y = points[i, NORMAL_X], points[i, NORMAL_Y]
        points[i, NORMAL_X], points[i, NORMAL_Y] = cos * x - sin * y, sin * x + cos * y
    first, last, bottom, top = bounds(points, F(1))
    for i in range(len(baseline)):  # a lone dash, too, stands on its baseline
        bottom, top = min(bottom, baseline[i, Y]), max(top, baseline[i, Y])
    x0, y0 = int(np.floor(first * scale)) - 2, int(np.floor(-top * scale)) - 2
    to_pixels(points, scale, F(-x0), F(-y0), thinnest, inked)
    for i in range(len(baseline)):
        baseline[i, X], baseline[i, Y] = baseline[i, X] * scale - x0, -baseline[i, Y] * scale - y0
    return x0, y0, int(np.ceil(last * scale)) + 2 - x0, int(np.ceil(-bottom * scale)) + 2 - y0


@compiled
def _paste(
    page: Floats, ink: Floats, baseline: Floats, left: int, top: int, x_height: float
) -> tuple[Ints, Ints]:
    """Add a patch to the page. Returns a polygon around its ink and the band of small letters, and its baseline."""
    height, width = ink.shape
    highest, lowest = ink_extent(ink, FAINTEST)
    for row in range(height):
        source, target = ink[row], page[top + row, left : left + width]
        for x in range(width):
            target[x] = max(target[x], source[x])
    steps = max(int(width / (1.5 * x_height)), 1)
    polygon, feet = np.empty((2 * steps + 2, 2), np.int32), np.empty((steps + 1, 2), np.int32)
    near = 0
    for step in range(steps + 1):
        x = step * width // steps
        while near + 1 < len(baseline) and baseline[near, X] + baseline[near + 1, X] < 2 * x:
            near += 1
        # A corner clears the ink as far as both of its neighbours, so the edges between corners do too.
        start, stop = max(step - 1, 0) * width // steps, min(step + 1, steps) * width // steps
        foot = round(baseline[near, Y])
        polygon[step, 1] = top + max(min(highest[start:stop].min() - 1, foot - int(x_height)), 0)
        polygon[-1 - step, 1] = top + min(max(lowest[start:stop].max(), foot) + 1, height)
        polygon[step, 0] = polygon[-1 - step, 0] = feet[step, 0] = left + x
        feet[step, 1] = top + foot
    return polygon, feet[np.linspace(0, steps, steps // 4 + 2).astype(np.int64)]
