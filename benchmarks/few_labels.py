"""How far 50 labelled lines go, with the true labels standing in for a corrector.

    python benchmarks/few_labels.py MODEL SET... --minutes M | --steps N [--draws 3] [--only WAY...]

Sets are as for adapting.py. Lines are labelled on three pages in four, and the CER is that on the others.
"""

import argparse
import random
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from adapting import cer, divided, write_lines

import trainer
from trainer.data.lines import Sample

WAYS = {"50": 50, "150": 150, "50+unlabelled": 50, "50-doubted": 50}


def most_doubted_first(model: str, lines: list[Sample]) -> list[Sample]:
    """By the errors that a line is expected to have, less a tenth for each more doubted line on its page."""
    read = trainer.load(model).transcribe(line.grey() for line in lines)
    errors = {line: len(each.text) * (1 - each.confidence) for line, each in zip(lines, read, strict=True)}
    taken = Counter()
    for line in sorted(lines, key=errors.get, reverse=True):
        errors[line] *= 0.9 ** taken[line.page]
        taken[line.page] += 1
    return sorted(lines, key=errors.get, reverse=True)


def trial(model: str, name: str, way: str, settings: trainer.Training) -> float:
    lines, others = divided(name)
    with tempfile.TemporaryDirectory() as work:
        bare = write_lines(lines, Path(work, "bare"))
        order = random.Random(settings.seed).sample(lines, len(lines))
        order = most_doubted_first(model, lines) if "doubted" in way else order
        labelled = write_lines(order[: WAYS[way]], Path(work, "labelled"), labelled=True)
        unlabelled = bare if "unlabelled" in way else ()
        run = trainer.finetune(
            labelled, start=model, unlabelled=unlabelled, out=Path(work, "run"), settings=settings
        )
        return cer(run.model, others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--minutes", type=float)
    length.add_argument("--steps", type=int)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=WAYS, default=WAYS)
    options = parser.parse_args()
    for name in options.sets:
        print(f"{Path(name).name}: {cer(options.model, divided(name)[1]):.1f} before", flush=True)
        for way in options.only:
            draws = (trainer.Training(options.minutes, options.steps, seed) for seed in range(options.draws))
            rates = [trial(options.model, name, way, settings) for settings in draws]
            print(
                f"  {way}: {statistics.fmean(rates):.1f} ({', '.join(f'{each:.1f}' for each in rates)})",
                flush=True,
            )


if __name__ == "__main__":
    main()
