"""ALTO. Versions 2 to 4 are read and filled in, and new files are 4.2."""

import re
from collections.abc import Iterator, Mapping

from synthgen.core.errors import UserError
from synthgen.documents import xml
from synthgen.documents.geometry import baseline_of, bounds, rectangle
from synthgen.documents.machine_text import noted_checksums
from synthgen.documents.record import NO_POINTS, TOP, UNTYPED, Page, PageLine, Points, Word
from synthgen.documents.regions import line_name
from synthgen.documents.xml import Element, child

_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
_BOX = "HPOS", "VPOS", "WIDTH", "HEIGHT"
_PARENT = "parent"
"""The type of a tag that stands for a region around a block. kraken does not look into a `ComposedBlock`."""
_STEP = "{*}Description/{*}OCRProcessing/{*}ocrProcessingStep"


def _read(root: Element, name: str) -> list[xml.ParsedPage]:
    image = root.findtext("{*}Description/{*}sourceImageInformation/{*}fileName", "").strip()
    unit = root.findtext("{*}Description/{*}MeasurementUnit", "pixel").strip()
    tags = {tag.get("ID"): tag for tag in root.iterfind("{*}Tags/{*}*")}
    pages, order, parsed = root.findall("{*}Layout/{*}Page"), list(_reading_order(root)), []
    for number, element in enumerate(pages, 1):
        if not (size := xml.page_size(element, "WIDTH", "HEIGHT")) and unit != "pixel":
            raise UserError(f"{name} measures in {unit} but gives no page size. Export it in pixels.")
        lines = xml.in_reading_order(element.iter("{*}TextLine"), order)
        marked = zip(lines, _with_authors(root, lines), (_holders(line, tags) for line in lines), strict=True)
        page, elements = xml.parsed_page(name, image, size, marked)
        parsed.append((page._replace(number=number if pages[1:] else None), elements))
    return parsed


def outlines(root: Element) -> Iterator[tuple[str, str, Points]]:
    """The id, type and outline of each block, also of those that hold no line."""
    labels = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/{*}*")}
    for block in root.iter("{*}TextBlock"):
        kinds = (labels.get(name, "") for name in block.get("TAGREFS", "").split())
        yield xml.id_of(block), next(filter(None, kinds), ""), _outline(block)


def _reading_order(root: Element) -> Iterator[str]:
    """Since 4.3 it is a list. Before that, each block names the next."""
    for reference in root.iterfind("{*}ReadingOrder//{*}ElementRef"):
        yield from reference.get("REF", "").split()
    following = {block.get("ID"): block.get("IDNEXT") for block in root.iterfind("{*}Layout//*[@IDNEXT]")}
    if following:
        later = set(following.values())
        blocks = (block.get("ID") for block in root.iter("{*}TextBlock", "{*}ComposedBlock"))
        for name in (name for name in blocks if name not in later):
            while name:
                yield name
                name = following.pop(name, None)


def _with_authors(root: Element, lines: list[Element]) -> Iterator[PageLine]:
    """eScriptorium keeps the confidence of a line that was corrected. It names no software and parts no words."""
    with_author = xml.authorship(" ".join(root.xpath("*[local-name()='Description']//text()")))
    from_recogniser = next(root.iter("{*}softwareName", "{*}SP"), None) is not None
    for element in lines:
        line, words = _line(element), element.findall("{*}String")
        status = next(filter(None, (each.get("CS") for each in (element, *element.iterancestors()))), "")
        if {status, *(word.get("CS") for word in words)} & {"true", "1"}:
            yield line._replace(author="person")
        else:
            doubted = any(xml.confidence_in(word, "WC") not in (None, 1) for word in words)
            yield with_author(element, line, doubted and from_recogniser)


def _holders(line: Element, tags: Mapping[str, Element]) -> list[xml.Holder]:
    holders = []
    for block in reversed(list(line.iterancestors("{*}TextBlock", "{*}ComposedBlock"))):
        own = [tags[name] for name in block.get("TAGREFS", "").split() if name in tags]
        holders += [(tag, tag.get("LABEL", UNTYPED)) for tag in own if tag.get("TYPE") == _PARENT]
        labels = [*(tag.get("LABEL") for tag in own if tag.get("TYPE") != _PARENT), block.get("TYPE")]
        if kind := next(filter(None, labels), UNTYPED if block.tag.endswith("TextBlock") else ""):
            holders.append((block, kind))
    return holders


def _rectangle(element: Element) -> Points:
    box = xml.attributes(element, *_BOX)
    return rectangle(box[0], box[1], box[0] + box[2], box[1] + box[3]) if box else NO_POINTS


