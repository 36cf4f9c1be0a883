"""Two gradients that torch computes slowly on a CPU. Together they took a seventh of a step of Swift."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from synthgen import compiled
from trainer.core.alphabet import BLANK
from trainer.decoding.ngrams import Array

_NEVER = -1e30  # compiled code assumes that there is no infinity
_NEGLIGIBLE, _STEPS = 16, 256
_SOFTPLUS = np.log1p(np.exp(-np.arange(_NEGLIGIBLE * _STEPS + 2) / _STEPS))


class Ctc(torch.autograd.Function):
    """The summed CTC loss of (lines, frames, classes) log-probabilities."""

    @staticmethod
    def forward(context: Any, log_probs: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor) -> Tensor:
        arrays = (each.detach().contiguous().numpy() for each in (log_probs, labels, frames, lengths))
        log_likelihood, alignment = _forward_backward(*arrays, _SOFTPLUS)
        context.alignment = torch.from_numpy(alignment)
        # The last term is 0, unless a score is not finite, which compiled code would not pass on.
        return (
            log_probs.new_tensor(-log_likelihood if log_likelihood > _NEVER / 2 else np.inf)
            + 0 * log_probs.sum()
        )

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return context.alignment * -gradient, None, None, None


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
def _forward_backward(
    log_probs: Array, labels: Array, frames: Array, lengths: Array, softplus: Array
) -> tuple[float, Array]:
    """The labels' log-likelihood, and for each frame the probability that it is aligned to each class."""
    total, alignment = 0.0, np.zeros_like(log_probs)
    for line in range(len(log_probs)):
        scores, label = log_probs[line, : frames[line]], labels[line, : lengths[line]]
        ahead = _sweep(scores, label, softplus)
        behind = _sweep(scores[::-1], label[::-1], softplus)[::-1, ::-1]
        likelihood = ahead[-1, -1] + scores[-1, BLANK]
        if len(label):
            likelihood = _log_add(likelihood, ahead[-1, -2] + scores[-1, label[-1]], softplus)
        total += likelihood
        for frame in range(len(scores)):
            for state in range(ahead.shape[1]):
                written = label[state // 2] if state % 2 else BLANK
                share = ahead[frame, state] + behind[frame, state] + scores[frame, written] - likelihood
                if share > -_NEGLIGIBLE:
                    alignment[line, frame, written] += np.exp(share)
    return total, alignment


class NeighbourConvolution(torch.autograd.Function):
    """A depthwise convolution along (lines, frames, channels), with weights (channels, 1, 1, taps)."""

    @staticmethod
    def forward(context: Any, frames: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(frames, weight)
        return _convolve(frames, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        frames, weight = context.saved_tensors
        arrays = (each.detach().float().contiguous().numpy() for each in (frames, gradient))
        sums = torch.from_numpy(_correlate(*arrays, weight.shape[-1]))
        of_bias = sums[-1] if context.needs_input_grad[2] else None
        return _convolve(gradient, weight.flip(-1), None), sums[:-1].T.reshape(weight.shape), of_bias


def _convolve(frames: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    weight, bias = weight.to(frames.dtype), None if bias is None else bias.to(frames.dtype)
    as_row = frames[:, None].permute(0, 3, 1, 2)
    mixed = functional.conv2d(as_row, weight, bias, padding=(0, weight.shape[-1] // 2), groups=len(weight))
    return mixed.permute(0, 2, 3, 1).squeeze(1).detach()


@compiled
def _correlate(frames: Array, gradient: Array, taps: int) -> Array:
    """The gradient of each tap, and in the last row that of the bias."""
    lines, count, channels = frames.shape
    sums = np.zeros((taps + 1, channels), np.float32)
    for line in range(lines):
        for frame in range(count):
            above, first = gradient[line, frame], frame - taps // 2
            for tap in range(max(-first, 0), min(taps, count - first)):
                total, seen = sums[tap], frames[line, first + tap]
                for channel in range(channels):
                    total[channel] += above[channel] * seen[channel]
            for channel in range(channels):
                sums[taps, channel] += above[channel]
    return sums
