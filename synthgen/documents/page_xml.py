"""PAGE XML. Versions from 2010 to 2019 are read and filled in, and new files are 2019."""

import math
import re
from collections.abc import Iterator, Mapping

from synthgen.documents import xml
from synthgen.documents.geometry import baseline_of, bounds
from synthgen.documents.machine_text import noted_checksums, without_note
from synthgen.documents.record import NO_POINTS, TOP, UNTYPED, Page, PageLine, Points, Word
from synthgen.documents.regions import line_name
from synthgen.documents.xml import Element, child

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_NO_DATE = "1970-01-01T00:00:00Z"  # the schema wants one, and the same page must give the same bytes
# Other programs prefer `type` to `custom`, so it is given only where the schema has the very same word.
_TYPES = {"paragraph", "heading", "caption", "header", "footer", "page-number", "marginalia", "footnote"}
_ACCEPTED = "DONE", "FINAL", "GT"  # as the status of a page in Transkribus
_POSITION = re.compile(r"readingOrder\s*\{[^{}]*?\bindex:\s*(\d+)")
_STRUCTURE = re.compile(r"structure\s*\{[^{}]*?\btype:([^;{}]*)")
_PARENT = re.compile(r"\bparent\s*\{\s*id:([^;{}]+);\s*type:([^;{}]+)")
_TAG_ON_OLD_TEXT = re.compile(r"\s*\S+ \{[^{}]*offset:[^{}]*\}")  # Transkribus counts characters in `custom`


def _read(root: Element, name: str) -> list[xml.ParsedPage]:
    return [_page(root, page, name) for page in root.iterfind("{*}Page")]


def _page(root: Element, page: Element, name: str) -> xml.ParsedPage:
    references = [each for order in page.iterfind("{*}ReadingOrder") for each in _references(order)]
    listed = {reference.get("regionRef"): reference for reference in references}
    lines = xml.in_reading_order(_lines_in(page), listed)
    image, size = page.get("imageFilename", ""), xml.page_size(page, "imageWidth", "imageHeight")
    parents: dict[str, Element] = {}
    holders = (_parents(line, parents) + _holders(line, listed) for line in lines)
    marked = zip(lines, _with_authors(root, lines), holders, strict=True)
    return xml.parsed_page(name, image, size, marked)


def outlines(root: Element) -> Iterator[tuple[str, str, Points]]:
    """The id, type and outline of each region, also of those that hold no line."""
    for region in root.iter("{*}TextRegion"):
        yield xml.id_of(region), _type(region) or region.get("type", ""), _points(region, "Coords")


def _references(group: Element) -> Iterator[Element]:
    for member in sorted(group.iterchildren("{*}*"), key=lambda member: xml.attributes(member, "index")):
        if "regionRef" in member.attrib:
            yield member
        yield from _references(member)


def _lines_in(element: Element) -> Iterator[Element]:
    if xml.tag_of(element) == "TextLine":
        yield element
        return
    holders = [
        each for each in element.iterchildren("{*}*") if next(each.iter("{*}TextLine"), None) is not None
    ]
    for holder in sorted(holders, key=_position):
        yield from _lines_in(holder)


def _position(element: Element) -> list[float]:
    """Among its siblings, as far as it states one. The cells of a table go by rows."""
    role = element.find("{*}Roles/{*}TableCellRole")
    cell = (
        xml.attributes(element, "row", "col")
        if role is None
        else xml.attributes(role, "rowIndex", "columnIndex")
    )
    stated = _POSITION.search(element.get("custom", ""))
    return cell or xml.attributes(element, "index") or [int(stated[1]) if stated else math.inf]


def _with_authors(root: Element, lines: list[Element]) -> Iterator[PageLine]:
    """LAREX gives a person's text the index 0. eScriptorium keeps the confidence of a line that was corrected."""
    note = root.findtext("{*}Metadata/{*}Comments", "")
    with_author, ours = xml.authorship(note), noted_checksums(note) is not None
    accepted = any(
        each.get("status") in _ACCEPTED for each in root.iterfind("{*}Metadata/{*}TranskribusMetadata")
    )
    from_editor = root.findtext("{*}Metadata/{*}Creator", "").strip().lower() == "escriptorium"
    readings = [_reading(line) for line in lines]
    indices = [None if reading is None else reading.get("index") for reading in readings]
    has_truth = "0" in indices
    for element, index in zip(lines, indices, strict=True):
        line = _line(element)
        confidences = [line.confidence, *(word.confidence for word in line.words)]
        recognised = any(each is not None and each < 1 for each in confidences)
        if accepted or (
            index == "0" and (ours or not recognised or len(element.findall("{*}TextEquiv")) > 1)
        ):
            yield line._replace(author="person")
        elif has_truth and index not in (None, "0"):
            yield line._replace(author="model")
        else:
            yield with_author(element, line, recognised and not from_editor)


