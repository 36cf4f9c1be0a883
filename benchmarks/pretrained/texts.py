"""Write the text that the included weights and language models learn from, a file for each language.

python texts.py SOURCES OUT [--scale 1]

SOURCES holds clones of ELTeC's collections, of openboek and of common-voice. Languages without novels there get words
drawn by their frequency in the package wordfreq, which teaches their letters but not their grammar. The files modern-*
are for the language models. The files held-out-* are for scoring, and share no paragraph with the others.
"""

import argparse
import itertools
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import wordfreq
from lxml import etree

NOVELS = {
    "en": ("eng", 16),
    "fr": ("fra", 6),
    "de": ("deu", 4),
    "es": ("spa", 2),
    "it": ("ita", 2),
}  # megabytes
NOVELS |= {"pt": ("por", 2), "pl": ("pol", 3), "cs": ("cze", 1), "hu": ("hun", 1), "ro": ("rom", 1)}
NOVELS |= {"sv": ("swe", 1)}
FROM_WIKIPEDIA = {
    "de": "wiki.de.rerun-2022-08",
    "it": "wiki.it.rerun-2021-10",
    "cs": "wiki.cs",
    "hu": "wiki.hu",
}
MODERN, MODERN_MEGABYTES = ("de", "es", "it", "pt", "nl", "pl", "cs", "hu", "ro", "sv"), 3
WORD_LISTS = ["tr", "tr", "tr", "da", "nb", "fi", "is", "lt", "lv", "sk", "sl", "sh", "ca"]
HELD_OUT, HELD_OUT_PARAGRAPHS = ("cs", "hu", "ro", "sv"), 400
SHORTEST, LONGEST = 60, 1500
TYPED = str.maketrans(dict(zip("ſ‘’“”„–—…_", ["s", *"''", *'"""', " - ", " - ", "...", ""], strict=True)))
ROMANIAN = str.maketrans("şţŞŢ", "șțȘȚ")  # older files have cedillas for its commas


def novels(collection: Path) -> Iterator[str]:
    for file in sorted((collection / "level1").glob("*.xml")):
        for paragraph in etree.parse(file, etree.XMLParser(recover=True)).iterfind(".//{*}body//{*}p"):
            yield "".join(paragraph.itertext())


def modern(common_voice: Path, language: str) -> Iterator[str]:
    """Common Voice's sentences, in paragraphs of five. Some of its files are sorted."""
    folder = common_voice / "server" / "data" / language.replace("sv", "sv-SE")
    for name in filter(None, ["sentence-collector", FROM_WIKIPEDIA.get(language)]):
        sentences = (folder / f"{name}.txt").read_text("utf-8").splitlines()
        random.Random(0).shuffle(sentences)
        yield from map(" ".join, itertools.batched(sentences[:40_000], 5, strict=False))


def spelled(texts: Iterable[str], language: str) -> Iterator[str]:
    return (text.translate(ROMANIAN) if language == "ro" else text for text in texts)


def drawn_words(language: str, paragraphs: int) -> Iterator[str]:
    frequencies = {
        word: share
        for word, share in wordfreq.get_frequency_dict(language, "small").items()
        if word.isalpha()
    }
    chance = random.Random(paragraphs)
    words = iter(
        chance.choices(list(frequencies), [share**0.8 for share in frequencies.values()], k=60 * paragraphs)
    )
    for _ in range(paragraphs):
        yield " ".join(
            " ".join(next(words) for _ in range(chance.randint(3, 12))).capitalize() + "." for _ in range(5)
        )


def write(file: Path, texts: Iterable[str], megabytes: float, held_out: Path | None = None) -> None:
    """A sample of the paragraphs, with the signs that a keyboard has."""
    typed = {" ".join(text.replace("--", "—").translate(TYPED).split()) for text in texts}
    paragraphs = sorted(text for text in typed if SHORTEST < len(text) < LONGEST)
    random.Random(0).shuffle(paragraphs)
    if held_out:
        paragraphs, last = paragraphs[:-HELD_OUT_PARAGRAPHS], paragraphs[-HELD_OUT_PARAGRAPHS:]
        held_out.write_text("\n\n".join(last), "utf-8")
    room = megabytes * 1e6
    file.write_text("\n\n".join(text for text in paragraphs if (room := room - len(text)) > 0), "utf-8")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("sources", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--scale", type=float, default=1)
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)
for language, (code, size) in NOVELS.items():
    texts = spelled(novels(options.sources / f"ELTeC-{code}"), language)
    held_out = options.out / f"held-out-{language}.txt" if language in HELD_OUT else None
    write(options.out / f"novels-{language}.txt", texts, size * options.scale, held_out)
for language in MODERN:
    texts = spelled(modern(options.sources / "common-voice", language), language)
    write(options.out / f"modern-{language}.txt", texts, MODERN_MEGABYTES)
write(options.out / "held-out-tr.txt", drawn_words("tr", HELD_OUT_PARAGRAPHS), 1)
books = sorted((options.sources / "openboek" / "original").glob("*.txt"))
write(
    options.out / "novels-nl.txt",
    (text for book in books for text in book.read_text("utf-8").split("\n\n")),
    2 * options.scale,
)
write(
    options.out / "words.txt",
    (text for i, language in enumerate(WORD_LISTS) for text in drawn_words(language, 600 + i)),
    9,
)
