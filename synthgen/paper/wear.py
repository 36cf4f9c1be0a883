"""What archives add: ink that runs dry or blots, the hatching of cheques, crowded pages, and poor crops and copies."""

import cv2
import numpy as np

from synthgen.core.randomness import Floats, Ints, Pixels, compiled, subkey, uniform, wave
from synthgen.core.style import Style

F = np.float32


@compiled
def wear_ink(ink: Floats, unit: int, style: Style, key: int) -> None:
    """In place. `unit` is the height of a line."""
    settings = style[0]
    if settings.fading > 0:
        _run_dry(ink, unit, settings.fading, subkey(key, 0))
    if settings.blots:
        for number in range(1 + ink.size // (6 * unit * unit)):
            _blot(ink, unit, subkey(key, 2 + number))
    if settings.hatched:
        _hatch(ink, unit, subkey(key, 1))


@compiled
def _run_dry(ink: Floats, unit: int, fading: float, key: int) -> None:
    """A dipped pen starts dark, pales, and is dipped again."""
    dips = np.arange(ink.shape[1]) / (unit * (3 + 6 * uniform(key, 0))) + uniform(key, 1)
    left = (1 - fading * (dips - np.floor(dips))).astype(np.float32)
    for row in ink:
        row *= left


@compiled
def _blot(ink: Floats, unit: int, key: int) -> None:
    """Smaller than a letter, so that the label stays true."""
    height, width = ink.shape
    x, y, radius = (
        width * uniform(key, 0),
        height * uniform(key, 1),
        unit * (0.02 + 0.07 * uniform(key, 2) ** 2),
    )
    for row in range(max(int(y - 2 * radius), 0), min(int(y + 2 * radius) + 1, height)):
        for column in range(max(int(x - 2 * radius), 0), min(int(x + 2 * radius) + 1, width)):
            edge = radius * (1 + 0.2 * wave(key, 4 + np.arctan2(row - y, column - x)))
            ink[row, column] = max(ink[row, column], min(edge + 0.5 - np.hypot(row - y, column - x), 1))


@compiled
def _hatch(ink: Floats, unit: int, key: int) -> None:
    """One or two families of fine waving lines."""
    for family in range(1 + (uniform(key, 0) < 0.5)):
        own = subkey(key, 1 + family)
        spacing, strength = unit * (0.07 + 0.15 * uniform(own, 0)), F(0.12 + 0.25 * uniform(key, 3))
        slope, swing = 1.6 * (uniform(own, 1) - 0.5), 0.3 * unit * uniform(own, 2)
        bends = np.array(
            [slope * x + swing * wave(own, 4 + x / unit) for x in range(ink.shape[1])], np.float32
        )
        for row in range(len(ink)):
            for x in range(len(bends)):
                phase = (F(row) + bends[x]) * F(1 / spacing)
                cover = F(1.2) - abs(phase - np.floor(phase) - F(0.5)) * F(spacing)
                ink[row, x] = max(ink[row, x], strength * min(cover, F(1)))


@compiled
def crowd(ink: Floats, x_height: float, level: float, key: int) -> None:
    """Let the loops of the lines above and below run through, as far as an outline around this line reaches.

    They are made of this line's own ink, shifted along. `level` is the row of its baseline.
    """
    (height, width), own = ink.shape, ink.copy()
    step = max(int(x_height), 1)
    tops, bottoms = (
        np.full(width // step + 3, level - 1.5 * x_height),
        np.full(width // step + 3, level + 0.5 * x_height),
    )
    highest, lowest = ink_extent(own, 0.3)
    for x in range(width):
        for near in range(x // step, x // step + 3):
            tops[near], bottoms[near] = min(tops[near], highest[x]), max(bottoms[near], lowest[x] - 1)
    margin = x_height * 0.8 * uniform(key, 0)
    pitch = int(max(height * (0.55 + 0.35 * uniform(key, 1)), 2.1 * x_height))
    for side, down in enumerate((-pitch, pitch)):
        shift = int(width * (0.2 + 0.6 * uniform(key, 2 + side)))
        for row in range(max(down, 0), min(height + down, height)):
            target, other = ink[row], own[row - down]
            for block in range(width // step + 1):
                if tops[block + 1] - margin <= row <= bottoms[block + 1] + margin:
                    overlay(target, other, shift, block * step, min((block + 1) * step, width))


@compiled
def clip(
    ink: Floats, rows: Floats, owners: Ints, x_height: float, baseline: Floats, style: Style, key: int
) -> None:
    """Cut the ends off long strokes, as a box or an outline that is drawn too close does.

    `rows` and `owners` are those of the points of the line, so that even an apostrophe keeps some of its ink.
    """
    writer, tops, feet = (
        style[0],
        np.full(owners.max() + 1, np.float32(len(ink))),
        np.zeros(owners.max() + 1, np.float32),
    )
    for i, owner in enumerate(owners):
        tops[owner], feet[owner] = min(tops[owner], rows[i]), max(feet[owner], rows[i])
    drawn, spared = tops <= feet, 0.25 * x_height
    highest, lowest = feet[drawn].min() - spared, tops[drawn].max() + spared
    above = x_height * (1 + writer.ascenders**0.7 * (0.65 + 0.5 * uniform(key, 0) ** 2))
    below = x_height * writer.descenders**0.7 * (0.4 + 0.7 * uniform(key, 1) ** 2)
    following = 0
    for x in range(ink.shape[1]):
        while following < len(baseline) - 1 and baseline[following, 0] < x:
            following += 1
        level = baseline[following, 1]
        ink[: max(int(min(level - above, highest)), 0), x] = 0
        ink[int(max(level + below, lowest)) + 1 :, x] = 0


@compiled
def ink_extent(ink: Floats, faintest: float) -> tuple[Ints, Ints]:
    """For each column, the first row with ink and the row after the last. Without ink, the height and 0."""
    height, width = ink.shape
    highest, lowest = np.full(width, height, np.int32), np.zeros(width, np.int32)
    for row in range(height):
        source = ink[row]
        for x in range(width):
            inked = source[x] > F(faintest)
            highest[x] = min(highest[x], np.int32(row if inked else height))
            lowest[x] = max(lowest[x], np.int32(row + 1 if inked else 0))
    return highest, lowest


@compiled
def overlay(row: Floats, other: Floats, shift: int, start: int, stop: int) -> None:
    """Add the ink of another row, moved right by `shift` and wrapped around, between two columns."""
    for x in range(start, stop):
        row[x] = max(row[x], other[x - shift])


def copy_poorly(pixels: Pixels, ink: Floats, unit: int, style: Style, key: int) -> Pixels:
    """At a lower resolution, or in black and white as microfilm and fax machines are."""
    settings, size = style[0], pixels.shape[1::-1]
    # `coarseness` halves the rows of a line 64 high at 1, whatever the recipe's height.
    if settings["coarseness"] > 0.1 and (scale := 64 / unit / (1 + settings["coarseness"])) < 1:
        small = cv2.resize(
            pixels, [max(round(side * scale), 1) for side in size], interpolation=cv2.INTER_LINEAR
        )
        pixels = np.asarray(cv2.resize(small, size, interpolation=cv2.INTER_LINEAR), np.uint8)
    if settings["thresholded"]:
        grey = pixels if pixels.ndim == 2 else pixels[..., 1]
        # Measured against the paper around each stroke, so that shadows and pale ink do not lose the writing.
        depth = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((unit // 4 | 1, unit // 4 | 1), np.uint8))
        black = depth > int(depth.max()) * (0.2 + 0.15 * uniform(key, 0))
        black |= ink > 0.27  # a blot raises the level, and pale words must not go while the label keeps them
        white = (~black).view(np.uint8) * np.uint8(255)
        pixels = white if pixels.ndim == 2 else np.dstack([white] * 3)
    return pixels
