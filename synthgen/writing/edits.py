"""What a writer does to whole words of a line: raising, inserting, striking out and underlining them, and boxes.

The label is what the writer meant in the end. It has raised and inserted words in their place, and no struck-out word.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from synthgen.core.bidi import has_right_to_left
from synthgen.core.randomness import Floats, Ints
from synthgen.core.style import Style
from synthgen.fonts.outlines import COLUMNS, LAST, RADIUS, X, Y
from synthgen.writing.font_hand import JOINING
from synthgen.writing.geometry import Frame
from synthgen.writing.strokes import draw_strokes
from synthgen.writing.vector_line import VectorLine

SETTINGS = ("raised", "inserted", "struck_out", "underlined", "boxed")
_ABBREVIATED = re.compile(r"\b(?:[MDSWN]|\d+)(rs?|me|lle|te?|m|o|er|re|e|ème|th|st|nd|rd)\b")
_WORD = re.compile(r"\S+")
_SMALLER, _BOX_DARKNESS = 0.62, 0.6
Span = tuple[int, int]


def apply(settings: Sequence[str], label: str, style: Style) -> bool:
    """Whether any of these settings changes the line. Most lines are spared the cost of `Edits`."""
    return any(style[0][name] and (name != "raised" or _ABBREVIATED.search(label)) for name in settings)


class Edits:
    """Those of one line. `text` is what the hand has to write."""

    def __init__(self, label: str, style: Style, key: int) -> None:
        self.text, self._random, wanted = label, Random(key), style[0]
        self._raised: list[Span] = []
        self._inserted: Span | None = None
        self._struck: Span | None = None
        self._underlined: Span | None = None
        self._boxed = False
        if has_right_to_left(label) or not (words := [word.span() for word in _WORD.finditer(label)]):
            return
        start, stop = self._random.choice(words)
        if wanted["boxed"] and not JOINING.search(label):
            self._boxed = True
        elif wanted["struck_out"]:
            wrong = label[slice(*self._random.choice(words))]
            self.text, self._struck = f"{label[:start]}{wrong} {label[start:]}", (start, start + len(wrong))
        elif wanted["inserted"] and start and stop < len(label):
            self._inserted = start, stop
        elif wanted["underlined"]:
            self._underlined = start, self._random.choice([end for _, end in words if end >= stop])
        if wanted["raised"] and not (self._boxed or self._inserted):
            self._raised = [found.span(1) for found in _ABBREVIATED.finditer(self.text)]

    def arrange(self, line: VectorLine) -> None:
        """Move letters, in place, before the line is bent."""
        for span in self._raised:
            _lift(line, span, 0.85, keeps_room=True)
        if self._inserted:
            _lift(line, self._inserted, 2.0, keeps_room=False)
        if self._boxed:
            lefts, rights = extents_of(line, len(self.text))
            pitch = np.nanmax(rights - lefts) * self._random.uniform(1.15, 1.6)
            line.points[:, X] += (pitch * np.arange(len(self.text)) - (lefts + rights) / 2)[line.owners]

    def draw(self, line: VectorLine, frame: Frame, ink: Floats) -> None:
        """Add strokes to the ink of the placed line."""
        radius = max(float(np.median(line.points[:, RADIUS])), 0.6)
        for path, darkness in self._strokes(line, frame, len(ink)):
            points = np.zeros((len(path), COLUMNS), np.float32)
            points[:, [X, Y]], points[:, RADIUS], points[-1, LAST] = path, radius * darkness, 1
            np.clip(points[:, Y], 1, len(ink) - 1, out=points[:, Y])
            np.maximum(ink, darkness * draw_strokes(points, *ink.shape), out=ink)

    def without_struck(self, characters: Ints, words: Ints) -> tuple[Ints, Ints]:
        if not self._struck:
            return characters, words
        start, stop = self._struck
        return np.delete(characters, slice(start, stop + 1), 0), np.delete(
            words, self.text[:start].count(" "), 0
        )

    def _strokes(self, line: VectorLine, frame: Frame, height: int) -> Iterator[tuple[Floats, float]]:
        random = self._random

        def along(span: Span, above: float, wobble: float, knots: int = 5) -> Floats:
            own = line.points[_within(line, span), X]
            xs = np.linspace(own.min(), own.max(), knots)
            rises = above + wobble * np.array([random.uniform(-1, 1) for _ in xs])
            return np.column_stack([xs, np.interp(xs, *frame.baseline.T) - frame.x_height * rises])

        if self._struck:
            for _ in range(random.choice((1, 1, 2, 3))):
                yield (
                    along(self._struck, random.uniform(0.3, 0.7), *random.choice(((0.1, 5), (0.5, 14)))),
                    1.0,
                )
        if self._underlined:
            yield along(self._underlined, -random.uniform(0.25, 0.6), 0.06), 1.0
        if self._inserted:
            caret = frame.x_height * np.array([[0, 0.4], [0.3, -0.3], [0.6, 0.4]])
            yield along(self._inserted, 0, 0)[0] + caret, 1.0
        if self._boxed:
            lefts, rights = extents_of(line, len(self.text))
            known = np.flatnonzero(~np.isnan(lefts))
            middles = np.interp(np.arange(len(self.text)), known, (lefts + rights)[known] / 2)
            top = random.choice((0, 0, 0.7 * height))  # whole boxes, or the teeth of a comb
            for x in (middles[1:] + middles[:-1]) / 2:
                yield np.array([[x, top], [x, height]]), _BOX_DARKNESS
            for y in (height,) if top else (0, height):
                yield np.array([[0, y], [frame.width, y]]), _BOX_DARKNESS


def _within(line: VectorLine, span: Span) -> np.ndarray:
    return np.asarray((line.owners >= span[0]) & (line.owners < span[1]))


def _lift(line: VectorLine, span: Span, rise: float, keeps_room: bool) -> None:
    """Make some letters small and high, and close the gap that they leave."""
    points, own = line.points, _within(line, span)
    if own.any():
        left, width = points[own, X].min(), np.ptp(points[own, X])
        points[own, X] = left + _SMALLER * (points[own, X] - left)
        points[own, Y] = rise + _SMALLER * points[own, Y]
        points[line.owners >= span[1], X] -= width * (1 - _SMALLER * keeps_room)


def extents_of(line: VectorLine, count: int) -> tuple[Floats, Floats]:
    """Each character's least and greatest x. Spaces have NaN."""
    lefts, rights = np.full((2, count), np.nan, np.float32)
    np.fmin.at(lefts, line.owners, line.points[:, X])
    np.fmax.at(rights, line.owners, line.points[:, X])
    return lefts, rights
