"""A corpus as numbered lines that some font can draw, indexed once on disk and read without being loaded.

The text is divided into passages, each covered by a single font. The index has one record for each line
of each passage. A pass over the corpus visits every record once, and cuts the passages in its own way.
"""

import itertools
import json
import os
import struct
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.files import (
    atomic_path,
    cache_folder,
    fingerprint,
    source_hash,
    stored_input,
    write_atomically,
)
from synthgen.core.randomness import key_of, subkey
from synthgen.core.recipe import Text
from synthgen.fonts.choice import Coverage
from synthgen.text.corpus import Corpus, stored_articles
from synthgen.text.cutting import code_points, count_lines, cut_line, split_words

LINES_PER_PASSAGE, LONGEST_WORD = 24, 80
_FEW_ARTICLES = 1000
_RECORD = struct.Struct("<QIHHBB")  # passage start, distance back to its article, two sizes, line, lines


class TextSpan(NamedTuple):
    """A line of a passage."""

    text: str
    """With the space that follows it, if there is one."""
    article: str
    opens: bool
    """Whether it does not continue the span before it."""


class LineIndex:
    """The lines of one split of one corpus."""

    def __init__(
        self,
        corpus: Corpus,
        coverage: Coverage,
        text: Text,
        split: str,
        splits: Sequence[str],
        corpora: Sequence[Corpus],
        portion: tuple[float, float] = (0, 1),
    ) -> None:
        """`corpora` are all those of the set, as any of them may hold out a copy of a paragraph.

        Indexes whose `portion`s do not overlap share no paragraph.
        """
        held_out = {name: text.held_out for name in sorted(splits) if name != "train"}
        searched = [each.sha256 for each in corpora] if held_out and text.hold_out_copies else []
        characters = sorted(set(coverage.character_sets))
        settings = [
            corpus.sha256,
            characters,
            coverage.alphabet,
            text.mean_length,
            text.cut_unspaced,
            split,
            held_out,
            portion,
        ]
        code = source_hash("text/line_index.py", "text/cutting.py", "text/cleaning.py", "fonts/choice.py")
        index = cache_folder("spans") / fingerprint([settings, searched, code])
        summary = index.with_suffix(".json")
        if not (summary.exists() and index.exists()):
            with atomic_path(index) as temporary, temporary.open("wb") as out:
                indexer = _Indexer(Coverage(characters, coverage.alphabet), text, portion, out)
                indexer.read(corpus.sha256, split, held_out, _taken(searched, split, held_out))
            write_atomically(summary, json.dumps(indexer.summary()).encode())
        facts = json.loads(summary.read_bytes())
        self.corpus = corpus
        self.count: int = facts["lines"]
        self.characters: str = facts["characters"]
        self.dropped_words: int = facts["dropped_words"]
        self.dropped_share: float = facts["dropped_letters"] / max(
            facts["dropped_letters"] + facts["kept_letters"], 1
        )
        self.missing: str = facts["missing"]
        """Characters that no font draws, the most frequent first."""
        self._short_share, self._syllables = text.short_lines, text.cut_unspaced
        self._index, self._text = _Slices(index), _Slices(stored_input(corpus.sha256))
        if not self.count and not facts["dropped_letters"] and portion != (0, 1):
            raise UserError(
                f"{corpus.name} has too few paragraphs to give each recipe its own. Use a larger corpus."
            )
        self._check(facts["kept_letters"], facts["dropped_letters"], split, bool(coverage.alphabet))

    def line(self, number: int, key: int) -> TextSpan:
        """`key` decides where the passage is cut."""
        record = self._index.read(number * _RECORD.size, _RECORD.size)
        start, article, name_size, size, line, lines = _RECORD.unpack(record)
        passage = self._text.read(start, size).decode()
        first, stop = cut_line(
            code_points(passage), line, lines, subkey(key, start), self._short_share, self._syllables
        )
        return TextSpan(passage[first:stop], self._text.read(start - article, name_size).decode(), line == 0)

    def _check(self, kept: int, dropped: int, split: str, restricted: bool) -> None:
        # Drawing only the numbers and names in a foreign text would quietly make a useless set.
        if dropped and (not self.count or (not restricted and kept < dropped / 4)):
            lacking = f"they lack {' '.join(self.missing[:20])}" if self.missing else "its words are too long"
            lacking += "" if self.missing or self._syllables else " with text.cut_unspaced = false"
            limit = " and --alphabet" if restricted else ""
            raise UserError(
                f"The {split} fonts{limit} do not fit {self.corpus.name}: {lacking}. "
                "Add fonts for this text with --fonts, or choose other text."
            )
        if not self.count:
            raise UserError(
                f"{self.corpus.name} has too few articles for a {split} split. Use a larger corpus."
            )


