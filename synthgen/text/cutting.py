"""Cutting a passage into lines. The key moves the cuts, but never changes how many there are."""

import numpy as np
from numpy.typing import NDArray

from synthgen.core.randomness import compiled, normal, uniform

Codes = NDArray[np.uint32]
IDEOGRAPH_WIDTH = 2.6  # in Latin letters


def code_points(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


@compiled
def count_lines(codes: Codes, mean_length: int) -> int:
    breaks, lengths = _breaks(codes)
    return max(1, min(round(lengths[-1] / (mean_length + 1)), len(breaks) - 1))


@compiled
def cut_line(codes: Codes, line: int, lines: int, key: int, short_share: float) -> tuple[int, int]:
    """Where line number `line` of `lines` starts and stops."""
    breaks, lengths = _breaks(codes)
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
def _breaks(codes: Codes) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The places where a line may start or stop, and the length of the text before each."""
    breaks, lengths = np.zeros(len(codes) + 1, np.int64), np.zeros(len(codes) + 1)
    count, length = 1, 0.0
    for i, code in enumerate(codes):
        ideograph = 0x3400 <= code <= 0x9FFF or 0x3041 <= code <= 0x3096 or 0x30A1 <= code <= 0x30FA
        if i and (ideograph or codes[i - 1] == 32):
            breaks[count], lengths[count] = i, length
            count += 1
        length += IDEOGRAPH_WIDTH if ideograph or 0xAC00 <= code <= 0xD7A3 else 1
    breaks[count], lengths[count] = len(codes), length + 1
    return breaks[: count + 1], lengths[: count + 1]
