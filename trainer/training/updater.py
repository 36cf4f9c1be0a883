"""One update of the weights, from the pieces of a batch."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from trainer.core.cores import side_by_side
from trainer.data.windows import Piece
from trainer.models.blocks import GENERATOR
from trainer.models.network import Network, Trainable
from trainer.training.config import RunConfig
from trainer.training.graphs import Graphed
from trainer.training.hardware import Hardware
from trainer.training.optimiser import Optimiser

_PIECE_MOMENTUM = 0.05  # batch norm's running statistics come from the first piece alone


class Updater:
    """On a CPU each piece has a replica of the network, and cores take them side by side.

    The gradients are added in a fixed order, so the result does not depend on the number of cores. An accelerator
    takes the pieces one after another, and has several only if the whole batch does not fit.
    """

    def __init__(
        self,
        network: Trainable,
        loss: Callable[[Trainable, Any], Tensor],
        config: RunConfig,
        hardware: Hardware,
        pieces: int,
    ) -> None:
        self._loss, self._hardware, self._seed = loss, hardware, config.seed
        network.set_dropout(config.dropout)
        replicas = [] if hardware.accelerated else [_replica(network) for _ in range(pieces - 1)]
        for module in network.modules():
            if replicas and isinstance(module, nn.BatchNorm2d):
                module.momentum = _PIECE_MOMENTUM
        self._networks = [network, *replicas]
        recordable = hardware.cuda_graphs and pieces == 1
        self._graphed = Graphed(network) if recordable and isinstance(network, Network) else None
        average = hardware.ranks.average if hardware.ranks.count > 1 else None
        head_factor = max(config.least_head_rate / config.learning_rate, 1)
        self.optimiser = Optimiser(
            network, config.weight_decay, hardware.dtype, replicas, average, head_factor
        )

    def save_memory(self) -> None:
        """Forget the step that ran out of it. From now on a batch may come in pieces, which graphs cannot add up."""
        self._networks[0].zero_grad()
        self._graphed = None

    def gradients(self, pieces: Sequence[Piece], step: int) -> Tensor:
        """Leave the gradients for the optimiser, and return the loss."""
        # Dropout then depends on the step alone, and no generator state has to be saved.
        seed = hash((self._seed, step, self._hardware.ranks.rank))
        if len(self._networks) == 1:
            torch.manual_seed(seed)
            losses = [self._backward(self._graphed or self._networks[0], piece) for piece in pieces]
        else:

            def on_replica(number: int) -> Tensor:
                token = GENERATOR.set(torch.Generator().manual_seed(hash((seed, number))))
                try:
                    return self._backward(self._networks[number], pieces[number])
                finally:
                    GENERATOR.reset(token)

            losses = side_by_side(on_replica, range(len(pieces)))
        return sum(losses[1:], losses[0])

    def _backward(self, network: Trainable, piece: Piece) -> Tensor:
        if not (network.training and self._networks[0].training):
            network.train()
        batch = piece.load()
        with self._hardware.autocast():
            loss = self._loss(network, batch) * piece.share
        loss.backward(self.optimiser.loss_scale)
        return loss.detach()


def _replica(network: Trainable) -> Trainable:
    """It shares the network's weights, but has gradients and batch norm statistics of its own."""
    shared = {id(weight): nn.Parameter(weight.data) for weight in network.parameters()}
    return copy.deepcopy(network, shared)
