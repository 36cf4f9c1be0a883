"""Line pictures beside their labels: NAME.png and NAME.gt.txt, as kraken and tesstrain keep them."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.core.files import read_text
from synthgen.core.pictures import is_pdf, is_picture
from synthgen.documents.naming import split_named
from synthgen.documents.picture_search import plain_name
from synthgen.documents.record import Document, Page, PageLine

_LABEL_SUFFIX = ".gt.txt"
_PROCESSED = re.compile(r"\.(?:bin|nrm)$")  # ocropus keeps NAME.bin.png beside NAME.gt.txt


def is_label(file: Path) -> bool:
    return file.name.lower().endswith(_LABEL_SUFFIX)


def read_pairs(
    folder: Path, files: Sequence[Path], scans: Collection[Path | None], listed: Collection[Path | None]
) -> Document:
    """Pictures that are the `scans` of pages are left out, and those `listed` in a table need no label here."""
    images: dict[str, Path] = {}
    pdfs: dict[str, Path] = {}
    labels: dict[str, Path] = {}
    for file in files:
        relative = file.relative_to(folder)
        if is_label(file):
            labels[relative.as_posix()[: -len(_LABEL_SUFFIX)]] = file
        elif is_picture(file) and file not in scans:
            (pdfs if is_pdf(file) else images)[_PROCESSED.sub("", relative.with_suffix("").as_posix())] = file
    images = {
        name: file for name, file in pdfs.items() if name in labels
    } | images  # others are guides and such
    unlabelled = {plain_name(name): name for name in images if name not in labels}
    for name in labels.keys() - images.keys():
        if twin := unlabelled.pop(plain_name(name), None):
            images[name] = images.pop(twin)
    pages = []
    for name in sorted(labels.keys() | {name for name, image in images.items() if image not in listed}):
        try:
            text, fault = read_text(labels[name]).rstrip("\x1a") if name in labels else "", ""
        except UserError:
            text, fault = "", "a label that is not UTF-8 text"
        except OSError:
            text, fault = "", "a label that cannot be opened"
        place = (labels.get(name) or images[name]).relative_to(folder).as_posix()
        page = Page.of_line(
            name, PageLine(text, name=name, place=place), picture=images.get(name), fault=fault
        )
        pages.append(page._replace(split=split_named(name.rpartition("/")[0])))
    return Document(folder.name, pages, "pairs")
