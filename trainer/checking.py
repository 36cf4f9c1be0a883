"""What a set of real lines holds, and all that is wrong with it, before any time is spent on training."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

import synthgen
from trainer.data.images import Pixels
from trainer.data.lines import LabelledPage, Line, ListedLines, Problem, each_line
from trainer.formats.real import open_real
from trainer.settings import Real

_SHEET_LINES, _SHEET_PAGES = 16, 6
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
    regions: Counter[str] = field(default_factory=Counter)
    """By type, if `lines` counts whole pages."""

    def report(self) -> str:
        counts = ", ".join(f"{count:,} {split}" for split, count in self.lines.items())
        alphabet = "  ".join(
            f"{'␣' if each == ' ' else each} {n:,}" for each, n in self.characters.most_common()
        )
        rows = [
            f"Data: {self.description}",
            f"{'Pages' if self.regions else 'Lines'}: {counts}",
            f"Alphabet of {len(self.characters)}: {alphabet}",
        ]
        rows += [f"Regions: {', '.join(f'{n:,} {kind}' for kind, n in self.regions.most_common())}"] * bool(
            self.regions
        )
        rows += [f"Not in the training lines: {' '.join(self.unlearnable)}"] * bool(self.unlearnable)
        for title, problems in {"Left out": self.problems, "Used, but doubtful": self.doubts}.items():
            rows += [f"{title}: {len(problems):,}", *(f"  {problem}" for problem in problems)]
        return "\n".join(rows)


def check(real: Real) -> Findings:
    data = open_real(real)
    names = (
        ["all"]
        if data.region_types and data.split_by_line
        else [name for name in data.splits if name != "all"]
    )
    splits = {name: data.splits[name]() for name in names}
    characters = {name: Counter[str]() for name in splits}
    problems, doubts, shown = list[Problem](), list[Problem](), list[Line]()
    regions = Counter[str]()
    for name, source in splits.items():
        problems += source.problems if isinstance(source, ListedLines) else []
        for line in each_line(source):
            characters[name].update(line.text)
            shown += [line] * (len(shown) < _SHEET_LINES)
            if isinstance(line, LabelledPage):
                regions.update(region.type for region in line.regions)
            elif (
                len(line.text) > 3
                and not _LETTERS_PER_HEIGHT[0] < len(line.text) / line.aspect < _LETTERS_PER_HEIGHT[1]
            ):
                fault = f"{len(line.text)} characters in a picture {line.aspect:.1f} times as wide as high"
                doubts.append(Problem(line.place or line.name, line.name, fault))
    every = sum(characters.values(), Counter[str]())
    unlearnable = "".join(sorted(every.keys() - characters.get("train", every).keys()))
    counts = {name: len(source) for name, source in splits.items()}
    return Findings(data.description, counts, every, unlearnable, problems, doubts, _draw(shown), regions)


def _at_own_size(page: LabelledPage) -> Pixels:
    """As large as its regions' points take it to be."""
    picture = Image.fromarray(page.grey())
    return np.asarray(picture.resize((round(page.size[0]), round(page.size[1]))) if page.size else picture)


def _draw(lines: list[Line]) -> Image.Image:
    if pages := [each for each in lines[:_SHEET_PAGES] if isinstance(each, LabelledPage)]:
        return synthgen.page_sheet((_at_own_size(page), page.regions) for page in pages)
    return synthgen.contact_sheet([(line.grey(), [line.text]) for line in lines])
