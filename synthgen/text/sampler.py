"""The label for each index: drawn from the corpora without replacement, and without state."""

import bisect
import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from synthgen.core.errors import UserError
from synthgen.core.randomness import permute, subkey, uniform
from synthgen.core.recipe import Text
from synthgen.fonts.choice import Coverage
from synthgen.text.line_index import LineIndex, TextSpan

if TYPE_CHECKING:
    from synthgen.text.patterns import Patterns

ROUND = 1000  # lines in which each source gets its exact share
PATTERN_TRIES = 300
_RUN = 32  # lines that stay together when text is shuffled for pages
_AND = re.compile(r"(?<= )(and|et|und)(?= )")
# A short word before a full stop is taken for an abbreviation.
_HARD_ENDING = re.compile(r"(?<=[бвгджзклмнпрстфхцчшщ])\b(?:(?!\.)|(?<=\w{4}))")
_BEFORE_A_VOWEL = re.compile("и(?=[аеёийоуыэюя])")
_LAST_SYLLABLES = re.compile(r"(?<=[a-z]{2})([a-z])[b-df-gj-np-tv-xz][aeiouy][a-z]{1,3}$")


class Label(NamedTuple):
    text: str
    source: str
    fonts: int
    """One bit for each hand that covers the text."""
    kind: str = "prose"


class TextSampler:
    def __init__(self, corpora: Sequence[LineIndex], coverage: Coverage, settings: Text, key: int) -> None:
        self._coverage, self._settings, self._key = coverage, settings, key
        found = set(settings.alphabet).union(*(lines.characters for lines in corpora))
        found |= set("".join(found).upper() + "-" * bool(settings.hyphens) + "&" * bool(settings.ampersands))
        found |= set("ъіЪІ" * bool(settings.old_russian and "ы" in found))
        self._characters = frozenset(c for c in found if coverage.of(c)) | {" "}
        self._rare = [c for c in sorted(self._characters) if _stands_alone(c)]
        weighted = any(lines.corpus.weight is not None for lines in corpora)
        self.pools = [_Pool([lines]) for lines in corpora] if weighted else [_Pool(corpora)]
        self.weights = weights = [lines.corpus.weight or 1.0 for lines in corpora] if weighted else [1.0]
        patterns = settings.patterns if settings.patterns and self._patterns_suit else 0.0
        self.alphabet = "".join(sorted(self._characters))
        self._turns = interleave([(1 - patterns) * weight / sum(weights) for weight in weights] + [patterns])
        self._per_round = Counter(source for source, _ in self._turns)

    def label(self, index: int, key: int) -> Label:
        source, turn = self._turns[index % ROUND]
        if source == len(self.pools):
            return self._pattern(key)
        ordinal = index // ROUND * self._per_round[source] + turn
        span, article, _ = self.pools[source].line(ordinal, subkey(self._key, source))
        text = span.rstrip()
        boosted = self._boost(text, key)
        if boosted != text and self._characters.issuperset(boosted) and (fonts := self._coverage.of(boosted)):
            return Label(boosted, article, fonts)
        return Label(text, article, self._coverage.of(text))

    def running_text(self, pool: int, first: int, count: int) -> list[TextSpan]:
        """Consecutive lines of an endless text, in which no line returns before all others have come."""
        key = subkey(self._key, pool)
        return [self.pools[pool].running_line(ordinal, key) for ordinal in range(first, first + count)]

    def patterns(self) -> "Patterns | None":
        """None if invented names and dates do not suit the corpus."""
        return self._patterns if self._patterns_suit else None

    def passes(self, lines: int) -> list[tuple[LineIndex, float]]:
        """How many times each corpus is gone through in the first `lines` lines."""
        return [
            (member, lines * self._per_round[source] / ROUND / pool.count)
            for source, pool in enumerate(self.pools)
            for member in pool.members
        ]

    def _boost(self, text: str, key: int) -> str:
        settings, chance = self._settings, uniform(key, 0)
        if settings.old_russian and "ы" in self._characters and uniform(key, 10) < settings.old_russian:
            text = _BEFORE_A_VOWEL.sub("і", _HARD_ENDING.sub("ъ", text))
        if chance < settings.upper_case:
            text = unicodedata.normalize("NFC", text.upper())
        elif chance < settings.upper_case + settings.title_case:
            text = unicodedata.normalize("NFC", " ".join(w[:1].upper() + w[1:] for w in text.split(" ")))
        if settings.ampersands and uniform(key, 9) < settings.ampersands:
            text = _AND.sub("&", text)
        if uniform(key, 8) < settings.hyphens:
            text = _LAST_SYLLABLES.sub(r"\1-", text)
        if settings.rare_characters and self._rare and uniform(key, 1) < settings.rare_characters:
            words = text.split(" ")
            extra = (self._rare[subkey(key, 4 + i) % len(self._rare)] for i in range(1 + subkey(key, 2) % 3))
            words.insert(subkey(key, 3) % (len(words) + 1), "".join(extra))
            text = unicodedata.normalize("NFC", " ".join(words))
        return text

    @functools.cached_property
    def _patterns_suit(self) -> bool:
        """Loads patterned text, and says if it suits the corpus. Unless asked for, it must keep to its characters."""
        from synthgen.text.patterns import Patterns  # Faker is slow to import

        self._patterns = Patterns(locale := self._settings.locale or "en_US", self._settings.kinds)
        trials = [self._patterns.make(key)[0] for key in range(40)]
        if asked_for := bool(self._settings.locale or self._settings.kinds):
            more = "".join(self._patterns.make(key)[0] for key in range(400))
            self._characters |= {
                character
                for character in set(more + more.upper() * bool(self._settings.kinds))
                if self._coverage.of(character)
            }
        fitting = [text for text in trials if self._fonts_for_pattern(text)]
        if asked_for and len(fitting) < len(trials) / 4:
            lacking = sorted(c for c in set("".join(trials)) if not self._coverage.of(c))
            raise UserError(
                f"Patterned text in {locale} needs {' '.join(lacking[:20])}, "
                "which the fonts or the alphabet lack. Add fonts, or choose another locale."
            )
        sample = "".join(self.pools[0].line(i, 0).text.rstrip() for i in range(20))
        is_latin = sum(ord(character) > 0x24F for character in sample) <= len(sample) / 4
        return asked_for or (is_latin and len(fitting) >= len(trials) / 2)

    def _fonts_for_pattern(self, text: str) -> int:
        return self._coverage.of(text) if text and self._characters.issuperset(text) else 0

    def _pattern(self, key: int) -> Label:
        for attempt in range(PATTERN_TRIES):
            text, kind = self._patterns.make(subkey(key, attempt))
            if self._settings.kinds and uniform(key, 0) < self._settings.upper_case:
                text = unicodedata.normalize("NFC", text.upper())
            if fonts := self._fonts_for_pattern(text):
                return Label(text, "pattern", fonts, kind)
        raise UserError("The fonts cannot draw patterned text. Set text.patterns = 0 in the recipe.")


