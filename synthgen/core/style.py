"""A style is one draw from a recipe's ranges: a writer, a pen, a sheet of paper and a scan, as plain data."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synthgen.core.randomness import Floats, compiled, key_of, subkey, uniform
from synthgen.core.recipe import Recipe

Style = NDArray[Any]
"""An array of one record whose fields are the recipe's settings. A share comes out as 0 or 1."""
_UNSTEADY = "slant slant_variation size_drift baseline_drift elastic letter_forms glyph_variation pressure"
_TYPESET = dict.fromkeys([*_UNSTEADY.split(), "raised", "inserted", "struck_out"], 0.0)
_TYPESET |= {"width": 1.0, "ascenders": 0.5, "descenders": 0.5, "word_spacing": 0.9}


class StyleSampler:
    def __init__(self, recipe: Recipe) -> None:
        sections = recipe.writer, recipe.ink, recipe.paper, recipe.scan
        settings = {
            setting.name: getattr(part, setting.name) for part in sections for setting in fields(part)
        }
        floors = [setting.metadata.get("floor", -1e9) for part in sections for setting in fields(part)]
        self._record = np.dtype([(name, np.float32) for name in settings])
        # Keyed by name, so that changing one setting leaves the draws of the others as they were.
        self._counters = np.array([key_of(name) for name in settings])
        self._is_share = np.array([isinstance(value, float) for value in settings.values()])
        self._ranges = np.column_stack([[np.broadcast_to(value, 2) for value in settings.values()], floors])

    def draw(self, key: int) -> Style:
        style = _draw(key, self._counters, self._ranges, self._is_share).view(self._record)
        return typeset(style) if style[0]["printed"] else style


def typeset(style: Style) -> Style:
    """A copy that is as steady as print."""
    style = style.copy()
    style[list(_TYPESET)] = tuple(_TYPESET.values())
    style["letter_spacing"] *= 0.4
    return style


@compiled
def _draw(
    key: int, counters: NDArray[np.int64], ranges: NDArray[np.float64], is_share: NDArray[np.bool_]
) -> Floats:
    values = np.empty(len(counters), np.float32)
    for i in range(len(counters)):
        chance, low, high = uniform(subkey(key, counters[i]), 0), ranges[i, 0], ranges[i, 1]
        values[i] = (
            (1.0 if chance < low else 0.0) if is_share[i] else max(low + (high - low) * chance, ranges[i, 2])
        )
    return values
