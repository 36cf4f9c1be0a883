"""Handwriting recognisers: pretrain on synthetic lines, fine-tune on real ones, score and read.

>>> trainer.pretrain("shards", settings=trainer.Training(minutes=30))
>>> trainer.finetune("iam")
>>> [reading.text for reading in trainer.predict("runs/finetune", "line.png")]
"""

import importlib
from typing import TYPE_CHECKING

from trainer.core.settings import RealData, Training
from trainer.models.registry import ARCHITECTURES, Architecture

if TYPE_CHECKING:
    from synthgen.documents import Word
    from trainer.core.preprocessing import Preprocessing
    from trainer.core.transcript import PageTranscript, Transcript
    from trainer.evaluation.check import Findings, check
    from trainer.evaluation.evaluate import Evaluation, evaluate
    from trainer.evaluation.report import write_report
    from trainer.inference.export import export, learn_language
    from trainer.inference.loading import load
    from trainer.inference.predict import predict
    from trainer.inference.predictions import Reading, draw_readings, fill_in
    from trainer.inference.recogniser import Recogniser
    from trainer.inference.resumable import predict_into
    from trainer.training.loop import Outcome
    from trainer.training.stages import finetune, pretrain

# Loaded on first use, so that --help and a mistyped option do not wait for torch.
_HOMES = {
    "Evaluation": "evaluation.evaluate",
    "Findings": "evaluation.check",
    "Outcome": "training.loop",
    "PageTranscript": "core.transcript",
    "Preprocessing": "core.preprocessing",
    "Reading": "inference.predictions",
    "Recogniser": "inference.recogniser",
    "Transcript": "core.transcript",
    "Word": "core.transcript",
    "check": "evaluation.check",
    "draw_readings": "inference.predictions",
    "evaluate": "evaluation.evaluate",
    "export": "inference.export",
    "fill_in": "inference.predictions",
    "finetune": "training.stages",
    "learn_language": "inference.export",
    "load": "inference.loading",
    "predict": "inference.predict",
    "predict_into": "inference.resumable",
    "pretrain": "training.stages",
    "write_report": "evaluation.report",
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
    "predict_into",
    "pretrain",
    "write_report",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trainer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"trainer.{_HOMES[name]}"), name)
