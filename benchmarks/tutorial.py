"""The tutorial's steps, with the CER and the minutes after each.

    python benchmarks/tutorial.py PAGES --out DIR

PAGES is a folder with PAGE or ALTO files. Three pages in four are bound into a PDF, and the CER is that on the drawn
lines of the others. The true labels stand in for the typed transcript, and for the person who corrects.
"""

import argparse
import json
import os
import random
import re
import time
from collections.abc import Callable
from pathlib import Path

from adapting import cer, divided
from aligning import drawn_pages, typed
from PIL import Image

import trainer
from synthgen.documents import Page
from trainer.data.sources.documents import scan_identity
from trainer.inference.corrections import Place

TYPED_PAGES, CORRECTED_LINES, MINUTES = 4, 50, 3


def correct(review: trainer.Review, pages: list[Page]) -> None:
    """Save what a person would, who skips a picture that is no whole line."""
    data = json.loads(re.search(r'id="data">(.*?)</script>', review.page.read_text("utf-8"))[1])
    with Path(review.corrections).open("w", encoding="utf-8") as file:
        for line in data["lines"]:
            page, found = pages[int(re.search(r"#p(\d+)", line["name"])[1]) - 1], Place("", line["box"])
            true = max(page.lines, key=lambda each: found.overlap(Place.of(page, each)))
            if found.overlap(Place.of(page, true)) and true.text.strip():
                row = {"name": line["name"] + line["fragment"], "text": " ".join(true.text.split())}
                print(json.dumps(row | {name: line[name] for name in ("page", "image")}), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    others = divided(str(options.pages.resolve()))[1]
    scored = {line.page for line in others}
    pages = [
        page
        for page in drawn_pages(options.pages.resolve())
        if scan_identity(page.picture, None) not in scored
    ]
    options.out.mkdir()
    os.chdir(options.out)
    first, *rest = (Image.open(page.picture) for page in pages)
    first.save("scan.pdf", save_all=True, append_images=rest, resolution=150, quality=92)
    chance = random.Random(0)
    Path("scan.txt").write_text(" ".join(typed(page, chance)[0] for page in pages[:TYPED_PAGES]), "utf-8")

    def step(name: str, work: Callable[[], object], model: str = "") -> object:
        began, result = time.monotonic(), work()
        minutes, shown = (time.monotonic() - began) / 60, len(result) if isinstance(result, list) else result
        print(
            f"| {name} | {minutes:.1f} | {f'{cer(model, others):.1f}' if model else ''} | {shown}", flush=True
        )
        return result

    def searchable(model: str, out: str, corrections: list[str]) -> list[trainer.Reading]:
        return list(trainer.predict_into(model, "scan.pdf", out, format="pdf", corrections=corrections))

    settings, labels = trainer.Training(minutes=MINUTES), ["aligned", "review-corrections.jsonl"]
    step("predict", lambda: searchable("general", "first", []), "general")
    step("adapt", lambda: trainer.adapt("general", "scan.pdf", settings=settings), "runs/adapt")
    step("align", lambda: trainer.align("runs/adapt", "scan.pdf", "aligned"))
    review = step(
        "review",
        lambda: trainer.review("runs/adapt", "scan.pdf", lines=CORRECTED_LINES, corrections="aligned"),
    )
    correct(review, pages)
    step(
        "finetune",
        lambda: trainer.finetune(labels, start="runs/adapt", unlabelled="scan.pdf", settings=settings).score,
        "runs/finetune",
    )
    step("predict", lambda: searchable("runs/finetune", "read", labels))


if __name__ == "__main__":
    main()
