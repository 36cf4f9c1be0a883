"""Lines per second of each model, training and reading, through the same calls as the commands.

    python benchmarks/training_speed.py shards [--steps 100] [--precision fp32] [--device cpu]

Training time includes preparing batches, and leaves out the first 20 steps, in which kernels are compiled.
Reading time runs from JPEG bytes to text. Joint decoding takes as long as the text it writes, so time it
with a trained model: --read runs/finetune.
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path

import trainer
from trainer.data.lines import each_line
from trainer.formats.real import open_real

READ_LINES = 300


def training_speed(run: Path) -> float:
    records = [json.loads(row) for row in (run / "metrics.jsonl").read_text().splitlines()]
    first, last = records[0], records[-1]
    return (last["lines"] - first["lines"]) / (last["seconds"] - first["seconds"])


def reading_speed(model: trainer.Recogniser, shards: Path, decoder: str) -> float:
    lines = list(itertools.islice(each_line(open_real(shards).split("train")), READ_LINES))
    start = time.perf_counter()
    model.score(lines, decoder)
    return len(lines) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--model", action="append", choices=trainer.ARCHITECTURES, help="default: all")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--read", type=Path, help="only time this trained model's decoders")
    options = parser.parse_args()
    if options.steps <= 20:
        parser.error("--steps must be above 20")

    if options.read:
        model = trainer.load(options.read, options.device)
        for decoder in model.network.decoders:
            print(f"{decoder:<8}reads {reading_speed(model, options.shards, decoder):.0f} lines/s")
        return
    settings = trainer.Training(
        steps=options.steps, validations=1, precision=options.precision, device=options.device
    )
    for name in options.model or trainer.ARCHITECTURES:
        with tempfile.TemporaryDirectory() as run:
            trainer.pretrain(options.shards, model=name, out=run, settings=settings)
            reading = reading_speed(trainer.load(run, options.device), options.shards, "ctc")
            print(
                f"{name:<20}trains {training_speed(Path(run)):.0f} lines/s, reads {reading:.0f} lines/s (ctc)"
            )


if __name__ == "__main__":
    main()
