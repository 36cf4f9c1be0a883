"""Setting a line in a font, with a writer's spacing and no two letters alike."""

import re
from collections import OrderedDict

import numpy as np

from synthgen.core.randomness import Floats, Ints, compiled, subkey
from synthgen.core.style import Style
from synthgen.fonts.library import Font
from synthgen.fonts.outlines import COLUMNS, GlyphTable, X, Y
from synthgen.fonts.shaping import ADVANCE, CLUSTER, GLYPH, X_OFFSET, Y_OFFSET, shape
from synthgen.text.cutting import Codes, code_points
from synthgen.writing.accents import centre_accents, is_accent
from synthgen.writing.letters import letter_gap, stop_gap, vary_letter, word_gap
from synthgen.writing.vector_line import Proportions, VectorLine

MOST_OPEN_FONTS, MOST_POINTS = 400, 3_000_000  # about 150 MB between them
# Arabic, Syriac, N'Ko, the Indic scripts, Tibetan, Myanmar and Mongolian
JOINING = re.compile(
    "[\u0600-\u077f\u07c0-\u07ff\u0840-\u0dff\u0f00-\u109f\u1800-\u18af\ufb50-\ufdff\ufe70-\ufefc]"
)
_NO_X_HEIGHT = re.compile("[\u0590-\u1cff\u2e80-\ud7ff\uf900-\ufefc\U00020000-\U0003ffff]")


class FontHand:
    """A `Hand` that fills the outlines of a font."""

    def __init__(self, font: Font, faces: "FaceCache") -> None:
        self.name, self.characters, self._font, self._faces = font.name, font.audit.characters, font, faces

    def write(self, text: str, style: Style, habits: int, key: int) -> VectorLine | None:
        face, audit = self._faces.open(self._font), self._font.audit
        glyphs, shaped = shape(face.font, text)
        table, proportions = face.table, face.proportions
        if not table.known.issuperset(glyphs):
            size = len(table.points)
            table.load(glyphs)
            if len(table.points) > size:
                self._faces.trim()
        if not text.isascii() and _NO_X_HEIGHT.search(text):
            proportions = proportions._replace(latin_like=False, joining=bool(JOINING.search(text)))
        # Letters that must touch are moved only by the bending of the whole line, which cannot part them.
        freedom = 0.0 if proportions.joining else 0.5 if audit.joined else 1.0
        points, owners = _set(
            table.points, table.spans, shaped, code_points(text), audit.unit, audit.slant, freedom,
            style, habits, key,
        )  # fmt: skip
        return VectorLine(points, owners, proportions, filled=True) if len(points) else None


class FaceCache:
    """Keeps the outlines of recently used fonts, within a fixed memory."""

    def __init__(self) -> None:
        self._faces: OrderedDict[tuple[str, int], _Face] = OrderedDict()

    def open(self, font: Font) -> "_Face":
        name = font.sha256, font.index
        if name not in self._faces:
            self._faces[name] = _Face(font)
            if len(self._faces) > MOST_OPEN_FONTS:
                self._faces.popitem(last=False)
        self._faces.move_to_end(name)
        return self._faces[name]

    def trim(self) -> None:
        total = sum(len(face.table.points) for face in self._faces.values())
        while total > MOST_POINTS:
            total -= len(self._faces.popitem(last=False)[1].table.points)


class _Face:
    def __init__(self, font: Font) -> None:
        audit = font.audit
        self.font = font.open()
        self.table = GlyphTable(self.font, audit.unit)
        self.proportions = Proportions(
            audit.pitch, audit.ascender, audit.descender, audit.slant, audit.radius, True
        )


@compiled
def _set(
    table: Floats, spans: Ints, shaped: Ints, codes: Codes, unit: float, slant: float, freedom: float,
    style: Style, habits: int, key: int,
) -> tuple[Floats, Ints]:  # fmt: skip
    count = shaped.shape[1]
    total = 0
    for glyph in shaped[GLYPH]:
        total += spans[glyph, 1] - spans[glyph, 0]
    points, owners = np.empty((total, COLUMNS), np.float32), np.empty(total, np.int32)
    pen, used, first, starts = 0.0, 0, 0, np.empty(count + 1, np.int64)
    while first < count:
        # A letter moves as one with its accents.
        cluster, stop, advance = shaped[CLUSTER, first], first, 0.0
        while stop < count and shaped[CLUSTER, stop] == cluster:
            advance += shaped[ADVANCE, stop] / unit
            stop += 1
        start, offset = used, 0.0
        for i in range(first, stop):
            starts[i] = used
            glyph = shaped[GLYPH, i]
            if glyph == 0 and codes[cluster] != 32:
                return points[:0], owners[:0]
            for j in range(spans[glyph, 0], spans[glyph, 1] if glyph else 0):
                for column in range(COLUMNS):
                    points[used, column] = table[j, column]
                points[used, X] += offset + shaped[X_OFFSET, i] / unit
                points[used, Y] += shaped[Y_OFFSET, i] / unit
                owners[used] = cluster
                used += 1
            offset += shaped[ADVANCE, i] / unit
        if stop - first > 1 and cluster + 1 < len(codes) and is_accent(codes[cluster + 1]):
            starts[stop] = used
            centre_accents(points, starts[first : stop + 1], shaped[ADVANCE, first:stop], slant)
        own_key = subkey(key, first)
        if used > start:
            habit_key = subkey(habits, -1 - shaped[GLYPH, first])
            pen += stop_gap(codes, cluster, style, habits) * freedom
            advance = vary_letter(points[start:used], advance, pen, freedom, style, habit_key, own_key)
            pen += advance + letter_gap(style, own_key) * freedom**2
        elif codes[cluster] == 32:
            pen += word_gap(style, own_key)
        elif not 0x200C <= codes[cluster] <= 0x200D:
            return points[:0], owners[:0]
        first = stop
    return points, owners
