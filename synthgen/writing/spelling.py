"""Where the picture and the label may differ: a long s is drawn for an s."""

import re

from synthgen.core.style import Style
from synthgen.writing.hands import Hand

LONG_S = "ſ"
_INSIDE_A_WORD = re.compile(r"s(?=[^\W\d_])")


def as_drawn(text: str, hand: Hand, style: Style) -> str:
    """It has the length of `text`, so boxes suit both."""
    return _INSIDE_A_WORD.sub(LONG_S, text) if style[0]["long_s"] and LONG_S in hand.characters else text


def as_labelled(drawn: str, keep_long_s: bool) -> str:
    return drawn if keep_long_s else drawn.replace(LONG_S, "s")
