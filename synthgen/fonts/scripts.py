"""Whether a font's glyphs are those of the script that it claims, and are put together as the script needs."""

import string
from collections.abc import Collection, Mapping

import numpy as np
import uharfbuzz as hb
from fontTools.unicodedata import script

from synthgen.fonts.shaping import shape

# Each has a virama between two consonants. Tamil and Sinhala are absent, as they show theirs.
_CONJUNCTS = (
    "क्ष प्र स्त",
    "ক্ষ প্র স্ত",
    "ਪ੍ਰ",
    "ક્ષ પ્ર સ્ત",
    "କ୍ଷ ପ୍ର ସ୍ତ",
    "క్ష ప్ర స్త",
    "ಕ್ಷ ಪ್ರ ಸ್ತ",
    "ക്ഷ പ്ര ക്ക",
    "ក្រ ស្ត ង្គ",
    "က္က န္တ မ္မ",
)
_JOINING_LETTERS = "بسلمنه", "ܒܡܢ"
# Of 170 Latin fonts, the oddest scores 7. Greek, Cyrillic, Thai and Devanagari in their place score 8 to 22.
_LEAST_ODDNESS_OF_ANOTHER_SCRIPT = 8

Extents = tuple[int, ...]
"""As HarfBuzz gives them: left, top, width, and a negative height."""


def unshaped(font: hb.Font, drawn: Collection[str]) -> set[str]:
    """The viramas with which the font forms no conjuncts, and the letters that it fails to join."""
    found = set()
    for row in _CONJUNCTS:
        samples, virama = [each for each in row.split() if set(each) <= set(drawn)], row[1]
        unformed = sum(font.get_nominal_glyph(ord(virama)) in shape(font, each)[0] for each in samples)
        if 2 * unformed > len(samples):
            found.add(virama)
    for row in _JOINING_LETTERS:
        letters = [letter for letter in row if letter in drawn]
        if letters and all(shape(font, 3 * c)[0] == 3 * [font.get_nominal_glyph(ord(c))] for c in letters):
            found.update(c for c in drawn if c.isalpha() and script(c) == script(row[0]))
    return found


def holds_another_script(extents: Mapping[str, Extents], capitals_only: bool) -> bool:
    """Fonts from before Unicode put other letters at a to z. Those rise, hang and spread in the wrong places."""
    letters = string.ascii_lowercase
    if not extents.keys() >= set(letters):
        return False
    top = {c: extents[c][1] for c in letters}
    bottom = {c: extents[c][1] + extents[c][3] for c in letters}
    width = {c: extents[c][2] for c in letters}
    waist, foot = (float(np.median([edge[c] for c in "acemnorsuvwx"])) for edge in (top, bottom))
    rises = {c: (top[c] - waist) / max(waist - foot, 1) for c in letters}
    hangs = {c: (foot - bottom[c]) / max(waist - foot, 1) for c in letters}
    if capitals_only:
        odd = [abs(rises[c]) > 0.25 for c in letters] + [hangs[c] > 0.25 for c in letters if c not in "jq"]
    else:
        odd = [rises[c] < 0.15 for c in "bdhkl"] + [rises[c] > 0.35 for c in "acegmnoquvwxy"]
        odd += [hangs[c] < 0.15 for c in "gjpqy"] + [hangs[c] > 0.3 for c in "abcdehiklmnorstuvwx"]
    wide_i = width["i"] > 0.55 * width["m"]
    narrow_m_or_w = min(width["m"], width["w"]) < np.median(list(width.values()))
    return bool(sum(odd) + 4 * wide_i + 2 * narrow_m_or_w >= _LEAST_ODDNESS_OF_ANOTHER_SCRIPT)
