"""Ink on paper, as a scanner or camera would see it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from synthgen.core.pictures import uncompressed
from synthgen.core.randomness import Floats, Pixels, compiled, subkey, uniform, wave
from synthgen.core.style import Style
from synthgen.paper.other_side import other_side
from synthgen.paper.textures import (
    CLOUDS,
    FIBRES,
    GRAIN,
    LINE_TILE_HEIGHT,
    PAGE_TILE_HEIGHT,
    TILE_WIDTH,
    cut_paper,
    textures,
    whole_sheet,
)
from synthgen.paper.wear import copy_poorly, crowd, overlay, wear_ink
from synthgen.writing.geometry import Frame

F = np.float32
_NO_PICTURE = np.empty((0, 0, 0), np.uint8)
# How much of red, green and blue each of them absorbs, relative to its grey value.
YELLOW, BLUE_INK, RULING = (0.03, 0.12, 0.34), (1.08, 1.03, 0.62), (1.25, 0.98, 0.55)
LEAST_CONTRAST = 0.3


class PaperGeometry(NamedTuple):
    """What the paper has to know of the writing on it, in pixels."""

    line_height: int
    """The recipe's, by which grain, blur and ruling are sized."""
    rule: float
    """The height at the left edge of a ruled line that writing sits on."""
    slope: float
    spacing: float
    """Between ruled lines."""
    fold: float = 0.0
    """Where the two pages of an open book meet. 0 for a single sheet."""


