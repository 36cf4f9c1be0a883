"""A page as a pure function of the plan and its index."""

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from synthgen.core.bidi import is_right_to_left
from synthgen.core.errors import UserError
from synthgen.core.randomness import subkey, uniform
from synthgen.core.style import Style
from synthgen.documents.record import Region
from synthgen.documents.regions import outlined, tagged_text
from synthgen.lines.renderer import PEN, encode_mask
from synthgen.lines.samples import TEXT_TRIES, LineSampler
from synthgen.pages.layouts import LAYOUTS, PageDraft
from synthgen.pages.renderer import is_ruled, render_ink
from synthgen.pages.text import PAGE_NUMBER_CHARACTERS, PageText, words_of
from synthgen.paper.scan import encode, scan
from synthgen.text.line_index import TextSpan
from synthgen.text.sampler import ROUND, interleave
from synthgen.writing.pen_alphabet import pen_alphabet

TALLEST_LINE = 128
_PEN_NEEDS = 0.97  # of a page's characters; it leaves out the words with the others


class PageSample(NamedTuple):
    text: str
    """With layout tags."""
    source: str
    writer: int
    jpeg: bytes
    width: int
    height: int
    font: str
    layout: str
    regions: Sequence[Region]
    mask: bytes | None


class _Slot(NamedTuple):
    """What a page is by its place in a round. This tells every page where the text of those before it ends."""

    layout: str
    lines: int
    length: int
    pool: int
    first: int
    pieces: int


class _Drafted(NamedTuple):
    draft: PageDraft
    hand: int
    """A font's position, or `PEN`."""
    pieces: Sequence[TextSpan]


class PageSampler:
    def __init__(self, sampler: LineSampler) -> None:
        self.line_sampler, self.plan, self._lock = sampler, sampler.plan, threading.Lock()
        recipe, self._key = sampler.plan.recipe, subkey(sampler.key, -2)
        weights = {name: getattr(recipe.page, name) for name in LAYOUTS}
        if not any(weights.values()):
            raise UserError(f"The recipe gives no layout a share. Raise one of page.{', '.join(LAYOUTS)}.")
        if recipe.height > TALLEST_LINE:
            raise UserError(f"--height is that of each line. For pages, give at most {TALLEST_LINE}.")
        self._patterns = sampler.supply.patterns() if weights["letter"] else None
        known = (
            sampler.supply.alphabet
            + PAGE_NUMBER_CHARACTERS
            + (self._patterns.phrases if self._patterns else "")
        )
        self.alphabet = "".join(sorted({" ", *filter(sampler.scribe.coverage.of, known)}))
        self._characters = frozenset(self.alphabet)
        layouts = interleave([weight / sum(weights.values()) for weight in weights.values()])
        random, self._slots = Random(self._key), []
        self._per_round = [0] * len(sampler.supply.pools)
        for layout, _ in layouts:
            name = list(LAYOUTS)[layout]
            (pool,) = random.choices(range(len(self._per_round)), sampler.supply.weights)
            lines, length = (
                round(random.uniform(*each)) for each in (recipe.page.lines, recipe.page.line_length)
            )
            letters = LAYOUTS[name].pages * (lines + LAYOUTS[name].extra_lines) * length
            pieces = math.ceil(letters / recipe.text.mean_length) + 1
            self._slots.append(_Slot(name, lines, length, pool, self._per_round[pool], pieces))
            self._per_round[pool] += pieces

    def lines_drawn(self, pages: int) -> int:
        """How many of the corpora's lines so many pages take."""
        whole, rest = divmod(pages, ROUND)
        return whole * sum(self._per_round) + sum(slot.pieces for slot in self._slots[:rest])

    def text(self, index: int) -> str:
        """A page's lines alone, joined by spaces."""
        key = subkey(self._key, index)
        with self._lock:
            drafted = self._draft(index, self.line_sampler.scribe.styles.draw(key), key)
        return " ".join(line.text for block in drafted.draft.blocks for line in block.lines)

    def sample(self, index: int) -> PageSample:
        scribe, recipe, key = self.line_sampler.scribe, self.plan.recipe, subkey(self._key, index)
        style, layout = scribe.styles.draw(key), self._slots[index % ROUND].layout
        with self._lock:
            for attempt in range(TEXT_TRIES):
                draft, hand, pieces = self._draft(index, style, subkey(key, -attempt) if attempt else key)
                typed = [line for block in draft.blocks for line in block.lines]
                habits = subkey(key, 2)
                set_lines = (
                    scribe.set(line.text, hand, style, habits, subkey(key, 10 + n))
                    for n, line in enumerate(typed)
                )
                if len(marks := [each for each in set_lines if each]) == len(typed):
                    break
            else:
                raise UserError(
                    "No font draws a whole page. Run `synthgen fonts check` on the fonts, or add others."
                )
        backwards = is_right_to_left("".join(piece.text for piece in pieces[:3]))
        ink, sheet, lines = render_ink(typed, marks, draft.fold, backwards, style, recipe, draft.random)
        remaining = iter(lines)
        regions = outlined(
            [
                Region(
                    block.type, block.parent, np.empty(0), list(itertools.islice(remaining, len(block.lines)))
                )
                for block in draft.blocks
            ]
        )
        pixels = scan(ink, sheet, style, recipe.colour, self.plan.inputs.papers, subkey(key, 4))
        return PageSample(
            tagged_text(regions),
            "\n".join(dict.fromkeys(piece.article for piece in pieces)),
            key,
            encode(pixels, style),
            ink.shape[1],
            len(ink),
            scribe.name_of(hand),
            layout,
            regions,
            encode_mask(ink) if recipe.labels.mask else None,
        )

    def _draft(self, index: int, style: Style, key: int) -> _Drafted:
        rounds, place = divmod(index, ROUND)
        slot, random = self._slots[place], Random(key)
        first = rounds * self._per_round[slot.pool] + slot.first
        pieces = self.line_sampler.supply.running_text(slot.pool, first, slot.pieces)
        hand, drawable = self._choose_hand(pieces, style, key)
        hyphens = self.plan.recipe.text.hyphens
        page_text = PageText(words_of(pieces, drawable), drawable, self._patterns, hyphens, random)
        draft = PageDraft(page_text, slot.lines, slot.length, is_ruled(style), random)
        LAYOUTS[slot.layout].arrange(draft)
        return _Drafted(draft, hand, pieces)

    def _choose_hand(
        self, pieces: Sequence[TextSpan], style: Style, key: int
    ) -> tuple[int, Callable[[str], bool]]:
        scribe = self.line_sampler.scribe
        if scribe.uses_pen and style[0]["pen_alphabet"]:
            known, text = (
                self._characters & pen_alphabet().characters,
                "".join(piece.text for piece in pieces),
            )
            lacking = sum(map(text.count, set(text) - known))
            if lacking <= (1 - _PEN_NEEDS) * len(text) and any(words_of(pieces, known.issuperset)):
                return PEN, known.issuperset
        fonts = scribe.coverage.everything
        for piece in pieces:
            fonts = fonts & scribe.coverage.of(piece.text) or fonts
        position = scribe.choice.pick(fonts, uniform(key, 1))
        return position, self._characters.intersection(
            scribe.choice.fonts[position].audit.characters + " "
        ).issuperset
