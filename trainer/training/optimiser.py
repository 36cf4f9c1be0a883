"""Muon for the hidden matrices and Adam for the rest, with bad steps skipped on the device.

torch's own Muon takes neither convolutions nor stacks of matrices, and cannot skip a step unless the host first waits
to learn whether the gradient was finite.

Weights are updated in groups, each as one flat vector. On an accelerator all matrices form one group, because there
the number of operations is what costs. On a CPU the groups are small enough for a core's cache, and cores share them.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.core.cores import side_by_side
from trainer.models.network import Trainable

_MOMENTUM = 0.9
_SQUARES_DECAY = 0.99
_MAX_GRADIENT_NORM = 1.0
_UPDATE_SIZE = 0.2  # root mean square of a typical Adam update; Muon's is scaled to it, so one rate serves
# Odd quintics, each the minimax fit to 1 over what the one before leaves of singular values from 0.015
# to 1. Three of them do most of the work of the usual five.
_NEWTON_SCHULZ = ((7.7538, -21.5729, 15.2780), (3.3682, -2.4323, 0.4733), (2.3840, -1.6929, 0.3974))
_CPU_GROUP_SIZE = 300_000
_FIRST_LOSS_SCALE, _MOST_LOSS_SCALE, _LOSS_SCALE_GROWTH = 2.0**10, 2.0**16, 2 ** (1 / 500)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of a stack of matrices close to 1.

    The iterations work on the small Gram matrices, so the long side is multiplied only twice.
    """
    tall = matrices.shape[1] > matrices.shape[2]
    gram = matrices.mT @ matrices if tall else matrices @ matrices.mT
    bound = gram.norm(dim=(1, 2), keepdim=True).add_(1e-20)  # on the largest singular value, squared
    gram, product = gram.div_(bound), None
    for left, (linear, cubic, quintic) in zip((2, 1, 0), _NEWTON_SCHULZ, strict=True):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(0, 1, 2).add_(linear)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    product = product * bound.rsqrt()
    result: Tensor = matrices @ product.mT if tall else product @ matrices
    return result


class _Scalars(NamedTuple):
    """A step's numbers, on the device. A step that is skipped has a `gate` and a `rate` of 0."""

    clip: Tensor
    gate: Tensor
    rate: Tensor
    taken: Tensor


class _Group(ABC):
    def __init__(self, copies: Sequence[Sequence[Tensor]], gradient: Tensor) -> None:
        """`copies` are the weights of the network and of each replica. `gradient` has room for all of them."""
        self._copies, self.weights, self._gradient = copies, list(copies[0]), gradient
        self._gradients = self._like_weights(gradient)

    def _like_weights(self, flat: Tensor) -> list[Tensor]:
        """Views with the strides of the weights, without which `_foreach` works one tensor at a time."""
        parts = flat.split([each.numel() for each in self.weights])
        return [part.as_strided(w.shape, w.stride()) for part, w in zip(parts, self.weights, strict=True)]

    def collect(self) -> Tensor:
        """Add up and clear the gradients of all copies, and return the squared norm of the sum."""
        for number, weights in enumerate(self._copies):
            gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in weights]
            (torch._foreach_add_ if number else torch._foreach_copy_)(self._gradients, gradients)
            for weight in weights:
                weight.grad = None
        return self._gradient.dot(self._gradient)

    @abstractmethod
    def update(self, step: _Scalars) -> None: ...