def _line(line: Element) -> PageLine:
    text, confidence = _text(line)
    words = [
        Word(*_text(word), bounds(outline))
        for word in line.iterfind("{*}Word")
        if len(outline := _points(word, "Coords"))
    ]
    record = PageLine(text, _points(line, "Coords"), _points(line, "Baseline"), name=line.get("id", ""))
    turn = xml.inherited(line, "orientation") + xml.inherited(line, "readingOrientation")
    return record._replace(words=xml.spelling(text, words), confidence=confidence, turn=turn)


def _parents(line: Element, known: dict[str, Element]) -> list[xml.Holder]:
    """Those that the line's region names. They have no elements in the file, so each gets one in `known`."""
    return [
        (known.setdefault(name, line.makeelement("Parent", id=name)), kind)
        for name, kind in _PARENT.findall(line.getparent().get("custom", ""))
    ]


def _holders(line: Element, listed: Mapping[str, Element]) -> list[xml.Holder]:
    """Regions nest in the reading order's groups, if those have a type, and in each other."""
    regions = [line.getparent(), *line.getparent().iterancestors("{*}TextRegion")]
    reference = listed.get(regions[-1].get("id"))
    groups = [] if reference is None else filter(_type, reference.iterancestors("{*}OrderedGroupIndexed"))
    return [(each, _type(each) or each.get("type", UNTYPED)) for each in reversed([*regions, *groups])]


def _type(element: Element) -> str:
    match = _STRUCTURE.search(element.get("custom", ""))
    return match[1].strip() if match else ""


def _reading(element: Element) -> Element | None:
    """The preferred one has the lowest index."""
    readings = element.iterfind("{*}TextEquiv")
    return min(readings, key=lambda reading: xml.attributes(reading, "index") or [0.5], default=None)


def _text(element: Element) -> tuple[str, float | None]:
    """Words count only where the line has no text of its own."""
    if (reading := _reading(element)) is not None and (own := reading.findtext("{*}Unicode", "")).strip():
        return own, xml.confidence_in(reading, "conf")
    return " ".join(_text(word)[0] for word in element.iterfind("{*}Word")), None


def _points(element: Element, tag: str) -> Points:
    if (shape := element.find(f"{{*}}{tag}")) is None:
        return NO_POINTS
    as_in_2010 = " ".join(f"{point.get('x')},{point.get('y')}" for point in shape.iterfind("{*}Point"))
    return xml.points(shape.get("points", as_in_2010))


def _fill(element: Element, line: PageLine) -> None:
    for word in element.findall("{*}Word"):
        element.remove(word)
    if "custom" in element.attrib:
        element.set("custom", _TAG_ON_OLD_TEXT.sub("", element.get("custom")))
    _add_baseline(element, line)
    _replace_text(element, line.text, line.confidence)
    region = element.getparent()
    if region.find("{*}TextEquiv") is not None:
        _replace_text(region, "\n".join(_text(each)[0] for each in region.iterfind("{*}TextLine")))


def _add_baseline(element: Element, line: PageLine) -> None:
    as_in_2010 = element.find("{*}Coords/{*}Point") is not None  # which has no baselines
    if element.find("{*}Baseline") is None and not as_in_2010 and len(baseline := baseline_of(line)) > 1:
        after = ("AlternativeImage", "Coords")
        xml.child_at(element, "Baseline", after).set("points", xml.points_text(baseline, ","))


def _sign(root: Element, model: str, note: str) -> None:
    metadata, order = xml.child_at(root, "Metadata"), ("Creator", "Created", "LastChange", "Comments")
    creator, created, changed, comments = (
        xml.child_at(metadata, tag, order[:n]) for n, tag in enumerate(order)
    )
    earlier = (
        f"Earlier creator: {creator.text}" if creator.text and not creator.text.startswith("synthgen") else ""
    )
    comments.text = "\n".join(filter(None, [without_note(comments.text or ""), earlier, note]))
    creator.text, changed.text = f"synthgen trainer, model {model}", xml.now()
    if created.text in (None, _NO_DATE):
        created.text = changed.text
    for transkribus in metadata.iterfind("{*}TranskribusMetadata"):
        transkribus.set("status", "IN_PROGRESS")


