"""Muon for the hidden matrices and AdamW for the rest, with bad steps skipped on the device.

torch's own Muon takes neither convolutions nor stacks of matrices, and cannot skip a step unless the
host first waits to learn whether the gradient was finite.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from trainer.models.network import Trainable

_MOMENTUM = 0.9
_SQUARES_DECAY = 0.99
_MAX_GRADIENT_NORM = 1.0
_UPDATE_SIZE = 0.2  # root mean square of a typical Adam update; Muon's is scaled to it, so one rate serves
# Odd quintics, each the minimax fit to 1 over what the one before leaves of singular values from 0.015
# to 1. Three of them do most of the work of the usual five, which cost a quarter of a CPU step.
_NEWTON_SCHULZ = ((7.7538, -21.5729, 15.2780), (3.3682, -2.4323, 0.4733), (2.3840, -1.6929, 0.3974))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of a stack of matrices close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    gram = matrices @ matrices.mT
    bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-20  # on the largest singular value, squared
    matrices, gram = matrices * bound.rsqrt(), gram / bound
    identity = torch.eye(matrices.shape[1], dtype=matrices.dtype, device=matrices.device)
    for index, (linear, cubic, quintic) in enumerate(_NEWTON_SCHULZ):
        if index:
            gram = matrices @ matrices.mT
        matrices = torch.baddbmm(cubic * gram + linear * identity, gram, gram, alpha=quintic) @ matrices
    return matrices


class Optimiser:
    """Updates a network from its gradients. All of `state` is tensors, ready for a checkpoint."""

    def __init__(self, network: Trainable, weight_decay: float, dtype: torch.dtype) -> None:
        """`dtype` is the precision in which updates are orthogonalised."""
        self._weight_decay, self._dtype = weight_decay, dtype
        self._parameters: list[Tensor] = list(network.parameters())
        hidden = network.hidden_matrices()
        self._stacks: dict[str, list[Tensor]] = defaultdict(list)
        for matrix in hidden:
            self._stacks["momentum." + "x".join(map(str, matrix.shape))].append(matrix)
        self._others = [other for other in self._parameters if id(other) not in set(map(id, hidden))]
        self._statistics = [buffer for buffer in network.buffers() if buffer.is_floating_point()]
        self._good_statistics = [buffer.clone() for buffer in self._statistics]

        zeros = self._parameters[0].new_zeros
        other_count = sum(other.numel() for other in self._others)
        self.state = {name: zeros(len(stack), *stack[0].shape) for name, stack in self._stacks.items()}
        self.state |= {"mean": zeros(other_count), "squares": zeros(other_count)}
        self.state |= {
            counter: zeros((), dtype=torch.int64) for counter in ("taken", "skipped", "skipped_in_a_row")
        }

    @torch.no_grad()
    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Apply and clear the gradients; change nothing if they are not finite."""
        norm = torch.nn.utils.get_total_norm(_gradients(self._parameters))
        finite = norm.isfinite() & loss.isfinite()
        # Every change below is multiplied by `gate`, so no branch has to wait for its value.
        gate = finite.float()
        clip = (_MAX_GRADIENT_NORM / norm).clamp(max=1)
        self.state["taken"] += finite
        self.state["skipped"] += ~finite
        self.state["skipped_in_a_row"].add_(1).mul_(~finite)
        self._step_muon(clip, gate, learning_rate * gate)
        self._step_adam(clip, gate, learning_rate * gate)
        # The forward pass has already written to the batch norms' running statistics.
        for current, good in zip(self._statistics, self._good_statistics, strict=True):
            current.copy_(torch.where(finite, current, good, out=good))
        for parameter in self._parameters:
            parameter.grad = None

    def _step_muon(self, clip: Tensor, gate: Tensor, rate: Tensor) -> None:
        for name, matrices in self._stacks.items():
            gradient = torch.stack(_gradients(matrices)).contiguous().mul_(clip).nan_to_num_(0, 0, 0)
            momentum = self.state[name].lerp_(gradient, (1 - _MOMENTUM) * gate)
            nesterov = gradient.lerp_(momentum, _MOMENTUM).flatten(2)
            updates = orthogonalise(nesterov.to(self._dtype))
            size = -rate * _UPDATE_SIZE * max(nesterov.shape[1:]) ** 0.5
            kept = 1 - rate * self._weight_decay
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(kept).addcmul_(update.reshape(matrix.shape), size)

    def _step_adam(self, clip: Tensor, gate: Tensor, rate: Tensor) -> None:
        gradient = (
            torch.cat([part.flatten() for part in _gradients(self._others)]).mul_(clip).nan_to_num_(0, 0, 0)
        )
        taken = self.state["taken"].clamp(min=1)
        mean = self.state["mean"].lerp_(gradient, (1 - _MOMENTUM) * gate) / (1 - _MOMENTUM**taken)
        squares = self.state["squares"].lerp_(gradient**2, (1 - _SQUARES_DECAY) * gate) / (
            1 - _SQUARES_DECAY**taken
        )
        updates = (rate * mean / (squares.sqrt() + 1e-8)).split([other.numel() for other in self._others])
        torch._foreach_sub_(
            self._others, [u.view(o.shape) for u, o in zip(updates, self._others, strict=True)]
        )


def _gradients(parameters: Sequence[Tensor]) -> list[Tensor]:
    return [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
