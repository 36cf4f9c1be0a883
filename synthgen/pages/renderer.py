"""Writing a draft onto one page, and outlining its lines and regions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthgen.core.randomness import Floats, Ints, subkey
from synthgen.core.recipe import Recipe
from synthgen.core.style import Style
from synthgen.documents.record import PageLine, Region
from synthgen.documents.regions import outlined
from synthgen.fonts.outlines import COLUMNS, LAST, RADIUS, X, Y
from synthgen.pages.draft import PRINT, PageDraft, Stroke, TypedLine, corners
from synthgen.pages.patches import Bounds, move, paste, paste_turned, to_patch
from synthgen.pages.text import length_of
from synthgen.paper.scan import PaperGeometry
from synthgen.text.cutting import code_points
from synthgen.writing.boxes import find_boxes
from synthgen.writing.edits import extents_of
from synthgen.writing.geometry import THINNEST, bend, bounds, thinnest_of
from synthgen.writing.strokes import draw_strokes
from synthgen.writing.vector_line import VectorLine

F = np.float32
_LEAST_SQUEEZE = 0.6
_BOOK_SKEW = math.radians(1.2)  # the shadow of a fold is always upright
_STEADIED_BY_RULING = 0.4
_TALLEST_WRITING, _LEAST_MARGIN = 0.36, 0.04  # on a real sheet: in inches, and as a share of its side
_RULE = 0.1  # the width of a printed one, in x-heights


class Written(NamedTuple):
    """A line of a draft, as its hand has drawn it."""

    typed: TypedLine
    vector: VectorLine
    style: Style
    printed: bool


class _Grid(NamedTuple):
    """From a draft's columns and rows to x-heights on the turned page."""

    letter: float
    pitch: float
    skew: float
    direction: int

    def points(self, path: Sequence[tuple[float, float]]) -> Floats:
        """With y downwards."""
        cos, sin, across = math.cos(self.skew), math.sin(self.skew), self.direction * self.letter
        return np.asarray(
            np.reshape(path, (-1, 2)) @ [[across * cos, -across * sin], [self.pitch * sin, self.pitch * cos]]
        )


class _Patch(NamedTuple):
    """One line's ink, and where its corner lies before the page gets its margins."""

    ink: Floats
    left: int
    top: int


def is_ruled(style: Style) -> bool:
    return bool(style[0]["lined"] or style[0]["squared"])


def render_ink(
    draft: PageDraft, lines: Sequence[Written], right_to_left: bool, style: Style, recipe: Recipe
) -> tuple[Floats, PaperGeometry, list[Region]]:
    settings, random, ruled = recipe.page, draft.random, is_ruled(style)
    key = random.getrandbits(63)
    baselines = [bend(each.vector, _steadied(each, ruled), subkey(key, n)) for n, each in enumerate(lines)]
    extents = [tuple(map(float, bounds(each.vector.points, F(1)))) for each in lines]
    letter, tall = _measure(lines, extents)
    pitch = tall * random.uniform(*settings.line_spacing)
    scale = recipe.height * random.uniform(*settings.size) / tall
    skew = math.radians(random.uniform(*settings.skew))
    skew = min(max(skew, -_BOOK_SKEW), _BOOK_SKEW) if draft.fold else skew
    grid = _Grid(letter, pitch, skew, -1 if right_to_left else 1)
    if sheet := draft.sheet:
        scale = 1.2 * scale * sheet.row / recipe.height
        grid = _Grid(sheet.letter / scale, sheet.row / scale, 0, 1)
    places = _arrange(draft, lines, baselines, extents, grid, style, recipe)
    paths = [each.path for each in draft.strokes] + [corners(each.area) for each in draft.blocks if each.area]
    drawn = grid.points([point for path in paths for point in path])
    if settings.pixels and not sheet:
        spread = [[(first, -top), (last, -bottom)] for first, last, bottom, top in places]
        size = np.ptp(np.concatenate([np.zeros((1, 2)), drawn, *spread]), axis=0) + 1
        natural = scale / recipe.height * _TALLEST_WRITING * settings.dpi
        scale = float(min(natural, *((1 - 2 * _LEAST_MARGIN) * np.array(settings.pixels) - 8) / size))
    patches = [_patch(*each, scale) for each in zip(lines, baselines, places, strict=True)]
    x0, y0, width, height = _canvas(draft, patches, drawn * scale, scale, recipe)
    stroked, outlines = np.split(drawn * scale - (x0, y0), [sum(len(each.path) for each in draft.strokes)])
    page = _draw_strokes(draft.strokes, stroked, _RULE * scale, height, width)
    areas = iter(np.clip(np.round(outlines), 0, (width, height)).astype(np.int32).reshape(-1, 4, 2))
    labels = (
        _label(page, line, baseline, patch._replace(left=patch.left - x0, top=patch.top - y0), scale, recipe)
        for line, baseline, patch in zip(lines, baselines, patches, strict=True)
    )
    regions = [
        Region(
            each.type,
            each.parent,
            next(areas) if each.area else np.empty((0, 2), np.int32),
            [next(labels) for _ in each.lines],
            cell=each.cell,
            answers=tuple(each.answers),
            name=each.name,
        )
        for each in draft.blocks
    ]
    spacing, rule_slope = pitch * scale / math.cos(skew), -math.tan(skew)
    rule = 0.15 * scale - y0 + rule_slope * x0
    middle = grid.direction * draft.fold * letter * scale - x0 + math.sin(skew) * height / 2
    geometry = PaperGeometry(
        recipe.height, rule, rule_slope, spacing / (2 if style[0]["squared"] else 1), draft.fold and middle
    )
    return page, geometry, outlined(regions, keep=True)


