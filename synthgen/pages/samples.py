"""A page as a pure function of a data set's configuration and its index."""

import functools
import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from synthgen.core.bidi import is_right_to_left
from synthgen.core.errors import UserError
from synthgen.core.pictures import decode
from synthgen.core.randomness import subkey
from synthgen.core.style import Style, StyleSampler
from synthgen.documents.contact_sheets import page_sheet
from synthgen.documents.record import Region
from synthgen.documents.regions import lines_of, outlined, tagged_text
from synthgen.lines.renderer import encode_mask
from synthgen.lines.samples import TEXT_TRIES, DatasetConfig, Sampler, Source, Usage
from synthgen.pages.layouts import LAYOUTS, PageDraft
from synthgen.pages.renderer import is_ruled, render_ink
from synthgen.pages.text import PAGE_NUMBER_CHARACTERS, PageText, words_of
from synthgen.paper.scan import encode, scan
from synthgen.text.line_index import TextSpan
from synthgen.text.sampler import ROUND, interleave
from synthgen.writing.hands import Hand
from synthgen.writing.spelling import as_drawn, as_labelled

TALLEST_LINE = 128
_LEAST_KNOWN = 0.97  # of a page's characters, unless `every_word` is set
_PAGES_COUNTED = 200


class PageSample(NamedTuple):
    """Its fields are named as the columns of a shard."""

    image: bytes
    text: str
    """With layout tags."""
    width: int
    height: int
    font: str
    writer: int
    source: str
    layout: str
    regions: Sequence[Region]
    mask: bytes | None

    @property
    def written(self) -> str:
        """The characters in the picture."""
        return "".join(line.text for line in lines_of(self.regions))


class _Slot(NamedTuple):
    """What a page is by its place in a round. This tells every page where the text of those before it ends."""

    layout: str
    lines: int
    length: int
    pool: int
    first: int
    spans: int


