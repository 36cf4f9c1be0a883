"""Fine-tuning that makes a few labelled lines go further, with unlabelled ones of the same hand."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import synthgen
from trainer.core.notices import log
from trainer.core.settings import ADAPT_MINUTES, ANY_LANGUAGE, Training
from trainer.data.batches import frames_needed
from trainer.data.lines import ListedLines, Sample, each_line
from trainer.data.sources.documents import scan_identity
from trainer.data.splicing import CutWord, cut_words, spliced_lines
from trainer.decoding.alignment import columns_of
from trainer.evaluation.metrics import Score
from trainer.evaluation.scoring import score_on
from trainer.evaluation.unseen import marks_of
from trainer.inference.found_lines import Finding, FoundLine, found_lines
from trainer.inference.inputs import Paths, listed
from trainer.inference.loading import BEST, LAST
from trainer.inference.model_file import read_run
from trainer.inference.recogniser import LineRecogniser
from trainer.training.defaults import Stage
from trainer.training.initial_weights import file_to_start_from
from trainer.training.loop import Outcome
from trainer.training.self_training import Rounds, claimed, sample_of, trusted

_ROUNDS = (0.3, 0), (0.35, 0.7), (0.35, 0.9)  # the share of the time, and of the unlabelled writing
_HASH_DIGITS = 40
_MOST_CUT_LINES, _MOST_SPLICED = 1000, 3000


def finetune_with_unlabelled(
    stage: Stage, start: str | Path, paths: Paths, out: Path, settings: Training
) -> Outcome[Score]:
    """The first round learns from the labels alone, and the others from the model's readings too."""
    paths, finding = list(listed(paths)), Finding(start, ANY_LANGUAGE, None, settings.device)
    settings = settings if settings.minutes or settings.steps else replace(settings, minutes=ADAPT_MINUTES)
    identity = stage.identity(finding.load().architecture) | {"unlabelled lines": paths, **settings.identity}
    best, labelled = file_to_start_from(start, out), list(each_line(stage.train))
    with claimed(out, identity, settings.overwrite), found_lines(finding, paths, out) as found:
        pool = _unseen(sample_of(found, settings), stage)
        log.info(f"Also learning from {len(pool):,} unlabelled lines.")
        rounds = Rounds(out, settings, ANY_LANGUAGE, stage.mix)
        for number, (time_share, read_share) in enumerate(_ROUNDS, 1):
            if not rounds.is_done(number):
                model = rounds.load(best)
                read = trusted(model, pool, read_share) if read_share and pool else []
                count = min(max(len(read), 6 * len(labelled)) // 2, _MOST_SPLICED)
                spliced = spliced_lines(
                    _words(model, labelled[:_MOST_CUT_LINES]), count, settings.seed + number
                )
                repeats = max(count // 2 // len(labelled), 1)
                lines = ListedLines([*_repeated(labelled, repeats), *spliced, *read])
                own = {"language_from": stage.train, "new_classes": stage.new_classes} if number == 1 else {}
                rounds.run(number, best, lines, stage.val, time_share, **own)
            best = rounds.folder(number) / BEST
        synthgen.write_atomically(out / BEST, best.read_bytes())
    done = [read_run(rounds.folder(number) / LAST)[0]["progress"] for number in range(1, len(_ROUNDS) + 1)]
    steps, count, seconds = (sum(each[name] for each in done) for name in ("steps", "lines", "seconds"))
    return Outcome(out / BEST, score_on(rounds.load(best), stage.val), steps, count, seconds, 0)


def _repeated(lines: Sequence[Sample], times: int) -> list[Sample]:
    """Under other names, which spreads them over the groups."""
    return [replace(line, name=f"{line.name}:{copy}") for line in lines for copy in range(times)]


def _unseen(pool: Sequence[FoundLine], stage: Stage) -> list[FoundLine]:
    """Less the pages that are held out for validation."""
    held_out = {mark for line in each_line(stage.val) for mark in (line.page, *marks_of(line))}
    # A page from a PDF is known with its number, or without.
    held_out |= {mark[:_HASH_DIGITS] for mark in held_out}
    return [
        line
        for line in pool
        if line.place.scan not in held_out
        and not (line.scan and scan_identity(Path(line.scan[0]), line.scan[1]) in held_out)
    ]


def _words(model: LineRecogniser, lines: Sequence[Sample]) -> list[CutWord]:
    known = [line for line in lines if set(line.text) <= set(model.alphabet.letters)]
    pictures, words = [line.grey() for line in known], []
    for line, picture, log_probs in zip(known, pictures, model.frames(pictures), strict=True):
        if frames_needed(line.text) <= len(log_probs):
            ink = model.preprocessing(picture)
            words += cut_words(
                line.text, ink, columns_of(model.alphabet.encode(line.text), log_probs, ink)[0].tolist()
            )
    return words
