"""Noise and paper pictures that are made once, and cut from at a random place for each line."""

import functools

import cv2
import numpy as np

from synthgen.core.files import stored_input
from synthgen.core.pictures import open_picture
from synthgen.core.randomness import Floats, Pixels, compiled, normal, subkey

TILE_WIDTH, LINE_TILE_HEIGHT, PAGE_TILE_HEIGHT = 1024, 128, 1024
FIBRES, CLOUDS, GRAIN = range(3)
PAGE_WIDTH = 24  # line heights across a user's paper picture


@functools.cache
def textures(height: int, tile_height: int) -> Floats:
    """Three tiles that repeat seamlessly, each of unit variance, with features sized for the line height."""
    white = _white_noise(tile_height)
    rows, columns = np.fft.fftfreq(tile_height)[:, None], np.fft.rfftfreq(TILE_WIDTH)
    frequency = np.hypot(rows, columns).astype(np.float32) * (height / 64)
    spectrum = np.fft.rfft2(white)
    spectrum[0, 0] = 0
    filters = np.exp(-3 * frequency) / (frequency + 0.03), np.exp(-40 * frequency) / (frequency + 0.004)
    tiles = [np.fft.irfft2(spectrum * shape) for shape in filters] + [white]
    return np.stack([tile / tile.std() for tile in tiles]).astype(np.float32)


@compiled
def _white_noise(height: int) -> Floats:
    noise = np.empty((height, TILE_WIDTH), np.float32)
    for row in range(height):
        for column in range(TILE_WIDTH):
            noise[row, column] = normal(row, column)
    return noise


def cut_paper(sha256: str, line_height: int, height: int, width: int, colour: bool, key: int) -> Pixels:
    """A piece of one of the user's paper pictures, mirrored where it runs out, as (channel, row, column)."""
    page = _page(sha256, line_height, colour)
    top, left = (
        subkey(key, axis) % max(page.shape[axis] - size + 1, 1) for axis, size in enumerate((height, width))
    )
    strip = page[top : top + height, left : left + width]
    whole = cv2.copyMakeBorder(
        strip, 0, height - strip.shape[0], 0, width - strip.shape[1], cv2.BORDER_REFLECT
    )
    return _planes(np.asarray(whole, np.uint8))


@functools.lru_cache(4)
def whole_sheet(sha256: str, colour: bool) -> Pixels:
    return _planes(np.array(open_picture(stored_input(sha256), "A blank form", "RGB" if colour else "L")))


def _planes(pixels: Pixels) -> Pixels:
    return np.ascontiguousarray(np.atleast_3d(pixels).transpose(2, 0, 1))


@functools.lru_cache(16)
def _page(sha256: str, height: int, colour: bool) -> Pixels:
    page = open_picture(stored_input(sha256), "A paper picture", "RGB" if colour else "L")
    page.thumbnail((PAGE_WIDTH * height, 2 * PAGE_WIDTH * height))
    return np.asarray(page)
