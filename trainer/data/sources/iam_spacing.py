"""Undoing the spaces that IAM's lines.txt puts around punctuation."""

import re
from collections.abc import Iterator, Sequence

_JOINS_LEFT = re.compile(r"[.,;:?!)]|'(?:s|d|m|t|ll|re|ve)|n't", re.IGNORECASE)
_QUOTES = ('"', "'")


def join_tokens(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """Join the tokens of one form's lines as they were written. Quotations run on across lines."""
    is_open = dict.fromkeys(_QUOTES, False)
    for tokens in lines:
        text, space_due = "", False
        for index, token in enumerate(tokens):
            if token in _QUOTES:
                opens = is_open[token] = _opens(tokens, index, is_open[token])
                closes = not opens
            else:
                opens, closes = token == "(", bool(_JOINS_LEFT.fullmatch(token))
            text += " " * (space_due and not closes) + token
            space_due = not opens
        yield text


def _opens(tokens: Sequence[str], index: int, already_open: bool) -> bool:
    """A form may begin inside a quotation, so the neighbours count for more than the quotes so far."""
    if index + 1 == len(tokens) or _JOINS_LEFT.fullmatch(tokens[index + 1]):
        return False
    return index == 0 or tokens[index - 1] in (":", "(") or not already_open
