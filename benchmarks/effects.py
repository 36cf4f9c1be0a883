"""What each effect is worth: the yardstick's CER for a recipe, and for the same with one effect off.

    python benchmarks/effects.py TEXT [--fonts DIR] [--recipe FILE] [--real PAIRS] [--seed N] [--without NAME...]

Each run takes a few CPU-minutes. IAM is found as yardstick.py says.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import synthgen

WITHOUT = {
    "nothing": {},
    "pen": {"writer": {"pen_alphabet": 0}},
    "joins": {"writer": {"joins": 0, "haste": 0, "curl": 0}},
    "slant": {"writer": {"slant": 8, "slant_variation": 0}},
    "proportions": {
        "writer": {
            "width": 1.1,
            "ascenders": 1,
            "descenders": 1.1,
            "letter_spacing": 0.15,
            "word_spacing": 1.4,
        }
    },
    "letters": {"writer": {"letter_forms": 0, "glyph_variation": 0}},
    "drift": {"writer": {"size_drift": 0, "baseline_drift": 0, "slope": 0}},
    "elastic": {"writer": {"elastic": 0}},
    "ink": {"ink": {"stroke_width": 0.14, "pressure": 0, "unevenness": 0, "contrast": 0.8}},
    "ruling": {"paper": {"lined": 0, "squared": 0}},
    "crop": {"scan": {"margin_above": 0.1, "margin_below": 0.1, "margin_sides": 0.4, "neighbours": 0}},
    "scan": {"paper": {"texture": 0}, "scan": {"shadow": 0, "blur": 0, "noise": 0, "jpeg_quality": 90}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text")
    parser.add_argument("--fonts")
    parser.add_argument("--recipe")
    parser.add_argument("--real", help="more real lines to score, as .gt.txt pairs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    options = parser.parse_args()
    inputs = {"fonts": options.fonts, "corpus": options.text, "seed": options.seed, "offline": True}
    scoring = ["--seed", str(options.seed), *(["--real", options.real] if options.real else [])]
    for name in options.without:
        recipe = synthgen.Recipe.of(options.recipe).updated(WITHOUT[name])
        with tempfile.TemporaryDirectory() as out:
            synthgen.render(out, lines=20_100, recipe=recipe, workers=1, **inputs)
            command = [sys.executable, Path(__file__).with_name("yardstick.py"), out, *scoring]
            print(f"without {name}: {subprocess.check_output(command, text=True)}", end="", flush=True)


if __name__ == "__main__":
    main()
