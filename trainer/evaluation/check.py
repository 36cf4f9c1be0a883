"""What a set of real lines holds, and all that is wrong with it, before any time is spent on training."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
from PIL import Image

import synthgen
from trainer.core.preprocessing import Pixels
from trainer.core.settings import Real
from trainer.data.lines import LabelledPage, ListedLines, Problem, Sample, each_line, each_page
from trainer.data.sources.real import open_real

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
    undivided = data.unit == "pages" and data.split_by_line
    splits = {name: read() for name, read in data.splits.items() if (name == "all") == undivided}
    listed = (source for source in splits.values() if isinstance(source, ListedLines))
    problems = [problem for source in listed for problem in source.problems]
    characters = {name: Counter[str]() for name in splits}
    doubts, regions = list[Problem](), Counter[str]()
    if data.unit == "pages":
        for name, source in splits.items():
            for page in each_page(source):
                characters[name].update(page.text)
                regions.update(region.type for region in page.regions)
        pages = islice(chain.from_iterable(map(each_page, splits.values())), _SHEET_PAGES)
        sheet = synthgen.page_sheet((_at_own_size(page), page.regions) for page in pages)
    else:
        for name, source in splits.items():
            for line in each_line(source):
                characters[name].update(line.text)
                doubts += _doubts(line)
        lines = islice(chain.from_iterable(map(each_line, splits.values())), _SHEET_LINES)
        sheet = synthgen.contact_sheet([(line.grey(), [line.text]) for line in lines])
    every = sum(characters.values(), Counter[str]())
    unlearnable = "".join(sorted(every.keys() - characters.get("train", every).keys()))
    counts = {name: len(source) for name, source in splits.items()}
    return Findings(data.description, counts, every, unlearnable, problems, doubts, sheet, regions)


def _doubts(line: Sample) -> list[Problem]:
    if len(line.text) <= 3 or _LETTERS_PER_HEIGHT[0] < len(line.text) / line.aspect < _LETTERS_PER_HEIGHT[1]:
        return []
    fault = f"{len(line.text)} characters in a picture {line.aspect:.1f} times as wide as high"
    return [Problem(line.place or line.name, line.name, fault)]


def _at_own_size(page: LabelledPage) -> Pixels:
    """As large as its regions' points take it to be."""
    picture = Image.fromarray(page.grey())
    return np.asarray(picture.resize((round(page.size[0]), round(page.size[1]))) if page.size else picture)
