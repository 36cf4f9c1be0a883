"""Putting a trained model to work on files: pictures of lines and of pages, and pages whose lines are marked out."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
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
    line_name,
    lines_of,
    read_grey,
    rectangle,
)
from trainer.core.cores import core_count, side_by_side
from trainer.core.cutting import Crop, Scan
from trainer.core.notices import log, some_of
from trainer.core.preprocessing import Pixels
from trainer.core.registration import register
from trainer.core.settings import ANY_LANGUAGE
from trainer.core.transcript import PageTranscript, Transcript
from trainer.inference import nonsense
from trainer.inference.corrections import Corrections
from trainer.inference.inputs import Input, Paths, each_input, listed
from trainer.inference.loading import load
from trainer.inference.predictions import Reading, Source
from trainer.inference.recogniser import Recogniser, chunks
from trainer.segmentation.page_or_line import is_page, may_be_a_few_lines

_DOUBTFUL = 0.6
_SHORTEST_LINE = 5  # characters
_INPUTS_A_CORE = 8


class _Job(NamedTuple):
    """A line on its way to the model, unless it has failed or was read with its page."""

    reading: Reading
    pending: bool = False
    crop: Crop | None = None
    poor_page: str = ""
    """The name of its page, if that as a whole was read with little confidence."""
    document: str = ""
    """The lines of one XML file, or of one folder, are taken to share a language."""


def predict(
    model: str | Path | Recogniser,
    paths: Paths,
    *,
    limit: int | None = None,
    details: bool = True,
    corrections: Paths = (),
    decoder: str | None = None,
    lm: str | Path | None = None,
    lang: str = ANY_LANGUAGE,
    rescore: str | Path | None = None,
    detector: str | Path | None = None,
    device: str = "auto",
    offline: bool = False,
) -> Iterator[Reading]:
    """Read pictures of lines or pages, PDFs, and PAGE or ALTO files, given singly or in folders, zip files or shards.

    Without `details`, a line model leaves out confidences and words, which is a little quicker. `corrections` are
    files from `review` or folders from `align`, whose text takes the place of the model's.

    >>> for line in trainer.predict("general", "page.jpg"):
    ...     print(line.text)
    """
    recogniser = load(model, device, lm, lang=lang, rescore=rescore, detector=detector, offline=offline)
    name = recogniser.architecture.name if isinstance(model, Recogniser) else model_name(model)
    corrected = Corrections(corrections)
    reader = Reader(recogniser, recogniser.choose_decoder(decoder), details or bool(corrected), name)
    yield from corrected.applied(reader.read(listed(paths), limit))
    if not limit:
        corrected.report()


def model_name(model: str | Path) -> str:
    """Files are passed on, so they name no more of its path than the last two parts."""
    return "/".join(Path(model).parts[-2:])


def _failed(name: object, error: object, source: Source | None = None) -> _Job:
    return _Job(Reading(str(name), error=str(error), source=source))


def _together(jobs: Iterable[_Job]) -> Iterator[Sequence[_Job]]:
    """Lines wait for others to fill a batch. A page that has been read does not."""
    for _, group in itertools.groupby(jobs, lambda job: job.pending or job.reading.input):
        yield from chunks(group)


class Reader(NamedTuple):
    """Turns paths into readings. A whole page is read at once, so that each core holds no more than one."""

    recogniser: Recogniser
    decoder: str
    details: bool
    model: str
    is_done: Callable[[str], bool] = lambda _: False
    """Given the key of each input in turn, whether to pass over it."""
    is_output: Callable[[Path], bool] = lambda _: False
    rank: int = 0
    world_size: int = 1
    """So many readers take the inputs in turn."""

    def read(self, paths: Iterable[Path], limit: int | None) -> Iterator[Reading]:
        unreadable, count = list[str](), 0
        poor, chosen_before = dict[str, None](), self.recogniser.chosen.copy()
        for chunk in _together(itertools.islice(self._jobs(paths), limit)):
            for _, document in itertools.groupby(
                (job for job in chunk if job.pending), lambda job: job.document
            ):
                self._transcribe(list(document))
            self._mark_unreadable([job for job in chunk if job.reading.text])
            unreadable += (job.reading.name for job in chunk if job.reading.unreadable)
            poor |= {job.poor_page: None for job in chunk if job.poor_page}
            count += sum(not job.reading.error for job in chunk)
            yield from (job.reading for job in chunk)
        if chosen := [name for name, _ in (self.recogniser.chosen - chosen_before).most_common()]:
            log.info(f"Language of the text: {', '.join(chosen)}. Give --lang if that is wrong.")
        if unreadable:
            log.warning(nonsense.describe(unreadable, count))
        if poor:
            log.warning(f"Read poorly, perhaps because the writing does not suit the model: {some_of(poor)}.")

    def _transcribe(self, jobs: Sequence[_Job]) -> None:
        pictures = [job.reading.picture for job in jobs if job.reading.picture is not None]
        if self.details:
            transcripts = self.recogniser.transcribe(pictures, self.decoder)
        else:
            transcripts = [Transcript(text, 0.0) for text in self.recogniser.read(pictures, self.decoder)]
        for (reading, _, crop, *_), transcript in zip(jobs, transcripts, strict=True):
            reading.text, reading.confidence, reading.words = crop.placed(transcript) if crop else transcript

    def _mark_unreadable(self, jobs: Sequence[_Job]) -> None:
        trie, alphabet = self.recogniser.trie(), self.recogniser.alphabet
        odd = [job for job in jobs if nonsense.is_odd(job.reading.text, trie, alphabet)]
        unmeasured = [job.reading for job in odd if job.pending and not self.details]
        if pictures := [each.picture for each in unmeasured if each.picture is not None]:
            for reading, found in zip(
                unmeasured, self.recogniser.transcribe(pictures, self.decoder), strict=True
            ):
                reading.confidence = found.confidence
        for job in odd:
            job.reading.unreadable = job.reading.confidence < nonsense.SURE

    def _jobs(self, paths: Iterable[Path]) -> Iterator[_Job]:
        """Each input gives at least one."""
        own = itertools.islice(enumerate(each_input(paths, self.is_output)), self.rank, None, self.world_size)
        left = (partial(self._begin, number, each) for number, each in own if not self.is_done(each.key))
        # Pictures are decoded and their lines found on all cores. A page model's layers can share the cores.
        shares = self.recogniser.network.head.weight.is_cpu and not self.recogniser.architecture.reads_pages
        for group in itertools.batched(left, _INPUTS_A_CORE * core_count() if shares else 1):
            yield from itertools.chain(*side_by_side(operator.call, group))

    def _begin(self, number: int, each: Input) -> list[_Job]:
        document = each.document and each.document._replace(model=self.model)
        try:
            if each.row:
                jobs = list(self._picture(each.row.grey(), each.name, document))
            else:
                jobs = list(self._document(document)) if document else []
        except UserError as error:
            jobs = [_failed(each.name, error)]
        except Exception as error:  # whatever one file does, the others are still read
            jobs = [
                _failed(
                    each.name,
                    f"Cannot read {each.name} ({type(error).__name__}: {' '.join(str(error).split())}).",
                )
            ]
        for job in jobs:
            job.reading.input = number, each.key
        shared = each.name if document and document.original else str(Path(each.name).parent)
        return [job._replace(document=shared) for job in jobs]

    def _document(self, document: Document) -> Iterator[_Job]:
        name = document.folder / document.name
        if document.fault:
            yield _failed(name, document.fault)
        elif not self.recogniser.architecture.reads_pages and any(page.regions for page in document.pages):
            yield from _marked_lines(document)
        else:
            for page in document.pages:
                try:
                    yield from self._unmarked(page, document)
                except UserError as error:
                    yield _failed(
                        f"{name}{_page_mark(page)}", f"{name}: {error}" if document.original else error
                    )

    def _unmarked(self, page: Page, document: Document) -> Iterator[_Job]:
        if not page.picture:
            raise UserError(page.fault)
        beside = Path(document.name).with_name(page.picture.name)
        name = str(document.folder / beside)
        new = Document(
            str(beside),
            [Page(beside.name, picture=page.picture, number=page.number)],
            document.format,
            model=self.model,
        )
        grey = read_grey(page.picture, name, page.number)
        for job in self._picture(grey, name + _page_mark(page), new):
            if job.reading.source and document.original:
                job.reading.source = job.reading.source._replace(instead_of=document)
            yield job

    def _picture(self, grey: Pixels, name: str, new: Document | None) -> Iterator[_Job]:
        """`new` is the document, with no regions yet, that its text would be written to."""
        if found := self._read_if_page(grey):
            yield from self._page(grey, found, name, new or Document("line.jpg", model=self.model))
            return
        source = None
        if new and self.details:
            line = PageLine("", rectangle(0, 0, *grey.shape[::-1]))
            source = Source(_with_page(new, grey, Page.of_line("", line).regions), (0, 0))
        yield _Job(Reading(name, picture=grey, source=source), pending=True)

    def _read_if_page(self, grey: Pixels) -> PageTranscript | None:
        if self.recogniser.architecture.reads_pages or is_page(grey):
            return self.recogniser.read_page(grey, self.decoder)
        if not may_be_a_few_lines(grey):
            return None
        # A large, squat picture may be one word, or a few short lines. Only reading it tells.
        found = self.recogniser.read_page(grey, self.decoder)
        lines = (line for line in lines_of(found.regions) if len(line.text) >= _SHORTEST_LINE)
        levels = [line.baseline[:, 1].mean() for line in lines]
        return found if levels and np.ptp(levels) > len(grey) / 5 else None

    def _page(self, grey: Pixels, found: PageTranscript, name: str, new: Document) -> Iterator[_Job]:
        document, regions, transcripts = _with_page(new, grey, found.regions), found.regions, found.lines
        if not transcripts:
            log.info(f"{name}: no writing was found.")
            yield _Job(Reading(name, source=Source(document)))
        poor = name if transcripts and np.mean([line.confidence for line in transcripts]) < _DOUBTFUL else ""
        crops = [crop.pixels if crop else None for crop in map(Scan(grey).cut, document.pages[0].lines)]
        places = [(owner, row) for owner, region in enumerate(regions) for row in range(len(region.lines))]
        for number, (owner, row) in enumerate(places):
            around, source = _around(regions, owner) if found.tagged else [], Source(document, (0, number))
            own_name = f"{name}{'' if document.pages[0].number else '#'}{line_name(owner, row)}"
            yield _Job(
                Reading(own_name, *transcripts[number], None, crops[number], source, around), poor_page=poor
            )


def _page_mark(page: Page) -> str:
    return f"#p{page.number}" if page.number else ""


def _with_page(new: Document, grey: Pixels, regions: Sequence[Region]) -> Document:
    page = new.pages[0] if new.pages else Page(new.name)
    return new._replace(pages=[page._replace(size=(grey.shape[1], grey.shape[0]), regions=regions)])


def _around(regions: Sequence[Region], index: int) -> list[tuple[str, int]]:
    return (
        [] if index == TOP else [*_around(regions, regions[index].parent), (regions[index].type, index + 1)]
    )


def _marked_lines(document: Document) -> Iterator[_Job]:
    file, pages = document.folder / document.name, list(document.pages)
    document = document._replace(pages=pages)  # each is replaced when it has been registered
    for index, page in enumerate(pages):
        try:
            if not page.picture:
                raise UserError(page.fault)
            pages[index], grey, _ = register(page)
        except UserError as error:
            # The other pages of the document are still written.
            yield _failed(file, f"{file}: {error}", Source(document) if pages[1:] else None)
            continue
        scan = Scan(grey, pages[index].size)
        for number, line in enumerate(pages[index].lines):
            name, source = f"{file}#{line.name}", Source(document, (index, number))
            if crop := scan.cut(line):
                yield _Job(Reading(name, picture=crop.pixels, source=source), True, crop)
            else:
                yield _failed(name, f"{name} has no outline inside the page. Redraw it.", source)
