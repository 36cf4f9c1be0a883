"""How a run uses its machine: the device, the precision, the cores and the workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from synthgen import usable_cores
from trainer.core.cores import core_count
from trainer.core.devices import choose_device, memory_of
from trainer.core.notices import log
from trainer.core.settings import Training
from trainer.training.ranks import Ranks

LINES_A_PIECE = 8  # fewer make batch norm noisy, and matrix products slow
_LINES_IN_A_CACHE = 24  # more make a core wait for memory
_CORES_A_WORKER = 6
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        capability = torch.cuda.get_device_capability(device)
        return "bf16" if capability >= (8, 0) else "fp16" if capability >= (7, 0) else "fp32"
    return "bf16" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    cores: int
    workers: int
    ranks: Ranks
    cuda_graphs: bool = False

    @classmethod
    def choose(cls, settings: Training) -> "Hardware":
        ranks = Ranks.from_environment()
        own_gpu = ranks.count > 1 and settings.device != "cpu" and torch.cuda.device_count()
        device = choose_device(f"cuda:{ranks.local}" if own_gpu else settings.device)
        precision = _fastest_precision(device) if settings.precision == "auto" else settings.precision
        if settings.cuda_graphs and device.type != "cuda":
            log.warning(f"--cuda-graphs has no effect on {device}.")
        cores = core_count()
        if device.type == "cpu":
            workers = -(-cores // _CORES_A_WORKER) if cores > 1 else 0
        else:
            workers = max(usable_cores() // ranks.on_this_machine - 1, 1)
        return cls(
            device,
            _DTYPES[precision],
            cores,
            workers if settings.workers is None else settings.workers,
            ranks,
            settings.cuda_graphs and device.type == "cuda",
        )

    @property
    def accelerated(self) -> bool:
        return self.device.type != "cpu"

    @property
    def memory(self) -> int:
        return memory_of(self.device)

    def pieces(self, batch_lines: int) -> int:
        """Into how many a batch is cut. One core cuts it as two do, so that both end with the same weights."""
        if self.accelerated:
            return 1
        cores = max(min(self.cores, batch_lines // LINES_A_PIECE), 2)
        return cores * -(-batch_lines // (cores * _LINES_IN_A_CACHE))

    def autocast(self) -> torch.autocast:
        enabled = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if enabled else torch.bfloat16, enabled)

    @contextmanager
    def tuned(self) -> Iterator[None]:
        """cuDNN's attention, which torch prefers on Hopper, spends about a second on planning each new shape."""
        before = torch.backends.cuda.cudnn_sdp_enabled()
        torch.backends.cuda.enable_cudnn_sdp(False)
        try:
            yield
        finally:
            torch.backends.cuda.enable_cudnn_sdp(before)

    def __str__(self) -> str:
        where = str(self.device) if self.accelerated else f"{self.cores} CPU core{'s' * (self.cores > 1)}"
        others = f" ({self.ranks.count} processes)" if self.ranks.count > 1 else ""
        return f"{where}{others} in {str(self.dtype).removeprefix('torch.')}"
