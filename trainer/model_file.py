"""The model file: safetensors, described by JSON in its metadata. Loading one runs no code from it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from synthgen import UserError, atomic_path
from trainer.alphabet import NORMAL_FORM, Alphabet
from trainer.data.images import Preprocessing
from trainer.models.registry import Architecture
from trainer.recogniser import Recogniser

FORMAT_VERSION = 1
_METADATA_KEY = "trainer"
_OPTIMISER = "optimiser."


@dataclass(frozen=True)
class ModelFile:
    """A recogniser. With the state of a run beside it, the same file is a checkpoint."""

    recogniser: Recogniser
    run: Mapping[str, Any] = field(default_factory=dict)
    optimiser: Mapping[str, Tensor] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "architecture": asdict(self.recogniser.architecture),
            "alphabet": self.recogniser.alphabet.characters,
            "normal_form": NORMAL_FORM,
            "preprocessing": asdict(self.recogniser.preprocessing),
            "run": self.run,
        }
        tensors = self.recogniser.network.state_dict()
        tensors |= {_OPTIMISER + name: tensor for name, tensor in self.optimiser.items()}
        packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        with atomic_path(path) as temporary:
            # Written by Python, so that a full disk is an OSError like any other.
            temporary.write_bytes(safetensors.torch.save(packed, {_METADATA_KEY: json.dumps(description)}))

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            with safetensors.safe_open(path, "pt") as file:
                description = json.loads(file.metadata()[_METADATA_KEY])
                tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
            if description["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer trainer. Upgrade to read it.")
            optimiser = {
                name.removeprefix(_OPTIMISER): tensors.pop(name)
                for name in list(tensors)
                if name.startswith(_OPTIMISER)
            }
            architecture = Architecture(**description["architecture"])
            alphabet = Alphabet(description["alphabet"])
            network = architecture.build(alphabet.class_count)
            network.load_state_dict(tensors)
            preprocessing = Preprocessing(**description["preprocessing"])
            return cls(
                Recogniser(architecture, alphabet, preprocessing, network), description["run"], optimiser
            )
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise UserError(
                f"{path} is damaged, or not a model from trainer. Restore or retrain it."
            ) from error
