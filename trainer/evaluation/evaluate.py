"""Scoring a model on labelled lines, and gathering what its report shows."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

from trainer.core.notices import log
from trainer.core.settings import ANY_LANGUAGE, Real, RealData
from trainer.data.lines import LineSource, Sample
from trainer.data.sources.drawn_pages import open_drawn
from trainer.data.sources.real import open_real
from trainer.evaluation.found_lines import LinesFound, score_detector
from trainer.evaluation.metrics import MOST_PARTS, Interval, Score, confidence_intervals, describe_interval
from trainer.evaluation.scoring import JUDGES
from trainer.evaluation.unseen import unseen_split
from trainer.inference.loading import is_unfinished, load, load_detector

WORST_LINES = 40
_FEWEST_PAGES = 20


@dataclass(frozen=True)
class Evaluation:
    score: Score
    cer_interval: Interval | None
    wer_interval: Interval | None
    """A single line or page gives no intervals."""
    resampled: str
    """What the 95% intervals resample: "pages", whose lines err together, if there are enough; else "lines"."""
    data: str
    """The set, how it was split, and its label convention."""
    split: str
    decoder: str
    confusions: Counter[tuple[str, str]]
    """(written, read). One of them is empty for a character that was missed or invented."""
    worst: list[tuple[Sample, str]]
    """The lines with the most errors, and what was read in them."""
    languages: Sequence[str] = ()
    """The included language models that were named, or else chosen, with the commonest first."""
    rescore: str | None = None

    def as_dict(self) -> dict[str, object]:
        figures = {"cer": self.score.cer, "wer": self.score.wer, "lines": self.score.lines}
        counts = {"pages": self.score.pages} if self.score.pages else {}
        facts = (
            "cer_interval",
            "wer_interval",
            "resampled",
            "data",
            "split",
            "decoder",
            "languages",
            "rescore",
        )
        return {**figures, **counts, **self.score.layout} | {name: getattr(self, name) for name in facts}

    def __str__(self) -> str:
        summary = f"{self.score}: split {self.split} of {self.data}, {self.decoder} decoder"
        summary += f" with the language model {self.languages[0]}" if self.languages else ""
        summary += f", rescored by {self.rescore}." if self.rescore else "."
        if not (self.cer_interval and self.wer_interval):
            return summary
        cer, wer = map(describe_interval, (self.cer_interval, self.wer_interval))
        return f"{summary}\n95% intervals, resampling {self.resampled}: CER {cer}, WER {wer}."


def evaluate(
    model: str | Path,
    real: Real,
    *,
    split: str | None = None,
    decoder: str | None = None,
    lm: str | Path | None = None,
    lang: str = ANY_LANGUAGE,
    rescore: str | Path | None = None,
    detector: str | Path | None = None,
    device: str = "auto",
) -> Evaluation:
    """Score a model on a split: by default, on lines that it has not been trained on."""
    offline = isinstance(real, RealData) and real.offline
    recogniser = load(model, device, lm, lang=lang, rescore=rescore, detector=detector, offline=offline)
    _say_if_unfinished(model)
    decoder = recogniser.choose_decoder(decoder)
    data = open_real(real, recogniser.architecture.reads_pages)
    split, source = (split, data.split(split)) if split else unseen_split(model, data)
    unit = data.unit
    _say_if_unreadable(source, recogniser.alphabet.letters)
    judged = JUDGES[unit](recogniser, source, decoder)
    bar = tqdm(judged, total=len(source), unit=f" {unit}", leave=False, disable=None)
    score, pages, parts = Score(), defaultdict[str, Score](Score), defaultdict[int, Score](Score)
    confusions, worst = Counter[tuple[str, str]](), list[tuple[int, int, Sample, str]]()
    for number, (line, text, own) in enumerate(bar):
        score += own
        pages[line.page] += own
        parts[number % MOST_PARTS] += own
        edits = Levenshtein.editops(line.text, text)
        confusions.update(
            (
                line.text[edit.src_pos] if edit.tag != "insert" else "",
                text[edit.dest_pos] if edit.tag != "delete" else "",
            )
            for edit in edits
        )
        if edits:
            keep = heapq.heappush if len(worst) < WORST_LINES else heapq.heappushpop
            keep(worst, (len(edits), -number, line, text))
    by_page = _FEWEST_PAGES <= len(pages) < len(source)
    cer, wer = confidence_intervals(list(pages.values() if by_page else parts.values()))
    lines_shown = [(line, text) for _, _, line, text in sorted(worst, reverse=True)]
    resampled = "pages" if by_page else unit
    how = recogniser.languages_used(decoder), str(rescore) if rescore else None
    return Evaluation(
        score, cer, wer, resampled, data.description, split, decoder, confusions, lines_shown, *how
    )


def evaluate_detector(
    model: str | Path, real: Real, *, split: str | None = None, device: str = "auto"
) -> LinesFound:
    """Score a line detector on pages with drawn lines: by default, on those that it has not been trained on."""
    detector, data = load_detector(model, device), open_drawn(real)
    _say_if_unfinished(model)
    return score_detector(detector, data.split(split) if split else unseen_split(model, data)[1])


def _say_if_unfinished(model: str | Path) -> None:
    if is_unfinished(Path(model)):
        log.warning(
            f"The run in {model} is unfinished, so this scores its model so far. Repeat its command to finish it."
        )


def _say_if_unreadable(source: LineSource, known: str) -> None:
    """Labels show their script. A model's confidence does not."""
    letters = [each for each in source.characters if each.isalpha()]
    if 2 * len(lacking := [each for each in letters if each not in known]) > len(letters):
        log.warning(
            f"This model cannot read the script of these lines: it lacks {' '.join(lacking[:20])}. "
            "Fine-tune it on such lines first."
        )
