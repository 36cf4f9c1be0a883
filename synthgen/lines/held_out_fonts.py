"""Which fonts each split keeps to itself."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence

from synthgen.core.recipe import Recipe
from synthgen.fonts.choice import related_groups
from synthgen.fonts.library import Font
from synthgen.text.corpus import Corpus, paragraphs_of, stored_articles

HeldOutFonts = Mapping[str, Sequence[int]]
"""For each split but train, the places of its fonts in the set's list. With none, it shares all fonts."""
_ARTICLES_TRIED, _CHARACTERS_TRIED, _LEAST_COVERED = 50, 400, 0.85
_WORD = re.compile(r"\S{1,8}")  # in pieces, for scripts without spaces
log = logging.getLogger(__name__)


def hold_out_fonts(
    fonts: Sequence[Font], recipe: Recipe, splits: Sequence[str], corpora: Sequence[Corpus] = ()
) -> dict[str, list[int]]:
    """Only families that can write the `corpora` are held out."""
    held_out = sorted(name for name in splits if name != "train")
    if not held_out:
        return {}
    samples = list(map(_sample_of, corpora))
    groups = [
        group
        for group in related_groups(fonts)
        if all(any(_writes(font, sample) for font in group) for sample in samples)
    ]
    if len(groups) <= len(held_out):
        log.warning(
            "Too few unrelated font families can write this text (%d), so the splits share their fonts. "
            "They still share no article.",
            len(groups),
        )
        return {split: [] for split in held_out}
    count = max(round(recipe.text.held_out * len(groups)), 1)
    count = min(count, (len(groups) - 1) // len(held_out))
    return {
        split: [fonts.index(font) for group in groups[count * n : count * (n + 1)] for font in group]
        for n, split in enumerate(held_out)
    }


def fonts_of(split: str, fonts: Sequence[Font], held_out: HeldOutFonts) -> Sequence[Font]:
    if split != "train":
        return [fonts[place] for place in held_out[split]] or fonts
    held = {fonts[place] for places in held_out.values() for place in places}
    return [font for group in related_groups(fonts) for font in group if font not in held] if held else fonts


def _sample_of(corpus: Corpus) -> list[str]:
    articles = itertools.islice(stored_articles(corpus.sha256), _ARTICLES_TRIED)
    return _WORD.findall(" ".join(" ".join(paragraphs_of(each))[:_CHARACTERS_TRIED] for each in articles))


def _writes(font: Font, words: Sequence[str]) -> bool:
    """Counted in words: a font that lacks only the sign for conjuncts has most letters of Hindi, but few lines."""
    return sum(map(set(font.audit.characters).issuperset, words)) >= _LEAST_COVERED * len(words)
