"""Adapting a model to a hand of which no line is labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import synthgen
from trainer.core.notices import log
from trainer.core.settings import ADAPT_MINUTES, ADAPT_RUN, ANY_LANGUAGE, Training
from trainer.data.lines import ListedLines
from trainer.data.windows import SyntheticMix
from trainer.evaluation.unseen import remember_training
from trainer.inference.found_lines import Finding, FoundLine, found_lines
from trainer.inference.inputs import Paths, listed
from trainer.inference.loading import BEST
from trainer.training.initial_weights import file_to_start_from
from trainer.training.lookalikes import lookalikes
from trainer.training.self_training import Health, Rounds, claimed, sample_of, trusted

_TRUSTED_SHARES = 0.6, 0.7, 0.8, 0.85, 0.9, 0.9  # by round
_SYNTHETIC_SHARE = 0.3
_FEWEST_LINES = 20
_UNREADABLE_COST, _MOST_RISE, _LEAST_LETTERS = 3.6, 0.05, 0.88
_DEFAULTS = Training()


@dataclass(frozen=True)
class Adapted:
    model: Path
    lines: int
    """Those that it could learn from."""
    rounds: int
    """Those that were kept. With none, the model is a copy of the old one."""
    drift: str = ""
    """Why it stopped early."""
    failures: Sequence[str] = ()


def adapt(
    model: str | Path,
    paths: Paths,
    out: str | Path = ADAPT_RUN,
    *,
    settings: Training = _DEFAULTS,
    recipe: str | Path | None = None,
    lang: str = ANY_LANGUAGE,
    detector: str | Path | None = None,
) -> Adapted:
    """Train a line model on its own readings of some lines, scans or PDFs. No label beside them is used.

    Synthetic lines of an old hand, or from `recipe`, are fitted to their look and mixed in. The same call continues an
    interrupted one.
    """
    out, paths, finding = Path(out), list(listed(paths)), Finding(model, lang, detector, settings.device)
    settings = settings if settings.minutes or settings.steps else replace(settings, minutes=ADAPT_MINUTES)
    start = file_to_start_from(model, out)
    synthgen.Recipe.of(recipe)  # a mistyped name should not wait for the reading
    identity = {"starting weights": finding.identity, "data": paths, "recipe": recipe, **settings.identity}
    with claimed(out, identity, settings.overwrite), found_lines(finding, paths, out) as found:
        pool = sample_of(found, settings)
        lang = finding.load().language_of([line.text for line in pool])
        best, kept, drift = _learn(start, pool, Rounds(out, settings, lang, None), recipe)
        synthgen.write_atomically(out / BEST, best.read_bytes())
        remember_training(out / BEST, model, ListedLines([]))
    return Adapted(out / BEST, len(pool), kept, drift, found.failures)


def _learn(
    best: Path, pool: Sequence[FoundLine], rounds: Rounds, recipe: str | Path | None
) -> tuple[Path, int, str]:
    """The last sound model, how many rounds it has had, and why it has had no more."""
    model, lang = rounds.load(best), rounds.lang
    first = health = Health.of(model, pool, lang)
    if len(pool) < _FEWEST_LINES:
        return best, 0, f"it needs {_FEWEST_LINES} lines to learn from, and found {len(pool)}"
    if health.cost > _UNREADABLE_COST:
        return best, 0, "its readings are unlike any language that it knows, so they would teach it nonsense"
    log.info(f"Learning from {len(pool):,} lines, with the language model {lang}.")
    synthetic = lookalikes(pool, model, lang, recipe, rounds.settings.seed)
    rounds = replace(rounds, mix=SyntheticMix(synthetic, _SYNTHETIC_SHARE) if synthetic else None)
    for number, share in enumerate(_TRUSTED_SHARES, 1):
        if not rounds.is_done(number):
            if not (lines := trusted(model, pool, share)):
                return best, number - 1, "it reads no line that is long enough to learn from"
            rounds.run(number, best, ListedLines(lines), ListedLines([]), 1 / len(_TRUSTED_SHARES))
        model = rounds.load(trained := rounds.folder(number) / BEST)
        now = Health.of(model, pool, lang)
        log.info(
            f"Round {number}: the oddness of its readings went from {health.cost:.2f} to {now.cost:.2f}."
        )
        if now.letters < _LEAST_LETTERS * first.letters:
            return best, number - 1, f"in round {number} it began to leave out letters"
        if now.cost > health.cost + _MOST_RISE:
            return best, number - 1, f"in round {number} its readings became less like the language"
        best, health = trained, now
    return best, len(_TRUSTED_SHARES), ""
