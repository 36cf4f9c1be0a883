"""Cutting a passage into lines. The key moves the cuts, but never changes how many there are."""

import itertools
import re

import numpy as np
from numpy.typing import NDArray

from synthgen.core.randomness import compiled, normal, uniform
from synthgen.text.cleaning import IDEOGRAPHS, UNSPACED

Codes = NDArray[np.uint32]
IDEOGRAPH_WIDTH = 2.6  # in Latin letters
_WORD = re.compile(rf"(?:[{IDEOGRAPHS}][^ {IDEOGRAPHS}]*|[^ {IDEOGRAPHS}]+) ?")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def code_points(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def split_words(text: str, syllables: bool) -> list[str]:
    """Each with the space that follows it. With `syllables`, scripts without spaces are parted too."""
    if not (syllables and _UNSPACED.search(text)):
        return _WORD.findall(text)
    breaks, _ = _breaks(code_points(text), True)
    return [text[start:stop] for start, stop in itertools.pairwise(breaks.tolist())]


@compiled
def count_lines(codes: Codes, mean_length: int, syllables: bool = True) -> int:
    breaks, lengths = _breaks(codes, syllables)
    return max(1, min(round(lengths[-1] / (mean_length + 1)), len(breaks) - 1))


@compiled
def cut_line(
    codes: Codes, line: int, lines: int, key: int, short_share: float, syllables: bool = True
) -> tuple[int, int]:
    """Where line number `line` of `lines` starts and stops."""
    breaks, lengths = _breaks(codes, syllables)
    weights = np.empty(lines)
    for i in range(lines):
        is_short = uniform(key, 3 * i) < short_share
        weights[i] = 0.6 * uniform(key, 3 * i + 1) if is_short else np.exp(0.18 * normal(key, 3 * i + 2))
    targets = np.cumsum(weights) * (lengths[-1] / weights.sum())
    start = stop = 0
    for i in range(line + 1):
        start, stop = stop, stop + 1
        latest = len(breaks) - (lines - i)  # leaves a word for each later line
        while stop < latest and lengths[stop] + lengths[stop + 1] < 2 * targets[i]:
            stop += 1
    return breaks[start], breaks[stop]


@compiled
def _breaks(codes: Codes, syllables: bool) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The places where a line may start or stop, and the length of the text before each."""
    breaks, lengths = np.zeros(len(codes) + 1, np.int64), np.zeros(len(codes) + 1)
    count, length = 1, 0.0
    for i, code in enumerate(codes):
        ideograph = 0x3400 <= code <= 0x9FFF or 0x3041 <= code <= 0x3096 or 0x30A1 <= code <= 0x30FA
        if i and (
            ideograph or codes[i - 1] == 32 or (syllables and code >= 0xE00 and _opens_syllable(codes, i))
        ):
            breaks[count], lengths[count] = i, length
            count += 1
        length += IDEOGRAPH_WIDTH if ideograph or 0xAC00 <= code <= 0xD7A3 else 1
    breaks[count], lengths[count] = len(codes), length + 1
    return breaks[: count + 1], lengths[: count + 1]


@compiled
def _opens_syllable(codes: Codes, i: int) -> bool:
    """In Thai, Lao, Tibetan, Burmese and Khmer, where the spelling shows it. Finding words needs a dictionary."""
    before, code = codes[i - 1], codes[i]
    after = codes[i + 1] if i + 1 < len(codes) else 0
    if before >> 7 != code >> 7:  # an opening bracket or quote stays with its word
        return False
    if 0xE00 <= code <= 0xEFF:  # Lao is laid out as Thai is, 0x80 further on
        leading_vowel, consonant = 0x40 <= code & 0x7F <= 0x44, code & 0x7F <= 0x2E
        closed = before & 0x7F in (0x30, 0x33, 0x46) and after != 0xE4C
        return bool((leading_vowel and before != code) or (consonant and closed))
    if 0xF40 <= code <= 0xF6C:
        return bool(0xF0B <= before <= 0xF14 and before != 0xF0C)  # after a tsheg or a shad
    if 0x1000 <= code <= 0x102A:  # unless it is stacked, or an asat makes it the end of a syllable
        return bool(before != 0x1039 and after not in (0x1037, 0x1039, 0x103A))
    if 0x1780 <= code <= 0x17B3:  # with a vowel or a consonant of its own below it
        return bool(before != 0x17D2 and (0x17B6 <= after <= 0x17C8 or after == 0x17D2))
    return False
