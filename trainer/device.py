"""Where to compute, and in what precision."""

import os
from dataclasses import dataclass

import torch

from trainer.core.devices import choose_device
from trainer.core.settings import Training
from trainer.ranks import Ranks

_ACCELERATOR_BATCH_FACTOR = 4
_MOST_WORKERS = 12


def _bf16_is_fast(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@dataclass(frozen=True)
class Hardware:
    """How a run uses its machine."""

    device: torch.device
    dtype: torch.dtype
    workers: int
    batch_factor: int
    """An accelerator needs larger batches than a CPU to be kept busy."""
    ranks: Ranks

    @classmethod
    def choose(cls, settings: Training) -> "Hardware":
        device = choose_device(settings.device)
        ranks = Ranks.from_environment()
        if device.type == "cuda" and ranks.count > 1:
            device = choose_device(f"cuda:{ranks.local}")
        bf16 = _bf16_is_fast(device) if settings.precision == "auto" else settings.precision == "bf16"
        on_cpu = device.type == "cpu"
        workers = 1 if on_cpu else min(_MOST_WORKERS, (os.cpu_count() or 1) // ranks.on_this_machine - 1)
        return cls(
            device,
            torch.bfloat16 if bf16 else torch.float32,
            workers if settings.workers is None else settings.workers,
            1 if on_cpu else _ACCELERATOR_BATCH_FACTOR,
            ranks,
        )

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        others = f" ({self.ranks.count} processes)" if self.ranks.count > 1 else ""
        return f"{self.device}{others} in {str(self.dtype).removeprefix('torch.')}"
