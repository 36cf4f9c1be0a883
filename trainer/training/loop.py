"""The one training loop, for every model, both stages and every device."""

import math
import re
import signal
import statistics
import sys
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor
from tqdm import tqdm

from synthgen import UserError
from trainer.core.cores import keep_memory_and_kernels
from trainer.core.devices import place
from trainer.core.notices import log, seconds_between_updates
from trainer.core.settings import Training
from trainer.data.windows import Position, Step
from trainer.training.config import RunConfig
from trainer.training.hardware import Hardware
from trainer.training.run_folder import RunFolder
from trainer.training.schedule import Progress, rate_factor
from trainer.training.task import Task
from trainer.training.updater import Updater

_REPORT_STEPS = 20  # the host waits for the device only this often
_MOST_SKIPS_IN_A_ROW = 20
_CHECKPOINT_SECONDS = 60
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC(ATION)?_FAILED")
_MOST_PIECES_A_LINE = 8  # the narrowest lines come in that many times the number of ordinary ones


@dataclass(frozen=True)
class Outcome[Score]:
    model: Path
    score: Score
    """Of `model` on the validation lines, as `evaluate` gives it."""
    steps: int
    lines: int
    """Or as many of another `unit`."""
    seconds: float
    skipped_steps: int
    unit: str = "lines"


def train[Score](task: Task[Score], out: Path, settings: Training) -> Outcome[Score]:
    """Train to the end of the budget, continuing the same run if `out` holds its beginning."""
    keep_memory_and_kernels()
    hardware, folder = Hardware.choose(settings), RunFolder(out)
    config, ranks = task.configure(settings, hardware), hardware.ranks

    def identity(stored: Mapping[str, Any]) -> dict[str, Any]:
        return {**task.identity, **config.continuing(stored, settings).identity()}

    # Only the first rank touches the folder, so machines need not share one.
    with (
        ranks.connected(hardware.device),
        hardware.tuned(),
        folder.claim(identity, settings.overwrite) if ranks.leads else nullcontext() as checkpoint,
    ):
        log.info(task.describe(config, hardware))
        progress, optimiser = (checkpoint.progress, checkpoint.optimiser) if checkpoint else (Progress(), {})
        if checkpoint:
            log.info(f"Continuing {out} from step {progress.steps:,}.")
            config = config.continuing(checkpoint.identity, settings)
            task.restore(folder.last)
        elif ranks.leads:
            task.begin()
        if config.divisible:
            progress.pieces = max(progress.pieces, hardware.pieces(config.batch_lines))
        start = config, progress, optimiser, task.network.state_dict()
        config, progress, optimiser, weights = ranks.from_leader(start)
        task.network.load_state_dict(weights)
        return _Run(task, config, hardware, folder, progress, optimiser).finish()


