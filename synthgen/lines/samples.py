"""A sample as a pure function of a data set's configuration and its index."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL import Image

from synthgen.core.errors import UserError
from synthgen.core.mixture import Part
from synthgen.core.pictures import decode
from synthgen.core.randomness import key_of, permute, subkey
from synthgen.core.recipe import Recipe
from synthgen.documents.contact_sheets import Caption, can_caption, contact_sheet
from synthgen.fonts.audit import draw_plainly
from synthgen.lines.held_out_fonts import HeldOutFonts, fonts_of
from synthgen.lines.inputs import Inputs
from synthgen.lines.renderer import LineRenderer, LineSample
from synthgen.text.corpus import GIVEN
from synthgen.text.given import GivenLabels
from synthgen.text.line_index import LineIndex
from synthgen.text.sampler import ROUND, TextSampler, interleave
from synthgen.writing.hands import Hands, pens_allowed
from synthgen.writing.spelling import LONG_S, as_labelled

TEXT_TRIES = 20


@dataclass(frozen=True)
class DatasetConfig:
    recipe: Recipe
    inputs: Inputs
    seed: int
    held_out_fonts: HeldOutFonts = field(default_factory=dict)
    mixture: Sequence[Part] = ()
    """All the recipes, if there are several. `recipe` is then the first."""
    jpeg: bool = True
    """Whether pictures are compressed, as those in shards always are."""

    @classmethod
    def of(cls, parts: Sequence[Part], inputs: Inputs, seed: int, held_out: HeldOutFonts) -> "DatasetConfig":
        return cls(parts[0].recipe, inputs, seed, held_out, parts if parts[1:] else ())

    @property
    def given(self) -> bool:
        """Whether the user lists the labels."""
        return self.inputs.corpora[0].built_in == GIVEN

    @property
    def plain_pages(self) -> bool:
        return self.recipe.page.is_plain and not self.inputs.forms

    @property
    def splits(self) -> tuple[str, ...]:
        return "train", *self.held_out_fonts


class Source:
    """The hands and the text that one recipe has in one split."""

    def __init__(self, config: DatasetConfig, recipe: Recipe, split: str, typeset: bool = False) -> None:
        self.recipe, self._config, self._split = recipe, config, split
        self.key = key_of(config.seed, split, *filter(None, [recipe.name]))
        # A pen alphabet is one more family, so it too is in one split only, unless fonts cannot stand in for it.
        shared = not config.held_out_fonts.get(split) or recipe.alphabets.irreplaceable
        pens = shared and pens_allowed(config.inputs.fonts, recipe)
        self.hands = Hands(fonts_of(split, config.inputs.fonts, config.held_out_fonts), recipe, pens, typeset)

    def prose(self, portion: tuple[float, float] = (0, 1)) -> TextSampler:
        corpora, coverage, settings = self._config.inputs.corpora, self.hands.coverage, self.recipe.text
        indexes = [
            LineIndex(each, coverage, settings, self._split, self._config.splits, corpora, portion)
            for each in corpora
        ]
        return TextSampler(indexes, coverage, settings, subkey(self.key, -1))

    def labelled(self, characters: str) -> str:
        """The characters of the labels, given those of the text."""
        drawn = characters + LONG_S * bool(self.recipe.writer.long_s)
        return as_labelled(drawn, self.recipe.text.keep_long_s)


class Usage(NamedTuple):
    """How many lines of its text a recipe takes."""

    source: Source
    texts: TextSampler | GivenLabels
    lines: int


class Sampler[Sample](ABC):
    """The samples of one split, be they lines or pages."""

    alphabet: str
    """Every character that a label can have."""

    def __init__(self, config: DatasetConfig, split: str = "train") -> None:
        self.config, self._lock = config, threading.Lock()

    @abstractmethod
    def sample(self, index: int) -> Sample: ...

    @abstractmethod
    def text(self, index: int) -> str:
        """A sample's words alone, on one line."""

    @abstractmethod
    def usage(self, count: int) -> list[Usage]:
        """By the first `count` samples."""

    def words_left_out(self, count: int) -> float:
        """The share of those lines' words that the samples' hands cannot write."""
        return 0.0

    @abstractmethod
    def preview(self, count: int) -> Image.Image:
        """The first samples on a contact sheet."""


