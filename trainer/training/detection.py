"""The task of finding lines."""

from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from trainer.core.settings import Training
from trainer.data.page_crops import PageCrops
from trainer.data.windows import Position, Step
from trainer.evaluation.found_lines import LinesFound, score_detector
from trainer.inference.model_file import read_detector, write_detector
from trainer.models.network import Trainable
from trainer.segmentation.detector import Detector
from trainer.training.config import RunConfig
from trainer.training.defaults import Stage, configure_detector
from trainer.training.hardware import Hardware
from trainer.training.task import Validation

_VALIDATION_PAGES = 50


class Detection:
    """A `Task`."""

    unit = "crops"

    def __init__(self, detector: Detector, stage: Stage) -> None:
        self._detector, self._stage = detector, stage
        self.name, self.identity = stage.name, stage.identity(detector.architecture)

    @property
    def network(self) -> Trainable:
        return self._detector.network

    def configure(self, settings: Training, hardware: Hardware) -> RunConfig:
        return configure_detector(self._detector.architecture, self._stage, settings, hardware)

    def describe(self, config: RunConfig, hardware: Hardware) -> str:
        return self._stage.describe(self._detector.architecture, hardware, config.length.describe(self.unit))

    def begin(self) -> None:
        """A detector has nothing to learn but its weights."""

    def restore(self, checkpoint: Path) -> None:
        self._detector = read_detector(checkpoint)

    def steps(
        self, config: RunConfig, hardware: Hardware, start: Position, pieces: int, frugal: bool
    ) -> Generator[Step, None, None]:
        stage, varied = self._stage, config.augmentation != "none"
        crops = PageCrops(stage.train, stage.mix, config.seed, config.batch_lines, config.processes, varied)
        return crops.steps(start, pieces, hardware.workers, hardware.device)

    def loss(self, network: Trainable, batch: tuple[Tensor, Tensor]) -> Tensor:
        return network.loss(batch)

    def validate(self) -> Validation:
        score = score_detector(self._detector, self._stage.val, _VALIDATION_PAGES)
        return Validation(100 - score.f, {"f": score.f}, str(score))

    def save(self, path: Path, run: Mapping[str, Any], optimiser: Mapping[str, Tensor]) -> None:
        write_detector(self._detector, path, run, optimiser)

    def finish(self, model: Path, device: torch.device) -> LinesFound:
        return score_detector(read_detector(model).to(device), self._stage.val)
