"""CNN+BLSTM, CNN+Dense and G-CNN (Coquenet et al. 2019).

The paper slides a window along the line, four pixels at a time. Here the convolutions run over the whole line
once, and the first dense layer slides instead: the same weights, and a sixth of the work.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.models.blocks import (
    BatchNorm,
    ChannelDropout,
    Recurrent,
    blank_padding,
    channels_first,
    channels_last,
    convolution,
)
from trainer.models.network import Network

_SEPARABLE_LAYERS, _GATE_BLOCKS, _GATES_A_BLOCK = 4, 2, 3


class _Extractor(nn.Module):
    """Pairs of 3×3 convolutions. The second of each pair is applied `repeats` times, with the same weights."""

    def __init__(self, channels: Sequence[int], pools: Sequence[tuple[int, int]], repeats: int) -> None:
        super().__init__()
        self.pools = pools
        self.firsts = nn.ModuleList(
            convolution(*sizes, (3, 3)) for sizes in zip([1, *channels], channels, strict=False)
        )
        self.seconds = nn.ModuleList(nn.Conv2d(size, size, 3, padding=1, bias=False) for size in channels)
        # Each use of a shared layer sees other statistics.
        self.norms = nn.ModuleList(
            nn.ModuleList(BatchNorm(size) for _ in range(repeats)) for size in channels
        )

    def forward(self, ink: Tensor, inside: Tensor) -> Tensor:
        features = channels_first(ink[..., None])
        for first, second, norms, pool in zip(self.firsts, self.seconds, self.norms, self.pools, strict=True):
            features = blank_padding(first(features), inside)
            for norm in norms.children():
                features = blank_padding(norm(second(features)).relu_(), inside)
            features = features if pool == (1, 1) else functional.max_pool2d(features, pool)
        return features


class _Window(nn.Module):
    """A dense layer over all the rows of a few columns, centred on each frame."""

    def __init__(self, channels: int, rows: int, columns: int, dilation: int, size: int) -> None:
        super().__init__()
        reach = (columns - 1) * dilation
        self.margins = 0, 0, reach // 2, reach - reach // 2
        self.dense = nn.Conv2d(channels, size, (rows, columns), dilation=(1, dilation), bias=False)
        self.after = nn.Sequential(nn.LayerNorm(size), nn.ReLU(), ChannelDropout())

    def forward(self, features: Tensor) -> Tensor:
        padded = channels_first(functional.pad(channels_last(features), self.margins))
        frames: Tensor = self.after(channels_last(self.dense(padded)).squeeze(1))
        return frames


class WindowNetwork(Network):
    """CNN+BLSTM, or with no `layers` CNN+Dense."""

    stride = 4

    def __init__(self, classes: int, height: int, *, channels: Sequence[int], size: int, layers: int) -> None:
        super().__init__()
        self.extractor = _Extractor(channels, [(2, 2), (2, 2), (2, 1), (2, 1)], repeats=1)
        self.window = _Window(channels[-1], height // 16, columns=2, dilation=2, size=size)
        self.recurrent = Recurrent(size, size, layers) if layers else None
        self.head = nn.Linear(2 * size if layers else size, classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        frames = self.window(self.extractor(ink, inside))
        output: Tensor = self.recurrent(frames, inside) if self.recurrent else frames
        return output


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False),
        nn.Conv2d(inputs, outputs, 1, bias=False),
    )


class Gate(nn.Module):
    """Half of the channels say what to pass on, and the other half how much of it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = _separable(channels, 2 * channels)
        self.value_norm, self.share_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)

    def forward(self, features: Tensor) -> Tensor:
        values, shares = channels_last(self.convolution(features)).chunk(2, -1)
        return channels_first(self.value_norm(torch.tanh(values)) * self.share_norm(torch.sigmoid(shares)))


class GatedNetwork(Network):
    stride = 4

    def __init__(self, classes: int, height: int, *, channels: Sequence[int], dense: tuple[int, int]) -> None:
        super().__init__()
        width = channels[-1]
        self.extractor = _Extractor(channels, [(1, 1), (2, 2), (2, 2), (2, 1)], repeats=2)
        plain = (
            nn.Sequential(_separable(width, width), BatchNorm(width), nn.ReLU())
            for _ in range(_SEPARABLE_LAYERS)
        )
        self.branches = nn.ModuleList([*plain, *(Gate(width) for _ in range(_GATE_BLOCKS * _GATES_A_BLOCK))])
        self.window = _Window(width, height // 8, columns=4, dilation=1, size=dense[0])
        self.dense = nn.Sequential(nn.Linear(*dense), nn.ReLU(), ChannelDropout())
        self.head = nn.Linear(dense[1], classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        features = self.extractor(ink, inside)
        for branch in self.branches:
            features = features + blank_padding(branch(features), inside)
        frames: Tensor = self.dense(self.window(features))
        return frames
