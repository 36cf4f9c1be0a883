"""Character and word error rates: total edits over total reference length, case kept, spaces counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from trainer.alphabet import clean_text

_RESAMPLES, MOST_PARTS = 2000, 2000


@dataclass
class Score:
    lines: int = 0
    characters: int = 0
    character_edits: int = 0
    words: int = 0
    word_edits: int = 0

    def add(self, reference: str, reading: str) -> None:
        reference, reading = clean_text(reference), clean_text(reading)
        self.lines += 1
        self.characters += len(reference)
        self.character_edits += Levenshtein.distance(reference, reading)
        self.words += len(reference.split())
        self.word_edits += Levenshtein.distance(reference.split(), reading.split())

    @property
    def cer(self) -> float:
        """In percent."""
        return 100 * self.character_edits / self.characters

    @property
    def wer(self) -> float:
        """In percent. A word is what lies between spaces, its punctuation included."""
        return 100 * self.word_edits / self.words

    def __str__(self) -> str:
        return f"CER {self.cer:.2f}%, WER {self.wer:.2f}% on {self.lines:,} lines"


Interval = tuple[float, float]


def confidence_intervals(parts: Sequence[Score]) -> tuple[Interval, Interval]:
    """95% intervals of CER and WER, from resampling the parts."""
    counts = np.array([[p.character_edits, p.word_edits, p.characters, p.words] for p in parts], np.float64)
    # Beyond this many, parts are pooled, which changes the time taken and not the spread.
    counts = np.add.reduceat(counts, np.arange(0, len(counts), -(-len(counts) // MOST_PARTS)))
    draws = np.random.default_rng(0).multinomial(
        len(counts), np.full(len(counts), 1 / len(counts)), _RESAMPLES
    )
    totals = draws @ counts
    cer, wer = np.quantile(100 * totals[:, :2] / totals[:, 2:], [0.025, 0.975], axis=0).T.tolist()
    return (cer[0], cer[1]), (wer[0], wer[1])
