"""Everything that needs a GPU, in steps of under ten minutes and with no network.

    python benchmarks/gpu.py STEP... [--fonts DIR] [--text FILE] [--out runs/gpu] [--tiny]

    tests      the tests that skip without a GPU
    render     shards for the steps below
    speed      each model's lines a second and share of time waiting for data, against a plain eager fp32 loop
    pretrain   the light Transformer, 9 minutes
    finetune   that on IAM, 9 minutes
    scratch    the light Transformer on IAM alone, 9 minutes
    pages      shards of pages for the steps below
    dan, faster-dan, weighted-collapse-mdlstm
               that model at its published size on those pages, for --minutes; repeat the step until it ends
    paragraphs weighted-collapse-mdlstm from its run above, and weighted-collapse, on IAM's paragraphs
    decoding   dan against faster-dan on pages of 25 lines

Start it through gpu.py, which can also run it from a pack. IAM is found as `trainer` finds it.
--tiny shrinks every step, to try the script on a CPU.
"""

import argparse
import itertools
import json
import logging
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import torch
from pages import decode

import synthgen
import trainer
from trainer.core.devices import choose_device
from trainer.data.batches import collate
from trainer.data.lines import each_line
from trainer.data.sources.synthetic import ShardLines

PAGE_MODELS = ("dan", "faster-dan", "weighted-collapse-mdlstm")
STEPS = (
    "tests",
    "render",
    "speed",
    "pretrain",
    "finetune",
    "scratch",
    "pages",
    *PAGE_MODELS,
    "paragraphs",
    "decoding",
)
MODEL, PLAIN_BATCH, PAUSE_SECONDS = "light-transformer", 32, 570


class PlainLines(torch.utils.data.Dataset):
    def __init__(self, model: trainer.Recogniser, lines: list) -> None:
        self.prepare, self.encode, self.lines = model.preprocessing, model.alphabet.encode, lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int) -> tuple:
        return self.prepare(self.lines[index].grey()), self.encode(self.lines[index].text)


def as_batch(pairs: list) -> object:
    return collate(*zip(*pairs, strict=True))


