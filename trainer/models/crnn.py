"""The CRNN that Barrere et al. 2022 compare with: the Transformer's convolutions, then BLSTM layers."""

from collections.abc import Sequence

from torch import Tensor, nn

from trainer.models.blocks import Layer, Recurrent, Stem
from trainer.models.network import Network


class Crnn(Network):
    def __init__(self, classes: int, height: int, *, stem: Sequence[Layer], units: int, layers: int) -> None:
        super().__init__()
        self.stem = Stem(height, stem, units)
        self.stride = self.stem.stride
        self.recurrent = Recurrent(units, units, layers)
        self.head = nn.Linear(2 * units, classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        frames: Tensor = self.recurrent(self.stem(ink, inside), inside)
        return frames
