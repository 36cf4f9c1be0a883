"""How far a run has come, how far it goes, and the learning rate that follows from both."""

from dataclasses import dataclass, field
from typing import Literal

_WARM_UP = 0.05
_DECAY = 0.7
_FIRST_RATE = 0.02


@dataclass
class Progress:
    """Everything but tensors that a run needs in order to continue. Checkpoints store the names of the fields."""

    steps: int = 0
    lines: int = 0
    seconds: float = 0.0
    waiting: float = 0.0
    """Seconds spent waiting for batches."""
    window: int = 0
    batch: int = 0
    validations: int = 0
    best_cer: float | None = None
    metrics_bytes: int = 0
    pieces: int = 1
    """Into how many each batch is cut."""
    other_positions: list[list[int]] = field(default_factory=list)
    """The `window` and `batch` of each process after the first."""


@dataclass(frozen=True)
class Budget:
    """The length of a run."""

    amount: float
    unit: Literal["steps", "lines", "seconds"]

    def spent(self, progress: Progress) -> float:
        """From 0 to 1."""
        return min(1.0, float(getattr(progress, self.unit)) / self.amount)

    def describe(self, samples: str) -> str:
        """`samples` is what the model's "lines" are."""
        if self.unit == "seconds":
            return f"{self.amount / 60:g} minutes"
        return f"{self.amount:,} {samples if self.unit == 'lines' else self.unit}"


def rate_factor(spent: float) -> float:
    """The share of the peak learning rate: a short rise, a plateau, and a long straight fall to zero."""
    return min(_FIRST_RATE + spent / _WARM_UP, 1.0, (1 - spent) / _DECAY)
