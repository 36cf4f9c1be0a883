"""The XML of RIMES 2011: many pages in one file, with a box for each line."""

import html

from trainer.layout.document import Document, Element, Page, TextLine, attributes, points, rectangle
from trainer.transcript import Transcript


def read_rimes(root: Element, _name: str) -> Document:
    pages = [
        Page(page.get("FileName", ""), None, [_line(line) for line in page.iter("{*}Line")])
        for page in root.iter("{*}SinglePage")
    ]
    return Document("rimes", root, pages, _fill)


def _line(line: Element) -> TextLine:
    box = attributes(line, "Left", "Top", "Right", "Bottom")
    text = html.unescape(line.get("Value", "")).removesuffix("\\n")
    return TextLine(
        "",
        text,
        rectangle(*box) if box else points(None),
        points(None),
        line,
        [(line.getparent(), "paragraph")],
    )


def _fill(line: Element, transcript: Transcript) -> None:
    line.set("Value", transcript.text)
    paragraph = line.getparent()
    paragraph.set("Value", "\\n".join(each.get("Value", "") for each in paragraph.iter("{*}Line")))
