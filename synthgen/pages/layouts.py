"""The layouts, and where those of running text put it."""

from collections.abc import Callable
from typing import NamedTuple

from synthgen.pages.draft import PRINT, PageDraft, TypedLine
from synthgen.pages.forms import form
from synthgen.pages.tables import register, table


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


def _columns(draft: PageDraft) -> None:
    random, count = draft.random, draft.random.randint(2, 4)
    width, gap = max(1.5 * draft.length / count, 10), random.uniform(1.5, 4)
    across, sections = count * (width + gap) - gap, 1 + (draft.lines > 9 and draft.chance(0.5))
    for _ in range(sections):
        draft.open("heading")
        heading, writer = draft.page_text.line(0.4 * across)[0], random.choice((PRINT, draft.writer))
        draft.add(TypedLine(heading, 0, draft.row, across, random.uniform(1.1, 1.5), writer, 0.5))
        top, lines, ruled = draft.row + 2, max(draft.lines // sections, 1), draft.chance(0.3)
        for number in range(count):
            draft.row, left = top, number * (width + gap)
            draft.open("column")
            draft.flow(lines if number + 1 < count else random.randint(1, lines), left, width)
            if number and ruled:
                draft.rule(left - gap / 2, top - 1, left - gap / 2, top + lines)
        draft.row = top + lines + 1


class Layout(NamedTuple):
    arrange: Callable[[PageDraft], None]
    pages: float
    extra_lines: int
    """About how many more lines of running text a page takes than its body has."""
    has_rules: bool = False
    """Whether it draws its own, and so is never on ruled paper."""


LAYOUTS = {
    "paragraph": Layout(_paragraph, 1, 0),
    "letter": Layout(_letter, 1, 2),
    "manuscript": Layout(_manuscript, 1, 2),
    "double": Layout(_double, 2, 2),
    "form": Layout(form, 0.7, 6, has_rules=True),
    "table": Layout(table, 1.2, 4, has_rules=True),
    "register": Layout(register, 3, 8, has_rules=True),
    "columns": Layout(_columns, 1.6, 3),
}
