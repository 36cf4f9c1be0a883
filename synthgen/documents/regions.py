"""What is on a page: regions of lines, in reading order. Points are (x, y) in pixels."""

import re
from collections.abc import Iterator, Sequence
from html import escape, unescape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[Any]
TOP = -1
"""The `parent` of a region that lies in no other."""
REGION_TYPES = dict.fromkeys(("paragraph", "sender", "recipient", "date", "subject", "opening"), "")
REGION_TYPES |= {
    "postscript": "",
    "page": "",
    "number": "page",
    "section": "page",
    "annotation": "section",
    "body": "",
}
"""Those that synthgen draws, each with the type that it always lies in, if there is one."""


class PageLine(NamedTuple):
    text: str
    polygon: Points
    baseline: Points
    word_boxes: Points | None = None
    character_boxes: Points | None = None


class Region(NamedTuple):
    """In a page's list, a region is followed by those inside it."""

    type: str
    parent: int
    """An index in that list, or `TOP`."""
    polygon: Points
    lines: Sequence[PageLine] = ()


def lines_of(regions: Sequence[Region]) -> list[PageLine]:
    """In reading order."""
    return [line for region in regions for line in region.lines]


def walk(regions: Sequence[Region]) -> Iterator[tuple[int, bool]]:
    """Each region's index as it opens (True), and again as it closes."""
    inside: list[int] = []
    for index, region in enumerate(regions):
        while inside and inside[-1] != region.parent:
            yield inside.pop(), False
        inside.append(index)
        yield index, True
    yield from ((index, False) for index in reversed(inside))


def tagged_text(regions: Sequence[Region]) -> str:
    """Like `<opening>Dear Ann,</opening><body>one line\\nanother</body>`, with `&`, `<` and `>` escaped."""
    parts = []
    for index, opens in walk(regions):
        kind, _, _, lines = regions[index]
        text = "\n".join(escape(line.text, quote=False) for line in lines)
        parts.append(f"<{kind}>{text}" if opens else f"</{kind}>")
    return "".join(parts)


def untagged(text: str) -> str:
    """The lines of a tagged text, joined by spaces."""
    return unescape(" ".join(re.sub("<[^>]*>", " ", text).split()))


def outlined(regions: Sequence[Region]) -> list[Region]:
    """The same, each with the convex hull of all that it holds as its polygon."""
    import cv2  # reading shards does not have to wait for it

    held = [[line.polygon for line in region.lines if len(line.polygon)] for region in regions]
    hulls: list[Points] = [np.zeros((0, 2), np.int32)] * len(regions)
    for index, region in reversed(list(enumerate(regions))):
        if held[index]:
            hulls[index] = cv2.convexHull(np.concatenate(held[index]).astype(np.int32))[:, 0]
            if region.parent != TOP:
                held[region.parent].append(hulls[index])
    return [region._replace(polygon=hull) for region, hull in zip(regions, hulls, strict=True)]
