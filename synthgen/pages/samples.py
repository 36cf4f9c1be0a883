"""A page as a pure function of a data set's configuration and its index."""

import functools
import itertools
import logging
import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from synthgen.core.bidi import is_right_to_left
from synthgen.core.errors import UserError
from synthgen.core.fields import PATTERN_KINDS, Field, parse_fields
from synthgen.core.pictures import decode
from synthgen.core.randomness import subkey, uniform
from synthgen.core.style import Style, StyleSampler, typeset
from synthgen.documents.contact_sheets import page_sheet
from synthgen.documents.record import Region
from synthgen.documents.regions import lines_of, tagged_text
from synthgen.lines.renderer import encode_mask
from synthgen.lines.samples import TEXT_TRIES, DatasetConfig, Sampler, Source, Usage
from synthgen.pages.additions import add_to
from synthgen.pages.draft import PRINT, PageDraft
from synthgen.pages.forms import fill_blank
from synthgen.pages.layouts import LAYOUTS
from synthgen.pages.photograph import photograph
from synthgen.pages.renderer import Written, is_ruled, render_ink
from synthgen.pages.tables import DITTO, TICK
from synthgen.pages.text import (
    FIGURE_KINDS,
    PAGE_NUMBER_CHARACTERS,
    PageText,
    Vocabulary,
    usual_fields,
    words_of,
)
from synthgen.paper.scan import encode, scan
from synthgen.text.line_index import TextSpan
from synthgen.text.patterns import Patterns
from synthgen.text.sampler import ROUND, interleave
from synthgen.writing.hands import Hand
from synthgen.writing.spelling import as_drawn, as_labelled

TALLEST_LINE = 128
_LEAST_KNOWN = 0.97  # of a page's characters, unless `every_word` is set
log = logging.getLogger(__name__)
_PAGES_COUNTED = 200
_FROM_FIELDS, _FIELD_LETTERS = ("form", "table", "register"), 60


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


