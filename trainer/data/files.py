"""Finding a user's files, and turning labelled pictures into lines without dropping any in silence."""

import glob
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from synthgen import UserError, cache_folder
from trainer.alphabet import clean_text
from trainer.data.images import read_grey
from trainer.data.lines import Line, ListedLines, stable_hash
from trainer.notices import log

_NAMED_IN_A_NOTICE = 8


class Entry(NamedTuple):
    """A line as its data set lists it. Either half may be missing."""

    name: str
    image: Path | None
    text: str | None


def files_below(folder: Path) -> list[Path]:
    """Visible files in name order. Unlike `Path.rglob`, this follows linked folders."""
    paths = (folder / name for name in sorted(glob.iglob("**", root_dir=folder, recursive=True)))  # noqa: PTH207
    return [path for path in paths if not path.is_dir()]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def usable_lines(entries: Iterable[Entry], where: str) -> ListedLines:
    """Decode every picture once, so that a bad one is reported now and does not stop a run later."""
    lines = []
    left_out: dict[str, list[str]] = defaultdict(list)
    for name, image, text in entries:
        if not text or not clean_text(text):
            left_out["no label"].append(name)
        elif len(text.strip().splitlines()) > 1:
            left_out["a label of several lines"].append(name)
        elif any(unicodedata.category(character) == "Cc" for character in clean_text(text)):
            left_out["control codes in the label"].append(name)
        elif image is None:
            left_out["no image"].append(name)
        else:
            try:
                height, width = read_grey(image, name).shape
                lines.append(Line(name, image, clean_text(text), width / height))
            except UserError:
                left_out["an unreadable image"].append(name)
    faults = [f"{len(names):,} with {fault} ({_list(names)})" for fault, names in left_out.items()]
    if not lines:
        raise UserError(
            f"No usable lines in {where}: {'; '.join(faults) or 'it is empty'}. Add or repair them."
        )
    for fault in faults:
        log.warning(f"Lines left out of {where}: {fault}.")
    return ListedLines(lines)


def _list(names: list[str]) -> str:
    if len(names) <= _NAMED_IN_A_NOTICE:
        return ", ".join(names)
    listing = "\n".join(names) + "\n"
    report = cache_folder("left-out") / f"{stable_hash(listing)[:12]}.txt"
    report.write_text(listing, encoding="utf-8", errors="replace")
    return f"{names[0]} and the others in {report}"
