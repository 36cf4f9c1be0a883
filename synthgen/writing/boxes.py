"""Where characters and words ended up: [left, top, right, bottom] in pixels, the last two exclusive."""

import numpy as np

from synthgen.core.randomness import Floats, Ints, compiled
from synthgen.fonts.outlines import LAST, NORMAL_X, NORMAL_Y, RADIUS, X, Y
from synthgen.text.cutting import Codes

FAINTEST = 0.1


@compiled
def find_boxes(points: Floats, owners: Ints, filled: bool, codes: Codes, ink: Floats) -> tuple[Ints, Ints]:
    """A box for each character of the text, and one for each of its words. Spaces get an empty box."""
    characters = np.zeros((len(codes), 4), np.int32)
    for i in range(len(points)):
        x, y, reach = points[i, X], points[i, Y], points[i, RADIUS]
        if filled:
            x, y, reach = x + points[i, NORMAL_X] * reach, y + points[i, NORMAL_Y] * reach, np.float32(0)
        # The point at which a join passes from one letter to the next belongs to both.
        for owner in (owners[i], owners[i - 1] if i and not points[i - 1, LAST] else owners[i]):
            _include(
                characters, owner, int(x - reach), int(y - reach), int(x + reach) + 1, int(y + reach) + 1
            )
    words = np.zeros(((codes == 32).sum() + 1, 4), np.int32)
    word = 0
    for i, code in enumerate(codes):
        if code == 32:
            word += 1
            characters[i] = 0
            continue
        _tighten(characters[i], ink)
        if not characters[i, 2] and i:  # the rest of a ligature or syllable shares its box
            characters[i] = characters[i - 1]
        if characters[i, 2]:
            _include(words, word, characters[i, 0], characters[i, 1], characters[i, 2], characters[i, 3])
    return characters, words


@compiled
def _tighten(box: Ints, ink: Floats) -> None:
    """The tip of a thinned stroke can have points but no ink."""
    left, top, right, bottom = box[0], box[1], min(box[2], ink.shape[1]), min(box[3], len(ink))
    while top < bottom and _is_blank(ink, left, top, right, top + 1):
        top += 1
    if top >= bottom:
        return
    while _is_blank(ink, left, bottom - 1, right, bottom):
        bottom -= 1
    while _is_blank(ink, left, top, left + 1, bottom):
        left += 1
    while _is_blank(ink, right - 1, top, right, bottom):
        right -= 1
    box[0], box[1], box[2], box[3] = left, top, right, bottom


@compiled
def _is_blank(ink: Floats, left: int, top: int, right: int, bottom: int) -> bool:
    for row in range(top, bottom):
        for column in range(left, right):
            if ink[row, column] > FAINTEST:
                return False
    return True


@compiled
def _include(boxes: Ints, at: int, left: int, top: int, right: int, bottom: int) -> None:
    empty = not boxes[at, 2]
    boxes[at, 0] = left if empty else min(boxes[at, 0], left)
    boxes[at, 1] = top if empty else min(boxes[at, 1], top)
    boxes[at, 2], boxes[at, 3] = max(boxes[at, 2], right), max(boxes[at, 3], bottom)
