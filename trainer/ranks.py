"""The processes that torchrun starts for one run. Alone, each of these calls does nothing."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar, cast

import torch
from torch import Tensor, distributed, nn

from trainer.data.batches import Batch
from trainer.models.network import Trainable

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    local: int
    on_this_machine: int

    @classmethod
    def from_environment(cls) -> "Ranks":
        names = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
        return cls(*(int(os.environ.get(name, alone)) for name, alone in names.items()))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @contextmanager
    def connected(self, device: torch.device) -> Iterator[None]:
        if self.count == 1 or distributed.is_initialized():
            yield
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # Clocks and flags go through gloo, so that agreeing on them never waits for a GPU.
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        try:
            yield
        finally:
            distributed.destroy_process_group()

    def from_leader(self, value: Value | None) -> Value:
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return cast(Value, box[0])

    def greatest(self, *values: float) -> list[float]:
        """The same answer for all, so that all validate, save and stop at the same step."""
        shared = torch.tensor(values, dtype=torch.float64)
        if self.count > 1:
            distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def averaging_gradients(self, network: Trainable) -> Callable[[Batch], Tensor]:
        """The network's loss, whose backward pass leaves every rank the mean of all their gradients."""
        return nn.parallel.DistributedDataParallel(_Loss(network)) if self.count > 1 else network.loss


class _Loss(nn.Module):
    def __init__(self, network: Trainable) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> Tensor:
        return self.network.loss(batch)
