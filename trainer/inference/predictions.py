"""What `predict` yields, and writing it out as files or as a picture."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import synthgen
from synthgen import UserError
from synthgen.documents import OUTPUT_FORMATS, Document, Word, encode
from trainer.core.preprocessing import Pixels
from trainer.core.transcript import Transcript


class Source(NamedTuple):
    """The document that a reading belongs in."""

    document: Document
    line: tuple[int, int] | None = None
    """Its page's index, and its own index in that page's lines."""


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
        return json.dumps(
            {"name": self.name, **({"error": self.error} if self.error else found)}, ensure_ascii=False
        )


def fill_in(readings: Iterable[Reading], out: str | Path, format: str | None = None) -> Iterator[Reading]:
    """Pass the readings on, while writing an XML file for each input below a new folder.

    `format` is "page" or "alto". Without one, XML files keep theirs, and pictures get PAGE.
    """
    if format not in (None, *OUTPUT_FORMATS):
        raise UserError(f"There is no format {format!r}. Choose from {', '.join(OUTPUT_FORMATS)}.")
    synthgen.refuse_occupied(out := Path(out))
    for _, lines in itertools.groupby(
        readings, lambda reading: id(reading.source and reading.source.document)
    ):
        source, changed, name = None, {}, ""
        for reading in lines:
            name = reading.name.rpartition("#")[0] or reading.name
            if (source := reading.source) and source.line and not reading.error:
                page, number = source.line
                changed[page, number] = reading.transcript.onto(source.document.pages[page].lines[number])
            elif not source and not reading.error:
                reading.error = f"{reading.name} has no XML to fill in. Use --format text or jsonl for it."
            yield reading
        for file, content in encode(source.document.with_lines(changed), format) if source else ():
            if (out / file).exists():
                yield Reading(
                    str(file),
                    error=f"Two inputs would both be {file}, so {name} is left out. Rename it, or read it alone.",
                )
                continue
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            with synthgen.atomic_path(out / file) as temporary:
                temporary.write_bytes(content)


def draw_readings(readings: Iterable[Reading], out: str | Path) -> None:
    """Write a picture of the lines, each above what was read in it."""
    entries = [(each.picture, [each.text]) for each in readings if each.picture is not None]
    synthgen.save_picture(synthgen.contact_sheet(entries), Path(out))
