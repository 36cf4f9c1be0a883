"""What other people and later years add to a page of any layout."""

import math

from synthgen.core.recipe import Page
from synthgen.pages.draft import PRINT, PageDraft, Stroke, TypedLine

_WIDE = 3.0  # letters that are about as wide as a row is high
_RUNNING = ("paragraph", "body", "column")


def add_to(draft: PageDraft, settings: Page) -> None:
    """A letterhead is first in the reading order, and the rest come last."""
    right = max(line.column + line.room for line in draft.typed)
    left, rows = min(line.column for line in draft.typed), [line.row for line in draft.typed]
    top, bottom = min(rows), max(rows)
    for share, add in (
        (settings.insertions, _insertion),
        (settings.sideways, _sideways),
        (settings.stamps, _stamp),
        (settings.drawings, _drawing),
        (settings.letterheads, _letterhead),
    ):
        if share and draft.chance(share):
            add(draft, left, top, right, bottom)


def _letterhead(draft: PageDraft, left: float, top: float, right: float, _bottom: float) -> None:
    draft.open("letterhead")
    align, room = draft.random.choice((0, 0.5, 0.5, 1)), right - left
    for part, row, size in (("company", -4.8, 1.2), ("street", -3.7, 0.7), ("town", -2.9, 0.7)):
        draft.add(
            TypedLine(draft.page_text.invent(part, room / 2), left, top + row, room, size, PRINT, align)
        )
    if draft.chance(0.5):
        draft.rule(left, top - 2.2, right, top - 2.2)
    *others, head = draft.blocks
    draft.blocks = [head] + [
        each._replace(parent=each.parent + (each.parent >= 0), answers=[index + 1 for index in each.answers])
        for each in others
    ]


def _insertion(draft: PageDraft, *_: float) -> None:
    lines = [line for block in draft.blocks if block.type in _RUNNING for line in block.lines]
    for line in draft.random.sample(lines, min(len(lines), draft.random.randint(1, 3))):
        column = line.column + draft.random.uniform(0.1, 0.6) * min(line.room, len(line.text))
        draft.open("insertion")
        text = draft.page_text.line(draft.random.uniform(3, 14))[0]
        draft.add(TypedLine(text, column, line.row - 0.55, 12, 0.55, draft.writer))
        draft.strokes.append(
            Stroke([(column, line.row + 0.2), (column + 0.4, line.row), (column + 0.8, line.row + 0.2)])
        )


def _sideways(draft: PageDraft, left: float, top: float, right: float, bottom: float) -> None:
    room, upwards = max(0.8 * _WIDE * (bottom - top), 10), draft.chance(0.6)
    draft.open("marginalia")
    count = draft.random.randint(1, 2)
    for number in range(count):
        offset = 1 + _WIDE * (count - number) - 2
        column, row, turn = (left - offset, bottom, 90) if upwards else (right + offset, top, -90)
        draft.add(TypedLine(draft.page_text.line(room)[0], column, row, room, 0.85, draft.writer, turn=turn))


def _stamp(draft: PageDraft, left: float, top: float, right: float, bottom: float) -> None:
    random = draft.random
    x, y, turn = (
        random.uniform(left + 5, right - 5),
        random.choice((top - 2.5, bottom + 2.5)),
        random.uniform(-20, 20),
    )
    draft.open("stamp", area=(x - 9, y - 2, x + 9, y + 2))
    for kind, row in (("word", -0.1), ("date", 0.7)):
        start = x - 6.5, y + row + 6.5 * math.tan(math.radians(turn)) / _WIDE
        draft.add(TypedLine(draft.page_text.field(kind, 12), *start, 13, 0.9, PRINT, 0.5, turn))
    for radius in (1, 0.92):
        angles = (step * math.tau / 40 for step in range(41))
        draft.strokes.append(
            Stroke([(x + 9 * radius * math.cos(a), y + 2 * radius * math.sin(a)) for a in angles], 1.5)
        )


def _drawing(draft: PageDraft, left: float, _top: float, right: float, bottom: float) -> None:
    """Loops of a wandering pen, a blot and a rule, below the text."""
    random, x, y = draft.random, draft.random.uniform(left + 8, right - 8), bottom + 7
    draft.open("drawing", area=(x - 8, y - 2.2, x + 8, y + 2.2))
    for _ in range(random.randint(1, 4)):
        a, b, c, d = (random.uniform(0.05, 0.35) for _ in range(4))
        times = [step + 100 * a for step in range(random.randint(15, 70))]
        path = [
            (x + 4 * (math.sin(a * t) + math.sin(b * t)), y + math.cos(c * t) + math.sin(d * t))
            for t in times
        ]
        draft.strokes.append(Stroke(path, random.uniform(0.8, 1.8)))
    blot = random.uniform(left, right)
    draft.strokes.append(Stroke([(blot, bottom + 1.2), (blot + 0.4, bottom + 1.25)], random.uniform(4, 12)))
    draft.rule(left, bottom + 4.6, random.uniform(left + 5, right), bottom + 4.6)
