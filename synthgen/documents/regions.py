"""Working with a page's list of regions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape, unescape
from itertools import pairwise

import numpy as np

from synthgen.documents.record import TOP, Page, PageLine, Points, Region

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
DOCUMENT_TYPES = dict.fromkeys(("heading", "caption", "answer", "signature", "tick", "cross", "unticked"), "")
DOCUMENT_TYPES |= {"table": "", "head": "table", "cell": "table", "number": ""}
DOCUMENT_TYPES |= dict.fromkeys(("column", "marginalia", "letterhead", "stamp", "insertion", "drawing"), "")
"""Those that the layouts of documents, and additions to a page, bring."""


def region_types(plain: bool) -> dict[str, str]:
    return REGION_TYPES if plain else REGION_TYPES | DOCUMENT_TYPES


def lines_of(regions: Sequence[Region]) -> list[PageLine]:
    """In reading order."""
    return [line for region in regions for line in region.lines]


def text_of(regions: Sequence[Region]) -> str:
    """A line break counts as a space."""
    return " ".join(line.text for line in lines_of(regions))


def plain_text(pages: Iterable[Page]) -> str:
    """A form feed parts pages, and an empty line parts regions, unless both are single lines, as cells are."""
    texts = []
    for page in pages:
        blocks = [
            own for region in page.regions if (own := [line.text for line in region.lines if line.text])
        ]
        gaps = ["\n" * (len(block) + len(following) > 2) for block, following in pairwise(blocks)] + [""]
        texts.append("".join("\n".join(block) + "\n" + gap for block, gap in zip(blocks, gaps, strict=False)))
    return "\f".join(texts)


def line_name(region: int, line: int) -> str:
    """What a new file calls a line, from its region's index and its own index in that region."""
    return f"r{region + 1}l{line + 1}"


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
        kind, lines = regions[index].type, regions[index].lines
        text = "\n".join(escape(line.text, quote=False) for line in lines)
        parts.append(f"<{kind}>{text}" if opens else f"</{kind}>")
    return "".join(parts)


def untagged(text: str) -> str:
    """The lines of a tagged text, joined by spaces."""
    return unescape(" ".join(re.sub("<[^>]*>", " ", text).split()))


def outlined(regions: Sequence[Region], keep: bool = False) -> list[Region]:
    """The same, each with the convex hull of all that it holds as its polygon. `keep` only widens polygons."""
    import cv2  # reading shards does not have to wait for it

    held = [[line.polygon for line in region.lines if len(line.polygon)] for region in regions]
    for shapes, region in zip(held, regions, strict=True):
        shapes += [region.polygon] * (keep and len(region.polygon) > 0)
    hulls: list[Points] = [np.zeros((0, 2), np.int32)] * len(regions)
    for index, region in reversed(list(enumerate(regions))):
        if held[index]:
            hulls[index] = cv2.convexHull(np.concatenate(held[index]).astype(np.int32))[:, 0]
            if region.parent != TOP:
                held[region.parent].append(hulls[index])
    return [region._replace(polygon=hull) for region, hull in zip(regions, hulls, strict=True)]


def without_empty(regions: Sequence[Region]) -> list[Region]:
    """Outlined, and less the regions that hold no line at any depth."""
    used, kept = {TOP}, list[Region]()
    for index, region in reversed(list(enumerate(regions))):
        if region.lines or index in used:
            used |= {index, region.parent}
    places = {index: place for place, index in enumerate(sorted(used), TOP)}
    for region in (regions[index] for index in places if index != TOP):
        answers = [places[answer] for answer in region.answers if answer in places]
        kept.append(region._replace(parent=places[region.parent], answers=tuple(answers)))
    return outlined(kept)
