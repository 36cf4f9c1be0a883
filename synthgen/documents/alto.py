"""ALTO. Versions 2 to 4 are read and filled in, and new files are 4.2."""

from collections.abc import Mapping

from synthgen.core.errors import UserError
from synthgen.documents import xml
from synthgen.documents.geometry import bounds, rectangle
from synthgen.documents.record import NO_POINTS, TOP, UNTYPED, Page, PageLine, Points, Word
from synthgen.documents.regions import line_name
from synthgen.documents.xml import Element, child

_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
_BOX = "HPOS", "VPOS", "WIDTH", "HEIGHT"


def _read(root: Element, name: str) -> list[xml.ParsedPage]:
    image = root.findtext("{*}Description/{*}sourceImageInformation/{*}fileName", "").strip()
    unit = root.findtext("{*}Description/{*}MeasurementUnit", "pixel").strip()
    tags = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/{*}*")}
    if not (pages := root.findall("{*}Layout/{*}Page")):
        return []
    if len(pages) > 1:
        raise UserError(
            f"{name} has several pages but can name only one picture. Give one file for each page."
        )
    if not (size := xml.page_size(pages[0], "WIDTH", "HEIGHT")) and unit != "pixel":
        raise UserError(f"{name} measures in {unit} but gives no page size. Export it in pixels.")
    return [xml.parsed_page(name, image, size, (_line(line, tags) for line in pages[0].iter("{*}TextLine")))]


def _type(block: Element, tags: Mapping[str, str]) -> str:
    labels = [*(tags.get(name) for name in block.get("TAGREFS", "").split()), block.get("TYPE")]
    return next(filter(None, labels), UNTYPED if block.tag.endswith("TextBlock") else "")


def _rectangle(element: Element) -> Points:
    box = xml.attributes(element, *_BOX)
    return rectangle(box[0], box[1], box[0] + box[2], box[1] + box[3]) if box else NO_POINTS


def _line(line: Element, tags: Mapping[str, str]) -> xml.Marked:
    outline, strings = line.find("{*}Shape/{*}Polygon"), line.findall("{*}String")
    polygon = xml.points(None if outline is None else outline.get("POINTS"))
    if len(polygon) < 3 and len(box := _rectangle(line)):
        polygon = box
    text = " ".join(word.get("CONTENT", "") for word in strings)
    # ABBYY writes the soft hyphen's code, where the page shows a hyphen.
    text += "".join(mark.get("CONTENT", "-") for mark in line.iterfind("{*}HYP")).replace("\xad", "-")
    words = [
        Word(word.get("CONTENT", ""), xml.confidence_in(word, "WC"), bounds(box))
        for word in strings
        if len(box := _rectangle(word))
    ]
    baseline = xml.points(line.get("BASELINE"))  # before 4.2 it is a single height, which gives no points
    record = PageLine(text, polygon, baseline, words=xml.spelling(text, words), name=line.get("ID", ""))
    blocks = reversed(list(line.iterancestors("{*}TextBlock", "{*}ComposedBlock")))
    return line, record, [(block, kind) for block in blocks if (kind := _type(block, tags))]


def _fill(element: Element, line: PageLine) -> None:
    for old in list(element.iterchildren("{*}String", "{*}SP", "{*}HYP")):
        element.remove(old)
    words = xml.words_of(line)
    for number, (text, confidence, box) in enumerate(words):
        if number:
            child(element, "SP")
        child(element, "String", CONTENT=text, **xml.confidence_as("WC", confidence), **_box(*box))
    if not words:  # the schema wants at least one
        child(element, "String", CONTENT=line.text, **{name: element.get(name, 0) for name in _BOX})


def _create(page: Page, width: int, height: int) -> Element:
    root, regions = xml.new_root(_NAMESPACE, "alto"), page.regions
    description = child(root, "Description")
    child(description, "MeasurementUnit").text = "pixel"
    child(child(description, "sourceImageInformation"), "fileName").text = page.image
    tags = {kind: f"t{number}" for number, kind in enumerate(dict.fromkeys(each.type for each in regions), 1)}
    listing = child(root, "Tags")
    for kind, name in tags.items():
        child(listing, "OtherTag", ID=name, LABEL=kind, DESCRIPTION=f"block type {kind}")
    sheet = child(child(root, "Layout"), "Page", ID="page", PHYSICAL_IMG_NR=1, WIDTH=width, HEIGHT=height)
    blocks = {TOP: child(sheet, "PrintSpace", **_box(0, 0, width, height))}
    parents = {region.parent for region in regions}
    for index, region in enumerate(regions):
        holder, tag = blocks[region.parent], tags[region.type]
        if index in parents:
            holder = blocks[index] = _shaped(
                holder, "ComposedBlock", region.polygon, ID=f"g{index + 1}", TAGREFS=tag
            )
            if not region.lines:
                continue
        block = _shaped(holder, "TextBlock", region.polygon, ID=f"r{index + 1}", TAGREFS=tag)
        for number, line in enumerate(region.lines):
            element = _shaped(block, "TextLine", line.polygon, ID=line_name(index, number))
            if len(line.baseline) > 1:
                element.set("BASELINE", xml.points_text(line.baseline, " "))
            _fill(element, line)
    return root


def _shaped(parent: Element, tag: str, polygon: Points, **values: object) -> Element:
    element = child(parent, tag, **values, **_box(*bounds(polygon)))
    child(child(element, "Shape"), "Polygon", POINTS=xml.points_text(polygon, " "))
    return element


def _box(left: int, top: int, right: int, bottom: int) -> dict[str, int]:
    return dict(zip(_BOX, (left, top, right - left, bottom - top), strict=True))


ALTO = xml.XmlFormat(lambda root: xml.tag_of(root) == "alto", _read, _fill, _create)
