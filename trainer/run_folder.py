"""A run's folder: its best model, its latest checkpoint and its metrics."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from synthgen import UserError
from trainer.curves import Board, draw_curves
from trainer.inference.loading import BEST, LAST
from trainer.inference.model_file import ModelFile
from trainer.inference.recogniser import Recogniser
from trainer.schedule import Progress

_METRICS = "metrics.jsonl"
_CURVES, _BOARD = "curves.png", "tensorboard"
_RUN_FILES = BEST, LAST, _METRICS, _CURVES, _BOARD
_LOCK_WAIT_SECONDS = 10  # the workers of a killed run hold its lock for up to five seconds


def is_unfinished(folder: Path) -> bool:
    return (folder / LAST).is_file() and bool(ModelFile.read(folder / LAST).optimiser)


@dataclass(frozen=True)
class Checkpoint:
    recogniser: Recogniser
    progress: Progress
    optimiser: Mapping[str, Tensor]


class RunFolder:
    def __init__(self, path: Path, identity: Mapping[str, Any]) -> None:
        """`identity` is what must be unchanged for a run to continue, under names fit for a message."""
        self.path, self.best = path, path / BEST
        self._last, self._metrics = path / LAST, path / _METRICS
        self._identity = json.loads(json.dumps(identity))

    @contextmanager
    def claim(self, overwrite: bool) -> Iterator[Checkpoint | None]:
        """Keep other processes out, and yield the checkpoint to continue from, if there is one."""
        foreign = any(path.name not in _RUN_FILES for path in self.path.glob("[!.]*"))
        if self.path.is_file() or (foreign and not self._last.exists()):
            raise UserError(f"{self.path} holds something other than a run. Choose another --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise UserError(f"Another process is training in {self.path}. Choose another --out.") from None
        with lock:
            for name in _RUN_FILES:
                for half_written in self.path.glob(f".{name}.*"):
                    half_written.unlink()
            # Even with `overwrite` the same unfinished run continues: repeating a command loses nothing.
            try:
                checkpoint = self._read_checkpoint()
            except UserError:
                if not overwrite:
                    raise
                checkpoint = None
                self.best.unlink(missing_ok=True)
                self._last.unlink(missing_ok=True)
            # Records made after the checkpoint are about to be made again.
            self._metrics.touch()
            kept = checkpoint.progress.metrics_bytes if checkpoint else 0
            os.truncate(self._metrics, min(kept, self._metrics.stat().st_size))
            with closing(Board(self.path / _BOARD, self._records())) as self._board:
                yield checkpoint

    def _read_checkpoint(self) -> Checkpoint | None:
        if not self._last.exists() and not self.best.exists():
            return None
        remedy = "Choose another --out, or replace it with --overwrite."
        file = ModelFile.read(self._last) if self._last.exists() else None
        if file is None or not file.optimiser:
            raise UserError(f"{self.path} holds a finished run. {remedy}")
        if changed := [
            name for name, value in self._identity.items() if file.run["identity"].get(name) != value
        ]:
            raise UserError(
                f"{self.path} holds an unfinished run that differs in {', '.join(changed)}. {remedy}"
            )
        return Checkpoint(file.recogniser, Progress(**file.run["progress"]), file.optimiser)

    def record(self, values: Mapping[str, Any]) -> None:
        with self._metrics.open("a", encoding="utf-8") as file:
            print(json.dumps(values), file=file)
        self._board.add(values)

    def draw_curves(self) -> None:
        draw_curves(self._records(), self.path / _CURVES)

    def _records(self) -> list[dict[str, Any]]:
        return [json.loads(row) for row in self._metrics.read_text(encoding="utf-8").splitlines()]

    def save_best(self, recogniser: Recogniser) -> None:
        ModelFile(recogniser).write(self.best)

    def save_last(self, checkpoint: Checkpoint) -> None:
        """A checkpoint without optimiser state marks the run as finished."""
        checkpoint.progress.metrics_bytes = self._metrics.stat().st_size
        run = {"identity": self._identity, "progress": asdict(checkpoint.progress)}
        ModelFile(checkpoint.recogniser, run, checkpoint.optimiser).write(self._last)
