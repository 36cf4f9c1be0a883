"""Preparing a corpus: its files are read and cleaned once, into one text in the cache.

That text has an article on each line: its name, then its paragraphs, with tabs between them.
"""

import hashlib
import json
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.files import (
    PARTIAL_SUFFIX,
    cache_folder,
    fingerprint,
    source_hash,
    stored_input,
    write_atomically,
)
from synthgen.text.cleaning import Exclusion, clean, count_words, normalise
from synthgen.text.readers import corpus_files, read_articles

GIVEN = "given"


@dataclass(frozen=True)
class Corpus:
    name: str
    sha256: str
    words: int
    from_wikipedia: bool
    excluded: list[str]
    """The names of the files whose sentences were cut out."""
    weight: float | None = None
    """Its share of the lines, relative to the others. Without weights, each gives lines by its size."""
    built_in: str = ""
    """"starter" or "wikipedia" where synthgen chose the text, `GIVEN` for a list of labels, or else empty."""


def prepare_corpus(path: Path, excluded: Sequence[str] = ()) -> Corpus:
    """`excluded` are the sentences to cut out."""
    files = corpus_files(path)
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    code = source_hash("text/cleaning.py", "text/corpus.py", "text/readers.py", "text/wikitext.py")
    memo = cache_folder("corpora") / f"{fingerprint([stamps, list(excluded), code])}.json"
    facts = json.loads(memo.read_bytes()) if memo.exists() else None
    if not facts or not stored_input(facts["sha256"]).exists():
        facts = _store_text(files, Exclusion(excluded))
        write_atomically(memo, json.dumps(facts).encode())
    if not facts["words"]:
        left = " once --exclude is applied" if excluded else ""
        raise UserError(f"The corpus {path} holds no text{left}. Give --corpus a file with some prose in it.")
    return Corpus(name=path.resolve().name, excluded=[], **facts)


def stored_articles(sha256: str) -> Iterator[bytes]:
    with stored_input(sha256).open("rb") as articles:
        yield from articles


def paragraphs_of(article: bytes) -> list[str]:
    return article[:-1].decode().split("\t")[1:]


def _store_text(files: Sequence[Path], exclusion: Exclusion) -> dict[str, object]:
    digest, words, from_wikipedia = hashlib.sha256(), 0, False
    temporary = stored_input(secrets.token_hex(8) + PARTIAL_SUFFIX)
    progress = tqdm(desc="Reading text", unit=" words", unit_scale=True, delay=2, leave=False, disable=None)
    try:
        with progress, temporary.open("wb") as out:
            for name, paragraphs in (article for file in files for article in read_articles(file)):
                stretches = [kept for p in paragraphs for s in clean(p) for kept in exclusion.keep(s)]
                if stretches:
                    line = "\t".join([normalise(name)[:500], *stretches]).encode(errors="ignore") + b"\n"
                    out.write(line)
                    digest.update(line)
                    count = sum(map(count_words, stretches))
                    progress.update(count)
                    words += count
                    from_wikipedia |= ".wikipedia.org/" in name
        temporary.replace(stored_input(digest.hexdigest()))
    finally:
        temporary.unlink(missing_ok=True)
    return {"sha256": digest.hexdigest(), "words": words, "from_wikipedia": from_wikipedia}
