"""Every model by name. Importing this does not import torch."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from synthgen import UserError

if TYPE_CHECKING:
    from trainer.models.network import Trainable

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
_PAGE_FAMILIES = {
    "convolutional-collapse": "trainer.models.weighted_collapse:ConvolutionalCollapse",
    "mdlstm-collapse": "trainer.models.weighted_collapse:MdlstmCollapse",
    "dan": "trainer.models.dan:PublishedDan",
    "swift-dan": "trainer.models.dan:SwiftDan",
}

_DETECTOR_FAMILIES = {"detector": "trainer.models.detector:DetectorNetwork"}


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

    @property
    def reads_pages(self) -> bool:
        return self.family in _PAGE_FAMILIES

    @property
    def finds_lines(self) -> bool:
        return self.family in _DETECTOR_FAMILIES

    @property
    def unit(self) -> str:
        return "pages" if self.reads_pages or self.finds_lines else "lines"

    @property
    def writes_tags(self) -> bool:
        return self.family in ("dan", "swift-dan")

    def can_start_from(self, other: "Architecture") -> bool:
        """A page model can take over the encoder of another model. Tags, once learned, cannot be dropped."""
        encoders = [
            [each.height, *map(each.sizes.get, ("stem", "size", "channels", "units"))]
            for each in (self, other)
        ]
        related = self.reads_pages and encoders[0] == encoders[1] and self.writes_tags >= other.writes_tags
        return self.name == other.name or related

    def build(self, classes: int) -> "Trainable":
        family = (_FAMILIES | _PAGE_FAMILIES | _DETECTOR_FAMILIES)[self.family]
        network: Trainable = pkgutil.resolve_name(family)(classes, self.height, **self.sizes)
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
_BLUCHE, _DAN_PAPERS = "Bluche 2016", "Coquenet et al. 2023"
_COLLAPSE = _SWIFT | {"attention": 32, "decoder": 64, "line_breaks": True}
_MDLSTM = {
    "units": [4, 20, 100],
    "channels": [12, 32, 80],
    "attention": 16,
    "decoder": 256,
    "line_breaks": True,
}
_DAN_DECODER = {"size": 256, "heads": 4, "hidden": 448, "layers": 8, "window": []}
_DAN = {"channels": [16, 32, 64, 128, 128, 128], "features": 256, "decoder": _DAN_DECODER}
_DAN |= {"in_parallel": False, "history": [100, 0], "errors": 0.2, "pages_a_line": 300}
_SMALL_DECODER = {"size": 96, "heads": 3, "hidden": 192, "layers": 2, "window": [3, 18]}
_SMALL_DAN = _SWIFT | {"blocks": [0, 1, 3], "decoder": _SMALL_DECODER}
_SMALL_DAN |= {"in_parallel": False, "history": [100, 8], "errors": 0.05, "pages_a_line": 15}
_FASTER = {"in_parallel": True}

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("swift", "swift", _SWIFT, 48, 5e-3, 16, "our own"),
        Architecture("swift-deep", "swift", _SWIFT | {"blocks": 10}, 48, 5e-3, 16, "our own"),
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
        Architecture("weighted-collapse", "convolutional-collapse", _COLLAPSE, 48, 1.5e-3, 16, _BLUCHE),
        Architecture(
            "weighted-collapse-joined",
            "convolutional-collapse",
            _COLLAPSE | {"line_breaks": False},
            48,
            1.5e-3,
            16,
            _BLUCHE,
        ),
        Architecture("weighted-collapse-mdlstm", "mdlstm-collapse", _MDLSTM, 96, 3e-3, 8, _BLUCHE),
        Architecture("dan", "dan", _DAN, 64, 1.5e-3, 8, _DAN_PAPERS),
        Architecture("faster-dan", "dan", _DAN | _FASTER | {"history": [0, 0]}, 64, 1.5e-3, 8, _DAN_PAPERS),
        Architecture("dan-small", "swift-dan", _SMALL_DAN, 48, 2.2e-3, 12, _DAN_PAPERS),
        Architecture("faster-dan-small", "swift-dan", _SMALL_DAN | _FASTER, 48, 2.2e-3, 12, _DAN_PAPERS),
        Architecture("detector", "detector", {"channels": [16, 32, 64, 96, 112]}, 24, 4e-3, 6, "our own"),
    )
}
DEFAULT_MODEL, DEFAULT_PAGE_MODEL = "swift", "faster-dan-small"


def find_architecture(model: str | Architecture) -> Architecture:
    if isinstance(model, Architecture):
        return model
    if model not in ARCHITECTURES:
        raise UserError(f"There is no model named {model!r}. Choose from {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[model]
