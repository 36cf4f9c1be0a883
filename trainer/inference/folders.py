"""Writing readings into a folder, with a file for each input: XML, or a picture of what was found."""

import itertools
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import synthgen
from synthgen import UserError
from synthgen.documents import OUTPUT_FORMATS, Document, Page, PageLine, encode, portable_scan
from trainer.core.notices import log
from trainer.inference.predictions import Reading

type _File = tuple[Path, Callable[[Path], object]]
"""A name below the folder, and what writes its content to a given path."""


def fill_in(
    readings: Iterable[Reading], out: str | Path, format: str | None = None, *, replace_text: bool = False
) -> Iterator[Reading]:
    """Pass the readings on, while writing an XML file for each input below a new folder.

    `format` is "page" or "alto", and then the scans go into the folder too. Without one, XML files keep their
    format, and pictures get PAGE. Text that a person wrote stays, unless `replace_text` is given.
    """
    writer = XmlWriter(Path(out), replace_text, format)
    synthgen.refuse_occupied(Path(out))
    for _, group in itertools.groupby(readings, lambda reading: reading.input):
        writer.write(own := list(group))
        yield from own
    writer.finish()


class FolderWriter(ABC):
    def __init__(self, out: Path, replace_text: bool) -> None:
        self._out, self._replace_text = out, replace_text
        self._written: set[int] = set()  # by inode, as two names can be one file
        self._kept = 0

    @abstractmethod
    def write(self, readings: list[Reading]) -> list[str]:
        """Write the readings of one input, and return the names of the files. Failures are added to `readings`."""

    def protect(self, files: Iterable[str]) -> None:
        """No later input will replace these."""
        self._written.update(path.stat().st_ino for file in files if (path := self._out / file).exists())

    def finish(self) -> list[Reading]:
        """Returns any failures."""
        if self._kept:
            log.info(f"Kept the text that people wrote in {self._kept:,} lines. --replace-text replaces it.")
        return []

    def _store(self, files: Iterable[_File], readings: list[Reading]) -> list[str]:
        name, stored = readings[0].name.rpartition("#")[0] or readings[0].name, []
        for file, write in files:
            if (path := self._out / file).exists() and path.stat().st_ino in self._written:
                error = (
                    f"Two inputs would both be {file}, so {name} is left out. Rename it, or read it alone."
                )
                readings.append(Reading(name, error=error))
                break
            path.parent.mkdir(parents=True, exist_ok=True)
            with synthgen.atomic_path(path) as temporary:
                write(temporary)
            stored.append(str(file))
            self.protect(stored[-1:])
        return stored

    def _filled(self, readings: Sequence[Reading]) -> Iterator[Document]:
        for reading in readings:
            if not reading.source and not reading.error:
                reading.error = f"{reading.name} has no XML to fill in. Use --format text or jsonl for it."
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
                    line = document.pages[place[0]].lines[place[1]]
                    if self._keeps(line) and not reading.corrected:
                        self._kept += 1
                    else:
                        changed[place] = reading.onto(line)
            yield document.with_lines(changed)

    def _keeps(self, line: PageLine) -> bool:
        return line.is_transcribed and not self._replace_text


class XmlWriter(FolderWriter):
    def __init__(self, out: Path, replace_text: bool, format: str | None) -> None:
        if format not in (None, *OUTPUT_FORMATS):
            raise UserError(f"There is no format {format!r}. Choose from {', '.join(OUTPUT_FORMATS)}.")
        super().__init__(out, replace_text)
        self._format = format

    def write(self, readings: list[Reading]) -> list[str]:
        stored = []
        for document in self._filled(readings):
            scans = [self._scan(document, page) for page in document.pages] if self._format else []
            if scans and not document.original:
                names = (
                    scan[0].name if scan else page.image
                    for scan, page in zip(scans, document.pages, strict=True)
                )
                document = document._replace(
                    pages=[
                        page._replace(image=name) for page, name in zip(document.pages, names, strict=True)
                    ]
                )
            files = [
                (file, partial(Path.write_bytes, data=content))
                for file, content in encode(document, self._format)
            ]
            # Several XML files may describe one scan.
            new = {
                scan[0]: scan
                for scan in scans
                if scan and not (document.original and (self._out / scan[0]).exists())
            }
            stored += self._store([*files, *new.values()], readings)
        return stored

    def _scan(self, document: Document, page: Page) -> _File | None:
        """An existing XML file goes on naming its own scan. A new one gets a scan that any program can import."""
        if not page.picture:
            return None
        folder = Path(document.name).parent
        if not document.original and (portable := portable_scan(page.picture, page.number)):
            suffix, content = portable
            return folder / f"{_stem(page)}{suffix}", partial(Path.write_bytes, data=content)
        is_above = folder.name in OUTPUT_FORMATS and page.picture.parent.name != folder.name
        return (folder.parent if is_above else folder) / page.picture.name, partial(
            shutil.copyfile, page.picture
        )


class PreviewWriter(FolderWriter):
    def write(self, readings: list[Reading]) -> list[str]:
        files = (
            (Path(document.name).with_name(f"{_stem(page)}.jpg"), partial(_draw, page))
            for document in self._filled(readings)
            for page in document.pages
            if page.picture and page.size
        )
        return self._store(list(files), readings)


def _stem(page: Page) -> str:
    return (page.picture or Path(page.image)).stem + f".p{page.number}" * bool(page.number)


def _draw(page: Page, out: Path) -> None:
    assert page.picture
    scan = synthgen.open_picture(page.picture, page.image, "RGB", page.number)
    synthgen.page_beside_text(np.asarray(scan), page._replace(pixels=scan.size).in_pixels().regions).save(
        out, "JPEG", quality=88
    )