class _Run[Score]:
    def __init__(
        self,
        task: Task[Score],
        config: RunConfig,
        hardware: Hardware,
        folder: RunFolder,
        progress: Progress,
        optimiser: Mapping[str, Tensor],
    ) -> None:
        self._task, self._config, self._hardware, self._folder = task, config, hardware, folder
        self._progress, self._ranks = progress, hardware.ranks
        place(task.network, hardware.device)
        self._updater = Updater(task.network, task.loss, config, hardware, progress.pieces)
        self._optimiser = self._updater.optimiser
        if optimiser:
            self._optimiser.load_state_dict(optimiser)
        positions = [[progress.window, progress.batch], *progress.other_positions]
        positions += [[progress.window + rank, 0] for rank in range(len(positions), self._ranks.count)]
        self._position = Position(*positions[self._ranks.rank])
        self._frugal = False
        self._losses: list[Tensor] = []
        self._began = time.monotonic() - progress.seconds
        self._saved_at = progress.seconds

    @property
    def _spent(self) -> float:
        return self._config.length.spent(self._progress)

    @property
    def _rate(self) -> float:
        return self._config.learning_rate * rate_factor(self._spent)

    def finish(self) -> Outcome[Score]:
        progress = self._progress
        self._save()  # finds a full disk now, and not after the first minutes of work
        with (
            self._progress_bar() as bar,
            closing(self._updates()) as updates,
            _deferred_interrupt() as interrupted,
        ):
            while self._spent < 1:
                stop = self._agree(next(updates), interrupted.is_set())
                bar.update(self._spent - bar.n)
                validation_due = int(self._spent * self._config.validations) > progress.validations
                report_due = validation_due or progress.steps % _REPORT_STEPS == 0
                if report_due:
                    bar.set_postfix_str(self._report(), refresh=False)
                if validation_due:
                    with bar.external_write_mode(file=sys.stderr):
                        self._validate()
                if (
                    stop
                    or validation_due
                    or (report_due and progress.seconds > self._saved_at + _CHECKPOINT_SECONDS)
                ):
                    self._save()
                if stop:
                    raise KeyboardInterrupt
        score = None
        if self._ranks.leads:
            score = self._task.finish(self._folder.best, self._hardware.device)
            self._write_checkpoint({})  # without optimiser state, it marks the run as finished
        skipped = int(self._optimiser.state["skipped"])
        score = self._ranks.from_leader(score)
        return Outcome(
            self._folder.best,
            score,
            progress.steps,
            progress.lines,
            progress.seconds,
            skipped,
            self._task.unit,
        )

    def _progress_bar(self) -> "tqdm[NoReturn]":
        return tqdm(
            desc=self._task.name,
            total=1,
            initial=self._spent,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
            smoothing=0,
            disable=not self._ranks.leads,
            mininterval=seconds_between_updates(),
        )

    def _updates(self) -> Generator[int, None, None]:
        """Update the weights for ever, and yield the number of samples in each batch."""
        progress = self._progress
        while True:
            arguments = self._config, self._hardware, self._position, progress.pieces, self._frugal
            with closing(self._task.steps(*arguments)) as steps:
                while (samples := self._update(steps)) is not None:
                    yield samples
            self._updater.save_memory()
            self._frugal, progress.pieces = True, 2 * progress.pieces
            log.warning(
                f"{self._hardware.device} ran out of memory. Each batch now goes in {progress.pieces} pieces."
            )

    def _update(self, steps: Iterator[Step]) -> int | None:
        """None if the device ran out of memory, which leaves the weights as they were."""
        progress, asked = self._progress, time.monotonic()
        try:
            step = next(steps)
            progress.waiting += time.monotonic() - asked
            loss = self._updater.gradients(step.pieces, progress.steps)
        except RuntimeError as error:
            # MPS, cuDNN and cuBLAS do not raise torch's own OutOfMemoryError.
            if not (self._hardware.accelerated and _OUT_OF_MEMORY.search(str(error))):
                raise
            if progress.pieces > _MOST_PIECES_A_LINE * self._config.batch_lines:
                raise UserError(
                    f"{self._hardware.device} has too little free memory for even one sample. "
                    "Stop other programs that use it, or choose a smaller --model or --device cpu."
                ) from error
            return None
        self._optimiser.step(loss, self._rate)
        self._losses.append(loss)
        self._position = step.following
        return step.samples

    def _agree(self, samples: int, interrupted: bool) -> bool:
        """Count the step that all ranks have taken, and return whether any was interrupted."""
        progress = self._progress
        rows = self._ranks.gather(time.monotonic() - self._began, interrupted, samples, *self._position)
        seconds, stops, counts, windows, batches = zip(*rows, strict=True)
        progress.steps += 1
        progress.lines += int(sum(counts))
        progress.seconds = max(seconds)
        positions = [[int(window), int(batch)] for window, batch in zip(windows, batches, strict=True)]
        (progress.window, progress.batch), *progress.other_positions = positions
        return any(stops)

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
        return f"loss {loss:.3f}, {speed:.{int(speed < 10)}f} {self._task.unit}/s"

    def _validate(self) -> None:
        progress = self._progress
        progress.validations = int(self._spent * self._config.validations)
        if not self._ranks.leads:
            return
        error, metrics, summary = self._task.validate()
        self._record(**metrics)
        self._folder.draw_curves()
        log.info(f"{self._spent:4.0%}, step {progress.steps:,}: {summary}")
        if progress.best_cer is None or error <= progress.best_cer:
            progress.best_cer = error
            self._task.save(self._folder.best, {}, {})

    def _record(self, **values: object) -> None:
        progress = self._progress
        if self._ranks.leads:
            where = {"step": progress.steps, "lines": progress.lines, "seconds": round(progress.seconds, 2)}
            self._folder.record(where | {"waiting": round(progress.waiting, 2)} | values)

    def _save(self) -> None:
        # Weights that give no finite loss must not replace a checkpoint whose weights did.
        if self._ranks.leads and not self._optimiser.state["skipped_in_a_row"]:
            self._write_checkpoint(self._optimiser.state_dict())
        self._saved_at = self._progress.seconds

    def _write_checkpoint(self, optimiser: Mapping[str, Tensor]) -> None:
        # The task's identity has a hash of the labels, which a finished run has no use for.
        identity = {**(self._task.identity if optimiser else {}), **self._config.identity()}
        run = self._folder.describe(identity, self._progress)
        self._task.save(self._folder.last, run, optimiser)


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
