"""PAGE XML. Versions from 2010 to 2019 are read and filled in, and new files are 2019."""

import re
from collections.abc import Mapping

from synthgen.documents import xml
from synthgen.documents.geometry import bounds
from synthgen.documents.record import NO_POINTS, TOP, UNTYPED, Page, PageLine, Points, Word
from synthgen.documents.regions import line_name
from synthgen.documents.xml import Element, child

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_NO_DATE = "1970-01-01T00:00:00Z"  # the schema wants one, and the same page must give the same bytes
_TYPES = {"number": "page-number", "annotation": "marginalia", "body": "paragraph", "paragraph": "paragraph"}
_STRUCTURE = re.compile(r"structure\s*\{[^{}]*?\btype:([^;{}]*)")
_TAG_ON_OLD_TEXT = re.compile(r"\s*\S+ \{[^{}]*offset:[^{}]*\}")  # Transkribus counts characters in `custom`


def _read(root: Element, name: str) -> list[xml.ParsedPage]:
    return [_page(page, name) for page in root.iterfind("{*}Page")]


def _page(page: Element, name: str) -> xml.ParsedPage:
    references = sorted(page.iterfind("{*}ReadingOrder//{*}RegionRefIndexed"), key=_index_path)
    order = {reference.get("regionRef"): rank for rank, reference in enumerate(references)}
    lines = sorted(
        page.iter("{*}TextLine"), key=lambda line: order.get(line.getparent().get("id"), len(order))
    )
    listed = {reference.get("regionRef"): reference for reference in references}
    image, size = page.get("imageFilename", ""), xml.page_size(page, "imageWidth", "imageHeight")
    return xml.parsed_page(name, image, size, ((line, _line(line), _holders(line, listed)) for line in lines))


def _line(line: Element) -> PageLine:
    text, confidence = _text(line)
    words = [
        Word(*_text(word), bounds(outline))
        for word in line.iterfind("{*}Word")
        if len(outline := _points(word, "Coords"))
    ]
    record = PageLine(text, _points(line, "Coords"), _points(line, "Baseline"), name=line.get("id", ""))
    return record._replace(words=xml.spelling(text, words), confidence=confidence)


def _holders(line: Element, listed: Mapping[str, Element]) -> list[xml.Holder]:
    """Regions nest in the reading order's groups, if those have a type, and in each other."""
    regions = [line.getparent(), *line.getparent().iterancestors("{*}TextRegion")]
    reference = listed.get(regions[-1].get("id"))
    groups = [] if reference is None else filter(_type, reference.iterancestors("{*}OrderedGroupIndexed"))
    return [(each, _type(each) or each.get("type", UNTYPED)) for each in reversed([*regions, *groups])]


def _type(element: Element) -> str:
    match = _STRUCTURE.search(element.get("custom", ""))
    return match[1].strip() if match else ""


def _index_path(element: Element) -> list[list[float]]:
    return [xml.attributes(each, "index") for each in reversed([element, *element.iterancestors()])]


def _text(element: Element) -> tuple[str, float | None]:
    """The preferred reading has the lowest index. Words count only where the line has no text of its own."""
    readings = sorted(element.iterfind("{*}TextEquiv"), key=lambda reading: xml.attributes(reading, "index"))
    if readings and (own := readings[0].findtext("{*}Unicode", "")).strip():
        return own, xml.confidence_in(readings[0], "conf")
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
    _replace_text(element, line.text, line.confidence)
    region = element.getparent()
    if region.find("{*}TextEquiv") is not None:
        _replace_text(region, "\n".join(_text(each)[0] for each in region.iterfind("{*}TextLine")))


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
    """Regions that only hold others become groups in the reading order: few programs take nested regions."""
    root, regions = xml.new_root(_NAMESPACE, "PcGts"), page.regions
    metadata = child(root, "Metadata")
    for tag, text in {"Creator": "synthgen", "Created": _NO_DATE, "LastChange": _NO_DATE}.items():
        child(metadata, tag).text = text
    sheet = child(root, "Page", imageFilename=page.image, imageWidth=width, imageHeight=height)
    groups = {TOP: child(child(sheet, "ReadingOrder"), "OrderedGroup", id="order")} if regions else {}
    parents = {region.parent for region in regions}
    for index, region in enumerate(regions):
        name, group = f"r{index + 1}", groups[region.parent]
        custom = f"structure {{type:{region.type};}}"
        if index in parents:
            group = groups[index] = child(
                group, "OrderedGroupIndexed", id=f"g{index + 1}", index=len(group), custom=custom
            )
            if not region.lines:
                continue
        child(group, "RegionRefIndexed", index=len(group), regionRef=name)
        element = child(sheet, "TextRegion", id=name, type=_TYPES.get(region.type, "other"), custom=custom)
        child(element, "Coords", points=xml.points_text(region.polygon, ","))
        for number, line in enumerate(region.lines):
            _write_line(child(element, "TextLine", id=line_name(index, number)), line)
        _add_text(element, "\n".join(line.text for line in region.lines))
    return root


def _write_line(element: Element, line: PageLine) -> None:
    child(element, "Coords", points=xml.points_text(line.polygon, ","))
    if len(line.baseline) > 1:
        child(element, "Baseline", points=xml.points_text(line.baseline, ","))
    # As in a file that is filled in, a model's text is given by the line alone.
    words = () if line.author == "model" else xml.words_of(line)
    for number, (text, confidence, (left, top, right, bottom)) in enumerate(words, 1):
        word = child(element, "Word", id=f"{element.get('id')}w{number}")
        child(word, "Coords", points=f"{left},{top} {right},{top} {right},{bottom} {left},{bottom}")
        _add_text(word, text, confidence)
    _add_text(element, line.text, line.confidence)


PAGE = xml.XmlFormat(lambda root: xml.tag_of(root) == "PcGts", _read, _fill, _create)
