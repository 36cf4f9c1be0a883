"""Finding the lines of any scan.

The network is at its best on upright lines of one height. So a first look tells how large the writing is and which
way it runs, and a second look, scaled and turned to suit, finds the lines. Writing that is left over, because it runs
another way or is of another size, then gets a look of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from synthgen.documents import TOP, UNTYPED, PageLine, Points, Region, moved, outlined
from trainer.core.cutting import within
from trainer.core.devices import place, upload
from trainer.core.line_maps import CELL, LINE_HEIGHT, LOGITS, Floats, Map, relief, resized
from trainer.core.page_measures import inverse
from trainer.core.preprocessing import Pixels, check_grey
from trainer.models.network import Trainable
from trainer.models.registry import Architecture
from trainer.segmentation.reading_order import regions_in_order
from trainer.segmentation.ridges import find_ridges

_FIRST_SIDE = 800  # pixels along the longer side, at the first look
_RETRIES = 2.5, 0.3  # other scales, for a page on which the first look sees nothing
_MOST_PIXELS, _MOST_ENLARGEMENT, _MOST_LOOKS = 12_000_000, 4, 3
_GOOD_SCALE, _TRUSTED_SCALE = 1.12, 1.8**0.5
_LEAST_WRITING = 12  # cells of body
_FINE_STROKES, _CLOSER = 0.9, 2.5
_LEAST_LEFT_OVER, _MOST_LEFT_OVERS = 150, 8
_SURELY_UPRIGHT, _BIAS_TO_UPRIGHT = 0.35, 0.1


@dataclass(frozen=True)
class _Look:
    depths: Floats
    maps: Floats
    to_page: Points
    scale: float
    quarters: int
    """Quarter turns to the left that the picture was given."""

    @cached_property
    def writing(self) -> NDArray[np.bool_]:
        return np.asarray(self.maps[Map.BODY] > 0.5)

    def better(self, writing: NDArray[np.bool_]) -> tuple[float, int]:
        """The scale and the turn that suit that part of the writing."""
        reaches = np.exp(self.maps[[Map.ABOVE, Map.BELOW]][:, writing]).mean(0)
        turn = 1 if self.maps[Map.SIDEWAYS, writing].mean() > 0.5 else 0
        return self.scale / float(np.median(reaches)), (self.quarters + turn) % 4

    @cached_property
    def fine_strokes(self) -> NDArray[np.bool_]:
        """Where strokes lie as densely as in the writing. This shows print that is too small for the network."""
        edges = np.abs(cv2.Sobel(self.depths, -1, 1, 0))
        density = cv2.blur(
            cv2.resize(edges, self.maps.shape[:0:-1], interpolation=cv2.INTER_AREA),
            (2 * LINE_HEIGHT // CELL, 2),
        )
        return np.asarray(density > _FINE_STROKES * np.median(density[self.writing]))

    @property
    def upside_down(self) -> float:
        """How likely the writing is to be so."""
        return float(np.average(self.maps[Map.UPSIDE_DOWN], weights=self.writing + 1e-9))


@dataclass(frozen=True)
class Detector:
    """A network that finds lines."""

    architecture: Architecture
    network: Trainable

    def to(self, device: torch.device) -> "Detector":
        place(self.network, device)
        return self

    def find(self, picture: Pixels) -> list[Region]:
        """The regions of a grey scan in reading order, with each line's baseline and outline in its pixels."""
        check_grey(picture)
        if not (look := self._suited(picture)):
            return []
        groups = _lines(look)
        for candidates in (look.writing, look.fine_strokes):
            for corner, part, scale, quarters in _left_over(
                look, _uncovered(candidates, groups, look), picture
            ):
                if not (closer := self._look(part, scale, quarters)).writing.any():
                    continue
                closer = closer if quarters == look.quarters else self._upright(part, closer)
                closer = replace(closer, to_page=closer.to_page + np.outer([0, 0, 1], corner))
                near = cv2.dilate(candidates.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
                groups += _lying_on(_uncovered(np.asarray(near), groups, look), _lines(closer), look)
        return outlined(
            [Region(UNTYPED, TOP, lines=[within(line, picture) for line in own]) for own in groups]
        )

    def _suited(self, picture: Pixels) -> _Look | None:
        first = min(_FIRST_SIDE / max(picture.shape), 1)
        looks = (self._look(picture, factor * first, 0) for factor in (1, *_RETRIES))
        if not (look := next((each for each in looks if each.writing.sum() >= _LEAST_WRITING), None)):
            return None
        for tolerance in (_GOOD_SCALE, *[_TRUSTED_SCALE] * (_MOST_LOOKS - 1)):
            scale, quarters = look.better(look.writing)
            scale = _affordable(scale, picture)
            if quarters == look.quarters and 1 / tolerance < scale / look.scale < tolerance:
                break
            if (closer := self._look(picture, scale, quarters)).writing.sum() < _LEAST_WRITING:
                break
            look = closer
        return self._upright(picture, look)

    def _upright(self, picture: Pixels, look: _Look) -> _Look:
        """Few pages are upside down, so it takes a clear difference to turn one. One on its side may lie either way."""
        bias = 0 if look.quarters % 2 else _BIAS_TO_UPRIGHT
        if look.upside_down < _SURELY_UPRIGHT:
            return look
        turned = self._look(picture, look.scale, (look.quarters + 2) % 4)
        return turned if turned.upside_down + bias < look.upside_down else look

    @torch.inference_mode()
    def _look(self, picture: Pixels, scale: float, quarters: int) -> _Look:
        small = resized(picture, scale := _affordable(scale, picture))
        to_page = np.eye(3, 2) * np.divide(picture.shape, small.shape)[::-1]
        for _ in range(quarters):
            to_page = np.array([[0, 1, 0], [-1, 0, 0], [small.shape[1], 0, 1]]) @ to_page
            small = np.ascontiguousarray(np.rot90(small))
        depths = relief(small)
        padded = np.pad(depths, [(0, -side % self.network.stride) for side in depths.shape])
        maps = self.network.eval()(upload(padded[None], self.network.head.weight.device))[0].cpu()
        maps[LOGITS] = maps[LOGITS].sigmoid()
        rows, columns = (-(-side // CELL) for side in depths.shape)
        return _Look(depths, maps[:, :rows, :columns].numpy(), to_page, scale, quarters)


def _affordable(scale: float, picture: Pixels) -> float:
    return float(min(scale, _MOST_ENLARGEMENT, (_MOST_PIXELS / picture.size) ** 0.5))


def _lines(look: _Look) -> list[list[PageLine]]:
    from trainer.segmentation.outlines import outlines  # numba is slow to import

    ridges = find_ridges(look.maps)
    lines = [
        PageLine(
            "",
            moved(polygon, look.to_page),
            moved(ridge.baseline, look.to_page),
            turn=-90 * look.quarters % 360,
        )
        for ridge, polygon in zip(ridges, outlines(ridges, look.depths), strict=True)
    ]
    return [[lines[index] for index in region] for region in regions_in_order(ridges)]


def _in_cells(points: Points, look: _Look) -> NDArray[np.int32]:
    return np.asarray((moved(points, inverse(look.to_page)) / CELL).round(), np.int32)


def _uncovered(
    cells: NDArray[np.bool_], groups: Sequence[Sequence[PageLine]], look: _Look
) -> NDArray[np.bool_]:
    free = cells.astype(np.uint8)
    for line in (line for group in groups for line in group):
        cv2.fillPoly(free, [_in_cells(line.polygon, look)], 0)
    return free.view(np.bool_)


def _left_over(
    look: _Look, rest: NDArray[np.bool_], picture: Pixels
) -> Iterator[tuple[Points, Pixels, float, int]]:
    """The corner, the pixels, and the right scale and turn of each large patch of those cells."""
    reach = 2 * LINE_HEIGHT // CELL
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.dilate(rest.view(np.uint8), np.ones((reach, reach), np.uint8))
    )
    sizes = np.bincount(patches[rest].astype(int), minlength=len(boxes))
    for patch in np.argsort(-sizes)[:_MOST_LEFT_OVERS]:
        if sizes[patch] < _LEAST_LEFT_OVER:
            return
        seen = rest & (patches == patch) & look.writing
        scale, quarters = (
            look.better(seen) if 2 * seen.sum() > sizes[patch] else (_CLOSER * look.scale, look.quarters)
        )
        if quarters != look.quarters or not 1 / _TRUSTED_SCALE < scale / look.scale < _TRUSTED_SCALE:
            corners = (
                moved(CELL * np.cumsum(boxes[patch, :4].reshape(2, 2), 0), look.to_page).clip(0).astype(int)
            )
            (left, top), (right, bottom) = corners.min(0), corners.max(0)
            if (part := picture[top:bottom, left:right]).size:
                yield corners.min(0), part, scale, quarters


def _lying_on(
    free: NDArray[np.bool_], groups: Sequence[Sequence[PageLine]], look: _Look
) -> list[list[PageLine]]:
    def is_new(line: PageLine) -> bool:
        cells = _in_cells(np.linspace(line.baseline[0], line.baseline[-1], 20), look)
        return bool(free[tuple(cells[:, ::-1].clip(0, np.array(free.shape) - 1).T)].mean() > 0.5)

    return [own for group in groups if (own := list(filter(is_new, group)))]
