"""Pages without shards."""

import functools
import operator
from collections.abc import Iterator
from typing import Any, TypedDict

from PIL import Image

from synthgen.core.files import fingerprint
from synthgen.core.pictures import decode
from synthgen.core.randomness import Pixels
from synthgen.documents.record import Region
from synthgen.pages.preview import draw_samples
from synthgen.pages.samples import PageSampler
from synthgen.shards.on_demand import SyntheticLines
from synthgen.shards.reader import PageRow


class Page(TypedDict):
    image: Pixels
    text: str
    """With layout tags."""
    layout: str
    regions: list[Region]


class SyntheticPages:
    """The pages that `render` would write, made on demand. It takes the arguments of `SyntheticLines`.

    >>> page = SyntheticPages(recipe="notebook")[7]
    >>> page["image"].shape, page["regions"][0].lines[0].polygon
    """

    def __init__(self, **options: Any) -> None:
        self._lines = SyntheticLines(**options)
        self.recipe, self.words = self._lines.recipe, self._lines.words
        self.fingerprint = fingerprint([self._lines.fingerprint, self.recipe.to_toml(pages=True)])
        self.alphabet = self._sampler.alphabet
        """Every character that a line can hold."""

    @functools.cached_property
    def _sampler(self) -> PageSampler:
        return PageSampler(self._lines.sampler)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sampler"}

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Page]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Page:
        page = self._sampler.sample(range(len(self))[operator.index(index)])
        return Page(image=decode(page.jpeg), text=page.text, layout=page.layout, regions=list(page.regions))

    def row(self, index: int) -> PageRow:
        """A page as `Shards` gives it, still encoded."""
        page = self._sampler.sample(index)
        return PageRow(page.jpeg, page.width, page.height, page.regions)

    def text(self, index: int) -> str:
        """A page's lines alone, joined by spaces, which is much quicker."""
        return self._sampler.text(index)

    def preview(self, count: int = 6) -> Image.Image:
        """The first pages, with their lines outlined and their regions named."""
        return draw_samples(self._sampler, min(count, len(self)))
