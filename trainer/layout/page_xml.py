"""PAGE XML, from 2010 to 2019."""

import re
from collections.abc import Mapping

from trainer.layout.document import (
    UNTYPED,
    Document,
    Element,
    Holder,
    Page,
    Points,
    TextLine,
    attributes,
    new_child,
    page_size,
    points,
)
from trainer.transcript import Transcript

_STRUCTURE = re.compile(r"structure\s*\{[^{}]*?\btype:([^;{}]*)")
_TAG_ON_OLD_TEXT = re.compile(r"\s*\S+ \{[^{}]*offset:[^{}]*\}")  # Transkribus counts characters in `custom`


def read_page_xml(root: Element, _name: str) -> Document:
    pages = [
        Page(page.get("imageFilename", ""), page_size(page, "imageWidth", "imageHeight"), _lines(page))
        for page in root.iterfind("{*}Page")
    ]
    return Document("page", root, pages, _fill)


def _lines(page: Element) -> list[TextLine]:
    references = sorted(page.iterfind("{*}ReadingOrder//{*}RegionRefIndexed"), key=_index_path)
    order = {reference.get("regionRef"): rank for rank, reference in enumerate(references)}
    lines = sorted(
        page.iter("{*}TextLine"), key=lambda line: order.get(line.getparent().get("id"), len(order))
    )
    listed = {reference.get("regionRef"): reference for reference in references}
    return [
        TextLine(
            line.get("id", ""),
            _text(line),
            _points(line, "Coords"),
            _points(line, "Baseline"),
            line,
            _holders(line, listed),
        )
        for line in lines
    ]


def _holders(line: Element, listed: Mapping[str, Element]) -> list[Holder]:
    """Regions nest in the reading order's groups, if those have a type, and in each other."""
    regions = [line.getparent(), *line.getparent().iterancestors("{*}TextRegion")]
    reference = listed.get(regions[-1].get("id"))
    groups = [] if reference is None else filter(_type, reference.iterancestors("{*}OrderedGroupIndexed"))
    return [(each, _type(each) or each.get("type", UNTYPED)) for each in reversed([*regions, *groups])]


def _type(element: Element) -> str:
    match = _STRUCTURE.search(element.get("custom", ""))
    return match[1].strip() if match else ""


def _index_path(element: Element) -> list[list[float]]:
    return [attributes(each, "index") for each in reversed([element, *element.iterancestors()])]


def _text(element: Element) -> str:
    """The preferred reading has the lowest index. Words count only where the line has no text of its own."""
    readings = sorted(element.iterfind("{*}TextEquiv"), key=lambda reading: attributes(reading, "index"))
    own = str(readings[0].findtext("{*}Unicode", "")) if readings else ""
    return own if own.strip() else " ".join(map(_text, element.iterfind("{*}Word")))


def _points(line: Element, tag: str) -> Points:
    shape = line.find(f"{{*}}{tag}")
    if shape is None:
        return points(None)
    as_in_2010 = " ".join(f"{point.get('x')},{point.get('y')}" for point in shape.iterfind("{*}Point"))
    return points(shape.get("points", as_in_2010))


def _fill(line: Element, transcript: Transcript) -> None:
    for word in line.findall("{*}Word"):
        line.remove(word)
    if "custom" in line.attrib:
        line.set("custom", _TAG_ON_OLD_TEXT.sub("", line.get("custom")))
    _set_text(line, transcript.text, conf=f"{transcript.confidence:.3f}")
    region = line.getparent()
    if region.find("{*}TextEquiv") is not None:
        _set_text(region, "\n".join(map(_text, region.iterfind("{*}TextLine"))))


def _set_text(element: Element, text: str, **values: str) -> None:
    for old in element.findall("{*}TextEquiv"):
        element.remove(old)
    # The schema puts the text after these, and before any style or labels.
    before = element.iterchildren("{*}Coords", "{*}Baseline", "{*}TextLine", "{*}TextRegion")
    position = max(map(element.index, before), default=-1) + 1
    new_child(new_child(element, "TextEquiv", position, **values), "Unicode", 0).text = text
