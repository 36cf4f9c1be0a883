"""What a model has read in one line."""

from typing import NamedTuple

Box = tuple[int, int, int, int]
"""Left, top, right and bottom; the last two exclusive."""


class Word(NamedTuple):
    text: str
    confidence: float
    """The product of its characters' probabilities."""
    box: Box


class Transcript(NamedTuple):
    text: str
    confidence: float
    """The mean of its characters' probabilities."""
    words: tuple[Word, ...] = ()
    """In reading order."""
