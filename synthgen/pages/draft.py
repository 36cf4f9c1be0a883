"""A page as if typed: across in letters of average width, and down in lines.

The hand that writes the page then decides how wide a letter and how high a line is.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from synthgen.documents.record import TOP, Cell
from synthgen.pages.text import PageText, length_of

PRINT = -1
"""As a line's `writer`. The page's own writer is 0, and others count from 1."""
ABOVE, BELOW = 0.75, 0.3
"""How far a line's box reaches from its baseline, in rows."""
Area = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class TypedLine(NamedTuple):
    text: str
    column: float
    row: float
    room: float
    """Writing that comes out wider is squeezed into this many letters."""
    size: float = 1.0
    writer: int = 0
    align: float | None = None
    """From 0 at the left of its room to 1 at the right. Such a line is made small if squeezing is not enough."""
    turn: float = 0
    """Degrees anticlockwise, about its start."""
    comb: float = 0
    """If not 0, each character stands alone in a box of this width."""


class Block(NamedTuple):
    type: str
    parent: int
    lines: list[TypedLine]
    area: Area | None = None
    """Without one, it is as large as what it holds."""
    cell: Cell | None = None
    answers: Sequence[int] = ()
    name: str = ""


class Stroke(NamedTuple):
    """Ink that is not text."""

    path: Sequence[tuple[float, float]]
    weight: float = 1.0
    """Its width, as a multiple of that of a printed rule."""


class FixedSheet(NamedTuple):
    """The size in pixels of a sheet on which every place is given, and of its letters and rows."""

    width: int
    height: int
    letter: float
    row: float
    picture: str
    """The hash of its scan."""


class PageDraft:
    """A page being laid out."""

    def __init__(
        self, page_text: PageText, lines: int, length: int, ruled: bool, writers: int, random: Random
    ) -> None:
        self.page_text, self.lines, self.length, self.random = page_text, lines, length, random
        self.blocks: list[Block] = []
        self.strokes: list[Stroke] = []
        self.sheet: FixedSheet | None = None
        self.row, self.fold, self.writers, self.writer = 0.0, 0.0, writers, 0
        self._ruled = ruled
        self._indent = random.choice((0, random.uniform(0.04, 0.12) * length))

    @property
    def typed(self) -> list[TypedLine]:
        return [line for block in self.blocks for line in block.lines]

    def skip(self, least: float, most: float) -> None:
        gap = self.random.uniform(least, most)
        self.row += round(gap) if self._ruled else gap

    def open(self, kind: str, parent: int = TOP, area: Area | None = None, cell: Cell | None = None) -> int:
        """Start a block. Another writer may take over."""
        if self.writers > 1 and self.chance(0.1 if cell else 0.4):
            self.writer = self.random.randrange(self.writers)
        self.blocks.append(Block(kind, parent, [], area, cell))
        return len(self.blocks) - 1

    def add(self, line: TypedLine) -> None:
        """To the latest block. What no type has the letters for is written by hand."""
        by_hand = line.writer == PRINT and not self.page_text.printable(line.text)
        self.blocks[-1].lines.append(line._replace(writer=0) if by_hand else line)

    def put(self, text: str, column: float, room: float | None = None, size: float = 1.0) -> None:
        """Add a line at the current row, and go on to the next."""
        self.add(TypedLine(text, column, self.row, room or 1.25 * length_of(text) + 2, size, self.writer))
        self.row += 1 if self._ruled else size

    def flow(self, count: int, column: float, length: float, size: float = 1.0, indents: bool = True) -> None:
        """Add running text to the latest block."""
        opens = indents
        for _ in range(count):
            indent = self._indent * opens
            text, ended = self.page_text.line((length - indent) / size)
            self.put(text, column + indent, length - indent, size)
            opens = ended and indents

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def rule(self, left: float, top: float, right: float, bottom: float) -> None:
        self.strokes.append(Stroke([(left, top), (right, bottom)]))

    def frame(self, area: Area) -> None:
        self.strokes.append(Stroke([*corners(area), area[:2]]))


def corners(area: Area) -> list[tuple[float, float]]:
    left, top, right, bottom = area
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
