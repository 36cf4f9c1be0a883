"""The page record, which every reader gives and every writer takes: document > page > region > line > word.

It is plain data. Whatever a file does not say keeps its default.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[Any]
"""Rows of (x, y)."""
Box = tuple[int, int, int, int]
"""Left, top, right and bottom; the last two exclusive."""
Size = tuple[float, float]
NO_POINTS: Points = np.empty((0, 2))
TOP = -1
"""The `parent` of a region that lies in no other."""
UNTYPED = "text"


class Word(NamedTuple):
    text: str
    confidence: float | None
    box: Box


class PageLine(NamedTuple):
    text: str
    polygon: Points = NO_POINTS
    baseline: Points = NO_POINTS
    word_boxes: Points | None = None
    character_boxes: Points | None = None
    """These two are exact: the generator gives them, and shards store them."""
    words: Sequence[Word] = ()
    """In reading order, as a file or a model gives them."""
    confidence: float | None = None
    author: Literal["person", "model"] | None = None
    """Where the text came from. A model's text that a person has corrected or accepted is the person's."""
    production: Literal["handwriting", "print"] | None = None
    name: str = ""
    place: str = ""
    """The file, and the row in it, that a user would have to mend."""
    turn: float = 0
    """The degrees by which its file says that it must be turned clockwise to be level."""

    @property
    def is_transcribed(self) -> bool:
        """Whether it has a person's text."""
        return self.author == "person" and bool(self.text.strip())


class Cell(NamedTuple):
    row: int
    column: int
    rows: int = 1
    columns: int = 1


class Region(NamedTuple):
    """In a page's list, a region is followed by those inside it."""

    type: str
    parent: int
    """An index in that list, or `TOP`."""
    polygon: Points = NO_POINTS
    lines: Sequence[PageLine] = ()
    confidence: float | None = None
    cell: Cell | None = None
    """Its place in the table that is its parent."""
    answers: Sequence[int] = ()
    """For a caption on a form, the indices of the regions that answer it."""
    name: str = ""


class Page(NamedTuple):
    image: str
    """Its picture, as the file names it."""
    size: Size | None = None
    """Width and height in the units of the points. None if those are simply the picture's pixels."""
    regions: Sequence[Region] = ()
    """In reading order."""
    picture: Path | None = None
    """Where the picture was found."""
    is_line: bool = False
    """Whether the whole picture is one line, which then needs no outline."""
    cut_from: str = ""
    """For such a line, the page that it was on."""
    writer: str = ""
    split: str = ""
    fault: str = ""
    """Why it cannot be used."""
    number: int | None = None
    """Its place, from 1, in a picture of several pages."""
    pixels: Size | None = None
    """The width and height of its picture, once that has been opened."""

    @classmethod
    def of_line(cls, image: str, line: PageLine, **facts: Any) -> "Page":
        return cls(image, regions=[Region(UNTYPED, TOP, line.polygon, [line])], is_line=True, **facts)

    @property
    def lines(self) -> list[PageLine]:
        return [line for region in self.regions for line in region.lines]

    def in_pixels(self) -> "Page":
        """Other programs take the points of a file for pixels, whatever size it states."""
        if not self.size or self.pixels in (None, self.size):
            return self
        scale = np.array(self.pixels) / self.size

        def scaled(line: PageLine) -> PageLine:
            boxes = ((np.tile(scale, 2) * word.box).round().astype(int).tolist() for word in line.words)
            words = [word._replace(box=tuple(box)) for word, box in zip(line.words, boxes, strict=True)]
            return line._replace(polygon=line.polygon * scale, baseline=line.baseline * scale, words=words)

        regions = [
            each._replace(polygon=each.polygon * scale, lines=list(map(scaled, each.lines)))
            for each in self.regions
        ]
        return self._replace(size=self.pixels, regions=regions)


class Document(NamedTuple):
    name: str
    """Its file's path below `folder`."""
    pages: Sequence[Page] = ()
    format: str = ""
    original: bytes = b""
    """The file as it was read, so that filling it in keeps what the record has no place for."""
    folder: Path = Path()
    """The folder or zip file that it was found in, as the user knows it."""
    fault: str = ""
    """Why it could not be read."""
    model: str = ""
    """The name of the model that has read it."""

    def with_lines(self, changed: Mapping[tuple[int, int], PageLine]) -> "Document":
        """A copy with other lines, each given by its page's index and its own index in that page's `lines`."""
        pages = []
        for index, page in enumerate(self.pages):
            lines = (changed.get((index, number), line) for number, line in enumerate(page.lines))
            regions = [each._replace(lines=[next(lines) for _ in each.lines]) for each in page.regions]
            pages.append(page._replace(regions=regions))
        return self._replace(pages=pages)
