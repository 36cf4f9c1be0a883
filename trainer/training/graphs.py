"""CUDA graphs, which launch the hundreds of small kernels of a pass through a network in one call.

CTC takes its lengths from the host, so it cannot be recorded. It runs between a graph of the forward pass and one of
the backward pass. Each shape of batch has its own pair, and all of them share their memory.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from trainer.data.batches import Batch
from trainer.models.network import Network, Trainable


class Graphed(Trainable):
    """Stands in for a network. A backward pass sets its gradients, and does not add to them."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._gradients = [torch.zeros_like(weight) for weight in network.parameters()]
        self._stream = torch.cuda.Stream(self._gradients[0].device)
        self._pool = torch.cuda.graph_pool_handle()

    def loss(self, batch: Batch) -> Tensor:
        inputs = batch.images, batch.widths, batch.labels
        shapes = tuple(each.shape for each in inputs)
        if shapes not in self._recordings:
            self._recordings[shapes] = _Recording(
                self.network, inputs, self._gradients, self._stream, self._pool
            )
        # Without an input that wants a gradient, autograd would never call `backward`.
        wanting = torch.empty(0, requires_grad=True)
        outputs = _Replay.apply(self._recordings[shapes], wanting, *inputs)
        return self.network.loss_of(outputs, batch)


class _Recording:
    def __init__(
        self,
        network: Network,
        inputs: Sequence[Tensor],
        gradients: list[Tensor],
        stream: torch.cuda.Stream,
        pool: Any,
    ) -> None:
        self._network, self._weights, self._gradients = network, list(network.parameters()), gradients
        self._inputs = [each.clone() for each in inputs]
        self._forward, self._backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        # cuDNN and cuBLAS prepare for a new shape in ways that cannot be recorded, so a plain pass comes first.
        stream.wait_stream(torch.cuda.current_stream(stream.device))
        with torch.cuda.stream(stream):
            self._differentiate(self._compute())
        stream.synchronize()
        # In any other mode, the thread that pins the next lines' memory would spoil the recording.
        with torch.cuda.graph(self._forward, pool, stream, "thread_local"):
            outputs = self._compute()
        with torch.cuda.graph(self._backward, pool, stream, "thread_local"):
            self._differentiate(outputs)
        self._outputs = [each.detach() for each in outputs]

    def _compute(self) -> Sequence[Tensor]:
        # Autocast's cache would put the weights of this moment into the graph for good.
        with torch.autocast("cuda", enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False):
            outputs = self._network.outputs(*self._inputs)
        self._output_gradients = [torch.zeros_like(each) for each in outputs]
        return outputs

    def _differentiate(self, outputs: Sequence[Tensor]) -> None:
        with torch.autocast("cuda", enabled=False):
            found = torch.autograd.grad(outputs, self._weights, self._output_gradients)
        torch._foreach_copy_(self._gradients, found)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        torch._foreach_copy_(self._inputs, list(inputs))
        self._forward.replay()
        return tuple(each.detach() for each in self._outputs)

    def backward(self, output_gradients: Sequence[Tensor]) -> None:
        torch._foreach_copy_(self._output_gradients, list(output_gradients))
        self._backward.replay()
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, recording: _Recording, _: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        context.recording = recording
        return recording.forward(inputs)

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[None, ...]:
        context.recording.backward(output_gradients)
        return (None,) * len(context.needs_input_grad)
