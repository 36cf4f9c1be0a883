"""One text to one picture: glyphs, a writer's geometry, ink, paper, JPEG."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.core.randomness import Floats, Ints, subkey, uniform
from synthgen.core.recipe import Recipe
from synthgen.core.style import Style, StyleSampler
from synthgen.fonts.choice import FontChoice
from synthgen.fonts.library import Font
from synthgen.fonts.raster import draw_strokes, fill_outlines
from synthgen.paper.scan import encode, scan_line
from synthgen.text.cutting import code_points
from synthgen.writing.boxes import find_boxes
from synthgen.writing.font_hand import Typesetter
from synthgen.writing.geometry import place
from synthgen.writing.pen_hand import write_with_pen
from synthgen.writing.vector_line import VectorLine

PEN_ALPHABET = "pen alphabet"
PEN = -1
"""Stands for the pen alphabet among the positions of fonts."""


class Written(NamedTuple):
    jpeg: bytes
    width: int
    font: str
    baseline: Floats
    character_boxes: Ints | None
    word_boxes: Ints | None
    mask: bytes | None
    """A PNG file, white where the line's own ink covers at least half of the pixel."""


def pen_joins(fonts: Sequence[Font], recipe: Recipe) -> bool:
    """Whoever names just a few fonts wants those hands and no other."""
    return len({font.family for font in fonts}) >= recipe.pen_from_families


def encode_mask(ink: Floats) -> bytes:
    return cv2.imencode(".png", (ink >= 0.5).view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()


class LineRenderer:
    def __init__(self, recipe: Recipe, fonts: Sequence[Font], papers: Sequence[str], use_pen: bool) -> None:
        self._recipe, self._papers, self.uses_pen = recipe, papers, use_pen
        self.styles, self._typesetter = StyleSampler(recipe), Typesetter()
        self.choice = FontChoice(fonts, recipe.text.alphabet)
        self.coverage = self.choice.coverage

    def write(self, text: str, fonts: int, key: int) -> Written | None:
        """`fonts` marks those that cover the text. None if none of them draws it after all."""
        recipe, style = self._recipe, self.styles.draw(key)
        marks, font = self._set_in_any_hand(text, fonts, style, key)
        if marks is None:
            return None
        frame = place(marks, style, recipe.height, subkey(key, 3))
        ink = (fill_outlines if marks.filled else draw_strokes)(marks.points, recipe.height, frame.width)
        characters = words = mask = None
        if recipe.labels.boxes:
            characters, words = find_boxes(marks.points, marks.owners, marks.filled, code_points(text), ink)
        if recipe.labels.mask:
            mask = encode_mask(ink)
        pixels = scan_line(ink, frame, style, recipe.colour, self._papers, subkey(key, 4))
        return Written(encode(pixels, style), frame.width, font, frame.baseline, characters, words, mask)

    def set(self, text: str, hand: int, style: Style, habits: int, key: int) -> VectorLine | None:
        """In one font, or with the `PEN`. Lines with the same `habits` have the same forms of letters."""
        if hand == PEN:
            return write_with_pen(text, style, habits, key)
        return self._typesetter.set(text, self.choice.fonts[hand], style, habits, key)

    def name_of(self, hand: int) -> str:
        return PEN_ALPHABET if hand == PEN else self.choice.fonts[hand].name

    def _set_in_any_hand(
        self, text: str, fonts: int, style: Style, key: int
    ) -> tuple[VectorLine | None, str]:
        own = subkey(key, 2)
        if self.uses_pen and style[0]["pen_alphabet"] and (marks := self.set(text, PEN, style, own, own)):
            return marks, PEN_ALPHABET
        while fonts:
            position = self.choice.pick(fonts, uniform(key, 1))
            if marks := self.set(text, position, style, own, own):
                return marks, self.name_of(position)
            fonts &= ~(1 << position)
        return None, ""
