"""From a detector's maps to baselines."""

from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.documents import Points, moved
from trainer.core.line_maps import CELL, LINE_HEIGHT, Floats, Map

_RIDGE, _SURE, _END = 0.35, 0.65, 0.3
_PARTING_IN_PROSE, _PARTING_IN_TABLES = 0.6, 0.25  # the sign of an end that cuts a ridge which goes on
_SHORTEST, _WIDEST_GAP, _STEP_AT_A_GAP, _CORNER_EVERY = 0.25, 1.5, 0.3, 2.5  # in line heights
_WIDEST_GAP_IN_PROSE, _OVERHANG, _NEARBY_LINES = 3.0, 0.4, 7  # likewise
_WORD_GAP, _CHANCE_ENDS = 1.0, 3  # a line height, and a count
_AT_THE_EDGE, _WIDEST_STRIP, _FEWEST_CUT = 0.5, 0.12, 5  # in line heights, of the picture, and in lines
_BODY_ROW = 2  # cells above the baseline


class Ridge(NamedTuple):
    baseline: Points
    above: float
    below: float
    opens: float
    tabular: float
    """These two are probabilities."""

    @property
    def height(self) -> float:
        return self.above + self.below


class _Fragment(NamedTuple):
    points: Points
    """A cell for each column."""
    closed: tuple[bool, bool]
    """Whether the network says that the line starts, and that it ends, here."""


def find_ridges(maps: Floats) -> list[Ridge]:
    """The upright lines, in the pixels that the network saw. `maps` holds probabilities in place of logits."""
    ridges, span = [], LINE_HEIGHT / CELL
    for points, _ in _joined(
        _joined(_fragments(maps))
    ):  # a line that is whole again vouches for its neighbours
        columns, rows = points.round().astype(int).T
        strength = maps[Map.BASELINE, rows, columns]
        if np.ptp(columns) + 1 < _SHORTEST * span or strength.max() < _SURE:
            continue
        facts = maps[:, np.maximum(rows - _BODY_ROW, 0), columns] @ (strength / strength.sum())
        xs = np.arange(columns[0], columns[-1] + 1)
        ys = cv2.blur(np.interp(xs, *points.T)[None], (int(span) | 1, 1))[0]
        corners = np.linspace(0, len(xs) - 1, int(len(xs) / (_CORNER_EVERY * span)) + 2).round().astype(int)
        baseline = moved(np.column_stack([xs, ys])[corners] + 0.5, CELL * np.eye(3, 2))
        baseline[[0, -1], 0] += -CELL / 2, CELL / 2
        above, below = LINE_HEIGHT / 2 * np.exp(facts[[Map.ABOVE, Map.BELOW]].clip(-2, 2))
        ridges.append(Ridge(baseline, float(above), float(below), *facts[[Map.OPENS, Map.TABULAR]].tolist()))
    return _without_facing_page(ridges, CELL * maps.shape[2])


def _without_facing_page(ridges: list[Ridge], width: int) -> list[Ridge]:
    """The scan of a bound page often shows a strip of its neighbour, where the edge cuts every line short."""
    ends = np.reshape([ridge.baseline[[0, -1], 0] for ridge in ridges], (-1, 2))
    inside = np.zeros(len(ridges), bool)
    for near, far in (ends.T, width - ends.T[::-1]):
        cut = (near < _AT_THE_EDGE * LINE_HEIGHT) & (far < _WIDEST_STRIP * width)
        if cut.sum() >= _FEWEST_CUT and np.mean([each.tabular for each in compress(ridges, cut)]) < 0.5:
            inside |= far <= far[cut].max()
    return list(compress(ridges, ~inside))


