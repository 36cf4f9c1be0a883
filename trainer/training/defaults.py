"""Settings that suit a run's length and its machine.

A long run does better with larger batches, a lower rate and more variation than a short one. The length of a run that
is fitted to minutes is estimated from the model's size and not measured, so that a command always means the same run.
"""

from dataclasses import dataclass
from typing import Any

import torch

from trainer.core.settings import Training
from trainer.data.lines import LineSource
from trainer.data.windows import SyntheticMix
from trainer.models.registry import Architecture
from trainer.training.config import RunConfig
from trainer.training.hardware import LINES_A_PIECE, Hardware
from trainer.training.schedule import Budget

_WEIGHT_LINES_A_SECOND = 2.5e8  # a core trains a million weights on about 250 lines a second
_FP32_SHARE = 0.25  # of that, on a core without bf16
_CORES_A_GIB, _MOST_ACCELERATOR_CORES = 5, 400  # what an accelerator is worth; its memory tells its class
_SHORT_RUN_LINES, _SHORT_RUN_STEPS = 15_000, 1900  # the registry's batches and rates suit such a run
_MOST_CPU_FACTOR, _ACCELERATOR_PAGE_FACTOR = 4, 4
_GIB_A_FACTOR, _MOST_ACCELERATOR_FACTOR = 2.4, 16
_FEWEST_STEPS, _FEWEST_BATCHES_A_PASS = 1000, 16
_LONG_RUN_LINES = 100_000
_MANY_PASSES = 10
_ACCELERATOR_CROP_FACTOR = 8


@dataclass(frozen=True)
class Stage:
    """What pretraining and fine-tuning each bring to a run."""

    name: str
    train: LineSource
    val: LineSource
    passes: float
    """The length of the run when neither minutes nor steps are given."""
    real: bool
    """Real lines are few and come round often, so they are easy to overfit."""
    rate_share: float = 1.0
    """Of the architecture's peak learning rate."""
    new_classes: bool = False
    """They start from nothing, and the low rate that protects a trained model would never teach them."""
    initial_weights: str = "scratch"
    mix: SyntheticMix | None = None
    curriculum: bool = False
    """Whether pages grow line by line, for a model that learns better so."""
    language_from: LineSource | None = None
    """The lines whose labels the language model learns, if not all that are trained on. It may be empty."""
    endless: bool = False
    """Whether more can be rendered than a run would use."""

    def identity(self, architecture: Architecture) -> dict[str, Any]:
        return {
            "stage": self.name,
            "model": {name: getattr(architecture, name) for name in ("name", "family", "sizes", "height")},
            "starting weights": self.initial_weights,
            "data": [self.train.fingerprint, self.val.fingerprint],
            "synthetic lines": self.mix and [self.mix.source.fingerprint, self.mix.share],
        }

    def describe(self, architecture: Architecture, hardware: Hardware, length: str) -> str:
        training = "freshly rendered" if self.endless else f"{len(self.train):,}"
        return (
            f"Training {architecture.name} on {hardware} for {length}: "
            f"{training} training and {len(self.val):,} validation {architecture.unit}."
        )


def configure(
    architecture: Architecture, weights: int, stage: Stage, settings: Training, hardware: Hardware
) -> RunConfig:
    length = _length(stage, settings)
    batch_lines, rate, lines = architecture.batch_lines, architecture.learning_rate * stage.rate_share, 0.0
    if architecture.reads_pages:
        batch_lines *= _ACCELERATOR_PAGE_FACTOR if hardware.accelerated else 1
    else:
        lines = _expected_lines(length, weights, settings.batch_lines or batch_lines, hardware)
        batch_lines *= _batch_factor(lines, length, batch_lines, len(stage.train), hardware)
        steps = length.amount if length.unit == "steps" else lines / (settings.batch_lines or batch_lines)
        rate *= min(1, (steps / _SHORT_RUN_STEPS) ** -0.2)
    repetitive = lines >= max(_MANY_PASSES * len(stage.train), _SHORT_RUN_LINES)
    return RunConfig(
        length,
        settings.learning_rate or rate,
        settings.batch_lines or batch_lines,
        settings.augment or ("standard" if stage.real or lines >= _LONG_RUN_LINES else "none"),
        settings.validations,
        settings.seed,
        hardware.ranks.count,
        dropout=stage.real * (0.1 if repetitive else 0.05),
        weight_decay=0.1 if stage.real else 0.02,
        least_head_rate=stage.new_classes * architecture.learning_rate / 2,
        divisible=not architecture.reads_pages,
    )


def configure_detector(
    architecture: Architecture, stage: Stage, settings: Training, hardware: Hardware
) -> RunConfig:
    """Its samples are crops, and a pass takes one from each page."""
    factor = _ACCELERATOR_CROP_FACTOR if hardware.accelerated else -(-hardware.cores // 2)
    return RunConfig(
        _length(stage, settings),
        settings.learning_rate or architecture.learning_rate * stage.rate_share,
        settings.batch_lines or architecture.batch_lines * factor,
        settings.augment or "standard",
        settings.validations,
        settings.seed,
        hardware.ranks.count,
        dropout=0,
        weight_decay=0.02,
        least_head_rate=0,
        divisible=True,
    )


def _length(stage: Stage, settings: Training) -> Budget:
    if settings.minutes:
        return Budget(60 * settings.minutes, "seconds")
    if settings.steps:
        return Budget(settings.steps, "steps")
    return Budget(
        round(stage.passes * len(stage.train) / (1 - (stage.mix.share if stage.mix else 0))), "lines"
    )


def _expected_lines(length: Budget, weights: int, batch_lines: int, hardware: Hardware) -> float:
    """For each process."""
    if length.unit == "seconds":
        cores = hardware.cores * (_FP32_SHARE if hardware.dtype == torch.float32 else 1)
        if hardware.accelerated:
            cores = min(_CORES_A_GIB * hardware.memory / 2**30, _MOST_ACCELERATOR_CORES)
        return length.amount * cores * _WEIGHT_LINES_A_SECOND / weights
    return length.amount * batch_lines if length.unit == "steps" else length.amount / hardware.ranks.count


def _batch_factor(lines: float, length: Budget, batch_lines: int, set_size: int, hardware: Hardware) -> int:
    suits_the_run = min(round((lines / _SHORT_RUN_LINES) ** (1 / 3)), _MOST_CPU_FACTOR)
    if hardware.accelerated:
        fills_the_machine = min(hardware.memory / 2**30 / _GIB_A_FACTOR, _MOST_ACCELERATOR_FACTOR)
    else:
        fills_the_machine = hardware.cores * LINES_A_PIECE / batch_lines
    if length.unit != "steps":
        fills_the_machine = min(fills_the_machine, lines / _FEWEST_STEPS / batch_lines)
    most = set_size / _FEWEST_BATCHES_A_PASS / batch_lines
    return max(int(min(max(suits_the_run, fills_the_machine), most)), 1)
