"""Contact sheets: line pictures with their captions."""

import functools
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

ROW_HEIGHT, CAPTION_HEIGHT, GAP, MIN_WIDTH = 64, 19, 8, 640


def contact_sheet(entries: Sequence[tuple[NDArray[np.uint8], Sequence[str]]]) -> Image.Image:
    """Stack the pictures at one height, each above its lines of caption."""
    pictures = [_to_row_height(Image.fromarray(pixels)) for pixels, _ in entries]
    font = _caption_font()
    widths = [picture.width for picture in pictures]
    widths += [round(font.getlength(caption)) for _, captions in entries for caption in captions]
    height = sum(ROW_HEIGHT + CAPTION_HEIGHT * len(captions) + GAP for _, captions in entries)
    sheet = Image.new("RGB", (max([MIN_WIDTH, *widths]) + 2 * GAP, height + GAP), (226, 232, 240))
    pen = ImageDraw.Draw(sheet)
    top = GAP
    for picture, (_, captions) in zip(pictures, entries, strict=True):
        sheet.paste(picture, (GAP, top))
        top += ROW_HEIGHT
        for caption in captions:
            pen.text((GAP, top), caption, font=font, fill=(20, 50, 140))
            top += CAPTION_HEIGHT
        top += GAP
    return sheet


def _to_row_height(picture: Image.Image) -> Image.Image:
    return picture.resize((max(1, round(picture.width * ROW_HEIGHT / picture.height)), ROW_HEIGHT))


@functools.cache
def _caption_font() -> ImageFont.FreeTypeFont:
    # Pillow's own font has no accents; this is the plainest of the built-in families.
    return ImageFont.truetype(str(files("fontpkg_delius") / "files" / "Delius-Regular.ttf"), 15)
