"""What a writer does to single letters and the gaps between them."""

import numpy as np

from synthgen.core.randomness import Floats, compiled, normal, uniform
from synthgen.core.style import Style
from synthgen.fonts.outlines import X, Y
from synthgen.text.cutting import Codes

F = np.float32


@compiled
def vary_letter(
    points: Floats, advance: float, pen: float, freedom: float, style: Style, habit_key: int, own_key: int
) -> float:
    """Reshape a letter that starts at x = 0, move it to `pen`, and return its new advance.

    Part of the change is the writer's habit, the same for each use of the letter; the rest is its own.
    """
    habit, own = freedom * style[0].letter_forms, freedom * style[0].glyph_variation

    def amount(counter: int) -> float:
        return float(habit * normal(habit_key, counter) + own * normal(own_key, counter))

    wide, tall = F(np.exp(0.09 * amount(0))), F(np.exp(0.06 * amount(1)))
    shear, tilt, lift = F(0.05 * amount(2)), F(0.05 * amount(3)), F(0.035 * amount(4))
    bow, taper = F(0.04 * amount(5)), F(0.08 * amount(6))
    middle = F(advance / 2)
    left = F(pen) + middle * wide
    for i in range(len(points)):
        x, y = points[i, X] - middle, points[i, Y] - F(0.5)
        near = min(max(y, F(-1.2)), F(1.2))
        points[i, X] = left + x * (wide + taper * near) + shear * y + bow * near * near
        points[i, Y] = F(0.5) + y * tall + tilt * min(max(x, F(-1)), F(1)) + lift
    return float(advance * wide)


@compiled
def letter_gap(style: Style, key: int) -> float:
    return float(style[0].letter_spacing + 0.05 * style[0].glyph_variation * normal(key, 10))


@compiled
def stop_gap(codes: Codes, index: int, style: Style, habits: int) -> float:
    """Many writers leave a little room before a comma, a full stop and their kin."""
    is_stop = codes[index] in (33, 44, 46, 58, 59, 63) and (index + 1 == len(codes) or codes[index + 1] == 32)
    return float(is_stop * 0.35 * style[0].word_spacing * uniform(habits, -5000) ** 2)


@compiled
def word_gap(style: Style, key: int) -> float:
    gap = style[0].word_spacing * np.exp(0.25 * min(style[0].glyph_variation, 1.2) * normal(key, 10))
    return float(max(gap, 0.35) + max(style[0].letter_spacing, 0.0))
