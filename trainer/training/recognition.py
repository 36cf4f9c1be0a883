"""The task of recognising text, in lines or in whole pages."""

from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from trainer.core.notices import log
from trainer.core.settings import Training
from trainer.data.batches import Batch
from trainer.data.line_batches import LineBatches
from trainer.data.page_batches import PageBatches
from trainer.data.windows import WINDOW_GROUPS, Position, Step, Windows
from trainer.decoding.ngrams import COMMON, LanguageModel
from trainer.evaluation.metrics import Score
from trainer.evaluation.scoring import calibrated_on, score_on
from trainer.inference.model_file import ModelFile
from trainer.inference.recogniser import Recogniser
from trainer.models.network import Trainable
from trainer.models.page_network import PageNetwork
from trainer.training.config import RunConfig
from trainer.training.defaults import Stage, configure
from trainer.training.hardware import Hardware
from trainer.training.task import Validation

_ORDINARY_ASPECT = 15
_BATCH_LINES_A_GROUP = 4  # a window then holds about 25 batches, enough to sort by width
_FEWEST_TO_CHOOSE_BY = 10  # lines; on fewer, an early model often wins by luck
_GROWTH_IN_A_RUN = 200  # lines, at the least


class Recognition:
    """A `Task`."""

    def __init__(self, recogniser: Recogniser, stage: Stage) -> None:
        self._recogniser, self._stage, architecture = recogniser, stage, recogniser.architecture
        self.name, self.unit = stage.name, architecture.unit
        self.identity = stage.identity(architecture)

    @property
    def network(self) -> Trainable:
        return self._recogniser.network

    def configure(self, settings: Training, hardware: Hardware) -> RunConfig:
        weights = sum(weight.numel() for weight in self.network.parameters())
        return configure(self._recogniser.architecture, weights, self._stage, settings, hardware)

    def describe(self, config: RunConfig, hardware: Hardware) -> str:
        return self._stage.describe(
            self._recogniser.architecture, hardware, config.length.describe(self.unit)
        )

    def begin(self) -> None:
        lines = self._stage.train if self._stage.language_from is None else self._stage.language_from
        if "lm" in self.network.decoders and len(lines):
            language = LanguageModel.learn(lines.texts(), least_count=COMMON)
            self._recogniser = self._recogniser.knowing(language)

    def restore(self, checkpoint: Path) -> None:
        self._recogniser = ModelFile.read(checkpoint).recogniser

    def steps(
        self, config: RunConfig, hardware: Hardware, start: Position, pieces: int, frugal: bool
    ) -> Generator[Step, None, None]:
        alphabet, preprocessing, network = (
            self._recogniser.alphabet,
            self._recogniser.preprocessing,
            self.network,
        )
        size = max(WINDOW_GROUPS, config.batch_lines // _BATCH_LINES_A_GROUP)
        windows = Windows(self._stage.train, config.seed, self._stage.mix, size, config.processes)
        columns = config.batch_lines * _ORDINARY_ASPECT * preprocessing.height
        shared = network.stride, columns, config.augmentation, hardware.device
        batches = (
            PageBatches(windows, alphabet, preprocessing.height, *shared, self._growth(windows, network))
            if isinstance(network, PageNetwork)
            else LineBatches(windows, alphabet, preprocessing, *shared)
        )
        return batches.steps(start, pieces, hardware.workers, frugal)

    def _growth(self, windows: Windows, network: PageNetwork) -> float:
        """Lines by which pages grow in a window. On a small set they grow faster, so as to end up whole."""
        stage = self._stage
        if not (stage.curriculum and network.pages_a_line):
            return 0
        return windows.mean_lines / min(
            network.pages_a_line, stage.passes * len(stage.train) / _GROWTH_IN_A_RUN
        )

    def loss(self, network: Trainable, batch: Batch) -> Tensor:
        return network.loss(batch)

    def validate(self) -> Validation:
        if not len(self._stage.val):
            return Validation(0, {}, "there are no labels to validate on")
        decoders = self._recogniser.decoders
        decoder = "greedy" if "greedy" in decoders else decoders[0]  # the quickest
        score = score_on(self._recogniser, self._stage.val, decoder)
        metrics = {"cer": score.cer, "wer": score.wer, "decoder": decoder, **score.layout}
        summary = f"{score} ({decoder} decoder)"
        if score.lines < _FEWEST_TO_CHOOSE_BY:
            return Validation(
                0, metrics, f"{summary}. That is too few to judge by, so the latest model is kept."
            )
        return Validation(score.cer, metrics, summary)

    def save(self, path: Path, run: Mapping[str, Any], optimiser: Mapping[str, Tensor]) -> None:
        ModelFile(self._recogniser, run, optimiser).write(path)

    def finish(self, model: Path, device: torch.device) -> Score:
        recogniser = ModelFile.read(model).recogniser.to(device)
        if len(self._stage.val):
            log.info(f"Scoring the model with its default decoder, {recogniser.choose_decoder(None)}.")
        recogniser, score = calibrated_on(recogniser, self._stage.val)
        ModelFile(recogniser).write(model)
        return score
