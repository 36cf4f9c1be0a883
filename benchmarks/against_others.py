"""Lines per CPU-second of our default model, and of kraken's and PyLaia's default networks, through their commands.

    python benchmarks/against_others.py [--kraken BIN] [--pylaia BIN]

BIN is the folder with that program's commands, in an environment of its own. All get one thread and the same
rendered lines, 128 px high, which is what PyLaia's manual asks for. Each command runs on few lines and on more, and
the difference counts, so that start-up does not.
"""

import argparse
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


def ours(folder: Path, pictures: list[Path]) -> tuple[float, float]:
    def training(count: int) -> list:
        paths = ["--data", folder / f"shards{count}", "--out", folder / f"run{count}"]
        return [*TRAINER, "pretrain", *paths, "--device", "cpu", "--workers", 0, "--overwrite"]

    def reading(count: int) -> list:
        return [*TRAINER, "predict", "pretrained", *pictures[:count], "--device", "cpu"]

    cpu_seconds(reading(1))
    return rate(training, 300, 2300), rate(reading, 50, 2050)


def kraken(commands: Path, folder: Path, pictures: list[Path]) -> tuple[float, float]:
    ketos = [commands / "ketos", "--device", "cpu", "--workers", "0"]
    (held_out := folder / "validation.list").write_text(f"{pictures[-1]}\n")

    def training(count: int) -> list:
        options = ["-f", "path", "-q", "fixed", "-N", 1, "-e", held_out, "-o", folder / f"kraken{count}"]
        return [*ketos, "train", *options, *pictures[:count]]

    def reading(count: int) -> list:
        return [
            *ketos,
            "test",
            "-f",
            "path",
            "-m",
            next(folder.glob("kraken10/*.safetensors")),
            *pictures[:count],
        ]

    cpu_seconds([*ketos, "train", "--help"])
    return rate(training, 10, 130), rate(reading, 10, 250)


def pylaia(commands: Path, folder: Path) -> tuple[float, float]:
    synthgen.export(folder / "shards2300", "pylaia", data := folder / "pylaia")
    symbols, images = data / "syms.txt", f"[{data / 'images'}]"
    common = ["--common.train_path", data, "--trainer.progress_bar_refresh_rate", 0]

    def first(count: int, table: str) -> Path:
        (path := data / f"{count}{table}").write_text(
            "".join((data / table).read_text().splitlines(True)[:count])
        )
        return path

    def training(count: int) -> list:
        tables = first(count, "train.txt"), first(1, "train.txt")
        return [
            commands / "pylaia-htr-train-ctc",
            symbols,
            images,
            *tables,
            *common,
            "--trainer.max_epochs",
            1,
        ]

    def reading(count: int) -> list:
        return [
            commands / "pylaia-htr-decode-ctc",
            symbols,
            first(count, "train_ids.txt"),
            "--img_dirs",
            images,
            *common,
        ]

    cpu_seconds([commands / "pylaia-htr-create-model", symbols, *common[:2]])
    return rate(training, 8, 128), rate(reading, 8, 328)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kraken", type=Path)
    parser.add_argument("--pylaia", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, recipe = Path(scratch), synthgen.Recipe(height=128)
        for lines in (300, 2300):
            synthgen.render(
                folder / f"shards{lines}",
                lines=lines,
                validation=10,
                recipe=recipe,
                corpus="starter",
                offline=True,
            )
        synthgen.export(folder / "shards2300", "pairs", folder / "pairs")
        pictures = sorted(folder.glob("pairs/train-*/*.jpg"))
        rates = {"PyLaia": pylaia(options.pylaia, folder)} if options.pylaia else {}
        rates |= {"kraken": kraken(options.kraken, folder, pictures)} if options.kraken else {}
        own = ours(folder, pictures)
    for name, (training, reading) in ({"Ours": own} | rates).items():
        print(
            f"{name}: trains {training:.1f} ({own[0] / training:.1f} x), reads {reading:.1f} ({own[1] / reading:.1f} x)"
        )


if __name__ == "__main__":
    main()
