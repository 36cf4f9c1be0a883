"""Contact sheets: lines with their captions, and pages with their outlines."""

import functools
import itertools
from collections.abc import Container, Iterable, Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from synthgen.documents.geometry import baseline_of
from synthgen.documents.record import Region

ROW_HEIGHT, CAPTION_HEIGHT, GAP, MIN_WIDTH = 64, 19, 8, 640
PAGE_CELL, PAGES_ACROSS = 640, 3
_BACKGROUND, _CAPTION, _LINE_OUTLINE = (226, 232, 240), (20, 50, 140), (240, 140, 90)
_LINK = 30, 160, 90  # also around print
_PAGE_SIDE, _CAPTION_BASELINE = 1600, 14
_REGION_COLOURS = (20, 50, 170), (180, 50, 20), (10, 115, 60), (130, 30, 150)
_FONTS = (
    ("fontpkg_delius", "Delius-Regular.ttf", 15),
    ("fontpkg_eb_garamond", "EBGaramond[wght].ttf", 18),
    ("fontpkg_ibm_plex_mono", "IBMPlexMono-Regular.ttf", 14),
)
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
    page, scale = _small(pixels, PAGE_CELL)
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
            draw.text((left, max(top - 12, 0)), name, _CAPTION, _fonts()[0])
    return page


def page_beside_text(pixels: NDArray[np.uint8], regions: Sequence[Region]) -> Image.Image:
    """A page with its lines outlined and numbered, and their text beside it."""
    page, scale = _small(pixels, _PAGE_SIDE)
    draw, rows = ImageDraw.Draw(page, "RGBA"), list[tuple[Image.Image, tuple[int, int, int]]]()
    for index, region in enumerate(regions):
        colour = _REGION_COLOURS[index % len(_REGION_COLOURS)]
        for line in region.lines:
            number = str(len(rows) + 1)
            if len(line.polygon) > 2:
                draw.polygon((line.polygon * scale).ravel().tolist(), (*colour, 28), colour)
                start = np.maximum(
                    baseline_of(line)[0] * scale, [_fonts()[0].getlength(number) + 2, 0]
                ).tolist()
                draw.text(start, number, colour, _fonts()[0], "rs", stroke_width=2, stroke_fill="white")
            rows.append((_ink(f"{number}   {line.text}"), colour))
    high = max(page.height, _PAGE_SIDE // 2)
    columns = list(itertools.batched(rows, high // CAPTION_HEIGHT))
    widths = [max(ink.width for ink, _ in column) + 2 * GAP for column in columns]
    sheet = Image.new("RGB", (page.width + sum(widths) + GAP, high + 2 * GAP), "white")
    sheet.paste(page, (0, GAP))
    for column, left in zip(
        columns, itertools.accumulate(widths, initial=page.width + 2 * GAP), strict=False
    ):
        for place, (ink, colour) in enumerate(column):
            sheet.paste(colour, (left, GAP + place * min(high // len(column), 2 * CAPTION_HEIGHT)), ink)
    return sheet


def _small(pixels: NDArray[np.uint8], side: int) -> tuple[Image.Image, float]:
    page = Image.fromarray(pixels)
    page.thumbnail((side, side))
    return page.convert("RGB"), page.width / pixels.shape[1]


def can_caption(text: str) -> bool:
    """Whether the caption fonts have its letters, and those need no shaping."""
    return all(map(_font_for, text))


def _ink(caption: Caption) -> Image.Image:
    if not isinstance(caption, str):
        return Image.fromarray((255 * np.pad(caption, 2)).astype(np.uint8))
    text = "".join(each if _font_for(each) else f"<U+{ord(each):04X}>" for each in caption)
    runs = [(font, "".join(run)) for font, run in itertools.groupby(text, _font_for) if font]
    lefts = list(itertools.accumulate((font.getlength(run) for font, run in runs), initial=0.0))
    ink = Image.new("L", (round(lefts[-1]) + 2, CAPTION_HEIGHT))
    for (font, run), left in zip(runs, lefts, strict=False):
        ImageDraw.Draw(ink).text((left, _CAPTION_BASELINE), run, 255, font, "ls")
    return ink


def _to_row_height(picture: Image.Image) -> Image.Image:
    return picture.resize((max(1, round(picture.width * ROW_HEIGHT / picture.height)), ROW_HEIGHT))


@functools.cache
def _font_for(character: str) -> ImageFont.FreeTypeFont | None:
    return next((font for font in _fonts() if ord(character) in _characters(str(font.path))), None)


@functools.cache
def _characters(path: str) -> Container[int]:
    from fontTools.ttLib import TTFont  # it is slow to import

    return frozenset(TTFont(path, lazy=True).getBestCmap())


@functools.cache
def _fonts() -> list[ImageFont.FreeTypeFont]:
    """Pillow's own font has no accents. These are the plainest of the built-in families."""
    return [ImageFont.truetype(str(files(package) / "files" / name), size) for package, name, size in _FONTS]
