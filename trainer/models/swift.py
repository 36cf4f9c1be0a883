"""Swift, our own model, laid out for what a processor does quickly.

Matrix products are cheap and moving activations is not. So the first layer shrinks the picture twelvefold, and most
of the weights sit in wide layers over few frames. Mixers look at a frame's neighbours; attention, in every third
block, lets a letter be read by how the same hand writes elsewhere in the line.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from trainer.models.blocks import (
    BatchNorm,
    ChannelDropout,
    Layer,
    Linear,
    Neighbours,
    SelfAttention,
    Stem,
    channels_first,
    channels_last,
    padding_bias,
)
from trainer.models.network import Network

_EXPANSION, _HEADS = 3, 4


class _Mixer(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.neighbours = nn.ModuleList([Neighbours(size, bias=False), BatchNorm(size)])
        self.up, self.down = (
            Linear(size, _EXPANSION * size),
            Linear(_EXPANSION * size, size, bias=False),
        )
        self.dropout = ChannelDropout()

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        convolve, normalise = self.neighbours
        mixed = convolve(frames * inside[..., None].to(frames.dtype))
        # As a matrix, because changing a view in place would make the backward pass copy it.
        rows = channels_last(normalise(channels_first(mixed[:, None]))).flatten(0, 2)
        branch: Tensor = self.dropout(self.down(self.up(rows).relu_()).view_as(frames))
        return branch


class _Attention(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.attention = SelfAttention(size, _HEADS)

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        branch: Tensor = self.attention(frames, padding_bias(inside, frames.dtype))[0]
        return branch


def swift_block(index: int, size: int) -> nn.Module:
    return _Attention(size) if index % 3 == 2 else _Mixer(size)


class Swift(Network):
    def __init__(self, classes: int, height: int, *, stem: Sequence[Layer], size: int, blocks: int) -> None:
        super().__init__()
        self.stem = Stem(height, stem, size, residual=True)
        self.stride = self.stem.stride
        self.blocks = nn.ModuleList(swift_block(index, size) for index in range(blocks))
        self.norm = nn.LayerNorm(size)
        self.head = Linear(size, classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        frames = self.stem(ink, inside)
        for block in self.blocks:
            frames = frames + block(frames, inside)
        normalised: Tensor = self.norm(frames)
        return normalised
