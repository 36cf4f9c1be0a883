"""Lines per CPU-second of our default model and of kraken's default network, through their commands.

    python benchmarks/against_kraken.py KETOS

KETOS is kraken's `ketos`, in an environment of its own. Both get the same rendered lines and one thread. Each
command runs on few lines and on more, and the difference counts, so that start-up does not.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import synthgen

TRAINER = [sys.executable, "-m", "trainer"]


def cpu_seconds(command: list) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        list(map(str, command)), env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True, capture_output=True
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def rate(command: Callable[[int], list], few: int, more: int) -> float:
    short = cpu_seconds(command(few))
    return (more - few) / (cpu_seconds(command(more)) - short)


def main(ketos: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for lines in (300, 2300):
            synthgen.render(
                folder / f"shards{lines}", lines=lines, validation=10, corpus="starter", offline=True
            )
        synthgen.export(folder / "shards2300", "pairs", folder / "pairs")
        pictures = sorted(folder.glob("pairs/train-*/*.jpg"))
        (held_out := folder / "validation.list").write_text(f"{pictures[-1]}\n")
        kraken = [ketos, "--device", "cpu", "--workers", "0"]

        def their_training(count: int) -> list:
            options = ["-f", "path", "-q", "fixed", "-N", 1, "-e", held_out, "-o", folder / f"kraken{count}"]
            return [*kraken, "train", *options, *pictures[:count]]

        def their_reading(count: int) -> list:
            return [
                *kraken,
                "test",
                "-f",
                "path",
                "-m",
                next(folder.glob("kraken10/*.safetensors")),
                *pictures[:count],
            ]

        def our_training(count: int) -> list:
            paths = ["--data", folder / f"shards{count}", "--out", folder / f"run{count}"]
            return [*TRAINER, "pretrain", *paths, "--device", "cpu", "--workers", 0, "--overwrite"]

        def our_reading(count: int) -> list:
            return [*TRAINER, "predict", "pretrained", *pictures[:count], "--device", "cpu"]

        for warm_up in (our_reading(1), [*kraken, "train", "--help"]):
            cpu_seconds(warm_up)
        training = rate(our_training, 300, 2300), rate(their_training, 10, 130)
        reading = rate(our_reading, 50, 1050), rate(their_reading, 10, 250)
    for name, (ours, theirs) in {"Training": training, "Reading": reading}.items():
        print(f"{name}: ours {ours:.1f}, kraken {theirs:.1f} lines per CPU-second: {ours / theirs:.1f} x")


if __name__ == "__main__":
    main(*sys.argv[1:])
