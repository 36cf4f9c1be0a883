"""Three layers whose gradients torch computes slowly on a CPU, where they would take a fifth of a step."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from synthgen import compiled
from trainer.decoding.ngrams import Array
from trainer.decoding.path_sums import forward_backward

_SAMPLES_A_ROW = 8


class Ctc(torch.autograd.Function):
    """The summed CTC loss of (lines, frames, classes) log-probabilities."""

    @staticmethod
    def forward(context: Any, log_probs: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor) -> Tensor:
        arrays = (each.detach().contiguous().numpy() for each in (log_probs, labels, frames, lengths))
        log_likelihood, alignment = forward_backward(*arrays)
        context.alignment = torch.from_numpy(alignment)
        # The last term is 0, unless a score is not finite, which compiled code would not pass on.
        return log_probs.new_tensor(-log_likelihood) + 0 * log_probs.sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return context.alignment * -gradient, None, None, None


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
        sums = torch.from_numpy(_correlate(weight.shape[-1], *arrays))
        of_bias = sums[-1] if context.needs_input_grad[2] else None
        return _convolve(gradient, weight.flip(-1), None), sums[:-1].T.reshape(weight.shape), of_bias


def _convolve(frames: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    weight, bias = weight.to(frames.dtype), None if bias is None else bias.to(frames.dtype)
    as_row = frames[:, None].permute(0, 3, 1, 2)
    mixed = functional.conv2d(as_row, weight, bias, padding=(0, weight.shape[-1] // 2), groups=len(weight))
    return mixed.permute(0, 2, 3, 1).squeeze(1).detach()


@compiled
def _correlate(taps: int, frames: Array, gradient: Array) -> Array:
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


class BatchNormalisation(torch.autograd.Function):
    """Batch norm of bf16 (samples, channels), with values below `floor` raised to it.

    It also returns the mean and the variance of each channel.
    """

    @staticmethod
    def forward(
        context: Any, features: Tensor, weight: Tensor, bias: Tensor, epsilon: float, floor: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        bits, channels = _long_rows(features), features.shape[1]
        mean, squares = _means(_sum_powers(bits), features)
        variance = np.maximum(squares - mean**2, 0)
        precision = (variance + epsilon) ** -0.5
        scale = weight.detach().numpy() * precision
        affine = _repeated([scale, bias.detach().numpy() - mean * scale], bits.shape[1] // channels)
        output = torch.empty_like(features)
        _apply_affine(bits, affine, np.float32(floor), _long_rows(output))
        context.save_for_backward(features)
        context.numbers = mean, precision, scale, affine, np.float32(floor)
        statistics = torch.from_numpy(mean), torch.from_numpy(variance)
        context.mark_non_differentiable(*statistics)
        return output, *statistics

    @staticmethod
    def backward(context: Any, gradient: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        (features,), (mean, precision, scale, affine, floor) = context.saved_tensors, context.numbers
        bits, above, output = (
            _long_rows(features),
            _long_rows(gradient.contiguous()),
            torch.empty_like(features),
        )
        of_bias, product = _means(_sum_gradients(bits, above, affine, floor), features)
        of_weight = (product - mean * of_bias) * precision
        slope = -scale * precision * of_weight
        correction = _repeated([slope, -scale * of_bias - slope * mean], bits.shape[1] // len(mean))
        _pass_back(bits, above, affine, floor, correction, _long_rows(output))
        totals = (torch.from_numpy(each * len(features)) for each in (of_weight, of_bias))
        return output, next(totals), next(totals), None, None


def _long_rows(features: Tensor) -> Array:
    """The bits, with several samples in a row, because few channels would not fill the vector registers."""
    rows = len(features) // math.gcd(len(features), _SAMPLES_A_ROW)
    return features.detach().view(torch.uint16).numpy().reshape(rows, -1)


def _means(sums: Array, features: Tensor) -> Array:
    means: Array = sums.reshape(len(sums), -1, features.shape[1]).sum(1) / len(features)
    return means


def _repeated(rows: list[Array], samples: int) -> Array:
    return np.tile(np.array(rows, np.float32), samples)


@compiled
def _value(bits: np.uint16) -> np.float32:
    """A bf16 number is the upper half of an fp32 one."""
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)


@compiled
def _bits(value: np.float32) -> np.uint16:
    return np.uint16(np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@compiled
def _gated(gradient: np.uint16, output: np.float32, floor: np.float32) -> np.float32:
    return _value(gradient) if output > floor else np.float32(0)


@compiled
def _sum_powers(features: Array) -> Array:
    sums = np.zeros((2, features.shape[1]), np.float32)
    for row in range(len(features)):
        for column in range(features.shape[1]):
            value = _value(features[row, column])
            sums[0, column] += value
            sums[1, column] += value * value
    return sums


@compiled
def _apply_affine(features: Array, affine: Array, floor: np.float32, output: Array) -> None:
    for row in range(len(features)):
        for column in range(features.shape[1]):
            value = _value(features[row, column]) * affine[0, column] + affine[1, column]
            output[row, column] = _bits(max(value, floor))


@compiled
def _sum_gradients(features: Array, gradient: Array, affine: Array, floor: np.float32) -> Array:
    sums = np.zeros((2, features.shape[1]), np.float32)
    for row in range(len(features)):
        for column in range(features.shape[1]):
            value = _value(features[row, column])
            passed = _gated(gradient[row, column], value * affine[0, column] + affine[1, column], floor)
            sums[0, column] += passed
            sums[1, column] += passed * value
    return sums


@compiled
def _pass_back(
    features: Array, gradient: Array, affine: Array, floor: np.float32, correction: Array, output: Array
) -> None:
    for row in range(len(features)):
        for column in range(features.shape[1]):
            value, scale = _value(features[row, column]), affine[0, column]
            passed = _gated(gradient[row, column], value * scale + affine[1, column], floor)
            output[row, column] = _bits(
                passed * scale + value * correction[0, column] + correction[1, column]
            )
