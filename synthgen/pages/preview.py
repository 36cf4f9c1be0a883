"""Samples on a labelled contact sheet."""

from PIL import Image

from synthgen.core.pictures import decode
from synthgen.documents.contact_sheets import Caption, can_caption, contact_sheet, page_sheet
from synthgen.fonts.audit import draw_plainly
from synthgen.lines.samples import LineSampler
from synthgen.pages.samples import PageSampler


def draw_samples(sampler: LineSampler | PageSampler, count: int) -> Image.Image:
    if isinstance(sampler, PageSampler):
        return page_sheet((decode(page.jpeg), page.regions) for page in map(sampler.sample, range(count)))
    fonts, entries = {font.name: font for font in sampler.fonts}, []
    for text, _, _, written in map(sampler.sample, range(count)):
        captions: list[Caption] = [f"{text}    [{written.font}]"]
        if not can_caption(text) and (font := fonts.get(written.font)):
            captions = [draw_plainly(font.open(), text, 2 * font.audit.unit), f"[{written.font}]"]
        entries.append((decode(written.jpeg), captions))
    return contact_sheet(entries)
