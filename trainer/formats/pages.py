"""Transcribed pages in PAGE, ALTO or RIMES XML. Their lines are cut once, into the cache."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
from tqdm import tqdm

from synthgen import UserError
from trainer.alphabet import clean_text
from trainer.data.derived import derived_folder
from trainer.data.entries import Entry, split_named
from trainer.data.lines import Sheet
from trainer.data.pictures import Pictures
from trainer.layout.cutting import Scan
from trainer.layout.document import Page
from trainer.layout.files import find_scan, read_document

_CUTTING_VERSION = 1


def read_pages(files: Sequence[Path], root: Path, pictures: Pictures) -> tuple[list[Entry], set[Path]]:
    """The lines, and the scans that they were cut from."""
    versions: dict[object, list[tuple[Page, Path, Path | None]]] = defaultdict(list)
    entries = []
    for file in files:
        name = file.relative_to(root).as_posix()
        try:
            document = read_document(file, name)
        except UserError as error:
            entries.append(Entry(name, None, None, name, fault=f"unusable XML: {error}"))
            continue
        for page in document.pages if document else ():
            scan = find_scan(page, file, pictures)
            versions[scan or object()].append((page, file, scan))
    pages = {}
    for key, rivals in versions.items():
        (page, file, scan), *others = sorted(rivals, key=lambda rival: _precedence(*rival))
        pages[key] = page, file.relative_to(root).as_posix(), scan
        for other, place, _ in others:
            if _texts(other) != _texts(page):  # Transkribus can export each page both as PAGE and as ALTO
                name = place.relative_to(root).as_posix()
                entries.append(
                    Entry(name, None, None, name, fault=f"a second transcription; {pages[key][1]} is used")
                )
    with ThreadPoolExecutor(4) as threads:
        cut = threads.map(lambda page: list(_entries(*page)), pages.values())
        for lines in tqdm(
            cut, "Cutting lines", len(pages), unit=" pages", delay=1, leave=False, disable=None
        ):
            entries += lines
    return entries, {scan for _, _, scan in pages.values() if scan}


def _precedence(page: Page, file: Path, scan: Path | None) -> tuple[bool, bool, int]:
    """XML beside its scan comes before a copy elsewhere, such as one that a model has filled in."""
    beside = scan is not None and file.parent == scan.parent
    return not beside, file.parent.name != "page", -sum(len(line.polygon) for line in page.lines)


def _texts(page: Page) -> list[str]:
    return sorted(filter(None, (clean_text(line.text) for line in page.lines)))


def _entries(page: Page, file: str, scan: Path | None) -> Iterator[Entry]:
    folder, fault = None, f"no picture of the page ({page.image or 'it names none'})"
    if scan:
        shapes = [(line.polygon.tolist(), line.baseline.tolist()) for line in page.lines]
        try:
            folder = derived_folder(scan, (_CUTTING_VERSION, page.size, shapes), partial(_cut, page, scan))
        except UserError as error:
            fault = f"an unusable page: {error}"
    owner = hashlib.sha1(scan.read_bytes()).hexdigest() if scan and folder else file
    picture = Path(file).with_name(scan.name).as_posix() if scan else ""
    sheet = Sheet(picture, partial(Path, scan), page.size, page.regions()) if scan else None
    for number, line in enumerate(page.lines):
        image = folder and folder / f"{number}.png"
        own_fault = fault if not image else "" if image.exists() else "no outline inside the page"
        place = f"{file}:{line.element.sourceline}"
        name = f"{file}#{line.name or line.element.sourceline}"
        split, spot = split_named(file.rpartition("/")[0]), (sheet, number) if sheet else None
        yield Entry(name, image, line.text, place, owner, split, own_fault, spot=spot)


def _cut(page: Page, path: Path, folder: Path) -> None:
    scan = Scan(path, page.size)
    for number, line in enumerate(page.lines):
        if crop := scan.cut(line):
            (folder / f"{number}.png").write_bytes(cv2.imencode(".png", crop.pixels)[1].tobytes())
