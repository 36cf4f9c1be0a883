"""What `predict` yields, as data, as a row of text, and as a picture."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import synthgen
from synthgen.documents import Document, Page, PageLine, Word
from trainer.core.preprocessing import Pixels
from trainer.core.transcript import Transcript


class Source(NamedTuple):
    """The document that a reading belongs in."""

    document: Document
    line: tuple[int, int] | None = None
    """Its page's index, and its own index in that page's lines."""
    instead_of: Document | None = None
    """The file whose lines a page model has not used."""

    @property
    def page(self) -> Page:
        return self.document.pages[self.line[0] if self.line else 0]

    @property
    def record(self) -> PageLine | None:
        """The line as the document has it."""
        return self.page.lines[self.line[1]] if self.line else None


@dataclass
class Reading:
    """What a model reads in one line, or why it could not."""

    name: str
    text: str = ""
    confidence: float = 0.0
    words: Sequence[Word] = ()
    """With boxes in the picture's pixels, or on a page in the units of its XML."""
    error: str | None = None
    picture: Pixels | None = field(default=None, repr=False, compare=False)
    source: Source | None = field(default=None, repr=False, compare=False)
    regions: Sequence[tuple[str, int]] = ()
    """From a model that writes layout tags: the type and number of each region around the line, outermost first."""
    input: tuple[int, str] = field(default=(0, ""), repr=False, compare=False)
    """The number of the file that it came from, and a key that changes when the file does."""
    unreadable: bool = field(default=False, compare=False)
    """Whether the text seems to be nonsense, as in a script that the model lacks."""
    corrected: bool = field(default=False, compare=False)
    """Whether the text is a person's."""

    def correct(self, text: str) -> None:
        """The words keep their boxes if they are as many as before."""
        words = text.split() if len(text.split()) == len(self.words) else []
        self.words = tuple(Word(new, 1.0, old.box) for new, old in zip(words, self.words, strict=False))
        self.text, self.confidence, self.unreadable, self.corrected = text, 1.0, False, True

    def onto(self, line: PageLine) -> PageLine:
        """The line with this in place of its text."""
        line = self.transcript.onto(line)
        if not self.corrected:
            return line
        words = [word._replace(confidence=None) for word in line.words]
        return line._replace(author="person", confidence=None, words=words)

    @property
    def transcript(self) -> Transcript:
        return Transcript(self.text, self.confidence, tuple(self.words))

    def as_json(self) -> str:
        words = [word._asdict() | {"confidence": round(word.confidence or 0.0, 4)} for word in self.words]
        found = {"text": self.text, "confidence": round(self.confidence, 4), "words": words}
        found |= (
            {"regions": [{"type": kind, "number": number} for kind, number in self.regions]}
            if self.regions
            else {}
        )
        found |= {"unreadable": True} if self.unreadable else {}
        found |= {"corrected": True} if self.corrected else {}
        return json.dumps(
            {"name": self.name, **({"error": self.error} if self.error else found)}, ensure_ascii=False
        )

    def as_row(self, format: str) -> str | None:
        """In one of `ROW_FORMATS`. Plain text has no row for an error."""
        return self.as_json() if format == "jsonl" else None if self.error else f"{self.name}\t{self.text}"


def draw_readings(readings: Iterable[Reading], out: str | Path) -> None:
    """Write a picture of the lines, each above what was read in it."""
    entries = [(each.picture, [each.text]) for each in readings if each.picture is not None]
    synthgen.save_picture(synthgen.contact_sheet(entries), Path(out))