def _replace_text(element: Element, text: str, confidence: float | None = None) -> None:
    for old in element.findall("{*}TextEquiv"):
        element.remove(old)
    # The schema puts the text after these, and before any style or labels.
    before = element.iterchildren("{*}Coords", "{*}Baseline", "{*}TextLine", "{*}TextRegion")
    element.insert(max(map(element.index, before), default=-1) + 1, _add_text(element, text, confidence))


def _add_text(element: Element, text: str, confidence: float | None = None) -> Element:
    reading = child(element, "TextEquiv", **xml.confidence_as("conf", confidence))
    child(reading, "Unicode").text = text
    return reading


def _create(page: Page, width: int, height: int) -> Element:
    """A region names its parents in `custom`. Few programs take nested regions, and kraken skips nested groups."""
    root, regions = xml.new_root(_NAMESPACE, "PcGts"), page.regions
    metadata = child(root, "Metadata")
    for tag, text in {"Creator": "synthgen", "Created": _NO_DATE, "LastChange": _NO_DATE}.items():
        child(metadata, tag).text = text
    sheet = child(root, "Page", imageFilename=page.image, imageWidth=width, imageHeight=height)
    names = xml.Names(page)
    order = child(child(sheet, "ReadingOrder"), "OrderedGroup", id=names("order")) if regions else sheet
    around, parents = {TOP: ""}, {region.parent for region in regions}
    tables, holders = _tables(page), dict[int, Element]()
    for index, region in enumerate(regions):
        if index in tables:
            holders[index] = child(
                sheet, "TableRegion", id=names(f"r{index + 1}", region.name), **tables[index]
            )
            child(holders[index], "Coords", points=xml.points_text(region.polygon, ","))
            around[index] = around[region.parent]
            continue
        if index in parents:
            name = names(f"g{index + 1}", "" if region.lines else region.name)
            around[index] = f"{around[region.parent]} parent {{id:{name}; type:{region.type};}}"
            if not region.lines:
                continue
        name = names(f"r{index + 1}", region.name)
        child(order, "RegionRefIndexed", index=len(order), regionRef=name)
        custom = f"structure {{type:{region.type};}}{around.get(index, around[region.parent])}"
        element = child(
            holders.get(region.parent, sheet),
            "TextRegion",
            id=name,
            custom=custom,
            **xml.turn_as("orientation", region),
        )
        if region.type in _TYPES:
            element.set("type", region.type)
        child(element, "Coords", points=xml.points_text(region.polygon, ","))
        if region.cell:
            spans = dict(zip(("rowIndex", "columnIndex", "rowSpan", "colSpan"), region.cell, strict=True))
            child(
                child(element, "Roles"), "TableCellRole", **spans, header=str(region.type == "head").lower()
            )
        for number, line in enumerate(region.lines):
            _write_line(
                child(element, "TextLine", id=names(line_name(index, number), line.name)), line, names
            )
        _add_text(element, "\n".join(line.text for line in region.lines))
    return root


def _tables(page: Page) -> dict[int, dict[str, int]]:
    """The size of each region that holds cells."""
    tables: dict[int, dict[str, int]] = {}
    for region in page.regions:
        if cell := region.cell:
            size = tables.setdefault(region.parent, {"rows": 0, "columns": 0})
            size["rows"] = max(size["rows"], cell.row + cell.rows)
            size["columns"] = max(size["columns"], cell.column + cell.columns)
    return tables


def _write_line(element: Element, line: PageLine, names: xml.Names) -> None:
    if line.production:
        element.set("production", "printed" if line.production == "print" else "handwritten-cursive")
    child(element, "Coords", points=xml.points_text(line.polygon, ","))
    _add_baseline(element, line)
    # As in a file that is filled in, a model's text is given by the line alone.
    words = () if line.author == "model" else xml.words_of(line)
    for number, (text, confidence, (left, top, right, bottom)) in enumerate(words, 1):
        word = child(element, "Word", id=names(f"{element.get('id')}w{number}"))
        child(word, "Coords", points=f"{left},{top} {right},{top} {right},{bottom} {left},{bottom}")
        _add_text(word, text, confidence)
    _add_text(element, line.text, line.confidence)


PAGE = xml.XmlFormat(
    lambda root: xml.tag_of(root) == "PcGts", _read, _fill, _sign, _create, "{}/pagecontent.xsd".format
)
