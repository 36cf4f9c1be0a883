"""The characters a model writes, and the one place where text becomes classes and back."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Final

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
    regions: tuple[tuple[str, str], ...] = ()
    """For a model that writes layout tags: each type of region, and the type that it must lie in, if any."""

    @property
    def class_count(self) -> int:
        return len(self.characters) + 1

    @cached_property
    def _classes(self) -> dict[str, int]:
        return {character: index for index, character in enumerate(self.characters, start=1)}

    def grown(self, characters: Iterable[str]) -> "Alphabet":
        """Append the characters that are new; the known ones keep their classes."""
        return replace(
            self, characters=self.characters + "".join(sorted(set(characters) - set(self.characters)))
        )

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
        return [self._classes[character] for character in swap_order(text)]

    def decode(self, classes: Iterable[int]) -> str:
        return clean_text(swap_order("".join(self.characters[index - 1] for index in classes)))
