"""How many lines `trainer align` places on bare scans, and how well.

    python benchmarks/aligning.py MODEL PAGES... [--swap]

PAGES are folders with PAGE or ALTO files. Their labels are run together into one transcript, with broken words
rejoined, a tenth of the passages removed and notes inserted. With --swap, each page gets another page's text instead.
"""

import argparse
import random
import re
import shutil
import tempfile
import time
from pathlib import Path

from rapidfuzz.distance import Levenshtein

import trainer
from synthgen.documents import Page, baseline_of, find_scans
from trainer.core.registration import register
from trainer.evaluation.found_lines import pair_lines

PASSAGE_LINES = 3
NOTES = (
    "[The next words are in pencil.]",
    "Editor's note: see the letter of the week before.",
    "(sic)",
    "Folio 12 verso",
)


def typed(page: Page, chance: random.Random) -> tuple[str, set[int]]:
    """The transcript, and which of the page's lines it holds."""
    numbers = [number for number, line in enumerate(page.lines) if line.text.strip()]
    rows, held = [], set()
    for first in range(0, len(numbers), PASSAGE_LINES):
        if chance.random() >= 0.1:
            held.update(own := numbers[first : first + PASSAGE_LINES])
            rows += [page.lines[number].text.strip() for number in own]
        if chance.random() < 0.1:
            rows.append(chance.choice(NOTES))
    return re.sub(r"(?<=\w)[-¬]\n(?=\w)", "", "\n".join(rows)).replace("\n", " "), held


def drawn_pages(folder: Path) -> list[Page]:
    pages = (register(page).page.in_pixels() for document in find_scans(folder) for page in document.pages)
    return [
        page._replace(
            regions=[
                each._replace(lines=[line for line in each.lines if len(baseline_of(line)) > 1])
                for each in page.regions
            ]
        )
        for page in pages
    ]


def lay_out(pages: list[Page], scans: Path, swap: bool) -> list[set[int]]:
    """Copy the bare scans, and type their transcripts."""
    chance = random.Random(0)
    texts, held = zip(*(typed(page, chance) for page in pages), strict=True)
    scans.mkdir()
    for number, page in enumerate(pages):
        shutil.copy(page.picture, scans)
        if swap:
            (scans / f"{page.picture.stem}.txt").write_text(texts[number - 1], "utf-8")
    (scans / f"{scans.name}.txt").write_text(" ".join(texts), "utf-8")
    return list(held)


def score(pages: list[Page], held: list[set[int]], found: list[list]) -> str:
    """Labels are compared as published, but for their spaces and the sign that breaks a word."""
    placed = errors = length = unmatched = 0
    for page, own, lines in zip(pages, held, found, strict=True):
        truths = {other: index for index, other in pair_lines(page.lines, lines).items()}
        for number, line in enumerate(lines):
            if line.author == "person" and line.text and number not in truths:
                unmatched += 1
            elif line.author == "person" and line.text:
                truth = " ".join(page.lines[truths[number]].text.replace("¬", "-").split())
                placed += truths[number] in own
                errors, length = errors + Levenshtein.distance(truth, line.text), length + len(truth)
    transcribed = sum(map(len, held))
    return (
        f"{placed / transcribed:.1%} of {transcribed} transcribed lines placed, with CER "
        f"{errors / max(length, 1):.2%}; {unmatched} more are on outlines that match no drawn line"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--swap", action="store_true")
    options = parser.parse_args()
    for folder in options.sets:
        with tempfile.TemporaryDirectory() as work:
            pages, scans, out = drawn_pages(folder), Path(work, "scans"), Path(work, "aligned")
            held, began = lay_out(pages, scans, options.swap), time.process_time()
            result = trainer.align(options.model, scans, out)
            seconds = (time.process_time() - began) / len(pages)
            written = {page.picture.name: page.lines for each in find_scans(out) for page in each.pages}
            found = [written[page.picture.name] for page in pages]
            summary = f"{result.placed} lines placed" if options.swap else score(pages, held, found)
            print(f"{folder.name}: {summary}; {seconds:.1f} CPU-seconds a page", flush=True)


if __name__ == "__main__":
    main()
