"""Samples on a labelled contact sheet."""

import io
from collections.abc import Iterable

import numpy as np
from PIL import Image

from synthgen.samples import Sample
from synthgen.sheet import contact_sheet


def draw_samples(samples: Iterable[Sample]) -> Image.Image:
    return contact_sheet(
        [
            (
                np.asarray(Image.open(io.BytesIO(sample.written.jpeg))),
                [f"{sample.text}    [{sample.written.font}]"],
            )
            for sample in samples
        ]
    )
