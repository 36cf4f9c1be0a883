"""The speed of everything to do with pages, in CPU time.

python benchmarks/pages.py render FONTS TEXT          a line on a page, against a lone line
python benchmarks/pages.py decode DAN FASTER_DAN      two trained models on pages of 25 lines
python benchmarks/pages.py loer                       layouts of 30 regions
"""

import random
import sys
import tempfile
import time

import numpy as np
import torch
from render_speed import run_synthgen

import synthgen
import trainer
from trainer.core.page_preprocessing import prepare
from trainer.data.page_batches import stack_pages
from trainer.evaluation.graph_distance import layout_distance


def render(fonts: str, text: str) -> None:
    """The whole commands, with one worker."""
    options, costs = ["--offline", "--fonts", fonts, "--corpus", text, "--workers", 1], {}
    for command, unit, count in (
        ("pages", "pages", 5),
        ("render", "lines", 60_000),
        ("pages", "pages", 3000),
    ):
        with tempfile.TemporaryDirectory() as out:
            cost = run_synthgen(command, f"--{unit}", count, "--out", out, *options)
            shards = synthgen.Shards(out)
            pages = (page for record in shards.records for page in shards.pages(record))
            lines = (
                count if unit == "lines" else sum(len(each.lines) for page in pages for each in page.regions)
            )
        costs[unit] = np.array([cost.cpu_seconds / lines, cost.cpu_seconds / shards.manifest.characters])
    by_line, by_character = costs["pages"] / costs["lines"]
    print(
        f"{count / cost.cpu_seconds:.0f} pages of {lines / count:.1f} lines per CPU-second, {cost.megabytes:.0f} MB. "
        f"A line costs {by_line:.2f} x a lone line, and a character {by_character:.2f} x."
    )


@torch.inference_mode()
def decode(*runs: str, lines: int = 25) -> None:
    only_paragraphs = {
        "letter": 0,
        "manuscript": 0,
        "double": 0,
        "lines": lines,
        "line_length": 48 if lines > 1 else 10,
    }
    recipe = synthgen.Recipe().updated({"page": only_paragraphs})
    pages = list(synthgen.SyntheticPages(recipe=recipe, length=7, seed=77, corpus="starter", offline=True))
    models, seconds, written = [trainer.load(run) for run in runs], np.zeros((2, 2)), np.zeros((2, 2))
    for number, page in enumerate(pages):
        for side, model in enumerate(models):
            network, started = model.network.eval(), time.process_time()
            image, _ = stack_pages([prepare(page["image"], model.preprocessing.height).ink])
            memory = network.look(image.to(network.head.weight.device))
            memory.wide[0].sum().item()  # waits for a GPU
            encoded = time.process_time()
            parts = [part for part in network.write(memory, model.alphabet.kinds) if part[0].cell]
            if number:  # the first page warms up
                seconds[side] += encoded - started, time.process_time() - encoded
                written[side] += len(parts), sum(map(len, parts))
    for model, (before, decoding), (found, characters) in zip(models, seconds / 6, written / 6, strict=True):
        print(
            f"{model.architecture.name}: {found:.1f} lines and {characters:.0f} characters a page, "
            f"{1e3 * before:.0f} ms to prepare and encode, {1e3 * decoding:.0f} ms to decode"
        )
    seconds[:, 1] *= max(written[:, 1].min(), 1) / np.maximum(
        written[:, 1], 1
    )  # writing too much must not look like a gain
    decoding, whole = seconds[0, 1] / seconds[1, 1], seconds[0].sum() / seconds[1].sum()
    print(f"For as many characters, decoding is {decoding:.1f} x as fast; picture to text {whole:.1f} x.")


def loer() -> None:
    """Unrelated layouts are the slowest, as the search cannot stop early."""
    chance, times = random.Random(0), []
    for _ in range(11):
        layouts = [
            [synthgen.Region(chance.choice("abcdefg"), synthgen.TOP, np.empty(0)) for _ in range(30)]
            for _ in range(2)
        ]
        started = time.process_time()
        layout_distance(*layouts)
        times.append(time.process_time() - started)
    print(f"LOER of 30 regions: at most {max(times[1:]):.2f} s, once its code is loaded.")


if __name__ == "__main__":
    {"render": render, "decode": decode, "loer": loer}[sys.argv[1]](*sys.argv[2:])
