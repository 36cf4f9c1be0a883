"""Every model by name. Importing this does not import torch."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from synthgen import UserError

if TYPE_CHECKING:
    from trainer.models.network import Network

# Model files name a family, never a module, so that a file cannot choose what is imported.
_FAMILIES = {
    "light-transformer": "trainer.models.light_transformer:LightTransformer",
    "transformer-encoder": "trainer.models.light_transformer:Encoder",
    "crnn": "trainer.models.crnn:Crnn",
    "windows": "trainer.models.sliding_window:WindowNetwork",
    "g-cnn": "trainer.models.sliding_window:GatedNetwork",
    "easter": "trainer.models.easter:Easter",
    "swift": "trainer.models.swift:Swift",
}


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a network and train it well. A model file carries a copy."""

    name: str
    family: str
    sizes: Mapping[str, Any]
    """Keyword arguments of the family's network."""
    height: int
    learning_rate: float
    batch_lines: int
    """Lines of ordinary width that make a good batch on a CPU."""
    source: str = ""

    def build(self, classes: int) -> "Network":
        network: Network = pkgutil.resolve_name(_FAMILIES[self.family])(classes, self.height, **self.sizes)
        return network

    def parameter_count(self, classes: int = 80) -> int:
        """By default with IAM's alphabet, as papers count."""
        return sum(parameter.numel() for parameter in self.build(classes).parameters())


_BARRERE, _CHAUDHARY, _COQUENET = "Barrere et al. 2022", "Chaudhary and Bali 2020", "Coquenet et al. 2019"
_FIVE_CONVOLUTIONS = [[16, 5, 2, 2], [32, 3, 2, 2], [64, 3, 2, 2], [64, 3, 1, 1], [128, 3, 2, 1]]
_ENCODER = {"stem": _FIVE_CONVOLUTIONS, "size": 256, "heads": 4, "hidden": 1024, "layers": 4}
_LIGHT = _ENCODER | {"decoder_layers": 4, "ctc_weight": 0.5}
_LARGE = _LIGHT | {"size": 512, "heads": 8, "hidden": 2176}
_CRNN = {"stem": _FIVE_CONVOLUTIONS, "units": 128, "layers": 4}
_BLOCKS = [[128, 3], [128, 4], [128, 6]]
_EASTER = {"stem": 64, "blocks": _BLOCKS, "context": [256, 7], "hidden": 512, "character_weight": 0.7}
_DEEP_EASTER = _EASTER | {"blocks": [*_BLOCKS, [256, 7], [256, 9]], "context": [512, 11]}
_WINDOWS = {"channels": [32, 64, 128, 256], "size": 256}
_GATED = {"channels": [32, 64, 128, 256], "dense": [1024, 416]}
_SWIFT_STEM = [[32, 7, 4, 3], [64, 3, 2, 2], [64, 3, 1, 1], [96, 3, 2, 1], [96, 3, 1, 1]]
_SWIFT = {"stem": _SWIFT_STEM, "size": 192, "blocks": 7}

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("swift", "swift", _SWIFT, 48, 5e-3, 16, "our own"),
        Architecture("light-transformer", "light-transformer", _LIGHT, 64, 6e-3, 16, _BARRERE),
        Architecture(
            "light-transformer-ce", "light-transformer", _LIGHT | {"ctc_weight": 0}, 64, 3e-3, 16, _BARRERE
        ),
        Architecture("light-transformer-encoder", "transformer-encoder", _ENCODER, 64, 6e-3, 16, _BARRERE),
        Architecture("large-transformer", "light-transformer", _LARGE, 64, 3e-3, 16, _BARRERE),
        Architecture("crnn", "crnn", _CRNN, 64, 6e-3, 16, _BARRERE),
        Architecture("easter-3x3", "easter", _EASTER, 40, 7e-3, 16, _CHAUDHARY),
        Architecture("easter-5x3", "easter", _DEEP_EASTER, 40, 5e-3, 16, _CHAUDHARY),
        Architecture("cnn-blstm", "windows", _WINDOWS | {"layers": 2}, 32, 4e-3, 8, _COQUENET),
        Architecture("cnn-dense", "windows", _WINDOWS | {"layers": 0}, 32, 5e-3, 8, _COQUENET),
        Architecture("g-cnn", "g-cnn", _GATED, 32, 4e-3, 8, _COQUENET),
    )
}
DEFAULT_MODEL = "swift"


def find_architecture(model: str | Architecture) -> Architecture:
    if isinstance(model, Architecture):
        return model
    if model not in ARCHITECTURES:
        raise UserError(f"There is no model named {model!r}. Choose from {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[model]
