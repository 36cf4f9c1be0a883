"""Every model on the same budget, and the papers' comparisons, beside the published figures.

    python benchmarks/models.py SHARDS [--pretrain MINUTES] [--finetune MINUTES] [--only NAME...] [--out runs/models]

Each is pretrained on SHARDS, fine-tuned on IAM (found as `trainer` finds it) and scored on IAM's validation lines.
Finished runs are kept in --out, so the same command continues. The published figures are CER / WER on test lines,
after hours or days on a GPU; only the direction of a comparison can be expected to carry over.
"""

import argparse
import json
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import trainer


@dataclass(frozen=True)
class Trial:
    model: str
    published: str = ""
    sizes: dict[str, Any] = field(default_factory=dict)
    synthetic: bool = True
    lined: bool = False
    augment: str | None = None


TRIALS = {
    "swift": Trial("swift"),
    "light-transformer": Trial("light-transformer", "IAM 4.76 / 16.31"),
    "light-transformer-encoder": Trial("light-transformer-encoder", "IAM 6.15 / 24.02"),
    "large-transformer": Trial("large-transformer", "IAM 4.87 / 17.67"),
    "crnn": Trial("crnn", "IAM 5.66 / 21.62"),
    "easter-3x3": Trial("easter-3x3"),
    "easter-5x3": Trial("easter-5x3"),
    "cnn-blstm": Trial("cnn-blstm", "RIMES 6.88"),
    "cnn-dense": Trial("cnn-dense", "RIMES 19.03"),
    "g-cnn": Trial("g-cnn", "RIMES 10.03"),
    "light-transformer-ce": Trial("light-transformer-ce", "IAM 6.76 / 19.62"),
    "light-transformer, no synthetic data": Trial("light-transformer", "IAM 5.70 / 18.86", synthetic=False),
    "easter-3x3, plain CTC": Trial("easter-3x3", sizes={"character_weight": 0.5}),
    "cnn-blstm, lined paper": Trial("cnn-blstm", "RIMES 9.27", lined=True),
    "cnn-blstm, six augmentations": Trial("cnn-blstm", "RIMES 5.94", augment="coquenet"),
}


def lines_a_second(run: Path) -> float:
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    return last["lines"] / last["seconds"]


def measure(name: str, trial: Trial, options: argparse.Namespace) -> str:
    architecture = trainer.ARCHITECTURES[trial.model]
    architecture = replace(architecture, sizes={**architecture.sizes, **trial.sizes})
    settings = trainer.Training(validations=1, workers=options.workers, overwrite=True)
    start = options.out / f"pretrain {name if trial.sizes else trial.model}"
    if trial.synthetic and not (start / "best.safetensors").exists():
        trainer.pretrain(
            options.shards,
            model=architecture,
            out=start,
            settings=replace(settings, minutes=options.pretrain),
        )
    iam, run = trainer.RealData("iam", lined_paper=trial.lined), options.out / f"finetune {name}"
    settings = replace(
        settings, minutes=options.finetune + options.pretrain * (not trial.synthetic), augment=trial.augment
    )
    outcome = trainer.finetune(
        iam, start=start if trial.synthetic else "scratch", model=architecture, out=run, settings=settings
    )
    quick = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    model, pictures = (
        trainer.load(run),
        [each.picture for each in trainer.predict(run, options.shards, limit=50)],
    )
    model.read(pictures[:1])
    started = time.process_time()
    model.read(pictures)
    reading = len(pictures) / (time.process_time() - started)
    cells = [
        f"{architecture.parameter_count() / 1e6:.1f}M",
        f"{outcome.score.cer:.1f} / {outcome.score.wer:.1f}",
    ]
    cells += [f"{quick['cer']:.1f} / {quick['wer']:.1f}", f"{lines_a_second(run):.0f}", f"{reading:.0f}"]
    return f"| {name} | {' | '.join(cells)} | {trial.published} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--pretrain", type=float, default=1.0)
    parser.add_argument("--finetune", type=float, default=1.0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--out", type=Path, default=Path("runs/models"))
    options = parser.parse_args()
    options.out = options.out / f"{options.pretrain:g}+{options.finetune:g}"
    print(
        "| model | size | CER / WER | greedy | trains, lines/s | reads, lines/CPU-s | published |\n"
        + "|---" * 7
        + "|"
    )
    for name in options.only:
        if not (row := options.out / f"{name}.txt").exists():
            row.write_text(measure(name, TRIALS[name], options))
        print(row.read_text(), flush=True)


if __name__ == "__main__":
    main()
