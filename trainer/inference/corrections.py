"""Text that people have written or accepted, and finding the lines that it belongs to.

A line is known by its scan and its place there, so files may be renamed, and another model may read them.
"""

import functools
import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen import UserError, files_below
from synthgen.core.pictures import count_pages
from synthgen.documents import Page, PageLine, bounds, find_ground_truth, is_archive, portable_scan, unpacked
from synthgen.documents.tables import NotATable
from trainer.core.alphabet import clean_text
from trainer.core.notices import log, some_of
from trainer.core.registration import register
from trainer.data.lines import stable_hash
from trainer.data.sources.documents import scan_identity
from trainer.inference.inputs import Paths, listed
from trainer.inference.predictions import Reading

_FRAGMENT = re.compile(r"#xywh=percent:((?:-?\d+(?:\.\d+)?,){3}\d+(?:\.\d+)?)$")
_SAME_HEIGHT, _SAME_WIDTH = 0.6, 0.9  # shares of the two boxes' extent. Less width may be a word less.
_ALIKE = 0.95


class Place(NamedTuple):
    scan: str
    """A hash of the page's picture."""
    box: tuple[float, ...] = (0, 0, 100, 100)
    """Left, top, width and height, in percent of the page."""

    @classmethod
    def of(cls, page: Page, line: PageLine) -> "Place | None":
        if not page.picture:
            return None
        scan = _identity(page.picture, page.number, page.picture.stat().st_mtime_ns)
        if page.is_line or not page.size or not len(line.polygon):
            return cls(scan)
        left, top, right, bottom = 100 * np.array(bounds(line.polygon)) / np.tile(page.size, 2)
        return cls(scan, tuple(np.round([left, top, right - left, bottom - top], 2).tolist()))

    @classmethod
    def of_reading(cls, reading: Reading) -> "Place | None":
        source = reading.source
        return cls.of(source.page, source.record) if source and source.record else None

    @property
    def fragment(self) -> str:
        """As W3C's media fragments name a part of a picture."""
        return "#xywh=percent:" + ",".join(f"{edge:.2f}" for edge in self.box)

    def overlap(self, other: "Place") -> float:
        """From 0, for different lines, to 1."""
        starts, sizes = np.reshape([self.box, other.box], (2, 2, 2)).transpose(1, 0, 2)
        ends = starts + sizes
        across, down = (ends.min(0) - starts.max(0)) / np.maximum(ends.max(0) - starts.min(0), 1e-9)
        return float(across * down) if across >= _SAME_WIDTH and down >= _SAME_HEIGHT else 0


@functools.lru_cache(64)
def _identity(picture: Path, number: int | None, _changed: int) -> str:
    """A page of a PDF has the same identity as the scan that is written beside its XML."""
    portable = portable_scan(picture, number if number and count_pages(picture, picture.name) > 1 else None)
    return hashlib.sha1(portable[1]).hexdigest() if portable else scan_identity(picture, None)


class _Correction(NamedTuple):
    place: Place
    text: str
    origin: str
    is_suggestion: bool
    """Whether nobody has checked it yet."""


class Corrections:
    """From files that a review page has saved, and from PAGE or ALTO files. Of two for one line, the later counts."""

    def __init__(self, paths: Paths) -> None:
        self._by_scan: dict[str, list[_Correction]] = defaultdict(list)
        for path in listed(paths):
            found = list(_read(path))
            if all(each.is_suggestion for each in found):
                raise UserError(
                    f"{path} {'holds no corrections' if path.exists() else 'does not exist'}. "
                    "Give a file that a review page has saved, or a folder that `trainer align` wrote."
                )
            for each in found:
                self._by_scan[each.place.scan].append(each)
        self.fingerprint = stable_hash(repr(dict(self._by_scan)))
        self._unused = {
            each: None for own in self._by_scan.values() for each in own if not each.is_suggestion
        }
        self._count = len(self._unused)

    def __bool__(self) -> bool:
        return bool(self._count)

    def text_at(self, place: Place, rivals: Iterable[Place | None] = (), suggested: bool = False) -> str:
        """`rivals` are the page's other lines. The boxes of sloping lines overlap, though less than with their own."""
        own = [each for each in self._by_scan.get(place.scan, []) if each.is_suggestion == suggested]
        overlaps = [place.overlap(each.place) for each in own]
        best = max(overlaps, default=0)
        same = [each for each, overlap in zip(own, overlaps, strict=True) if overlap > _ALIKE * best]
        if not same or (
            best < _ALIKE and any(rival and rival.overlap(same[-1].place) > best for rival in rivals)
        ):
            return ""
        for each in same:
            self._unused.pop(each, None)
        return same[-1].text

    def applied(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        for reading in readings:
            if self and reading.source and not reading.error and (place := Place.of_reading(reading)):
                page = reading.source.page
                if text := self.text_at(place, (Place.of(page, line) for line in page.lines)):
                    reading.correct(text)
            yield reading

    def report(self) -> None:
        if self._unused:
            log.warning(
                f"{len(self._unused):,} of {self._count:,} corrections belong to no line that was read "
                f"({some_of([each.origin for each in self._unused], 3)}). They are for other scans or other outlines."
            )


def _read(path: Path) -> Iterator[_Correction]:
    folder = unpacked(path) if is_archive(path) else path
    try:
        found = find_ground_truth(folder, files_below(folder), log.warning) if path.exists() else {}
    except NotATable:
        return
    for document in itertools.chain(*found.values()):
        if document.fault:
            log.warning(f"Passing over {document.name}, which is {document.fault}.")
        for page in document.pages:
            if page.fault:
                log.warning(
                    f"Passing over {page.lines[0].place if page.lines else document.name}: {page.fault}."
                )
            elif any(line.text.strip() for line in page.lines):
                # A page's size and outlines are then as they are when it is read.
                yield from _on_page(register(page).page if page.picture and not page.is_line else page)


def _on_page(page: Page) -> Iterator[_Correction]:
    for line in page.lines:
        saved = _FRAGMENT.search(line.name)
        place = (
            Place(page.cut_from, tuple(map(float, saved[1].split(",")))) if saved else Place.of(page, line)
        )
        if place and line.text.strip():
            yield _Correction(place, clean_text(line.text), line.place, line.author == "model")
