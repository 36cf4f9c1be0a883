"""Character and word error rates: total edits over total reference length, case kept, spaces counted."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from trainer.core.alphabet import clean_text

_RESAMPLES, MOST_PARTS = 2000, 2000


@dataclass
class Score:
    lines: int = 0
    characters: int = 0
    character_edits: int = 0
    words: int = 0
    word_edits: int = 0
    pages: int = 0
    graph_size: int = 0
    graph_edits: int = 0
    regions: int = 0
    precision: float = 0.0
    """Each class's average precision on each page, times its number of regions there."""

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(operator.add, vars(self).values(), vars(other).values()))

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

    @property
    def loer(self) -> float | None:
        """The layout ordering error rate, in percent. None unless a model has written tags."""
        return 100 * self.graph_edits / self.graph_size if self.graph_size else None

    @property
    def map_cer(self) -> float | None:
        """The mean average precision of regions by their text, in percent."""
        return 100 * self.precision / self.regions if self.regions else None

    @property
    def layout(self) -> dict[str, float | None]:
        return {"loer": self.loer, "map_cer": self.map_cer} if self.graph_size else {}

    def __str__(self) -> str:
        layout = f", LOER {self.loer:.2f}%, mAP_CER {self.map_cer:.2f}%" if self.graph_size else ""
        pages = f"{self.pages:,} page{'s' * (self.pages > 1)} of " if self.pages else ""
        lines = f"{self.lines:,} line{'s' * (self.lines != 1)}"
        return f"CER {self.cer:.2f}%, WER {self.wer:.2f}%{layout} on {pages}{lines}"


Interval = tuple[float, float]


def confidence_intervals(parts: Sequence[Score]) -> tuple[Interval, Interval] | tuple[None, None]:
    """95% intervals of CER and WER, from resampling the parts. One part says nothing of the spread."""
    if len(parts) < 2:
        return None, None
    counts = np.array([[p.character_edits, p.word_edits, p.characters, p.words] for p in parts], np.float64)
    # Beyond this many, parts are pooled, which changes the time taken and not the spread.
    counts = np.add.reduceat(counts, np.arange(0, len(counts), -(-len(counts) // MOST_PARTS)))
    draws = np.random.default_rng(0).multinomial(
        len(counts), np.full(len(counts), 1 / len(counts)), _RESAMPLES
    )
    totals = draws @ counts
    cer, wer = np.quantile(100 * totals[:, :2] / totals[:, 2:], [0.025, 0.975], axis=0).T.tolist()
    return (cer[0], cer[1]), (wer[0], wer[1])


def describe_interval(interval: Interval | None) -> str:
    return f"{interval[0]:.2f} to {interval[1]:.2f}" if interval else "unknown"
