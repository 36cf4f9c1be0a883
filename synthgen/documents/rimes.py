"""The XML of RIMES 2011: many pages in one file, with a box for each line."""

import html

from synthgen.documents import xml
from synthgen.documents.geometry import rectangle
from synthgen.documents.record import NO_POINTS, PageLine
from synthgen.documents.xml import Element


def _read(root: Element, name: str) -> list[xml.ParsedPage]:
    with_author = xml.authorship(root.get("Note", ""))

    def marked(line: Element) -> xml.Marked:
        return line, with_author(line, _line(line), False), [(line.getparent(), "paragraph")]

    return [
        xml.parsed_page(name, page.get("FileName", ""), None, map(marked, page.iter("{*}Line")))
        for page in root.iter("{*}SinglePage")
    ]


def _line(line: Element) -> PageLine:
    box = xml.attributes(line, "Left", "Top", "Right", "Bottom")
    text = html.unescape(line.get("Value", "")).removesuffix("\\n")
    return PageLine(text, rectangle(*box) if box else NO_POINTS)


def _fill(element: Element, line: PageLine) -> None:
    element.set("Value", line.text)
    paragraph = element.getparent()
    paragraph.set("Value", "\\n".join(each.get("Value", "") for each in paragraph.iter("{*}Line")))


def _sign(root: Element, _model: str, note: str) -> None:
    root.set("Note", note)


RIMES = xml.XmlFormat(lambda root: next(root.iter("{*}SinglePage"), None) is not None, _read, _fill, _sign)
