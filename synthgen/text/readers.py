"""Corpus files to articles. Dumps come with any name or none, so the content tells the format."""

import bz2
import gzip
import html
import io
import json
import logging
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote, urljoin
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.core.errors import UserError
from synthgen.core.files import files_below
from synthgen.text.wikitext import prose, strip_markup

LONGEST_ARTICLE = 20_000  # characters of plain text; a longer paragraph counts as several articles
LONGEST_RECORD = 64 << 20
TEXT_FIELDS = ("text", "content", "body", "sentence")
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
_CORPUS_SUFFIXES = {"", ".txt", ".text", ".jsonl", ".ndjson", ".json", ".parquet", ".xml", ".zip"}
_CORPUS_SUFFIXES |= _DECOMPRESSORS.keys()
_OTHER_TEXT_SUFFIXES = {".csv", ".tsv", ".xlsx", ".doc", ".docx", ".odt", ".rtf", ".pdf", ".html", ".md"}
_DAMAGE = (ValueError, EOFError, OSError, SyntaxError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_JSON_LINES = re.compile(r"\.(?:jsonl|ndjson)(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)
_NOT_CORPUS = re.compile(r"(?:readme|licen[cs]e|copying)(?:\.\w+)?|_success|manifest\.json", re.IGNORECASE)
log = logging.getLogger(__name__)


class Article(NamedTuple):
    name: str
    """Its address, or else its title, or else the file and line where it starts."""
    paragraphs: Iterable[str]


def corpus_files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"The corpus {path} does not exist. Check --corpus.")
    if path.suffix.lower() in (".csv", ".tsv"):
        raise UserError(
            f"{path} is a table, not prose. Save its text column as a .txt file, or as JSON Lines."
        )
    files = files_below(path)
    if others := [file.name for file in files if file != path and _is_other_text(file.name)]:
        log.warning("Passing over %s in %s. Save prose as .txt files.", ", ".join(others[:8]), path)
    return [file for file in files if file == path or is_corpus(file.name)]


def _is_other_text(name: str) -> bool:
    return Path(name).suffix.lower() in _OTHER_TEXT_SUFFIXES and not _NOT_CORPUS.fullmatch(name)


def read_articles(path: Path, by_line: bool = False) -> Iterator[Article]:
    """With `by_line`, each line of plain text is an article."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    if not member.is_dir() and is_corpus(name := Path(member.filename).name):
                        with archive.open(member) as stream:
                            yield from _read_stream(stream, name, by_line)
        else:
            with _DECOMPRESSORS.get(path.suffix.lower(), partial(open, mode="rb"))(path) as stream:
                yield from _read_stream(stream, path.name, by_line)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8, or leave it out.") from None
    except _DAMAGE as error:
        raise UserError(f"Cannot read {path}: {str(error).rstrip('.')}. Mend it, or leave it out.") from None


def is_corpus(name: str) -> bool:
    known = Path(name).suffix.lower() in _CORPUS_SUFFIXES or ".xml-" in name
    return known and not name.startswith(".") and not _NOT_CORPUS.fullmatch(name)


def _read_stream(raw: Any, name: str, by_line: bool) -> Iterator[Article]:
    stream = io.BufferedReader(raw, 1 << 16)
    start = stream.peek(4096)[:4096]
    encoding = json.detect_encoding(start)  # UTF-8, 16 or 32, as the first bytes say
    head = start.decode(encoding, "replace").lstrip().encode()
    if start.startswith(b"PAR1"):
        return _read_parquet(stream, name)
    if re.match(rb"(<\?xml[^>]*>\s*)?<mediawiki\b", head):
        return _read_dump(stream)
    if re.match(rb"\[\s*\{\s*\"", head):
        raise ValueError("it is a JSON array, and not JSON Lines with one object on each line")
    if re.match(rb"<\?xml|<!doctype|<html|%PDF|PK\x03|\{\\rtf|\[\s*[{\"]", head, re.IGNORECASE):
        raise ValueError(
            "it is not plain text, JSON Lines, Parquet, a MediaWiki dump or WikiExtractor output"
        )
    if b"\0" in head:
        raise ValueError("it holds zero bytes, so it is damaged or not UTF-8 text")
    text = io.TextIOWrapper(stream, encoding=encoding)
    if head.startswith(b"<doc "):
        return _read_extracted(text)
    if re.match(rb'\{\s*"', head) or _JSON_LINES.search(name):
        return _read_json_lines(text, name)
    return (Article(name, [line]) for line in text) if by_line else _read_plain(text, name)


def _read_plain(text: IO[str], name: str) -> Iterator[Article]:
    """A blank line ends a paragraph; a single line break is only a space."""
    pending, first, number = "", 1, 1
    for line in iter(partial(text.readline, LONGEST_ARTICLE), ""):
        first = first if pending else number
        number += line.endswith("\n")
        if line.isspace() or len(pending) > LONGEST_ARTICLE:
            whole, _, rest = (pending, "", "") if line.isspace() else pending.rpartition(" ")
            if pending:
                yield Article(f"{name}:{first}", [whole or rest])
            pending, first = rest if whole else "", number - line.endswith("\n")
        pending += "" if line.isspace() else line.replace("\n", " ")
    if pending:
        yield Article(f"{name}:{first}", [pending])


def _read_json_lines(text: IO[str], name: str) -> Iterator[Article]:
    for number, line in enumerate(iter(partial(text.readline, LONGEST_RECORD), ""), 1):
        if line.strip():
            try:
                record = dict(json.loads(line))
            except (ValueError, TypeError, RecursionError):
                raise ValueError(f"line {number} is not a JSON object of at most 64 MB") from None
            yield _from_record(record, f"{name}:{number}")


def _read_parquet(stream: IO[bytes], name: str) -> Iterator[Article]:
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
    columns = [
        column for column in file.schema_arrow.names if column.lower() in (*TEXT_FIELDS, "url", "title")
    ]
    batches = file.iter_batches(256, columns=columns or None, use_threads=False)
    for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
        yield _from_record(record, f"{name}:{number}")


def _from_record(record: dict[str, Any], place: str) -> Article:
    record = {str(key).lower(): value for key, value in record.items()}
    text = next((record[field] or "" for field in TEXT_FIELDS if field in record), None)
    if not isinstance(text, str):
        raise ValueError(f"{place} has no `text` field that holds a string (it has {', '.join(record)})")
    url, lines = str(record.get("url") or ""), text.splitlines()
    return Article(url or str(record.get("title") or place), prose(lines) if "wiki" in url else lines)


def _read_extracted(text: IO[str]) -> Iterator[Article]:
    name, lines = "", list[str]()
    for line in text:
        if line.startswith("<doc "):
            attributes = dict(re.findall(r'(\w+)="([^"]*)"', line))
            name, lines = html.unescape(attributes.get("url") or attributes.get("title", "")), []
        elif line.startswith("</doc>"):
            yield Article(name, prose(lines))
        elif line.strip():
            lines.append(line.rstrip())


def _read_dump(stream: IO[bytes]) -> Iterator[Article]:
    events = ElementTree.iterparse(stream, ("start", "end"))
    _, root = next(events)
    site = ""
    for event, element in events:
        tag = element.tag.rpartition("}")[2]
        if event == "end" and tag == "base":
            site = element.text or ""
        elif event == "end" and tag == "page":
            revisions = element.findall("{*}revision/{*}text")
            if revisions and element.findtext("{*}ns", "0") == "0" and element.find("{*}redirect") is None:
                title = element.findtext("{*}title", "")
                name = urljoin(site, "./" + quote(title.replace(" ", "_"))) if site else title
                yield Article(name, prose(strip_markup(revisions[-1].text or "")))
            root.clear()
