"""Putting a trained model to work on files: pictures of lines, and pages whose lines are marked out in XML."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import synthgen
from synthgen import UserError, files_below
from trainer.data.images import Pixels, read_grey
from trainer.data.lines import each_line
from trainer.data.one_line import is_page
from trainer.data.pictures import Pictures, is_picture
from trainer.formats.archives import is_archive, unpacked
from trainer.formats.synthetic import ShardLines, holds_shards
from trainer.layout.cutting import Crop, Scan
from trainer.layout.document import Document, Element, Page
from trainer.layout.files import find_scan, is_xml, read_document
from trainer.recogniser import Recogniser, chunks
from trainer.run_folder import load
from trainer.transcript import Transcript, Word

_UNREADABLE = (".pdf", ".heic", ".heif", ".djvu")
Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Origin:
    """Where in an XML file a line is."""

    file: Path
    """Relative to the path that was given, or the file's name if that was the file itself."""
    document: Document
    element: Element
    crop: Crop | None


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
    origin: Origin | None = field(default=None, repr=False, compare=False)

    def as_json(self) -> str:
        words = [word._asdict() | {"confidence": round(word.confidence, 4)} for word in self.words]
        found = {"text": self.text, "confidence": round(self.confidence, 4), "words": words}
        return json.dumps(
            {"name": self.name, **({"error": self.error} if self.error else found)}, ensure_ascii=False
        )


def predict(
    model: str | Path | Recogniser,
    paths: Paths,
    *,
    limit: int | None = None,
    details: bool = True,
    decoder: str | None = None,
    lm: str | Path | None = None,
    device: str = "auto",
) -> Iterator[Reading]:
    """Read pictures of lines and PAGE or ALTO files, given singly or in folders, zip files or shards.

    Without `details`, confidences and words are left out, which is a little quicker.

    >>> for line in trainer.predict("pretrained", "line.png"):
    ...     print(line.text)
    """
    recogniser = model if isinstance(model, Recogniser) else load(model, device, lm)
    decoder = recogniser.choose_decoder(decoder)
    for chunk in chunks(itertools.islice(_unread(paths), limit)):
        readable = [(reading, reading.picture) for reading in chunk if reading.picture is not None]
        pictures = [picture for _, picture in readable]
        if details:
            transcripts = recogniser.transcribe(pictures, decoder)
        else:
            transcripts = [Transcript(text, 0.0) for text in recogniser.read(pictures, decoder)]
        for (reading, _), transcript in zip(readable, transcripts, strict=True):
            reading.text, reading.confidence, reading.words = transcript
            if reading.origin and (crop := reading.origin.crop):
                reading.words = [word._replace(box=crop.on_page(word.box)) for word in reading.words]
        yield from chunk


def fill_in(readings: Iterable[Reading], out: str | Path) -> Iterator[Reading]:
    """Pass the readings on, while writing their XML files with the text filled in below a new folder."""
    out = Path(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} holds something already. Give --out a new or empty folder.")
    for _, lines in itertools.groupby(
        readings, lambda reading: id(reading.origin and reading.origin.document)
    ):
        origin = None
        for reading in lines:
            if (origin := reading.origin) and not reading.error:
                origin.document.fill(
                    origin.element, Transcript(reading.text, reading.confidence, tuple(reading.words))
                )
            elif not reading.error:
                reading.error = f"{reading.name} has no XML to fill in. Use --format text or jsonl for it."
            yield reading
        if origin and (out / origin.file).exists():
            yield Reading(
                str(origin.file), error=f"Two inputs are named {origin.file}. Give their common folder."
            )
        elif origin:
            origin.document.write(out / origin.file)


def draw_readings(readings: Iterable[Reading], out: str | Path) -> None:
    """Write a picture of the lines, each above what was read in it."""
    entries = [(each.picture, [each.text]) for each in readings if each.picture is not None]
    synthgen.save_picture(synthgen.contact_sheet(entries), Path(out))


def _unread(paths: Paths) -> Iterator[Reading]:
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        try:
            if holds_shards(path):
                yield from (_line(line.image, line.name) for line in each_line(ShardLines(path)))
            elif is_archive(path) or path.is_dir():
                yield from _folder(unpacked(path) if is_archive(path) else path, path)
            elif is_xml(path):
                if not (document := read_document(path, str(path))):
                    raise UserError(f"{path} is neither PAGE nor ALTO. Give the XML of a page.")
                yield from _document(document, path, path.parent, path.parent, Pictures(path.parent))
            else:
                yield _line(path, str(path))
        except (UserError, FileNotFoundError, PermissionError) as error:
            yield Reading(str(path), error=str(error))


def _folder(folder: Path, shown: Path) -> Iterator[Reading]:
    files = files_below(folder)
    pictures, scans, pages = Pictures(folder, files), set[Path | None](), 0
    for file in filter(is_xml, files):
        name = str(shown / file.relative_to(folder))
        try:
            if document := read_document(file, name):
                pages += 1
                scans.update(find_scan(page, file, pictures) for page in document.pages)
                yield from _document(document, file, folder, shown, pictures)
        except (UserError, FileNotFoundError, PermissionError) as error:
            yield Reading(name, error=str(error))
    lines = [file for file in files if is_picture(file) and file not in scans]
    yield from (_line(file, str(shown / file.relative_to(folder))) for file in lines)
    archives = list(filter(is_archive, files)) if folder == shown else []
    yield from _unread(archives)
    for file in files:
        if file.suffix.lower() in _UNREADABLE:
            yield Reading(
                str(file), error=f"{file} is in a format that cannot be read. Save it as PNG or JPEG."
            )
    if not (lines or pages or archives):
        raise UserError(f"{shown} holds no images. Name a folder of line pictures, or of PAGE or ALTO files.")


def _line(image: Path | bytes, name: str) -> Reading:
    try:
        grey = read_grey(image, name)
    except UserError as error:
        return Reading(name, error=str(error))
    if is_page(grey):
        return Reading(
            name, error=f"{name} shows more than one line. Give its PAGE or ALTO file, or cut it into lines."
        )
    return Reading(name, picture=grey)


def _document(
    document: Document, file: Path, folder: Path, shown: Path, pictures: Pictures
) -> Iterator[Reading]:
    relative = file.relative_to(folder)
    if not any(page.lines for page in document.pages):
        raise UserError(
            f"{shown / relative} marks out no lines. Run the layout analysis before exporting it."
        )
    for page in document.pages:
        try:
            scan = _scan(page, file, pictures)
        except UserError as error:
            origin = Origin(relative, document, None, None) if len(document.pages) > 1 else None
            yield Reading(str(shown / relative), error=f"{shown / relative}: {error}", origin=origin)
            continue
        for line in page.lines:
            crop, name = scan.cut(line), f"{shown / relative}#{line.name or line.element.sourceline}"
            fault = None if crop else f"{name} has no outline inside the page. Redraw it."
            origin = Origin(relative, document, line.element, crop)
            yield Reading(name, error=fault, picture=crop.pixels if crop else None, origin=origin)


def _scan(page: Page, file: Path, pictures: Pictures) -> Scan:
    if not (path := find_scan(page, file, pictures)):
        raise UserError(f"Its picture {page.image} was not found. Put it beside the XML.")
    return Scan(path, page.size)
