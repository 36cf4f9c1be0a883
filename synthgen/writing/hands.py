"""Hands: fonts and pen alphabets behind one interface, and the choice among them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from synthgen.core.errors import UserError
from synthgen.core.randomness import uniform
from synthgen.core.recipe import Recipe
from synthgen.core.style import Style
from synthgen.fonts.choice import FontChoice
from synthgen.fonts.library import Font
from synthgen.writing.font_hand import FaceCache, FontHand
from synthgen.writing.pen_hand import PenHand
from synthgen.writing.vector_line import VectorLine

ALPHABETS = Path(__file__).with_name("alphabets")
PEN_ALPHABETS = {"pen alphabet": ALPHABETS / "latin.txt"}
"""Each alphabet's file, under the name that the `font` column gives it."""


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

    def __init__(self, fonts: Sequence[Font], recipe: Recipe, pens: bool) -> None:
        fonts = fonts if recipe.text.shaped_only else [font.with_unshaped() for font in fonts]
        self.fonts, self._choice, faces = fonts, FontChoice(fonts, recipe.text.alphabet), FaceCache()
        self.sound = sum(1 << position for position, font in enumerate(fonts) if not font.audit.rejection)
        """The fonts that may write. A stored set can list one that the audit has since learned to reject."""
        if not self.sound:
            raise UserError(
                f"{fonts[0].name} cannot be used: {fonts[0].audit.rejection}. Make a new set with other fonts."
            )
        self.coverage = self._choice.coverage
        """Of the fonts alone, so that every text has a hand when the style asks for no pen."""
        self.pen_share = recipe.writer.pen_alphabet * pens
        self._font_hands = [FontHand(font, faces) for font in fonts]
        self._pen_hands = [PenHand(name, path) for name, path in PEN_ALPHABETS.items() if self.pen_share]

    def candidates(self, fonts: int, suits: Callable[[Hand], bool], style: Style, key: int) -> Iterator[Hand]:
        """The hands to try, in order.

        If the style asks for a pen, one of the pen alphabets that `suits` accepts comes first. The fonts
        follow, from those that `coverage` has marked in `fonts`.
        """
        chance = uniform(key, 1)
        if style[0]["pen_alphabet"] and (pens := list(filter(suits, self._pen_hands))):
            yield pens[int(chance * len(pens))]
        fonts &= self.sound
        while fonts:
            position = self._choice.pick(fonts, chance)
            yield self._font_hands[position]
            fonts &= ~(1 << position)


def pens_allowed(fonts: Sequence[Font], recipe: Recipe) -> bool:
    """Whoever names just a few fonts wants those hands and no other."""
    return len({font.family for font in fonts}) >= recipe.pen_from_families
