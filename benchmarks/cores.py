"""How much faster training and reading are on all the cores than on one, with default options.

    python benchmarks/cores.py SHARDS [--model swift] [--steps 200] [--lines 2000]

Run it on a quiet machine. Virtual cores often share their hardware, so it also runs a one-core process on each
core. No way of sharing the work can gain more than those do.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import synthgen
import trainer


def measure(options: argparse.Namespace) -> tuple[float, float, float]:
    """Lines a second in training and in reading, without the start, and how many cores reading keeps busy."""
    with tempfile.TemporaryDirectory() as run:
        settings = trainer.Training(steps=options.steps, validations=1, device="cpu")
        trainer.pretrain(options.shards, model=options.model, out=run, settings=settings)
        records = [json.loads(row) for row in Path(run, "metrics.jsonl").read_text().splitlines()]
        first, last, model = records[len(records) // 3], records[-1], trainer.load(run, "cpu")
    list(trainer.predict(model, options.shards, limit=32, details=False))
    started, used = time.perf_counter(), time.process_time()
    count = sum(1 for _ in trainer.predict(model, options.shards, limit=options.lines, details=False))
    seconds, used = time.perf_counter() - started, time.process_time() - used
    training = (last["lines"] - first["lines"]) / (last["seconds"] - first["seconds"])
    return training, count / seconds, used / seconds


def total(options: argparse.Namespace, processes: int, cores: int) -> list[float]:
    os.environ["OMP_NUM_THREADS"] = str(cores)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        return [sum(column) for column in zip(*pool.map(measure, [options] * processes), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--model", default="swift")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--lines", type=int, default=2000)
    options, cores = parser.parse_args(), synthgen.usable_cores()
    if options.steps <= 40:
        parser.error(
            "Timing starts at a run's second report, at step 40 or later, so --steps must be larger."
        )
    alone = total(options, 1, 1)
    print(f"One core trains on {alone[0]:.0f} lines a second, and reads {alone[1]:.0f}.")
    for name, shape in {f"{cores} cores": (1, cores), f"{cores} separate processes": (cores, 1)}.items():
        training, reading, busy = total(options, *shape)
        print(
            f"{name}: {training / alone[0]:.2f} times as fast in training, and {reading / alone[1]:.2f} times in "
            f"reading, which keeps {busy:.2f} cores busy."
        )


if __name__ == "__main__":
    main()
