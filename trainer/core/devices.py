"""Choosing a device."""

import torch

from synthgen import UserError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, else Apple's MPS, else the CPU."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cuda"] * bool(gpus) + gpus + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name != "auto" and name not in present:
        raise UserError(f"This machine has no device {name!r}. Choose from auto, {', '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)
