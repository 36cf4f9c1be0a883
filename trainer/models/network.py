"""What the training loop and the reader ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from trainer.data.batches import Batch
from trainer.models.blocks import ChannelDropout
from trainer.models.losses import ctc_loss


class Trainable(nn.Module, ABC):
    """What all networks share. Each supplies its own loss and decoding; class 0 is the blank."""

    decoders: tuple[str, ...] = ("lm", "greedy", "beam")
    """The ways it can decode. The first that a model has the means for is its default."""
    stride: int
    """Pixel columns per CTC frame."""

    head: nn.Linear
    """From a frame's features to its CTC scores."""

    @abstractmethod
    def loss(self, batch: Any) -> Tensor:
        """A recogniser's is per character."""

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, ChannelDropout):
                module.rate = rate

    def heads(self) -> set[Tensor]:
        """The weights that have a row for each class."""
        names = ("head.weight", "head.bias", "embedding.weight")
        return {weight for name, weight in self.named_parameters() if name.endswith(names)}

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers: not norms, biases, one-channel filters or heads."""
        heads = self.heads()
        return [
            each for each in self.parameters() if each.ndim > 1 and each.shape[1] > 1 and each not in heads
        ]


class Network(Trainable):
    """A line recogniser."""

    @abstractmethod
    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        """Map ink (lines, height, width) to (lines, frames, features), ignoring frames not `inside`."""

    def loss(self, batch: Batch) -> Tensor:
        return self.loss_of(self.outputs(batch.images, batch.widths, batch.labels), batch)

    def outputs(self, images: Tensor, widths: Tensor, labels: Tensor) -> Sequence[Tensor]:
        """What the loss is made from. A GPU records this once for each shape, so it must not ask for any value."""
        return (self(images, widths)[1],)

    def loss_of(self, outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        return ctc_loss(outputs[0], self.frame_counts(batch), batch)

    def forward(self, images: Tensor, widths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each frame's features, its CTC log-probabilities, and whether it is inside its line."""
        inside = torch.arange(0, images.shape[2], self.stride, device=images.device) < widths[:, None]
        features = self.encode(images / 255, inside)
        return features, self.head(features).float().log_softmax(-1), inside

    def frame_counts(self, batch: Batch) -> list[int]:
        return [-(-width // self.stride) for width in batch.host_widths]

    def spell(self, frames: Tensor, log_probs: Tensor, inside: Tensor) -> list[list[int]]:
        """Each line's classes by the attention decoder, for a network that has one."""
        raise NotImplementedError

    def likelihoods(
        self, frames: Tensor, log_probs: Tensor, inside: Tensor, lines: list[int], texts: list[list[int]]
    ) -> list[float]:
        """The attention decoder's log-probability of each text, as a reading of that one of the `lines`."""
        raise NotImplementedError
