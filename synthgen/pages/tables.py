"""Tables, and the dense ones that fill the pages of a register."""

import itertools
from collections.abc import Sequence

from synthgen.core.fields import Field
from synthgen.documents.record import Cell
from synthgen.pages.draft import ABOVE, PRINT, PageDraft, TypedLine
from synthgen.pages.text import usual_length

DITTO, TICK = '"', "x"
_FIGURES = ("amount", "number", "price")


def table(draft: PageDraft) -> None:
    random = draft.random
    fields = draft.page_text.fields(random.randint(2, 6))
    grid = _Grid(
        draft,
        fields,
        random.uniform(1, 3),
        random.uniform(0.15, 0.6),
        random.choice(("all", "all", "rows", "")),
    )
    grid.heads(random.choice((PRINT, draft.writer)))
    rows = max(int(0.7 * draft.lines), 2)
    grid.body([1] * rows, empty=0.1, merged=0.08, ditto=0)


def register(draft: PageDraft) -> None:
    random, draft.writers = draft.random, max(draft.writers, 3)
    fields = draft.page_text.fields(random.randint(4, 6), around=("name", "text"))
    draft.open("number")
    draft.add(TypedLine(draft.page_text.number(random.randint(1, 600)), 0, -1.5, 9, writer=PRINT))
    grid = _Grid(draft, fields, random.uniform(0.3, 0.9), 0, random.choice(("columns", "columns", "all", "")))
    grid.heads(PRINT)
    entries = [random.choice((1, 2, 2, 3)) for _ in range(draft.lines + 4)]
    tops = grid.body(entries, empty=0.15, merged=0, ditto=0.15)
    for top in tops:
        if draft.chance(0.3):
            draft.open("marginalia")
            draft.add(
                TypedLine(draft.page_text.field("name", 14), -13, top + ABOVE, 12.5, 0.9, draft.writer, 1)
            )


class _Grid:
    def __init__(
        self, draft: PageDraft, fields: Sequence[Field], gap: float, leading: float, rules: str
    ) -> None:
        self._draft, self._fields, self._gap, self._leading, self._rules = draft, fields, gap, leading, rules
        widths = (
            max(usual_length(field.kind), 6) * draft.random.uniform(0.85, 1.1) + gap for field in fields
        )
        self._edges, self._tops = [0.0, *itertools.accumulate(widths)], [0.0]
        self._table = draft.open("table")

    def heads(self, writer: int) -> None:
        self._tops.append(1.3 + self._leading)
        for column, field in enumerate(self._fields):
            self._cell("head", Cell(0, column), [field.caption], writer, 0.5)

    def body(self, entries: Sequence[int], empty: float, merged: float, ditto: float) -> list[float]:
        """`entries` are the lines in each row. Returns the rows' tops."""
        draft, count, taken = self._draft, len(self._fields), set[tuple[int, int]]()
        merged *= self._rules == "all"  # or nothing would tell a merged cell from an empty one
        for lines in entries:
            self._tops.append(self._tops[-1] + lines + self._leading)
        for row, column in itertools.product(range(1, len(entries) + 1), range(count)):
            if (row, column) in taken:
                continue
            across = column + 1 < count and (row, column + 1) not in taken and draft.chance(merged)
            cell = Cell(row, column, 1 + (row < len(entries) and draft.chance(merged)), 1 + across)
            taken.update(itertools.product(range(row, row + cell.rows), range(column, column + cell.columns)))
            kind, room = self._fields[column].kind, self._edges[column + cell.columns] - self._edges[column]
            if draft.chance(0.5 if kind == "tick" else empty):
                self._cell("cell", cell, [], None, 0)
            elif kind == "tick" or (row > 1 and draft.chance(ditto)):
                mark = TICK if kind == "tick" else DITTO
                self._cell("cell", cell, list(filter(draft.page_text.drawable, [mark])), None, 0.5)
            else:
                lines = entries[row - 1] if kind == "text" else 1
                texts = [draft.page_text.field(kind, room - self._gap) for _ in range(lines)]
                self._cell("cell", cell, texts, None, float(kind in _FIGURES))
        return self._tops[1:-1]

    def _cell(self, kind: str, cell: Cell, texts: Sequence[str], writer: int | None, align: float) -> None:
        draft, left, right = self._draft, self._edges[cell.column], self._edges[cell.column + cell.columns]
        top, bottom = self._tops[cell.row], self._tops[cell.row + cell.rows]
        draft.open(kind, self._table, (left, top, right, bottom), cell)
        first, size = top + ABOVE + self._leading / 2 + 0.15 * (kind == "head"), 0.8 if writer == PRINT else 1
        for number, text in enumerate(texts):
            place = left + self._gap / 2, first + number, right - left - self._gap
            draft.add(TypedLine(text, *place, size, draft.writer if writer is None else writer, align))
        if self._rules in ("all", "rows") or (self._rules and kind == "head"):
            draft.rule(left, bottom, right, bottom)
        if self._rules and not cell.row:
            draft.rule(left, top, right, top)
        if self._rules in ("all", "columns"):
            for x in (right,) if cell.column else (left, right):
                draft.rule(x, top, x, bottom)
