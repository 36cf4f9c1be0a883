"""Noticing readings that make no sense, as those of a script that a model lacks do.

Confidence alone does not show them. Neither does a language model alone, which also finds names and codes odd.
"""

from collections.abc import Sequence

import numpy as np

from trainer.core.alphabet import Alphabet
from trainer.decoding.beam import Languages, costs_of
from trainer.decoding.ngrams import Array

SURE = 0.92
"""A line with more confidence is taken to be right, however odd it is."""
_FEWEST_LETTERS, _MOST_COST = 8, 3.2  # the cost of a letter, in nats


def is_odd(text: str, languages: Languages, alphabet: Alphabet) -> bool:
    if not len(languages.roots) or sum(map(str.isalpha, text)) < _FEWEST_LETTERS:
        return False
    return bool(letter_costs(text, languages, alphabet).mean() > _MOST_COST)


def letter_costs(text: str, languages: Languages, alphabet: Alphabet) -> Array:
    """How unlikely each letter of a text is, in nats."""
    classes = alphabet.encode_reading(text)
    letters = np.array([alphabet.characters[each - 1].isalpha() for each in classes], bool)
    costs: Array = costs_of(languages, np.array(classes, np.int64))[letters]
    return costs


def describe(names: Sequence[str], total: int) -> str:
    first = ", ".join(names[:3]) + ", ..." * bool(names[3:])
    return (
        f"{len(names):,} of {total:,} lines seem unreadable for this model ({first}). "
        "They may be in a script or a hand that it has not learned. Fine-tune it on such lines."
    )
