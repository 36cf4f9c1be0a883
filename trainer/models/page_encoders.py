"""Encoders that turn pages into grids of features: (pages, rows, columns, channels)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from trainer.data.batches import round_up
from trainer.models.blocks import ChannelDropout, channels_first, channels_last

_COLUMN_STEP = 128


def convolve_pages(
    layers: Callable[[Tensor], Tensor], images: Tensor, heights: Sequence[int], down: int
) -> tuple[Tensor, list[int]]:
    """Run convolutions over the pages set one below the other, so that no work goes into padding.

    Returns (rows, columns, channels), and how many rows each page has, for `apart`.
    """
    column = torch.cat([image[:height] for image, height in zip(images, heights, strict=True)]) / 255
    column = functional.pad(column, (0, 0, 0, round_up(len(column), _COLUMN_STEP) - len(column)))
    features = channels_last(layers(channels_first(column[None, ..., None])))[0]
    return features[: sum(heights) // down], [height // down for height in heights]


def apart(features: Tensor, rows: list[int]) -> Tensor:
    return features[None] if len(rows) == 1 else pad_sequence(list(features.split(rows)), batch_first=True)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int], separable: bool) -> None:
        super().__init__()

        def convolution(inputs: int, stride: tuple[int, int] = (1, 1)) -> nn.Module:
            if separable:
                return nn.Sequential(
                    nn.Conv2d(inputs, inputs, 3, 1, 1, groups=inputs), nn.Conv2d(inputs, outputs, 1)
                )
            return nn.Conv2d(inputs, outputs, 3, stride, 1)

        self.layers = nn.Sequential(
            convolution(inputs),
            nn.ReLU(inplace=True),
            convolution(outputs),
            nn.ReLU(inplace=True),
            nn.GroupNorm(outputs, outputs),  # instance norm that keeps the memory layout
            convolution(outputs, stride),
            nn.Identity() if separable else nn.ReLU(inplace=True),
        )
        self.dropout, self._residual = ChannelDropout(), separable and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed = channels_first(self.dropout(channels_last(self.layers(features))))
        return features + changed if self._residual else changed


class FullyConvolutional(nn.Module):
    """The encoder of VAN and DAN (Coquenet et al. 2022): six plain blocks and four separable ones."""

    down, stride = 32, 8

    def __init__(self, channels: Sequence[int], size: int) -> None:
        super().__init__()
        strides = [(1, 1), (2, 2), (2, 2), (2, 2), (2, 1), (2, 1)]
        plain = (_Block(*each, False) for each in zip([1, *channels], channels, strides, strict=False))
        separable = (_Block(channels[-1], outputs, (1, 1), True) for outputs in [*[channels[-1]] * 3, size])
        self.blocks = nn.Sequential(*plain, *separable)

    def forward(self, images: Tensor) -> Tensor:
        return channels_last(self.blocks(channels_first(images[..., None] / 255)))


class Mdlstm(nn.Module):
    """A two-dimensional LSTM from each of the four corners (Graves and Schmidhuber 2008).

    A cell needs only its neighbours above and before it, so a whole diagonal is computed at once.
    """

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.units = units
        self.entry = nn.Linear(inputs, 4 * 5 * units)
        self.recurrent = nn.ModuleList(nn.Linear(2 * units, 5 * units, bias=False) for _ in range(4))
        self.dropout = ChannelDropout()

    def forward(self, features: Tensor) -> Tensor:
        """Returns the four directions' states side by side."""
        pages, rows, columns, _ = features.shape
        turned = torch.stack(
            [_turn(each, corner) for corner, each in enumerate(self.entry(features).chunk(4, -1))]
        )
        # Row r moves r places along, which makes each diagonal a column. Zeros there leave the states at zero.
        skewed = functional.pad(turned, (0, 0, 0, rows)).flatten(2, 3)[:, :, :-rows]
        weights = torch.stack([layer.get_parameter("weight").T for layer in self.recurrent])
        hidden = cell = turned.new_zeros(4, pages, rows, self.units)
        states = []
        for diagonal in torch.unflatten(skewed, 2, (rows, -1)).unbind(3):
            above, cell_above = (functional.pad(state, (0, 0, 1, -1)) for state in (hidden, cell))
            gates = diagonal + (torch.cat([hidden, above], -1).flatten(1, 2) @ weights).view_as(diagonal)
            enter, keep, keep_above, show = gates[..., self.units :].sigmoid().chunk(4, -1)
            # Two forget gates that add up to more than 1 would let the cell grow without bound.
            kept = (keep * cell + keep_above * cell_above) / (keep + keep_above).clamp(min=1)
            cell = kept + enter * gates[..., : self.units].tanh()
            states.append(hidden := show * cell.tanh())
        level = torch.unflatten(
            functional.pad(torch.stack(states, 3).flatten(2, 3), (0, 0, 0, rows)), 2, (rows, -1)
        )
        output: Tensor = self.dropout(
            torch.cat([_turn(each, corner) for corner, each in enumerate(level[:, :, :, :columns])], -1)
        )
        return output


def _turn(features: Tensor, corner: int) -> Tensor:
    return features.flip([axis for axis in (1, 2) if corner & axis])


def tiled(features: Tensor, down: int, along: int) -> Tensor:
    """Gather each block of cells into one. A linear layer on that is a convolution without overlap."""
    pages, rows, columns, channels = features.shape
    blocks = features.reshape(pages, rows // down, down, columns // along, along * channels)
    return blocks.transpose(2, 3).flatten(3)
