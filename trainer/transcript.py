"""What a model has read in one line, or on a page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from synthgen import Region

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


class PageTranscript(NamedTuple):
    regions: "Sequence[Region]"
    """With the outline, baseline and text of each line, in the picture's pixels."""
    lines: Sequence[Transcript]
    """For the same lines in the same order."""
    confidences: Sequence[float] | None = None
    """Of the regions, if the model writes layout tags."""
    small_print: int = 0
    """Lines that were found and passed over."""
