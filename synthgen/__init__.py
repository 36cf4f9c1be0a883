"""Synthetic handwriting: text, in handwriting fonts, deformed and on paper, as sharded data sets."""

import importlib
from typing import TYPE_CHECKING

from synthgen.core.commands import CommandGroup, with_options
from synthgen.core.errors import UserError, check_rank
from synthgen.core.files import (
    atomic_path,
    cache_folder,
    files_below,
    read_text,
    refuse_existing,
    refuse_occupied,
    usable_cores,
    write_atomically,
)
from synthgen.core.offline import is_offline

if TYPE_CHECKING:
    from synthgen.core.pictures import open_picture, save_picture
    from synthgen.core.randomness import compiled
    from synthgen.core.recipe import Recipe
    from synthgen.documents.contact_sheets import contact_sheet, page_beside_text, page_sheet
    from synthgen.documents.record import TOP, PageLine, Region
    from synthgen.documents.regions import REGION_TYPES, tagged_text
    from synthgen.documents.searchable import write_searchable
    from synthgen.exports.formats import export
    from synthgen.fitting.search import fit
    from synthgen.fonts.catalogue import fetch_fonts
    from synthgen.fonts.report import check_fonts
    from synthgen.jobs.render import render
    from synthgen.jobs.repair import repair
    from synthgen.jobs.verify import verify
    from synthgen.lines.inputs import read_corpus
    from synthgen.lines.one_text import render_text
    from synthgen.shards.held_out import HeldOut
    from synthgen.shards.inspection import inspect
    from synthgen.shards.on_demand import Line, SyntheticLines, SyntheticPages
    from synthgen.shards.reader import Origin, PageRow, Row, Shards
    from synthgen.text.wikipedia import fetch_wikipedia
    from synthgen.text.wikipedia_api import fetch_articles

# Loaded on first use, so that reading shards or asking for --help does not wait for numba.
_HOMES = {
    "HeldOut": "shards.held_out",
    "Line": "shards.on_demand",
    "Origin": "shards.reader",
    "PageLine": "documents.record",
    "PageRow": "shards.reader",
    "REGION_TYPES": "documents.regions",
    "Recipe": "core.recipe",
    "Region": "documents.record",
    "Row": "shards.reader",
    "Shards": "shards.reader",
    "SyntheticLines": "shards.on_demand",
    "SyntheticPages": "shards.on_demand",
    "TOP": "documents.record",
    "check_fonts": "fonts.report",
    "compiled": "core.randomness",
    "contact_sheet": "documents.contact_sheets",
    "export": "exports.formats",
    "fetch_articles": "text.wikipedia_api",
    "fetch_fonts": "fonts.catalogue",
    "fetch_wikipedia": "text.wikipedia",
    "fit": "fitting.search",
    "inspect": "shards.inspection",
    "open_picture": "core.pictures",
    "page_beside_text": "documents.contact_sheets",
    "page_sheet": "documents.contact_sheets",
    "read_corpus": "lines.inputs",
    "render": "jobs.render",
    "render_text": "lines.one_text",
    "repair": "jobs.repair",
    "save_picture": "core.pictures",
    "tagged_text": "documents.regions",
    "verify": "jobs.verify",
    "write_searchable": "documents.searchable",
}
__all__ = [
    "REGION_TYPES",
    "TOP",
    "CommandGroup",
    "HeldOut",
    "Line",
    "Origin",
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
    "check_rank",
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
    "open_picture",
    "page_beside_text",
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
    "usable_cores",
    "verify",
    "with_options",
    "write_atomically",
    "write_searchable",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'synthgen' has no attribute {name!r}")
    return getattr(importlib.import_module(f"synthgen.{_HOMES[name]}"), name)
