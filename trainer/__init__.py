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
    from trainer.evaluation.evaluate import Evaluation, evaluate, evaluate_detector
    from trainer.evaluation.found_lines import LinesFound
    from trainer.evaluation.report import write_report
    from trainer.inference.export import export, learn_language
    from trainer.inference.folders import fill_in
    from trainer.inference.loading import is_detector, load, load_detector
    from trainer.inference.predict import predict
    from trainer.inference.predictions import Reading, draw_readings
    from trainer.inference.recogniser import Recogniser
    from trainer.inference.resumable import predict_into
    from trainer.labelling.align import Aligned, align
    from trainer.labelling.review import Review, review
    from trainer.segmentation.detector import Detector
    from trainer.training.adaptation import Adapted, adapt
    from trainer.training.loop import Outcome
    from trainer.training.stages import finetune, pretrain

# Loaded on first use, so that --help and a mistyped option do not wait for torch.
_HOMES = {
    "Adapted": "training.adaptation",
    "Aligned": "labelling.align",
    "Detector": "segmentation.detector",
    "Evaluation": "evaluation.evaluate",
    "Findings": "evaluation.check",
    "LinesFound": "evaluation.found_lines",
    "Outcome": "training.loop",
    "PageTranscript": "core.transcript",
    "Preprocessing": "core.preprocessing",
    "Reading": "inference.predictions",
    "Recogniser": "inference.recogniser",
    "Review": "labelling.review",
    "Transcript": "core.transcript",
    "Word": "core.transcript",
    "adapt": "training.adaptation",
    "align": "labelling.align",
    "check": "evaluation.check",
    "draw_readings": "inference.predictions",
    "evaluate": "evaluation.evaluate",
    "evaluate_detector": "evaluation.evaluate",
    "export": "inference.export",
    "fill_in": "inference.folders",
    "finetune": "training.stages",
    "is_detector": "inference.loading",
    "learn_language": "inference.export",
    "load": "inference.loading",
    "load_detector": "inference.loading",
    "predict": "inference.predict",
    "predict_into": "inference.resumable",
    "pretrain": "training.stages",
    "review": "labelling.review",
    "write_report": "evaluation.report",
}
__all__ = [
    "ARCHITECTURES",
    "Adapted",
    "Aligned",
    "Architecture",
    "Detector",
    "Evaluation",
    "Findings",
    "LinesFound",
    "Outcome",
    "PageTranscript",
    "Preprocessing",
    "Reading",
    "RealData",
    "Recogniser",
    "Review",
    "Training",
    "Transcript",
    "Word",
    "adapt",
    "align",
    "check",
    "draw_readings",
    "evaluate",
    "evaluate_detector",
    "export",
    "fill_in",
    "finetune",
    "is_detector",
    "learn_language",
    "load",
    "load_detector",
    "predict",
    "predict_into",
    "pretrain",
    "review",
    "write_report",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trainer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"trainer.{_HOMES[name]}"), name)
