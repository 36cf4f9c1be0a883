"""What a set of real lines holds, and all that is wrong with it, before any time is spent on training."""

from collections import Counter
from dataclasses import dataclass

from PIL import Image

import synthgen
from trainer.data.lines import Line, ListedLines, Problem, each_line
from trainer.formats.real import open_real
from trainer.settings import Real

_SHEET_LINES = 16
_LETTERS_PER_HEIGHT = 0.25, 15  # beyond these, a label can hardly belong to its picture


@dataclass(frozen=True)
class Findings:
    description: str
    lines: dict[str, int]
    """Usable ones, by split."""
    characters: Counter[str]
    unlearnable: str
    """Characters that only validation or test lines have."""
    problems: list[Problem]
    """Lines that are left out."""
    doubts: list[Problem]
    """Lines that are used, but look wrong."""
    sheet: Image.Image

    def report(self) -> str:
        counts = ", ".join(f"{count:,} {split}" for split, count in self.lines.items())
        alphabet = "  ".join(
            f"{'␣' if each == ' ' else each} {n:,}" for each, n in self.characters.most_common()
        )
        rows = [
            f"Data: {self.description}",
            f"Lines: {counts}",
            f"Alphabet of {len(self.characters)}: {alphabet}",
        ]
        rows += [f"Not in the training lines: {' '.join(self.unlearnable)}"] * bool(self.unlearnable)
        for title, problems in {"Left out": self.problems, "Used, but doubtful": self.doubts}.items():
            rows += [f"{title}: {len(problems):,}", *(f"  {problem}" for problem in problems)]
        return "\n".join(rows)


def check(real: Real) -> Findings:
    data = open_real(real)
    splits = {name: read() for name, read in data.splits.items() if name != "all"}
    characters = {name: Counter[str]() for name in splits}
    problems, doubts, shown = list[Problem](), list[Problem](), list[Line]()
    for name, source in splits.items():
        problems += source.problems if isinstance(source, ListedLines) else []
        for line in each_line(source):
            characters[name].update(line.text)
            shown += [line] * (len(shown) < _SHEET_LINES)
            if (
                len(line.text) > 3
                and not _LETTERS_PER_HEIGHT[0] < len(line.text) / line.aspect < _LETTERS_PER_HEIGHT[1]
            ):
                fault = f"{len(line.text)} characters in a picture {line.aspect:.1f} times as wide as high"
                doubts.append(Problem(line.place or line.name, line.name, fault))
    every = sum(characters.values(), Counter[str]())
    unlearnable = "".join(sorted(every.keys() - characters.get("train", every).keys()))
    sheet = synthgen.contact_sheet([(line.grey(), [line.text]) for line in shown])
    counts = {name: len(source) for name, source in splits.items()}
    return Findings(data.description, counts, every, unlearnable, problems, doubts, sheet)
