"""Line pictures beside their labels: NAME.png and NAME.gt.txt, as kraken and tesstrain keep them."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from synthgen import UserError, read_text
from trainer.data.entries import Entry, page_of, split_named
from trainer.data.pictures import is_picture

LABEL_SUFFIX = ".gt.txt"
_PROCESSED = re.compile(r"\.(?:bin|nrm)$")  # ocropus keeps NAME.bin.png beside NAME.gt.txt


def is_label(file: Path) -> bool:
    return file.name.lower().endswith(LABEL_SUFFIX)


def read_pairs(folder: Path, files: Sequence[Path], taken: Collection[Path]) -> Iterator[Entry]:
    """`taken` are the pictures that another format accounts for."""
    images: dict[str, Path] = {}
    labels: dict[str, Path] = {}
    for file in files:
        relative = file.relative_to(folder)
        if is_label(file):
            labels[relative.as_posix()[: -len(LABEL_SUFFIX)]] = file
        elif is_picture(file) and file not in taken:
            images[_PROCESSED.sub("", relative.with_suffix("").as_posix())] = file
    for name in sorted(images.keys() | labels.keys()):
        place = (labels.get(name) or images[name]).relative_to(folder).as_posix()
        entry = Entry(
            name, images.get(name), None, place, page_of(name), split_named(name.rpartition("/")[0])
        )
        try:
            yield entry._replace(text=read_text(labels[name])) if name in labels else entry
        except UserError:
            yield entry._replace(text="", fault="a label that is not UTF-8 text")
