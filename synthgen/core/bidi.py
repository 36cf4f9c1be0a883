"""Splitting a line into runs of one direction and script, ordered from left to right.

This is the Unicode bidirectional algorithm (UAX #9) for text without explicit direction controls, which
labels never hold. A line's own direction is that of most of its letters: a line can start anywhere in a sentence,
so its first letter says little. The generator draws in this order, and the trainer learns and reads in it.

It works on a string of class letters, so that each rule is one regular expression.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fontTools.unicodedata import script

_GUESSES = 3


class Run(NamedTuple):
    start: int
    stop: int
    right_to_left: bool


class _Translation(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._translate(chr(code)))


_LETTERS = {"L": "L", "R": "R", "AL": "A", "EN": "E", "AN": "N", "ES": "s", "ET": "t", "CS": "c"}
_LETTERS |= {"NSM": "m", "BN": "m"}
_CLASSES = _Translation(lambda character: _LETTERS.get(unicodedata.bidirectional(character), "o"))
_SCRIPT_MARKS = dict.fromkeys(("Zyyy", "Zinh"), " ")
_SCRIPTS = _Translation(lambda c: _SCRIPT_MARKS.setdefault(script(c), chr(65 + len(_SCRIPT_MARKS))))
_ONE_SCRIPT = re.compile(r" *([^ ])(?: |\1)*| +")
_BRACKET = re.compile(r"[()\[\]{}]")
_OPENERS = {")": "(", "]": "[", "}": "{"}


def visual_runs(text: str) -> list[Run]:
    if text.isascii():
        return [Run(0, len(text), False)]
    levels, scripts = _levels(text), text.translate(_SCRIPTS)
    runs = [
        (level[0][0], Run(*part.span(), level[0][0] == "1"))
        for level in re.finditer(r"0+|1+|2+", levels)
        for part in _ONE_SCRIPT.finditer(scripts, *level.span())
    ]
    return _reordered([run for _, run in runs], [level for level, _ in runs])


def paper_order(text: str) -> list[int]:
    """The indices of a text's characters, from left to right on paper."""
    if not has_right_to_left(text):
        return list(range(len(text)))
    return [
        i
        for start, stop, backwards in visual_runs(text)
        for i in range(start, stop)[:: -1 if backwards else 1]
    ]


def reading_order(on_paper: str) -> list[int]:
    """The inverse: the indices of characters that are given from left to right, as they are read.

    Two texts can look the same, as `BBC 4` and `4 BBC` do among Hebrew words. The first is preferred.
    """
    places = list(range(len(on_paper)))
    if not has_right_to_left(on_paper):
        return places
    # Reordering twice gives most texts back. Numbers and brackets depend on what is read before them, though,
    # so each guess is checked, and its levels make the next one.
    first = paper_order(on_paper)
    for order in (first, places[::-1], places):
        for _ in range(_GUESSES):
            guess = "".join(on_paper[i] for i in order)
            orphan_mark = re.search("(?:^|o)m", guess.translate(_CLASSES))
            if not orphan_mark and "".join(guess[i] for i in paper_order(guess)) == on_paper:
                return order
            levels = sorted(zip(order, _levels(guess), strict=True))
            order = _reordered(places, [level for _, level in levels])
    return first


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(re.search("[RAN]", text.translate(_CLASSES)))


def is_right_to_left(text: str) -> bool:
    """Whether most of the letters are."""
    classes = "" if text.isascii() else text.translate(_CLASSES)
    return classes.count("R") + classes.count("A") > classes.count("L")


def _reordered[Item](items: Sequence[Item], levels: Sequence[str]) -> list[Item]:
    """Rule L2, which is its own inverse."""
    pairs = list(zip(levels, items, strict=True))
    for lowest in "21":
        groups = itertools.groupby(pairs, lambda pair, lowest=lowest: pair[0] >= lowest)  # type: ignore[misc]
        pairs = [pair for reverse, group in groups for pair in list(group)[:: -1 if reverse else 1]]
    return [item for _, item in pairs]


def _levels(text: str) -> str:
    if not has_right_to_left(text):
        return "0" * len(text)
    base = "R" if is_right_to_left(text) else "L"
    classes = _resolve_weak(base + text.translate(_CLASSES))
    classes = _resolve_brackets(" " + text, classes, base) + base
    classes = re.sub("(?<=L)o+(?=L)", lambda gap: "L" * len(gap[0]), classes)  # N1
    classes = re.sub("(?<=[REN])o+(?=[REN])", lambda gap: "R" * len(gap[0]), classes)
    return classes[1:-1].translate(str.maketrans("LRENo", "01220" if base == "L" else "21221"))


def _resolve_weak(classes: str) -> str:
    """Rules W1 to W7. The first letter stands for the direction before the line."""
    if "m" in classes:
        classes = re.sub("([^m])m+", lambda marked: marked[1] * len(marked[0]), classes)
    if "E" in classes or "N" in classes:
        classes = re.sub("A[^LR]*", lambda arabic: arabic[0].replace("E", "N"), classes)
        classes = re.sub("(?<=N)c(?=N)", "N", re.sub("(?<=E)[sc](?=E)", "E", classes))
        classes = re.sub("t*E[Et]*", lambda amount: "E" * len(amount[0]), classes)
        classes = re.sub("L[^RA]*", lambda latin: latin[0].replace("E", "L"), classes)
    return classes.translate(str.maketrans("Astc", "Rooo"))


def _resolve_brackets(text: str, classes: str, base: str) -> str:
    """Rule N0: a pair of brackets takes one direction."""
    pairs, open_at = [], list[int]()
    for bracket in _BRACKET.finditer(text):
        if bracket[0] not in _OPENERS:
            open_at.append(bracket.start())
        elif depths := [depth for depth, at in enumerate(open_at) if text[at] == _OPENERS[bracket[0]]]:
            pairs.append((open_at[depths[-1]], bracket.start()))
            del open_at[depths[-1] :]
    for left, right in sorted(pairs):
        strong = classes.translate(str.maketrans("EN", "RR"))
        if inside := strong[left:right].strip("o"):
            direction = base if base in inside else strong[:left].rstrip("o")[-1]
            classes = (
                f"{classes[:left]}{direction}{classes[left + 1 : right]}{direction}{classes[right + 1 :]}"
            )
    return classes
