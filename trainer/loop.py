"""The one training loop, for every model, both stages and every device."""

import math
import signal
import statistics
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import torch
from tqdm import tqdm

from synthgen import UserError
from trainer.core.notices import log
from trainer.core.settings import Training
from trainer.data.batches import Batch, BatchMaker, Position, share_out, window_size
from trainer.data.page_batches import PageBatchMaker
from trainer.decoding.ngrams import LanguageModel
from trainer.device import Hardware
from trainer.evaluation.metrics import Score
from trainer.evaluation.scoring import score_on
from trainer.inference.loading import load
from trainer.inference.recogniser import Recogniser
from trainer.models.page_network import PageNetwork
from trainer.optimiser import Optimiser
from trainer.regimen import Regimen, Stage
from trainer.run_folder import Checkpoint, RunFolder
from trainer.schedule import Progress, rate_factor

_ORDINARY_ASPECT = 15
_GROWTH_IN_A_RUN = 200  # lines, at the least
_REPORT_STEPS = 20  # the host waits for the device only this often
_MOST_SKIPS_IN_A_ROW = 20
_CHECKPOINT_SECONDS = 60
_LOG_FILE_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    model: Path
    score: Score
    """Of `model` on the validation lines, as `evaluate` gives it."""
    steps: int
    lines: int
    """Or pages, for a page model."""
    seconds: float
    skipped_steps: int


def train(recogniser: Recogniser, stage: Stage, out: Path, settings: Training) -> Outcome:
    """Train to the end of the budget, continuing the same run if `out` holds its beginning."""
    hardware = Hardware.choose(settings)
    regimen = Regimen.choose(recogniser.architecture, stage, settings, hardware)
    identity = {
        "stage": stage.name,
        "model": asdict(recogniser.architecture),
        "starting weights": stage.origin,
        "data": [stage.train.fingerprint, stage.val.fingerprint],
        "synthetic lines": stage.extra and [stage.extra.source.fingerprint, stage.extra.share],
        **{name.replace("_", " "): value for name, value in asdict(regimen).items()},
    }
    folder, ranks, unit = RunFolder(out, identity), hardware.ranks, recogniser.architecture.unit
    # Only the first rank touches the folder, so machines need not share one.
    with (
        ranks.connected(hardware.device),
        folder.claim(settings.overwrite) if ranks.leads else nullcontext() as start,
    ):
        log.info(
            f"Training {recogniser.architecture.name} on {hardware} for {regimen.length.describe(unit)}: "
            f"{len(stage.train):,} training and {len(stage.val):,} validation {unit}."
        )
        if start:
            log.info(f"Continuing {out} from step {start.progress.steps:,}.")
        elif ranks.leads:
            if "lm" in recogniser.network.decoders:
                recogniser = recogniser.knowing(LanguageModel.learn(stage.train.texts()))
            start = Checkpoint(recogniser, Progress(), {})
        return _Run(ranks.from_leader(start), stage, regimen, hardware, folder).finish()


