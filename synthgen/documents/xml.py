"""What the XML formats have in common."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from synthgen.core.errors import UserError
from synthgen.documents.geometry import whole_pixels
from synthgen.documents.machine_text import checksum, noted_checksums
from synthgen.documents.record import NO_POINTS, TOP, UNTYPED, Page, PageLine, Points, Region, Size, Word
from synthgen.documents.regions import outlined

LARGEST_XML, LARGEST_COORDINATE = 64 << 20, 1e6
_SCHEMA_LOCATION = "{http://www.w3.org/2001/XMLSchema-instance}schemaLocation"
Element = Any
Holder = tuple[Element, str]
"""A region's element and its type."""
Marked = tuple[Element, PageLine, Sequence[Holder]]
"""A line's element, its record, and the regions that it lies in, the outermost first."""
ParsedPage = tuple[Page, Sequence[Element]]
"""A page, and the element of each of its lines."""


class XmlFormat(NamedTuple):
    recognises: Callable[[Element], bool]
    read: Callable[[Element, str], list[ParsedPage]]
    """From the root, and the file's name for messages."""
    fill: Callable[[Element, PageLine], None]
    """Replaces the text in a line's element, and leaves the rest."""
    sign: Callable[[Element, str, str], None]
    """Says in the root which model has written text, and leaves the note of `machine_text` there."""
    create: Callable[[Page, int, int], Element] | None = None
    """The root of a new file, from a page and its width and height."""
    schema: Callable[[str], str] | None = None
    """The address of the schema for a namespace."""


def is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def parse_xml(source: Path | bytes, name: str) -> Element:
    """Nothing is fetched and no entity is expanded. libxml2 refuses nesting beyond 256 levels."""
    content = source if isinstance(source, bytes) else xml_content(source, name)
    try:
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise UserError(f"{name}:{error.lineno} is damaged ({error.msg}). Export it again.") from None
    declarations = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or list(root.iter(etree.Entity)):
        raise UserError(f"{name} has XML entities of its own, which are never expanded. Take them out.")
    return root


def xml_content(path: Path, name: str) -> bytes:
    if path.stat().st_size > LARGEST_XML:
        raise UserError(f"{name} is larger than {LARGEST_XML >> 20} MB. Give one file for each page.")
    return path.read_bytes()


def parsed_page(file: str, image: str, size: Size | None, marked: Iterable[Marked]) -> ParsedPage:
    """From its lines in reading order. A region that another interrupts counts as two."""
    found: list[Region] = []
    lines: list[PageLine] = []
    inside: list[tuple[Element, int]] = []
    elements = []
    for element, line, holders in marked:
        holders, shared, row = holders or [(None, UNTYPED)], 0, element.sourceline
        while shared < min(len(inside), len(holders)) and inside[shared][0] is holders[shared][0]:
            shared += 1
        del inside[shared - (shared == len(holders) < len(inside)) :]
        for holder, kind in holders[len(inside) :]:
            kind, parent, lines = re.sub(r"[\s;{}]+", "_", kind.strip()), inside[-1][1] if inside else TOP, []
            found.append(Region(kind, parent, lines=lines, name="" if holder is None else id_of(holder)))
            inside.append((holder, len(found) - 1))
        lines.append(line._replace(name=line.name or str(row), place=f"{file}:{row}"))
        elements.append(element)
    return Page(image, size, outlined(found)), elements


def id_of(element: Element) -> str:
    return str(element.get("id") or element.get("ID") or "")


def in_reading_order(lines: Iterable[Element], listed: Iterable[str]) -> list[Element]:
    """`listed` are the ids of lines, or of what holds them. The lines that it does not reach come last."""
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(filter(None, listed)))}

    def rank(line: Element) -> int:
        names = map(id_of, [line, *line.iterancestors(), *line.iterchildren("{*}String")])
        return next((ranks[name] for name in names if name in ranks), len(ranks))

    return sorted(lines, key=rank) if ranks else list(lines)


def authorship(note: str) -> Callable[[Element, PageLine, bool], PageLine]:
    """Gives a line its author: by the file's note, or if there is none, by whether it has a recogniser's marks."""
    checksums = noted_checksums(note)

    def with_author(element: Element, line: PageLine, recognised: bool) -> PageLine:
        by_model = recognised if checksums is None else checksum(id_of(element), line.text) in checksums
        return line._replace(author="model" if by_model else "person")

    return with_author


