"""Handwriting recognisers: pretrain on synthetic lines, fine-tune on real ones, score and read.

>>> trainer.pretrain("shards", settings=trainer.Training(minutes=30))
>>> trainer.finetune("iam")
>>> [reading.text for reading in trainer.predict("runs/finetune", ["line.png"])]
"""

import importlib
from typing import TYPE_CHECKING

from trainer.models.registry import ARCHITECTURES, Architecture
from trainer.settings import RealData, Training

if TYPE_CHECKING:
    from trainer.loop import Outcome
    from trainer.reading import Evaluation, Reading, draw_readings, evaluate, predict
    from trainer.recogniser import Recogniser
    from trainer.run_folder import load
    from trainer.stages import finetune, pretrain

# Loaded on first use, so that --help and a mistyped option do not wait for torch.
_HOMES = {
    "Evaluation": "reading",
    "Outcome": "loop",
    "Reading": "reading",
    "Recogniser": "recogniser",
    "draw_readings": "reading",
    "evaluate": "reading",
    "finetune": "stages",
    "load": "run_folder",
    "predict": "reading",
    "pretrain": "stages",
}
__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "Evaluation",
    "Outcome",
    "Reading",
    "RealData",
    "Recogniser",
    "Training",
    "draw_readings",
    "evaluate",
    "finetune",
    "load",
    "predict",
    "pretrain",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trainer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"trainer.{_HOMES[name]}"), name)
