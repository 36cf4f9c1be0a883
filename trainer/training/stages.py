"""The two stages of training: on synthetic lines or pages, then on real ones."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from synthgen import UserError
from trainer.core.notices import leads, log
from trainer.core.settings import (
    DETECTOR_PRETRAIN_RUN,
    DETECTOR_RUN,
    FINETUNE_RUN,
    PRETRAIN_RUN,
    SHARDS,
    SYNTHETIC_SHARE,
    Real,
    Training,
)
from trainer.data.lines import JoinedLines, LineSet, LineSource, ListedLines
from trainer.data.sources.drawn_pages import open_drawn
from trainer.data.sources.real import open_real
from trainer.data.sources.synthetic import (
    Synthetic,
    holds_pages,
    is_rendered,
    open_synthetic,
    region_types_of,
)
from trainer.data.windows import SyntheticMix
from trainer.evaluation.found_lines import LinesFound
from trainer.evaluation.unseen import remember_training
from trainer.inference.inputs import Paths
from trainer.inference.loading import DETECTOR, GENERAL, PRETRAINED, is_included
from trainer.models.registry import DEFAULT_MODEL, DEFAULT_PAGE_MODEL, Architecture, find_architecture
from trainer.training.defaults import Stage
from trainer.training.detection import Detection
from trainer.training.few_labels import finetune_with_unlabelled
from trainer.training.initial_weights import InitialWeights, finds_lines, initial_detector
from trainer.training.loop import Outcome, train
from trainer.training.recognition import Recognition

_DEFAULTS = Training()
_MOST_PASSES = 100
_LINES_A_PAGE = 15
_LINES_FOR_FULL_RATE = 3000  # at that rate, a few hundred lines would wipe out what pretraining taught
_LINES_TO_OUTWEIGH_INCLUDED = 20_000  # the same for the included weights, which hours have taught
_LEAST_RATE_SHARE = 0.5  # with less, a hard hand is not learned in the time
_RENDERED_LINES = 200_000  # the length of a run on an endless set
_PASSES_TIMES_ROOT_LINES = 1600  # 20 passes over IAM, 72 over 500 lines
_CROPS_A_PAGE, _MOST_CROPS, _CROPS_TIMES_ROOT_PAGES, _PAGES_FOR_FULL_RATE = 8, 100_000, 700, 500


def pretrain(
    data: Synthetic = SHARDS,
    *,
    model: str | Architecture | None = None,
    start: str | Path | None = None,
    out: str | Path | None = None,
    settings: Training = _DEFAULTS,
) -> Outcome[Any]:
    """Train a model on synthgen's shards, by default in one pass, or on lines or pages rendered as it goes.

    By default a line model starts from "scratch", and a page model that can from the weights in the package.
    """
    if finds_lines(start, model):
        stage = Stage("pretrain", *_synthetic_pages(data), passes=_CROPS_A_PAGE, real=False)
        return _train_detector(stage, start or "scratch", model, Path(out or DETECTOR_PRETRAIN_RUN), settings)
    pages, out = holds_pages(data), out or PRETRAIN_RUN
    architecture = find_architecture(model or (DEFAULT_PAGE_MODEL if pages else DEFAULT_MODEL))
    if start is None:
        inherits = architecture.reads_pages and architecture.can_start_from(find_architecture(DEFAULT_MODEL))
        start = PRETRAINED if inherits else "scratch"
    initial = InitialWeights.of(start, architecture if model or pages else None, Path(out))
    _check_unit(initial.architecture, pages, data)
    training, validation = open_synthetic(data)
    usual_length = _RENDERED_LINES / (_LINES_A_PAGE if pages else 1)
    endless = is_rendered(data) and len(training) > usual_length
    stage = Stage(
        "pretrain",
        training,
        validation,
        passes=usual_length / len(training) if endless else 1,
        real=False,
        initial_weights=initial.fingerprint,
        curriculum=not initial.knows_pages,
        endless=endless,
    )
    torch.manual_seed(settings.seed)
    task = Recognition(initial.recogniser(training.characters, region_types_of(data)), stage)
    outcome = train(task, Path(out), settings)
    if leads():
        remember_training(outcome.model, start, ListedLines([]))
    return outcome


def finetune(
    real: Real | Sequence[Real],
    *,
    start: str | Path | None = None,
    synthetic: Synthetic | None = None,
    synthetic_share: float = SYNTHETIC_SHARE,
    unlabelled: Paths = (),
    model: str | Architecture | None = None,
    out: str | Path | None = None,
    settings: Training = _DEFAULTS,
) -> Outcome[Any]:
    """Train on real lines, starting from a model or from "scratch"; by default for a time that suits them.

    `start` is by default the pretraining run, or else "general", which comes with the package. A line model also learns
    from its own readings of any `unlabelled` lines, scans or PDFs.
    """
    if unlabelled and (model or start == "scratch" or finds_lines(start, None)):
        raise UserError(
            "--unlabelled needs a trained line model to read with. Give it as --from, without --model."
        )
    if not 0 < synthetic_share < 1:
        raise UserError(f"--synthetic-share is {synthetic_share}. Give a number between 0 and 1.")
    if finds_lines(start, model):
        start = start or (DETECTOR_PRETRAIN_RUN if DETECTOR_PRETRAIN_RUN.exists() else DETECTOR)
        mix = SyntheticMix(_synthetic_pages(synthetic)[0], synthetic_share) if synthetic else None
        stage = _drawn_pages([real] if isinstance(real, Real) else real, mix, start == "scratch")
        return _train_detector(stage, start, model, Path(out or DETECTOR_RUN), settings)
    out = out or FINETUNE_RUN
    start = start or (PRETRAIN_RUN if PRETRAIN_RUN.exists() else GENERAL)
    initial = InitialWeights.of(start, find_architecture(model) if model else None, Path(out))
    pages = initial.architecture.reads_pages
    sets = [open_real(each, pages) for each in ([real] if isinstance(real, Real) else real)]
    for each in sets:
        _check_unit(initial.architecture, bool(each.region_types), each.description)
    if synthetic:
        _check_unit(initial.architecture, holds_pages(synthetic), synthetic)
    for each in sets:
        log.info(f"Data: {each.description}.")
    training, validation = _join(sets)
    mix = SyntheticMix(open_synthetic(synthetic)[0], synthetic_share) if synthetic else None
    characters = training.characters + (mix.source.characters if mix else "")
    regions = region_types_of(synthetic) if synthetic else {}
    for each in sets:
        regions |= each.region_types
    lines = len(training) * (_LINES_A_PAGE if pages else 1)
    enough = _LINES_TO_OUTWEIGH_INCLUDED if is_included(start) else _LINES_FOR_FULL_RATE
    rate_share = min(max(lines / enough, _LEAST_RATE_SHARE), 1)
    stage = Stage(
        "finetune",
        training,
        validation,
        passes=min(_MOST_PASSES, _PASSES_TIMES_ROOT_LINES / lines**0.5),
        real=True,
        # A page model that starts from a line model has whole layers to learn, whatever the size of the set.
        rate_share=0.5 * rate_share if initial.model and initial.knows_pages == pages else 1,
        initial_weights=initial.fingerprint,
        new_classes=bool(initial.model and set(characters) - set(initial.model.alphabet.characters)),
        mix=mix,
        curriculum=not initial.knows_pages,
    )
    torch.manual_seed(settings.seed)
    if unlabelled:
        outcome = finetune_with_unlabelled(stage, start, unlabelled, Path(out), settings)
    else:
        outcome = train(Recognition(initial.recogniser(characters, regions), stage), Path(out), settings)
    if leads():
        remember_training(outcome.model, start, training)
    return outcome


def _synthetic_pages(data: Synthetic) -> tuple[LineSource, LineSource]:
    _check_unit(find_architecture(DETECTOR), holds_pages(data), data)
    return open_synthetic(data)


def _drawn_pages(real: Sequence[Real], mix: SyntheticMix | None, from_scratch: bool) -> Stage:
    sets = list(map(open_drawn, real))
    for each in sets:
        log.info(f"Data: {each.description}.")
    training, validation = (JoinedLines([each.split(name) for each in sets]) for name in ("train", "val"))
    passes = _CROPS_TIMES_ROOT_PAGES / len(training) ** 0.5
    rate_share = 1 if from_scratch else min(max(len(training) / _PAGES_FOR_FULL_RATE, 0.15), 0.7)
    return Stage("finetune", training, validation, passes, real=True, rate_share=rate_share, mix=mix)


def _train_detector(
    stage: Stage, start: str | Path, model: str | Architecture | None, out: Path, settings: Training
) -> Outcome[LinesFound]:
    torch.manual_seed(settings.seed)
    detector, fingerprint = initial_detector(start, model, out)
    passes = min(stage.passes, _MOST_CROPS / len(stage.train))
    outcome = train(
        Detection(detector, replace(stage, initial_weights=fingerprint, passes=passes)), out, settings
    )
    if leads():
        remember_training(outcome.model, start, stage.train if stage.real else ListedLines([]))
    return outcome


def _check_unit(architecture: Architecture, pages: bool, data: object) -> None:
    name = data if isinstance(data, str | Path) else "What is rendered"
    if pages and architecture.unit == "lines":
        raise UserError(
            f"{name}: these are pages, and {architecture.name} learns from lines. "
            "Choose a page model with --model (see `trainer models`)."
        )
    if architecture.unit == "pages" and not pages:
        raise UserError(
            f"{name} holds lines, and {architecture.name} learns from pages. Run `synthgen pages`."
        )


def _join(sets: Sequence[LineSet]) -> tuple[LineSource, LineSource]:
    training, validation = ([each.split(name) for each in sets] for name in ("train", "val"))
    tests = [each.splits["test"]() if sets[1:] and "test" in each.splits else None for each in sets]
    for own, other in itertools.permutations(range(len(sets)), 2):
        for held_out in (validation[other], tests[other]):
            if isinstance(lines := training[own], ListedLines) and isinstance(held_out, ListedLines):
                training[own] = lines.without(held_out)
    return JoinedLines(training), JoinedLines(validation)
