"""A character n-gram language model: interpolated Kneser-Ney, pruned to a given size, stored as a trie."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainer.core.alphabet import as_on_paper, clean_text

ORDER, MOST_NGRAMS, MOST_CHARACTERS = 8, 500_000, 5_000_000
COMMON = 3
"""A model file keeps only the strings that its training labels held this often."""
ANY_DIGIT = "\x1a"
"""Stands for every digit, so that a model holds no number and has no favourite one."""
_DIGIT = re.compile(r"\d")
DISCOUNTS = np.array([0, 0.8, 1.3, 1.7])  # by count: once, twice, more often

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """One entry for each n-gram, by length and then alphabetically. Entry 0 is the empty one."""

    characters: str
    children: Array
    """How many n-grams extend this one by a character."""
    symbols: Array
    """Its last character, as an index of `characters`."""
    log_probs: Array
    """Of that character after the rest. At entry 0, of any one character when nothing is known."""
    backoffs: Array
    """Log of the share that it leaves to shorter contexts."""
    least_count: int = 1
    """Every n-gram of several characters was seen at least this often."""
    lang: str | None = None
    """What `--lang` calls its language, if it is to have little say in the others."""

    def __post_init__(self) -> None:
        """Compiled code trusts these arrays, and they may come from a file."""
        size, firsts = len(self.children), self.first_children()
        shaped = all(array.shape == (size,) for array in self.arrays().values())
        ordered = (self.children >= 0).all() and (firsts[:-1] > np.arange(size)).all()
        if not (shaped and ordered and firsts[-1] == size):
            raise ValueError("not a trie")

    def first_children(self) -> Array:
        return np.cumsum(np.insert(self.children, 0, 1), dtype=np.int64)

    def arrays(self) -> Mapping[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def symbol_of(self, character: str) -> int:
        """-1 if the model has no such character."""
        if not _DIGIT.match(character):
            return self.characters.find(character)
        # In a model that tells digits apart, 1 speaks for all of them.
        return self.characters.find(ANY_DIGIT if ANY_DIGIT in self.characters else "1")

    @classmethod
    def learn(
        cls,
        texts: Iterable[str],
        order: int = ORDER,
        most_ngrams: int = MOST_NGRAMS,
        most_characters: int = MOST_CHARACTERS,
        least_count: int = 1,
    ) -> "LanguageModel":
        """Lines break anywhere in a sentence, so the texts are run together with spaces."""
        parts, size = [""], 0
        for text in texts:
            parts.append(as_on_paper(clean_text(text[:most_characters])))
            if (size := size + len(text) + 1) >= most_characters:
                break
        codes = np.frombuffer(_DIGIT.sub(ANY_DIGIT, " ".join([*parts, ""])).encode("utf-32-le"), np.uint32)
        alphabet = np.flatnonzero(np.bincount(codes))
        levels = _count(np.searchsorted(alphabet, codes), len(alphabet), order)
        children, symbols, log_probs, backoffs = _estimate(levels, _prune(levels, most_ngrams, least_count))
        return cls("".join(map(chr, alphabet)), children, symbols, log_probs, backoffs, least_count)


class _Level(NamedTuple):
    """The n-grams of one length. `prefixes` and `suffixes` index the level below."""

    prefixes: Array
    suffixes: Array
    symbols: Array
    counts: Array


def _count(text: Array, symbol_count: int, order: int) -> list[_Level]:
    levels, shorter = [], np.zeros(len(text) + 1, np.int32)
    for length in range(1, min(order, len(text)) + 1):
        keys = shorter[:-1].astype(np.int64) * symbol_count + text[length - 1 :]
        distinct, at, counts = np.unique(keys, return_inverse=True, return_counts=True)
        suffixes = np.empty(len(distinct), np.int32)
        suffixes[at] = shorter[1:]
        prefixes, symbols = np.divmod(distinct, symbol_count)
        levels.append(
            _Level(prefixes.astype(np.int32), suffixes, symbols.astype(np.int32), counts.astype(np.int32))
        )
        shorter = at.astype(np.int32)
    return levels


def _prune(levels: list[_Level], most: int, least_count: int) -> list[Array]:
    """Keep the frequent n-grams, and among equals the short: whatever a kept one contains is then kept too."""
    ranks = [level.counts.astype(np.int64) * len(levels) - length for length, level in enumerate(levels)]
    every = np.concatenate(ranks)
    limit = np.partition(every, -most - 1)[-most - 1] if len(every) > most else 0
    limit = max(limit, (least_count - 1) * len(levels))
    return [(rank > limit) | (length == 0) for length, rank in enumerate(ranks)]


def _estimate(levels: list[_Level], kept: list[Array]) -> list[Array]:
    # The occurrences that a longer, kept n-gram accounts for count as one (Siivola's revised pruning).
    counts = [level.counts.astype(np.float64) for level in levels]
    for shorter, level, keep in zip(counts, levels[1:], kept[1:], strict=False):
        shorter -= np.bincount(level.suffixes[keep], level.counts[keep] - 1, len(shorter))
    probs, contexts = np.array([1 / (len(counts[0]) + 1)]), np.array([True])
    children, symbols, log_probs, backoffs = [], [np.zeros(1)], [np.log(probs)], []
    for level, keep, count in zip(levels, kept, counts, strict=True):
        totals = np.maximum(np.bincount(level.prefixes, count, len(probs)), 1)
        own = keep * (count - DISCOUNTS[np.minimum(count, 3).astype(int)]) / totals[level.prefixes]
        left = 1 - np.bincount(level.prefixes, own, len(probs))
        children.append(np.bincount(level.prefixes[keep], minlength=len(probs))[contexts])
        backoffs.append(np.log(left[contexts]))
        probs, contexts = own + left[level.prefixes] * probs[level.suffixes], keep
        symbols.append(level.symbols[keep])
        log_probs.append(np.log(probs[keep]))
    leaves = np.zeros(contexts.sum())
    whole = np.int16 if len(counts[0]) < 2**15 else np.int32
    columns = (
        ([*children, leaves], whole),
        (symbols, whole),
        (log_probs, np.float16),
        ([*backoffs, leaves], np.float16),
    )
    return [np.concatenate(parts).astype(kind) for parts, kind in columns]
