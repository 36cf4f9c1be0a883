"""Reading a pen alphabet's file into arrays for compiled code. alphabets/latin.txt explains the format."""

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
START, STOP, JOINS_BEFORE, JOINS_AFTER, PRINTED, CURSIVE, WIDTH, TOP = range(8)
"""The columns of a form. PRINTED and CURSIVE are its weights for each kind of writer."""
FIRST_FORM, LAST_FORM, ACCENT, SMALL, DOTLESS, BELOW = range(6)
"""The columns of a letter. ACCENT is a code point, and BELOW says that this accent hangs from the foot."""
_SETTINGS = dict.fromkeys(("small", "accented", "dotted"), "")
_SETTINGS |= {"pitch": "0.92", "ascender": "0.9", "descender": "0.8"}
_FORM = re.compile(r"(\S+) ([pcb][\d.]+) (<|>|<>|-) (.+)")
_BELOW_CLASSES = (202, 220)  # Unicode's combining classes


class PenAlphabet(NamedTuple):
    knots: Floats
    forms: Floats
    letters: Ints
    """A row for each code point, up to the highest in the file."""
    characters: frozenset[str]
    proportions: Proportions


def read_pen_alphabet(path: Path) -> PenAlphabet:
    settings, rows = _parse(path)
    characters = {" ", *settings["accented"], *(c for c in rows if not unicodedata.combining(c))}
    knots: list[list[float]] = []
    forms: list[list[float]] = []
    letters = np.zeros((ord(max(characters | rows.keys())) + 1, BELOW + 1), np.int32)
    for character, variants in rows.items():
        letters[ord(character), :ACCENT] = len(forms), len(forms) + len(variants)
        letters[ord(character), BELOW] = unicodedata.combining(character) in _BELOW_CLASSES
        for kind, joins, strokes in variants:
            own = _knots(strokes)
            width, top = (0.0, 0.0) if unicodedata.combining(character) else _align(own, character.islower())
            weights = [float(kind[1:]) * (0.06 if kind[0] == other else 1) for other in "cp"]
            forms.append(
                [len(knots), len(knots) + len(own), "<" in joins, ">" in joins, *weights, width, top]
            )
            knots += own
    for character in settings["accented"]:
        parts = unicodedata.normalize("NFD", character)
        if len(parts) != 2 or not rows.keys() >= set(parts):
            raise ValueError(
                f"{path.name} cannot make {character} from one of its forms and one of its accents."
            )
        letters[ord(character), :SMALL] = *letters[ord(parts[0]), :ACCENT], ord(parts[1])
        letters[ord(character), DOTLESS] = parts[0] in settings["dotted"]
    for character in characters:
        letters[ord(character), SMALL] = (
            character in settings["small"] if settings["small"] else character.islower()
        )
    pitch, ascender, descender = (float(settings[name]) for name in ("pitch", "ascender", "descender"))
    proportions = Proportions(pitch, ascender, descender, slant=0.0, radius=0.01, latin_like=True)
    return PenAlphabet(
        np.array(knots, np.float32), np.array(forms, np.float32), letters, frozenset(characters), proportions
    )


def _parse(path: Path) -> tuple[dict[str, str], dict[str, list[list[str]]]]:
    """The settings, and for each character the kind, joins and strokes of its forms."""
    settings, rows = dict(_SETTINGS), defaultdict(list)
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        name, _, value = line.partition(" = ")
        if name in settings:
            settings[name] = value
        elif form := _FORM.fullmatch(line):
            names, *row = form.groups()
            for character in chr(int(names[2:], 16)) if names.startswith("U+") else names:
                rows[character].append(row)
        else:
            raise ValueError(f"Line {number} of {path.name} is neither a form nor a setting.")
    return settings, dict(rows)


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