class _Indexer:
    def __init__(self, coverage: Coverage, text: Text, portion: tuple[float, float], out: BinaryIO) -> None:
        self._portion = portion
        self._coverage, self._mean_length, self._out = coverage, text.mean_length, out
        self._longest, self._syllables = LINES_PER_PASSAGE * text.mean_length, text.cut_unspaced
        self._characters: set[str] = set()
        self._missing: Counter[str] = Counter()
        self._counts = dict.fromkeys(("lines", "dropped_words", "kept_letters", "dropped_letters"), 0)

    def summary(self) -> dict[str, object]:
        missing = "".join(character for character, _ in self._missing.most_common(200))
        return {**self._counts, "characters": "".join(sorted(self._characters)), "missing": missing}

    def read(self, sha256: str, split: str, held_out: dict[str, float], taken: set[int]) -> None:
        path, split_of = stored_input(sha256), _splitter(sha256, held_out)
        size, offset = path.stat().st_size, 0
        bar = tqdm(None, "Indexing text", size, unit="B", unit_scale=True, delay=2, leave=False, disable=None)
        with bar, path.open("rb") as articles:
            for line in articles:
                name, *paragraphs = line[:-1].split(b"\t")
                if not held_out or split_of(name) == split:
                    start = offset + len(name) + 1
                    for paragraph in paragraphs:
                        if (not taken or hash(paragraph) not in taken) and self._in_portion(paragraph):
                            self._add(paragraph.decode(), start, offset, len(name))
                        start += len(paragraph) + 1
                offset += len(line)
                bar.update(len(line))

    def _in_portion(self, paragraph: bytes) -> bool:
        low, high = self._portion
        return high - low == 1 or low <= key_of(paragraph) / 2**63 < high

    def _add(self, paragraph: str, start: int, article: int, name_size: int) -> None:
        for piece, drawable in self._passages(paragraph):
            if drawable and (passage := piece.rstrip()):
                lines = count_lines(code_points(passage), self._mean_length, self._syllables)
                place = (start, start - article, name_size, len(passage.encode()))
                self._out.write(b"".join(_RECORD.pack(*place, line, lines) for line in range(lines)))
                self._counts["lines"] += lines
            self._counts["kept_letters" if drawable else "dropped_letters"] += len(piece)
            start += len(piece.encode())

    def _passages(self, paragraph: str) -> Iterator[tuple[str, bool]]:
        """Consecutive pieces that add up to the paragraph, each with whether it can be drawn."""
        characters = set(paragraph)
        fits = len(paragraph) <= self._longest and self._coverage.of(characters)
        if fits and max(map(len, paragraph.split())) <= LONGEST_WORD:
            self._characters |= characters
            yield paragraph, True
            return
        # Equal parts, so that a long paragraph does not end in a stub.
        longest = len(paragraph) // (len(paragraph) // self._longest + 1) + 1
        fonts = self._coverage.everything
        doubtful = {character for character in characters if self._coverage.of(character) != fonts}
        passage = ""
        for word in split_words(paragraph, self._syllables):
            own = self._coverage.everything if doubtful.isdisjoint(word) else self._coverage.of(word)
            own = own if len(word) <= LONGEST_WORD else 0
            if not fonts & own or len(passage) > longest:
                self._characters.update(passage)
                yield passage, True
                passage, fonts = "", self._coverage.everything
            if own:
                passage, fonts = passage + word, fonts & own
            else:
                self._counts["dropped_words"] += 1
                self._missing.update(character for character in word if not self._coverage.of(character))
                yield word, False
        self._characters.update(passage)
        yield passage, True


def _taken(corpora: Sequence[str], split: str, held_out: dict[str, float]) -> set[int]:
    """The hashes of the paragraphs that another split has first claim on: test, then validation, then train."""
    earlier = list(itertools.takewhile(split.__ne__, held_out))
    taken: set[int] = set()
    for sha256 in corpora if earlier else ():
        split_of = _splitter(sha256, held_out)
        for name, *paragraphs in (line[:-1].split(b"\t") for line in stored_articles(sha256)):
            taken.update(map(hash, paragraphs) if split_of(name) in earlier else ())
    return taken


def _splitter(sha256: str, held_out: dict[str, float]) -> Callable[[bytes], str]:
    """An article's split. Where chance gives a split none of a few articles, it takes one from training."""
    first = itertools.islice(stored_articles(sha256), _FEW_ARTICLES)
    splits = {name: _split_of(name, held_out) for name in (line.partition(b"\t")[0] for line in first)}
    if len(splits) < _FEW_ARTICLES:
        spare = sorted((name for name, split in splits.items() if split == "train"), key=key_of)[:-1]
        splits |= zip(spare, [split for split in held_out if split not in splits.values()], strict=False)
    return lambda name: splits.get(name) or _split_of(name, held_out)


def _split_of(article: bytes, held_out: dict[str, float]) -> str:
    chance = key_of(article) / 2**63
    for split, share in held_out.items():
        if (chance := chance - share) < 0:
            return split
    return "train"


class _Slices:
    """Reads parts of a file. Unlike a memory map, it does not grow the process as the reads spread."""

    def __init__(self, path: Path) -> None:
        self._path, self._owner, self._lock = path, 0, threading.Lock()

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            if self._owner != os.getpid():  # forked processes would share one file position
                self._file, self._owner = self._path.open("rb", buffering=0), os.getpid()
            self._file.seek(start)
            return self._file.read(size)

    def __del__(self) -> None:
        if self._owner:
            self._file.close()
