"""Labels that the user lists: exactly those, in their order."""

import re
from collections.abc import Sequence
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.core.files import read_text, store_input
from synthgen.fonts.choice import Coverage
from synthgen.text.cleaning import count_words, normalise
from synthgen.text.corpus import GIVEN, Corpus, stored_articles
from synthgen.text.sampler import Label

LONGEST_TEXT = 1000
_TABLES = (".csv", ".tsv", ".xls", ".xlsx", ".ods", ".json", ".jsonl", ".parquet")
_LINE_END, _COLUMNS = re.compile(r"\r\n?|\n"), re.compile(r'\t|^\{".*\}$')


def _rows_of(path: Path) -> list[str]:
    """A table is refused: by its name, or because most of its rows have tabs or are JSON records."""
    if path.suffix.lower() not in _TABLES:
        rows = _LINE_END.split(read_text(path))
        with_columns = sum(bool(_COLUMNS.search(row.strip())) for row in rows)
        if with_columns <= sum(map(bool, rows)) / 2:
            return rows
    raise UserError(
        f"{path} is a table, whose headings and quotes would become labels. "
        "Copy its column of labels into a text file, one on each line."
    )


def store_labels(path: Path) -> Corpus:
    """One label on each line of the file. Each is stored as an article that is named by its line."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. Give --labels a text file with one label on each line.")
    rows = _rows_of(path)
    labels = {number: label for number, label in enumerate(map(normalise, rows), 1) if label}
    if not labels:
        raise UserError(f"{path} holds no text. Write one label on each line.")
    if long := next((number for number, label in labels.items() if len(label) > LONGEST_TEXT), None):
        raise UserError(
            f"Line {long} of {path} has more than {LONGEST_TEXT} characters. For prose, use --corpus."
        )
    content = "".join(f"line {number}\t{label}\n" for number, label in labels.items()).encode()
    words = sum(map(count_words, labels.values()))
    return Corpus(path.name, store_input(content), words, False, [], built_in=GIVEN)


class GivenLabels:
    """After the last label, the first comes again."""

    def __init__(self, corpus: Corpus, coverage: Coverage, others: Sequence[Coverage] = ()) -> None:
        """A label is kept if `coverage` and each of the `others` has a hand for it."""
        self.corpus, self._coverage = corpus, coverage
        self.labels: list[tuple[str, str]] = []
        self.unwritable: list[str] = []
        for article in stored_articles(corpus.sha256):
            place, text = article[:-1].decode().split("\t")
            if all(each.of(text) for each in (coverage, *others)):
                self.labels.append((place, text))
            else:
                lacking = " ".join(sorted(c for c in set(text) if not coverage.of(c)))
                cause = f"no hand has {lacking}" if lacking else "no one hand has all its characters"
                if coverage.alphabet and (outside := sorted(set(text).difference(coverage.alphabet, " "))):
                    cause = f"--alphabet lacks {' '.join(outside)}"
                cause = "another recipe of the set has no hand for it" if coverage.of(text) else cause
                self.unwritable.append(f"{place}, {text!r}: {cause}")
        if not self.labels:
            remedy = "Widen --alphabet, or add --fonts" if coverage.alphabet else "Add --fonts"
            raise UserError(f"No label of {corpus.name} can be written ({self.unwritable[0]}). {remedy}.")
        self.alphabet = "".join(sorted({character for _, text in self.labels for character in text}))

    def label(self, index: int, key: int) -> Label:
        place, text = self.labels[index % len(self.labels)]
        return Label(text, f"{self.corpus.name}, {place}", self._coverage.of(text), GIVEN)
