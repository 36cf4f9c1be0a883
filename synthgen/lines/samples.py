"""A sample as a pure function of the plan and its index."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from synthgen.core.errors import UserError
from synthgen.core.randomness import key_of, subkey
from synthgen.core.recipe import Recipe
from synthgen.fonts.choice import related_groups
from synthgen.fonts.library import Font
from synthgen.lines.inputs import Inputs
from synthgen.lines.renderer import LineRenderer, Written, pen_joins
from synthgen.text.line_index import LineIndex
from synthgen.text.sampler import TextSampler

TEXT_TRIES = 20


@dataclass(frozen=True)
class DatasetConfig:
    recipe: Recipe
    inputs: Inputs
    seed: int
    splits: tuple[str, ...] = ("train",)


class Sample(NamedTuple):
    text: str
    source: str
    writer: int
    """The key from which the line's style was drawn."""
    written: Written


class LineSampler:
    def __init__(self, plan: DatasetConfig, split: str = "train") -> None:
        recipe, inputs = plan.recipe, plan.inputs
        self.plan, self.key, self._lock = plan, key_of(plan.seed, split), threading.Lock()
        self.fonts = _fonts_of(split, plan)
        # The pen alphabet is one more family, so it too may be in one split only.
        use_pen = split == "train" and pen_joins(inputs.fonts, recipe)
        self.scribe = LineRenderer(recipe, self.fonts, inputs.papers, use_pen)
        coverage = self.scribe.coverage
        spans = [LineIndex(corpus, coverage, recipe.text, split, plan.splits) for corpus in inputs.corpora]
        self.supply = TextSampler(spans, coverage, recipe.text, subkey(self.key, -1))

    def text(self, index: int) -> str:
        with self._lock:
            return self.supply.label(index, subkey(subkey(self.key, index), 0)).text

    def sample(self, index: int) -> Sample:
        key = subkey(self.key, index)
        with self._lock:
            for _ in range(TEXT_TRIES):
                text, source, fonts = self.supply.label(index, subkey(key, 0))
                if written := self.scribe.write(text, fonts, key):
                    return Sample(text, source, key, written)
                index = subkey(key, index) >> 16
        raise UserError(
            f"No font draws all of {text!r}. Run `synthgen fonts check` on the fonts, or add others."
        )


def _fonts_of(split: str, plan: DatasetConfig) -> Sequence[Font]:
    held_out = sorted(name for name in plan.splits if name != "train")
    if not held_out:
        return plan.inputs.fonts
    groups = related_groups(plan.inputs.fonts)
    if len(groups) <= len(held_out):
        raise UserError(
            f"Splits that share no font need {len(held_out) + 1} unrelated families, "
            f"but there are {len(groups)}. Add fonts, or leave out --validation and --test."
        )
    count = max(round(plan.recipe.text.held_out * len(groups)), 1)
    count = min(count, (len(groups) - 1) // len(held_out))
    if split == "train":
        return [font for group in groups[count * len(held_out) :] for font in group]
    first = count * held_out.index(split)
    return [font for group in groups[first : first + count] for font in group]
