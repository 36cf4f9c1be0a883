"""A run's folder: its best model, its latest checkpoint and its metrics."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from synthgen import UserError
from trainer.inference.loading import BEST, LAST
from trainer.inference.model_file import read_run
from trainer.training.curves import Board, draw_curves
from trainer.training.schedule import Budget, Progress

IdentityBeside = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Given a stored run's identity, that of the run which the user asks for."""
_METRICS, _CURVES, _BOARD = "metrics.jsonl", "curves.png", "tensorboard"
_RUN_FILES = BEST, LAST, _METRICS, _CURVES, _BOARD
_LOCK_WAIT_SECONDS = 10  # the workers of a killed run hold its lock for up to five seconds


@dataclass(frozen=True)
class Checkpoint:
    """What an unfinished run's checkpoint holds beside its model."""

    identity: Mapping[str, Any]
    progress: Progress
    optimiser: Mapping[str, Tensor]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.best, self.last = path, path / BEST, path / LAST
        self._metrics = path / _METRICS

    @contextmanager
    def claim(self, identity: IdentityBeside, overwrite: bool) -> Iterator[Checkpoint | None]:
        """Keep other processes out, and yield the checkpoint to continue from, if there is one."""
        foreign = any(path.name not in _RUN_FILES for path in self.path.glob("[!.]*"))
        if self.path.is_file() or (foreign and not self.last.exists()):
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
                checkpoint = self._read_checkpoint(identity)
            except UserError:
                if not overwrite:
                    raise
                checkpoint = None
                for name in (BEST, LAST, _CURVES):
                    (self.path / name).unlink(missing_ok=True)
            # Records made after the checkpoint are about to be made again.
            self._metrics.touch()
            kept = checkpoint.progress.metrics_bytes if checkpoint else 0
            os.truncate(self._metrics, min(kept, self._metrics.stat().st_size))
            with closing(Board(self.path / _BOARD, self._records())) as self._board:
                yield checkpoint

    def _read_checkpoint(self, identity: IdentityBeside) -> Checkpoint | None:
        if not self.last.exists() and not self.best.exists():
            return None
        remedy = "Choose another --out, or replace it with --overwrite."
        run, optimiser = read_run(self.last) if self.last.exists() else ({}, {})
        if not optimiser:
            raise UserError(f"{self.path} holds a finished run. {remedy}")
        stored, wanted = run["identity"], json.loads(json.dumps(identity(run["identity"])))
        if changed := [name for name, value in wanted.items() if not _agrees(stored.get(name), value)]:
            differences = ", ".join(name + _former(name, stored.get(name)) for name in changed)
            raise UserError(
                f"{self.path} holds an unfinished run that differs in {differences}. {remedy} "
                f"To keep what it has learned, give another --out and --from {self.last}."
            )
        return Checkpoint(stored, Progress(**run["progress"]), optimiser)

    def record(self, values: Mapping[str, Any]) -> None:
        with self._metrics.open("a", encoding="utf-8") as file:
            print(json.dumps(values), file=file)
        self._board.add(values)

    def draw_curves(self) -> None:
        draw_curves(self._records(), self.path / _CURVES)

    def _records(self) -> list[dict[str, Any]]:
        return [json.loads(row) for row in self._metrics.read_text(encoding="utf-8").splitlines()]

    def describe(self, identity: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
        """The `run` of a checkpoint that is written now."""
        progress.metrics_bytes = self._metrics.stat().st_size
        return {"identity": identity, "progress": asdict(progress)}


def _former(name: str, value: Any) -> str:
    """What the user must give again to continue. Hashes of data and weights would tell them nothing."""
    match name, value:
        case "length", {"amount": amount, "unit": unit}:
            return f" (it has {Budget(amount, unit).describe('samples')})"
        case ("model", {"name": shown}) | ("augmentation", shown) | (_, int(shown) | float(shown)):
            return f" (it has {shown})"
    return ""


def _agrees(stored: Any, wanted: Any) -> bool:
    """A stored table may say more than is asked of it."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return all(stored.get(name) == value for name, value in wanted.items())
    return bool(stored == wanted)