class PageSampler(Sampler[PageSample]):
    def __init__(self, config: DatasetConfig, split: str = "train") -> None:
        super().__init__(config, split)
        if config.mixture:
            raise UserError(
                "A set of pages takes one --recipe. Render a set for each, and train on them together."
            )
        if config.recipe.text.kinds:
            raise UserError(
                "--patterns and the recipe `fields` make single lines. Use them with `synthgen render`."
            )
        recipe, self._source = config.recipe, Source(config, config.recipe, split)
        self.hands, self.texts = self._source.hands, self._source.prose()
        self._key, self._styles = subkey(self._source.key, -2), StyleSampler(recipe)
        weights = {name: getattr(recipe.page, name) for name in LAYOUTS}
        if not any(weights.values()):
            raise UserError(f"The recipe gives no layout a share. Raise one of page.{', '.join(LAYOUTS)}.")
        if recipe.height > TALLEST_LINE:
            raise UserError(f"--height is that of each line. For pages, give at most {TALLEST_LINE}.")
        self._words_of = functools.partial(words_of, syllables=recipe.text.cut_unspaced)
        self._patterns = self.texts.patterns() if weights["letter"] else None
        known = (
            self.texts.alphabet + PAGE_NUMBER_CHARACTERS + (self._patterns.phrases if self._patterns else "")
        )
        self._characters = frozenset({" ", *filter(self.hands.coverage.of, known)})
        self.alphabet = "".join(sorted(set(self._source.labelled("".join(self._characters)))))
        layouts = interleave([weight / sum(weights.values()) for weight in weights.values()])
        random, self._slots = Random(self._key), []
        self._per_round = [0] * len(self.texts.pools)
        for layout, _ in layouts:
            name = list(LAYOUTS)[layout]
            (pool,) = random.choices(range(len(self._per_round)), self.texts.weights)
            lines, length = (
                round(random.uniform(*each)) for each in (recipe.page.lines, recipe.page.line_length)
            )
            letters = LAYOUTS[name].pages * (lines + LAYOUTS[name].extra_lines) * length
            spans = math.ceil(letters / recipe.text.mean_length) + 1
            self._slots.append(_Slot(name, lines, length, pool, self._per_round[pool], spans))
            self._per_round[pool] += spans

    def sample(self, index: int) -> PageSample:
        recipe, key = self.config.recipe, subkey(self._key, index)
        style, habits = self._styles.draw(key), subkey(key, 2)
        with self._lock:
            for attempt in range(TEXT_TRIES):
                draft, hand, spans = self._draft(index, style, subkey(key, -attempt) if attempt else key)
                typed = [line for block in draft.blocks for line in block.lines]
                drawn = [as_drawn(line.text, hand, style) for line in typed]
                tried = (hand.write(text, style, habits, subkey(key, 10 + n)) for n, text in enumerate(drawn))
                if len(vectors := [each for each in tried if each]) == len(typed):
                    break
            else:
                raise UserError(
                    "No font draws a whole page. Run `synthgen fonts check` on the fonts, or add others."
                )
        labels = (as_labelled(text, recipe.text.keep_long_s) for text in drawn)
        typed = [line._replace(text=label) for line, label in zip(typed, labels, strict=True)]
        backwards = is_right_to_left("".join(span.text for span in spans[:3]))
        ink, geometry, lines = render_ink(typed, vectors, draft.fold, backwards, style, recipe, draft.random)
        remaining = iter(lines)
        regions = outlined(
            [
                Region(
                    block.type, block.parent, np.empty(0), list(itertools.islice(remaining, len(block.lines)))
                )
                for block in draft.blocks
            ]
        )
        mask = encode_mask(ink) if recipe.labels.mask else None
        pixels = scan(ink, geometry, style, recipe.colour, self.config.inputs.papers, subkey(key, 4))
        return PageSample(
            image=encode(pixels, style),
            text=tagged_text(regions),
            width=ink.shape[1],
            height=len(ink),
            font=hand.name,
            writer=key,
            source="\n".join(dict.fromkeys(span.article for span in spans)),
            layout=self._slots[index % ROUND].layout,
            regions=regions,
            mask=mask,
        )

    def text(self, index: int) -> str:
        key = subkey(self._key, index)
        with self._lock:
            draft, _, _ = self._draft(index, self._styles.draw(key), key)
        return " ".join(line.text for block in draft.blocks for line in block.lines)

    def usage(self, count: int) -> list[Usage]:
        whole, rest = divmod(count, ROUND)
        lines = whole * sum(self._per_round) + sum(slot.spans for slot in self._slots[:rest])
        return [Usage(self._source, self.texts, lines)]

    def words_left_out(self, count: int) -> float:
        offered = kept = 0
        for index in range(min(count, _PAGES_COUNTED)):
            key, spans = subkey(self._key, index), self._spans(index)
            known = self._characters.intersection(
                self._choose_hand(spans, self._styles.draw(key), key).characters
            )
            offered += sum(map(bool, self._words_of(spans, bool)))
            kept += sum(map(bool, self._words_of(spans, known.issuperset)))
        return 1 - kept / offered

    def preview(self, count: int) -> Image.Image:
        return page_sheet((decode(page.image), page.regions) for page in map(self.sample, range(count)))

    def _spans(self, index: int) -> list[TextSpan]:
        rounds, slot = index // ROUND, self._slots[index % ROUND]
        return self.texts.running_text(
            slot.pool, rounds * self._per_round[slot.pool] + slot.first, slot.spans
        )

    def _draft(self, index: int, style: Style, key: int) -> tuple[PageDraft, Hand, Sequence[TextSpan]]:
        slot, spans, random = self._slots[index % ROUND], self._spans(index), Random(key)
        hand = self._choose_hand(spans, style, key)
        drawable = self._characters.intersection(hand.characters).issuperset
        text = PageText(
            self._words_of(spans, drawable), drawable, self._patterns, self.config.recipe.text.hyphens, random
        )
        draft = PageDraft(text, slot.lines, slot.length, is_ruled(style), random)
        LAYOUTS[slot.layout].arrange(draft)
        return draft, hand, spans

    def _choose_hand(self, spans: Sequence[TextSpan], style: Style, key: int) -> Hand:
        text = "".join(span.text for span in spans)

        def suits(hand: Hand) -> bool:
            known = self._characters.intersection(hand.characters)
            lacking = sum(map(text.count, set(text) - known))
            allowed = 0 if self.config.recipe.page.every_word else (1 - _LEAST_KNOWN) * len(text)
            return lacking <= allowed and any(self._words_of(spans, known.issuperset))

        fonts = self.hands.sound
        for span in spans:
            fonts = fonts & self.hands.coverage.of(span.text) or fonts
        # A pen alphabet that has every character comes before a font that lacks some.
        choices = (
            self.hands.candidates(text, each, suits, style, key)
            for each in (self.hands.coverage.of(text), fonts)
        )
        return next(itertools.chain(*choices))
