"""Writing a text file or a searchable PDF for each book: a file of several pages, or a folder of pictures.

Each page's text waits in a small file until its book is whole. So memory does not grow with a book, an interruption
loses no page, and any number of machines can share one book.
"""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import synthgen
from synthgen import UserError
from synthgen.documents import (
    OUTPUT_FORMATS,
    TOP,
    UNTYPED,
    Page,
    PageLine,
    Region,
    Word,
    is_archive,
    is_pdf,
    machine_note,
    mark_of_copies,
    natural_order,
    note_beside,
    plain_text,
)
from trainer.core.notices import log, some_of
from trainer.inference.folders import FolderWriter
from trainer.inference.inputs import Input
from trainer.inference.predictions import Reading

_WAITING = ".pages"


@dataclass
class _Book:
    names: list[Path]
    """The shortest first."""
    pages: dict[tuple[Path, int], tuple[str, int, Page]] = field(default_factory=dict)
    """By its picture and number: its input's key, its place in that input, and the page with no lines."""
    file: Path = Path()
    is_written: bool = False


class BookWriter(FolderWriter):
    def __init__(self, out: Path, replace_text: bool, format: str, inputs: Iterable[Input]) -> None:
        super().__init__(out, replace_text)
        self._format, self._words_left_out = format, 0
        books: dict[Path, _Book] = {}
        self._last_keys: dict[str, list[_Book]] = {}
        for each in inputs:
            if each.row:
                raise UserError(f"{each.given} holds shards, not scans. Use --format text or jsonl for it.")
            for place, page in enumerate(each.document.pages if each.document else ()):
                if found := _book_of(each, page):
                    book = books.setdefault(found[0], _Book(found[1]))
                    where = (
                        page.picture or Path(each.name).with_name(Path(page.image).name or "?"),
                        page.number or 0,
                    )
                    book.pages.setdefault(where, (each.key, place, page._replace(regions=(), size=None)))
        self._books = list(books.values())
        _name(self._books, format)
        for book in self._books:
            self._last_keys.setdefault(next(reversed(book.pages.values()))[0], []).append(book)

    def write(self, readings: list[Reading]) -> list[str]:
        key = readings[0].input[1]
        pages = [page for document in self._filled(readings) for page in document.pages]
        (file := self._waiting(key)).parent.mkdir(exist_ok=True)
        synthgen.write_atomically(file, json.dumps(list(map(_as_json, pages))).encode())
        readings += self._bind(self._last_keys.get(key, ()))
        return []

    def finish(self) -> list[Reading]:
        failures = self._bind(book for book in self._books if not (self._out / book.file).exists())
        if self._words_left_out:
            hint = "" if self._replace_text else " --replace-text replaces its invisible text."
            log.info(f"Left out {self._words_left_out:,} words where a PDF has text already.{hint}")
        if waiting := [str(book.file) for book in self._books if not self._is_done(book)]:
            log.info(f"Still waiting for the pages of other ranks: {some_of(waiting, 3)}.")
        return super().finish() + failures

    def clear_away(self) -> None:
        """Call it when no other machine is at work. One that has yet to start needs the pages that wait."""
        if all(map(self._is_done, self._books)):
            shutil.rmtree(self._out / _WAITING, ignore_errors=True)

    def _waiting(self, key: str) -> Path:
        return self._out / _WAITING / f"{hashlib.sha1(key.encode(errors='replace')).hexdigest()}.json"

    def _is_done(self, book: _Book) -> bool:
        return book.is_written or (self._out / book.file).exists()

    def _is_whole(self, book: _Book) -> bool:
        return all(self._waiting(key).exists() for key, *_ in book.pages.values())

    def _bind(self, books: Iterable[_Book]) -> list[Reading]:
        failures = []
        for book in (book for book in books if not book.is_written and self._is_whole(book)):
            book.is_written, path = True, self._out / book.file
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                if self._format == "txt":
                    _write_text(partial(self._pages, book), path)
                else:
                    self._words_left_out += synthgen.write_searchable(
                        partial(self._pages, book), path, self._replace_text
                    )
            except UserError as error:
                failures.append(Reading(str(book.file), error=str(error)))
        return failures

    def _pages(self, book: _Book) -> Iterator[Page]:
        for where in sorted(book.pages, key=lambda where: (natural_order(where[0]), where[1])):
            key, place, page = book.pages[where]
            read = json.loads(self._waiting(key).read_bytes())
            yield _from_json(page, read[place]) if read else page


def _write_text(pages: Callable[[], Iterable[Page]], path: Path) -> None:
    """The note keeps `align` from taking a model's text for a transcript."""
    lines = [(line.author, line.text) for page in pages() for line in page.lines]
    read = [("", text) for author, text in lines if author == "model"]
    note_beside(path).write_text(machine_note("", read), encoding="utf-8")
    text = plain_text(pages())
    if len(read) == len(lines):
        mark_of_copies(text).touch()
    synthgen.write_atomically(path, text.encode(errors="replace"))


def _book_of(each: Input, page: Page) -> tuple[Path, list[Path]] | None:
    """What the book is, and the names that it could have. None for a damaged file that is a book of its own."""
    assert each.document
    folder, within = each.document.folder, Path(each.document.name).parent
    within = within.parent if within.name in OUTPUT_FORMATS and each.document.original else within
    top = Path(folder.stem if is_archive(folder) else folder.resolve().name or "scans")
    file = page.picture or Path(each.name)
    is_part = page.number and not file.stem.endswith(f".p{page.number}")
    if is_part or is_pdf(file) or not (each.given.is_dir() or is_archive(each.given)):
        names = [within / file.stem, top / within / file.stem, top / within / file.name]
        return None if each.document.fault else (file.resolve(), names)
    return (folder / within).resolve(), [within if within.name else top, top / within]


def _name(books: list[_Book], format: str) -> None:
    """Books that would share a name get longer ones, and at last a number."""
    for length in range(3):
        uses = Counter(str(book.file).casefold() for book in books)
        for book in (book for book in books if not length or uses[str(book.file).casefold()] > 1):
            book.file = Path(f"{book.names[: length + 1][-1]}.{format}")
    seen = Counter[str]()
    for book in books:
        seen[name := str(book.file).casefold()] += 1
        book.file = book.file.with_suffix(f".{seen[name]}" * (seen[name] > 1) + f".{format}")


def _as_json(page: Page) -> dict[str, Any]:
    regions = [
        [
            [line.text, line.polygon.tolist(), line.baseline.tolist(), line.turn, line.words, line.author]
            for line in region.lines
        ]
        for region in page.regions
    ]
    return {"size": page.size, "regions": regions}


def _from_json(page: Page, stored: dict[str, Any]) -> Page:
    def line(text: str, polygon: Any, baseline: Any, turn: float, words: Any, author: Any) -> PageLine:
        shapes = np.reshape(polygon, (-1, 2)), np.reshape(baseline, (-1, 2))
        return PageLine(text, *shapes, words=[Word(*word) for word in words], turn=turn, author=author)

    regions = [Region(UNTYPED, TOP, lines=[line(*each) for each in lines]) for lines in stored["regions"]]
    return page._replace(size=stored["size"], regions=regions)
