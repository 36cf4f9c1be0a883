"""Synthetic handwriting: text, in handwriting fonts, deformed and on paper, as sharded data sets."""

import importlib
from typing import TYPE_CHECKING

from synthgen.errors import CommandGroup, UserError
from synthgen.files import atomic_path, cache_folder

if TYPE_CHECKING:
    from synthgen.jobs.render import render
    from synthgen.lines import Line, SyntheticLines, render_text
    from synthgen.recipe import Recipe
    from synthgen.shards.reader import Row, Shards
    from synthgen.sheet import contact_sheet

# Loaded on first use, so that reading shards or asking for --help does not wait for numba.
_HOMES = {
    "render": "jobs.render",
    "Line": "lines",
    "SyntheticLines": "lines",
    "render_text": "lines",
    "Recipe": "recipe",
    "save_picture": "pictures",
    "Row": "shards.reader",
    "Shards": "shards.reader",
    "contact_sheet": "sheet",
}
__all__ = ["CommandGroup", "Row", "Shards", "UserError", "atomic_path", "cache_folder", "contact_sheet"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'synthgen' has no attribute {name!r}")
    return getattr(importlib.import_module(f"synthgen.{_HOMES[name]}"), name)
