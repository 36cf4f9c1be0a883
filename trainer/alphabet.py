"""The characters a model writes, and the one place where text becomes classes and back."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Final

BLANK: Final = 0
"""CTC's blank. An attention decoder uses the same class to start and to end a line."""

NORMAL_FORM: Final = "NFC"

# Unicode bidi classes, reduced to Left, Right, Number and number Separator.
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": "S", "ES": "S"}
_LEFT_TO_RIGHT_RUN = re.compile("L[^R]*L|N+(?:SN+)*")
_RIGHT_TO_LEFT_RUN = re.compile("R[^L]*R")


def clean_text(text: str) -> str:
    """Return the form in which text is learned and scored: NFC, with single inner spaces."""
    return " ".join(unicodedata.normalize(NORMAL_FORM, text).split())


def swap_order(text: str) -> str:
    """Turn reading order into the left-to-right order on paper, or back: it is its own inverse.

    Brackets are not mirrored, so no character ever appears that the labels lack.
    """
    return "".join([text[index] for index in paper_order(text)])


def paper_order(text: str) -> list[int]:
    """The indices of the characters as `swap_order` arranges them."""
    if text.isascii():
        return list(range(len(text)))
    directions = "".join(_DIRECTIONS.get(unicodedata.bidirectional(character), " ") for character in text)
    characters = list(range(len(text)))

    def reverse(start: int, end: int) -> None:
        characters[start:end] = characters[start:end][::-1]

    if directions.count("R") > directions.count("L"):
        for run in _LEFT_TO_RIGHT_RUN.finditer(directions):
            reverse(*run.span())
        characters.reverse()
    else:
        for run in _RIGHT_TO_LEFT_RUN.finditer(directions):
            for inner in _LEFT_TO_RIGHT_RUN.finditer(directions, *run.span()):
                reverse(*inner.span())
            reverse(*run.span())
    return characters


@dataclass(frozen=True)
class Alphabet:
    """Characters in class order, counted from 1 because class 0 is `BLANK`."""

    characters: str = ""

    @property
    def class_count(self) -> int:
        return len(self.characters) + 1

    @cached_property
    def _classes(self) -> dict[str, int]:
        return {character: index for index, character in enumerate(self.characters, start=1)}

    def grown(self, characters: Iterable[str]) -> "Alphabet":
        """Append the characters that are new; the known ones keep their classes."""
        return Alphabet(self.characters + "".join(sorted(set(characters) - set(self.characters))))

    def encode(self, text: str) -> list[int]:
        return [self._classes[character] for character in swap_order(text)]

    def decode(self, classes: Iterable[int]) -> str:
        return clean_text(swap_order("".join(self.characters[index - 1] for index in classes)))
