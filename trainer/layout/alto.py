"""ALTO, versions 2 to 4."""

from collections.abc import Mapping

from synthgen import UserError
from trainer.layout.document import (
    UNTYPED,
    Document,
    Element,
    Page,
    TextLine,
    attributes,
    new_child,
    page_size,
    points,
    rectangle,
)
from trainer.transcript import Transcript


def read_alto(root: Element, name: str) -> Document:
    image = root.findtext("{*}Description/{*}sourceImageInformation/{*}fileName", "").strip()
    unit = root.findtext("{*}Description/{*}MeasurementUnit", "pixel").strip()
    tags = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/{*}*")}
    pages = [
        Page(
            image,
            page_size(page, "WIDTH", "HEIGHT"),
            [_line(line, tags) for line in page.iter("{*}TextLine")],
        )
        for page in root.iterfind("{*}Layout/{*}Page")
    ]
    if len(pages) > 1:
        raise UserError(
            f"{name} has several pages but can name only one picture. Give one file for each page."
        )
    if unit != "pixel" and not all(page.size for page in pages):
        raise UserError(f"{name} measures in {unit} but gives no page size. Export it in pixels.")
    return Document("alto", root, pages, _fill)


def _type(block: Element, tags: Mapping[str, str]) -> str:
    labels = [*(tags.get(name) for name in block.get("TAGREFS", "").split()), block.get("TYPE")]
    return next(filter(None, labels), UNTYPED if block.tag.endswith("TextBlock") else "")


def _line(line: Element, tags: Mapping[str, str]) -> TextLine:
    outline = line.find("{*}Shape/{*}Polygon")
    polygon = points(None if outline is None else outline.get("POINTS"))
    if len(polygon) < 3 and (box := attributes(line, "HPOS", "VPOS", "WIDTH", "HEIGHT")):
        polygon = rectangle(box[0], box[1], box[0] + box[2], box[1] + box[3])
    text = " ".join(word.get("CONTENT", "") for word in line.iterfind("{*}String"))
    # ABBYY writes the soft hyphen's code, where the page shows a hyphen.
    text += "".join(mark.get("CONTENT", "-") for mark in line.iterfind("{*}HYP")).replace("\xad", "-")
    blocks = reversed(list(line.iterancestors("{*}TextBlock", "{*}ComposedBlock")))
    holders = [(block, kind) for block in blocks if (kind := _type(block, tags))]
    # Before 4.2, BASELINE is a single height, which gives no points.
    return TextLine(line.get("ID", ""), text, polygon, points(line.get("BASELINE")), line, holders)


def _fill(line: Element, transcript: Transcript) -> None:
    for old in list(line.iterchildren("{*}String", "{*}SP", "{*}HYP")):
        line.remove(old)
    for number, (text, confidence, (left, top, right, bottom)) in enumerate(transcript.words):
        if number:
            new_child(line, "SP", len(line))
        box = {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}
        new_child(line, "String", len(line), CONTENT=text, WC=f"{confidence:.3f}", **box)
    if not transcript.words:  # the schema wants at least one
        box = {name: line.get(name, 0) for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT")}
        new_child(line, "String", len(line), CONTENT="", **box)
