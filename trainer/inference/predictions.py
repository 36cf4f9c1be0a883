"""What `predict` yields, and writing it out as files or as a picture."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import synthgen
from synthgen import UserError
from synthgen.documents import OUTPUT_FORMATS, Document, PageLine, Word, encode
from trainer.core.notices import log
from trainer.core.preprocessing import Pixels
from trainer.core.transcript import Transcript

ROW_FORMATS = "text", "jsonl"


class Source(NamedTuple):
    """The document that a reading belongs in."""

    document: Document
    line: tuple[int, int] | None = None
    """Its page's index, and its own index in that page's lines."""
    instead_of: Document | None = None
    """The file whose lines a page model has not used."""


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
        return json.dumps(
            {"name": self.name, **({"error": self.error} if self.error else found)}, ensure_ascii=False
        )

    def as_row(self, format: str) -> str | None:
        """In one of `ROW_FORMATS`. Plain text has no row for an error."""
        return self.as_json() if format == "jsonl" else None if self.error else f"{self.name}\t{self.text}"


def fill_in(
    readings: Iterable[Reading], out: str | Path, format: str | None = None, *, replace_text: bool = False
) -> Iterator[Reading]:
    """Pass the readings on, while writing an XML file for each input below a new folder.

    `format` is "page" or "alto". Without one, XML files keep theirs, and pictures get PAGE. Text that a person
    wrote stays, unless `replace_text` is given.
    """
    writer = XmlWriter(Path(out), format, replace_text)
    synthgen.refuse_occupied(Path(out))
    for _, group in itertools.groupby(readings, lambda reading: reading.input):
        writer.write(own := list(group))
        yield from own
    writer.announce()


class XmlWriter:
    def __init__(self, out: Path, format: str | None, replace_text: bool) -> None:
        if format not in (None, *OUTPUT_FORMATS):
            raise UserError(f"There is no format {format!r}. Choose from {', '.join(OUTPUT_FORMATS)}.")
        self._out, self._format, self._replace_text = out, format, replace_text
        self._written: set[int] = set()  # by inode, as two names can be one file
        self._kept = 0

    def write(self, readings: list[Reading]) -> list[str]:
        """Write the readings of one input, and return the names of the files. Failures are added to `readings`."""
        for reading in readings:
            if not reading.source and not reading.error:
                reading.error = f"{reading.name} has no XML to fill in. Use --format text or jsonl for it."
        name, files = readings[0].name.rpartition("#")[0] or readings[0].name, []
        for file, content in (
            each for document in self._filled(readings) for each in encode(document, self._format)
        ):
            if (path := self._out / file).exists() and path.stat().st_ino in self._written:
                error = (
                    f"Two inputs would both be {file}, so {name} is left out. Rename it, or read it alone."
                )
                readings.append(Reading(str(file), error=error))
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with synthgen.atomic_path(path) as temporary:
                temporary.write_bytes(content)
            files.append(str(file))
            self.protect(files[-1:])
        return files

    def protect(self, files: Iterable[str]) -> None:
        """No later input will replace these."""
        self._written.update(path.stat().st_ino for file in files if (path := self._out / file).exists())

    def announce(self) -> None:
        if self._kept:
            log.info(f"Kept the text that people wrote in {self._kept:,} lines. --replace-text replaces it.")

    def _filled(self, readings: Sequence[Reading]) -> Iterator[Document]:
        sources = [(each, each.source) for each in readings if each.source]
        old = sources[0][1].instead_of if sources else None
        if old and (kept := sum(self._keeps(line) for page in old.pages for line in page.lines)):
            self._kept += kept
            yield old
            return
        for _, group in itertools.groupby(sources, lambda pair: id(pair[1].document)):
            changed = {}
            for reading, (document, place, _) in group:
                if place and not reading.error:
                    if self._keeps(line := document.pages[place[0]].lines[place[1]]):
                        self._kept += 1
                    else:
                        changed[place] = reading.transcript.onto(line)
            yield document.with_lines(changed)

    def _keeps(self, line: PageLine) -> bool:
        return line.author == "person" and bool(line.text.strip()) and not self._replace_text


def draw_readings(readings: Iterable[Reading], out: str | Path) -> None:
    """Write a picture of the lines, each above what was read in it."""
    entries = [(each.picture, [each.text]) for each in readings if each.picture is not None]
    synthgen.save_picture(synthgen.contact_sheet(entries), Path(out))