def _outline(element: Element) -> Points:
    shape = element.find("{*}Shape/{*}Polygon")
    polygon = xml.points(None if shape is None else shape.get("POINTS"))
    return box if len(polygon) < 3 and len(box := _rectangle(element)) else polygon


def _line(line: Element) -> PageLine:
    polygon, strings = _outline(line), line.findall("{*}String")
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
    return record._replace(turn=xml.inherited(line, "ROTATION"))


def _fill(element: Element, line: PageLine) -> None:
    for old in list(element.iterchildren("{*}String", "{*}SP", "{*}HYP")):
        element.remove(old)
    if line.author == "model" and any("CS" in each.attrib for each in (element, *element.iterancestors())):
        element.set("CS", "false")
    if "BASELINE" not in element.attrib and _takes_points(element) and len(baseline := baseline_of(line)) > 1:
        element.set("BASELINE", xml.points_text(baseline, " "))
    words = xml.words_of(line)
    for number, (text, confidence, box) in enumerate(words):
        if number:
            child(element, "SP")
        child(element, "String", CONTENT=text, **xml.confidence_as("WC", confidence), **_box(*box))
    if not words:  # the schema wants at least one
        child(element, "String", CONTENT=line.text, **{name: element.get(name, 0) for name in _BOX})


def _takes_points(element: Element) -> bool:
    """Before version 4.2 a baseline is a single height."""
    stated = " ".join(element.getroottree().getroot().attrib.values())
    return _NAMESPACE in element.tag and not re.search(r"alto-4-[01]\.xsd", stated)


def _sign(root: Element, model: str, note: str) -> None:
    """`OCRProcessing` is the one element for this that every version has."""
    description = xml.child_at(root, "Description")
    for step in root.findall(_STEP):
        if noted_checksums(step.findtext("{*}processingStepSettings", "")) is not None:
            description.remove(step.getparent())
    processing = child(description, "OCRProcessing", ID="machine_text")
    later = description.iterchildren("{*}Processing")
    description.insert(min(map(description.index, [processing, *later])), processing)
    step = child(processing, "ocrProcessingStep")
    child(step, "processingDateTime").text = xml.now()
    child(step, "processingStepSettings").text = note
    child(child(step, "processingSoftware"), "softwareName").text = f"synthgen trainer, model {model}"


def _create(page: Page, width: int, height: int) -> Element:
    root, regions, names = xml.new_root(_NAMESPACE, "alto"), page.regions, xml.Names(page)
    description = child(root, "Description")
    child(description, "MeasurementUnit").text = "pixel"
    child(child(description, "sourceImageInformation"), "fileName").text = page.image
    kinds = dict.fromkeys(each.type for each in regions)
    tags = {kind: names(f"t{number}") for number, kind in enumerate(kinds, 1)}
    listing = child(root, "Tags")
    for kind, name in tags.items():
        child(listing, "OtherTag", ID=name, LABEL=kind, DESCRIPTION=f"block type {kind}")
    sheet = child(
        child(root, "Layout"), "Page", ID=names("page"), PHYSICAL_IMG_NR=1, WIDTH=width, HEIGHT=height
    )
    space = child(sheet, "PrintSpace", **_box(0, 0, width, height))
    around, parents = {TOP: list[str]()}, {region.parent for region in regions}
    for index, region in enumerate(regions):
        if index in parents:
            name = names(f"g{index + 1}", "" if region.lines else region.name)
            child(listing, "StructureTag", ID=name, TYPE=_PARENT, LABEL=region.type)
            around[index] = [*around[region.parent], name]
            if not region.lines:
                continue
        references = " ".join([tags[region.type], *around.get(index, around[region.parent])])
        name, turn = names(f"r{index + 1}", region.name), xml.turn_as("ROTATION", region)
        block = _shaped(space, "TextBlock", region.polygon, ID=name, TAGREFS=references, **turn)
        for number, line in enumerate(region.lines):
            element = _shaped(block, "TextLine", line.polygon, ID=names(line_name(index, number), line.name))
            _fill(element, line)
    return root


def _schema(namespace: str) -> str:
    version = {"v2#": "v2/alto-2-1", "v3#": "v3/alto-3-1"}.get(namespace[-3:], "v4/alto-4-2")
    return f"http://www.loc.gov/standards/alto/{version}.xsd"


def _shaped(parent: Element, tag: str, polygon: Points, **values: object) -> Element:
    element = child(parent, tag, **values, **_box(*bounds(polygon)))
    child(child(element, "Shape"), "Polygon", POINTS=xml.points_text(polygon, " "))
    return element


def _box(left: int, top: int, right: int, bottom: int) -> dict[str, int]:
    return dict(zip(_BOX, (left, top, right - left, bottom - top), strict=True))


ALTO = xml.XmlFormat(lambda root: xml.tag_of(root) == "alto", _read, _fill, _sign, _create, _schema)
