"""One text to one picture: glyphs, a writer's geometry, ink, paper, JPEG."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.fonts.choice import FontChoice
from synthgen.fonts.library import Font
from synthgen.paper.scan import encode, scan
from synthgen.randomness import Floats, Ints, subkey, uniform
from synthgen.recipe import Recipe
from synthgen.style import Style, Styles
from synthgen.text.cutting import code_points
from synthgen.writing.boxes import find_boxes
from synthgen.writing.geometry import place
from synthgen.writing.glyphs import Typesetter
from synthgen.writing.marks import Marks
from synthgen.writing.pen import write_with_pen
from synthgen.writing.raster import draw_strokes, fill_outlines

PEN_ALPHABET = "pen alphabet"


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


class Scribe:
    def __init__(self, recipe: Recipe, fonts: Sequence[Font], papers: Sequence[str], use_pen: bool) -> None:
        self._recipe, self._papers, self.uses_pen = recipe, papers, use_pen
        self._styles, self._typesetter = Styles(recipe), Typesetter()
        self._choice = FontChoice(fonts, recipe.text.alphabet)
        self.coverage = self._choice.coverage

    def write(self, text: str, fonts: int, key: int) -> Written | None:
        """`fonts` marks those that cover the text. None if none of them draws it after all."""
        recipe, style = self._recipe, self._styles.draw(key)
        marks, font = self._set(text, fonts, style, key)
        if marks is None:
            return None
        frame = place(marks, style, recipe.height, subkey(key, 3))
        ink = (fill_outlines if marks.filled else draw_strokes)(marks.points, recipe.height, frame.width)
        characters = words = mask = None
        if recipe.labels.boxes:
            characters, words = find_boxes(marks.points, marks.owners, marks.filled, code_points(text), ink)
        if recipe.labels.mask:
            mask = cv2.imencode(".png", (ink >= 0.5).view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[
                1
            ].tobytes()
        pixels = scan(ink, frame, style, recipe.colour, self._papers, subkey(key, 4))
        return Written(encode(pixels, style), frame.width, font, frame.baseline, characters, words, mask)

    def _set(self, text: str, fonts: int, style: Style, key: int) -> tuple[Marks | None, str]:
        if (
            self.uses_pen
            and style[0]["pen_alphabet"]
            and (marks := write_with_pen(text, style, subkey(key, 2)))
        ):
            return marks, PEN_ALPHABET
        while fonts:
            position = self._choice.pick(fonts, uniform(key, 1))
            font = self._choice.fonts[position]
            if marks := self._typesetter.set(text, font, style, subkey(key, 2)):
                return marks, font.name
            fonts &= ~(1 << position)
        return None, ""
