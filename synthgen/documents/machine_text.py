"""Telling a model's text from a person's, so that a reading never becomes truth.

A file with a model's text carries a note with a checksum for each such line. A line that no longer fits its
checksum has been corrected.
"""

import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from synthgen.core.files import cache_folder, fingerprint, read_text

_NOTE = re.compile(r"Machine text, read by .*?\. Uncorrected lines: \[([\da-f\s]*)\]", re.DOTALL)


def checksum(name: str, text: str) -> str:
    return f"{zlib.crc32(' '.join([name, *text.split()]).encode(errors='replace')):08x}"


def machine_note(model: str, lines: Iterable[tuple[str, str]]) -> str:
    """`lines` are the name and the text of each line that the model wrote."""
    checksums = " ".join(checksum(*line) for line in lines)
    return f"Machine text, read by {model or 'a model'}. Uncorrected lines: [{checksums}]"


def noted_checksums(text: str) -> set[str] | None:
    """None if the text holds no note."""
    return set(note[1].split()) if (note := _NOTE.search(text)) else None


def without_note(text: str) -> str:
    return _NOTE.sub("", text).strip()


def note_beside(table: Path) -> Path:
    """A table has no place for a note, so that is a hidden file of its own."""
    return table.with_name(f".{table.name}.machine-text")


def checksums_beside(table: Path) -> set[str]:
    return (note_beside(table).is_file() and noted_checksums(read_text(note_beside(table)))) or set()


def mark_of_copies(text: str) -> Path:
    """A copy of a text file leaves its note behind. So this empty file says that a model wrote exactly this text."""
    return cache_folder("machine-text") / fingerprint(text.split())
