"""Grouping a page's lines into regions, in the order in which a person reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthgen.documents import Points
from trainer.segmentation.ridges import Ridge

_WIDEST_SPACING, _SAME_LEVEL = 3.2, 0.5  # in line heights
_LEAST_TABLE = 6  # lines
_UNEQUAL_WIDTHS = 1.8

type Lines = list[int]


class _Page(NamedTuple):
    """The lines, on a page that has been turned level."""

    left: Points
    right: Points
    level: Points
    height: Points
    opens: NDArray[np.bool_]
    section: NDArray[np.int64]
    """A heading over several columns is a section, and so is what lies between two of them."""


def regions_in_order(ridges: Sequence[Ridge]) -> list[Lines]:
    """Columns are read one after another, and a table row by row."""
    if not ridges:
        return []
    page = _levelled(ridges)
    columns, tabular = _columns(page), np.array([ridge.tabular for ridge in ridges])
    lengths = page.right - page.left + page.height
    in_table = [bool(np.average(tabular[own], weights=lengths[own]) > 0.5) for own in columns]
    in_table = [said or seen for said, seen in zip(in_table, _in_unruled_table(page, columns), strict=True)]
    table = [own for own, inside in zip(columns, in_table, strict=True) if inside]
    if sum(map(len, table)) < _LEAST_TABLE:
        return [region for index in _in_order(page, columns) for region in _divided(page, columns[index])]
    cells = _row_by_row(page, [cell for column in table for cell in _divided(page, column)])
    blocks = [_divided(page, own) for own, inside in zip(columns, in_table, strict=True) if not inside] + [
        cells
    ]
    order = _in_order(page, [[line for region in block for line in region] for block in blocks])
    return [region for index in order for region in blocks[index]]


def _levelled(ridges: Sequence[Ridge]) -> _Page:
    ends = np.array([ridge.baseline[[0, -1]] for ridge in ridges])
    across, down = (run := (ends[:, 1] - ends[:, 0]).sum(0)) / np.hypot(*run)
    ends = ends @ [[across, -down], [down, across]]
    heights, opens = np.array([(ridge.height, ridge.opens) for ridge in ridges]).T
    left, right, level = ends[:, 0, 0], ends[:, 1, 0], ends[:, :, 1].mean(1)
    height = float(np.median(heights))
    headings = level[[_is_heading(line, left, right, level, height) for line in range(len(ridges))]]
    section = np.searchsorted(np.sort(np.add.outer(headings, [-height / 2, height / 2]), None), level)
    return _Page(left, right, level, heights, opens > 0.5, section)


def _is_heading(line: int, left: Points, right: Points, level: Points, height: float) -> bool:
    """Whether it stands alone across the page, over lines that are side by side, about in their middle."""
    below = (level - level[line]) / height
    own = np.abs(below) < _SAME_LEVEL
    start, stop = left[own].min(), right[own].max()
    following = (below >= _SAME_LEVEL) & (below < _WIDEST_SPACING + 1)
    alone = (np.abs(below) < 1.2).sum() == own.sum() and (right - left)[own].sum() > stop - start - height
    if not (alone and following.any()) or right[following].min() >= left[following].max():
        return False
    first, last = left[following].min(), right[following].max()
    return bool(start < (first + last) / 2 < stop and abs(start + stop - first - last) < 0.4 * (last - first))


def _columns(page: _Page) -> list[Lines]:
    """Runs of lines, each below the one before. A run ends where it would branch, as under a heading."""
    columns: list[Lines] = []
    spans = np.empty(
        (0, 4)
    )  # of each column: its last line's left and right, its level, and whether it is open
    for line in np.argsort(page.level).tolist():
        left, right, level, height = (each[line] for each in page[:4])
        shared = np.minimum(spans[:, 1], right) - np.maximum(spans[:, 0], left)
        over = np.flatnonzero(
            (shared > 0.3 * np.minimum(spans[:, 1] - spans[:, 0], right - left)) & (spans[:, 3] > 0)
        )
        near = over[level - spans[over, 2] < _WIDEST_SPACING * height]
        beside = (np.abs(page.level - level) < 1.2 * height) & ((page.left > right) | (page.right < left))
        follows = len(over) == len(near) == 1 and page.section[columns[near[0]][0]] == page.section[line]
        if follows and not _reaches(page, beside, *spans[near[0], :2]):
            columns[near[0]].append(line)
            recent = columns[near[0]][-2:]  # an indented line follows a short one
            spans[near[0]] = page.left[recent].min(), page.right[recent].max(), level, 1
        else:
            spans[over, 3] = 0
            columns.append([line])
            spans = np.vstack([spans, [left, right, level, 1]])
    return columns


def _reaches(page: _Page, lines: NDArray[np.bool_], left: float, right: float) -> bool:
    shared = np.minimum(page.right[lines], right) - np.maximum(page.left[lines], left)
    return bool((shared > 0.5 * np.minimum(page.right[lines] - page.left[lines], right - left)).any())


def _in_unruled_table(page: _Page, columns: Sequence[Lines]) -> list[bool]:
    """Columns of prose are equally wide. Three that are not, and that keep in step, are a table."""
    top, bottom = (np.array([page.level[own[end]] for own in columns]) for end in (0, -1))
    widths = np.array([np.quantile((page.right - page.left)[own], 0.8) for own in columns])
    is_long, abreast = np.array([len(own) >= 3 for own in columns]), _share(top - 1, bottom + 1) > 0.5
    inside = np.zeros(len(columns), bool)
    for beside in abreast[is_long]:
        members = np.flatnonzero(beside & is_long).tolist()
        if len(members) >= 3 and widths[members].max() > _UNEQUAL_WIDTHS * widths[members].min():
            levels = page.level[[line for member in members for line in columns[member]]]
            mates = (np.abs(np.subtract.outer(levels, levels)) < 0.3 * np.median(page.height)).sum(1)
            inside |= beside & (np.mean(mates >= 3) > 0.6)
    return [bool(each) for each in inside]


def _divided(page: _Page, column: Lines) -> list[Lines]:
    return [part.tolist() for part in np.split(np.array(column), np.flatnonzero(page.opens[column][1:]) + 1)]


def _row_by_row(page: _Page, cells: Sequence[Lines]) -> list[Lines]:
    """A row is followed from cell to cell, because a wide page is seldom flat."""
    rows: list[list[Lines]] = []
    for cell in sorted(cells, key=lambda cell: page.left[cell[0]]):
        first, lasts = cell[0], [row[-1][0] for row in rows]
        steps = np.abs(page.level[lasts] - page.level[first])
        steps[page.right[lasts] > (page.left[first] + page.right[first]) / 2] = np.inf
        if rows and steps.min() < _SAME_LEVEL * np.median(page.height):
            rows[steps.argmin()].append(cell)
        else:
            rows.append([cell])
    rows.sort(key=lambda row: np.mean([page.level[cell[0]] for cell in row]))
    return [cell for row in rows for cell in row]


def _in_order(page: _Page, blocks: Sequence[Lines]) -> list[int]:
    """A block waits for those above it, and for those beside it on the left. Of the rest, the highest goes next."""
    left = np.array([np.quantile(page.left[own], 0.2) for own in blocks])
    right = np.array([np.quantile(page.right[own], 0.8) for own in blocks])
    top = np.array([(page.level - 0.6 * page.height)[own].min() for own in blocks])
    bottom = np.array([page.level[own].max() for own in blocks])
    stacked, abreast = _share(left, right) > 0.2, _share(top, bottom) > 0.3
    # A note in the margin would break into the text that runs past it, so it comes afterwards.
    starts_later = np.subtract.outer(top, top) > 1.5 * np.median(page.height)
    is_note = (
        starts_later
        & np.less.outer(right - left, 0.7 * (right - left))
        & np.less.outer(bottom - top, 0.6 * (bottom - top))
    )
    gaps = np.subtract.outer(top, bottom) / np.median(page.height)
    continues = (stacked & np.greater.outer(top, top) & (gaps < _WIDEST_SPACING)).any(1)
    is_note &= ~continues[:, None]
    waits_beside = is_note | (np.greater.outer(left, left) & ~is_note.T)
    waits = np.where(stacked, np.greater.outer(top, top), abreast & waits_beside)
    section = page.section[[own[0] for own in blocks]]
    waits = np.where(np.equal.outer(section, section), waits, np.greater.outer(section, section))
    order, waiting = [], waits.sum(1).astype(float)
    for _ in blocks:
        order.append(chosen := int(np.where(waiting == waiting.min(), top, np.inf).argmin()))
        waiting -= waits[:, chosen]
        waiting[chosen] = np.inf
    return order


def _share(starts: Points, stops: Points) -> Points:
    """For each pair of spans, how much of the shorter one lies in the other."""
    shared = np.minimum.outer(stops, stops) - np.maximum.outer(starts, starts)
    return np.asarray(shared / np.minimum.outer(stops - starts, stops - starts).clip(1))
