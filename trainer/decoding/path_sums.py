"""Summing over all of CTC's paths through a text, in compiled code."""

from collections.abc import Sequence

import numpy as np

from synthgen import compiled
from trainer.core.alphabet import BLANK
from trainer.decoding.ngrams import Array

_NEVER = -1e30  # compiled code assumes that there is no infinity
_NEGLIGIBLE, _STEPS = 16, 256
_SOFTPLUS = np.log1p(np.exp(-np.arange(_NEGLIGIBLE * _STEPS + 2) / _STEPS))


def forward_backward(log_probs: Array, labels: Array, frames: Array, lengths: Array) -> tuple[float, Array]:
    """A batch's log-likelihood, and for each frame the probability that it is aligned to each class."""
    total, alignment = _forward_backward(_SOFTPLUS, log_probs, labels, frames, lengths)
    return total if total > _NEVER / 2 else -np.inf, alignment


def log_likelihood(log_probs: Array, classes: Sequence[int]) -> float:
    """That of a text in one line's (frames, classes)."""
    label = np.array(classes, np.int64)
    return _at_the_end(_sweep(log_probs, label, _SOFTPLUS), log_probs, label, _SOFTPLUS)


@compiled
def _log_add(one: float, other: float, softplus: Array) -> float:
    """Interpolated in a table, to within a millionth."""
    place = min(abs(one - other), _NEGLIGIBLE) * _STEPS
    below = min(max(int(place), 0), _NEGLIGIBLE * _STEPS)
    return float(
        max(one, other) + softplus[below] + (place - below) * (softplus[below + 1] - softplus[below])
    )


@compiled
def _sweep(log_probs: Array, label: Array, softplus: Array) -> Array:
    """For each frame and state, the log-probability of arriving there. Odd states are characters."""
    states = 2 * len(label) + 1
    arriving, before = np.full((len(log_probs), states), _NEVER), np.full(states, _NEVER)
    before[0] = 0
    for frame in range(len(log_probs)):
        now, scores = arriving[frame], log_probs[frame]
        now[0] = before[0]
        for character in range(min(len(label), frame + 1)):
            state = 2 * character + 1
            repeats = character > 0 and label[character] == label[character - 1]
            now[state] = _log_add(before[state], before[state - 1] if repeats else now[state - 1], softplus)
            now[state + 1] = _log_add(before[state + 1], before[state], softplus)
        before[0] = now[0] + scores[BLANK]
        for character in range(len(label)):
            before[2 * character + 1] = now[2 * character + 1] + scores[label[character]]
            before[2 * character + 2] = now[2 * character + 2] + scores[BLANK]
    return arriving


@compiled
def _at_the_end(arriving: Array, log_probs: Array, label: Array, softplus: Array) -> float:
    on_blank = float(arriving[-1, -1] + log_probs[-1, BLANK])
    if not len(label):
        return on_blank
    return _log_add(on_blank, arriving[-1, -2] + log_probs[-1, label[-1]], softplus)


@compiled
def _forward_backward(
    softplus: Array, log_probs: Array, labels: Array, frames: Array, lengths: Array
) -> tuple[float, Array]:
    total, alignment = 0.0, np.zeros_like(log_probs)
    for line in range(len(log_probs)):
        scores, label = log_probs[line, : frames[line]], labels[line, : lengths[line]]
        ahead = _sweep(scores, label, softplus)
        behind = _sweep(scores[::-1], label[::-1], softplus)[::-1, ::-1]
        likelihood = _at_the_end(ahead, scores, label, softplus)
        total += likelihood
        for frame in range(len(scores)):
            for state in range(ahead.shape[1]):
                written = label[state // 2] if state % 2 else BLANK
                share = ahead[frame, state] + behind[frame, state] + scores[frame, written] - likelihood
                if share > -_NEGLIGIBLE:
                    alignment[line, frame, written] += np.exp(share)
    return total, alignment
