"""From documents in any format to the entries of a data set. The lines of a page are cut once, into the cache."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
from tqdm import tqdm

from synthgen import UserError
from synthgen.documents import Document, Page, derived_folder, split_named
from trainer.core.cutting import Scan
from trainer.data.entries import Entry
from trainer.data.lines import Sheet

_CUTTING_VERSION = 1


def entries_of(documents: Sequence[Document]) -> list[Entry]:
    with ThreadPoolExecutor(4) as threads:
        parts = threads.map(_entries, documents)
        bar = tqdm(parts, "Cutting lines", len(documents), unit=" pages", delay=1, leave=False, disable=None)
        return [entry for part in bar for entry in part]


def _entries(document: Document) -> list[Entry]:
    name = document.name
    entries = [Entry(name, None, None, name, fault=document.fault)] if document.fault else []
    for page in document.pages:
        entries += [_whole(page)] if page.is_line else _cut_out(page, name)
    return (
        [_within(document.folder.as_posix(), each) for each in entries] if document.folder.name else entries
    )


def _within(archive: str, entry: Entry) -> Entry:
    split = entry.split or split_named(archive)
    return entry._replace(name=f"{archive}/{entry.name}", place=f"{archive}/{entry.place}", split=split)


def _whole(page: Page) -> Entry:
    (line,) = page.lines
    return Entry(
        line.name, page.picture, line.text, line.place, page.cut_from, page.split, page.fault, page.writer
    )


def _cut_out(page: Page, file: str) -> Iterator[Entry]:
    folder, sheet, owner = None, None, file
    fault = f"no picture of the page ({page.image or 'it names none'})"
    if scan := page.picture:
        sheet = Sheet(
            Path(file).with_name(scan.name).as_posix(), partial(Path, scan), page.size, page.regions
        )
        shapes = [(line.polygon.tolist(), line.baseline.tolist()) for line in page.lines]
        try:
            folder = derived_folder(scan, (_CUTTING_VERSION, page.size, shapes), partial(_cut, page, scan))
            owner = hashlib.sha1(scan.read_bytes()).hexdigest()
        except UserError as error:
            fault = f"an unusable page: {error}"
    for number, line in enumerate(page.lines):
        image, spot = folder and folder / f"{number}.png", (sheet, number) if sheet else None
        own_fault = fault if not image else "" if image.exists() else "no outline inside the page"
        name = f"{file}#{line.name}"
        yield Entry(name, image, line.text, line.place, owner, page.split, own_fault, page.writer, spot)


def _cut(page: Page, path: Path, folder: Path) -> None:
    scan = Scan(path, page.size)
    for number, line in enumerate(page.lines):
        if crop := scan.cut(line):
            (folder / f"{number}.png").write_bytes(cv2.imencode(".png", crop.pixels)[1].tobytes())
