"""Contact sheets: lines with their captions, and pages with their outlines."""

import functools
from collections.abc import Iterable, Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from synthgen.documents.record import Region

ROW_HEIGHT, CAPTION_HEIGHT, GAP, MIN_WIDTH = 64, 19, 8, 640
PAGE_CELL, PAGES_ACROSS = 640, 3
_BACKGROUND, _CAPTION, _LINE_OUTLINE = (226, 232, 240), (20, 50, 140), (240, 140, 90)
_LINK = 30, 160, 90  # also around print
Caption = str | NDArray[np.float32]
"""Text, or ink from 0 to 1 for a script that the caption font lacks."""


def contact_sheet(entries: Sequence[tuple[NDArray[np.uint8], Sequence[Caption]]]) -> Image.Image:
    """Stack the pictures at one height, each above its lines of caption."""
    rows = [
        (_to_row_height(Image.fromarray(pixels)), list(map(_ink, captions))) for pixels, captions in entries
    ]
    width = max([MIN_WIDTH, *(part.width for picture, inks in rows for part in (picture, *inks))])
    height = sum(ROW_HEIGHT + sum(ink.height for ink in inks) + GAP for _, inks in rows)
    sheet = Image.new("RGB", (width + 2 * GAP, height + GAP), _BACKGROUND)
    top = GAP
    for picture, inks in rows:
        sheet.paste(picture, (GAP, top))
        top += ROW_HEIGHT
        for ink in inks:
            sheet.paste(_CAPTION, (GAP, top), ink)
            top += ink.height
        top += GAP
    return sheet


def page_sheet(pages: Iterable[tuple[NDArray[np.uint8], Sequence[Region]]]) -> Image.Image:
    """Small copies of the pages side by side, with their lines outlined and their regions named."""
    cells = [_outlined_page(pixels, regions) for pixels, regions in pages]
    step, rows = PAGE_CELL + GAP, -(-len(cells) // PAGES_ACROSS)
    sheet = Image.new("RGB", (min(len(cells), PAGES_ACROSS) * step + GAP, rows * step + GAP), _BACKGROUND)
    for index, cell in enumerate(cells):
        sheet.paste(cell, (GAP + index % PAGES_ACROSS * step, GAP + index // PAGES_ACROSS * step))
    return sheet


def _outlined_page(pixels: NDArray[np.uint8], regions: Sequence[Region]) -> Image.Image:
    page = Image.fromarray(pixels)
    page.thumbnail((PAGE_CELL, PAGE_CELL))
    page, scale = page.convert("RGB"), page.width / pixels.shape[1]
    draw = ImageDraw.Draw(page)
    parents = {region.parent for region in regions}
    for region in (each for index, each in enumerate(regions) if each.lines or index not in parents):
        for answer in region.answers:
            ends = (each.polygon.mean(0) * scale for each in (region, regions[answer]))
            draw.line(np.concatenate(list(ends)).tolist(), _LINK)
        for line in (line for line in region.lines if len(line.polygon) > 1):
            draw.polygon(
                (line.polygon * scale).ravel().tolist(),
                outline=_LINK if line.production == "print" else _LINE_OUTLINE,
            )
        if len(region.polygon) > 1:
            draw.polygon((region.polygon * scale).ravel().tolist(), outline=_CAPTION)
            left, top = (region.polygon.min(0) * scale).tolist()
            name = "" if region.cell or region.type in ("caption", "answer") else region.type
            draw.text((left, max(top - 12, 0)), name, _CAPTION, _caption_font())
    return page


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
