"""Turning a network's probabilities into the chance that a word is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from trainer.core.transcript import Transcript
from trainer.decoding.ngrams import Array

_SUREST = 1e-5  # keeps log-odds finite
_PRIOR_WEIGHT, _STEPS = 4.0, 200
_USUAL_COST = 2.0


class Calibration(NamedTuple):
    """A logistic regression on the `signs` of a word. As it begins, it changes nothing."""

    word: float = 1
    """The weight of the log-odds of the product of the word's probabilities."""
    line: float = 0
    """That of the log-odds of the line's confidence, which tells how well the hand suits the model."""
    length: float = 0
    """That of the logarithm of its length."""
    bias: float = 0
    mean_cost: float = 0
    highest_cost: float = 0
    """Those of how unlikely the language model finds its characters."""

    def applied(self, raw: Transcript, signs: Array) -> Transcript:
        chances = _logistic(signs @ np.array(self)).tolist()
        words = (word._replace(confidence=own) for word, own in zip(raw.words, chances, strict=True))
        return raw._replace(words=tuple(words))

    def refitted(self, signs: Array, right: Array) -> "Calibration":
        """A few words move it only a little."""
        weights = prior = np.array(self, np.float64)
        # The curvature of the loss is at most a quarter. Steps by that bound are short, but never overshoot.
        step = np.linalg.inv(signs.T @ signs / 4 + _PRIOR_WEIGHT * np.eye(len(prior)))
        for _ in range(_STEPS):
            slope = signs.T @ (_logistic(signs @ weights) - right) + _PRIOR_WEIGHT * (weights - prior)
            weights = weights - step @ slope
        return Calibration(*weights.round(4).tolist())


def signs_of(raw: Transcript, costs: Sequence[Array]) -> Array:
    """A row for each word of an uncalibrated transcript. `costs` are those of each word's characters."""
    rows = [
        [word.confidence, raw.confidence, len(own), 1, own.mean() - _USUAL_COST, own.max() - 2 * _USUAL_COST]
        for word, own in zip(raw.words, costs, strict=True)
    ]
    signs = np.array(rows, np.float64).reshape(-1, len(Calibration._fields))
    chances = signs[:, :2].clip(_SUREST, 1 - _SUREST)
    signs[:, :2], signs[:, 2] = np.log(chances / (1 - chances)), np.log(signs[:, 2])
    return signs


def right_words(transcript: Transcript, label: str) -> Array:
    """For each word, whether the label has it in that place, with its case and punctuation."""
    right = np.zeros(len(transcript.words), bool)
    for block in LCSseq.editops([word.text for word in transcript.words], label.split()).as_matching_blocks():
        right[block.a : block.a + block.size] = True
    return right


def _logistic(log_odds: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return chances
