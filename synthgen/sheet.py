"""Contact sheets: line pictures with their captions."""

import functools
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

ROW_HEIGHT, CAPTION_HEIGHT, GAP, MIN_WIDTH = 64, 19, 8, 640
Caption = str | NDArray[np.float32]
"""Text, or ink from 0 to 1 for a script that the caption font lacks."""


def contact_sheet(entries: Sequence[tuple[NDArray[np.uint8], Sequence[Caption]]]) -> Image.Image:
    """Stack the pictures at one height, each above its lines of caption."""
    rows = [
        (_to_row_height(Image.fromarray(pixels)), list(map(_ink, captions))) for pixels, captions in entries
    ]
    width = max([MIN_WIDTH, *(part.width for picture, inks in rows for part in (picture, *inks))])
    height = sum(ROW_HEIGHT + sum(ink.height for ink in inks) + GAP for _, inks in rows)
    sheet = Image.new("RGB", (width + 2 * GAP, height + GAP), (226, 232, 240))
    top = GAP
    for picture, inks in rows:
        sheet.paste(picture, (GAP, top))
        top += ROW_HEIGHT
        for ink in inks:
            sheet.paste((20, 50, 140), (GAP, top), ink)
            top += ink.height
        top += GAP
    return sheet


def can_caption(text: str) -> bool:
    return all(character.isascii() or _caption_font().getmask(character).getbbox() for character in text)


def _ink(caption: Caption) -> Image.Image:
    if not isinstance(caption, str):
        return Image.fromarray((255 * np.pad(caption, 2)).astype(np.uint8))
    text, font = "".join(c if can_caption(c) else "?" for c in caption), _caption_font()
    ink = Image.new("L", (round(font.getlength(text)) + 1, CAPTION_HEIGHT))
    ImageDraw.Draw(ink).text((0, 0), text, font=font, fill=255)
    return ink


def _to_row_height(picture: Image.Image) -> Image.Image:
    return picture.resize((max(1, round(picture.width * ROW_HEIGHT / picture.height)), ROW_HEIGHT))


@functools.cache
def _caption_font() -> ImageFont.FreeTypeFont:
    # Pillow's own font has no accents; this is the plainest of the built-in families.
    return ImageFont.truetype(str(files("fontpkg_delius") / "files" / "Delius-Regular.ttf"), 15)
