"""Layers shared between models."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

KeysValues = tuple[Tensor, Tensor]
"""Each (lines, heads, length, head size)."""


class ChannelDropout(nn.Module):
    """Drops a channel along a whole line.

    Neighbouring frames are too alike for independent masks to hide much, and drawing a number for
    every activation is slow on a CPU. The stage sets the rate.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rate = 0.0

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return features
        shape = (len(features), *[1] * (features.ndim - 2), features.shape[-1])
        return features * functional.dropout(features.new_ones(shape), self.rate)


def channels_first(features: Tensor) -> Tensor:
    """View (lines, rows, columns, channels) as a convolution's input, without moving memory."""
    return features.permute(0, 3, 1, 2)


def channels_last(features: Tensor) -> Tensor:
    """The reverse view. Slice in this one: otherwise gradients come back in a layout that is slow."""
    return features.permute(0, 2, 3, 1)


def convolution(
    inputs: int,
    outputs: int,
    kernel: tuple[int, int],
    stride: tuple[int, int] = (1, 1),
    dilation: int = 1,
) -> nn.Sequential:
    """Convolution, batch norm and ReLU. An even kernel at stride 1 gives one column too many."""
    padding = (kernel[0] // 2, kernel[1] // 2 * dilation)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def feed_forward(size: int, hidden: int) -> nn.Sequential:
    """A pre-norm Transformer's position-wise branch."""
    return nn.Sequential(
        nn.LayerNorm(size),
        nn.Linear(size, hidden, bias=False),
        nn.ReLU(inplace=True),
        nn.Linear(hidden, size, bias=False),
        ChannelDropout(),
    )


def sinusoids(positions: Tensor, size: int) -> Tensor:
    """Encode positions, which may be fractional, in `size` more channels."""
    frequencies = torch.exp(torch.arange(0, size, 2, device=positions.device) * (-math.log(10_000) / size))
    angles = positions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], -1)


def split_heads(features: Tensor, heads: int) -> Tensor:
    return torch.unflatten(features, -1, (heads, -1)).transpose(1, 2)


def attend(queries: Tensor, memory: KeysValues, bias: Tensor | None) -> Tensor:
    """Multi-head attention with `bias` added to its scores. There is no output projection."""
    keys, values = memory
    if queries.is_cpu and queries.requires_grad:  # the fused kernel's backward pass is 5 times slower there
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
        mixed: Tensor = (scores if bias is None else scores + bias).softmax(-1) @ values
    else:
        mixed = functional.scaled_dot_product_attention(queries, keys, values, bias)
    return mixed.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    """A pre-norm Transformer's self-attention branch."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(size)
        self.project = nn.Linear(size, 3 * size, bias=False)
        self.dropout = ChannelDropout()

    def forward(
        self, features: Tensor, bias: Tensor | None, past: KeysValues | None = None
    ) -> tuple[Tensor, KeysValues]:
        """Also return the keys and values, to be the `past` of the positions that follow."""
        queries, keys, values = split_heads(self.project(self.norm(features)), 3 * self.heads).chunk(3, 1)
        if past is not None:
            keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)
        mixed = attend(queries, (keys, values), bias)
        return self.dropout(mixed), (keys, values)
