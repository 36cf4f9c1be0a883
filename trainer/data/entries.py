"""From lines as a data set lists them to splits of usable lines, with none dropped in silence."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from synthgen import UserError
from synthgen.documents import read_grey, split_named
from synthgen.text.cleaning import normalise
from trainer.core.alphabet import clean_text
from trainer.core.strokes import has_ink_for
from trainer.data.lines import Line, LineSet, ListedLines, Problem, Spot, hold_out

LONGEST_LABEL = 1000
_BY_LINE = "split by line, as no pages can be told apart"
_PLAIN = r"\x00-\u058f\u1d00-\u2bff"  # Latin, Greek, Cyrillic and signs, whose shapes no joiner changes
_SHAPELESS = re.compile(
    r"[\u3164\ufe00-\ufe0f\uffa0\ufff9-\ufffc\U000e0000-\U000e007f]"
    rf"|(?<![^{_PLAIN}])[\u034f\u180e\u200c\u200d]+(?![^{_PLAIN}])"
)
_PLACEHOLDER = re.compile(r"#{3,}|#(?:NAME\?|N/A|(?:VALUE|REF|NUM|NULL|DIV/0|ERROR)!)|Err:5\d\d")

Relabel = Callable[[str], str]


class Entry(NamedTuple):
    """A line as its data set lists it. Either half may be missing."""

    name: str
    image: Path | None
    text: str | None
    place: str = ""
    """The file, and the line in it, that a user would have to mend."""
    page: str = ""
    """Lines of one page or writer stay on one side of a split."""
    split: str = ""
    fault: str = ""
    """What the format's reader has found wrong already."""
    writer: str = ""
    spot: Spot | None = None


def assemble(listed: Iterable[Entry], name: str, kind: str, relabel: Relabel) -> LineSet:
    """Keep the set's own splits, or else hold out whole pages."""
    entries = _mark_repeats(list(listed))
    parts: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        parts[entry.split or "train"].append(entry)
    has_splits, method = "val" in parts, "its own splits"
    if not has_splits and "train" in parts:
        # Pages not transcribed yet must not become the validation set.
        whole = [entry for entry in parts["train"] if not _fault(entry, relabel)]
        owners: dict[str, Callable[[Entry], str]] = {
            "split by writer": lambda entry: entry.writer or entry.page,
            "split by page": lambda entry: entry.page,
        }
        if len({entry.writer for entry in whole}) < 2:
            del owners["split by writer"]
        grouping = (
            (method, owner)
            for method, owner in owners.items()
            if 1 < len(set(map(owner, whole))) < len(whole)
        )
        method, owner = next(grouping, (_BY_LINE, attrgetter("name")))
        _, parts["val"] = hold_out(whole, owner)
        held = set(parts["val"])
        parts["train"] = [entry for entry in parts["train"] if entry not in held]
    parts["all"] = entries
    splits = {
        split: partial(usable_lines, part, f"{name} ({split})", relabel) for split, part in parts.items()
    }
    spots: dict[object, Spot] = {entry.image: entry.spot for entry in entries if entry.image and entry.spot}
    default = "val" if has_splits else "test" if "test" in parts else "all"
    held_out = split_named(Path(name).name) in ("val", "test")
    return LineSet(
        f"{name} ({kind}, {method})", splits, default, spots, method == _BY_LINE, held_out=held_out
    )


def _mark_repeats(entries: list[Entry]) -> list[Entry]:
    """A picture, or a copy of it with the same letters, counts once, and as held out if any of its listings says so."""
    seen: set[object] = set()
    for index in sorted(range(len(entries)), key=lambda index: entries[index].split not in ("val", "test")):
        entry = entries[index]
        if entry.image and entry.text and not entry.fault and os.access(entry.image, os.R_OK):
            letters = "".join(filter(str.isalnum, clean_text(entry.text))).casefold()
            signs = {entry.image, (hashlib.sha1(entry.image.read_bytes()).digest(), letters)}
            entries[index] = (
                entry._replace(fault="an image that is listed already") if signs & seen else entry
            )
            seen |= signs
    return entries


def _label(text: str, relabel: Relabel) -> str:
    """A soft hyphen is invisible, except at the end of a line. A recipe may replace any such sign before it goes."""
    text = relabel(unicodedata.normalize("NFC", " ".join(text.split())))
    return normalise(_SHAPELESS.sub("", re.sub(r"(?<!-)\xad(?=[^\w!-~]*$)", "-", text)))


def _is_garbled(text: str) -> bool:
    """Whether a program has lost a character, or has taken UTF-8 for a Windows code page, as in `cafÃ©`."""
    if re.search("[ÃÂÐ]|â€", text):
        with suppress(UnicodeError):
            return bool(text.encode("cp1252").decode())
    return "\ufffd" in text


def _fault(entry: Entry, relabel: Relabel) -> str:
    text = entry.text or ""
    if entry.fault:
        return entry.fault
    if len(text) > LONGEST_LABEL:
        return f"a label of over {LONGEST_LABEL:,} characters"
    if not (label := _label(text, relabel)):
        return "no label"
    if _PLACEHOLDER.fullmatch(label):
        return "a placeholder or a spreadsheet's error in place of a label"
    if _is_garbled(label):
        return "garbled characters in the label (open the original as UTF-8, and save it again)"
    if len(text.strip().splitlines()) > 1:
        return "a label of several lines"
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in "".join(text.split())):
        return "control codes in the label"
    return "" if entry.image else "no image"


def usable_lines(entries: Iterable[Entry], where: str, relabel: Relabel) -> ListedLines:
    """Decode every picture once, so that a bad one is reported now and does not stop a run later."""
    lines, problems = [], []
    for entry in entries:
        if not (fault := _fault(entry, relabel)) and entry.image and entry.text:
            try:
                grey, text = read_grey(entry.image, entry.name), _label(entry.text, relabel)
                if has_ink_for(grey, text):
                    aspect = grey.shape[1] / len(grey)
                    lines.append(Line(entry.name, entry.image, text, aspect, entry.page, entry.place))
                else:
                    fault = "a label but no ink"
            except UserError:
                fault = "an unreadable image"
        if fault:
            problems.append(Problem(entry.place or entry.name, entry.name, fault))
    return ListedLines(lines, problems, where)
