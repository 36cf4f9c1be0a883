"""Which fonts can draw a text, and picking one of them."""

import bisect
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from synthgen.core.randomness import key_of
from synthgen.fonts.library import Font

LOOK_ALIKE = 0.88  # correlation between signatures


class Coverage:
    """Sets of characters, answering which of them hold a text with one bit per set."""

    def __init__(self, character_sets: Sequence[str], alphabet: str = "") -> None:
        self.character_sets = character_sets
        self.alphabet = alphabet
        self.everything = (1 << len(character_sets)) - 1
        self._bits: dict[str, int] = {}

    def of(self, characters: Iterable[str]) -> int:
        bits, known = self.everything, self._bits
        for character in set(characters):
            bits &= known[character] if character in known else self._look_up(character)
        return bits

    def _look_up(self, character: str) -> int:
        allowed = not self.alphabet or character in self.alphabet + " "
        holders = (1 << i for i, held in enumerate(self.character_sets) if allowed and character in held)
        return self._bits.setdefault(character, sum(holders))


class FontChoice:
    """Every family that covers a text is equally likely, however many files it has."""

    def __init__(self, fonts: Sequence[Font]) -> None:
        self.fonts = fonts
        self._candidates = functools.lru_cache(256)(self._list_candidates)

    def pick(self, bits: int, chance: float) -> int:
        """The position in `fonts` of one of those marked in `bits`."""
        positions, totals = self._candidates(bits)
        return positions[bisect.bisect(totals, chance * totals[-1])]

    def _list_candidates(self, bits: int) -> tuple[list[int], list[float]]:
        positions = [i for i, bit in enumerate(reversed(f"{bits:b}")) if bit == "1"]
        files = Counter(self.fonts[i].family for i in positions)
        return positions, list(itertools.accumulate(1 / files[self.fonts[i].family] for i in positions))


def related_groups(fonts: Sequence[Font]) -> list[list[Font]]:
    """Fonts grouped so that those of one family, or with near-identical letters, stay together."""
    shapes = np.array([list(bytes.fromhex(font.audit.signature)) for font in fonts], np.float32)
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-6
    _, families = np.unique([font.family.casefold() for font in fonts], return_inverse=True)
    groups = np.arange(len(fonts))
    for i in range(len(fonts)):
        related = (shapes @ shapes[i] > LOOK_ALIKE) | (families == families[i])
        groups[np.isin(groups, groups[related])] = groups[i]
    members = [[fonts[i] for i in np.flatnonzero(groups == group).tolist()] for group in np.unique(groups)]
    return sorted(members, key=lambda group: key_of(min(font.family for font in group)))
