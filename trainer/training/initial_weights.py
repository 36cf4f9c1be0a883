"""What a run starts from: nothing, an earlier model, or for a page model another model's encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from synthgen import UserError
from trainer.core.notices import log
from trainer.inference.loading import (
    DETECTOR,
    find_model,
    is_detector,
    is_included,
    is_unfinished,
    load,
    model_hash,
)
from trainer.inference.model_file import read_detector
from trainer.inference.recogniser import Recogniser
from trainer.models.registry import DEFAULT_MODEL, Architecture, find_architecture
from trainer.segmentation.detector import Detector

# Stands for the included weights of every release, so that an upgrade does not stop a run that began from them.
# It is the hash of those that came with version 0.2.0.
_INCLUDED = "af672c52c69fcfc835ad536d699833323ceb802b74dc301d6d67382023ce83d8"


@dataclass(frozen=True)
class InitialWeights:
    architecture: Architecture
    """That of the model to train."""
    model: Recogniser | None = None
    name: str = ""
    fingerprint: str = "scratch"

    @classmethod
    def of(cls, start: str | Path, wanted: Architecture | None, out: Path) -> "InitialWeights":
        if start == "scratch":
            return cls(wanted or find_architecture(DEFAULT_MODEL))
        file = file_to_start_from(start, out)
        model = load(file, "cpu")
        own = model.architecture
        if wanted and not wanted.can_start_from(own):
            raise UserError(
                f"{start} holds {own.name}, not {wanted.name}. "
                "Leave out --model, or name another --from (or --from scratch)."
            )
        name = f"the {start} weights that come with trainer" if is_included(start) else str(file)
        architecture = wanted if wanted and wanted.name != own.name else own
        fingerprint = _INCLUDED if is_included(start) else model_hash(file)
        return cls(architecture, model, name, fingerprint)

    @property
    def knows_pages(self) -> bool:
        return self.model is not None and self.model.architecture.reads_pages

    def recogniser(self, characters: str, regions: Mapping[str, str]) -> Recogniser:
        if not self.model:
            return Recogniser.untrained(self.architecture, characters, regions)
        recogniser = self.model.grown(characters, regions, self.architecture)
        added = recogniser.alphabet.letters.removeprefix(self.model.alphabet.letters)
        log.info(
            f"Starting from {self.name}." + f" The alphabet grows by {len(added)}: {added!r}." * bool(added)
        )
        return recogniser


def finds_lines(start: str | Path | None, model: str | Architecture | None) -> bool:
    """Whether the run that these ask for trains a line detector."""
    if model:
        return find_architecture(model).finds_lines
    return start is not None and start != "scratch" and is_detector(start)


def initial_detector(start: str | Path, model: str | Architecture | None, out: Path) -> tuple[Detector, str]:
    """The detector to train, and the fingerprint of its weights."""
    if start == "scratch":
        architecture = find_architecture(model or DETECTOR)
        return Detector(architecture, architecture.build(0)), "scratch"
    file = file_to_start_from(start, out)
    return read_detector(file), DETECTOR if is_included(start) else model_hash(file)


def file_to_start_from(start: str | Path, out: Path) -> Path:
    file = find_model(start)
    if file.resolve().parent == out.resolve():
        raise UserError(f"{out} holds the model to start from. Choose another --out.")
    if is_unfinished(Path(start)):
        raise UserError(f"The run in {start} is unfinished. Repeat its command, or give --from {file}.")
    return file
