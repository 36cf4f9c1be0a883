"""The words of one page: running text broken into lines, and the set phrases of a letter."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from synthgen.core.fields import PATTERN_KINDS, Field, parse_fields
from synthgen.text.cleaning import IDEOGRAPHS
from synthgen.text.cutting import IDEOGRAPH_WIDTH, split_words
from synthgen.text.line_index import TextSpan
from synthgen.text.patterns import Patterns

_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}\uac00-\ud7a3]")
_BEFORE_A_SYLLABLE = re.compile(r"(?<=[A-Za-z][a-z])(?=[b-df-gj-np-tv-xz][aeiouy][a-z])")
PAGE_NUMBER_CHARACTERS = "0123456789.-"
_PARAGRAPH_END = ""
_JOINED = re.compile(
    "[\u0300-\u036f\u0530-\u1dff\ufb1d-\ufeff]"
)  # marks, and scripts that join or run leftwards
_INVENTION_TRIES, _FIELD_TRIES = 3, 12
FIGURE_KINDS = ("date", "price", "phone", "code", "amount", "number")
_LENGTHS = {
    "text": 34,
    "address": 42,
    "street": 24,
    "town": 22,
    "word": 10,
    "number": 9,
    "amount": 10,
    "price": 10,
}
_LENGTHS |= {"tick": 3, "date": 12, "code": 14}
_USUAL_FIELDS = {
    "en": "Name: name; Witness: name; Street: street; Town: town; Date: date; Date of birth: date; Telephone: phone; "
    "Reference: code; Amount: amount; Total: amount; Number: number; Occupation: word; Remarks: text; Paid: tick; "
    "Married: tick; Signature: signature",
    "fr": "Nom: name; Témoin: name; Rue: street; Ville: town; Date: date; Date de naissance: date; Téléphone: phone; "
    "Référence: code; Montant: amount; Total: amount; Numéro: number; Profession: word; Observations: text; "
    "Payé: tick; Marié: tick; Signature: signature",
    "de": "Name: name; Zeuge: name; Straße: street; Ort: town; Datum: date; Geburtsdatum: date; Telefon: phone; "
    "Aktenzeichen: code; Betrag: amount; Summe: amount; Nummer: number; Beruf: word; Bemerkungen: text; "
    "Bezahlt: tick; Verheiratet: tick; Unterschrift: signature",
}


def usual_length(kind: str) -> int:
    """The letters that a field of this kind has room for."""
    return _LENGTHS.get(kind, 18)


def usual_fields(language: str) -> list[Field]:
    """For other languages they have no captions, and words of the corpus stand in."""
    fields = parse_fields(_USUAL_FIELDS.get(language, _USUAL_FIELDS["en"]))
    return fields if language in _USUAL_FIELDS else [each._replace(caption="") for each in fields]


class Vocabulary(NamedTuple):
    """What all the pages of a set draw on, besides the corpus."""

    patterns: Patterns | None
    figures: Patterns | None
    """For dates and amounts, where the corpus's script has no `patterns`."""
    hyphens: float
    fields: Sequence[Field]
    prescribed: bool
    """Whether every form and table has exactly these fields."""
    printable: Callable[[str], bool]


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
        vocabulary: Vocabulary,
        random: Random,
    ) -> None:
        self._words: Iterator[str] = itertools.cycle(words)
        self._source, self._next = words, next(self._words)
        self.drawable, self._patterns, self._random = drawable, vocabulary.patterns, random
        self._vocabulary, self.printable = vocabulary, vocabulary.printable
        self._hyphens = vocabulary.hyphens * drawable("-")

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
            if text and self.drawable(text):
                return text
        return self.line(length * self._random.uniform(0.5, 1))[0]

    def fields(self, count: int, around: Sequence[str] = ()) -> list[Field]:
        """Those of one form or table, with one of each kind in `around`."""
        fields, usable = list(self._vocabulary.fields), (self.printable, self.drawable)
        if not self._vocabulary.prescribed:
            needed = [next(each for each in fields if each.kind == kind) for kind in around]
            others = [each for each in fields if each not in needed]
            fields = self._random.sample(others, min(count - len(needed), len(others)))
            fields[1:1] = needed
            fields = [
                each
                if each.caption and any(can(each.caption) for can in usable)
                else each._replace(caption=self._caption())
                for each in fields
            ]
        return fields

    def field(self, kind: str, length: float) -> str:
        """An answer of about this length at most. Where the hand or the script has none, running text stands in."""
        fitting, patterns = "", self._patterns or (self._vocabulary.figures if kind in FIGURE_KINDS else None)
        for _ in range(_FIELD_TRIES if kind in PATTERN_KINDS and patterns else 0):
            assert patterns
            text = patterns.of_kind("name" if kind == "signature" else kind, self._random.getrandbits(63))
            foreign = not self._patterns and any(map(str.isalpha, text))
            if text and not foreign and self.drawable(text) and len(fitting := text) <= 1.2 * length:
                break
        return fitting or self._words_for(1 if kind == "word" else length * self._random.uniform(0.6, 1))

    def _caption(self) -> str:
        """The longest of a few words, without its punctuation."""
        words = self._words_for(7 if _IDEOGRAPH.search(self._next) else 24).split()
        bare = ("".join(c for c in word if unicodedata.category(c)[0] != "P") for word in words)
        return max(bare, key=len) or words[0]

    def _words_for(self, length: float) -> str:
        """With no word broken at the end."""
        hyphens, self._hyphens = self._hyphens, 0
        text, self._hyphens = self.line(length)[0], hyphens
        return text

    def for_a_comb(self, text: str) -> str:
        """In capitals. Empty unless its characters can stand alone, from left to right."""
        capitals = text.upper()
        alone = len(capitals) == len(text) and not _JOINED.search(text)
        return capitals if alone and self.drawable(capitals) else ""

    @property
    def suits_combs(self) -> bool:
        return not any(map(_JOINED.search, self._source))

    def headed(self, part: str, length: float) -> str:
        """Running text after a heading such as `P.S.`."""
        heading = self._patterns.letter_part(part, self._random.getrandbits(63)) if self._patterns else ""
        heading = heading if self.drawable(heading) else ""
        return f"{heading} {self.line(length - len(heading))[0]}".lstrip()

    def number(self, value: int) -> str:
        text = self._random.choice(("{}", "{}", "{}.", "- {} -")).format(value)
        return text if self.drawable(text) else self.line(1)[0]
