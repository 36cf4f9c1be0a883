"""The processes that torchrun starts for one run. Alone, each of these calls does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, distributed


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

    def from_leader[Value](self, value: Value | None) -> Value:
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return cast(Value, box[0])

    def gather(self, *values: float) -> list[list[float]]:
        """Every rank's values, so that all validate, save and stop at the same step."""
        if self.count == 1:
            return [list(values)]
        shared = torch.zeros(self.count, len(values), dtype=torch.float64)
        shared[self.rank] = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(shared)
        return shared.tolist()

    def average(self, gradient: Tensor) -> None:
        distributed.all_reduce(gradient.div_(self.count))
