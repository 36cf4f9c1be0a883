"""The CER of the default decoder and of `greedy` on rendered text that no language model can know.

python benchmarks/invented.py [MODEL]
"""

import random
import string
import sys

import numpy as np
from rapidfuzz.distance import Levenshtein

import synthgen
import trainer

LINES = 300
chance = random.Random(0)


def word() -> str:
    syllables = (
        chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(chance.randint(2, 4))
    )
    return "".join(syllables)


def drawn_from(characters: str) -> str:
    return "".join(chance.choices(characters, k=chance.randint(4, 8)))


KINDS = {
    "Invented names": lambda: word().title(),
    "Codes": lambda: drawn_from(string.ascii_uppercase + string.digits),
    "Numbers": lambda: drawn_from(string.digits),
    "Invented words in lower case": word,
}
model = trainer.load(sys.argv[1] if sys.argv[1:] else "pretrained")
for kind, make in KINDS.items():
    texts = [" ".join(make() for _ in range(3)) for _ in range(LINES)]
    pictures = [np.asarray(synthgen.render_text(text, seed=seed)) for seed, text in enumerate(texts)]
    errors = (sum(map(Levenshtein.distance, model.read(pictures, each), texts)) for each in (None, "greedy"))
    print("|", kind, "|", " | ".join(f"{100 * each / len(''.join(texts)):.1f}" for each in errors), "|")
