"""What `--exclude` stands for: lists of sentences, corpora, and labels in any form that the trainer reads."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.core.errors import UserError
from synthgen.core.files import files_below, read_text
from synthgen.core.pictures import is_picture
from synthgen.documents import Document, find_ground_truth, is_archive, unpacked
from synthgen.documents.regions import untagged
from synthgen.documents.tables import NotATable
from synthgen.text.readers import is_corpus, read_articles

_IAM_ROW = re.compile(r"^[a-z]\d\d-\d{3}[a-z]?(?:-\w+)+\s+(?:ok|err)(?:\s+-?\d+){6}\s+(.*)", re.MULTILINE)
_TABLES = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".ods")
log = logging.getLogger(__name__)


def read_labels(name: str, offline: bool) -> list[str]:
    """Every line of text in a file, a folder, `iam` or `hf:OWNER/NAME`, whatever its split."""
    if name.startswith("hf:"):
        from synthgen.core.hub import fetch_data_set  # huggingface_hub is slow to import

        path = fetch_data_set(name, offline)
    else:
        is_iam = name == "iam" and not Path(name).exists()
        path = Path(os.environ.get("IAM_ROOT") or "data/iam" if is_iam else name)
    if not path.exists():
        raise UserError(f"{path} does not exist. Check --exclude.")
    labels = [line for text in _texts(path) for line in text.splitlines() if any(map(str.isalnum, line))]
    if not labels:
        raise UserError(
            f"--exclude {name} holds no text. Give it labels, or a file with a sentence on each line."
        )
    log.info("Excluding %s line%s of text from %s.", f"{len(labels):,}", "s" * (len(labels) > 1), name)
    return labels


def _texts(path: Path) -> Iterator[str]:
    path = unpacked(path) if is_archive(path) else path
    files = files_below(path)
    xml = [file for file in files if file.suffix.lower() == ".xml"] if path.is_dir() else []
    pages = find_ground_truth(path, [*xml, *filter(is_picture, files)], log.warning) if xml else {}
    sound = [document for documents in pages.values() for document in documents if not document.fault]
    yield from _lines_of(sound)
    read = {path / document.name for document in sound}
    iam = {file for file in files if file.name == "lines.txt" and _IAM_ROW.search(read_text(file))}
    for file in files:
        if is_archive(file):
            yield from _texts(file)
        elif file.name.lower().endswith(".gt.txt"):
            yield read_text(file)
        elif iam and file not in iam and file.suffix == ".txt":
            continue  # IAM's other files repeat its words, or list its forms
        elif file == path or not (is_picture(file) or file in read or _holds_no_labels(file)):
            yield from _texts_of_file(file, named=file == path)


def _holds_no_labels(file: Path) -> bool:
    return file.parent.name == "_records" or file.name.lower().startswith("syms")


def _texts_of_file(file: Path, named: bool) -> list[str]:
    suffix = file.suffix.lower()
    if suffix == ".parquet" and (column := _text_column(file)):
        return column
    if suffix == ".txt" and (rows := _IAM_ROW.findall(read_text(file))):
        return [row.replace("|", " ") for row in rows]
    try:
        documents = [each for part in find_ground_truth(file, [file], log.warning).values() for each in part]
        if faults := [document.fault for document in documents if document.fault]:
            raise UserError(f"--exclude cannot read {file}, which is {faults[0]}")
        if documents:
            return list(_lines_of(documents))
    except UserError as error:
        if isinstance(error, NotATable) and suffix in _TABLES and not named:
            log.warning("Passing over a table. %s", error)
        elif suffix in (*_TABLES, ".xml"):
            raise
    if not (named or is_corpus(file.name)) or (suffix == ".xml" and not _is_dump(file)):
        return []
    if suffix == ".txt":
        return [read_text(file)]
    try:
        return [
            paragraph for article in read_articles(file, by_line=True) for paragraph in article.paragraphs
        ]
    except UserError:
        if named or suffix not in ("", ".json"):  # data sets come with notes about themselves
            raise
        return []


def _is_dump(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"<mediawiki" in stream.read(4096)


def _lines_of(documents: Sequence[Document]) -> Iterator[str]:
    for page in (page for document in documents for page in document.pages):
        if page.fault:
            log.warning(
                "--exclude: %s has %s.", page.lines[0].place if page.lines else page.image, page.fault
            )
        yield from (line.text for line in page.lines)


def _text_column(file: Path) -> list[str]:
    """Shards and corpora, without unpacking any pictures."""
    try:
        with pq.ParquetFile(file) as table:
            names = table.schema_arrow.names
            texts = table.read(["text"])["text"].drop_null().to_pylist() if "text" in names else []
    except pa.ArrowException as error:
        raise UserError(f"{file} is damaged or not Parquet ({error}). Mend it, or leave it out.") from None
    return [untagged(text) if "regions" in names else str(text) for text in texts]
