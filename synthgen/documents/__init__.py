"""The page record, and the files that pages are read from and written to. No other code knows their formats."""

from synthgen.core.pictures import MAX_ASPECT, exif_turn, is_pdf, portable_scan, read_grey
from synthgen.documents.archives import is_archive, unpacked
from synthgen.documents.derived import derived_folder
from synthgen.documents.formats import OUTPUT_FORMATS, encode, read_xml
from synthgen.documents.geometry import baseline_of, bounds, moved, rectangle
from synthgen.documents.ground_truth import find_ground_truth
from synthgen.documents.machine_text import (
    checksum,
    checksums_beside,
    machine_note,
    mark_of_copies,
    note_beside,
)
from synthgen.documents.naming import split_named
from synthgen.documents.record import (
    TOP,
    UNTYPED,
    Box,
    Cell,
    Document,
    Page,
    PageLine,
    Points,
    Region,
    Size,
    Word,
)
from synthgen.documents.regions import line_name, lines_of, outlined, plain_text, text_of, walk, without_empty
from synthgen.documents.scans import find_scans, natural_order
from synthgen.documents.xml import parse_xml

__all__ = [
    "MAX_ASPECT",
    "OUTPUT_FORMATS",
    "TOP",
    "UNTYPED",
    "Box",
    "Cell",
    "Document",
    "Page",
    "PageLine",
    "Points",
    "Region",
    "Size",
    "Word",
    "baseline_of",
    "bounds",
    "checksum",
    "checksums_beside",
    "derived_folder",
    "encode",
    "exif_turn",
    "find_ground_truth",
    "find_scans",
    "is_archive",
    "is_pdf",
    "line_name",
    "lines_of",
    "machine_note",
    "mark_of_copies",
    "moved",
    "natural_order",
    "note_beside",
    "outlined",
    "parse_xml",
    "plain_text",
    "portable_scan",
    "read_grey",
    "read_xml",
    "rectangle",
    "split_named",
    "text_of",
    "unpacked",
    "walk",
    "without_empty",
]
