"""A page's regions as PAGE 2019 or ALTO 4.2."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from lxml import etree

from synthgen.documents.regions import TOP, PageLine, Points, Region

Element = Any
_PAGE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_ALTO = "http://www.loc.gov/standards/alto/ns-v4#"
_NO_DATE = "1970-01-01T00:00:00Z"  # the schema wants one, and the same page must give the same bytes
_PAGE_TYPES = {
    "number": "page-number",
    "annotation": "marginalia",
    "body": "paragraph",
    "paragraph": "paragraph",
}


def page_xml(regions: Sequence[Region], image: str, width: int, height: int) -> Element:
    """Regions that only hold others become groups in the reading order: few programs take nested regions."""
    root = etree.Element(f"{{{_PAGE}}}PcGts", nsmap={None: _PAGE})
    metadata = _child(root, "Metadata")
    for tag, text in {"Creator": "synthgen", "Created": _NO_DATE, "LastChange": _NO_DATE}.items():
        _child(metadata, tag).text = text
    page = _child(root, "Page", imageFilename=image, imageWidth=width, imageHeight=height)
    groups = {TOP: _child(_child(page, "ReadingOrder"), "OrderedGroup", id="order")} if regions else {}
    parents = {region.parent for region in regions}
    for index, region in enumerate(regions):
        name, group = f"r{index + 1}", groups[region.parent]
        custom = f"structure {{type:{region.type};}}"
        if index in parents:
            group = groups[index] = _child(
                group, "OrderedGroupIndexed", id=f"g{index + 1}", index=len(group), custom=custom
            )
            if not region.lines:
                continue
        _child(group, "RegionRefIndexed", index=len(group), regionRef=name)
        element = _child(
            page, "TextRegion", id=name, type=_PAGE_TYPES.get(region.type, "other"), custom=custom
        )
        _child(element, "Coords", points=_pairs(region.polygon, ","))
        for number, line in enumerate(region.lines, 1):
            _page_line(_child(element, "TextLine", id=f"{name}l{number}"), line)
        _page_text(element, "\n".join(line.text for line in region.lines))
    return root


def _page_line(element: Element, line: PageLine) -> None:
    _child(element, "Coords", points=_pairs(line.polygon, ","))
    if len(line.baseline) > 1:
        _child(element, "Baseline", points=_pairs(line.baseline, ","))
    for number, (text, (left, top, right, bottom)) in enumerate(_words(line), 1):
        word = _child(element, "Word", id=f"{element.get('id')}w{number}")
        _child(word, "Coords", points=f"{left},{top} {right},{top} {right},{bottom} {left},{bottom}")
        _page_text(word, text)
    _page_text(element, line.text)


def _page_text(element: Element, text: str) -> None:
    _child(_child(element, "TextEquiv"), "Unicode").text = text


def alto_xml(regions: Sequence[Region], image: str, width: int, height: int) -> Element:
    root = etree.Element(f"{{{_ALTO}}}alto", nsmap={None: _ALTO})
    description = _child(root, "Description")
    _child(description, "MeasurementUnit").text = "pixel"
    _child(_child(description, "sourceImageInformation"), "fileName").text = image
    tags = {kind: f"t{number}" for number, kind in enumerate(dict.fromkeys(each.type for each in regions), 1)}
    listing = _child(root, "Tags")
    for kind, name in tags.items():
        _child(listing, "OtherTag", ID=name, LABEL=kind, DESCRIPTION=f"block type {kind}")
    page = _child(_child(root, "Layout"), "Page", ID="page", PHYSICAL_IMG_NR=1, WIDTH=width, HEIGHT=height)
    blocks = {TOP: _child(page, "PrintSpace", **_box(0, 0, width, height))}
    parents = {region.parent for region in regions}
    for index, region in enumerate(regions):
        name, holder, tag = f"r{index + 1}", blocks[region.parent], tags[region.type]
        if index in parents:
            holder = blocks[index] = _shaped(
                holder, "ComposedBlock", region.polygon, ID=f"g{index + 1}", TAGREFS=tag
            )
            if not region.lines:
                continue
        block = _shaped(holder, "TextBlock", region.polygon, ID=name, TAGREFS=tag)
        for number, line in enumerate(region.lines, 1):
            _alto_line(_shaped(block, "TextLine", line.polygon, ID=f"{name}l{number}"), line)
    return root


def _alto_line(element: Element, line: PageLine) -> None:
    if len(line.baseline) > 1:
        element.set("BASELINE", _pairs(line.baseline, " "))
    for number, (text, box) in enumerate(_words(line) or [(line.text, _bounds(line.polygon))]):
        if number:
            _child(element, "SP")
        _child(element, "String", CONTENT=text, **_box(*box))


def _shaped(parent: Element, tag: str, polygon: Points, **values: object) -> Element:
    element = _child(parent, tag, **values, **_box(*_bounds(polygon)))
    _child(_child(element, "Shape"), "Polygon", POINTS=_pairs(polygon, " "))
    return element


def _words(line: PageLine) -> list[tuple[str, list[int]]]:
    return (
        []
        if line.word_boxes is None
        else list(zip(line.text.split(" "), line.word_boxes.tolist(), strict=True))
    )


def _whole(points: Points) -> Points:
    """PAGE takes only whole numbers from 0, and at least two points."""
    return np.maximum(np.round(points if len(points) > 1 else np.zeros((2, 2))), 0).astype(int)


def _pairs(points: Points, separator: str) -> str:
    return " ".join(f"{x}{separator}{y}" for x, y in _whole(points).tolist())


def _bounds(polygon: Points) -> list[int]:
    points = _whole(polygon)
    return [*points.min(0).tolist(), *points.max(0).tolist()]


def _box(left: int, top: int, right: int, bottom: int) -> dict[str, int]:
    return {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}


def _child(parent: Element, tag: str, **values: object) -> Element:
    namespace = parent.tag[: parent.tag.index("}") + 1]
    return etree.SubElement(parent, namespace + tag, {name: str(value) for name, value in values.items()})


XML_FORMATS = {"page": page_xml, "alto": alto_xml}
