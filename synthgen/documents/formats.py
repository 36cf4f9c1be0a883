"""The XML formats by name, and the way from a file in any of them to the record and back."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path, PurePath

from synthgen.documents.alto import ALTO
from synthgen.documents.page_xml import PAGE
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document, Page
from synthgen.documents.regions import without_empty
from synthgen.documents.rimes import RIMES
from synthgen.documents.xml import is_xml, parse_xml, serialised, xml_content

_FORMATS = {"page": PAGE, "alto": ALTO, "rimes": RIMES}
_CREATORS = {name: format.create for name, format in _FORMATS.items() if format.create}
OUTPUT_FORMATS = tuple(_CREATORS)
"""Those in which new files can be written, the default first."""
_content = attrgetter("text", "words", "confidence", "author")


def read_xml(path: Path, name: str, pictures: Pictures | None = None) -> Document | None:
    """None for other XML, such as the METS files in an export. Scans are looked for among `pictures`."""
    content, pictures = xml_content(path, name), pictures or Pictures(path.parent)
    root = parse_xml(content, name)
    for kind, format in _FORMATS.items():
        if format.recognises(root):
            pages = [page for page, _ in format.read(root, name)]
            pages = [page._replace(picture=pictures.find_scan(page.image, path)) for page in pages]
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
    for page in document.pages:
        image = "".join(character if character.isprintable() else "_" for character in page.image)
        regions = page.regions if format in (None, own) else without_empty(page.regions)
        root = _CREATORS[format or own](page._replace(image=image, regions=regions), *_size(page))
        stem = PurePath(page.image).stem if len(document.pages) > 1 else ""
        yield path.with_stem(stem or path.stem), serialised(root)


def _size(page: Page) -> tuple[int, int]:
    width, height = page.size or (
        max((int(each.polygon[:, axis].max(initial=0)) for each in page.regions), default=0) + 1
        for axis in (0, 1)
    )
    return round(width), round(height)


def _filled_in(document: Document) -> bytes:
    format, root = _FORMATS[document.format], parse_xml(document.original, document.name)
    for page, (before, elements) in zip(document.pages, format.read(root, document.name), strict=True):
        for line, old, element in zip(page.lines, before.lines, elements, strict=True):
            if _content(line) != _content(old):
                format.fill(element, line)
    return serialised(root)
