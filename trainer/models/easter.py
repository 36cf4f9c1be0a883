"""EASTER (Chaudhary and Bali 2020): rows are channels, and convolutions run along the line."""

from collections.abc import Sequence

from torch import Tensor, nn

from trainer.data.batches import Batch
from trainer.models.blocks import ChannelDropout, channels_first, channels_last, convolution
from trainer.models.losses import weighted_ctc_loss
from trainer.models.network import Network

_LAYERS_PER_BLOCK = 3


class _SubBlock(nn.Module):
    """A 1-D convolution, written in 2-D because only that has fast channels-last kernels."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = convolution(inputs, outputs, (1, kernel), (1, stride), dilation)
        self.dropout = ChannelDropout()
        self.residual = inputs == outputs and stride == 1

    def forward(self, features: Tensor, inside: Tensor) -> Tensor:
        convolved = channels_last(self.convolution(channels_first(features)))
        # Zeroed padding is what the next layer would see if the line were alone.
        output: Tensor = self.dropout(convolved[:, :, : inside.shape[2]] * inside.to(convolved.dtype))
        return features + output if self.residual else output


class Easter(Network):
    stride = 4

    def __init__(
        self,
        classes: int,
        height: int,
        *,
        stem: int,
        blocks: Sequence[tuple[int, int]],
        context: tuple[int, int],
        hidden: int,
        character_weight: float,
    ) -> None:
        """Each of `blocks`, and the dilated `context` layer, is given as (channels, kernel)."""
        super().__init__()
        self.character_weight = character_weight
        self.first = _SubBlock(height, stem, 3, stride=2)
        layers = [_SubBlock(stem, stem, 3, stride=2)]
        channels = stem
        for outputs, kernel in blocks:
            for _ in range(_LAYERS_PER_BLOCK):
                layers.append(_SubBlock(channels, outputs, kernel))
                channels = outputs
        layers += [_SubBlock(channels, *context, dilation=2), _SubBlock(context[0], hidden, 1)]
        self.layers = nn.ModuleList(layers)
        self.head = nn.Linear(hidden, classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        inside = inside[:, None, :, None]
        columns = ink.mT.contiguous()[:, None]
        features: Tensor = self.first(columns, inside.repeat_interleave(2, dim=2))
        for layer in self.layers:
            features = layer(features, inside)
        return features.squeeze(1)

    def loss_of(self, outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        return weighted_ctc_loss(outputs[0], self.frame_counts(batch), batch, self.character_weight)
