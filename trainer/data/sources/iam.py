"""The IAM database as FKI hands it out, however its archives were unpacked."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from synthgen import UserError, read_text
from synthgen.documents import parse_xml
from trainer.core.notices import log
from trainer.data.entries import Entry, Relabel, usable_lines
from trainer.data.lines import LineSet, ListedLines, Spot, hold_out
from trainer.data.sources.iam_paragraphs import paragraph_spots
from trainer.data.sources.iam_spacing import join_tokens

ON_THE_HUB = "hf:Teklia/IAM-line@fbdad97500ce54635c0d1ba306bf535cb40656cf"
TERMS = (
    "IAM (Marti and Bunke 2002) is for non-commercial research only, and its makers ask users to register at "
    "https://fki.tic.heia-fr.ch/databases/iam-handwriting-database."
)
WHERE_TO_GET_IT = (
    "Register at https://fki.tic.heia-fr.ch/databases/iam-handwriting-database, download lines.tgz and "
    "ascii.tgz and unpack both into that folder, or point --root or IAM_ROOT at your copy."
)
_LINE_ID = re.compile(r"[a-z]\d\d-\d{3}[a-z]?-\d\d")
_FORM_ID = re.compile(r"[a-z]\d\d-\d{3}[a-z]?")
_LABEL_ROW = re.compile(rf"({_LINE_ID.pattern})\s+(?:ok|err)(?:\s+-?\d+){{2}}((?:\s+-?\d+){{4}})\s+(.*)")
# In order of preference: the stems of the files that make up each split.
_SPLIT_LISTS = {
    "Aachen lists": {"train": ["train"], "val": ["val", "valid", "validation"], "test": ["test"]},
    "official lists": {
        "train": ["trainset"],
        "val": ["validationset1", "validationset2"],
        "test": ["testset"],
    },
}
_LIST_SUFFIXES = (".txt", ".uttlist", ".lst")

Files = Mapping[str, Path]
"""Every file below the root, by its name alone: IAM's names are unique, and its folders vary."""


def holds_iam(paths: Sequence[Path]) -> bool:
    return any(path.name == "lines.txt" for path in paths) and any(
        _LINE_ID.fullmatch(path.stem) for path in paths
    )


def open_iam(root: Path, paths: Sequence[Path], spacing: str, relabel: Relabel, pages: bool) -> LineSet:
    files = {path.name: path for path in paths}
    labels, convention = _read_labels(files, spacing)
    if not labels:
        raise UserError(f"IAM's lines.txt is not in {root}. {WHERE_TO_GET_IT}")
    if not any(f"{line}.png" in files for line in labels):
        raise UserError(f"IAM's line images are not in {root}. {WHERE_TO_GET_IT}")
    method, parts = _listed_splits(files, labels) or _split_by_writer(files, list(labels))

    def read_split(name: str) -> ListedLines:
        entries = (
            Entry(line, files.get(f"{line}.png"), labels.get(line), page=_form(line)) for line in parts[name]
        )
        return usable_lines(entries, f"IAM's {name} split in {root}", relabel)

    splits = {name: partial(read_split, name) for name in parts}
    if not pages:
        return LineSet(f"IAM ({method}, {convention})", splits)
    spots, pasted = _paragraphs(files)
    origin = (
        f"{pasted:,} paragraphs pasted together from their line images" if pasted else "cut from the forms"
    )
    return LineSet(f"IAM ({method}, {convention}, {origin})", splits, spots=spots)


def _paragraphs(files: Files) -> tuple[dict[object, Spot], int]:
    """Where each line is, and how many forms have no scan."""
    boxes = {row[1]: [int(each) for each in row[2].split()] for row in _label_rows(files)}
    spots: dict[object, Spot] = {}
    forms = _by_form(line for line, box in boxes.items() if f"{line}.png" in files and min(box) > 0)
    for form, lines in forms.items():
        placed = {files[f"{line}.png"]: boxes[line] for line in lines}
        spots |= paragraph_spots(form, placed, files.get(f"{form}.png"))
    return spots, sum(f"{form}.png" not in files for form in forms)


