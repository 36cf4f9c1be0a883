"""The words of one page: running text broken into lines, and the set phrases of a letter."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from random import Random

from synthgen.text.cleaning import IDEOGRAPHS
from synthgen.text.cutting import IDEOGRAPH_WIDTH, split_words
from synthgen.text.line_index import TextSpan
from synthgen.text.patterns import Patterns

_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}\uac00-\ud7a3]")
_BEFORE_A_SYLLABLE = re.compile(r"(?<=[A-Za-z][a-z])(?=[b-df-gj-np-tv-xz][aeiouy][a-z])")
PAGE_NUMBER_CHARACTERS = "0123456789.-"
_PARAGRAPH_END = ""
_INVENTION_TRIES = 3


def length_of(text: str) -> float:
    """In Latin letters."""
    return len(text) + (0 if text.isascii() else (IDEOGRAPH_WIDTH - 1) * len(_IDEOGRAPH.findall(text)))


def words_of(spans: Sequence[TextSpan], drawable: Callable[[str], bool], syllables: bool) -> list[str]:
    """Each with the space that follows it, and an empty one between paragraphs."""
    words = []
    for span in spans:
        words += [_PARAGRAPH_END] * span.opens
        found = split_words(span.text, syllables)
        words += found if drawable(span.text) else filter(drawable, found)
    return words


class PageText:
    def __init__(
        self,
        words: Sequence[str],
        drawable: Callable[[str], bool],
        patterns: Patterns | None,
        hyphens: float,
        random: Random,
    ) -> None:
        self._words: Iterator[str] = itertools.cycle(words)
        self._next = next(self._words)
        self._drawable, self._patterns, self._random = drawable, patterns, random
        self._hyphens = hyphens * drawable("-")

    def line(self, length: float) -> tuple[str, bool]:
        """As much of the running text as fits, and whether a paragraph ends with it."""
        while self._next == _PARAGRAPH_END:
            self._next = next(self._words)
        text, room = "", length + 1
        while self._next != _PARAGRAPH_END and (room >= (needed := length_of(self._next)) or not text):
            text, room, self._next = text + self._next, room - needed, next(self._words)
        # About a third of the words that do not fit can be parted.
        if self._random.random() < 3 * self._hyphens:
            cuts = [cut.start() for cut in _BEFORE_A_SYLLABLE.finditer(self._next) if cut.start() < room - 1]
            if cuts:
                text, self._next = f"{text}{self._next[: cuts[-1]]}-", self._next[cuts[-1] :]
        return text.rstrip(), self._next == _PARAGRAPH_END

    def invent(self, part: str, length: float) -> str:
        """A line of one of a letter's parts. Where the hand or the script has none, running text stands in."""
        for _ in range(_INVENTION_TRIES if self._patterns else 0):
            assert self._patterns
            text = self._patterns.letter_part(part, self._random.getrandbits(63))
            if text and self._drawable(text):
                return text
        return self.line(length * self._random.uniform(0.5, 1))[0]

    def headed(self, part: str, length: float) -> str:
        """Running text after a heading such as `P.S.`."""
        heading = self._patterns.letter_part(part, self._random.getrandbits(63)) if self._patterns else ""
        heading = heading if self._drawable(heading) else ""
        return f"{heading} {self.line(length - len(heading))[0]}".lstrip()

    def number(self, value: int) -> str:
        text = self._random.choice(("{}", "{}", "{}.", "- {} -")).format(value)
        return text if self._drawable(text) else self.line(1)[0]
