"""One text to one picture: a hand, a writer's geometry, ink, paper, JPEG."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthgen.core.randomness import Floats, Ints, subkey
from synthgen.core.recipe import Recipe
from synthgen.core.style import StyleSampler
from synthgen.fonts.outlines import Y
from synthgen.paper.scan import encode, scan_line
from synthgen.paper.wear import clip
from synthgen.text.corpus import GIVEN
from synthgen.text.cutting import code_points
from synthgen.text.sampler import Label
from synthgen.writing import edits
from synthgen.writing.boxes import find_boxes
from synthgen.writing.geometry import place
from synthgen.writing.hands import Hands
from synthgen.writing.spelling import as_drawn, as_labelled

_SMALL_MASK = 2**16  # bytes; up to here the shard compresses it, in a tenth of the time that zlib takes


class LineSample(NamedTuple):
    """Its fields are named as the columns of a shard."""

    image: bytes
    text: str
    width: int
    font: str
    writer: int
    """The key from which the line's style was drawn."""
    source: str
    baseline: Floats
    character_boxes: Ints | None
    word_boxes: Ints | None
    mask: bytes | None
    """A PNG file, white where the line's own ink covers at least half of the pixel."""
    recipe: str
    kind: str

    @property
    def written(self) -> str:
        """The characters in the picture."""
        return self.text


class LineRenderer:
    def __init__(self, recipe: Recipe, hands: Hands, papers: Sequence[str], jpeg: bool) -> None:
        self._jpeg = jpeg
        self.hands, self._recipe, self._papers, self._styles = hands, recipe, papers, StyleSampler(recipe)
        self._edits = [name for name in edits.SETTINGS if (vars(recipe.writer) | vars(recipe.paper))[name]]

    def relative_width(self, text: str, key: int) -> float:
        style = self._styles.draw(key)[0]
        across = len(text) * (0.8 + style["letter_spacing"]) + text.count(" ") * (style["word_spacing"] - 0.8)
        down = (1.6 + style["ascenders"] + 0.8 * style["descenders"]) * (
            1 + style["margin_above"] + style["margin_below"]
        )
        return float(across * style["width"] / down)

    def render(self, label: Label, key: int) -> LineSample | None:
        """None if no hand draws it after all."""
        text, source, fonts, kind = label
        recipe, style, own = self._recipe, self._styles.draw(key), subkey(key, 2)
        edit = edits.Edits(text, style, subkey(key, 5)) if edits.apply(self._edits, text, style) else None
        needed = set(text)
        for hand in self.hands.candidates(
            text, fonts, lambda hand: needed.issubset(hand.characters), style, key
        ):
            drawn = as_drawn(edit.text if edit else text, hand, style)
            if line := hand.write(drawn, style, own, own):
                break
        else:
            return None
        if edit:
            edit.arrange(line)
        frame = place(line, style, recipe.height, subkey(key, 3))
        ink = line.rasterise(recipe.height, frame.width)
        if style[0]["clipped"]:
            clip(ink, line.points[:, Y], line.owners, frame.x_height, frame.baseline, style, subkey(key, 6))
        characters = words = None
        if recipe.labels.boxes:
            characters, words = find_boxes(line.points, line.owners, line.filled, code_points(drawn), ink)
            characters, words = edit.without_struck(characters, words) if edit else (characters, words)
        mask = encode_mask(ink >= 0.5) if recipe.labels.mask else None
        if edit:
            edit.draw(line, frame, ink)
        if kind != GIVEN:
            text = as_labelled(as_drawn(text, hand, style) if edit else drawn, recipe.text.keep_long_s)
        pixels = scan_line(ink, frame, style, recipe.colour, self._papers, subkey(key, 4))
        return LineSample(
            encode(pixels, style, self._jpeg),
            text,
            frame.width,
            hand.name,
            key,
            source,
            frame.baseline,
            characters,
            words,
            mask,
            recipe.title,
            kind,
        )


def encode_mask(ink: NDArray[np.bool_]) -> bytes:
    """A one-bit PNG. OpenCV packs the bits one at a time, and takes three times as long."""
    height, width = ink.shape
    rows = np.zeros((height, 1 + -(-width // 8)), np.uint8)  # each starts with its filter, which is none
    rows[:, 1:] = np.packbits(ink, axis=1)
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows.data, int(rows.size > _SMALL_MASK)), b"IEND"
    framed = ((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
