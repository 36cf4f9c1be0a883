"""Putting a trained model to work on files: pictures of lines and of pages, and pages whose lines are marked out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen import UserError
from synthgen.documents import (
    TOP,
    Document,
    Page,
    PageLine,
    Region,
    find_scans,
    line_name,
    read_grey,
    rectangle,
)
from trainer.core.cutting import Crop, Scan
from trainer.core.notices import log
from trainer.core.preprocessing import Pixels
from trainer.core.transcript import Transcript
from trainer.data.lines import each_line
from trainer.data.sources.synthetic import ShardLines, holds_pages, holds_shards
from trainer.inference.loading import load
from trainer.inference.predictions import Reading, Source
from trainer.inference.recogniser import Recogniser, chunks
from trainer.segmentation.page_or_line import is_page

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
                    yield from self._shards(path)
                else:
                    yield from (job for document in find_scans(path) for job in self._document(document))
            except (UserError, FileNotFoundError, PermissionError) as error:
                yield _failed(path, error)

    def _shards(self, path: Path) -> Iterator[_Job]:
        pages = holds_pages(path)
        for number, each in enumerate(each_line(ShardLines(path))):
            yield from self._picture(
                each.image, each.name, Document(f"train-{number:09d}.jpg") if pages else None
            )

    def _document(self, document: Document) -> Iterator[_Job]:
        name = document.folder / document.name
        marked = not self.recogniser.architecture.reads_pages and any(page.regions for page in document.pages)
        if document.fault:
            yield _failed(name, document.fault)
        for index, page in enumerate(document.pages):
            try:
                if not page.picture:
                    raise UserError(page.fault)
                if marked:
                    yield from _marked_lines(document, index, Scan(page.picture, page.size))
                else:
                    beside = Path(document.name).with_name(page.picture.name)
                    new = Document(str(beside), format=document.format)
                    yield from self._picture(page.picture, str(document.folder / beside), new)
            except UserError as error:
                # The other pages of the document are still written.
                yield _failed(
                    name, f"{name}: {error}", Source(document) if marked and document.pages[1:] else None
                )

    def _picture(self, image: Path | bytes, name: str, new: Document | None) -> Iterator[_Job]:
        """`new` is the document, with no page yet, that its text would be written to."""
        try:
            grey = read_grey(image, name)
        except UserError as error:
            yield _failed(name, error)
            return
        if self.recogniser.architecture.reads_pages or is_page(grey):
            yield from self._page(grey, name, new or Document("line.jpg"))
            return
        source = None
        if new and self.details:
            page = Page.of_line("", PageLine("", rectangle(0, 0, *grey.shape[::-1])))
            source = Source(_with_page(new, grey, page.regions), (0, 0))
        yield _Job(Reading(name, picture=grey, source=source), pending=True)

    def _page(self, grey: Pixels, name: str, new: Document) -> Iterator[_Job]:
        found = self.recogniser.read_page(grey, self.decoder)
        document, regions, transcripts = _with_page(new, grey, found.regions), found.regions, found.lines
        if found.small_print:
            log.info(
                f"{name}: passed over {found.small_print} line{'s' * (found.small_print > 1)} of small print."
            )
        if not transcripts:
            log.warning(
                f"{name}: no writing was found. If it has some, that must be upright, and dark on light."
            )
            yield _Job(Reading(name, source=Source(document)))
        elif np.mean([line.confidence for line in transcripts]) < _DOUBTFUL:
            log.warning(
                f"{name} reads poorly. Check that it shows upright writing, dark on light, that suits the model."
            )
        crops = [crop.pixels if crop else None for crop in map(Scan(grey).cut, document.pages[0].lines)]
        places = [(owner, row) for owner, region in enumerate(regions) for row in range(len(region.lines))]
        for number, (owner, row) in enumerate(places):
            around, source = _around(regions, owner) if found.tagged else [], Source(document, (0, number))
            own_name = f"{name}#{line_name(owner, row)}"
            yield _Job(Reading(own_name, *transcripts[number], None, crops[number], source, around))


def _with_page(new: Document, grey: Pixels, regions: Sequence[Region]) -> Document:
    return new._replace(pages=[Page(Path(new.name).name, (grey.shape[1], grey.shape[0]), regions)])


def _around(regions: Sequence[Region], index: int) -> list[tuple[str, int]]:
    return (
        [] if index == TOP else [*_around(regions, regions[index].parent), (regions[index].type, index + 1)]
    )


def _marked_lines(document: Document, page: int, scan: Scan) -> Iterator[_Job]:
    for number, line in enumerate(document.pages[page].lines):
        name, source = f"{document.folder / document.name}#{line.name}", Source(document, (page, number))
        if crop := scan.cut(line):
            yield _Job(Reading(name, picture=crop.pixels, source=source), True, crop)
        else:
            yield _failed(name, f"{name} has no outline inside the page. Redraw it.", source)
