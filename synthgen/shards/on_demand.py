"""Lines without shards: one text as a picture, or an endless set."""

import functools
import operator
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import numpy as np
from PIL import Image

from synthgen.core.errors import UserError
from synthgen.core.files import fingerprint
from synthgen.core.pictures import decode
from synthgen.core.randomness import Floats, Ints, Pixels, key_of
from synthgen.core.recipe import Recipe
from synthgen.lines.inputs import InputOptions, Locations, resolve, resolve_fonts, resolve_papers
from synthgen.lines.renderer import LineRenderer, pen_joins
from synthgen.lines.samples import DatasetConfig, LineSampler
from synthgen.pages.preview import draw_samples
from synthgen.shards.reader import Row
from synthgen.text.cleaning import normalise

LONGEST_TEXT = 1000


class Line(TypedDict):
    """A shard's row, decoded. The last four are there if the recipe's `labels` ask for them."""

    image: Pixels
    text: str
    width: int
    font: str
    writer: int
    source: str
    character_boxes: NotRequired[Ints]
    word_boxes: NotRequired[Ints]
    baseline: NotRequired[Floats]
    mask: NotRequired[Pixels]


class SyntheticLines:
    """The lines that `render` would write, made on demand. Endless unless given a `length`.

    >>> lines = SyntheticLines(recipe="notebook")
    >>> lines[7]["text"], lines[7]["image"].shape
    >>> loader = torch.utils.data.DataLoader(lines, batch_size=32, num_workers=4)
    """

    def __init__(
        self,
        *,
        length: int | None = None,
        recipe: Recipe | str | Path | None = None,
        seed: int = 0,
        fonts: Locations = None,
        corpus: Locations = None,
        exclude: Locations = None,
        paper: Locations = None,
        lang: str = "en",
        offline: bool = False,
    ) -> None:
        self.recipe, self._length = Recipe.of(recipe), sys.maxsize if length is None else length
        self._plan = DatasetConfig(
            self.recipe, resolve(InputOptions(fonts, corpus, exclude, paper, lang, offline)), seed
        )
        self.alphabet = self.sampler.supply.alphabet
        """Every character that a label can hold."""
        self.words = sum(corpus.words for corpus in self._plan.inputs.corpora)
        """The size of the text, which repeats once it is used up."""
        self.fingerprint = fingerprint([self.recipe.to_toml(), self._plan.inputs.describe(), seed])

    @functools.cached_property
    def sampler(self) -> LineSampler:
        return LineSampler(self._plan)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "sampler"}

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Line]:
        return map(self.__getitem__, range(self._length))

    def __getitem__(self, index: int) -> Line:
        text, source, writer, written = self.sampler.sample(range(self._length)[operator.index(index)])
        line = Line(
            image=decode(written.jpeg),
            text=text,
            width=written.width,
            font=written.font,
            writer=writer,
            source=source,
        )
        if written.character_boxes is not None and written.word_boxes is not None:
            line["character_boxes"], line["word_boxes"] = written.character_boxes, written.word_boxes
            line["baseline"] = written.baseline
        if written.mask:
            line["mask"] = decode(written.mask)
        return line

    def __getitems__(self, indices: Sequence[int]) -> list[Line]:
        """What a DataLoader calls for a batch. Arrays are padded to one shape, so that it can stack them."""
        lines = cast(list[dict[str, Any]], [self[index] for index in indices])
        for name in [name for name, value in lines[0].items() if isinstance(value, np.ndarray)]:
            shape = np.max([line[name].shape for line in lines], axis=0)
            for line in lines:
                padded = np.full(shape, 255 if name == "image" else 0, line[name].dtype)
                padded[tuple(map(slice, line[name].shape))] = line[name]
                line[name] = padded
        return cast(list[Line], lines)

    def row(self, index: int) -> Row:
        """A line as `Shards` gives it, still encoded."""
        sample = self.sampler.sample(index)
        return Row(sample.written.jpeg, sample.text, sample.written.width)

    def text(self, index: int) -> str:
        """A line's label alone, which is much quicker. It differs in the rare case that no font draws it."""
        return self.sampler.text(index)

    def preview(self, count: int = 16) -> Image.Image:
        """The first lines on a labelled contact sheet."""
        return draw_samples(self.sampler, min(count, self._length))


def render_text(
    text: str,
    *,
    recipe: Recipe | str | Path | None = None,
    seed: int = 0,
    fonts: str | Path | None = None,
    paper: str | Path | None = None,
) -> Image.Image:
    """One line of text in one writer's hand. Each seed is another writer. It never downloads.

    >>> render_text("Dear Ms Okafor,", seed=3).save("line.png")
    """
    text = normalise(text)
    if not 0 < len(text) <= LONGEST_TEXT:
        raise UserError(f"The text must have from 1 to {LONGEST_TEXT} characters.")
    scribe = _scribe(recipe, fonts, paper)
    written = scribe.write(text, scribe.coverage.of(text), key_of(seed))
    if not written:
        lacking = " ".join(sorted(c for c in set(text) if not scribe.coverage.of(c)))
        raise UserError(
            f"No one font draws all of the text{f': they lack {lacking}' if lacking else ''}. Add fonts."
        )
    return Image.fromarray(decode(written.jpeg))


@functools.lru_cache(4)
def _scribe(
    recipe: Recipe | str | Path | None, fonts: str | Path | None, paper: str | Path | None
) -> LineRenderer:
    recipe, found = Recipe.of(recipe), resolve_fonts(fonts, fetch=False)
    return LineRenderer(recipe, found, resolve_papers(paper), pen_joins(found, recipe))
