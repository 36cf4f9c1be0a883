"""Learning from unlabelled lines in rounds: read them, train on the readings that can be trusted, and read again.

A reading teaches the network something because the language model has had a part in it, and because the network must
give it again from a strongly distorted picture. Each round is a run of its own, in a folder below the whole job's.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock, Timeout

import synthgen
from synthgen import UserError
from trainer.core.cores import side_by_side
from trainer.core.notices import log
from trainer.core.preprocessing import Pixels
from trainer.core.settings import Training
from trainer.data.lines import Line, LineSource, ListedLines, stable_hash
from trainer.data.windows import SyntheticMix
from trainer.inference.found_lines import FoundLine, FoundLines
from trainer.inference.loading import BEST, LAST, is_unfinished, load, model_hash
from trainer.inference.nonsense import letter_costs
from trainer.inference.recogniser import LineRecogniser, chunks
from trainer.training.defaults import Stage
from trainer.training.loop import train
from trainer.training.recognition import Recognition

_MOST_LINES, _LINES_A_STEP, _STEPS_A_MINUTE = (
    50_000,
    2,
    200,
)  # more would take longer to read than to learn from
_PROBE_LINES = 300
_SHORTEST = 3  # characters
_RATE_SHARE = 0.25
# Slower than reading, and it may turn a name into a word. But its labels have up to a tenth fewer errors.
_TEACHING = {"beams": 100, "sway": 5.0}
_JOB = "job.json"


def sample_of(found: FoundLines, settings: Training) -> list[FoundLine]:
    """As many lines as the time can use, from all over the collection."""
    wanted = _LINES_A_STEP * (settings.steps or _STEPS_A_MINUTE * (settings.minutes or 0))
    most = min(max(round(wanted), 2 * _PROBE_LINES), _MOST_LINES)
    last = max(sorted(stable_hash(line.name) for line in found)[:most])
    return [line for line in found if stable_hash(line.name) <= last]


class Health(NamedTuple):
    """What shows without labels whether a model reads: how much it writes, and how much that is like language."""

    letters: int
    cost: float
    """Of a letter, in nats. The language model has had no part in these readings."""

    @classmethod
    def of(cls, model: LineRecogniser, pool: Sequence[FoundLine], lang: str) -> "Health":
        texts = model.read(_pictures(pool[:: len(pool) // _PROBE_LINES + 1]), "greedy")
        costs = np.concatenate([letter_costs(text, model.trie(lang), model.alphabet) for text in texts])
        return cls(len(costs), float(costs.mean()) if len(costs) else np.inf)


def trusted(model: LineRecogniser, pool: Sequence[FoundLine], share: float) -> list[Line]:
    """The best `share` of the writing, labelled with its reading. Short lines would be the surest, but teach least."""
    read = replace(model, search=_TEACHING).transcribe(_pictures(pool))
    order = sorted(range(len(pool)), key=lambda index: -read[index].confidence)
    order = [index for index in order if len(read[index].text) >= _SHORTEST]
    written = np.cumsum([0, *(len(read[index].text) for index in order)])
    return [
        pool[index].labelled(read[index].text)
        for index in order[: np.searchsorted(written, share * written[-1])]
    ]


def _pictures(lines: Sequence[FoundLine]) -> Iterator[Pixels]:
    for chunk in chunks(lines):
        yield from side_by_side(lambda line: line.labelled("").grey(), chunk)


@dataclass(frozen=True)
class Rounds:
    """What the rounds of a job share."""

    out: Path
    settings: Training
    lang: str
    mix: SyntheticMix | None

    def load(self, model: str | Path) -> LineRecogniser:
        recogniser = load(model, self.settings.device, lang=self.lang)
        assert isinstance(recogniser, LineRecogniser)
        return recogniser

    def folder(self, number: int) -> Path:
        return self.out / f"round-{number}"

    def is_done(self, number: int) -> bool:
        return (self.folder(number) / LAST).exists() and not is_unfinished(self.folder(number))

    def run(
        self, number: int, start: Path, lines: LineSource, val: LineSource, share: float, **stage: Any
    ) -> Path:
        """Train for a `share` of the job's length. Unless `stage` says otherwise, no language model is learned."""
        settings, folder = self.settings, self.folder(number)
        settings = replace(
            settings,
            minutes=settings.minutes and share * settings.minutes,
            steps=settings.steps and max(round(share * settings.steps), 1),
            seed=settings.seed + number,
            augment=settings.augment or "strong",
            validations=1,
            overwrite=True,  # on another machine a few readings may differ, and the round then begins again
        )
        torch.manual_seed(settings.seed)
        model = load(start, "cpu").grown(
            lines.characters + (self.mix.source.characters if self.mix else ""), {}
        )
        own = Stage(
            folder.name, lines, val, 1, True, _RATE_SHARE, initial_weights=model_hash(start), mix=self.mix
        )
        own = replace(replace(own, language_from=ListedLines([])), **stage)
        return train(Recognition(model, own), folder, settings).model


@contextmanager
def claimed(out: Path, identity: Mapping[str, Any], overwrite: bool) -> Iterator[None]:
    """A folder for a job of several rounds. It has a model of its own only once the job has ended."""
    job, wanted = out / _JOB, json.loads(json.dumps(identity, default=str))
    if not job.exists():
        if overwrite and (out / LAST).exists():
            raise UserError(f"{out} holds a run of another kind. Remove it, or choose another --out.")
        synthgen.refuse_occupied(out)
        out.mkdir(parents=True, exist_ok=True)
        synthgen.write_atomically(job, json.dumps(wanted).encode())
    try:
        lock = FileLock(out / ".lock").acquire(timeout=10)
    except Timeout:
        raise UserError(f"Another process is training in {out}. Choose another --out.") from None
    with lock:
        stored = json.loads(job.read_bytes())
        changed = [name for name in wanted if stored.get(name) != wanted[name]]
        if (out / BEST).exists() or changed:
            if not overwrite:
                held = (
                    "a finished run"
                    if (out / BEST).exists()
                    else f"a run that differs in {', '.join(changed)}"
                )
                raise UserError(f"{out} holds {held}. Choose another --out, or replace it with --overwrite.")
            (out / BEST).unlink(missing_ok=True)
            for folder in out.glob("round-[0-9]*"):
                shutil.rmtree(folder)
            synthgen.write_atomically(job, json.dumps(wanted).encode())
        elif any(out.glob("round-[0-9]*")):
            log.info(f"Continuing {out}.")
        try:
            yield
        except UserError:
            if not any(
                out.glob("round-[0-9]*")
            ):  # nothing is lost, and the corrected command can use the folder
                job.unlink()
                (out / ".lock").unlink(missing_ok=True)
            raise
