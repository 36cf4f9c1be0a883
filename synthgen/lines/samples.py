"""A sample as a pure function of a data set's configuration and its index."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from PIL import Image

from synthgen.core.errors import UserError
from synthgen.core.pictures import decode
from synthgen.core.randomness import key_of, subkey
from synthgen.core.recipe import Recipe
from synthgen.documents.contact_sheets import Caption, can_caption, contact_sheet
from synthgen.fonts.audit import draw_plainly
from synthgen.fonts.choice import related_groups
from synthgen.fonts.library import Font
from synthgen.lines.inputs import Inputs
from synthgen.lines.renderer import LineRenderer, LineSample
from synthgen.text.line_index import LineIndex
from synthgen.text.sampler import TextSampler
from synthgen.writing.hands import Hands, pens_allowed
from synthgen.writing.spelling import LONG_S, as_labelled

TEXT_TRIES = 20


@dataclass(frozen=True)
class DatasetConfig:
    recipe: Recipe
    inputs: Inputs
    seed: int
    held_out_fonts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """As `hold_out_fonts` gives them."""

    @property
    def splits(self) -> tuple[str, ...]:
        return "train", *self.held_out_fonts


class Sampler[Sample](ABC):
    """The samples of one split, be they lines or pages."""

    def __init__(self, config: DatasetConfig, split: str = "train") -> None:
        recipe, inputs = config.recipe, config.inputs
        self.config, self._key, self._lock = config, key_of(config.seed, split), threading.Lock()
        # A pen alphabet is one more family, so it too may be in one split only.
        pens = split == "train" and pens_allowed(inputs.fonts, recipe)
        self.hands = Hands(_fonts_of(split, config), recipe, pens)
        coverage = self.hands.coverage
        corpora = [
            LineIndex(each, coverage, recipe.text, split, config.splits, inputs.corpora)
            for each in inputs.corpora
        ]
        self.texts = TextSampler(corpora, coverage, recipe.text, subkey(self._key, -1))
        drawn = self.texts.alphabet + LONG_S * bool(recipe.writer.long_s)
        self.alphabet = "".join(sorted(set(as_labelled(drawn, recipe.text.keep_long_s))))
        """Every character that a picture can show."""

    @abstractmethod
    def sample(self, index: int) -> Sample: ...

    @abstractmethod
    def text(self, index: int) -> str:
        """A sample's words alone, on one line."""

    @abstractmethod
    def lines_drawn(self, count: int) -> int:
        """How many of the corpora's lines the first `count` samples take."""

    def words_left_out(self, count: int) -> float:
        """The share of those lines' words that the samples' hands cannot write."""
        return 0.0

    @abstractmethod
    def preview(self, count: int) -> Image.Image:
        """The first samples on a contact sheet."""


class LineSampler(Sampler[LineSample]):
    def __init__(self, config: DatasetConfig, split: str = "train") -> None:
        super().__init__(config, split)
        self._renderer = LineRenderer(config.recipe, self.hands, config.inputs.papers)

    def sample(self, index: int) -> LineSample:
        key = subkey(self._key, index)
        with self._lock:
            for _ in range(TEXT_TRIES):
                text, source, fonts, _ = self.texts.label(index, subkey(key, 0))
                if line := self._renderer.render(text, source, fonts, key):
                    return line
                index = subkey(key, index) >> 16
        raise UserError(
            f"No font draws all of {text!r}. Run `synthgen fonts check` on the fonts, or add others."
        )

    def text(self, index: int) -> str:
        with self._lock:
            text = self.texts.label(index, subkey(subkey(self._key, index), 0)).text
        return as_labelled(text, self.config.recipe.text.keep_long_s)

    def lines_drawn(self, count: int) -> int:
        return count

    def preview(self, count: int) -> Image.Image:
        fonts, entries = {font.name: font for font in self.hands.fonts}, []
        for line in map(self.sample, range(count)):
            captions: list[Caption] = [f"{line.text}    [{line.font}]"]
            if not can_caption(line.text) and (font := fonts.get(line.font)):
                captions = [draw_plainly(font.open(), line.text, 2 * font.audit.unit), f"[{line.font}]"]
            entries.append((decode(line.image), captions))
        return contact_sheet(entries)


def hold_out_fonts(fonts: Sequence[Font], recipe: Recipe, splits: Sequence[str]) -> dict[str, list[int]]:
    """For each split but train, the places of its fonts in `fonts`."""
    held_out = sorted(name for name in splits if name != "train")
    if not held_out:
        return {}
    groups = related_groups(fonts)
    if len(groups) <= len(held_out):
        raise UserError(
            f"Splits that share no font need {len(held_out) + 1} unrelated families, "
            f"but there are {len(groups)}. Add fonts, or leave out --validation and --test."
        )
    count = max(round(recipe.text.held_out * len(groups)), 1)
    count = min(count, (len(groups) - 1) // len(held_out))
    return {
        split: [fonts.index(font) for group in groups[count * n : count * (n + 1)] for font in group]
        for n, split in enumerate(held_out)
    }


def _fonts_of(split: str, config: DatasetConfig) -> Sequence[Font]:
    fonts, held_out = config.inputs.fonts, config.held_out_fonts
    if split != "train":
        return [fonts[place] for place in held_out[split]]
    held = {fonts[place] for places in held_out.values() for place in places}
    return [font for group in related_groups(fonts) for font in group if font not in held] if held else fonts
