"""The rows that `render` would write, made on demand and without shards."""

import functools
import itertools
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, NotRequired, TypedDict, cast

import numpy as np
from PIL import Image

from synthgen.core.files import fingerprint
from synthgen.core.mixture import Recipes, parts_of
from synthgen.core.pictures import decode
from synthgen.core.randomness import Floats, Ints, Pixels
from synthgen.documents.record import Region
from synthgen.documents.regions import region_types
from synthgen.lines.inputs import InputOptions, Locations, resolve
from synthgen.lines.renderer import LineSample
from synthgen.lines.samples import DatasetConfig, LineSampler, Sampler
from synthgen.pages.samples import PageSample, PageSampler
from synthgen.shards.reader import Origin, PageRow, Row, families_of

_SORTED_BATCHES = 32


class Line(TypedDict):
    """A shard's row, decoded. The last four are there if the recipe's `labels` ask for them."""

    image: Pixels
    text: str
    width: int
    font: str
    writer: int
    source: str
    recipe: str
    kind: str
    character_boxes: NotRequired[Ints]
    word_boxes: NotRequired[Ints]
    baseline: NotRequired[Floats]
    mask: NotRequired[Pixels]


class Page(TypedDict):
    image: Pixels
    text: str
    """With layout tags."""
    layout: str
    regions: list[Region]


@dataclass
class _Repeatable:
    """Unlike a generator, it serves a second epoch too."""

    start: Callable[[], Iterator[list[int]]]

    def __iter__(self) -> Iterator[list[int]]:
        return self.start()


class _OnDemand[Sample, Item](ABC):
    _sampler_class: type[Sampler[Sample]]
    _preview_count: int

    def __init__(
        self,
        *,
        length: int | None = None,
        recipe: Recipes = None,
        seed: int = 0,
        fonts: Locations = None,
        corpus: Locations = None,
        exclude: Locations = None,
        paper: Locations = None,
        form: Locations = None,
        lang: str = "en",
        offline: bool = False,
        jpeg: bool = True,
    ) -> None:
        parts = parts_of(recipe)
        self.recipe, self._length = parts[0].recipe, sys.maxsize if length is None else length
        inputs = resolve(InputOptions(fonts, corpus, exclude, paper, lang, offline, form=form))
        self._config = replace(DatasetConfig.of(parts, inputs, seed, {}), jpeg=jpeg)
        self.alphabet = self._sampler.alphabet
        """Every character that a line can hold."""
        self.words = sum(corpus.words for corpus in inputs.corpora)
        """The size of the text, which repeats once it is used up."""

    @property
    def fingerprint(self) -> str:
        mixture = [(recipe.identity(), weight) for recipe, weight in self._config.mixture]
        return fingerprint(
            [self.recipe.identity(), self._config.inputs.describe(), self._config.seed, *mixture]
            + ["uncompressed"] * (not self._config.jpeg)
        )

    @functools.cached_property
    def _sampler(self) -> Sampler[Sample]:
        return self._sampler_class(self._config)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sampler"}

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(self._length))

    def __getitem__(self, index: int) -> Item:
        return self._decoded(self._sampler.sample(range(self._length)[operator.index(index)]))

    @abstractmethod
    def _decoded(self, sample: Sample) -> Item: ...

    def text(self, index: int) -> str:
        """The words alone, on one line, which is much quicker. They differ in the rare case that no font draws them."""
        return self._sampler.text(index)

    def origin(self, index: int) -> Origin:
        sample = cast(LineSample | PageSample, self._sampler.sample(index))
        families = families_of(self._config.inputs.describe())
        return Origin.of(families, sample.font, sample.writer, sample.source, self.text(index))

    def preview(self, count: int | None = None) -> Image.Image:
        """The first few on a contact sheet, with their labels."""
        return self._sampler.preview(min(count or self._preview_count, self._length))


class SyntheticLines(_OnDemand[LineSample, Line]):
    """The lines that `render` would write, made on demand. Endless unless given a `length`.

    With `jpeg=False` they are not compressed and decoded again, which nearly halves their cost.

    >>> lines = SyntheticLines(recipe="notebook")
    >>> lines[7]["text"], lines[7]["image"].shape
    >>> loader = torch.utils.data.DataLoader(lines, batch_size=32, num_workers=4)
    """

    _sampler_class = LineSampler
    _preview_count = 16

    def _decoded(self, sample: LineSample) -> Line:
        image, text, width, font, writer, source, baseline, characters, words, mask, recipe, kind = sample
        line = Line(
            image=decode(image),
            text=text,
            width=width,
            font=font,
            writer=writer,
            source=source,
            recipe=recipe,
            kind=kind,
        )
        if characters is not None and words is not None:
            line["character_boxes"], line["word_boxes"], line["baseline"] = characters, words, baseline
        if mask:
            line["mask"] = decode(mask)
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

    def batches(self, size: int) -> Iterable[list[int]]:
        """The indices in batches of about one width, which spares most padding. For a DataLoader's `batch_sampler`."""
        return _Repeatable(functools.partial(self._batches, size))

    def _batches(self, size: int) -> Iterator[list[int]]:
        sampler = cast(LineSampler, self._sampler)
        for first in range(0, self._length, _SORTED_BATCHES * size):
            window = sorted(
                range(self._length)[first : first + _SORTED_BATCHES * size], key=sampler.relative_width
            )
            batches = list(map(list, itertools.batched(window, size)))
            Random(first).shuffle(batches)
            yield from batches

    def row(self, index: int) -> Row:
        """A line as `Shards` gives it, still encoded."""
        line = self._sampler.sample(index)
        return Row(line.image, line.text, line.width)


class SyntheticPages(_OnDemand[PageSample, Page]):
    """The pages that `render` would write, made on demand. It takes the arguments of `SyntheticLines`.

    >>> page = SyntheticPages(recipe="notebook")[7]
    >>> page["image"].shape, page["regions"][0].lines[0].polygon
    """

    _sampler_class = PageSampler
    _preview_count = 6

    @property
    def fingerprint(self) -> str:
        return fingerprint([super().fingerprint, self.recipe.identity(pages=True)])

    @property
    def region_types(self) -> dict[str, str]:
        return region_types(self._config.plain_pages)

    def _decoded(self, sample: PageSample) -> Page:
        return Page(
            image=decode(sample.image), text=sample.text, layout=sample.layout, regions=list(sample.regions)
        )

    def row(self, index: int) -> PageRow:
        """A page as `Shards` gives it, still encoded."""
        page = self._sampler.sample(index)
        return PageRow(page.image, page.width, page.height, page.regions)