class _Muon(_Group):
    def __init__(
        self, copies: Sequence[Sequence[Tensor]], gradient: Tensor, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(copies, gradient)
        self._weight_decay, self._dtype = weight_decay, dtype
        self._momentum = torch.zeros_like(gradient)
        self.momenta = self._like_weights(self._momentum)
        self._shapes = [(len(weight), weight[0].numel()) for weight in self.weights]
        sizes = [-_UPDATE_SIZE * max(shape) ** 0.5 for shape in self._shapes]
        self._sizes = torch.tensor(sizes).to(gradient.device)[:, None, None]
        self._padding = _Padding(self._shapes, gradient.device) if len(set(self._shapes)) > 1 else None

    def update(self, step: _Scalars) -> None:
        gradient = self._gradient.mul_(step.clip).nan_to_num_(0, 0, 0)
        self._momentum.lerp_(gradient, (1 - _MOMENTUM) * step.gate)
        nesterov = gradient.lerp_(self._momentum, _MOMENTUM).to(self._dtype)
        stack = self._padding.stack(nesterov) if self._padding else nesterov.view(-1, *self._shapes[0])
        updates = orthogonalise(stack).mul_(self._sizes * step.rate).flatten()
        gradient.copy_(self._padding.unstack(updates) if self._padding else updates)
        torch._foreach_mul_(self.weights, torch.rsub(step.rate, 1, alpha=self._weight_decay))
        torch._foreach_add_(self.weights, self._gradients)


class _Padding:
    """Matrices of several shapes as one stack. Rows and columns of zeros do not change the orthogonalised rest."""

    def __init__(self, shapes: Sequence[tuple[int, int]], device: torch.device) -> None:
        total = sum(map(math.prod, shapes))
        sources = torch.full((len(shapes), max(map(min, shapes)), max(map(max, shapes))), total).int()
        slots = torch.arange(sources.numel(), dtype=torch.int32).view_as(sources)
        numbers, places = torch.arange(total).split(list(map(math.prod, shapes))), []
        for source, slot, own, (rows, columns) in zip(sources, slots, numbers, shapes, strict=True):
            if rows > columns:
                source, slot = source.T, slot.T
            source[:rows, :columns] = own.view(rows, columns)
            places.append(slot[:rows, :columns].flatten())
        self._sources, self._places = sources.to(device), torch.cat(places).to(device)

    def stack(self, flat: Tensor) -> Tensor:
        with_zero = nn.functional.pad(flat, (0, 1))
        return with_zero.index_select(0, self._sources.flatten()).view_as(self._sources)

    def unstack(self, flat: Tensor) -> Tensor:
        return flat.index_select(0, self._places)


class _Adam(_Group):
    def __init__(
        self, copies: Sequence[Sequence[Tensor]], gradient: Tensor, factors: Sequence[float]
    ) -> None:
        """`factors` multiply the rate of each weight."""
        super().__init__(copies, gradient)
        sizes = torch.tensor([each.numel() for each in self.weights])
        self._factors = torch.tensor(factors).repeat_interleave(sizes).to(gradient.device)
        self.mean, self.squares = torch.zeros_like(gradient), torch.zeros_like(gradient)
        self._decays = torch.tensor([_MOMENTUM, _SQUARES_DECAY]).to(gradient.device)
        self._shares = 1 - self._decays

    def update(self, step: _Scalars) -> None:
        gradient = self._gradient.mul_(step.clip).nan_to_num_(0, 0, 0)
        shares, filled = self._shares * step.gate, 1 - self._decays ** step.taken.clamp(min=1)
        self.mean.lerp_(gradient, shares[0])
        self.squares.lerp_(gradient.square_(), shares[1])
        spread = (self.squares / filled[1]).sqrt_().add_(1e-8)
        torch.div(self.mean, spread, out=gradient).mul_(step.rate / filled[0]).mul_(self._factors)
        torch._foreach_sub_(self.weights, self._gradients)


def _matrix_groups(matrices: Sequence[Tensor]) -> list[list[Tensor]]:
    if not matrices[0].is_cpu:
        return [list(matrices)]
    groups = []
    for alike in _by_shape(matrices).values():
        count = max(_CPU_GROUP_SIZE // alike[0].numel(), 1)
        groups += [alike[start : start + count] for start in range(0, len(alike), count)]
    # The slowest first, so that the cores finish together.
    return sorted(groups, key=lambda group: -len(group) * group[0].numel() * min(group[0].flatten(1).shape))


def _by_shape(matrices: Sequence[Tensor]) -> dict[str, list[Tensor]]:
    stacks = defaultdict(list)
    for matrix in matrices:
        stacks["momentum." + "x".join(map(str, matrix.shape))].append(matrix)
    return stacks


class Optimiser:
    """Updates a network from its gradients."""

    def __init__(
        self,
        network: Trainable,
        weight_decay: float,
        dtype: torch.dtype,
        replicas: Sequence[nn.Module] = (),
        average: Callable[[Tensor], None] | None = None,
        head_factor: float = 1.0,
    ) -> None:
        """`dtype` is that of the forward pass. The gradients of `replicas` are added to the network's.

        `average` replaces the flat gradient with its mean over all the processes of the run. `head_factor`
        multiplies the rate of the network's heads.
        """
        self._average, self._hidden = average, network.hidden_matrices()
        weights = list(network.parameters())
        copies = {own[0]: own for own in zip(weights, *(each.parameters() for each in replicas), strict=True)}
        hidden = set(self._hidden)
        others: list[Tensor] = [weight for weight in weights if weight not in hidden]
        groups = [*_matrix_groups(self._hidden), others]
        sizes = [sum(weight.numel() for weight in group) for group in groups]
        self._gradient = weights[0].new_zeros(sum(sizes))
        *matrices, rest = (
            (list(zip(*map(copies.__getitem__, group), strict=True)), gradient)
            for group, gradient in zip(groups, self._gradient.split(sizes), strict=True)
        )
        # fp16 has too little range for the Gram matrices.
        precision = dtype if dtype == torch.bfloat16 else torch.float32
        self._muons, heads = [_Muon(*each, weight_decay, precision) for each in matrices], network.heads()
        self._adam = _Adam(*rest, [head_factor if each in heads else 1.0 for each in others])
        self._statistics = [buffer for buffer in network.buffers() if buffer.is_floating_point()]
        self._good_statistics = torch.cat([self._gradient[:0], *self._statistics])
        self._good_parts = self._good_statistics.split([len(each) for each in self._statistics] or [0])

        zeros = self._gradient.new_zeros
        self.state = {name: zeros((), dtype=torch.int64) for name in ("taken", "skipped", "skipped_in_a_row")}
        # Under bf16 too, because cuDNN's LSTM then still computes in fp16.
        self._scales_loss = dtype == torch.float16 or (dtype == torch.bfloat16 and not weights[0].is_cpu)
        self.loss_scale = zeros(()) + (_FIRST_LOSS_SCALE if self._scales_loss else 1)
        """The backward pass starts from this times the loss, so that small gradients survive in fp16."""

    def state_dict(self) -> dict[str, Tensor]:
        """The same whatever the device, so that a run can continue on another one."""
        state = {name: torch.stack(stack) for name, stack in _by_shape(self._momenta()).items()}
        return state | self._plain_state()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, stack in _by_shape(self._momenta()).items():
            for momentum, stored in zip(stack, state[name], strict=True):
                momentum.copy_(stored)
        for name, tensor in self._plain_state().items():
            tensor.copy_(state.get(name, tensor))

    def _momenta(self) -> list[Tensor]:
        pairs = (zip(group.weights, group.momenta, strict=True) for group in self._muons)
        return list(map(dict(itertools.chain(*pairs)).__getitem__, self._hidden))

    def _plain_state(self) -> dict[str, Tensor]:
        scale = {"loss_scale": self.loss_scale} if self._scales_loss else {}
        return self.state | {"mean": self._adam.mean, "squares": self._adam.squares} | scale

    @torch.no_grad()
    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Apply and clear the gradients; change nothing if they or the loss are not finite."""
        groups = [*self._muons, self._adam]
        share = side_by_side if loss.is_cpu else lambda function, jobs: list(map(function, jobs))
        norm = torch.stack(share(_Group.collect, groups)).sum().sqrt_().add_(loss * 0)
        if self._average:
            self._gradient[0] += norm * 0  # so that all processes skip the step together
            self._average(self._gradient)
            norm = self._gradient.norm()
        finite = norm < math.inf
        # Every change is multiplied by the gate, so no branch has to wait for its value.
        gate, bad = finite.float(), ~finite
        self.state["taken"] += finite
        self.state["skipped"] += bad
        self.state["skipped_in_a_row"].add_(1).mul_(bad)
        clip = torch.maximum(norm / _MAX_GRADIENT_NORM, self.loss_scale).reciprocal_()
        scalars = _Scalars(clip, gate, learning_rate * gate, self.state["taken"])
        share(torch.no_grad()(lambda group: group.update(scalars)), groups)
        if self._scales_loss:
            self.loss_scale.mul_((gate * (_LOSS_SCALE_GROWTH - 0.5)).add_(0.5)).clamp_(1, _MOST_LOSS_SCALE)
        if self._statistics:  # the forward pass has already written to the batch norms' running statistics
            good = self._good_statistics
            torch.where(finite, torch.cat(self._statistics), good, out=good)
            torch._foreach_copy_(self._statistics, self._good_parts)
