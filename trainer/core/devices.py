"""Choosing a device that works, and moving things to it."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from synthgen import UserError
from trainer.core.notices import log


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, else Apple's MPS, else the CPU: the first on which a small sum works."""
    present = [*_accelerators(), "cpu"]
    if name != "auto" and name not in present:
        raise UserError(f"This machine has no device {name!r}. Choose from auto, {', '.join(present)}.")
    device = torch.device(present[0] if name == "auto" else name)
    if device.type == "cpu" or not (fault := _fault_of(device)):
        return device
    if name != "auto":
        raise UserError(f"The device {name} does not work ({fault}). Repair it, or give --device cpu.")
    log.warning(f"Using the CPU, because {device} does not work: {fault}")
    return torch.device("cpu")


def _accelerators() -> list[str]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cuda"] * bool(gpus) + gpus + ["mps"] * torch.backends.mps.is_available()


def _fault_of(device: torch.device) -> str:
    """A GPU is listed even if its driver is too old, or if torch has no kernels for it."""
    try:
        total = torch.ones(4, device=device).sum().item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return "" if total == 4 else f"it adds four ones up to {total}"


def memory_of(device: torch.device) -> int:
    """An accelerator's bytes. Free memory would change the default batch from one run to the next."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return torch.mps.recommended_max_memory()


def place(network: nn.Module, device: torch.device) -> None:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def upload(values: Tensor | NDArray[Any], device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    # MPS would read the host's memory later, when it may have been reused.
    return tensor.to(device, non_blocking=device.type != "mps")
