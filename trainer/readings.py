"""What `predict` yields, and writing it out as XML or as a picture."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import synthgen
from synthgen import UserError
from trainer.data.images import Pixels
from trainer.layout.document import Document, Element
from trainer.layout.files import new_document
from trainer.transcript import Transcript, Word


@dataclass(frozen=True)
class Source:
    """Where in an XML file a line is, or would be."""

    file: Path
    """Relative to the path that was given, or the file's name if that was the file itself."""
    document: Document
    element: Element | None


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
        words = [word._asdict() | {"confidence": round(word.confidence, 4)} for word in self.words]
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
    if format not in (None, *synthgen.XML_FORMATS):
        raise UserError(f"There is no format {format!r}. Choose from {', '.join(synthgen.XML_FORMATS)}.")
    synthgen.refuse_occupied(out := Path(out))
    for _, lines in itertools.groupby(
        readings, lambda reading: id(reading.source and reading.source.document)
    ):
        source, transcripts, name = None, {}, ""
        for reading in lines:
            name = reading.name.rpartition("#")[0] or reading.name
            if (source := reading.source) and source.element is not None and not reading.error:
                transcripts[source.element] = reading.transcript
            elif not source and not reading.error:
                reading.error = f"{reading.name} has no XML to fill in. Use --format text or jsonl for it."
            yield reading
        for file, document in _filled(source, transcripts, format) if source else ():
            if (out / file).exists():
                yield Reading(
                    str(file),
                    error=f"Two inputs would both be {file}, so {name} is left out. Rename it, or read it alone.",
                )
            else:
                document.write(out / file)


def _filled(
    source: Source, transcripts: dict[Element, Transcript], format: str | None
) -> Iterator[tuple[Path, Document]]:
    document = source.document
    if format in (None, document.format):
        for element, transcript in transcripts.items():
            document.fill(element, transcript)
        yield source.file, document
        return
    for page in document.pages:
        regions = page.regions()
        size = page.size or [
            max((int(each.polygon[:, axis].max(initial=0)) for each in regions), default=0) + 1
            for axis in (0, 1)
        ]
        converted = new_document(format, regions, page.image, size)
        for line, new in zip(page.lines, converted.pages[0].lines, strict=True):
            if line.element in transcripts:
                converted.fill(new.element, transcripts[line.element])
        named = source.file.with_stem(PurePath(page.image).stem or source.file.stem)
        yield named if len(document.pages) > 1 else source.file, converted


def draw_readings(readings: Iterable[Reading], out: str | Path) -> None:
    """Write a picture of the lines, each above what was read in it."""
    entries = [(each.picture, [each.text]) for each in readings if each.picture is not None]
    synthgen.save_picture(synthgen.contact_sheet(entries), Path(out))