class Names:
    """Hands out the ids of a new file. A page's own are kept, as far as XML allows them."""

    def __init__(self, page: Page) -> None:
        self._own = {each.name for each in page.regions} | {each.name for each in page.lines}
        self._taken: set[str] = set()

    def __call__(self, new: str, own: str = "") -> str:
        name = re.sub(r"[^\w.-]", "_", own if re.match(r"[^\W\d]|$", own) else f"_{own}") or new
        while name in self._taken or (name != own and name in self._own):
            name += "_"
        self._taken.add(name)
        return name


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def spelling(text: str, words: Sequence[Word]) -> Sequence[Word]:
    """The words, if they spell the line. Files also hold whole lines as one word, and words left from older text."""
    return tuple(words) if [word.text for word in words] == text.split() else ()


def words_of(line: PageLine) -> Sequence[Word]:
    if line.words or line.word_boxes is None:
        return line.words
    boxes = zip(line.text.split(" "), line.word_boxes.tolist(), strict=True)
    return [Word(text, None, tuple(box)) for text, box in boxes]


def _numbers(text: str | None) -> Points:
    """Those in an attribute. Empty if any of them is absurd, or not a number."""
    try:
        values = np.array(re.findall(r"[^\s,()]+", text or ""), np.float64)
    except ValueError:
        return np.empty(0)
    return values if (np.abs(values) < LARGEST_COORDINATE).all() else np.empty(0)


def points(text: str | None) -> Points:
    values = _numbers(text)
    return values.reshape(-1, 2) if len(values) % 2 == 0 else NO_POINTS


def points_text(shape: Points, separator: str) -> str:
    return " ".join(f"{x}{separator}{y}" for x, y in whole_pixels(shape).tolist())


def attributes(element: Element, *names: str) -> list[float]:
    """All of these as numbers, or none."""
    values = _numbers(" ".join(element.get(name, "") for name in names))
    return [float(value) for value in values] if len(values) == len(names) else []


def inherited(element: Element, name: str) -> float:
    """The nearest value other than 0, on the element or around it."""
    stating = (each for each in (element, *element.iterancestors()) if name in each.attrib)
    return next((value for each in stating for value in attributes(each, name) if value), 0)


def turn_as(name: str, region: Region) -> dict[str, str]:
    return {name: f"{region.lines[0].turn:g}"} if region.lines and region.lines[0].turn else {}


def page_size(element: Element, width: str, height: str) -> Size | None:
    size = attributes(element, width, height)
    return (size[0], size[1]) if size and min(size) > 0 else None


def confidence_in(element: Element, name: str) -> float | None:
    return next((value for value in attributes(element, name) if 0 <= value <= 1), None)


def confidence_as(name: str, confidence: float | None) -> dict[str, str]:
    return {} if confidence is None else {name: f"{confidence:.3f}"}


def tag_of(element: Element) -> str:
    return str(etree.QName(element).localname)


def new_root(namespace: str, tag: str) -> Element:
    return etree.Element(f"{{{namespace}}}{tag}", nsmap={None: namespace})


def locate_schema(root: Element, format: XmlFormat) -> None:
    """eScriptorium refuses a file that does not say where its schema is."""
    if format.schema and _SCHEMA_LOCATION not in root.attrib and (namespace := etree.QName(root).namespace):
        root.set(_SCHEMA_LOCATION, f"{namespace} {format.schema(namespace)}")


def child_at(parent: Element, tag: str, after: Sequence[str] = ()) -> Element:
    """The child with this tag. If there is none, it is put where the schema wants it: `after` those tags."""
    if (found := parent.find(f"{{*}}{tag}")) is None:
        before = (each for name in after for each in parent.iterfind(f"{{*}}{name}"))
        parent.insert(max(map(parent.index, before), default=-1) + 1, found := child(parent, tag))
    return found


def child(parent: Element, tag: str, **values: object) -> Element:
    """A new last child, in its parent's namespace."""
    namespace = parent.tag[: parent.tag.find("}") + 1]
    return etree.SubElement(parent, namespace + tag, {name: str(value) for name, value in values.items()})


def serialised(root: Element) -> bytes:
    return bytes(etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True))
