"""The two stages of training: on synthetic lines, then on real ones."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path

import torch

from synthgen import UserError
from trainer.data.batches import Admixture
from trainer.data.lines import JoinedLines, LineSet, LineSource, ListedLines
from trainer.formats.real import open_real
from trainer.formats.synthetic import Synthetic, open_synthetic
from trainer.loop import Outcome, train
from trainer.models.registry import DEFAULT_MODEL, Architecture, find_architecture
from trainer.notices import log
from trainer.recogniser import Recogniser
from trainer.regimen import Stage
from trainer.run_folder import PRETRAINED, find_model, is_unfinished, load
from trainer.settings import FINETUNE_RUN, PRETRAIN_RUN, SHARDS, SYNTHETIC_SHARE, Real, Training

_DEFAULTS = Training()
_MOST_PASSES = 100
_LINES_FOR_FULL_RATE = 3000  # at that rate, a few hundred lines would wipe out what pretraining taught
_RENDERED_LINES = 200_000  # the length of a run on an endless set
_PASSES_TIMES_ROOT_LINES = 1600  # 20 passes over IAM, 72 over 500 lines


def pretrain(
    data: Synthetic = SHARDS,
    *,
    model: str | Architecture = DEFAULT_MODEL,
    out: str | Path = PRETRAIN_RUN,
    settings: Training = _DEFAULTS,
) -> Outcome:
    """Train a new model on synthgen's shards, by default in one pass, or on lines rendered as it goes."""
    architecture = find_architecture(model)
    training, validation = open_synthetic(data)
    # No line is seen twice and each is deformed already, so there is nothing to overfit.
    stage = Stage(
        "pretrain",
        training,
        validation,
        passes=1 if isinstance(data, str | Path) else min(1, _RENDERED_LINES / len(training)),
        augmentation="none",
        dropout=0,
        weight_decay=0.02,
    )
    torch.manual_seed(settings.seed)
    return train(Recogniser.untrained(architecture, stage.train.characters), stage, Path(out), settings)


def finetune(
    real: Real | Sequence[Real],
    *,
    start: str | Path | None = None,
    synthetic: "Synthetic | None" = None,
    synthetic_share: float = SYNTHETIC_SHARE,
    model: str | Architecture | None = None,
    out: str | Path = FINETUNE_RUN,
    settings: Training = _DEFAULTS,
) -> Outcome:
    """Train on real lines, starting from a model or from "scratch"; by default for a time that suits them.

    `start` is by default the pretraining run, or else the weights that come with the package.
    """
    if not 0 < synthetic_share < 1:
        raise UserError(f"--synthetic-share is {synthetic_share}. Give a number between 0 and 1.")
    architecture = find_architecture(model or DEFAULT_MODEL)
    sets = [open_real(each) for each in ([real] if isinstance(real, Real) else real)]
    start = start or (PRETRAIN_RUN if PRETRAIN_RUN.exists() else PRETRAINED)
    file = None if start == "scratch" else _starting_file(start, Path(out))
    pretrained = file and load(file, "cpu")
    if pretrained and model and pretrained.architecture.name != architecture.name:
        raise UserError(
            f"{start} holds {pretrained.architecture.name}, not {architecture.name}. "
            "Leave out --model, or name another --from (or --from scratch)."
        )
    for each in sets:
        log.info(f"Data: {each.description}.")
    training, validation = _join(sets)
    extra = Admixture(open_synthetic(synthetic)[0], synthetic_share) if synthetic else None
    characters = training.characters + (extra.source.characters if extra else "")
    stage = Stage(
        "finetune",
        training,
        validation,
        passes=min(_MOST_PASSES, _PASSES_TIMES_ROOT_LINES / len(training) ** 0.5),
        augmentation="standard",
        dropout=0.05,
        weight_decay=0.1,
        rate_share=0.5 * min(max(len(training) / _LINES_FOR_FULL_RATE, 0.1), 1) if file else 1,
        origin=hashlib.sha256(file.read_bytes()).hexdigest() if file else "scratch",
        extra=extra,
    )
    torch.manual_seed(settings.seed)
    if pretrained:
        recogniser = pretrained.grown(characters)
        added = recogniser.alphabet.characters.removeprefix(pretrained.alphabet.characters)
        origin = "the pretrained weights that come with trainer" if start == PRETRAINED else file
        log.info(
            f"Starting from {origin}." + (f" The alphabet grows by {len(added)}: {added!r}." if added else "")
        )
    else:
        recogniser = Recogniser.untrained(architecture, characters)
    return train(recogniser, stage, Path(out), settings)


def _join(sets: Sequence[LineSet]) -> tuple[LineSource, LineSource]:
    training, validation = ([each.split(name) for each in sets] for name in ("train", "val"))
    for own, other in itertools.permutations(range(len(sets)), 2):
        lines, held_out = training[own], validation[other]
        if isinstance(lines, ListedLines) and isinstance(held_out, ListedLines):
            training[own] = lines.without(held_out)
    return JoinedLines(training), JoinedLines(validation)


def _starting_file(start: str | Path, out: Path) -> Path:
    file = find_model(start)
    if file.resolve().parent == out.resolve():
        raise UserError(f"{out} holds the model to start from. Choose another --out.")
    if is_unfinished(Path(start)):
        raise UserError(f"The run in {start} is unfinished. Repeat its command, or give --from {file}.")
    return file
