"""Finding everything that a model could read in a folder, a zip file or a single file."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.core.files import files_below
from synthgen.core.pictures import count_pages, is_picture
from synthgen.documents.archives import is_archive, unpacked
from synthgen.documents.formats import read_xml
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document, Page
from synthgen.documents.xml import is_xml

_UNREADABLE = (".djvu", ".jxl")
_FAULTS = UserError, OSError, ValueError


def find_scans(path: Path, ignored: Callable[[Path], bool] = lambda _: False) -> Iterator[Document]:
    """One document at a time. A plain picture is a page with no regions, and a bad file has a `fault`."""
    try:
        if is_archive(path) or path.is_dir():
            yield from _folder(unpacked(path) if is_archive(path) else path, path, ignored)
        elif not is_xml(path):
            yield from _plain(path, path.name, path.parent)
        elif document := _marked(path, path.name, path.parent, Pictures(path.parent)):
            yield document
        else:
            raise UserError(f"{path} is neither PAGE nor ALTO. Give the XML of a page.")
    except _FAULTS as error:
        yield Document(path.name, folder=path.parent, fault=str(error))


def natural_order(path: Path) -> list[list[str | int]]:
    """A key by which page 2 comes before page 10, whatever the letter case."""
    return [
        [
            int(run) if place % 2 else run
            for place, run in enumerate(re.split(r"([0-9]{1,30})", part.casefold()))
        ]
        for part in (*path.parent.parts, path.stem, path.suffix)
    ]


def _folder(folder: Path, shown: Path, ignored: Callable[[Path], bool]) -> Iterator[Document]:
    files = sorted((file for file in files_below(folder) if not ignored(file)), key=natural_order)
    names = {file: str(file.relative_to(folder)) for file in files}
    pictures, scans, marked = Pictures(folder, files), dict[Path | None, set[int | None]](), False
    for file in filter(is_xml, files):
        try:
            if document := _marked(file, names[file], shown, pictures):
                marked = True
                for page in document.pages:
                    scans.setdefault(page.picture, set()).add(page.number)
                yield document
        except _FAULTS as error:
            yield Document(names[file], folder=shown, fault=str(error))
    loose = [file for file in files if is_picture(file) and None not in scans.get(file, ())]
    for file in loose:
        yield from _plain(file, names[file], shown, scans.get(file, ()))
    archives = list(filter(is_archive, files)) if folder == shown else []
    yield from (document for archive in archives for document in find_scans(archive))
    for name in (names[file] for file in files if file.suffix.lower() in _UNREADABLE):
        fault = f"{shown / name} is in a format that cannot be read. Save it as PNG or JPEG."
        yield Document(name, folder=shown, fault=fault)
    if not (loose or marked or archives):
        raise UserError(f"{shown} holds no images. Name a folder of pictures, or of PAGE or ALTO files.")


def _plain(file: Path, name: str, shown: Path, marked: Collection[int | None] = ()) -> Iterator[Document]:
    """A document for each page of the picture, less those that are `marked` out in XML."""
    try:
        count = count_pages(file, str(shown / name))
    except UserError as error:
        yield Document(name, [Page(file.name, picture=file)], folder=shown, fault=str(error))
        return
    for number in range(1, count + 1) if count > 1 else [] if marked else [None]:
        if number not in marked:
            yield Document(name, [Page(file.name, picture=file, number=number)], folder=shown)


def _marked(file: Path, name: str, shown: Path, pictures: Pictures) -> Document | None:
    if not (document := read_xml(file, str(shown / name), pictures)):
        return None
    fault = "" if document.pages else f"{shown / name} describes no page. Export it again."
    missing = "Its picture {} was not found. Put it beside the XML."
    pages = [
        page._replace(fault="" if page.picture else missing.format(page.image)) for page in document.pages
    ]
    return document._replace(name=name, pages=pages, folder=shown, fault=fault)
