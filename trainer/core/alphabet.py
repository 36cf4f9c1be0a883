"""The characters a model writes, and the one place where text becomes classes and back."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Final

from synthgen.core.bidi import has_right_to_left, paper_order, reading_order

BLANK: Final = 0
"""CTC's blank. An attention decoder uses the same class to start and to end a line."""

NORMAL_FORM: Final = "NFC"
LINE_END: Final = "\n"
_FIRST_TAG = 0x10F000  # tags are characters too, from the far end of the last private-use plane


class Kind(IntEnum):
    """What a class stands for."""

    END, CHARACTER, LINE_END, OPENING, CLOSING = range(5)


# Unicode bidi classes, reduced to Left, Right, Number and number Separator.
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": "S", "ES": "S"}
_LEFT_TO_RIGHT_RUN = re.compile("L[^R]*L|N+(?:SN+)*")
_RIGHT_TO_LEFT_RUN = re.compile("R[^L]*R")


def clean_text(text: str) -> str:
    """Return the form in which text is learned and scored: NFC, with single inner spaces."""
    return " ".join(unicodedata.normalize(NORMAL_FORM, text).split())


def as_on_paper(text: str) -> str:
    """Turn reading order into the left-to-right order on paper, in which synthgen draws it.

    Brackets are not mirrored, so no character ever appears that the labels lack.
    """
    return _arranged(text, paper_order(text))


def _arranged(text: str, order: Iterable[int]) -> str:
    return "".join([text[index] for index in order])


def _simple_order(text: str) -> list[int]:
    """The order that models up to version 0.2 learned. It is its own inverse."""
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
    regions: tuple[tuple[str, str], ...] = ()
    """For a model that writes layout tags: each type of region, and the type that it must lie in, if any."""
    unicode_order: bool = False
    """Whether right-to-left text is learned as synthgen draws it. A model keeps the order that it first learned."""

    @property
    def class_count(self) -> int:
        return len(self.characters) + 1

    @cached_property
    def _classes(self) -> dict[str, int]:
        return {character: index for index, character in enumerate(self.characters, start=1)}

    def grown(self, characters: Iterable[str]) -> "Alphabet":
        """Append the characters that are new; the known ones keep their classes."""
        new = "".join(sorted(set(characters) - set(self.characters)))
        first_met = has_right_to_left(new) and not has_right_to_left(self.characters)
        return replace(self, characters=self.characters + new, unicode_order=self.unicode_order or first_met)

    def with_tags(self, regions: Mapping[str, str]) -> "Alphabet":
        """Add the end of a line, and an opening and a closing tag for each new type of region."""
        known = tuple((dict(self.regions) | dict(regions)).items())
        tags = map(chr, range(_FIRST_TAG, _FIRST_TAG + 2 * len(known)))
        return replace(self, regions=known).grown([LINE_END, *tags])

    def tag(self, region: str, opening: bool) -> int:
        return self._classes[chr(_FIRST_TAG + 2 * list(dict(self.regions)).index(region) + (not opening))]

    def region_of(self, tag: int) -> str:
        return self.regions[(ord(self.characters[tag - 1]) - _FIRST_TAG) // 2][0]

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        """For each class."""
        special = {self.tag(name, True): Kind.OPENING for name, _ in self.regions}
        special |= {self.tag(name, False): Kind.CLOSING for name, _ in self.regions}
        special |= {BLANK: Kind.END, self._classes.get(LINE_END, -1): Kind.LINE_END}
        return tuple(special.get(index, Kind.CHARACTER) for index in range(self.class_count))

    @property
    def letters(self) -> str:
        """The characters that text can hold."""
        return "".join(
            each for each, kind in zip(self.characters, self.kinds[1:], strict=True) if kind == Kind.CHARACTER
        )

    def encode(self, text: str) -> list[int]:
        order = paper_order(text) if self.unicode_order else _simple_order(text)
        return [self._classes[text[index]] for index in order]

    def encode_reading(self, text: str) -> list[int]:
        """`decode` normalises, which can join a letter and a mark into a character that has no class."""
        return self.encode("".join(filter(self._classes.__contains__, text)))

    def reading_order(self, on_paper: str) -> list[int]:
        """The indices of characters that the model gave from left to right, as they are read."""
        return reading_order(on_paper) if self.unicode_order else _simple_order(on_paper)

    def decode(self, classes: Iterable[int]) -> str:
        on_paper = "".join(self.characters[index - 1] for index in classes)
        return clean_text(_arranged(on_paper, self.reading_order(on_paper)))
