"""A text that the caller gives, as one picture."""

import functools
from pathlib import Path

from PIL import Image

from synthgen.core.errors import UserError
from synthgen.core.pictures import decode
from synthgen.core.randomness import key_of
from synthgen.core.recipe import Recipe
from synthgen.lines.inputs import Locations, listed, resolve_fonts, resolve_papers
from synthgen.lines.renderer import LineRenderer
from synthgen.text.cleaning import normalise
from synthgen.text.given import LONGEST_TEXT
from synthgen.text.sampler import Label
from synthgen.writing.hands import Hands, pens_allowed


def render_text(
    text: str,
    *,
    recipe: Recipe | str | Path | None = None,
    seed: int = 0,
    fonts: Locations = None,
    paper: Locations = None,
) -> Image.Image:
    """One line of text in one writer's hand. Each seed is another writer. It never downloads.

    >>> render_text("Dear Ms Okafor,", seed=3).save("line.png")
    """
    text = normalise(text)
    if not 0 < len(text) <= LONGEST_TEXT:
        raise UserError(f"The text must have from 1 to {LONGEST_TEXT} characters.")
    renderer = _renderer(Recipe.of(recipe), tuple(listed(fonts)), tuple(listed(paper)))
    coverage = renderer.hands.coverage
    if not (line := renderer.render(Label(text, "", coverage.of(text)), key_of(seed))):
        lacking = " ".join(sorted(c for c in set(text) if not coverage.of(c)))
        raise UserError(
            f"No one font draws all of the text{f': they lack {lacking}' if lacking else ''}. Add fonts."
        )
    return Image.fromarray(decode(line.image))


@functools.lru_cache(4)
def _renderer(recipe: Recipe, fonts: tuple[str, ...], paper: tuple[str, ...]) -> LineRenderer:
    found = resolve_fonts(fonts, fetch=False)
    return LineRenderer(
        recipe, Hands(found, recipe, pens_allowed(found, recipe)), resolve_papers(paper), jpeg=True
    )
