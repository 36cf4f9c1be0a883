"""Turning a network's probabilities into the chance that a word is right."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from trainer.core.transcript import Transcript
from trainer.decoding.ngrams import Array

_SUREST = 1e-5  # keeps log-odds finite
_PRIOR_WEIGHT, _STEPS = 4.0, 200


class Calibration(NamedTuple):
    """A logistic regression on log-odds. As it begins, it changes nothing."""

    word: float = 1
    """The weight of the product of the word's probabilities."""
    line: float = 0
    """That of the line's confidence, which tells how well the hand suits the model."""
    length: float = 0
    """That of the logarithm of its length. A long word that the language model has mended is seldom wrong."""
    bias: float = 0

    def __call__(self, raw: Transcript) -> Transcript:
        if self == Calibration():
            return raw
        chances = _logistic(_features(raw) @ np.array(self)).tolist()
        words = (word._replace(confidence=own) for word, own in zip(raw.words, chances, strict=True))
        return raw._replace(words=tuple(words))

    def refitted(self, read: Iterable[tuple[Transcript, str]]) -> "Calibration":
        """To uncalibrated transcripts and their labels. A few words move it only a little."""
        pairs = list(read)
        features = np.concatenate([_features(raw) for raw, _ in pairs])
        right = np.concatenate([right_words(raw, label) for raw, label in pairs])
        weights = prior = np.array(self, np.float64)
        # The curvature of the loss is at most a quarter. Steps by that bound are short, but never overshoot.
        step = np.linalg.inv(features.T @ features / 4 + _PRIOR_WEIGHT * np.eye(len(prior)))
        for _ in range(_STEPS):
            slope = features.T @ (_logistic(features @ weights) - right) + _PRIOR_WEIGHT * (weights - prior)
            weights = weights - step @ slope
        return Calibration(*weights.round(4).tolist())


def right_words(transcript: Transcript, label: str) -> Array:
    """For each word, whether the label has it in that place, with its case and punctuation."""
    right = np.zeros(len(transcript.words), bool)
    for block in LCSseq.editops([word.text for word in transcript.words], label.split()).as_matching_blocks():
        right[block.a : block.a + block.size] = True
    return right


def _features(raw: Transcript) -> Array:
    rows = np.reshape([[word.confidence, raw.confidence, len(word.text), 1] for word in raw.words], (-1, 4))
    chances = rows[:, :2].clip(_SUREST, 1 - _SUREST)
    return np.column_stack([np.log(chances / (1 - chances)), np.log(np.maximum(rows[:, 2], 1)), rows[:, 3]])


def _logistic(log_odds: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return chances