def _form(line: str) -> str:
    return line.rpartition("-")[0]


def _by_form(lines: Iterable[str]) -> dict[str, list[str]]:
    forms: dict[str, list[str]] = {}
    for line in sorted(lines):
        forms.setdefault(_form(line), []).append(line)
    return forms


def _rows(path: Path) -> list[tuple[int, str]]:
    """Numbered rows. `#` starts a comment only in column one; labels hold it too."""
    rows = enumerate(read_text(path).splitlines(), start=1)
    return [(number, row.strip()) for number, row in rows if row.strip() and not row.startswith("#")]


def _label_rows(files: Files) -> Iterator[re.Match[str]]:
    for number, row in _rows(files["lines.txt"]) if "lines.txt" in files else []:
        if not (match := _LABEL_ROW.fullmatch(row)):
            raise UserError(
                f"Row {number} of {files['lines.txt']} is not IAM's format. Unpack ascii.tgz again."
            )
        yield match


def _read_labels(files: Files, spacing: str) -> tuple[dict[str, str], str]:
    tokens = {row[1]: row[3].split("|") for row in _label_rows(files)}
    if spacing == "tokenised":
        return {line: " ".join(words) for line, words in tokens.items()}, "tokenised spacing of lines.txt"

    labels: dict[str, str] = {}
    for lines in _by_form(tokens).values():
        labels.update(zip(lines, join_tokens([tokens[line] for line in lines]), strict=True))
    from_xml = {
        # The entities are escaped twice.
        line.get("id", ""): html.unescape(line.get("text", ""))
        for form in _xml_forms(files)
        for line in form.iterfind("handwritten-part/line")
    }
    origin = (
        "the XML"
        if from_xml.keys() >= labels.keys()
        else "the XML and lines.txt"
        if from_xml
        else "lines.txt"
    )
    return labels | from_xml, f"natural spacing from {origin}"


def _xml_forms(files: Files) -> Iterator[Any]:
    for path in files.values():
        if path.suffix == ".xml" and _FORM_ID.fullmatch(path.stem):
            yield parse_xml(path, str(path))


def _listed_splits(files: Files, labels: Mapping[str, str]) -> tuple[str, dict[str, list[str]]] | None:
    forms = _by_form(labels)
    for method, stems in _SPLIT_LISTS.items():
        lists = {
            split: [
                files[stem + suffix] for stem in names for suffix in _LIST_SUFFIXES if stem + suffix in files
            ]
            for split, names in stems.items()
        }
        if lists["train"] and lists["val"]:
            parts = {
                split: {line for path in paths for line in _read_list(path, forms)}
                for split, paths in lists.items()
                if paths
            }
            if leaked := parts["train"] & (parts["val"] | parts.get("test", set())):
                log.warning(f"Not training on lines that are also held out: {', '.join(sorted(leaked))}.")
                parts["train"] -= leaked
            return method, {split: sorted(lines) for split, lines in parts.items()}
    return None


def _read_list(path: Path, forms: Mapping[str, list[str]]) -> Iterator[str]:
    """A list names lines, or whole forms as the Aachen lists on OpenSLR do."""
    for number, row in _rows(path):
        name = row.split()[0]
        if not (_LINE_ID.fullmatch(name) or _FORM_ID.fullmatch(name)):
            raise UserError(f"Row {number} of {path} is not an IAM id. List one a row, like a01-000u-00.")
        yield from forms.get(name, [name])


def _split_by_writer(files: Files, lines: list[str]) -> tuple[str, dict[str, list[str]]]:
    if "forms.txt" in files:
        writers = {
            fields[0]: fields[1] for _, row in _rows(files["forms.txt"]) if len(fields := row.split()) > 1
        }
    else:
        writers = {form.get("id", ""): form.get("writer-id", "") for form in _xml_forms(files)}

    def writer(line: str) -> str:
        return writers.get(_form(line)) or _form(line)

    rest, val = hold_out(lines, writer)
    train, test = hold_out(rest, writer, salt="test")
    method = "split by writer" if writers else "split by form, as forms.txt is missing"
    return method, {"train": train, "val": val, "test": test}
