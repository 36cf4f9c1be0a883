"""Putting a trained model to work on files: pictures of lines and of pages, and pages marked out in XML."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen import TOP, PageLine, Region, UserError, files_below
from trainer.data.images import Pixels, read_grey
from trainer.data.lines import LabelledPage, each_line
from trainer.data.one_line import is_page
from trainer.data.pictures import Pictures, is_picture
from trainer.formats.archives import is_archive, unpacked
from trainer.formats.synthetic import ShardLines, holds_shards
from trainer.layout.cutting import Crop, Scan
from trainer.layout.document import UNTYPED, Document, Page, rectangle
from trainer.layout.files import find_scan, is_xml, new_document, read_document
from trainer.notices import log
from trainer.readings import Reading, Source
from trainer.recogniser import Recogniser, chunks
from trainer.run_folder import load
from trainer.transcript import Transcript

_UNREADABLE = (".pdf", ".heic", ".heif", ".djvu")
_DOUBTFUL = 0.6
Paths = str | Path | Iterable[str | Path]


class _Job(NamedTuple):
    """A line on its way to the model, unless it has failed or was read with its page."""

    reading: Reading
    pending: bool = False
    crop: Crop | None = None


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
    """Read pictures of lines or pages, and PAGE or ALTO files, given singly or in folders, zip files or shards.

    Without `details`, a line model leaves out confidences and words, which is a little quicker.

    >>> for line in trainer.predict("pretrained", "page.jpg"):
    ...     print(line.text)
    """
    recogniser = model if isinstance(model, Recogniser) else load(model, device, lm)
    decoder = recogniser.choose_decoder(decoder)
    for chunk in chunks(itertools.islice(_Inputs(recogniser, decoder, details).jobs(paths), limit)):
        pending = [job for job in chunk if job.pending]
        pictures = [job.reading.picture for job in pending if job.reading.picture is not None]
        if details and pictures:
            transcripts = recogniser.transcribe(pictures, decoder)
        else:
            transcripts = [Transcript(text, 0.0) for text in recogniser.read(pictures, decoder)]
        for (reading, _, crop), transcript in zip(pending, transcripts, strict=True):
            reading.text, reading.confidence, reading.words = crop.placed(transcript) if crop else transcript
        yield from (job.reading for job in chunk)


def _failed(name: object, error: object, source: Source | None = None) -> _Job:
    return _Job(Reading(str(name), error=str(error), source=source))


class _Inputs(NamedTuple):
    """Turns paths into jobs. A whole page is read at once, so that no more than one is ever in memory."""

    recogniser: Recogniser
    decoder: str
    details: bool

    def jobs(self, paths: Paths) -> Iterator[_Job]:
        for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
            try:
                if holds_shards(path):
                    for number, each in enumerate(each_line(ShardLines(path))):
                        file = Path(f"train-{number:09d}.jpg") if isinstance(each, LabelledPage) else None
                        yield from self._picture(each.image, each.name, file)
                elif is_archive(path) or path.is_dir():
                    yield from self._folder(unpacked(path) if is_archive(path) else path, path)
                elif is_xml(path):
                    if not (document := read_document(path, str(path))):
                        raise UserError(f"{path} is neither PAGE nor ALTO. Give the XML of a page.")
                    yield from self._document(document, path, path.parent, path.parent, Pictures(path.parent))
                else:
                    yield from self._picture(path, str(path), Path(path.name))
            except (UserError, FileNotFoundError, PermissionError) as error:
                yield _failed(path, error)

    def _folder(self, folder: Path, shown: Path) -> Iterator[_Job]:
        files = files_below(folder)
        pictures, scans, pages = Pictures(folder, files), set[Path | None](), 0
        for file in filter(is_xml, files):
            name = str(shown / file.relative_to(folder))
            try:
                if document := read_document(file, name):
                    pages += 1
                    scans.update(find_scan(page, file, pictures) for page in document.pages)
                    yield from self._document(document, file, folder, shown, pictures)
            except (UserError, FileNotFoundError, PermissionError) as error:
                yield _failed(name, error)
        loose = [file.relative_to(folder) for file in files if is_picture(file) and file not in scans]
        for file in loose:
            yield from self._picture(folder / file, str(shown / file), file)
        archives = list(filter(is_archive, files)) if folder == shown else []
        yield from self.jobs(archives)
        for file in files:
            if file.suffix.lower() in _UNREADABLE:
                yield _failed(file, f"{file} is in a format that cannot be read. Save it as PNG or JPEG.")
        if not (loose or pages or archives):
            raise UserError(f"{shown} holds no images. Name a folder of pictures, or of PAGE or ALTO files.")

    def _picture(
        self, image: Path | bytes, name: str, file: Path | None, format: str = "page"
    ) -> Iterator[_Job]:
        """`file` is its path for XML output."""
        try:
            grey = read_grey(image, name)
        except UserError as error:
            yield _failed(name, error)
            return
        if self.recogniser.architecture.reads_pages or is_page(grey):
            yield from self._page(grey, name, file or Path("line.jpg"), format)
            return
        source = None
        if file and self.details:
            whole = rectangle(0, 0, *grey.shape[::-1])
            regions = [Region(UNTYPED, TOP, whole, [PageLine("", whole, np.empty((0, 2)))])]
            document = new_document(format, regions, file.name, grey.shape[::-1])
            source = Source(file.with_suffix(".xml"), document, document.pages[0].lines[0].element)
        yield _Job(Reading(name, picture=grey, source=source), pending=True)

    def _page(self, grey: Pixels, name: str, file: Path, format: str) -> Iterator[_Job]:
        found = self.recogniser.read_page(grey, self.decoder)
        document, scan = new_document(format, found.regions, file.name, grey.shape[::-1]), Scan(grey)
        if found.small_print:
            log.info(
                f"{name}: passed over {found.small_print} line{'s' * (found.small_print > 1)} of small print."
            )
        if not found.lines:
            log.warning(
                f"{name}: no writing was found. If it has some, that must be upright, and dark on light."
            )
            yield _Job(Reading(name, source=Source(file.with_suffix(".xml"), document, None)))
        elif np.mean([line.confidence for line in found.lines]) < _DOUBTFUL:
            log.warning(
                f"{name} reads poorly. Check that it shows upright writing, dark on light, that suits the model."
            )
        owners = (index for index, region in enumerate(found.regions) for _ in region.lines)
        for line, transcript, owner in zip(document.pages[0].lines, found.lines, owners, strict=True):
            around = []
            while found.confidences is not None and owner != TOP:
                around.append((found.regions[owner].type, owner + 1))
                owner = found.regions[owner].parent
            crop, source = scan.cut(line), Source(file.with_suffix(".xml"), document, line.element)
            picture = crop.pixels if crop else None
            yield _Job(Reading(f"{name}#{line.name}", *transcript, None, picture, source, around[::-1]))

    def _document(
        self, document: Document, file: Path, folder: Path, shown: Path, pictures: Pictures
    ) -> Iterator[_Job]:
        relative = file.relative_to(folder)
        unmarked = self.recogniser.architecture.reads_pages or not any(page.lines for page in document.pages)
        for page in document.pages:
            try:
                path = _scan_of(page, file, pictures)
                scan = None if unmarked else Scan(path, page.size)
            except UserError as error:
                source = (
                    Source(relative, document, None) if len(document.pages) > 1 and not unmarked else None
                )
                yield _failed(shown / relative, f"{shown / relative}: {error}", source)
                continue
            if not scan:
                beside, format = (
                    relative.with_name(path.name),
                    "alto" if document.format == "alto" else "page",
                )
                yield from self._picture(path, str(shown / beside), beside, format)
                continue
            for line in page.lines:
                crop, name = scan.cut(line), f"{shown / relative}#{line.name or line.element.sourceline}"
                source = Source(relative, document, line.element)
                if crop:
                    yield _Job(Reading(name, picture=crop.pixels, source=source), True, crop)
                else:
                    yield _failed(name, f"{name} has no outline inside the page. Redraw it.", source)
        if not document.pages:
            raise UserError(f"{shown / relative} describes no page. Export it again.")


def _scan_of(page: Page, file: Path, pictures: Pictures) -> Path:
    if not (path := find_scan(page, file, pictures)):
        raise UserError(f"Its picture {page.image} was not found. Put it beside the XML.")
    return path
