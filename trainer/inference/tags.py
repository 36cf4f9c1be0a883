"""From the tags that a model wrote, sound or not, to regions."""

from collections.abc import Iterable
from typing import NamedTuple

from synthgen.documents import TOP, UNTYPED, PageLine, Region


class Tag(NamedTuple):
    type: str
    opens: bool
    prob: float


def regions_from(parts: Iterable[Tag | PageLine], parents: dict[str, str]) -> list[Region]:
    """Close what is left open, drop closing tags that match nothing, and add missing parents.

    A region's confidence is the mean probability of its two tags, an added one counting as 0.
    """
    regions, confidences, inside = list[Region](), list[float](), list[int]()
    lines: list[list[PageLine]] = []
    holders = set(parents.values())

    def open_region(kind: str, prob: float, depth: int = 0) -> None:
        parent, around = parents.get(kind, ""), [regions[index].type for index in inside]
        if parent in around:
            del inside[len(around) - around[::-1].index(parent) :]
        elif parent and depth < len(parents):
            open_region(parent, 0, depth + 1)
        while inside and (
            regions[inside[-1]].type not in holders or (not parent and kind in around and kind in holders)
        ):
            inside.pop()
        lines.append([])
        regions.append(Region(kind, inside[-1] if inside else TOP, lines=lines[-1]))
        confidences.append(prob / 2)
        inside.append(len(regions) - 1)

    for part in parts:
        if isinstance(part, PageLine):
            # A region's own lines come before the regions inside it, so later ones need one to themselves.
            if not inside or inside[-1] != len(regions) - 1:
                open_region(UNTYPED, 0)
            lines[-1].append(part)
        elif part.opens:
            open_region(part.type, part.prob)
        elif depths := [depth for depth, index in enumerate(inside) if regions[index].type == part.type]:
            confidences[inside[depths[-1]]] += part.prob / 2
            del inside[depths[-1] :]
    return [region._replace(confidence=own) for region, own in zip(regions, confidences, strict=True)]
