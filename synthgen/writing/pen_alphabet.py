"""Reading a pen alphabet's file into arrays for compiled code. alphabets/latin.txt explains the format."""

import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.core.randomness import Floats, Ints
from synthgen.writing.vector_line import Proportions

FLAGS = 2
"""A knot is (x, y, flags)."""
CORNER, LIFT, LEAD_IN, LEAD_OUT, LATE = 1, 2, 4, 8, 16
START, STOP, JOINS_BEFORE, JOINS_AFTER, FINAL, PRINTED, CURSIVE, WIDTH, TOP = range(9)
"""The columns of a form. PRINTED and CURSIVE are its weights for each kind of writer."""
FIRST_FORM, LAST_FORM, SMALL, CAPITAL, DOTLESS, ON_TOP, AT_RIGHT, MARKS = range(8)
"""The columns of a letter. ON_TOP and AT_RIGHT place a mark. From MARKS on come the code points of a letter's marks."""
MOST_MARKS = 2
_SETTINGS = dict.fromkeys(("base", "replaces", "like", "dotted"), "")
_SETTINGS |= {"inherit": "1", "base_words": "0", "pitch": "0.92", "ascender": "0.9", "descender": "0.8"}
_FORM = re.compile(r"(\S+) ([pcb])([\d.]+)(\$?) (<|>|<>|-) (.+)")
_PRECOMPOSED = range(0xC0, 0x500), range(0x1E00, 0x1F00)
_ABOVE, _ABOVE_RIGHT, _OGONEK = 230, (216, 232), "\u0328"  # Unicode's combining classes


class PenAlphabet(NamedTuple):
    knots: Floats
    forms: Floats
    letters: Ints
    """(scripts, code points, columns). A second script is that of `base_words`."""
    characters: frozenset[str]
    own: frozenset[str]
    """The letters and digits that do not just come from its base."""
    base_words: float
    proportions: Proportions


class _Form(NamedTuple):
    kind: str
    weight: float
    final: bool
    joins: str
    strokes: str


class _Script(NamedTuple):
    """A file, with what it inherits."""

    settings: dict[str, str]
    forms: dict[str, list[_Form]]
    spelled: dict[str, str]
    """Characters that are another one with marks."""
    dotted: str
    own: frozenset[str]


@functools.cache
def read_pen_alphabet(path: Path) -> PenAlphabet:
    scripts = [_read_script(path)]
    settings = scripts[0].settings
    if base_words := float(settings["base_words"]):
        scripts.append(_read_script(path.with_name(settings["base"])))
    known = {" ", *scripts[0].forms, *scripts[0].spelled}
    letters = np.zeros((len(scripts), ord(max(known)) + 1, MARKS + MOST_MARKS), np.int32)
    knots: list[list[float]] = []
    forms: list[list[float]] = []
    for script, table in zip(scripts, letters, strict=True):
        for character, variants in script.forms.items():
            row, place = table[ord(character)], unicodedata.combining(character)
            row[:DOTLESS] = len(forms), len(forms) + len(variants), character.islower(), character.isupper()
            row[ON_TOP:MARKS] = (
                place in (_ABOVE, *_ABOVE_RIGHT),
                place in _ABOVE_RIGHT or character == _OGONEK,
            )
            for kind, weight, final, joins, strokes in variants:
                own = _knots(strokes)
                size = (0.0, 0.0) if place else _align(own, character.islower())
                weights = [weight * (0.06 if kind == other else 1) for other in "cp"]
                forms.append(
                    [len(knots), len(knots) + len(own), "<" in joins, ">" in joins, final, *weights, *size]
                )
                knots += own
        for character, parts in script.spelled.items():
            row, letter, marks = table[ord(character)], parts[0], parts[1:]
            row[:], row[MARKS : MARKS + len(marks)] = table[ord(letter)], list(map(ord, marks))
            row[DOTLESS] = letter in script.dotted and _ABOVE in map(unicodedata.combining, marks)
    pitch, ascender, descender = (float(settings[name]) for name in ("pitch", "ascender", "descender"))
    return PenAlphabet(
        np.array(knots, np.float32),
        np.array(forms, np.float32),
        letters,
        frozenset(each for each in known if not unicodedata.combining(each)),
        scripts[0].own,
        base_words,
        Proportions(pitch, ascender, descender, slant=0.0, radius=0.01, latin_like=True),
    )


@functools.cache
def _read_script(path: Path) -> _Script:
    settings, forms = _parse(path)
    base = _Script({}, {}, {}, "", frozenset())
    if settings["base"]:
        base = _read_script(path.with_name(settings["base"]))
    spelled = dict(base.spelled)
    for character, letter, marks in re.findall(r"(\S)=(\S)((?:\+\w{4})*)", settings["like"]):
        if letter not in forms | base.forms:
            raise ValueError(f"{path.name} cannot make {character}, as it has no form of {letter}.")
        if marks:
            spelled[character] = letter + "".join(chr(int(mark, 16)) for mark in marks.split("+")[1:])
        else:
            forms[character] = [*forms.get(character, ()), *(forms | base.forms)[letter]]
    own = set(filter(str.isalnum, forms))
    for character, inherited in base.forms.items():
        if character not in settings["replaces"]:
            share = float(settings["inherit"]) if character in forms else 1
            lighter = (each._replace(weight=share * each.weight) for each in inherited)
            forms[character] = [*forms.get(character, ()), *lighter]
    for character in map(chr, itertools.chain(*_PRECOMPOSED)):
        parts = unicodedata.normalize("NFD", character)
        if 1 < len(parts) <= 1 + MOST_MARKS and character not in forms and forms.keys() >= set(parts):
            spelled.setdefault(character, parts)
    own.update(character for character, parts in spelled.items() if parts[0] in own and character.isalpha())
    return _Script(settings, forms, spelled, settings["dotted"] or base.dotted, frozenset(own))


def _parse(path: Path) -> tuple[dict[str, str], dict[str, list[_Form]]]:
    settings, forms = dict(_SETTINGS), defaultdict(list)
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        name, _, value = line.partition(" = ")
        if name in settings:
            settings[name] = f"{settings[name]} {value}" if name == "like" else value
        elif form := _FORM.fullmatch(line):
            names, kind, weight, final, joins, strokes = form.groups()
            for character in chr(int(names[2:], 16)) if names.startswith("U+") else names:
                forms[character].append(_Form(kind, float(weight), bool(final), joins, strokes))
        else:
            raise ValueError(f"Line {number} of {path.name} is neither a form nor a setting.")
    return settings, dict(forms)


def _knots(strokes: str) -> list[list[float]]:
    knots = []
    for stroke in strokes.split("; "):
        for point in stroke.removeprefix("+ ").split():
            x, y = point.strip("<>!").split(",")
            flags = CORNER * ("!" in point) + LEAD_IN * ("<" in point) + LEAD_OUT * (">" in point)
            knots.append([float(x) / 10, float(y) / 10, flags + LATE * stroke.startswith("+")])
        knots[-1][FLAGS] += LIFT
    return knots


def _align(knots: list[list[float]], small_letter: bool) -> tuple[float, float]:
    """Start the form at x = 0, and return its width and top. Loops and bars may overhang the neighbours."""
    drawn = [(x, y) for x, y, flags in knots if not int(flags) & (LEAD_IN | LEAD_OUT | LATE)]
    body = [x for x, y in drawn if not small_letter or -0.3 <= y <= 1.2]
    for knot in knots:
        knot[0] -= min(body)
    return max(body) - min(body), max(y for _, y in drawn)
