"""Handwriting recognisers: pretrain on synthetic lines, fine-tune on real ones, score and read.

>>> trainer.pretrain("shards", settings=trainer.Training(minutes=30))
>>> trainer.finetune("iam")
>>> [reading.text for reading in trainer.predict("runs/finetune", "line.png")]
"""

import importlib
from typing import TYPE_CHECKING

from trainer.models.registry import ARCHITECTURES, Architecture
from trainer.settings import RealData, Training
from trainer.transcript import PageTranscript, Transcript, Word

if TYPE_CHECKING:
    from trainer.checking import Findings, check
    from trainer.data.images import Preprocessing
    from trainer.evaluation import Evaluation, evaluate
    from trainer.exporting import export, learn_language
    from trainer.training.loop import Outcome
    from trainer.reading import predict
    from trainer.readings import Reading, draw_readings, fill_in
    from trainer.recogniser import Recogniser
    from trainer.report import write_report
    from trainer.run_folder import load
    from trainer.training.stages import finetune, pretrain

# Loaded on first use, so that --help and a mistyped option do not wait for torch.
_HOMES = {
    "Evaluation": "evaluation",
    "Findings": "checking",
    "Outcome": "training.loop",
    "Preprocessing": "data.images",
    "Reading": "readings",
    "Recogniser": "recogniser",
    "check": "checking",
    "draw_readings": "readings",
    "evaluate": "evaluation",
    "export": "exporting",
    "fill_in": "readings",
    "finetune": "training.stages",
    "learn_language": "exporting",
    "load": "run_folder",
    "predict": "reading",
    "pretrain": "training.stages",
    "write_report": "report",
}
__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "Evaluation",
    "Findings",
    "Outcome",
    "PageTranscript",
    "Preprocessing",
    "Reading",
    "RealData",
    "Recogniser",
    "Training",
    "Transcript",
    "Word",
    "check",
    "draw_readings",
    "evaluate",
    "export",
    "fill_in",
    "finetune",
    "learn_language",
    "load",
    "predict",
    "pretrain",
    "write_report",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trainer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"trainer.{_HOMES[name]}"), name)
