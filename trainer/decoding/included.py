"""The language models that come with the package, and choosing among them by a first reading."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trainer.core.alphabet import Alphabet
from trainer.core.settings import LANGUAGES, NO_LANGUAGE
from trainer.decoding.beam import Languages, costs_of
from trainer.decoding.ngrams import Array, LanguageModel

FOLDER = Path(__file__).parents[1] / "weights" / "languages"
_STEPS_A_NAT = 8  # log-probabilities are stored as bytes
# In nats a letter. The model of all other languages is vague, and so suits any poor reading.
_OTHER_HANDICAP = 0.2
_MISREAD_DIGITS = 0.2  # so many letters for each digit may be digits themselves
# In nats, which a line must gain to leave its document's main language for a further one of it, or for any other.
_TO_A_FURTHER, _TO_ANY = 2.0, 20.0
# What a further language must gain in all, and for each line, to be more than the chance of poor readings.
_LEAST_GAIN, _LEAST_GAIN_A_LINE = 15.0, 1.0


def write_compact(language: LanguageModel, path: Path) -> None:
    """It takes about two bytes for each n-gram."""
    whole = {name: getattr(language, name).astype(np.uint8) for name in ("children", "symbols")}
    assert len(language.characters) < 256
    costs = {
        name: (-_STEPS_A_NAT * getattr(language, name)).round().clip(0, 255).astype(np.uint8)
        for name in ("log_probs", "backoffs")
    }
    np.savez_compressed(path, characters=np.array(list(map(ord, language.characters))), **whole, **costs)


@functools.cache
def included_language(name: str) -> LanguageModel:
    with np.load(FOLDER / f"{name}.npz") as stored:
        whole = (stored[column].astype(np.int16) for column in ("children", "symbols"))
        logs = (stored[column] / np.float32(-_STEPS_A_NAT) for column in ("log_probs", "backoffs"))
        return LanguageModel("".join(map(chr, stored["characters"])), *whole, *logs)


class Guesser:
    """Tells languages apart with a small model of each, so that only the chosen large ones have to be loaded."""

    _NAMES = (*LANGUAGES, NO_LANGUAGE)

    def __init__(self, alphabet: Alphabet) -> None:
        models = [included_language(f"guess-{name}") for name in self._NAMES]
        self._tries = [Languages.of([model], alphabet) for model in models]
        known = set().union(*(model.characters for model in models))
        classes = f"\0{alphabet.characters} "
        self._letters = np.array([each.isalpha() for each in classes])
        self._evidence = np.where(self._letters, [1 if each in known else -1 for each in classes], 0.0)
        self._evidence[[each.isdecimal() for each in classes]] = -_MISREAD_DIGITS

    def __call__(self, lines: Sequence[Sequence[int]]) -> list[str]:
        """The language of each line of one document, given as classes."""
        if not lines:
            return []
        classes = np.array([each for line in lines for each in (*line, self._tries[0].space)], np.int64)
        owners = np.repeat(range(len(lines)), [len(line) + 1 for line in lines])
        letters = self._letters[classes]
        if self._evidence[classes].sum() <= 0:  # it is in another script, or nearly all numbers
            return [NO_LANGUAGE] * len(lines)
        # A misread letter is very unlikely in every language, and must not outweigh the rest.
        costs = np.array(
            [np.bincount(owners, costs_of(trie, classes).clip(0, 7) * letters) for trie in self._tries]
        )
        costs[-1] += _OTHER_HANDICAP * np.bincount(owners, letters)
        return [self._NAMES[index] for index in (costs + _handicaps(costs)[:, None]).argmin(0)]


def _handicaps(costs: Array) -> Array:
    """For each language, given (languages, lines). Lines that are in doubt alone can together show a further one."""
    handicaps = np.full(len(costs), _TO_ANY)
    handicaps[costs.sum(1).argmin()] = 0
    while True:
        so_far = (costs + handicaps[:, None])[handicaps < _TO_ANY].min(0)
        gains = (so_far - costs - _TO_A_FURTHER).clip(0).sum(1)
        if gains.max() <= _LEAST_GAIN + _LEAST_GAIN_A_LINE * costs.shape[1]:
            return handicaps
        handicaps[gains.argmax()] = _TO_A_FURTHER
