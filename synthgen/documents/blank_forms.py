"""A user's blank form: a scan, and a PAGE or ALTO file whose regions are its fields."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.core.errors import UserError
from synthgen.core.fields import FIELD_KINDS, MOST_FIELDS
from synthgen.core.files import store_input
from synthgen.core.pictures import open_picture
from synthgen.documents import alto, page_xml
from synthgen.documents.formats import read_xml
from synthgen.documents.geometry import bounds
from synthgen.documents.record import Box
from synthgen.documents.xml import parse_xml

_SMALLEST_FIELD, _MOST_PIXELS = 8, 40e6


class BlankField(NamedTuple):
    name: str
    kind: str
    box: Box


class BlankForm(NamedTuple):
    picture: str
    """The hash of its scan."""
    width: int
    height: int
    fields: Sequence[BlankField]

    @property
    def row(self) -> float:
        """The height of a line of writing, in pixels."""
        heights = [field.box[3] - field.box[1] for field in self.fields if field.kind != "tick"]
        return float(min(statistics.median(heights or [self.height]), max(self.width, self.height) / 25))

    @classmethod
    def restored(cls, stored: Sequence[Any]) -> "BlankForm":
        picture, width, height, fields = stored
        return cls(picture, width, height, [BlankField(name, kind, tuple(box)) for name, kind, box in fields])


def read_blank_form(path: Path) -> BlankForm:
    """Its scan is copied to the cache."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. Give --form the PAGE or ALTO file of a blank form.")
    document = read_xml(path, str(path)) if path.suffix.lower() == ".xml" else None
    if not document or document.format not in ("page", "alto") or len(document.pages) != 1:
        raise UserError(
            f"{path} is not a PAGE or ALTO file of one page. Give --form one that marks the fields."
        )
    if not (scan := (page := document.pages[0]).picture):
        raise UserError(f"{path} names the scan {page.image}, which is not beside it.")
    size = open_picture(content := scan.read_bytes(), str(scan)).size
    if size[0] * size[1] > _MOST_PIXELS:
        raise UserError(f"{scan} has over {_MOST_PIXELS / 1e6:.0f} million pixels. Reduce it.")
    scale, fields = np.divide(size, page.size or size), []
    marked = (page_xml if document.format == "page" else alto).outlines(
        parse_xml(document.original, str(path))
    )
    for name, kind, polygon in marked:
        box = bounds(np.minimum(polygon * scale, size))
        kind = "text" if kind.lower() == "paragraph" else kind
        if kind.lower() not in FIELD_KINDS:
            raise UserError(
                f"{path}: the region {name} has the type {kind!r}. Give it one of {', '.join(FIELD_KINDS)}."
            )
        if min(box[2] - box[0], box[3] - box[1]) < _SMALLEST_FIELD:
            raise UserError(f"{path}: the region {name} is too small to write in, or lies outside the scan.")
        fields.append(BlankField(name, kind.lower(), box))
    if not 0 < len(fields) <= MOST_FIELDS:
        raise UserError(f"{path} marks {len(fields)} regions. Mark from 1 to {MOST_FIELDS} fields.")
    return BlankForm(store_input(content), *size, fields)
