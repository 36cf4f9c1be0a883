"""Synthetic handwriting: text, in handwriting fonts, deformed and on paper, as sharded data sets."""

import importlib
from typing import TYPE_CHECKING

from synthgen.commands import CommandGroup, with_options
from synthgen.errors import UserError
from synthgen.files import atomic_path, cache_folder, files_below, read_text, refuse_existing, refuse_occupied
from synthgen.offline import is_offline

if TYPE_CHECKING:
    from synthgen.fitting.search import fit
    from synthgen.fonts.catalogue import fetch_fonts
    from synthgen.fonts.report import check_fonts
    from synthgen.inputs import read_corpus
    from synthgen.jobs.render import render
    from synthgen.jobs.verify import repair, verify
    from synthgen.lines import Line, SyntheticLines, render_text
    from synthgen.pages.endless import SyntheticPages
    from synthgen.pages.regions import (
        REGION_TYPES,
        TOP,
        PageLine,
        Region,
        lines_of,
        outlined,
        tagged_text,
        walk,
    )
    from synthgen.pages.xml import XML_FORMATS
    from synthgen.pictures import save_picture
    from synthgen.randomness import compiled
    from synthgen.recipe import Recipe
    from synthgen.shards.export import export
    from synthgen.shards.inspection import inspect
    from synthgen.shards.reader import PageRow, Row, Shards
    from synthgen.sheet import contact_sheet, page_sheet
    from synthgen.text.wikipedia import fetch_wikipedia
    from synthgen.text.wikipedia_api import fetch_articles

# Loaded on first use, so that reading shards or asking for --help does not wait for numba.
_HOMES = {
    "Line": "lines",
    "PageLine": "pages.regions",
    "PageRow": "shards.reader",
    "REGION_TYPES": "pages.regions",
    "Recipe": "recipe",
    "Region": "pages.regions",
    "Row": "shards.reader",
    "Shards": "shards.reader",
    "SyntheticLines": "lines",
    "SyntheticPages": "pages.endless",
    "TOP": "pages.regions",
    "XML_FORMATS": "pages.xml",
    "check_fonts": "fonts.report",
    "compiled": "randomness",
    "contact_sheet": "sheet",
    "export": "shards.export",
    "fetch_articles": "text.wikipedia_api",
    "fetch_fonts": "fonts.catalogue",
    "fetch_wikipedia": "text.wikipedia",
    "fit": "fitting.search",
    "inspect": "shards.inspection",
    "lines_of": "pages.regions",
    "outlined": "pages.regions",
    "page_sheet": "sheet",
    "read_corpus": "inputs",
    "render": "jobs.render",
    "render_text": "lines",
    "repair": "jobs.verify",
    "save_picture": "pictures",
    "tagged_text": "pages.regions",
    "verify": "jobs.verify",
    "walk": "pages.regions",
}
__all__ = [
    "REGION_TYPES",
    "TOP",
    "XML_FORMATS",
    "CommandGroup",
    "Line",
    "PageLine",
    "PageRow",
    "Recipe",
    "Region",
    "Row",
    "Shards",
    "SyntheticLines",
    "SyntheticPages",
    "UserError",
    "atomic_path",
    "cache_folder",
    "check_fonts",
    "compiled",
    "contact_sheet",
    "export",
    "fetch_articles",
    "fetch_fonts",
    "fetch_wikipedia",
    "files_below",
    "fit",
    "inspect",
    "is_offline",
    "lines_of",
    "outlined",
    "page_sheet",
    "read_corpus",
    "read_text",
    "refuse_existing",
    "refuse_occupied",
    "render",
    "render_text",
    "repair",
    "save_picture",
    "tagged_text",
    "verify",
    "walk",
    "with_options",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'synthgen' has no attribute {name!r}")
    return getattr(importlib.import_module(f"synthgen.{_HOMES[name]}"), name)
