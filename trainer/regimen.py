"""What a run will do: its stage's data and habits, and the user's settings with defaults filled in."""

from dataclasses import dataclass

from trainer.core.settings import Training
from trainer.data.batches import Admixture
from trainer.data.lines import LineSource
from trainer.device import Hardware
from trainer.models.registry import Architecture
from trainer.schedule import Budget


@dataclass(frozen=True)
class Stage:
    """What pretraining and fine-tuning each bring to the loop."""

    name: str
    train: LineSource
    val: LineSource
    passes: float
    """The length of the run when neither minutes nor steps are given."""
    augmentation: str
    dropout: float
    weight_decay: float
    rate_share: float = 1.0
    """Of the architecture's peak learning rate."""
    origin: str = "scratch"
    """Identifies the starting weights."""
    extra: Admixture | None = None
    curriculum: bool = False
    """Whether pages grow line by line, for a model that learns better so."""


@dataclass(frozen=True)
class Regimen:
    """The settings that decide a run's weights. A run continues only under the same ones."""

    length: Budget
    learning_rate: float
    batch_lines: int
    augmentation: str
    validations: int
    seed: int
    processes: int

    @classmethod
    def choose(
        cls, architecture: Architecture, stage: Stage, settings: Training, hardware: Hardware
    ) -> "Regimen":
        if settings.minutes:
            length = Budget(60 * settings.minutes, "seconds")
        elif settings.steps:
            length = Budget(settings.steps, "steps")
        else:
            length = Budget(
                round(stage.passes * len(stage.train) / (1 - (stage.extra.share if stage.extra else 0))),
                "lines",
            )
        return cls(
            length,
            settings.learning_rate or architecture.learning_rate * stage.rate_share,
            settings.batch_lines or architecture.batch_lines * hardware.batch_factor,
            settings.augment or stage.augmentation,
            settings.validations,
            settings.seed,
            hardware.ranks.count,
        )
