"""From a model's name, as a user gives it, to a recogniser."""

from pathlib import Path

from synthgen import UserError
from trainer.core.devices import choose_device
from trainer.inference.model_file import ModelFile, read_language
from trainer.inference.recogniser import Recogniser

PRETRAINED = "pretrained"
BEST, LAST = "best.safetensors", "last.safetensors"
"""The model files in a run's folder."""


def find_model(model: str | Path) -> Path:
    """The model file that a run folder, or a file's own path, stands for."""
    if model == PRETRAINED and not Path(model).exists():
        return Path(__file__).parents[1] / "weights" / "pretrained.safetensors"
    if Path(model).suffix.lower() == ".onnx":
        raise UserError(f"{model} is for other runtimes. Name the run folder that it was exported from.")
    for path in (Path(model), Path(model, BEST), Path(model, LAST)):
        if path.is_file():
            return path
    raise UserError(f"There is no model at {model}. Name a run folder or a .safetensors file from one.")


def load(model: str | Path, device: str = "auto", lm: str | Path | None = None) -> Recogniser:
    """Load a model file, the best model of a run folder, or "pretrained". `lm` adds a language model."""
    recogniser = ModelFile.read(find_model(model)).recogniser.to(choose_device(device))
    if lm and recogniser.architecture.writes_tags:
        raise UserError(
            f"{recogniser.architecture.name} does not decode with a language model. Leave out --lm."
        )
    return recogniser.knowing(read_language(Path(lm))) if lm else recogniser
