"""Text to positioned glyphs, with HarfBuzz."""

import numpy as np
import uharfbuzz as hb

from synthgen.core.bidi import visual_runs
from synthgen.core.randomness import Ints

GLYPH, CLUSTER, ADVANCE, X_OFFSET, Y_OFFSET = range(5)
"""The rows of shaped text. CLUSTER is the index in the text of the first character that a glyph draws."""


def shape(font: hb.Font, text: str) -> tuple[list[int], Ints]:
    """The glyph numbers from left to right, and the same with their positions in font units."""
    infos, positions = [], []
    for start, stop, right_to_left in visual_runs(text):
        buffer = hb.Buffer()
        buffer.add_str(text, start, stop - start)
        buffer.direction = "rtl" if right_to_left else "ltr"
        buffer.language = "und"  # or the machine's locale would choose the letter forms
        buffer.flags = hb.BufferFlags.DO_NOT_INSERT_DOTTED_CIRCLE
        buffer.guess_segment_properties()
        hb.shape(font, buffer)
        infos += buffer.glyph_infos
        positions += buffer.glyph_positions
    glyphs = [info.codepoint for info in infos]
    table = glyphs + [info.cluster for info in infos]
    table += [position.x_advance for position in positions]
    table += [position.x_offset for position in positions]
    table += [position.y_offset for position in positions]
    return glyphs, np.array(table, np.int32).reshape(5, -1)
