"""Hands: fonts and pen alphabets behind one interface, and the choice among them."""

import bisect
import functools
import importlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from synthgen.core.errors import UserError
from synthgen.core.randomness import uniform
from synthgen.core.recipe import Alphabets, Recipe
from synthgen.core.style import Style
from synthgen.fonts.choice import Coverage, FontChoice
from synthgen.fonts.library import Font, font_files, read_fonts
from synthgen.writing.font_hand import FaceCache, FontHand
from synthgen.writing.pen_hand import PenHand
from synthgen.writing.vector_line import VectorLine

ALPHABETS = Path(__file__).with_name("alphabets")
PEN_ALPHABETS = tuple(name for name, weight in vars(Alphabets()).items() if isinstance(weight, float))
"""Each has a file, and a weight in the recipe."""
_OTHER_SCRIPTS = ("cyrillic", "greek")
_PRINT_PACKAGES = ("fontpkg_eb_garamond", "fontpkg_libre_baskerville", "fontpkg_ibm_plex_mono")


class Hand(Protocol):
    name: str

    @property
    def characters(self) -> Collection[str]:
        """What it can write, the space included."""

    def write(self, text: str, style: Style, habits: int, key: int) -> VectorLine | None:
        """None if any of the text would stay undrawn, which for a font only shaping can show.

        Lines with the same `habits` have the same forms of letters. `key` decides the chances of this line.
        """


class Hands:
    """The hands of one split."""

    def __init__(self, fonts: Sequence[Font], recipe: Recipe, pens: bool, typeset: bool = False) -> None:
        fonts = fonts if recipe.text.shaped_only else [font.with_unshaped() for font in fonts]
        self.fonts, self._choice, faces = fonts, FontChoice(fonts), FaceCache()
        self.sound = sum(1 << position for position, font in enumerate(fonts) if not font.audit.rejection)
        """The fonts that may write. A stored set can list one that the audit has since learned to reject."""
        if not self.sound:
            raise UserError(
                f"{fonts[0].name} cannot be used: {fonts[0].audit.rejection}. Make a new set with other fonts."
            )
        self.pen_share = recipe.writer.pen_alphabet * pens
        weights = {name: getattr(recipe.alphabets, name) for name in PEN_ALPHABETS if self.pen_share}
        self._pens = {pen_hand(name): weight for name, weight in weights.items() if weight}
        self._foreign = {pen_hand(name) for name in _OTHER_SCRIPTS if weights.get(name)}
        self._font_hands = [FontHand(font, faces) for font in fonts]
        self.types = (
            [FontHand(font, faces) for font in printing_types()] if recipe.writer.printed or typeset else []
        )
        sets = [font.audit.characters for font in fonts]
        sets += ["".join(sorted(hand.characters)) for hand in self._pens if recipe.alphabets.without_fonts]
        self.coverage = Coverage(sets, recipe.text.alphabet)
        """The fonts have the lowest bits."""

    def candidates(
        self, text: str, fonts: int, suits: Callable[[Hand], bool], style: Style, key: int
    ) -> Iterator[Hand]:
        """The hands to try, in order.

        If the style asks for type or for a pen, one that `suits` accepts comes first. The fonts follow, from those
        that `coverage` has marked in `fonts`. A pen alphabet is the last resort.
        """
        chance = uniform(key, 1)
        if style[0]["printed"] and (types := list(filter(suits, self.types))):
            yield types[int(chance * len(types))]
        if style[0]["pen_alphabet"]:
            yield from self._pen(text, suits, chance)
        beyond_fonts = fonts >> len(self.fonts)
        fonts &= self.sound
        while fonts:
            position = self._choice.pick(fonts, chance)
            yield self._font_hands[position]
            fonts &= ~(1 << position)
        if beyond_fonts:
            yield from self._pen(text, suits, chance)

    def able(self, texts: Sequence[str]) -> tuple[int, int]:
        """How many fonts, and how many pen alphabets, have the characters of more than half of the texts."""
        marks, half = Counter(self.coverage.of(text) & self.sound for text in texts), len(texts) / 2
        fonts = (
            sum(count for mark, count in marks.items() if mark >> bit & 1) for bit in range(len(self.fonts))
        )
        pens = Counter(
            hand for text in texts for hand in self._pens_for(text) if hand.characters.issuperset(text)
        )
        return sum(count > half for count in fonts), sum(count > half for count in pens.values())

    def _pens_for(self, text: str) -> list[PenHand]:
        """An alphabet of another script has Latin letters only for the odd word."""
        return [hand for hand in self._pens if hand not in self._foreign or not hand.own.isdisjoint(text)]

    def _pen(self, text: str, suits: Callable[[Hand], bool], chance: float) -> Iterator[Hand]:
        if pens := [hand for hand in self._pens_for(text) if suits(hand)]:
            totals = list(itertools.accumulate(self._pens[hand] for hand in pens))
            yield pens[bisect.bisect(totals, chance * totals[-1])]


@functools.cache
def pen_hand(name: str) -> PenHand:
    """Under the name that the `font` column gives it."""
    return PenHand("pen alphabet" if name == "latin" else f"pen alphabet: {name}", ALPHABETS / f"{name}.txt")


@functools.cache
def printing_types() -> list[Font]:
    folders = (Path(importlib.import_module(name).__path__[0]) for name in _PRINT_PACKAGES)
    files = [file for folder in folders for file in font_files(folder)]
    return read_fonts([file for file in files if re.search(r"(\]|-Regular)\.ttf$", file.name)])


def pens_allowed(fonts: Sequence[Font], recipe: Recipe) -> bool:
    """Whoever names just a few fonts wants those hands and no other."""
    return len({font.family for font in fonts}) >= recipe.pen_from_families
