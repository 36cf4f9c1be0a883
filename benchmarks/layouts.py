"""What a page costs, against its characters as lone lines plus the encoding of its JPEG.

python benchmarks/layouts.py FONTS TEXT [--pages 60]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import simplejpeg

import synthgen
from synthgen.core.recipe import LAYOUT_NAMES


def cpu_seconds(work: Callable[[int], object], count: int) -> float:
    """The mean for one index, in the better of two rounds. The first also loads the fonts."""
    rounds = []
    for _ in range(2):
        started = time.process_time()
        for index in range(count):
            work(index)
        rounds.append(time.process_time() - started)
    return min(rounds) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fonts")
    parser.add_argument("text")
    parser.add_argument("--pages", type=int, default=60)
    options = parser.parse_args()
    inputs, count = {"fonts": options.fonts, "corpus": options.text}, options.pages
    lines = synthgen.SyntheticLines(**inputs)
    character = cpu_seconds(lines.row, 1000) / np.mean([len(lines.text(index)) for index in range(1000)])
    recipes = {
        layout: synthgen.Recipe().updated({"page": {name: float(name == layout) for name in LAYOUT_NAMES}})
        for layout in LAYOUT_NAMES
    }
    for name in ("phone-photo", "archive"):
        recipes[f"{name}, A4 at 200 dpi"] = synthgen.Recipe.load(name).updated(
            {"page": {"sheet": "a4", "dpi": 200}}
        )
    for name, recipe in recipes.items():
        pages = synthgen.SyntheticPages(recipe=recipe, **inputs)
        pictures = [np.atleast_3d(pages[index]["image"]) for index in range(count)]
        space = "RGB" if recipe.colour else "GRAY"
        jpeg = cpu_seconds(
            lambda index, own=pictures, space=space: simplejpeg.encode_jpeg(own[index], 72, space, "420"),
            count,
        )
        page, letters = (
            cpu_seconds(pages.row, count),
            np.mean([len(pages.text(index)) for index in range(count)]),
        )
        print(
            f"| {name} | {letters:.0f} | {1e3 * page:.0f} ms | {(page - jpeg) / (letters * character):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
