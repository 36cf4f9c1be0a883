"""Remake the included language models.

python languages.py TEXT [LANGUAGE...]

TEXT is a folder from `texts.py --scale 3`, with en.txt, fr.jsonl, de.txt and pl.txt added.
"""

import sys
from pathlib import Path

import synthgen
from trainer.core.settings import LANGUAGES, NO_LANGUAGE
from trainer.decoding.included import FOLDER, write_compact
from trainer.decoding.ngrams import COMMON, LanguageModel

NGRAMS = {"en": 1_500_000, "fr": 900_000, "de": 900_000} | dict.fromkeys(
    ("es", "it", "pt", "nl", "pl"), 550_000
)
FEW_NGRAMS, GUESS_NGRAMS, MOST_CHARACTERS = 200_000, 12_000, 20_000_000
LETTERS = set("".join(map(chr, range(32, 0x180))) + "șțȘȚ€")

folder = Path(sys.argv[1])
FOLDER.mkdir(exist_ok=True)
for name in sys.argv[2:] or (*LANGUAGES, NO_LANGUAGE):
    files = (
        [folder / "words.txt"]
        if name == NO_LANGUAGE
        else [*folder.glob(f"{name}.*"), *folder.glob(f"modern-{name}.txt"), folder / f"novels-{name}.txt"]
    )
    texts = [
        " ".join(word for word in paragraph.replace("’", "'").split() if LETTERS.issuperset(word))
        for file in files
        for paragraph in synthgen.read_corpus([file], most=MOST_CHARACTERS)
    ]
    write_compact(LanguageModel.learn(texts[::4], 4, GUESS_NGRAMS, 3_000_000), FOLDER / f"guess-{name}.npz")
    if name != NO_LANGUAGE:
        language = LanguageModel.learn(texts, 8, NGRAMS.get(name, FEW_NGRAMS), MOST_CHARACTERS, COMMON)
        write_compact(language, FOLDER / f"{name}.npz")
        print(name, f"{len(language.children):,} n-grams", flush=True)
