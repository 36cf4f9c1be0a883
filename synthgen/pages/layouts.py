"""Where a page's texts go, as if typed: across in letters of average width, and down in lines.

The hand that writes the page then decides how wide a letter and how high a line is.
"""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from synthgen.documents.record import TOP
from synthgen.pages.text import PageText, length_of


class TypedLine(NamedTuple):
    text: str
    column: float
    row: float
    room: float
    """Writing that comes out wider is squeezed into this many letters."""
    size: float = 1.0


class Block(NamedTuple):
    type: str
    parent: int
    lines: list[TypedLine]


class PageDraft:
    """A page being laid out."""

    def __init__(self, page_text: PageText, lines: int, length: int, ruled: bool, random: Random) -> None:
        self.page_text, self.lines, self.length, self.random = page_text, lines, length, random
        self.blocks: list[Block] = []
        self.row, self.fold = 0.0, 0.0
        self._ruled = ruled
        self._indent = random.choice((0, random.uniform(0.04, 0.12) * length))

    def skip(self, least: float, most: float) -> None:
        gap = self.random.uniform(least, most)
        self.row += round(gap) if self._ruled else gap

    def open(self, kind: str, parent: int = TOP) -> int:
        self.blocks.append(Block(kind, parent, []))
        return len(self.blocks) - 1

    def put(self, text: str, column: float, room: float | None = None, size: float = 1.0) -> None:
        """Add a line to the latest block."""
        self.blocks[-1].lines.append(
            TypedLine(text, column, self.row, room or 1.25 * length_of(text) + 2, size)
        )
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


def _paragraph(draft: PageDraft) -> None:
    draft.open("paragraph")
    draft.flow(draft.lines, 0, draft.length)


def _letter(draft: PageDraft) -> None:
    random, page_text, length = draft.random, draft.page_text, draft.length
    right, half = random.uniform(0.5, 0.6) * length, 0.45 * length

    def invented(kind: str, parts: list[str], column: float) -> None:
        draft.open(kind)
        for part in parts:
            draft.put(page_text.invent(part, half), column)

    if draft.chance(0.9):
        invented("sender", ["name", "street", "town", "phone"][: random.randint(2, 4)], 0)
        draft.skip(0, 1)
    heads = {"recipient": [random.choice(("name", "company")), "street", "town"][: random.randint(2, 3)]}
    heads["date"] = ["date"]
    for kind in sorted(heads, reverse=draft.chance(0.6)):
        if draft.chance(0.85):
            invented(kind, heads[kind], right + random.uniform(-1, 2))
            draft.skip(0.6, 1.4)
    if draft.chance(0.6):
        draft.open("subject")
        draft.put(page_text.headed("subject", random.uniform(0.6, 1) * length), 0, length)
        draft.skip(0.6, 1.4)
    invented("opening", ["opening"], random.choice((0, random.uniform(0, 0.25) * length)))
    draft.skip(0, 1)
    draft.open("body")
    draft.flow(draft.lines, 0, length)
    if draft.chance(0.3):
        draft.skip(0.6, 1.6)
        draft.open("postscript")
        draft.put(page_text.headed("postscript", length), 0, length)
        draft.flow(random.randint(0, 1), 0, length, indents=False)


def _manuscript_page(draft: PageDraft, left: float, margin: float, number: int) -> None:
    """A numbered page of sections, each a body with any notes in the margin beside it."""
    random, draft.row = draft.random, 0
    page = draft.open("page")
    draft.open("number", page)
    draft.put(draft.page_text.number(number), left + margin + random.choice((0, 0.45, 0.85)) * draft.length)
    cuts = random.sample(range(2, draft.lines, 3), random.randint(0, min(draft.lines // 5, 2)))
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), draft.lines], strict=True):
        draft.skip(0.6, 1.4)
        section, top = draft.open("section", page), draft.row
        while draft.row < top + stop - start - 1 and draft.chance(0.6 if draft.row == top else 0.3):
            draft.row += random.randrange(max(int(top + stop - start - draft.row) - 2, 1))
            draft.open("annotation", section)
            count = random.randint(1, min(3, max(int(top + stop - start - draft.row), 1)))
            draft.flow(count, left, margin - 3, size=0.85, indents=False)
            draft.skip(1, 2)
        draft.row = top
        draft.open("body", section)
        draft.flow(stop - start, left + margin, draft.length)


def _manuscript(draft: PageDraft) -> None:
    _manuscript_page(draft, 0, draft.random.uniform(11, 16), draft.random.randint(1, 600))


def _double(draft: PageDraft) -> None:
    margin, number = draft.random.uniform(11, 16), 2 * draft.random.randint(1, 300)
    _manuscript_page(draft, 0, margin, number)
    draft.fold = margin + draft.length + 3
    _manuscript_page(draft, draft.fold + 3, margin, number + 1)


class Layout(NamedTuple):
    arrange: Callable[[PageDraft], None]
    pages: int
    extra_lines: int
    """About how many more lines of running text a page takes than its body has."""


LAYOUTS = {
    "paragraph": Layout(_paragraph, 1, 0),
    "letter": Layout(_letter, 1, 2),
    "manuscript": Layout(_manuscript, 1, 2),
    "double": Layout(_double, 2, 2),
}
