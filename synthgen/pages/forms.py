"""Forms: captions with their answers, on a sheet that is made up or on a user's own blank."""

import math

from synthgen.core.fields import LOOKS, Field
from synthgen.documents.blank_forms import BlankForm
from synthgen.pages.draft import ABOVE, BELOW, PRINT, Area, FixedSheet, PageDraft, Stroke, TypedLine
from synthgen.pages.text import length_of, usual_length

_EMPTY, _OVERRUNNING = 0.12, 0.12
_COMB, _CAPTION_SIZE = 2.2, 0.75
_COMBED = ("name", "town", "date", "phone", "code", "number")
_LETTERS_A_ROW = 3.3  # how many letters are as wide as a row is high


def form(draft: PageDraft) -> None:
    random, width, column = draft.random, max(draft.length, 48), 0.0
    draft.open("heading")
    draft.add(
        TypedLine(draft.page_text.line(0.5 * width)[0], 0, 0, width, 1.2, PRINT, random.choice((0, 0.5)))
    )
    draft.row, usual, above = 2.5, random.choice(LOOKS), draft.chance(0.35)
    step = random.uniform(1.4, 2) + 0.8 * above
    for field in draft.page_text.fields(max(draft.lines * 2 // 3, 3)):
        look = field.look or (usual if usual != "comb" or field.kind in _COMBED else "box")
        look = "box" if look == "comb" and not draft.page_text.suits_combs else look
        label = min(_CAPTION_SIZE * 1.1 * length_of(field.caption) + 1, width if above else 0.5 * width)
        room = 2.6 if field.kind == "tick" else usual_length(field.kind) * (_COMB if look == "comb" else 1.2)
        indent = 0 if above else label + 0.5
        room = min(room, width - indent)
        if column and column + max(indent + room, label) > width:
            column, draft.row = 0, draft.row + step
        caption = draft.open("caption")
        draft.blocks[-1] = draft.blocks[-1]._replace(answers=(caption + 1,))
        draft.add(TypedLine(field.caption, column, draft.row - 1.05 * above, label, _CAPTION_SIZE, PRINT, 0))
        area = column + indent, draft.row - ABOVE, column + indent + room, draft.row + BELOW
        _print_field(draft, field, look, area)
        _answer(draft, field.kind, area, _COMB * (look == "comb"), may_overrun=True)
        column += max(indent + room, label) + 4


def fill_blank(draft: PageDraft, blank: BlankForm) -> None:
    row, letter = blank.row, blank.row / _LETTERS_A_ROW
    draft.sheet = FixedSheet(blank.width, blank.height, letter, row, blank.picture)
    for field in blank.fields:
        left, top, right, bottom = field.box
        area = left / letter, top / row, right / letter, bottom / row
        _answer(draft, field.kind, area, 0, may_overrun=False)
        draft.blocks[-1] = draft.blocks[-1]._replace(name=field.name)


def _print_field(draft: PageDraft, field: Field, look: str, area: Area) -> None:
    left, top, right, bottom = area
    if look == "rule" and field.kind != "tick":
        draft.rule(left, bottom - 0.2, right, bottom - 0.2)
        return
    draft.frame(area)
    for tooth in (
        range(1, math.ceil((right - left) / _COMB - 0.01)) if look == "comb" and field.kind != "tick" else ()
    ):
        draft.rule(left + tooth * _COMB, top, left + tooth * _COMB, bottom)


def _answer(draft: PageDraft, kind: str, area: Area, comb: float, may_overrun: bool) -> None:
    (left, top, right, bottom), random = area, draft.random
    if kind == "tick":
        _tick(draft, area)
        return
    draft.open("signature" if kind == "signature" else "answer", area=area)
    if draft.chance(_EMPTY):
        return
    room, rows = right - left, max(int(bottom - top), 1) if kind == "text" else 1
    first, size = top + (bottom - top - rows) / 2 + ABOVE, min(bottom - top, 1)
    for row in range(random.randint(1, rows)):
        text = draft.page_text.field("name" if kind == "signature" else kind, room / (1.2 * comb or size))
        line = TypedLine(text, left + 0.3, first + row, room - 0.6, size, draft.writer, 0)
        if comb and len(text) <= room / comb + 0.01 and (capitals := draft.page_text.for_a_comb(text)):
            line = line._replace(text=capitals, column=left, room=room, comb=comb)
        elif may_overrun and draft.chance(_OVERRUNNING):
            column = max(right + 2.5 - 1.2 * length_of(text), left)
            line = line._replace(column=column, room=right + 2.5 - column, size=1.2)
        elif kind == "signature":
            line = line._replace(size=1.3 * size, turn=random.uniform(0, 5))
            swing = [
                (left + room * 0.09 * step, first + 0.2 + 0.1 * math.sin(0.7 * step)) for step in range(10)
            ]
            draft.strokes.append(Stroke(swing, 1.3))
        draft.add(line)


def _tick(draft: PageDraft, area: Area) -> None:
    marks = {
        "tick": [[(0.15, 0.45), (0.4, 0.85), (0.6, 0.4), (1.1, -0.15)]],
        "cross": [[(0.1, 0.1), (0.5, 0.5), (0.9, 0.9)], [(0.9, 0.05), (0.5, 0.45), (0.1, 0.9)]],
        "unticked": [],
    }
    (left, top, right, bottom), shake = area, draft.random.gauss
    draft.open(kind := draft.random.choice(list(marks)), area=area)
    for mark in marks[kind]:
        path = [
            (left + (right - left) * shake(x, 0.06), top + (bottom - top) * shake(y, 0.06)) for x, y in mark
        ]
        draft.strokes.append(Stroke(path, 1.6))
