"""The two stages of training: on synthetic lines, then on real ones."""

import hashlib
from pathlib import Path

import torch

from synthgen import UserError
from trainer.data.real import open_real
from trainer.data.synthetic import open_shards
from trainer.loop import Outcome, train
from trainer.models.registry import DEFAULT_MODEL, Architecture, find_architecture
from trainer.notices import log
from trainer.recogniser import Recogniser
from trainer.regimen import Stage
from trainer.run_folder import find_model, is_unfinished, load
from trainer.settings import FINETUNE_RUN, PRETRAIN_RUN, SHARDS, RealData, Training

_DEFAULTS = Training()
_MOST_PASSES = 100
_PASSES_TIMES_ROOT_LINES = 1600  # 20 passes over IAM, 72 over 500 lines


def pretrain(
    data: str | Path = SHARDS,
    *,
    model: str | Architecture = DEFAULT_MODEL,
    out: str | Path = PRETRAIN_RUN,
    settings: Training = _DEFAULTS,
) -> Outcome:
    """Train a new model on synthgen's shards, by default in one pass."""
    architecture = find_architecture(model)
    lines = open_shards(Path(data))
    # No line is seen twice and each is deformed already, so there is nothing to overfit.
    stage = Stage(
        "pretrain",
        lines.split("train"),
        lines.split("val"),
        passes=1,
        augmented=False,
        dropout=0,
        weight_decay=0.02,
    )
    torch.manual_seed(settings.seed)
    return train(Recogniser.untrained(architecture, stage.train.characters), stage, Path(out), settings)


def finetune(
    real: str | Path | RealData,
    *,
    start: str | Path = PRETRAIN_RUN,
    model: str | Architecture | None = None,
    out: str | Path = FINETUNE_RUN,
    settings: Training = _DEFAULTS,
) -> Outcome:
    """Train on real lines, starting from a model or from "scratch"; by default for a time that suits them."""
    architecture = find_architecture(model or DEFAULT_MODEL)
    lines = open_real(real)
    file = None if start == "scratch" else _starting_file(Path(start), Path(out))
    pretrained = file and load(file, "cpu")
    if pretrained and model and pretrained.architecture.name != architecture.name:
        raise UserError(
            f"{start} holds {pretrained.architecture.name}, not {architecture.name}. "
            "Leave out --model, or name another --from (or --from scratch)."
        )
    log.info(f"Data: {lines.description}.")
    training = lines.split("train")
    stage = Stage(
        "finetune",
        training,
        lines.split("val"),
        passes=min(_MOST_PASSES, _PASSES_TIMES_ROOT_LINES / len(training) ** 0.5),
        augmented=True,
        dropout=0.05,
        weight_decay=0.1,
        rate_share=0.5 if file else 1,
        origin=hashlib.sha256(file.read_bytes()).hexdigest() if file else "scratch",
    )
    torch.manual_seed(settings.seed)
    if pretrained:
        recogniser = pretrained.grown(training.characters)
        added = recogniser.alphabet.characters.removeprefix(pretrained.alphabet.characters)
        log.info(
            f"Starting from {file}." + (f" The alphabet grows by {len(added)}: {added!r}." if added else "")
        )
    else:
        recogniser = Recogniser.untrained(architecture, training.characters)
    return train(recogniser, stage, Path(out), settings)


def _starting_file(start: Path, out: Path) -> Path:
    if start == PRETRAIN_RUN and not start.exists():
        raise UserError(
            f"There is no model in {start}. Run `trainer pretrain`, or give --from MODEL or --from scratch."
        )
    file = find_model(start)
    if file.resolve().parent == out.resolve():
        raise UserError(f"{out} holds the model to start from. Choose another --out.")
    if is_unfinished(start):
        raise UserError(f"The run in {start} is unfinished. Repeat its command, or give --from {file}.")
    return file