def _steadied(line: Written, ruled: bool) -> Style:
    steady = line.style.copy()
    steady["slope"] = 0  # lines are turned whole
    if ruled or line.typed.align is not None:
        steady["baseline_drift"] *= _STEADIED_BY_RULING
    return steady


def _measure(lines: Sequence[Written], extents: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The mean width of a letter, and the usual height of a line."""
    if not lines:
        return 1.0, 3.0
    widths = sum(right - left for left, right, _, _ in extents)
    tall = float(np.median([top - bottom for _, _, bottom, top in extents]))
    # Figures and print are low, but a cell must have room for any word.
    least = 2.0 if all(each.typed.align is None for each in lines) else 2.9
    return 1.04 * widths / sum(length_of(each.typed.text) for each in lines), max(tall, least)


def _arrange(
    draft: PageDraft,
    lines: Sequence[Written],
    baselines: Sequence[Floats],
    extents: Sequence[Sequence[float]],
    grid: _Grid,
    style: Style,
    recipe: Recipe,
) -> list[Bounds]:
    """Move each line to its place."""
    random, ruled, (letter, pitch, skew, direction) = draft.random, is_ruled(style), grid
    freedom = 0 if ruled else random.uniform(*recipe.page.waywardness)
    slope, widest, places = 0.0, letter * max((each.typed.room for each in lines), default=1), []
    curve = 0 if ruled or recipe.page.curve[1] <= 0 else max(random.uniform(*recipe.page.curve), 0)
    bow = curve and curve * random.choice((-1, -1, 1)) * pitch / widest**2
    for (line, vector, _, _), baseline, (left, right, _, _) in zip(lines, baselines, extents, strict=True):
        room, size = line.room * letter, line.size
        fit = min(room / (size * (right - left)), 1)
        squeeze = size * max(fit, _LEAST_SQUEEZE)
        across = line.column * letter + random.gauss(0, 0.2 + 0.2 * freedom)
        down = (line.row + freedom * random.uniform(-0.08, 0.08)) * pitch
        # A line follows the one above it, so that they touch but never cross.
        slope = 0.85 * slope + freedom * random.uniform(-0.2, 0.2) * pitch / widest
        tilt, bent = slope + (0 if ruled else math.radians(style[0]["slope"])), bow
        if line.align is not None:
            squeeze, size = size * fit, size * min(fit / _LEAST_SQUEEZE, 1)
            across, down, bent = line.column * letter, line.row * pitch, 0
            tilt *= 0.5 * (line.writer != PRINT)
            vector.points[:, RADIUS] *= min(size, 1)
            if line.comb:
                squeeze, left, right = 1, 0, _spread(vector, baseline, line, letter)
            left -= direction * line.align * (room - squeeze * (right - left)) / squeeze * bool(line.turn)
            across += line.align * (room - squeeze * (right - left)) * (not line.turn)
        if turn := math.radians(line.turn):
            x, y = direction * across, -down
            across, down = x * math.cos(turn) + y * math.sin(turn), x * math.sin(turn) - y * math.cos(turn)
            mirrored = direction < 0 and abs(line.turn) < 45
            across, tilt, bent = across - squeeze * (right - left) * mirrored, 0, 0
        elif direction < 0:
            across = -across - squeeze * (right - left)
        places.append(
            move(vector.points, baseline, left, squeeze, size, tilt, bent, across, down, skew + turn)
        )
    return places


def _spread(vector: VectorLine, baseline: Floats, line: TypedLine, letter: float) -> float:
    """Put each character in the middle of its box in a comb. Returns the width of the boxes that they fill."""
    lefts, rights = extents_of(vector, len(line.text))
    step, owners = line.comb * letter, vector.owners
    narrowing = np.minimum(0.85 * step / (rights - lefts + 1e-3), 1)[owners]
    vector.points[:, X] = step * (owners + 0.5) + narrowing * (
        vector.points[:, X] - (lefts + rights)[owners] / 2
    )
    baseline[:, X] = np.linspace(0, step * len(line.text), len(baseline))
    return step * len(line.text)


def _patch(line: Written, baseline: Floats, place: Bounds, scale: float) -> _Patch:
    vector, thinnest = line.vector, thinnest_of(line.vector, line.style)
    first, last, bottom, top = map(float, place)
    x, y, width, height = to_patch(
        vector.points, baseline, first, last, bottom, top, scale, thinnest, vector.proportions.inked
    )
    return _Patch(vector.rasterise(height, width), x, y)


def _canvas(
    draft: PageDraft, patches: Sequence[_Patch], drawn: Floats, scale: float, recipe: Recipe
) -> tuple[int, int, int, int]:
    """The corner and the size of the picture."""
    if draft.sheet:
        return 0, 0, draft.sheet.width, draft.sheet.height
    random, settings = draft.random, recipe.page
    before, after = ([round(scale * random.uniform(*settings.margins)) for _ in range(2)] for _ in range(2))
    boxes = [[(x, y), (x + ink.shape[1], y + len(ink))] for ink, x, y in patches]
    blank = [(0, 0), (draft.length * scale, 1.4 * draft.length * scale)]
    points = np.concatenate(
        [*boxes, drawn] if boxes or len(drawn) else [blank if not settings.pixels else [(0, 0)]]
    )
    first, last = (
        np.floor(points.min(0)) - 2 * bool(len(drawn)),
        np.ceil(points.max(0)) + 2 * bool(len(drawn)),
    )
    size = last - first + before + after
    if settings.pixels:
        size = np.array(settings.pixels)
        spare = size - (last - first)
        before = (
            np.minimum(spare * random.uniform(0.4, 0.6), size * random.uniform(0.08, 0.16))
            .astype(int)
            .tolist()
        )
    return int(first[0]) - before[0], int(first[1]) - before[1], int(size[0]), int(size[1])


def _draw_strokes(strokes: Sequence[Stroke], places: Floats, rule: float, height: int, width: int) -> Floats:
    """A new page. `places` are the points of all the strokes, in pixels."""
    points, lengths = (
        np.zeros((len(places), COLUMNS), np.float32),
        np.array([len(each.path) for each in strokes], int),
    )
    points[:, [X, Y]], points[lengths.cumsum() - 1, LAST] = places, 1
    points[:, RADIUS] = np.maximum(np.repeat([each.weight * rule / 2 for each in strokes], lengths), THINNEST)
    return draw_strokes(points, height, width)


def _label(
    page: Floats, line: Written, baseline: Floats, patch: _Patch, scale: float, recipe: Recipe
) -> PageLine:
    """Add a line to the page."""
    typed, vector, _, printed = line
    # On a user's form, writing at the very edge is moved in.
    ink = np.ascontiguousarray(patch.ink[: len(page), : page.shape[1]])
    corner = (
        min(max(patch.left, 0), page.shape[1] - ink.shape[1]),
        min(max(patch.top, 0), len(page) - len(ink)),
    )
    if typed.turn:
        polygon, feet = paste_turned(page, ink, baseline, *corner)
    else:
        polygon, feet = paste(page, ink, baseline, *corner, scale * typed.size)
    words: Ints | None = None
    characters: Ints | None = None
    if recipe.labels.boxes:
        found = find_boxes(vector.points, vector.owners, vector.filled, code_points(typed.text), ink)
        characters, words = (boxes + np.array(2 * corner, np.int32) * (boxes[:, 2:3] > 0) for boxes in found)
    label = PageLine(typed.text, polygon, feet, words, characters, turn=typed.turn * (abs(typed.turn) > 45))
    return label._replace(production="print" if printed else "handwriting")
