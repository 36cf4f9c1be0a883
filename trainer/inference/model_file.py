"""The model file: safetensors, described by JSON in its metadata. Loading one runs no code from it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from synthgen import UserError, atomic_path
from trainer.core.alphabet import NORMAL_FORM, Alphabet
from trainer.core.preprocessing import Preprocessing
from trainer.decoding.calibration import Calibration
from trainer.decoding.forgetting import without_rare_strings
from trainer.decoding.ngrams import COMMON, LanguageModel
from trainer.inference.recogniser import Recogniser
from trainer.models.network import Trainable
from trainer.models.registry import Architecture
from trainer.segmentation.detector import Detector

FORMAT_VERSION, PAGE_MODEL_VERSION, DETECTOR_VERSION = 1, 2, 3
_METADATA_KEY = "trainer"
_OPTIMISER, _LANGUAGE = "optimiser.", "language."


@dataclass(frozen=True)
class ModelFile:
    """A recogniser. With the state of a run beside it, the same file is a checkpoint."""

    recogniser: Recogniser
    run: Mapping[str, Any] = field(default_factory=dict)
    optimiser: Mapping[str, Tensor] = field(default_factory=dict)

    def write(self, path: Path, half: bool = False) -> None:
        """`half` stores the weights in 16 bits. People share these files, so no rare string goes into one."""
        languages = list(map(without_rare_strings, self.recogniser.languages))
        pages = self.recogniser.architecture.reads_pages
        description = {
            "format_version": PAGE_MODEL_VERSION if pages else FORMAT_VERSION,
            **({"regions": self.recogniser.alphabet.regions} if pages else {}),
            "architecture": asdict(self.recogniser.architecture),
            "alphabet": self.recogniser.alphabet.characters,
            "normal_form": NORMAL_FORM,
            "preprocessing": asdict(self.recogniser.preprocessing),
            "languages": [language.characters for language in languages],
            "langs": [language.lang for language in languages],
            "least_count": COMMON,
            "calibration": self.recogniser.calibration,
            "run": self.run,
        }
        tensors = _tensors(self.recogniser.network, self.optimiser, half)
        for number, language in enumerate(languages):
            tensors |= _language_tensors(language, f"{_LANGUAGE}{number}.")
        _write(path, tensors, description)

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        with _opened(path, "model") as (tensors, description):
            if (architecture := Architecture(**description["architecture"])).finds_lines:
                raise UserError(f"{path} finds lines, and does not read them. Give it as --detector.")
            optimiser, languages = _take(tensors, _OPTIMISER), _take_languages(tensors, description)
            alphabet = Alphabet(description["alphabet"], tuple(map(tuple, description.get("regions", ()))))
            network = architecture.build(alphabet.class_count)
            network.load_state_dict(tensors)
            preprocessing = Preprocessing(**description["preprocessing"])
            recogniser = Recogniser.of(architecture, alphabet, preprocessing, network, languages)
            calibration = Calibration(*map(float, description.get("calibration", ())))
            return cls(replace(recogniser, calibration=calibration), description["run"], optimiser)


def write_detector(
    detector: Detector,
    path: Path,
    run: Mapping[str, Any],
    optimiser: Mapping[str, Tensor],
    half: bool = False,
) -> None:
    description = {
        "format_version": DETECTOR_VERSION,
        "architecture": asdict(detector.architecture),
        "run": run,
    }
    _write(path, _tensors(detector.network, optimiser, half), description)


def read_detector(path: Path) -> Detector:
    with _opened(path, "line detector") as (tensors, description):
        if not (architecture := Architecture(**description["architecture"])).finds_lines:
            raise UserError(f"{path} reads text, and is no line detector. Leave out --detector, or name one.")
        _take(tensors, _OPTIMISER)
        network = architecture.build(0)
        network.load_state_dict(tensors)
        return Detector(architecture, network)


def holds_detector(path: Path) -> bool:
    with _opened(path, "model", weights=False) as (_, description):
        return Architecture(**description["architecture"]).finds_lines


def read_run(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A checkpoint's `run` and `optimiser`, whatever kind of model it holds."""
    with _opened(path, "model") as (tensors, description):
        return description["run"], _take(tensors, _OPTIMISER)


def write_language(language: LanguageModel, path: Path) -> None:
    description = {"format_version": FORMAT_VERSION, "languages": [language.characters]}
    _write(path, _language_tensors(language, f"{_LANGUAGE}0."), description)


def read_language(path: Path) -> LanguageModel:
    if not path.is_file():
        raise UserError(f"There is no language model at {path}. Make one with `trainer lm`.")
    with _opened(path, "language model") as (tensors, description):
        return _take_languages(tensors, description)[-1]


def _tensors(network: Trainable, optimiser: Mapping[str, Tensor], half: bool) -> dict[str, Tensor]:
    weights = {
        name: each.half() if half and each.ndim > 1 else each for name, each in network.state_dict().items()
    }
    return weights | {_OPTIMISER + name: tensor for name, tensor in optimiser.items()}


def _write(path: Path, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        # Written by Python, so that a full disk is an OSError like any other.
        temporary.write_bytes(safetensors.torch.save(packed, {_METADATA_KEY: json.dumps(description)}))


@contextmanager
def _opened(
    path: Path, kind: str, weights: bool = True
) -> Iterator[tuple[dict[str, Tensor], dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads(file.metadata()[_METADATA_KEY])
            # The originals would keep the file mapped, and Windows could then not replace it.
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys() if weights}
        if description["format_version"] > DETECTOR_VERSION:
            raise UserError(f"{path} was written by a newer trainer. Upgrade to read it.")
        yield tensors, description
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            f"{path} is damaged, or not a {kind} from trainer. Check the name, or restore it."
        ) from error


def _language_tensors(language: LanguageModel, prefix: str) -> dict[str, Tensor]:
    return {prefix + name: torch.tensor(array) for name, array in language.arrays().items()}


def _take(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}


def _take_languages(tensors: dict[str, Tensor], description: Mapping[str, Any]) -> tuple[LanguageModel, ...]:
    langs = description.get("langs", [None] * len(description["languages"]))
    return tuple(
        LanguageModel(
            characters,
            least_count=description.get("least_count", 1),
            lang=langs[number],
            **{name: each.numpy() for name, each in _take(tensors, f"{_LANGUAGE}{number}.").items()},
        )
        for number, characters in enumerate(description["languages"])
    )
