"""What a model has read in one line, or on a page."""

from collections.abc import Sequence
from typing import NamedTuple

from synthgen.documents import PageLine, Region, Word, lines_of


class Transcript(NamedTuple):
    text: str
    confidence: float
    """The mean of its characters' probabilities."""
    words: tuple[Word, ...] = ()
    """In reading order. A word's confidence is the chance that it is right, as far as the model is calibrated."""

    @classmethod
    def of(cls, line: PageLine) -> "Transcript":
        return cls(line.text, line.confidence or 0.0, tuple(line.words))

    def onto(self, line: PageLine) -> PageLine:
        """The line with this in place of its text."""
        blank = line._replace(word_boxes=None, character_boxes=None)
        return blank._replace(text=self.text, confidence=self.confidence, words=self.words, author="model")


class PageTranscript(NamedTuple):
    regions: Sequence[Region]
    """With the outline, baseline, text and words of each line, in the picture's pixels."""
    tagged: bool = False
    """Whether the model wrote the regions as layout tags."""

    @property
    def lines(self) -> list[Transcript]:
        return [Transcript.of(line) for line in lines_of(self.regions)]

    @property
    def confidences(self) -> list[float] | None:
        """Of the regions, if they are tagged."""
        return [region.confidence or 0.0 for region in self.regions] if self.tagged else None