class LineSampler(Sampler[LineSample]):
    def __init__(self, config: DatasetConfig, split: str = "train") -> None:
        super().__init__(config, split)
        parts = config.mixture or [Part(config.recipe, 1)]
        shares = [part.weight / sum(each.weight for each in parts) for part in parts]
        self._sources = [Source(config, part.recipe, split) for part in parts]
        self._renderers = [
            LineRenderer(each.recipe, each.hands, config.inputs.papers, config.jpeg) for each in self._sources
        ]
        self._turns = interleave(shares) if config.mixture else []
        self._per_round = Counter(part for part, _ in self._turns)
        self._texts: Sequence[TextSampler | GivenLabels]
        if config.given:
            coverages = [each.hands.coverage for each in self._sources]
            self._texts = [GivenLabels(config.inputs.corpora[0], each, coverages) for each in coverages]
            self.alphabet = self._texts[0].alphabet
        else:
            portions = itertools.pairwise([0, *itertools.accumulate(shares[:-1]), 1])
            self._texts = list(map(Source.prose, self._sources, portions))
            characters = (
                each.labelled(own.alphabet) for each, own in zip(self._sources, self._texts, strict=True)
            )
            self.alphabet = "".join(sorted(set("".join(characters))))

    def _locate(self, index: int) -> tuple[int, int, int]:
        """A line's recipe, the number of its text, and its key."""
        part, number = 0, index
        if self._turns and self.config.given:
            # Shuffled, or a repeated label would meet the same recipe each time.
            rounds, place = divmod(index, ROUND)
            part, _ = self._turns[permute(subkey(self._sources[0].key, -2 - rounds), place, ROUND)]
        elif self._turns:
            part, turn = self._turns[index % ROUND]
            number = index // ROUND * self._per_round[part] + turn
        return part, number, subkey(self._sources[part].key, index)

    def sample(self, index: int) -> LineSample:
        part, number, key = self._locate(index)
        with self._lock:
            for _ in range(1 if self.config.given else TEXT_TRIES):
                label = self._texts[part].label(number, subkey(key, 0))
                if line := self._renderers[part].render(label, key):
                    return line
                number = subkey(key, number) >> 16
        raise UserError(
            f"No font draws all of {label.text!r}. Run `synthgen fonts check` on the fonts, or add others."
        )

    def text(self, index: int) -> str:
        part, number, key = self._locate(index)
        with self._lock:
            text = self._texts[part].label(number, subkey(key, 0)).text
        return as_labelled(text, self.config.given or self._sources[part].recipe.text.keep_long_s)

    def relative_width(self, index: int) -> float:
        """Roughly in proportion to the line's width, in a tenth of the time that drawing it takes."""
        part, _, key = self._locate(index)
        return self._renderers[part].relative_width(self.text(index), key)

    def usage(self, count: int) -> list[Usage]:
        return [
            Usage(source, texts, count * self._per_round[part] // ROUND if self._turns else count)
            for part, (source, texts) in enumerate(zip(self._sources, self._texts, strict=True))
        ]

    def preview(self, count: int) -> Image.Image:
        fonts, entries = {font.name: font for font in self.config.inputs.fonts}, []
        for line in map(self.sample, range(count)):
            captions: list[Caption] = [f"{line.text}    [{line.font}]"]
            if not can_caption(line.text) and (font := fonts.get(line.font)):
                captions = [draw_plainly(font.open(), line.text, 2 * font.audit.unit), f"[{line.font}]"]
            entries.append((decode(line.image), captions))
        return contact_sheet(entries)