class _Pool:
    """Corpora that are shuffled together, afresh for each pass."""

    def __init__(self, members: Sequence[LineIndex]) -> None:
        self.members = members
        self._firsts = list(itertools.accumulate((member.count for member in members), initial=0))
        self.count = self._firsts[-1]

    def line(self, ordinal: int, key: int) -> TextSpan:
        passes, position = divmod(ordinal, self.count)
        pass_key = subkey(key, passes)
        return self._numbered(permute(pass_key, position, self.count), pass_key)

    def running_line(self, ordinal: int, key: int) -> TextSpan:
        passes, position = divmod(ordinal, self.count)
        pass_key, (run, within), runs = subkey(key, passes), divmod(position, _RUN), self.count // _RUN
        run = permute(pass_key, run, runs) if run < runs else run
        span = self._numbered((run * _RUN + within + pass_key) % self.count, pass_key)
        return span if within else span._replace(opens=True)

    def _numbered(self, number: int, pass_key: int) -> TextSpan:
        member = bisect.bisect(self._firsts, number) - 1
        return self.members[member].line(number - self._firsts[member], pass_key)


def interleave(shares: Sequence[float]) -> list[tuple[int, int]]:
    """For each line of a round, its source and how many turns that source has had, evenly spread."""
    taken, turns = [0] * len(shares), []
    for line in range(1, ROUND + 1):
        owed = [line * share - count for share, count in zip(shares, taken, strict=True)]
        source = owed.index(max(owed))
        turns.append((source, taken[source]))
        taken[source] += 1
    return turns


def _stands_alone(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNPS"
