"""The writing on the other side of the sheet, as a tile that is made once."""

import functools
from random import Random

import cv2
import numpy as np

from synthgen.core.randomness import Floats
from synthgen.core.recipe import Recipe
from synthgen.core.style import StyleSampler
from synthgen.paper.textures import TILE_WIDTH
from synthgen.writing.geometry import place
from synthgen.writing.hands import pen_hand

_LINES = 12
_LETTERS = "eeeeettaaooiinnssrrhhlldcumfpgbyv      "  # no words, so that nothing of any corpus gets in


@functools.cache
def other_side(line_height: int) -> Floats:
    """Mirrored and soft."""
    random, styles, hand = Random(0), StyleSampler(Recipe.load("cursive")), pen_hand("cursive")
    pitch = round(0.8 * line_height)
    sheet = np.zeros((_LINES * pitch, TILE_WIDTH), np.float32)
    for key in range(_LINES):
        text = " ".join("".join(random.choices(_LETTERS, k=60)).split())
        line = hand.write(text, style := styles.draw(key), key, key)
        assert line
        ink = line.rasterise(line_height, place(line, style, line_height, key).width)
        rows = (key * pitch + np.arange(line_height)) % len(sheet)
        sheet[rows] = np.maximum(sheet[rows], ink[:, np.arange(TILE_WIDTH) % ink.shape[1]])
    soft = cv2.GaussianBlur(sheet[:, ::-1], (0, 0), line_height / 70)
    return np.asarray(soft, np.float32)
