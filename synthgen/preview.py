"""Samples on a labelled contact sheet."""

import io

import numpy as np
from PIL import Image

from synthgen.fonts.audit import draw_plainly
from synthgen.samples import Sampler
from synthgen.sheet import Caption, can_caption, contact_sheet


def draw_samples(sampler: Sampler, count: int) -> Image.Image:
    fonts, entries = {font.name: font for font in sampler.fonts}, []
    for text, _, _, written in map(sampler.sample, range(count)):
        captions: list[Caption] = [f"{text}    [{written.font}]"]
        if not can_caption(text) and (font := fonts.get(written.font)):
            captions = [draw_plainly(font.open(), text, 2 * font.audit.unit), f"[{written.font}]"]
        entries.append((np.asarray(Image.open(io.BytesIO(written.jpeg))), captions))
    return contact_sheet(entries)
