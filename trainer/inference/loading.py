"""From a model's name, as a user gives it, to a recogniser."""

import functools
import hashlib
import re
from dataclasses import replace
from pathlib import Path

import torch

from synthgen import UserError
from trainer.core.devices import choose_device
from trainer.core.settings import ANY_LANGUAGE, LANGUAGES, NO_LANGUAGE
from trainer.decoding.rescoring import Rescorer
from trainer.inference.model_file import ModelFile, holds_detector, read_detector, read_language, read_run
from trainer.inference.recogniser import Recogniser
from trainer.segmentation.detector import Detector

GENERAL, PRETRAINED, DETECTOR = "general", "pretrained", "detector"
_WEIGHTS = Path(__file__).parents[1] / "weights"
BEST, LAST = "best.safetensors", "last.safetensors"
"""The model files in a run's folder."""


def is_included(model: str | Path) -> bool:
    """A folder of the same name takes its place only if it is a run."""
    return model in (GENERAL, PRETRAINED, DETECTOR) and not any(map(Path.is_file, _files_of(model)))


def _files_of(model: str | Path) -> list[Path]:
    return [Path(model), Path(model, BEST), Path(model, LAST)]


def find_model(model: str | Path) -> Path:
    """The model file that a run folder, or a file's own path, stands for."""
    if is_included(model):
        return _WEIGHTS / f"{model}.safetensors"
    if Path(model).suffix.lower() == ".onnx":
        raise UserError(f"{model} is for other runtimes. Name the run folder that it was exported from.")
    for path in _files_of(model):
        if path.is_file():
            return path
    raise UserError(
        f"There is no model at {model}. Name a run folder, a .safetensors file, {GENERAL} or {PRETRAINED}."
    )


def is_unfinished(folder: Path) -> bool:
    return (folder / LAST).is_file() and bool(read_run(folder / LAST)[1])


def model_hash(model: str | Path) -> str:
    return hashlib.sha256(find_model(model).read_bytes()).hexdigest()


def load(
    model: str | Path | Recogniser,
    device: str = "auto",
    lm: str | Path | None = None,
    *,
    lang: str = ANY_LANGUAGE,
    rescore: str | Path | None = None,
    detector: str | Path | None = None,
    offline: bool = False,
) -> Recogniser:
    """Load a model file, the best model of a run folder, "general" or "pretrained".

    `lang` names an included language model. By default a line model chooses one for each document, unless `lm` adds
    a language model of your own. `rescore` names a causal Hugging Face model that chooses among the best readings.
    `detector` replaces the included line detector. A model that is loaded already stays on its device, and a copy of
    it gets these settings.
    """
    lang = _language_code(lang)
    if isinstance(model, Recogniser):
        recogniser, device = model, str(model.network.head.weight.device)
    else:
        recogniser = ModelFile.read(find_model(model)).recogniser.to(choose_device(device))
    if (lm or lang in LANGUAGES) and "lm" not in recogniser.network.decoders:
        raise UserError(
            f"{recogniser.architecture.name} does not decode with a language model. Leave out --lm and --lang."
        )
    if lang != ANY_LANGUAGE:
        recogniser = replace(recogniser, lang=lang)
    elif lm and recogniser.lang == ANY_LANGUAGE:
        recogniser = replace(recogniser, lang=NO_LANGUAGE)
    if detector and recogniser.architecture.reads_pages:
        raise UserError(f"{recogniser.architecture.name} finds its own lines. Leave out --detector.")
    if detector:
        recogniser = replace(recogniser, detector=load_detector(detector, device))
    if rescore:
        rescorer = Rescorer(rescore, recogniser.network.head.weight.device, offline)
        recogniser = replace(recogniser, rescorer=rescorer)
    return recogniser.knowing(read_language(Path(lm))) if lm else recogniser


def _language_code(lang: str) -> str:
    """Without a region, as in pt-BR."""
    choices = ANY_LANGUAGE, NO_LANGUAGE, *LANGUAGES
    if (code := re.split("[-_]", lang.lower())[0]) not in choices:
        raise UserError(
            f"{lang!r} is not the code of an included language model. Choose from {', '.join(choices)}, or give --lm."
        )
    return code


def is_detector(model: str | Path) -> bool:
    return holds_detector(find_model(model))


def load_detector(model: str | Path = DETECTOR, device: str = "auto") -> Detector:
    """Load a line detector: the included one, or a file or run folder of your own."""
    return read_detector(find_model(model)).to(choose_device(device))


@functools.cache
def included_detector(device: torch.device) -> Detector:
    return read_detector(_WEIGHTS / f"{DETECTOR}.safetensors").to(device)