def _fragments(maps: Floats) -> list[_Fragment]:
    strength = np.asarray(cv2.blur(maps[Map.BASELINE], (3, 1)), np.float32)
    ends = np.asarray(cv2.dilate(maps[Map.ENDS], np.ones((3, 1), np.uint8)), np.float32)
    tabular = cv2.blur(maps[Map.TABULAR], (4 * LINE_HEIGHT // CELL,) * 2)
    parting = (ends > np.where(tabular > 0.5, _PARTING_IN_TABLES, _PARTING_IN_PROSE)) & (
        ends >= cv2.dilate(ends, np.ones((1, 5), np.uint8))
    )
    parting = cv2.dilate(parting.view(np.uint8), np.ones((3, 2), np.uint8)) > 0
    crest = (strength > _RIDGE) & (strength >= cv2.dilate(strength, np.ones((5, 1), np.uint8))) & ~parting
    _, owners = cv2.connectedComponents(cv2.dilate(crest.view(np.uint8), np.ones((2, 1), np.uint8)))
    rows, columns = np.nonzero(crest)
    order = np.lexsort((columns, owners[rows, columns]))
    rows, columns = rows[order], columns[order]
    up, here, down = (strength[(rows + step).clip(0, len(strength) - 1), columns] for step in (-1, 0, 1))
    points = np.column_stack([columns, rows + (down - up) / (up + here + down)]).clip(
        0, [np.inf, len(crest) - 1]
    )
    near = cv2.dilate(ends, np.ones((3, 7), np.uint8))[rows, columns] > _END
    parts = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(owners[rows, columns])) + 1)
    return [_Fragment(points[own], (near[own[0]], near[own[-1]])) for own in parts if len(own) > 1]


def _joined(fragments: list[_Fragment]) -> list[_Fragment]:
    """A line may fade between two words. It goes on unless the network has marked an end there, at a gutter."""
    if not fragments:
        return []
    span = LINE_HEIGHT / CELL
    starts, stops = (np.array([each.points[end] for each in fragments]) / span for end in (0, -1))
    run, rise = (stops - starts).sum(0)
    for ends in (starts, stops):  # as on a level page
        ends[:, 1] -= ends[:, 0] * rise / max(run, 1)
    following, taken = dict[int, int](), np.zeros(len(fragments), bool)
    for index, stop in enumerate(stops):
        gap, step = (starts - stop).T
        fits = (
            (gap > -0.25)
            & (gap < _WIDEST_GAP_IN_PROSE)
            & (np.abs(step) < _STEP_AT_A_GAP + 0.1 * gap)
            & ~taken
        )
        fits &= (stops[:, 0] > stop[0]) & (starts[:, 0] > starts[index, 0])
        best = int(np.where(fits, gap + 3 * np.abs(step), np.inf).argmin())
        faded = gap[best] < _WIDEST_GAP and not (fragments[index].closed[1] or fragments[best].closed[0])
        if fits[best] and (faded or _is_bridged(stop, starts[best], starts, stops)):
            following[index], taken[best] = best, True
    lines = []
    for first in np.flatnonzero(~taken).tolist():
        chain = [first]
        while chain[-1] in following:
            chain.append(following[chain[-1]])
        points = np.vstack([fragments[index].points for index in chain])
        closed = fragments[first].closed[0], fragments[chain[-1]].closed[1]
        lines.append(_Fragment(points[points[:, 0].argsort(kind="stable")], closed))
    return lines


def _is_bridged(left: Points, right: Points, starts: Points, stops: Points) -> bool:
    """Whether more of the lines above and below run across the gap between two points than end there."""
    along = ((left[0] - starts[:, 0]) / (stops - starts)[:, 0].clip(0.1)).clip(0, 1)
    steps = starts[:, 1] + along * (stops - starts)[:, 1] - left[1]
    across = (starts[:, 0] < left[0] - _OVERHANG) & (stops[:, 0] > right[0] + _OVERHANG)
    ends_here = [
        (left[0] - _OVERHANG < ends[:, 0]) & (ends[:, 0] < right[0] + _OVERHANG) for ends in (starts, stops)
    ]
    votes = across.astype(int) - ends_here[0] - ends_here[1]
    above, below = (votes[(side * steps > 0.5) & (side * steps < _NEARBY_LINES)].sum() for side in (-1, 1))
    # The grid of squared paper looks like a table's rules, but its cuts line up only by chance.
    if (
        right[0] - left[0] < _WORD_GAP
        and (above + below > -_CHANCE_ENDS)
        and (votes > 0)[np.abs(steps) < _NEARBY_LINES].any()
    ):
        return True
    return bool(above + below > 0 and min(above, below) >= -1)
