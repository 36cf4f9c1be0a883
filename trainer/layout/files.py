"""Opening an XML file in whichever of the formats it is, and finding the scan that it describes."""

from collections.abc import Sequence
from pathlib import Path

from lxml import etree

import synthgen
from trainer.data.pictures import Pictures
from trainer.layout.alto import read_alto
from trainer.layout.document import Document, Page, parse_xml
from trainer.layout.page_xml import read_page_xml
from trainer.layout.rimes import read_rimes


def is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def read_document(path: Path, name: str) -> Document | None:
    """None for other XML, such as the METS files in an export."""
    root = parse_xml(path, name)
    reader = {"alto": read_alto, "PcGts": read_page_xml}.get(etree.QName(root).localname)
    if not reader and next(root.iter("{*}SinglePage"), None) is not None:
        reader = read_rimes
    return reader(root, name) if reader else None


def new_document(
    format: str, regions: Sequence[synthgen.Region], image: str, size: Sequence[float]
) -> Document:
    """PAGE or ALTO for one page."""
    name = "".join(character if character.isprintable() else "_" for character in image)
    root = synthgen.XML_FORMATS[format](regions, name, round(size[0]), round(size[1]))
    return {"page": read_page_xml, "alto": read_alto}[format](root, image)


def find_scan(page: Page, xml: Path, pictures: Pictures) -> Path | None:
    """Transkribus keeps its XML one folder below the scans, and may rename both after the page's number."""
    above = xml.parent.parent if xml.parent.name not in ("", "..") else xml.parent / ".."
    near = xml.parent, above
    return pictures.find(page.image, near) or pictures.find(xml.stem, near) or _namesake(xml, above)


def _namesake(xml: Path, folder: Path) -> Path | None:
    return (
        Pictures(folder, folder.iterdir()).find(xml.stem, [folder])
        if xml.parent.name in ("page", "alto")
        else None
    )
