"""Swift, our own model: as little work as possible at full resolution, then gated convolutions along the line.

A CPU multiplies matrices far faster than it moves activations, so the picture is reduced by four in the first
layer, and most of the weights sit in wide layers over few frames.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.data.batches import Batch
from trainer.models.blocks import ChannelDropout, SelfAttention, channels_first, channels_last, convolution
from trainer.models.losses import ctc_loss
from trainer.models.network import Network

_STEM_REACH = 32


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = convolution(channels, channels, (3, 3))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class _Block(nn.Module):
    def __init__(self, size, kind, dilation):
        super().__init__()
        self.kind = kind
        self.dropout = ChannelDropout()
        if kind == "c":
            self.conv = convolution(size, size, (1, 3), dilation=dilation)
        elif kind == "m":
            self.conv = nn.Conv2d(size, size, (1, 7), padding=(0, 3), groups=size, bias=False)
            self.norm = nn.BatchNorm2d(size)
            self.up, self.down = nn.Linear(size, 3 * size), nn.Linear(3 * size, size, bias=False)
        elif kind == "g":
            self.norm = nn.BatchNorm2d(size)
            self.conv = nn.Conv2d(
                size, 2 * size, (1, 3), padding=(0, dilation), dilation=(1, dilation), bias=False
            )
            self.norm = nn.BatchNorm2d(2 * size)
        elif kind == "l":
            self.lstm = nn.LSTM(size, size // 2, bidirectional=True, batch_first=True)
        elif kind == "a":
            self.att = SelfAttention(size, 4)

    def forward(self, x, inside):
        m = inside[:, None, :, None].to(x.dtype)
        if self.kind == "c":
            y = channels_last(self.conv(channels_first(x * m)))
        elif self.kind == "m":
            y = self.down(self.up(channels_last(self.norm(self.conv(channels_first(x * m))))).relu_())
        elif self.kind == "g":
            y = functional.glu(channels_last(self.norm(self.conv(channels_first(x * m)))))
        elif self.kind == "l":
            y = self.lstm((x * m).squeeze(1))[0][:, None]
        else:
            y = self.att(x.squeeze(1), torch.where(inside, 0, -torch.inf)[:, None, None].to(x.dtype))[0][
                :, None
            ]
        return x + self.dropout(y)


class Swift(Network):
    stride = 8

    def __init__(
        self, classes: int, height: int, *, stem, size: int, blocks: str, first=(7, 7, 4, 4), aux=0.0
    ) -> None:
        super().__init__()
        self.stride = 2 * first[3]
        layers, channels, rows = (
            [convolution(1, stem[0], first[:2], first[2:])],
            stem[0],
            -(-height // first[2]),
        )
        for out, s, t in stem[1:]:
            layers.append(
                _Residual(out)
                if (out, s, t) == (channels, 1, 1)
                else convolution(channels, out, (3, 3), (s, t))
            )
            channels, rows = out, -(-rows // s)
        self.stem = nn.Sequential(*layers)
        self.collapse = nn.Linear(channels * rows, size, bias=False)
        self.blocks = nn.ModuleList(_Block(size, k, (1, 1, 2, 3)[i % 4]) for i, k in enumerate(blocks))
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        picture = channels_first(functional.pad(ink, (0, _STEM_REACH))[..., None])
        columns = channels_last(self.stem(picture))[:, :, : inside.shape[1]].transpose(1, 2)
        x = self.collapse(columns.flatten(2))[:, None]
        for block in self.blocks:
            x = block(x, inside)
        return self.norm(x.squeeze(1))

    def loss(self, batch: Batch) -> Tensor:
        _, log_probs, _ = self(batch.images, batch.widths)
        return ctc_loss(log_probs, self.frame_counts(batch), batch)
