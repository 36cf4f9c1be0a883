"""The order in which DAN and Faster DAN write a page: as one training pass, and step by step."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trainer.core.alphabet import BLANK
from trainer.models.dan_decoder import SECOND_PASS

Cell = tuple[int, int]
"""A row and a column."""
_BEFORE_THE_PAGE = -4, 0


class Token(NamedTuple):
    cls: int
    cell: Cell | None = None
    """Where a character is."""
    prob: float = 1.0


class Query(NamedTuple):
    """A token as the decoder is given it, in the order of the fields of `Queries`."""

    cls: int
    line: int
    place: int
    time: int
    row: int
    column: int
    wide: bool


Ask = Callable[[Sequence[Query]], list[Token]]
"""One step of the decoder: the token that follows each query."""


class Limits(NamedTuple):
    """What a page has room for. A model that has not learned to stop is stopped by these."""

    outline: int
    """Tags and lines."""
    line: int
    page: int


class _Pen:
    """Turns each token of a sequence into the query for the next. Between lines it is at the last one's start."""

    def __init__(self, in_parallel: bool) -> None:
        self._in_parallel = in_parallel
        self.query, self._start = Query(BLANK, 0, 0, 0, *_BEFORE_THE_PAGE, True), _BEFORE_THE_PAGE

    def advance(self, token: Token) -> None:
        if token.cell and self.query.wide:
            self._start = token.cell
        wide, time = self._in_parallel or not token.cell, self.query.time + 1
        self.query = Query(token.cls, 0, time, time, *(token.cell or self._start), wide)


def _in_line(token: Token, line: int, place: int) -> Query:
    assert token.cell
    return Query(token.cls, line, place, SECOND_PASS + place, *token.cell, False)


def lessons(page: Sequence[Token], in_parallel: bool) -> Iterator[tuple[Query, Token]]:
    """Every query that writing the page takes, with its right answer. A tag points at the line that comes next."""
    following, ahead = None, []
    for token in reversed([*page, Token(BLANK)]):
        ahead.append(following := token.cell or following)
    pen, line, place, previous = _Pen(in_parallel), 0, 0, Token(BLANK)
    for token, cell in zip([*page, Token(BLANK)], reversed(ahead), strict=True):
        if in_parallel and previous.cell:
            yield _in_line(previous, line, place), token
            place += 1
        else:
            yield pen.query, token._replace(cell=cell) if pen.query.wide else token
            pen.advance(token)
            line, place = line + bool(token.cell), 0
        previous = token


def write_in_sequence(ask: Ask, limits: Limits, line_end: int) -> list[list[Token]]:
    """DAN. Returns the tags, each alone, and the lines."""
    pen, parts, length = _Pen(False), list[list[Token]](), 0
    while (length := length + 1) <= limits.page and len(parts) <= limits.outline:
        (token,) = ask([pen.query])
        if pen.query.wide:
            if token.cls == BLANK:
                break
            parts.append([token])
        elif token.cell and len(parts[-1]) < limits.line:
            parts[-1].append(token)
        else:
            token = Token(line_end)
        pen.advance(token)
    return parts


def write_in_parallel(ask: Ask, limits: Limits) -> list[list[Token]]:
    """Faster DAN: first the tags and each line's first character, then one more character of every line at a time."""
    pen, parts = _Pen(True), list[list[Token]]()
    while len(parts) <= limits.outline and (token := ask([pen.query])[0]).cls != BLANK:
        parts.append([token])
        pen.advance(token)
    growing, length = list(enumerate((part for part in parts if part[0].cell), 1)), 0
    for place in range(limits.line - 1):
        if not growing or (length := length + len(growing)) > limits.page:
            break
        tokens = ask([_in_line(line[-1], number, place) for number, line in growing])
        for (_, line), token in zip(growing, tokens, strict=True):
            line += [token] * bool(token.cell)
        growing = [each for each, token in zip(growing, tokens, strict=True) if token.cell]
    return parts
