"""Layers shared between models."""

import math
from collections.abc import Sequence
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional

KeysValues = tuple[Tensor, Tensor]
"""Each (lines, heads, length, head size)."""
GENERATOR = ContextVar[torch.Generator | None]("generator", default=None)
"""Threads that train side by side each set their own, because a shared one would make runs differ."""
_NEIGHBOURS = 7
_MANY_ROWS = 128
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()


class Linear(nn.Linear):
    """Reads through oneDNN. On AMD processors torch's usual BLAS takes over twice as long for many rows."""

    def forward(self, input: Tensor) -> Tensor:
        many = torch.is_inference_mode_enabled() and input.numel() >= _MANY_ROWS * self.in_features
        if many and input.is_cpu and _HAS_ONEDNN:
            output: Tensor = torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
            return output
        return super().forward(input)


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
        kept = features.new_empty(shape).bernoulli_(1 - self.rate, generator=GENERATOR.get())
        return features * kept.div_(1 - self.rate)


class BatchNorm(nn.BatchNorm2d):
    def __init__(self, channels: int, relu: bool = False) -> None:
        super().__init__(channels)
        self.relu = relu

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.is_cpu and input.dtype == torch.bfloat16:
            return channels_first(self._in_one_kernel(channels_last(input).contiguous()))
        # Before torch 2.14, MPS crashes or gives wrong gradients if the channels come last in memory.
        normalised = super().forward(input.contiguous() if input.is_mps else input)
        return normalised.relu_() if self.relu else normalised

    def _in_one_kernel(self, features: Tensor) -> Tensor:
        from trainer.models.cpu_kernels import BatchNormalisation  # numba is slow to import

        floor = 0 if self.relu else torch.finfo(features.dtype).min
        output, mean, variance = BatchNormalisation.apply(
            features.flatten(0, 2), self.weight, self.bias, self.eps, floor
        )
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * len(output) / max(len(output) - 1, 1), self.momentum)
        normalised: Tensor = output.view_as(features)
        return normalised


class Neighbours(nn.Conv2d):
    """Mixes each channel of (lines, frames, channels) over a few frames."""

    def __init__(self, size: int, bias: bool) -> None:
        super().__init__(size, size, (1, _NEIGHBOURS), padding=(0, _NEIGHBOURS // 2), groups=size, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and input.requires_grad:
            from trainer.models.cpu_kernels import NeighbourConvolution  # numba is slow to import

            mixed: Tensor = NeighbourConvolution.apply(input, self.weight, self.bias)
            return mixed
        return channels_last(super().forward(channels_first(input[:, None]))).squeeze(1)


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
        BatchNorm(outputs, relu=True),
    )


Layer = tuple[int, int, int, int]
"""A convolution's channels, kernel size, and strides down and along."""


class Stem(nn.Module):
    """Convolutions over the picture, then one linear layer over each column of their output."""

    def __init__(self, height: int, layers: Sequence[Layer], size: int, residual: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self.stride, self._reach, channels = 1, 0, 1
        for outputs, kernel, down, along in layers:
            self.layers.append(convolution(channels, outputs, (kernel, kernel), (down, along)))
            self._reach += kernel // 2 * self.stride
            self.stride, height, channels = self.stride * along, -(-height // down), outputs
        self._skips = [
            residual and index > 0 and (outputs, down, along) == (layers[index - 1][0], 1, 1)
            for index, (outputs, _, down, along) in enumerate(layers)
        ]
        self.collapse = nn.Sequential(
            Linear(channels * height, size, bias=False), nn.LayerNorm(size), ChannelDropout()
        )

    def convolve(self, features: Tensor, layers: slice = slice(None)) -> Tensor:
        for layer, skip in list(zip(self.layers, self._skips, strict=True))[layers]:
            features = features + layer(features) if skip else layer(features)
        return features

    def forward(self, ink: Tensor, inside: Tensor) -> Tensor:
        # With blank paper as far as they reach, the convolutions cannot tell how much padding follows.
        margin = -(-self._reach // self.stride) * self.stride
        features = self.convolve(channels_first(functional.pad(ink, (0, margin))[..., None]))
        columns = channels_last(features)[:, :, : inside.shape[1]].transpose(1, 2)
        frames: Tensor = self.collapse(columns.flatten(2))
        return frames


class Recurrent(nn.Module):
    """Bidirectional LSTM layers. Each line is reversed within its own length, so no state meets padding."""

    def __init__(self, inputs: int, units: int, layers: int) -> None:
        super().__init__()
        sizes = [inputs, *[2 * units] * (layers - 1)]
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(size, units, batch_first=True) for size in sizes) for _ in range(2)
        )
        self.dropout = ChannelDropout()

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        places = torch.arange(frames.shape[1], device=frames.device)
        mirrored = torch.where(inside, inside.sum(1, keepdim=True) - 1 - places, places)[..., None]

        def reverse(features: Tensor) -> Tensor:
            return features.gather(1, mirrored.expand(-1, -1, features.shape[2]))

        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            both = self.dropout(torch.cat([forwards(frames)[0], reverse(backwards(reverse(frames))[0])], -1))
            frames = frames + both if frames.shape[-1] == both.shape[-1] else both
        return frames


def blank_padding(features: Tensor, inside: Tensor) -> Tensor:
    """Zero a convolution's output beyond each line: what the next layer would see if the line were alone."""
    lines, frames = inside.shape
    mask = inside[..., None].expand(-1, -1, features.shape[3] // frames).reshape(lines, 1, -1, 1)
    return channels_first(channels_last(features) * mask.to(features.dtype))


def padding_bias(inside: Tensor, dtype: torch.dtype) -> Tensor:
    """Keeps attention off the padding."""
    return torch.where(inside, 0, -torch.inf)[:, None, None].to(dtype)


def feed_forward(size: int, hidden: int) -> nn.Sequential:
    """A pre-norm Transformer's position-wise branch."""
    return nn.Sequential(
        nn.LayerNorm(size),
        Linear(size, hidden, bias=False),
        nn.ReLU(inplace=True),
        Linear(hidden, size, bias=False),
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
        self.project = Linear(size, 3 * size, bias=False)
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
