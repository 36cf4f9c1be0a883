"""A typed transcript: finding it beside a scan, and reducing it to the letters that the ink can vouch for."""

import functools
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np

from synthgen import UserError, read_text
from synthgen.documents import (
    OUTPUT_FORMATS,
    Document,
    Page,
    checksum,
    checksums_beside,
    is_archive,
    mark_of_copies,
)
from synthgen.text.cleaning import normalise
from trainer.core.notices import log
from trainer.decoding.ngrams import Array

LARGEST_TRANSCRIPT = 50 << 20
# Two of Unicode's noncharacters mark where something was taken out.
_BREAK, _DOUBT = "\ufdd0", "\ufdd1"
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])[-¬⸗\xad][ \t]*\n\s*[-¬⸗]?(?=[^\W\d])")
_BRACKETS = re.compile(r"\[([^\[\]]{0,2000})\]")
_NOT_ON_PAPER = re.compile(r"[(\[]sic!?[)\]]|(?<=[^\W\d]{3})[¹²³⁰⁴-⁹]+|(?<=[.,;:])[¹²³⁰⁴-⁹]+", re.IGNORECASE)
_LONGEST_DOUBT = 2  # words
_OPENING = "([{«“„‘¿¡"
_GRAM, _COMMONEST_GRAM, _BIN = 5, 300, 250  # in letters, occurrences and letters
_MARGIN = 1500  # letters on either side of where a page seems to be


@functools.cache
def plain_letter(character: str) -> str:
    """Without case or accents, in which editors and models differ most. Empty for any other sign."""
    if character == "&":
        return character
    return unicodedata.normalize("NFKD", character)[0].casefold()[0] if character.isalnum() else ""


def letters_of(text: str) -> str:
    return "".join(map(plain_letter, text))


def _without_note(brackets: re.Match[str]) -> str:
    """A word or two may be a doubtful reading, or `illegible`, and then stand for ink. A page number does not."""
    is_note = len(brackets[1].split()) > _LONGEST_DOUBT or re.fullmatch(r"\D+\d+[rv]?\.?", brackets[1])
    return "" if is_note else _DOUBT


class Transcript:
    """Places in it are counted in letters: place n lies before the letter n."""

    def __init__(self, text: str) -> None:
        text = _BRACKETS.sub(_without_note, _NOT_ON_PAPER.sub("", _BROKEN_WORD.sub(_BREAK, text)))
        self.text = text = normalise(text)
        self._offsets = np.array([index for index, each in enumerate(text) if plain_letter(each)], np.int64)
        self.letters = letters_of(text)
        spaces = np.cumsum(np.frombuffer(text.encode("utf-32-le"), np.uint32) == ord(" "))[self._offsets]
        self.spaced: Array = np.diff(spaces, prepend=-1, append=-1) != 0
        """For each place, whether it is between two words."""
        self.joined: Array = np.diff(self._offsets, prepend=-2, append=-2) == 1
        """For each place, whether nothing at all parts its two letters."""

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place in range(len(self.letters) - _GRAM + 1):
            places[self.letters[place : place + _GRAM]].append(place)
        return {gram: own for gram, own in places.items() if len(own) <= _COMMONEST_GRAM}

    def window_for(self, reading: str, expected: int) -> range:
        """Where a page's text must be, if anywhere. Its cost does not grow with the transcript.

        `expected` is where the page before it ended, which settles a reading that is too poor to tell.
        """
        read = letters_of(reading)
        size = 3 * len(read) // 2 + 2 * _MARGIN
        if len(self.letters) <= size:
            return range(len(self.letters))
        votes: dict[int, float] = defaultdict(float, {expected // _BIN: 3.0})
        for offset in range(len(read) - _GRAM + 1):
            places = self._places.get(read[offset : offset + _GRAM], [])
            for place in places:
                votes[(place - offset) // _BIN] += len(places) ** -0.5
        best = max(
            votes, key=lambda at: sum(votes.get(at + step, 0) / (1 + abs(step)) for step in range(-3, 4))
        )
        first = min(max(best * _BIN - _MARGIN, 0), len(self.letters) - size)
        return range(first, first + size)

    def passage(self, start: int, stop: int) -> str:
        """The text between two places, with its punctuation."""
        marked = self.text[self._cut(start) : self._cut(stop)]
        return " ".join(re.sub(f"[{_BREAK}{_DOUBT}]", "", re.sub(f"{_BREAK}$", "-", marked)).split())

    def is_doubted(self, start: int, stop: int) -> bool:
        """Whether the editor has put something in brackets, here or right beside it, that the ink may have."""
        first = self._offsets[start - 1] if start else 0
        return _DOUBT in self.text[first : self._offsets[stop] if stop < len(self.letters) else None]

    def _cut(self, place: int) -> int:
        """Signs go with the word before them, unless they open something or touch the next word."""
        if not 0 < place < len(self.letters):
            return len(self.text) if place else 0
        after, before = int(self._offsets[place - 1]) + 1, int(self._offsets[place])
        signs = self.text[after:before]
        opening = re.search(rf"(?<= )(?:[{re.escape(_OPENING)}].*|\S*)$", signs)
        return after + opening.start() if opening else before


def transcript_of(page: Page, document: Document) -> Path | None:
    """The .txt file that is named after the page, after its file, or after its folder or zip file."""
    if not (scan := page.picture):
        return None
    folder = scan.resolve().parent if scan.parent.name in ("", "..") else scan.parent
    folder = folder.parent if folder.name in OUTPUT_FORMATS else folder
    stems = [f"{scan.stem}.p{page.number}"] * bool(page.number)
    stems += [scan.stem, scan.name, re.sub(r"\.p\d+$", "", scan.stem)]
    wanted = [*((scan.parent, stem) for stem in stems), (folder, folder.name), (folder.parent, folder.name)]
    wanted += [(document.folder.parent, document.folder.stem)] * is_archive(document.folder)
    found = (_texts_in(where, where.stat().st_mtime_ns).get(_plain_name(stem)) for where, stem in wanted)
    return next(filter(None, found), None)


@functools.lru_cache(8)
def _texts_in(folder: Path, _changed: int) -> dict[str, Path]:
    return {_plain_name(file.stem): file for file in folder.glob("*.txt", case_sensitive=False)}


def _plain_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def read_transcript(file: Path, accept_machine_text: bool) -> Transcript:
    if file.stat().st_size > LARGEST_TRANSCRIPT:
        raise UserError(f"{file} is larger than {LARGEST_TRANSCRIPT >> 20} MB. Give one for each document.")
    kept = rows = (text := read_text(file)).splitlines()
    if not accept_machine_text:
        unchecked = checksums_beside(file)
        kept = (
            []
            if mark_of_copies(text).exists()
            else [row for row in rows if checksum("", row) not in unchecked]
        )
    if len(kept) < len(rows):
        log.warning(
            f"Passing over {len(rows) - len(kept):,} lines of {file} that are a model's uncorrected reading. "
            "If you have checked them, give --accept-machine-text."
        )
    return Transcript("\n".join(kept))
