"""The XML formats by name, and the way from a file in any of them to the record and back."""

import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path, PurePath

from synthgen.core.errors import UserError
from synthgen.core.pictures import count_pages
from synthgen.documents.alto import ALTO
from synthgen.documents.machine_text import machine_note
from synthgen.documents.page_xml import PAGE
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document, Page, PageLine
from synthgen.documents.regions import without_empty
from synthgen.documents.rimes import RIMES
from synthgen.documents.xml import (
    Element,
    XmlFormat,
    id_of,
    is_xml,
    locate_schema,
    parse_xml,
    serialised,
    xml_content,
)

_FORMATS = {"page": PAGE, "alto": ALTO, "rimes": RIMES}
_CREATORS = {name: format.create for name, format in _FORMATS.items() if format.create}
OUTPUT_FORMATS = tuple(_CREATORS)
"""Those in which new files can be written, the default first."""
_content = attrgetter("text", "words", "confidence", "author")


def read_xml(path: Path, name: str, pictures: Pictures | None = None) -> Document | None:
    """None for other XML, such as the METS files in an export. Scans are looked for among `pictures`."""
    content, pictures = xml_content(path, name), pictures or Pictures(path.parent)
    root, numbered = parse_xml(content, name), re.search(r"\.p(\d+)$", path.stem)
    number = int(numbered[1]) if numbered else None
    for kind, format in _FORMATS.items():
        if format.recognises(root):
            pages = [page for page, _ in format.read(root, name)]
            pages = [
                page._replace(picture=pictures.find_scan(page.image, path), number=page.number or number)
                for page in pages
            ]
            # Tesseract writes one ALTO file for all the pages of a TIFF file.
            scan = pages[0].picture if pages[1:] and format is ALTO else None
            if scan and (count := count_pages(scan, scan.name)) != len(pages):
                raise UserError(
                    f"{name} has several pages ({len(pages)}), but its picture {scan.name} has {count}. "
                    "Give one file for each page."
                )
            return Document(name, pages, kind, content)
    return None


def encode(document: Document, format: str | None = None) -> Iterator[tuple[Path, bytes]]:
    """The path and content of each file that holds the document, by default in its own format.

    A file that keeps its format is filled in: only the text of the lines that have changed is replaced.
    Otherwise each page gets a new file.
    """
    path = Path(document.name)
    path = path if is_xml(path) else path.with_suffix(".xml")
    if document.original and format in (None, document.format):
        yield path, _filled_in(document)
        return
    own = document.format if document.format in _CREATORS else OUTPUT_FORMATS[0]
    for page in map(Page.in_pixels, document.pages):
        regions = page.regions if format in (None, own) else without_empty(page.regions)
        page, kind = page._replace(image=_printable(page.image), regions=regions), format or own
        root = _CREATORS[kind](page, *_size(page))
        written = list(zip(root.iter("{*}TextLine"), page.lines, strict=True))
        stem = PurePath(page.image).stem if len(document.pages) > 1 else ""
        stem = (stem or path.stem) + f".p{page.number}" * bool(
            page.number and (stem or not document.original)
        )
        signed = bool(document.model) or any(line.author == "model" for line in page.lines)
        yield (
            path.with_stem(stem),
            _finished(root, _FORMATS[kind], document.model, written if signed else None),
        )


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "_" for character in text)


def _finished(
    root: Element, format: XmlFormat, model: str, lines: Sequence[tuple[Element, PageLine]] | None
) -> bytes:
    """`lines` are all those of the file, if a model has had a part in it."""
    if lines is not None:
        own = ((id_of(element), line.text) for element, line in lines if line.author == "model")
        format.sign(root, _printable(model), machine_note(_printable(model), own))
    locate_schema(root, format)
    return serialised(root)


def _size(page: Page) -> tuple[int, int]:
    width, height = page.size or (
        max((int(each.polygon[:, axis].max(initial=0)) for each in page.regions), default=0) + 1
        for axis in (0, 1)
    )
    return round(width), round(height)


def _filled_in(document: Document) -> bytes:
    format, root = _FORMATS[document.format], parse_xml(document.original, document.name)
    lines, signed = [], False
    for page, (before, elements) in zip(document.pages, format.read(root, document.name), strict=True):
        for line, old, element in zip(page.lines, before.lines, elements, strict=True):
            lines.append((element, line))
            if _content(line) != _content(old):
                format.fill(element, line)
                signed |= "model" in (line.author, old.author)
    return _finished(root, format, document.model, lines if signed else None)