class _Run:
    def __init__(
        self, start: Checkpoint, stage: Stage, regimen: Regimen, hardware: Hardware, folder: RunFolder
    ) -> None:
        self._stage, self._regimen, self._hardware, self._folder = stage, regimen, hardware, folder
        self._recogniser, self._progress = start.recogniser.to(hardware.device), start.progress
        self._recogniser.network.set_dropout(stage.dropout)
        self._optimiser = Optimiser(self._recogniser.network, stage.weight_decay, hardware.dtype)
        for name, tensor in start.optimiser.items():
            self._optimiser.state[name].copy_(tensor)
        self._ranks = hardware.ranks
        self._loss = self._ranks.averaging_gradients(self._recogniser.network)
        self._losses: list[torch.Tensor] = []
        self._began = time.monotonic() - self._progress.seconds
        self._saved_at = self._progress.seconds

    @property
    def _spent(self) -> float:
        return self._regimen.length.spent(self._progress)

    @property
    def _rate(self) -> float:
        return self._regimen.learning_rate * rate_factor(self._spent)

    def finish(self) -> Outcome:
        progress = self._progress
        self._save()  # finds a full disk now, and not after the first minutes of work
        with (
            self._progress_bar() as bar,
            closing(self._batches()) as batches,
            _deferred_interrupt() as interrupted,
        ):
            while self._spent < 1:
                asked = time.monotonic()
                batch = next(batches)
                progress.waiting += time.monotonic() - asked
                self._step(batch)
                progress.seconds, stop = self._ranks.greatest(
                    time.monotonic() - self._began, interrupted.is_set()
                )
                bar.update(self._spent - bar.n)
                validation_due = int(self._spent * self._regimen.validations) > progress.validations
                if validation_due or progress.steps % _REPORT_STEPS == 0:
                    bar.set_postfix_str(self._report(), refresh=False)
                if validation_due:
                    with bar.external_write_mode(file=sys.stderr):
                        self._validate()
                if stop:
                    self._save()
                    raise KeyboardInterrupt
                if validation_due or progress.seconds > self._saved_at + _CHECKPOINT_SECONDS:
                    self._save()
        score = None
        if self._ranks.leads:
            score = score_on(load(self._folder.best, str(self._hardware.device)), self._stage.val)
            self._folder.save_last(Checkpoint(self._recogniser, progress, optimiser={}))
        skipped = int(self._optimiser.state["skipped"])
        return Outcome(
            self._folder.best,
            self._ranks.from_leader(score),
            progress.steps,
            progress.lines,
            progress.seconds,
            skipped,
        )

    def _progress_bar(self) -> "tqdm[NoReturn]":
        return tqdm(
            desc=self._stage.name,
            total=1,
            initial=self._spent,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
            smoothing=0,
            disable=not self._ranks.leads,
            mininterval=0.2 if sys.stderr.isatty() else _LOG_FILE_SECONDS,
        )

    def _batches(self) -> Generator[Batch, None, None]:
        preprocessing = self._recogniser.preprocessing
        network = self._recogniser.network
        kind: Callable[..., BatchMaker] = BatchMaker
        if isinstance(network, PageNetwork):
            kind = partial(PageBatchMaker, growth=self._growth(network.pages_a_line))
        maker = kind(
            self._recogniser.alphabet,
            preprocessing,
            network.stride,
            pixels=self._regimen.batch_lines * _ORDINARY_ASPECT * preprocessing.height**2,
            augmentation=self._regimen.augmentation,
            seed=self._regimen.seed,
        )
        start = Position(self._progress.window, self._progress.batch)
        plans = share_out(
            maker.plans(self._stage.train, start, self._stage.extra), self._ranks.rank, self._ranks.count
        )
        return maker.batches(plans, self._hardware.workers, self._hardware.device.type == "cuda")

    def _growth(self, pages_a_line: int) -> float:
        """Lines by which pages grow in a window. On a small set they grow faster, so as to end up whole."""
        stage = self._stage
        if not (stage.curriculum and pages_a_line):
            return 0
        return window_size(stage.train) / min(
            pages_a_line, stage.passes * len(stage.train) / _GROWTH_IN_A_RUN
        )

    def _step(self, batch: Batch) -> None:
        progress, network = self._progress, self._recogniser.network
        # Dropout then depends on the step alone, and no generator state has to be saved.
        torch.manual_seed(hash((self._regimen.seed, progress.steps, self._ranks.rank)))
        network.train()
        with self._hardware.autocast():
            loss = self._loss(batch.to(self._hardware.device))
        loss.backward()
        self._optimiser.step(loss, self._rate)
        self._losses.append(loss.detach())
        progress.steps += 1
        progress.lines += batch.step_lines
        progress.window, progress.batch = batch.following

    def _report(self) -> str:
        """Record the steps since the last report, and return them in words."""
        state, progress = self._optimiser.state, self._progress
        if state["skipped_in_a_row"] >= _MOST_SKIPS_IN_A_ROW:
            raise UserError(
                f"The loss has not been finite for {int(state['skipped_in_a_row'])} steps; the last good "
                f"state is kept in {self._folder.path}. Train again with a lower --learning-rate."
            )
        finite = [loss for loss in torch.stack(self._losses).tolist() if math.isfinite(loss)]
        self._losses.clear()
        loss = statistics.fmean(finite or [math.nan])
        self._record(loss=loss if finite else None, learning_rate=self._rate, skipped=int(state["skipped"]))
        speed = progress.lines / progress.seconds
        return f"loss {loss:.3f}, {speed:.{int(speed < 10)}f} {self._recogniser.architecture.unit}/s"

    def _validate(self) -> None:
        progress = self._progress
        progress.validations = int(self._spent * self._regimen.validations)
        if not self._ranks.leads:
            return
        decoders = self._recogniser.decoders
        decoder = "greedy" if "greedy" in decoders else decoders[0]  # the quickest
        score = score_on(self._recogniser, self._stage.val, decoder)
        self._record(cer=score.cer, wer=score.wer, decoder=decoder, **score.layout)
        self._folder.draw_curves()
        log.info(f"{self._spent:4.0%}, step {progress.steps:,}: {score} ({decoder} decoder)")
        if progress.best_cer is None or score.cer <= progress.best_cer:
            progress.best_cer = score.cer
            self._folder.save_best(self._recogniser)

    def _record(self, **values: object) -> None:
        progress = self._progress
        if self._ranks.leads:
            place = {"step": progress.steps, "lines": progress.lines, "seconds": round(progress.seconds, 2)}
            self._folder.record(place | {"waiting": round(progress.waiting, 2)} | values)

    def _save(self) -> None:
        # Weights that give no finite loss must not replace a checkpoint whose weights did.
        if self._ranks.leads and not self._optimiser.state["skipped_in_a_row"]:
            self._folder.save_last(Checkpoint(self._recogniser, self._progress, self._optimiser.state))
        self._saved_at = self._progress.seconds


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn a first Ctrl-C into a flag, so that the step ends and is saved. A second one acts at once."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
