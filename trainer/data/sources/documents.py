"""From documents in any format to the entries of a data set. The lines of a page are cut once, into the cache."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from synthgen import UserError
from synthgen.documents import Document, Page, PageLine, derived_folder, outlined, split_named
from trainer.core.cutting import Scan
from trainer.core.preprocessing import Pixels
from trainer.core.registration import register
from trainer.data.entries import Entry
from trainer.data.lines import Sheet

_CUTTING_VERSION = 2
_LAYOUT, _PAGE = "layout.json", "page.png"
_MACHINE_TEXT = "only a machine's reading (correct it, or give --accept-machine-text)"


def entries_of(documents: Sequence[Document], accept_machine_text: bool) -> list[Entry]:
    with ThreadPoolExecutor(4) as threads:
        parts = threads.map(partial(_entries, accept_machine_text=accept_machine_text), documents)
        bar = tqdm(parts, "Cutting lines", len(documents), unit=" pages", delay=1, leave=False, disable=None)
        return [entry for part in bar for entry in part]


def scan_identity(scan: Path, number: int | None) -> str:
    """What decides a page's side of a split, so that a detector and a recogniser hold out the same pages."""
    return _file_hash(scan, scan.stat().st_mtime_ns) + f"{number or ''}"


@functools.lru_cache(8)
def _file_hash(file: Path, _changed: int) -> str:
    """Every page of a long PDF asks for it."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha1").hexdigest()


def _entries(document: Document, accept_machine_text: bool) -> list[Entry]:
    name = document.name
    entries = [Entry(name, None, None, name, fault=document.fault)] if document.fault else []
    for page in document.pages:
        for entry, line in zip(
            [_whole(page)] if page.is_line else _cut_out(page, name), page.lines, strict=True
        ):
            unchecked = line.author == "model" and line.text.strip() and not accept_machine_text
            entries.append(entry._replace(fault=entry.fault or _MACHINE_TEXT) if unchecked else entry)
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
        shapes = [(line.polygon.tolist(), line.baseline.tolist(), line.turn) for line in page.lines]
        try:
            folder = derived_folder(
                scan, (_CUTTING_VERSION, page.size, page.number, shapes), partial(_cut, page)
            )
            owner = scan_identity(scan, page.number)
            sheet = _sheet(
                page,
                Path(file).with_name(scan.name),
                folder / _PAGE if (folder / _PAGE).exists() else scan,
                folder,
            )
        except UserError as error:
            fault = f"an unusable page: {error}"
    for number, line in enumerate(page.lines):
        image, spot = folder and folder / f"{number}.png", (sheet, number) if sheet else None
        own_fault = fault if not image else "" if image.exists() else "no outline inside the page"
        name = f"{file}#{line.name}"
        yield Entry(name, image, line.text, line.place, owner, page.split, own_fault, page.writer, spot)


def _sheet(page: Page, name: Path, picture: Path, folder: Path) -> Sheet:
    size, added = json.loads((folder / _LAYOUT).read_bytes())
    regions = page.regions
    if added:
        lines: dict[tuple[int, int], PageLine] = {
            (0, number): page.lines[number]._replace(polygon=np.array(polygon)) for number, polygon in added
        }
        regions = outlined(Document("", [page]).with_lines(lines).pages[0].regions)
    size = tuple(size) if page.size else None
    return Sheet(
        name.as_posix() + f"#{page.number}" * bool(page.number), partial(Path, picture), size, regions
    )


def _cut(page: Page, folder: Path) -> None:
    """Also stores what registering has found out, for those who take the page whole."""
    found, grey, as_shown = register(page)
    scan, added = Scan(grey, found.size), []
    for number, (line, given) in enumerate(zip(found.lines, page.lines, strict=True)):
        if crop := scan.cut(line):
            _save(crop.pixels, folder / f"{number}.png")
        if line.polygon is not given.polygon:
            added.append((number, line.polygon.tolist()))
    (folder / _LAYOUT).write_text(json.dumps([found.size, added]))
    if not as_shown:
        _save(grey, folder / _PAGE)


def _save(grey: Pixels, path: Path) -> None:
    path.write_bytes(cv2.imencode(".png", grey)[1].tobytes())
