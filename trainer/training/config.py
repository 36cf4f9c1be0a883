"""What a run will do: the user's settings, with the defaults filled in."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from trainer.core.settings import Training
from trainer.training.schedule import Budget

# Their defaults depend on the machine, and may change between releases.
_ADOPTED = {"learning_rate": "learning_rate", "batch_lines": "batch_lines", "augmentation": "augment"}


@dataclass(frozen=True)
class RunConfig:
    """The settings that decide a run's weights. Checkpoints store the names of the fields."""

    length: Budget
    learning_rate: float
    batch_lines: int
    augmentation: str
    validations: int
    seed: int
    processes: int
    dropout: float
    weight_decay: float
    least_head_rate: float
    """The layers that name the classes learn at least at this peak rate."""
    divisible: bool
    """Whether cores may each take a piece of a batch."""

    def identity(self) -> dict[str, Any]:
        """What must be unchanged for a run to continue, under names fit for a message."""
        values = asdict(self)
        for name in ("dropout", "weight_decay", "least_head_rate", "divisible"):  # they follow from the rest
            del values[name]
        return {name.replace("_", " "): value for name, value in values.items()}

    def continuing(self, stored: Mapping[str, Any], settings: Training) -> "RunConfig":
        """Take from the `identity` of an interrupted run what the user has left to the defaults."""
        left_open = (name for name, option in _ADOPTED.items() if getattr(settings, option) is None)
        return replace(self, **{name: stored[name.replace("_", " ")] for name in left_open})
