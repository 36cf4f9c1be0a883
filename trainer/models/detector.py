"""The line detector: a small U-shaped network, from the relief of a page to the maps of its lines.

Fine detail is costly and a baseline needs little of it, so the work is done at a quarter of the size and below. The
deeper layers reach further along than down, as lines do.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.core.line_maps import LOGITS, Map
from trainer.models.blocks import channels_first, channels_last, convolution
from trainer.models.network import Trainable

_WEIGHTS = {
    Map.BASELINE: 11,
    Map.ENDS: 60,
    Map.BODY: 1.5,
    Map.OPENS: 0.3,
    Map.TABULAR: 0.6,
}  # of each map's loss
_WEIGHTS |= {Map.ABOVE: 0.6, Map.BELOW: 0.6, Map.SIDEWAYS: 0.3, Map.UPSIDE_DOWN: 0.3}
_UPRIGHT_FOR_EACH_UPSIDE_DOWN = (
    6  # among the crops. Weighted so, a logit of 0 means that the line could be either.
)
_NEAR_AN_END, _FEWEST_CELLS = 2.0, 1000
_RARE = -3.0  # the logit that the maps start from


class _Residual(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.branch = convolution(channels, channels, (3, 3), dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.branch(features)
        return result


class DetectorNetwork(Trainable):
    decoders = ()

    def __init__(self, classes: int, height: int, *, channels: Sequence[int]) -> None:
        """`channels` are those at half the size, at a quarter, and so on."""
        super().__init__()
        self.stride = 2 ** len(channels)
        self.first = convolution(1, channels[0], (5, 5), (2, 2))
        self.down = nn.ModuleList(
            nn.Sequential(
                convolution(finer, coarser, (3, 3), (2, 2)),
                *(_Residual(coarser, dilation) for dilation in (1, 2, 4)[: level + 1]),
            )
            for level, (finer, coarser) in enumerate(pairwise(channels))
        )
        steps = list(pairwise(channels[1:]))
        self.narrow = nn.ModuleList(convolution(coarser, finer, (1, 1)) for finer, coarser in steps)
        self.up = nn.ModuleList(_Residual(finer, 1) for finer, _ in steps)
        self.head = nn.Linear(channels[1], 4 * len(Map))
        with torch.no_grad():
            self.head.weight.mul_(0.2)
            self.head.bias.zero_()[: 4 * Map.OPENS] = _RARE

    def forward(self, relief: Tensor) -> Tensor:
        """From (pictures, height, width), in multiples of `stride`, to (pictures, maps, height / 2, width / 2)."""
        levels = [self.first(channels_first(relief[..., None]))]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        features = levels.pop()
        for narrow, mix in zip(self.narrow[::-1], self.up[::-1], strict=True):
            features = mix(levels.pop() + functional.interpolate(narrow(features), scale_factor=2))
        return functional.pixel_shuffle(
            channels_first(self.head(channels_last(features))).float().contiguous(), 2
        )

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        relief, truth = batch
        counts, wanted = (~truth.isnan()).float().unbind(1), truth.nan_to_num().unbind(1)
        # Cells near the ends decide whether a short line is found, and whether two neighbours are told apart.
        near_end = functional.max_pool2d(wanted[Map.ENDS], (1, 13), 1, (0, 6))
        stresses = {
            Map.BASELINE: _NEAR_AN_END * near_end,
            Map.UPSIDE_DOWN: (_UPRIGHT_FOR_EACH_UPSIDE_DOWN - 1) * wanted[Map.UPSIDE_DOWN],
        }
        total = relief.new_zeros(())
        for index, found in zip(Map, self(relief).unbind(1), strict=True):
            if index in LOGITS:
                errors = functional.binary_cross_entropy_with_logits(found, wanted[index], reduction="none")
            else:
                errors = functional.smooth_l1_loss(found, wanted[index], reduction="none", beta=0.2)
            errors = errors * (1 + stresses[index]) if index in stresses else errors
            total = total + _WEIGHTS[index] * (errors * counts[index]).sum() / (
                counts[index].sum() + _FEWEST_CELLS
            )
        return total
