"""What PAGE, ALTO and RIMES have in common."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from synthgen import TOP, PageLine, Region, UserError, atomic_path, outlined
from trainer.transcript import Transcript

LARGEST_XML, LARGEST_COORDINATE = 64 << 20, 1e6
Element = Any
Points = NDArray[np.float64]
"""Rows of (x, y)."""
Holder = tuple[Element, str]
"""A region's element and its type."""
UNTYPED = "text"


@dataclass(frozen=True)
class TextLine:
    name: str
    text: str
    polygon: Points
    baseline: Points
    """Empty if there is none."""
    element: Element
    holders: Sequence[Holder] = ()
    """The regions that it lies in, the outermost first."""


@dataclass(frozen=True)
class Page:
    image: str
    size: tuple[float, float] | None
    """Width and height in the units of the points. None if those are simply the picture's pixels."""
    lines: Sequence[TextLine]
    """In reading order."""

    def regions(self) -> list[Region]:
        """With the same lines in the same order. A region that another interrupts counts as two."""
        found: list[tuple[str, int, list[PageLine]]] = []
        inside: list[tuple[Element, int]] = []
        for line in self.lines:
            holders = line.holders or [(None, UNTYPED)]
            shared = 0
            while shared < min(len(inside), len(holders)) and inside[shared][0] is holders[shared][0]:
                shared += 1
            del inside[shared - (shared == len(holders) < len(inside)) :]
            for element, kind in holders[len(inside) :]:
                found.append((re.sub(r"[\s;{}]+", "_", kind.strip()), inside[-1][1] if inside else TOP, []))
                inside.append((element, len(found) - 1))
            found[-1][2].append(PageLine(line.text, line.polygon, line.baseline))
        return outlined([Region(kind, parent, np.empty(0), lines) for kind, parent, lines in found])


@dataclass(frozen=True)
class Document:
    format: str
    root: Element
    pages: Sequence[Page]
    fill: Callable[[Element, Transcript], None]
    """Replaces the text of a line's element."""

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as temporary:
            temporary.write_bytes(
                etree.tostring(self.root.getroottree(), encoding="UTF-8", xml_declaration=True)
            )


def parse_xml(path: Path, name: str) -> Element:
    """Nothing is fetched and no entity is expanded. libxml2 refuses nesting beyond 256 levels."""
    if path.stat().st_size > LARGEST_XML:
        raise UserError(f"{name} is larger than {LARGEST_XML >> 20} MB. Give one file for each page.")
    try:
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise UserError(f"{name}:{error.lineno} is damaged ({error.msg}). Export it again.") from None
    declarations = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or next(
        root.iter(etree.Entity), None
    ) is not None:
        raise UserError(f"{name} has XML entities of its own, which are never expanded. Take them out.")
    return root


def numbers(text: str | None) -> NDArray[np.float64]:
    """Those in an attribute. Empty if any of them is absurd, or not a number."""
    try:
        values = np.array(re.findall(r"[^\s,()]+", text or ""), np.float64)
    except ValueError:
        return np.empty(0)
    return values if (np.abs(values) < LARGEST_COORDINATE).all() else np.empty(0)


def points(text: str | None) -> Points:
    values = numbers(text)
    return values.reshape(-1, 2) if len(values) % 2 == 0 else np.empty((0, 2))


def attributes(element: Element, *names: str) -> list[float]:
    """All of these as numbers, or none."""
    values = numbers(" ".join(element.get(name, "") for name in names))
    return [float(value) for value in values] if len(values) == len(names) else []


def page_size(element: Element, width: str, height: str) -> tuple[float, float] | None:
    size = attributes(element, width, height)
    return (size[0], size[1]) if size and min(size) > 0 else None


def rectangle(left: float, top: float, right: float, bottom: float) -> Points:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def moved(shape: Points, affine: Points) -> Points:
    """`affine` is a map from (x, y, 1)."""
    return np.asarray(shape @ affine[:2] + affine[2])


def new_child(parent: Element, tag: str, position: int, **values: object) -> Element:
    """An element in its parent's namespace."""
    child = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag))
    child.attrib.update({name: str(value) for name, value in values.items()})
    parent.insert(position, child)
    return child
