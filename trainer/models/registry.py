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


_EASTER_BLOCKS = [[128, 3], [128, 4], [128, 6]]

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture(
            "swift",
            family="swift",
            sizes=dict(stem=[32, (64, 2, 2), (64, 1, 1), (96, 2, 1)], size=192, blocks="mmmm"),
            height=64,
            learning_rate=6e-3,
            batch_lines=16,
            source="our own",
        ),
        Architecture(
            "light-transformer",
            family="light-transformer",
            sizes={
                "stem": [16, 32, 64, 64, 128],
                "size": 256,
                "heads": 4,
                "hidden": 1024,
                "encoder_layers": 4,
                "decoder_layers": 4,
                "ctc_weight": 0.5,
            },
            height=64,
            learning_rate=6e-3,
            batch_lines=16,
            source="Barrere et al. 2022",
        ),
        Architecture(
            "easter-3x3",
            family="easter",
            sizes={
                "stem": 64,
                "blocks": _EASTER_BLOCKS,
                "context": [256, 7],
                "hidden": 512,
                "character_weight": 0.7,
            },
            height=40,
            learning_rate=7e-3,
            batch_lines=16,
            source="Chaudhary and Bali 2020",
        ),
        Architecture(
            "easter-5x3",
            family="easter",
            sizes={
                "stem": 64,
                "blocks": [*_EASTER_BLOCKS, [256, 7], [256, 9]],
                "context": [512, 11],
                "hidden": 512,
                "character_weight": 0.7,
            },
            height=40,
            learning_rate=5e-3,
            batch_lines=16,
            source="Chaudhary and Bali 2020",
        ),
    )
}
DEFAULT_MODEL = "light-transformer"


def find_architecture(model: str | Architecture) -> Architecture:
    if isinstance(model, Architecture):
        return model
    if model not in ARCHITECTURES:
        raise UserError(f"There is no model named {model!r}. Choose from {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[model]
