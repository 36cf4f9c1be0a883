"""Inventing text in a language from its language model, for synthetic lines where no corpus is at hand."""

import numpy as np

from synthgen import compiled
from trainer.core.alphabet import Alphabet
from trainer.decoding.beam import Languages, advance
from trainer.decoding.ngrams import ANY_DIGIT, Array, LanguageModel

_SHARPNESS = 1.25  # rare turns mostly lead to strings that are no words


def babble(language: LanguageModel, characters: str, length: int, seed: int) -> str:
    """Mostly real words, with little sense, in those of its characters that are allowed."""
    alphabet = Alphabet(
        "".join(each for each in language.characters if each in characters and each != ANY_DIGIT)
    )
    chances = np.random.default_rng(seed).random(length)
    classes = _draw(Languages.of([language], alphabet), alphabet.class_count, chances)
    return " ".join("".join(alphabet.characters[each - 1] for each in classes).split())


@compiled
def _draw(languages: Languages, class_count: int, chances: Array) -> Array:
    states, trial = languages.roots.copy(), languages.roots.copy()
    classes, totals = np.empty(len(chances), np.int64), np.zeros(class_count)
    for index, chance in enumerate(chances):
        for each in range(1, class_count):
            trial[:] = states
            totals[each] = totals[each - 1] + np.exp(_SHARPNESS * advance(languages, trial, each))
        classes[index] = max(np.searchsorted(totals, chance * totals[-1]), 1)
        advance(languages, states, classes[index])
    return classes