def plain_speed(name: str, shards: Path, steps: int, batch_lines: int) -> float:
    """The loop that people write first: shuffled batches padded to their widest line, fp32, AdamW."""
    source, device = ShardLines(shards), choose_device()
    model = trainer.Recogniser.untrained(trainer.ARCHITECTURES[name], source.characters)
    lines = PlainLines(model, list(itertools.islice(each_line(source), (steps + 1) * batch_lines)))
    loader = torch.utils.data.DataLoader(lines, batch_lines, shuffle=True, num_workers=2, collate_fn=as_batch)
    optimiser, times = torch.optim.AdamW(model.network.to(device).parameters()), []
    for batch in loader:
        optimiser.zero_grad()
        moved = {name: getattr(batch, name).to(device) for name in ("images", "widths", "labels")}
        loss = model.network.loss(replace(batch, **moved))
        loss.backward()
        optimiser.step()
        loss.item()
        times.append(time.perf_counter())
    timed = times[len(times) // 4 :]
    return (len(timed) - 1) * batch_lines / (timed[-1] - timed[0])


def our_speed(name: str, shards: Path, settings: trainer.Training) -> tuple[float, float]:
    """Lines a second and the share spent waiting, leaving out the start, in which kernels are chosen."""
    with tempfile.TemporaryDirectory() as run:
        trainer.pretrain(shards, model=name, out=run, settings=settings)
        records = [json.loads(row) for row in Path(run, "metrics.jsonl").read_text().splitlines()]
    reports = [
        dict.fromkeys(("lines", "seconds", "waiting"), 0),
        *(each for each in records if "loss" in each),
    ]
    first, last = reports[len(reports) // 4], reports[-1]
    seconds = last["seconds"] - first["seconds"]
    return (last["lines"] - first["lines"]) / seconds, (last["waiting"] - first["waiting"]) / seconds


def run_step(step: str, options: argparse.Namespace) -> None:
    shards, tiny = options.out / "shards", options.tiny
    settings = (
        trainer.Training(steps=2, batch_lines=2, validations=1) if tiny else trainer.Training(minutes=9)
    )
    if step == "tests":
        tests = Path(__file__).parent.parent / "tests/trainer"
        left_out = [
            f"--ignore={tests}/test_{name}.py" for name in ("books", "rescoring")
        ]  # need large libraries
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", tests, *left_out, "-k", "cuda or mps or gpu"], check=True
        )
    elif step == "render":
        inputs = {"fonts": options.fonts, "corpus": options.text or "starter", "offline": True}
        synthgen.render(shards, lines=60 if tiny else 1_000_000, **inputs)
    elif step == "speed":
        line_models = [name for name, each in trainer.ARCHITECTURES.items() if each.unit == "lines"]
        for name in ["easter-3x3"] if tiny else line_models:
            plain = plain_speed(name, shards, *((4, 2) if tiny else (80, PLAIN_BATCH)))
            short = (
                trainer.Training(steps=3, batch_lines=2, validations=1)
                if tiny
                else trainer.Training(minutes=0.3, validations=1)
            )
            ours, waiting = our_speed(name, shards, short)
            print(
                f"{name}: {ours:.0f} lines/s, {ours / plain:.1f} x the plain loop, {waiting:.0%} waiting",
                flush=True,
            )
    elif step == "pretrain":
        print(step, trainer.pretrain(shards, model=MODEL, out=options.out / step, settings=settings).score)
    else:
        start, real = options.out / "pretrain" if step == "finetune" else "scratch", shards if tiny else "iam"
        print(
            step,
            trainer.finetune(real, start=start, model=MODEL, out=options.out / step, settings=settings).score,
        )


def run_page_step(step: str, options: argparse.Namespace) -> None:
    out, tiny = options.out, options.tiny
    short = trainer.Training(steps=1, batch_lines=1, validations=1, workers=0)
    if step == "pages":
        inputs = {"fonts": options.fonts, "corpus": options.text or "starter", "offline": True}
        plain = {"letter": 0, "manuscript": 0, "double": 0, "lines": [2, 13]}
        for name, shape in {"pages": {}, "plain": plain}.items():
            recipe = synthgen.Recipe().updated(
                {"page": plain | {"lines": 1, "line_length": 10} if tiny else shape}
            )
            synthgen.render(
                out / name, pages=4 if tiny else 50_000, validation=1 if tiny else 6, recipe=recipe, **inputs
            )
    elif step in PAGE_MODELS:
        settings = short if tiny else trainer.Training(minutes=options.minutes, validations=2)
        # Like Ctrl-C, this saves the run, so that a long one can go on in the next step.
        pause = threading.Timer(PAUSE_SECONDS, signal.raise_signal, [signal.SIGINT])
        pause.start()
        try:
            data = out / ("pages" if "dan" in step else "plain")
            print(step, trainer.pretrain(data, model=step, out=out / step, settings=settings).score)
        except KeyboardInterrupt:
            sys.exit(f"{step} is paused. Repeat the step to go on.")
        finally:
            pause.cancel()
    elif step == "paragraphs":
        settings, real = (
            (short, out / "plain") if tiny else (trainer.Training(minutes=3.5, validations=1), "iam")
        )
        for model, start in {PAGE_MODELS[2]: out / PAGE_MODELS[2], "weighted-collapse": "pretrained"}.items():
            print(
                model,
                trainer.finetune(
                    real, start=start, model=model, out=out / f"iam-{model}", settings=settings
                ).score,
            )
    else:
        decode(str(out / "dan"), str(out / "faster-dan"), lines=1 if tiny else 25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="+", choices=STEPS)
    parser.add_argument("--fonts")
    parser.add_argument("--text")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"))
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    print(f"trainer is {Path(trainer.__file__).parent}, with torch {torch.__version__} on {choose_device()}.")
    for step in options.steps:
        (run_step if STEPS.index(step) < STEPS.index("pages") else run_page_step)(step, options)


if __name__ == "__main__":
    main()
