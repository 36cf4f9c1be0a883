"""Lists that give a set its splits, such as the `train.txt` and `val.txt` that kraken and tesstrain take."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from synthgen.core.errors import UserError
from synthgen.core.files import read_text
from synthgen.core.pictures import is_picture
from synthgen.documents.naming import split_named
from synthgen.documents.pairs import is_label
from synthgen.documents.picture_search import plain_name
from synthgen.documents.record import Document, Page

_SUFFIXES = (".txt", ".lst", ".list", ".uttlist")
_NOT_A_PICTURE = re.compile(r"\.(?:gt\.txt|xml|lstmf)$")
_SAFEST_FIRST = "test", "val", "train"

Parts = tuple[str, ...]


class SplitLists:
    """A row names a picture, its label or its XML, from any folder above it and with or without a suffix."""

    def __init__(self, files: Iterable[Path], root: Path) -> None:
        self._root = root
        self._rows: dict[str, set[Parts]] = {split: set() for split in _SAFEST_FIRST}
        for file in files:
            is_list = file.suffix.lower() in _SUFFIXES or file.stem == "list"  # tesstrain has `list.eval`
            if is_list and not is_label(file) and (split := split_named(file.name)):
                self._rows[split].update(_rows_of(file))
        self._endings = {
            split: {ending for row in rows for ending in _endings(row)} for split, rows in self._rows.items()
        }

    def applied(self, document: Document) -> Document:
        if not any(self._rows.values()):
            return document
        return document._replace(
            pages=[page._replace(split=self._split(page, document)) for page in document.pages]
        )

    def _split(self, page: Page, document: Document) -> str:
        """What is held out by any list, folder or column stays held out."""
        names = [] if page.is_line else [_parts(document.name)]
        if page.picture and page.picture.is_relative_to(self._root):
            names.append(_parts(page.picture.relative_to(self._root).as_posix()))
        for split in _SAFEST_FIRST:
            rows, endings = self._rows[split], self._endings[split]
            if split == page.split or any(each in endings or rows & _endings(each) for each in names):
                return split
        return ""


def _rows_of(file: Path) -> Iterator[Parts]:
    try:
        rows = read_text(file).splitlines()
    except (UserError, OSError):
        return  # it may be any text; if it is a table of labels, reading that reports the fault
    yield from filter(None, map(_parts, rows))


def _parts(name: str) -> Parts:
    path = PurePosixPath(_NOT_A_PICTURE.sub("", plain_name(name.strip().strip('"')).replace("\\", "/")))
    return (path.with_suffix("") if is_picture(path) else path).parts


def _endings(parts: Parts) -> set[Parts]:
    return {parts[start:] for start in range(len(parts))}
