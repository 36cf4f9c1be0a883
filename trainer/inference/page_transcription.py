"""Reading a picture of a page: with a page model, or with a line model and the lines that are found on it."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from synthgen.documents import PageLine, Points, Region, moved, outlined, without_empty
from trainer.core.alphabet import Alphabet, Kind
from trainer.core.cutting import Crop, Scan, within
from trainer.core.page_measures import inverse
from trainer.core.page_preprocessing import prepare
from trainer.core.preprocessing import Pixels, dark_on_light
from trainer.core.transcript import PageTranscript, Transcript
from trainer.decoding.alignment import transcript_of
from trainer.inference.tags import Tag, regions_from
from trainer.models.page_network import Trace


def read_by_lines(
    grey: Pixels, found: Sequence[Region], transcribe: Callable[[Iterable[Pixels]], list[Transcript]]
) -> PageTranscript:
    """A line in which nothing is read was no writing."""
    scan = Scan(grey)
    cut = [
        (owner, line, crop)
        for owner, region in enumerate(found)
        for line in region.lines
        if (crop := scan.cut(line))
    ]
    lines: list[list[PageLine]] = [[] for _ in found]
    for (owner, line, crop), transcript in zip(cut, transcribe(crop.pixels for *_, crop in cut), strict=True):
        lines[owner] += [crop.placed(transcript).onto(line)] * bool(transcript.text)
    return PageTranscript(
        without_empty([region._replace(lines=own) for region, own in zip(found, lines, strict=True)])
    )


def read_whole(
    grey: Pixels, trace: Callable[[Pixels], list[Trace]], alphabet: Alphabet, height: int
) -> PageTranscript:
    parts: list[Tag | PageLine] = []
    if prepared := prepare(dark_on_light(grey), height):
        to_page = inverse(prepared.from_page)
        for each in trace(prepared.ink):
            if (kind := alphabet.kinds[each.classes[0]]) != Kind.CHARACTER:
                parts.append(
                    Tag(alphabet.region_of(each.classes[0]), kind == Kind.OPENING, float(each.probs[0]))
                )
            elif alphabet.decode(each.classes):
                parts.append(within(_line(each, prepared.ink, to_page, alphabet, height), grey))
    return PageTranscript(outlined(regions_from(parts, dict(alphabet.regions))), bool(alphabet.regions))


def _line(trace: Trace, ink: Pixels, to_page: Points, alphabet: Alphabet, height: int) -> PageLine:
    """Its outline is a band of the usual height along the characters."""
    xs = np.maximum.accumulate(trace.places[:, 0].clip(0, ink.shape[1] - 1))
    left, right = max(int(xs[0] - 0.3 * height), 0), min(int(xs[-1] + 0.4 * height), ink.shape[1])
    columns = np.arange(left, right)
    middle = cv2.blur(np.interp(columns, xs, trace.places[:, 1])[None], (4 * height + 1, 1))[0]
    rows = (middle + np.arange(height // 2)[:, None] - height // 4).astype(int).clip(0, len(ink) - 1)
    places = (xs - left).astype(int)
    transcript = transcript_of(
        trace.classes, trace.probs, places, ink[rows, columns], (height, right - left), alphabet
    )
    corners = np.linspace(0, len(columns) - 1, len(columns) // (2 * height) + 2).astype(int)
    course = np.column_stack([columns, middle])[corners]
    polygon = np.vstack([course - [0, height / 2], course[::-1] + np.array([0, height / 2])])
    slope = (middle[-1] - middle[0]) / len(middle)
    from_strip = np.array([[1, slope], [0, 1], [left, middle[0] - height / 2]]) @ to_page[:2]
    from_strip[2] += to_page[2]
    line = PageLine("", moved(polygon, to_page), moved(course + np.array([0, 0.15 * height]), to_page))
    return Crop(ink, from_strip).placed(transcript).onto(line)