def _form_letters(config: DatasetConfig, fields: Sequence[Field]) -> int:
    """About how much running text the user's own fields take."""
    kinds = [
        [each.kind for each in fields],
        *([each.kind for each in form.fields] for form in config.inputs.forms),
    ]
    return _FIELD_LETTERS * max(each.count("text") for each in kinds)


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
        recipe, plain = config.recipe, config.plain_pages
        self._source = Source(config, recipe, split, typeset=not plain)
        self.hands, self.texts = self._source.hands, self._source.prose()
        self._key, self._styles = subkey(self._source.key, -2), StyleSampler(recipe)
        weights = {name: getattr(recipe.page, name) for name in LAYOUTS}
        weights = {name: float(name == "form") for name in LAYOUTS} if config.inputs.forms else weights
        if not any(weights.values()):
            raise UserError(f"The recipe gives no layout a share. Raise one of page.{', '.join(LAYOUTS)}.")
        if recipe.height > TALLEST_LINE:
            raise UserError(f"--height is that of each line. For pages, give at most {TALLEST_LINE}.")
        self._words_of = functools.partial(words_of, syllables=recipe.text.cut_unspaced)
        patterns = self.texts.patterns() if weights["letter"] or not plain else None
        own = parse_fields(recipe.page.fields)
        fields = own or usual_fields((recipe.text.locale or "en")[:2] if patterns else "")
        known = self.texts.alphabet + PAGE_NUMBER_CHARACTERS + (patterns.phrases if patterns else "")
        known += "" if plain else f"{DITTO}{TICK},/" + "".join(field.caption for field in fields)
        self._characters = frozenset({" ", *filter(self.hands.coverage.of, known)})
        self._check_fields(own, any(weights[name] for name in _FROM_FIELDS), bool(patterns))
        printable = self._characters.intersection(*(each.characters for each in self.hands.types)).issuperset
        figures = None if plain or patterns else Patterns("en_GB")
        self._vocabulary = Vocabulary(patterns, figures, recipe.text.hyphens, fields, bool(own), printable)
        self.alphabet = "".join(sorted(set(self._source.labelled("".join(self._characters)))))
        layouts = interleave([weight / sum(weights.values()) for weight in weights.values()])
        random, self._slots = Random(self._key), []
        self._per_round = [0] * len(self.texts.pools)
        field_letters = _form_letters(config, own)
        for layout, _ in layouts:
            name = list(LAYOUTS)[layout]
            (pool,) = random.choices(range(len(self._per_round)), self.texts.weights)
            lines, length = (
                round(random.uniform(*each)) for each in (recipe.page.lines, recipe.page.line_length)
            )
            letters = LAYOUTS[name].pages * (lines + LAYOUTS[name].extra_lines) * length
            if name in _FROM_FIELDS:
                letters = max(letters, field_letters * (1 if name == "form" else lines))
            spans = math.ceil(letters / recipe.text.mean_length) + 1
            self._slots.append(_Slot(name, lines, length, pool, self._per_round[pool], spans))
            self._per_round[pool] += spans

    def _check_fields(self, fields: Sequence[Field], used: bool, invents: bool) -> None:
        forms = self.config.inputs.forms
        if fields and (forms or not used):
            log.warning("page.fields is used only by the layouts form, table and register.")
        elif lacking := set("".join(field.caption for field in fields)) - self._characters:
            raise UserError(
                f"The captions in page.fields need {' '.join(sorted(lacking))}, which the fonts lack."
            )
        kinds = {each.kind for each in fields if used} | {each.kind for form in forms for each in form.fields}
        if not invents and (names := kinds.intersection(PATTERN_KINDS).difference(FIGURE_KINDS)):
            raise UserError(
                f"Fields of the kind {min(names)} need invented text in the corpus's script. "
                "Give a --locale such as ru_RU, or make them `text` fields."
            )

    def sample(self, index: int) -> PageSample:
        recipe, key = self.config.recipe, subkey(self._key, index)
        style = self._style(index, key)
        with self._lock:
            for attempt in range(TEXT_TRIES):
                draft, hand, spans = self._draft(index, style, subkey(key, -attempt) if attempt else key)
                lines, names = self._write(draft, hand, style, key)
                if len(lines) == len(draft.typed):
                    break
            else:
                raise UserError(
                    "No font draws a whole page. Run `synthgen fonts check` on the fonts, or add others."
                )
        backwards = is_right_to_left("".join(span.text for span in spans[:3]))
        ink, geometry, flat = render_ink(draft, lines, backwards, style, recipe)
        mask = (
            cv2.convertScaleAbs(ink, alpha=255).astype(np.uint8, copy=False) if recipe.labels.mask else None
        )
        papers, blank = self.config.inputs.papers, draft.sheet.picture if draft.sheet else ""
        pixels = scan(ink, geometry, style, recipe.colour, papers, subkey(key, 4), blank)
        pixels, seen, regions = photograph(
            pixels, mask, flat, recipe.page, recipe.height, Random(subkey(key, 6))
        )
        return PageSample(
            image=encode(pixels, style, self.config.jpeg),
            text=tagged_text(regions),
            width=pixels.shape[1],
            height=len(pixels),
            font="\n".join(names),
            writer=key,
            source="\n".join(dict.fromkeys(span.article for span in spans)),
            layout=self._slots[index % ROUND].layout if draft.blocks else "blank",
            regions=regions,
            mask=None if seen is None else encode_mask(seen > 127),
        )

    def _style(self, index: int, key: int) -> Style:
        style = self._styles.draw(key)
        if LAYOUTS[self._slots[index % ROUND].layout].has_rules:
            style["lined"] = style["squared"] = 0
        return style

    def _write(self, draft: PageDraft, main: Hand, style: Style, key: int) -> tuple[list[Written], list[str]]:
        """The lines that could be drawn, and the names of their hands. The page's own hand stands in for any other."""
        writers, lines, names = {0: (main, style)}, [], {main.name: None}
        for number, line in enumerate(draft.typed):
            if line.writer not in writers:
                writers[line.writer] = self._writer(draft, line.writer, style, subkey(key, 7))
            for writer in dict.fromkeys((line.writer, 0)):
                hand, own = writers[writer]
                if line.comb:
                    own = own.copy()
                    own[["joins", "word_joins", "slant"]] = -1, 0, 0.3 * own[0]["slant"]
                drawn, habits = as_drawn(line.text, hand, own), subkey(key, 2) + writer
                if vector := hand.write(drawn, own, habits, subkey(key, 10 + number)):
                    label = as_labelled(drawn, self.config.recipe.text.keep_long_s)
                    lines.append(Written(line._replace(text=label), vector, own, hand in self.hands.types))
                    names |= {} if writer == PRINT else {hand.name: None}
                    break
        return lines, list(names)

    def _writer(self, draft: PageDraft, number: int, style: Style, key: int) -> tuple[Hand, Style]:
        if number == PRINT:
            printed = typeset(style)
            printed[["stroke_width", "long_s"]] = 0.16, 0
            return self.hands.types[key % len(self.hands.types)], printed
        own = self._styles.draw(key := subkey(key, number))
        text = "".join(line.text for line in draft.typed if line.writer == number)
        fonts = self.hands.coverage.of(text) & self.hands.sound or self.hands.sound
        return next(
            self.hands.candidates(text, fonts, lambda hand: set(text).issubset(hand.characters), own, key)
        ), own

    def text(self, index: int) -> str:
        key = subkey(self._key, index)
        with self._lock:
            draft, _, _ = self._draft(index, self._style(index, key), key)
        return " ".join(line.text for line in draft.typed)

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
        text, settings = (
            PageText(self._words_of(spans, drawable), drawable, self._vocabulary, random),
            self.config.recipe.page,
        )
        draft = PageDraft(text, slot.lines, slot.length, is_ruled(style), settings.writers, random)
        if forms := self.config.inputs.forms:
            fill_blank(draft, forms[index % len(forms)])
        elif uniform(key, 8) >= settings.blank:
            LAYOUTS[slot.layout].arrange(draft)
            add_to(draft, settings)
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
