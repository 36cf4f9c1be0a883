"""All that the loop knows about what it trains."""

from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from trainer.core.settings import Training
from trainer.data.windows import Position, Step
from trainer.models.network import Trainable
from trainer.training.config import RunConfig
from trainer.training.hardware import Hardware


class Validation(NamedTuple):
    error: float
    """The latest model with the lowest is kept."""
    metrics: Mapping[str, Any]
    summary: str


class Task[FinalScore](Protocol):
    """A model together with its data. Only the first process validates, saves and restores."""

    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str:
        """What a sample is, in the plural."""

    @property
    def identity(self) -> Mapping[str, Any]:
        """What must be unchanged for a run to continue, under names fit for a message."""

    @property
    def network(self) -> Trainable: ...

    def configure(self, settings: Training, hardware: Hardware) -> RunConfig:
        """Fill in what the user has left open."""

    def describe(self, config: RunConfig, hardware: Hardware) -> str: ...

    def begin(self) -> None:
        """Do what a new run needs once."""

    def restore(self, checkpoint: Path) -> None: ...

    def steps(
        self, config: RunConfig, hardware: Hardware, start: Position, pieces: int, frugal: bool
    ) -> Generator[Step, None, None]:
        """Batches without end. `frugal` says that the device has run out of memory."""

    def loss(self, network: Trainable, batch: Any) -> Tensor:
        """`network` is the task's own, or stands in for it."""

    def validate(self) -> Validation: ...

    def save(self, path: Path, run: Mapping[str, Any], optimiser: Mapping[str, Tensor]) -> None: ...

    def finish(self, model: Path, device: torch.device) -> FinalScore:
        """Do what the best model needs once, and score it."""
