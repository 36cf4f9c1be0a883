"""Scoring a line detector: how many of the drawn lines it finds, and whether in their order."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from synthgen import UserError
from synthgen.documents import PageLine, Points, baseline_of, lines_of
from trainer.core.cores import side_by_side
from trainer.core.notices import log
from trainer.data.lines import LineSource, Sample
from trainer.data.sources.drawn_pages import opened
from trainer.segmentation.detector import Detector

_NEAR, _SHARE_NEAR, _POINTS = 0.4, 0.75, 60  # near is in distances between lines
_LONE_LINE_SPACING = 50  # pixels


@dataclass(frozen=True)
class LinesFound:
    pages: int = 0
    lines: int = 0
    """Those that are drawn."""
    found: int = 0
    matched: int = 0
    pairs: int = 0
    """Of matched lines on one page."""
    ordered_pairs: int = 0

    def __add__(self, other: "LinesFound") -> "LinesFound":
        return LinesFound(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f(self) -> float:
        return self.as_dict()["f"]

    def as_dict(self) -> dict[str, float]:
        """Percentages, and the counts of lines and pages."""
        shares = {
            "f": (2 * self.matched, self.lines + self.found),
            "precision": (self.matched, self.found),
            "recall": (self.matched, self.lines),
            "order": (self.ordered_pairs, self.pairs),
        }
        percentages = {name: 100 * part / max(whole, 1) for name, (part, whole) in shares.items()}
        return percentages | {"lines": self.lines, "pages": self.pages}

    def __str__(self) -> str:
        return (
            "F {f:.1f}%, precision {precision:.1f}%, recall {recall:.1f}%, {order:.1f}% of pairs in order, "
            "on {lines:,} lines of {pages:,} pages".format(**self.as_dict())
        )


def score_detector(detector: Detector, source: LineSource, most: int | None = None) -> LinesFound:
    """`most` is about how many pages to score, taken evenly from all of them."""

    def on_page(sample: Sample) -> LinesFound:
        try:
            grey, regions = opened(sample)
        except UserError as error:
            log.warning(f"Passing over a page. {error}")
            return LinesFound()
        return compare(lines_of(regions), lines_of(detector.find(grey)))

    step, score = max(len(source) // (most or len(source)), 1), LinesFound()
    for index in range(source.group_count):
        score = sum(side_by_side(on_page, source.read_group(index)[::step]), score)
    return score


def compare(drawn: Sequence[PageLine], found: Sequence[PageLine]) -> LinesFound:
    true, ours = (_evenly(lines) for lines in (drawn, found))
    places = np.array([other for _, other in sorted(_partners(true, ours).items())])
    ordered = int(np.triu(np.less.outer(places, places)).sum())
    return LinesFound(1, len(true), len(ours), len(places), len(places) * (len(places) - 1) // 2, ordered)


def pair_lines(drawn: Sequence[PageLine], found: Sequence[PageLine]) -> dict[int, int]:
    """For the index of each drawn line that was found, that of the found one. All must have outlines."""
    return _partners(_evenly(drawn), _evenly(found))


def _partners(true: Points, ours: Points) -> dict[int, int]:
    """Two lines match if three quarters of each baseline is near the other, so one cut in two is wrong."""
    near, candidates = _NEAR * _spacing(true), []
    lows, highs = ours.min(1), ours.max(1)
    for index, line in enumerate(true):
        for other in np.flatnonzero(
            ((line.min(0) - near < highs) & (lows - near < line.max(0))).all(1)
        ).tolist():
            close = np.linalg.norm(line[:, None] - ours[other], axis=2) < near
            candidates.append((min(close.any(0).mean(), close.any(1).mean()), index, other))
    partners, taken = dict[int, int](), set[int]()
    for share, index, other in sorted(candidates, reverse=True):
        if share >= _SHARE_NEAR and index not in partners and other not in taken:
            partners[index] = other
            taken.add(other)
    return partners


def _evenly(lines: Sequence[PageLine]) -> Points:
    spread = []
    for baseline in (each for each in map(baseline_of, lines) if len(each) > 1):
        distances = np.append(0, np.linalg.norm(np.diff(baseline, axis=0), axis=1).cumsum())
        places = np.linspace(0, distances[-1], _POINTS)
        spread.append([np.interp(places, distances, axis) for axis in baseline.T])
    return np.reshape(spread, (-1, 2, _POINTS)).transpose(0, 2, 1)


def _spacing(lines: Points) -> float:
    """The median distance from the middle of a line to the next one above or below."""
    gaps = []
    for index, (x, y) in enumerate(lines[:, _POINTS // 2]):
        crossing = (
            (lines[:, :, 0].min(1) < x) & (x < lines[:, :, 0].max(1)) & (np.arange(len(lines)) != index)
        )
        if len(others := lines[crossing]):
            gaps.append(
                np.abs(others[np.arange(len(others)), np.abs(others[:, :, 0] - x).argmin(1), 1] - y).min()
            )
    return float(np.median(gaps or [_LONE_LINE_SPACING]))