def scan_line(
    ink: Floats, frame: Frame, style: Style, colour: bool, papers: Sequence[str], key: int
) -> Pixels:
    """As `scan`, for a line cut out of its page."""
    if style[0]["crowded"]:
        crowd(ink, frame.x_height, float(frame.baseline[len(frame.baseline) // 2, 1]), subkey(key, 0))
    elif style[0]["neighbours"]:
        _add_neighbours(ink, frame.x_height, frame.baseline, subkey(key, 0))
    geometry = PaperGeometry(len(ink), *_rules_under(frame.x_height, frame.baseline, style, subkey(key, 4)))
    return scan(ink, geometry, style, colour, papers, key)


def scan(
    ink: Floats,
    geometry: PaperGeometry,
    style: Style,
    colour: bool,
    papers: Sequence[str],
    key: int,
    blank: str = "",
) -> Pixels:
    """The finished picture, grey (row, column) or RGB (row, column, channel). Draws on `ink` as it goes.

    `blank` is the hash of a scan of the same size to write on.
    """
    settings, (height, width), unit = style[0], ink.shape, geometry.line_height
    wear_ink(ink, unit, style, subkey(key, 9))
    if (sigma := settings["blur"] * unit / 64) > 0.4:
        size = 3 if sigma < 0.85 else 2 * round(2.2 * sigma) + 1
        ink = np.asarray(cv2.GaussianBlur(ink, (size, size), float(sigma)))
    picture = _NO_PICTURE
    if blank:
        picture = whole_sheet(blank, colour)
    elif papers and settings["own_pictures"]:
        picture = cut_paper(papers[subkey(key, 1) % len(papers)], unit, height, width, colour, subkey(key, 2))
    tiles = textures(unit, LINE_TILE_HEIGHT if height == unit else PAGE_TILE_HEIGHT)
    behind = ink
    if settings["bleed_through"] > 0:
        behind = other_side(unit) if settings["other_writing"] else _mirrored(ink, subkey(key, 5))
    planes = _compose(ink, behind, picture, tiles, 3 if colour else 1, style, key, *geometry)
    pixels = _interleaved(planes) if colour else planes[0]
    return copy_poorly(pixels, ink, unit, style, subkey(key, 10))


def encode(pixels: Pixels, style: Style, jpeg: bool) -> bytes:
    if not jpeg:
        return uncompressed(pixels)
    quality = round(float(style[0]["jpeg_quality"]))
    if pixels.ndim == 2:
        return bytes(simplejpeg.encode_jpeg(pixels[:, :, None], quality, "GRAY"))
    return bytes(simplejpeg.encode_jpeg(pixels, quality, "RGB", "420"))


@compiled
def _add_neighbours(ink: Floats, x_height: float, baseline: Floats, key: int) -> None:
    """Let the tips of the lines above and below into the crop, made of this line's own, shifted along."""
    height, width = ink.shape
    level, own = int(baseline[:, 1].mean()), ink.copy()
    tails, heads = height - level - int(0.35 * x_height), level - int(1.35 * x_height)
    reach_down = int(min(tails, heads) * uniform(key, 0))
    reach_up = int(min(tails, heads) * uniform(key, 1))
    for side, (rows, source, target) in enumerate(
        ((reach_down, height - reach_down, 0), (reach_up, 0, height - reach_up))
    ):
        shift = int(width * (0.2 + 0.6 * uniform(key, 2 + side)))
        for row in range(rows):
            overlay(ink[target + row], own[source + row], shift, 0, width)


@compiled
def _compose(
    ink: Floats, behind: Floats, picture: Pixels, tiles: Floats, channels: int, style: Style, key: int,
    unit: int, rule: float, slope: float, spacing: float, fold: float,
) -> Pixels:  # fmt: skip
    """Row by row, so that everything stays in the processor's nearest cache."""
    settings, (height, width) = style[0], ink.shape
    out = np.empty((channels, height, width), np.uint8)
    light = _light(width, unit, settings.shadow, fold, subkey(key, 3))
    ruled = not len(picture) and (settings.lined > 0 or settings.squared > 0)
    ruling = (
        _ruling(height, width, unit, rule, slope, spacing, settings.squared > 0, subkey(key, 4))
        if ruled
        else ink
    )
    paper, fibres = np.empty(width, np.float32), np.empty(width, np.float32)
    clouds, ghost, grain = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.zeros(width, np.float32),
    )
    fibre_tile, cloud_tile, noise_tile = tiles[FIBRES], tiles[CLOUDS], tiles[GRAIN, :8]
    for row in range(height):
        _copy_row(fibre_tile, subkey(key, 6), row, fibres)
        if settings.noise > 0:
            _copy_row(noise_tile, subkey(subkey(key, 8), row), 0, grain)
        if settings.stains > 0:
            _copy_row(cloud_tile, subkey(key, 7), row, clouds)
        if settings.bleed_through > 0 and settings.other_writing:
            _copy_row(behind, subkey(key, 5), row, ghost)
        for channel in range(channels):
            yellow = YELLOW[channel] if channels == 3 else YELLOW[1]
            if len(picture):
                for x in range(width):
                    paper[x] = F(picture[channel, row, x]) * light[x]
            else:
                level = F(settings.brightness * (1 - settings.yellowing * yellow))
                _blank_paper(paper, light, fibres, level, settings.texture)
            if settings.stains > 0:
                _stain(paper, clouds, fibres, F(settings.stains * (0.7 + 2.5 * yellow)))
            if ruled:
                _darken(
                    paper, ruling[row], settings.ruling_strength * (RULING[channel] if channels == 3 else 1)
                )
            if settings.bleed_through > 0:
                _darken(
                    paper,
                    ghost if settings.other_writing else behind[row],
                    settings.bleed_through * settings.contrast,
                )
            tint = (
                BLUE_INK[channel] if settings.blue else 1 + settings.yellowing * (YELLOW[channel] - YELLOW[1])
            )
            dark = F(min(settings.contrast * (tint if channels == 3 else 1), 1))
            _expose(
                out[channel, row], paper, ink[row], fibres, grain, dark, settings.unevenness, settings.noise
            )
    return out


@compiled
def _interleaved(planes: Pixels) -> Pixels:
    red, green, blue = planes[0].ravel(), planes[1].ravel(), planes[2].ravel()
    out = np.empty(planes.size, np.uint8)
    for i in range(len(red)):
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = red[i], green[i], blue[i]
    return out.reshape(planes.shape[1], planes.shape[2], 3)


@compiled
def _blank_paper(
    paper: Floats, light: Floats, fibres: Floats, level: np.float32, texture: np.float32
) -> None:
    for x in range(len(paper)):
        paper[x] = level * light[x] * (F(1) + texture * fibres[x])


@compiled
def _stain(paper: Floats, clouds: Floats, fibres: Floats, depth: np.float32) -> None:
    for x in range(len(paper)):
        paper[x] *= F(1) - depth * min(max(F(0.8) * clouds[x] + F(0.1) * fibres[x] - F(0.5), F(0)), F(0.8))


@compiled
def _expose(
    pixels: Pixels, paper: Floats, ink: Floats, fibres: Floats, grain: Floats,
    dark: np.float32, unevenness: np.float32, noise: np.float32,
) -> None:  # fmt: skip
    """The ink takes unevenly, following the paper's fibres."""
    faintest, uneven = min(F(LEAST_CONTRAST), dark), F(0.4) * unevenness
    for x in range(len(pixels)):
        density = min(max(dark * (F(1) + uneven * (fibres[x] - F(0.5))), faintest), F(1))
        value = paper[x] * (F(1) - density * ink[x]) + noise * grain[x]
        pixels[x] = np.int32(min(max(value + F(0.5), F(0)), F(255)))


@compiled
def _copy_row(tile: Floats, key: int, row: int, out: Floats) -> None:
    source, start, done = tile[((key >> 16) + row) % len(tile)], key % TILE_WIDTH, 0
    while done < len(out):
        count = min(TILE_WIDTH - start, len(out) - done)
        part, target = source[start : start + count], out[done : done + count]
        for x in range(count):
            target[x] = part[x]
        start, done = 0, done + count


@compiled
def _darken(paper: Floats, amounts: Floats, strength: float) -> None:
    factor = F(min(strength, 1.0))
    for x in range(len(paper)):
        paper[x] *= F(1) - factor * amounts[x]


@compiled
def _light(width: int, height: int, shadow: float, fold: float, key: int) -> Floats:
    light = np.empty(width, np.float32)
    for start in range(0, width, 32):
        near = 1 - shadow * min(abs(wave(key, start / height / 7)) / 1.5, 1)
        far = 1 - shadow * min(abs(wave(key, (start + 32) / height / 7)) / 1.5, 1)
        for x in range(start, min(start + 32, width)):
            light[x] = near + (far - near) * (x - start) / 32
    for x in range(width if fold else 0):
        light[x] *= 1 - (0.1 + 0.3 * uniform(key, -1)) * np.exp(-3 * abs(x - fold) / height)
    return light


@compiled
def _rules_under(x_height: float, baseline: Floats, style: Style, key: int) -> tuple[float, float, float]:
    """The place, slope and spacing of ruling that a lone line sits on."""
    spacing = x_height * (
        1.4 + 1.0 * uniform(key, 0) if style[0].squared > 0 else 2.8 + 1.4 * uniform(key, 0)
    )
    slope = -np.tan(np.radians(style[0].slope))
    level = (baseline[:, 1] - slope * baseline[:, 0]).mean() + x_height * (0.5 * uniform(key, 2) ** 2)
    return level, slope, spacing


@compiled
def _ruling(
    height: int, width: int, unit: int, level: float, slope: float, spacing: float, squared: bool, key: int
) -> Floats:
    """Lines that the writing sits on, and for squared paper the lines across them."""
    ruling = np.zeros((height, width), np.float32)
    reach = F((0.8 + 0.6 * uniform(key, 1)) * max(unit / 64, 1.0))
    beyond = int((height + abs(slope) * width) / spacing) + 2
    for rule in range(-beyond, beyond + 1):
        start = level + rule * spacing
        end = start + slope * width
        for row in range(max(int(min(start, end) - reach), 0), min(int(max(start, end) + reach) + 1, height)):
            line, offset, step = ruling[row], F(start - row - 0.5), F(slope)
            for x in range(width):
                line[x] = max(line[x], min(reach - abs(offset + step * F(np.int32(x))), F(1)))
    across = spacing * uniform(key, 3)
    while squared and across < width:
        for x in range(max(int(across - reach), 0), min(int(across + reach) + 1, width)):
            cover = min(float(reach - abs(across - x - 0.5)), 1.0)
            for row in range(height):
                ruling[row, x] = max(ruling[row, x], cover)
        across += spacing
    return ruling


@compiled
def _mirrored(ink: Floats, key: int) -> Floats:
    """A picture's own writing, as if from the other side of the sheet: out of step and soft."""
    height, width = ink.shape
    ghost, shift = np.zeros((height, width), np.float32), subkey(key, 0) % height
    for row in range(height):
        for near in range(-1, 2):
            line, target = ink[(row + shift + near) % height], ghost[row]
            for x in range(1, width - 1):
                target[width - 1 - x] += F(1 / 7) * (line[x - 1] + line[x] + line[x + 1])
    return ghost
