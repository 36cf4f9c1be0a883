"""The forms in pen_alphabet.txt, as arrays for compiled code."""

import functools
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.core.randomness import Floats, Ints

FLAGS = 2
"""A knot is (x, y, flags)."""
CORNER, LIFT, LEAD_IN, LEAD_OUT, LATE = 1, 2, 4, 8, 16
START, STOP, JOINS_BEFORE, JOINS_AFTER, PRINTED, CURSIVE, WIDTH, TOP = range(8)
"""The columns of a form. PRINTED and CURSIVE are its weights for each kind of writer."""
FIRST_FORM, LAST_FORM, ACCENT = range(3)
"""The columns of a letter."""
CODE_POINTS = 0x2300


class PenAlphabet(NamedTuple):
    knots: Floats
    forms: Floats
    letters: Ints
    characters: frozenset[str]


@functools.cache
def pen_alphabet() -> PenAlphabet:
    rows = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            names, *row = line.split(" ", 3)
            for character in chr(int(names[2:], 16)) if names.startswith("U+") else names:
                rows[character].append(row)
    knots: list[list[float]] = []
    forms: list[list[float]] = []
    letters = np.zeros((CODE_POINTS, 3), np.int32)
    for character, variants in rows.items():
        letters[ord(character)] = len(forms), len(forms) + len(variants), 0
        for kind, joins, strokes in variants:
            own = _knots(strokes)
            width, top = (0.0, 0.0) if unicodedata.combining(character) else _align(own, character.islower())
            weights = [float(kind[1:]) * (0.06 if kind[0] == other else 1) for other in "cp"]
            forms.append(
                [len(knots), len(knots) + len(own), "<" in joins, ">" in joins, *weights, width, top]
            )
            knots += own
    characters = {character for character in rows if not unicodedata.combining(character)}
    for code in range(0xC0, 0x180):
        base, *accents = list(unicodedata.normalize("NFD", chr(code)))
        if len(accents) == 1 and base in rows and accents[0] in rows and chr(code) not in "ďťľĽģ":
            letters[code] = *letters[ord(base), :2], ord(accents[0])
            characters.add(chr(code))
    return PenAlphabet(
        np.array(knots, np.float32), np.array(forms, np.float32), letters, frozenset(characters | {" "})
    )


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
