"""Character and word error rates: total edits over total reference length, case kept, spaces counted."""

from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from trainer.alphabet import clean_text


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
