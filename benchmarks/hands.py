"""What each recipe teaches: Swift from nothing for 2,000 steps on its lines alone, then greedy CER on real handwriting.

    python benchmarks/hands.py TRIAL... --fonts DIR --text DIR --real DIR [--baseline PROGRAM]

--text holds en.txt, and the other languages in languages/. --real holds a folder for each measuring set, of which at
most 1,000 lines are scored. IAM is found as `trainer` finds it. With --baseline, the lines come from the default recipe
of that `synthgen` program, which may be an older version. The trials of Western text then share one model.
"""

import argparse
import functools
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

import trainer
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real

WHOLE_LINES = 60_000


class Trial(NamedTuple):
    recipe: str
    text: str
    sets: str
    lines: int = WHOLE_LINES
    """Enough for each to be seen once."""


WESTERN = "en.txt:6 languages/fr.jsonl:3 languages/de.txt:0.5"
COLLECTIONS = "CREMMA-MSS-18 CREMMA-MSS-19 FONDUE-FR-MSS-18 timeuscorpus"
MOST_SCORED = 1000
TRIALS = {
    "default": Trial("default", WESTERN, "iam"),
    "cursive": Trial("cursive", WESTERN, f"stanford peraire hooker registers {COLLECTIONS} iam"),
    "kurrent": Trial("kurrent", "languages/de.txt", "kurrent"),
    "fields": Trial("fields", "en.txt", "amounts", 130_000),
    "russian": Trial("words", "languages/ru.txt", "russian", 150_000),
    "polish": Trial("words", "languages/pl.txt", "polish", 150_000),
    "hindi": Trial("words", "languages/hi.txt", "hindi", 150_000),
    "vietnamese": Trial("default", "languages/vi.txt", "vietnamese"),
}


def error_rate(model: trainer.Recogniser, real: str | Path) -> float:
    lines = list(each_line(open_real(real).split("val" if real == "iam" else "all")))[:MOST_SCORED]
    truths, readings = [line.text for line in lines], model.read((line.grey() for line in lines), "greedy")
    if "".join(truths).isdigit():  # amounts are labelled with their digits alone
        readings = [re.sub(r"\D", "", text) for text in readings]
    return 100 * sum(map(Levenshtein.distance, readings, truths)) / sum(map(len, truths))


def trained(trial: Trial, options: argparse.Namespace) -> trainer.Recogniser:
    with tempfile.TemporaryDirectory() as folder:
        shards, run = Path(folder, "shards"), Path(folder, "run")
        program = [options.baseline] if options.baseline else [sys.executable, "-m", "synthgen"]
        arguments = [f"--fonts={options.fonts}", f"--out={shards}"]
        arguments += [f"--corpus={options.text / each}" for each in trial.text.split()]
        own = [f"--recipe={trial.recipe}", f"--lines={trial.lines}"]
        arguments += [f"--lines={WHOLE_LINES}"] if options.baseline else own
        subprocess.run([*program, "render", "--offline", *arguments], check=True, stdout=sys.stderr)
        settings = trainer.Training(steps=options.steps, batch_lines=16, validations=1)
        trainer.pretrain(shards, out=run, settings=settings)
        return trainer.load(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trials", nargs="+", choices=TRIALS)
    for name in ("fonts", "text", "real"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--baseline")
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    model_of = functools.cache(lambda name: trained(TRIALS[name], options))
    for name in options.trials:
        trial = TRIALS[name]
        shared = options.baseline and name in ("cursive", "kurrent", "fields")
        model = model_of("default" if shared else name)
        for each in trial.sets.split():
            error = error_rate(model, each if each == "iam" else options.real / each)
            print(f"| {name} | {each} | {error:.1f} |", flush=True)


if __name__ == "__main__":
    main()
