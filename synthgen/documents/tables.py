"""Tables with a row for each line: CSV, TSV, JSON Lines, PyLaia's text files and Parquet."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from synthgen.core.errors import UserError
from synthgen.core.files import read_text
from synthgen.core.pictures import is_picture
from synthgen.documents.derived import derived_folder
from synthgen.documents.naming import page_of, split_named
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document, Page, PageLine

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".parquet")
LARGEST_TABLE = 1 << 30
_COLUMNS = {
    "image": "image imagepath imagefile imagename filename filepath file path img imgpath picture scan id lineid",
    "text": "text transcription transcript label groundtruth gt sentence",
    "page": "page pageid",
    "writer": "writer writerid",
    "split": "split set",
}
_MOST_TITLE_ROWS = 20
_TOKENISED = re.compile(r"\S+(?:\s+(?:\S|<\w+>))+")
# As spreadsheets write it. Programs often write tabs with no quoting at all, and labels do hold quotes.
_QUOTED_TSV_CELL = re.compile(r'(?:(?<=[\t\r\n])|^)"(?:[^"\t]|"")*+"(?=[\t\r\n]|$)')

Row = dict[str, Any]
"""Cells by their role in `_COLUMNS`, or else a `fault`."""


class NotATable(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} has no columns for pictures and labels. Head them `image` and `text`.")


def is_pylaia_table(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or path.name.lower().startswith("syms"):
        return False
    rows = [row.strip() for row in read_text(path).splitlines() if len(row.split()) > 1]
    return bool(rows) and all(map(_TOKENISED.fullmatch, rows[:100]))


def read_table(path: Path, root: Path, pictures: Pictures) -> Document:
    """Each row is a page that is one line."""
    table, pages = path.relative_to(root).as_posix(), []
    for number, row in _rows(path):
        place, image = f"{table}:{number}", row.get("image")
        name = str(row.get("name") or (image if isinstance(image, str) else "") or place)
        found = pictures.find(image, (path.parent, root)) if isinstance(image, str) else image
        stem = str(PurePosixPath(name).with_suffix("")) if is_picture(PurePosixPath(name)) else name
        line = PageLine("" if row.get("text") is None else str(row["text"]), name=name, place=place)
        stated, fault = str(row.get("split") or "").strip(), row.get("fault", "")
        if stated and not split_named(stated):
            fault = f"the split {stated!r}, which is none of train, val and test"
        folders = found.parent.relative_to(root).as_posix() if found and found.is_relative_to(root) else ""
        split = split_named(stated) or split_named(table) or split_named(folders)
        page = Page.of_line(name, line, picture=found, split=split, fault=fault)
        cut_from = str(row.get("page") or (page_of(stem) if name != place else number))
        pages.append(page._replace(cut_from=cut_from, writer=str(row.get("writer") or "")))
    return Document(table, pages, "table")


def _rows(path: Path) -> Iterable[tuple[int, Row]]:
    if path.suffix.lower() == ".parquet":
        return _parquet_rows(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UserError(f"{path} is a workbook. Save its sheet as CSV UTF-8.")
    if path.stat().st_size > LARGEST_TABLE:
        raise UserError(f"{path} is larger than {LARGEST_TABLE >> 30} GB. Divide it, or use Parquet.")
    text = read_text(path)
    if re.match(r"\s*\[\s*\{", text):
        raise UserError(f"{path} is a JSON array. Save it as JSON Lines, with one object on each line.")
    if path.suffix.lower() in (".jsonl", ".ndjson") or text.lstrip().startswith("{"):
        return _json_rows(path, text)
    if is_pylaia_table(path):
        return _pylaia_rows(text)
    return _delimited_rows(path, text)


def _roles(headings: Sequence[str]) -> dict[str, int]:
    """Which column plays each role. Empty unless there are both pictures and labels."""
    plain = [re.sub(r"[\W_]", "", heading).lower() for heading in headings]
    found = {
        role: [plain.index(name) for name in names.split() if name in plain]
        for role, names in _COLUMNS.items()
    }
    return {
        role: columns[0] for role, columns in found.items() if columns and found["image"] and found["text"]
    }


def _by_role(record: Mapping[str, Any]) -> Row:
    values = list(record.values())
    return _cells_by_role(values, _roles(list(record)))


def _cells_by_role(cells: Sequence[Any], roles: Mapping[str, int]) -> Row:
    """An `id` stands for the picture only if no other cell names one."""
    row = {role: cells[column] for role, column in roles.items() if column < len(cells)}
    others = (cell for column, cell in enumerate(cells) if column not in roles.values())
    if isinstance(row.get("image"), str | int) and not _names_picture(row["image"]):
        row["image"] = next(filter(_names_picture, others), str(row["image"]))
    return row


def _names_picture(cell: object) -> bool:
    return isinstance(cell, str) and is_picture(PurePosixPath(cell.strip()))


def _numbered(text: str) -> Iterator[tuple[int, str]]:
    return ((number, row) for number, row in enumerate(io.StringIO(text, None), 1) if row.strip())


def _pylaia_rows(text: str) -> Iterator[tuple[int, Row]]:
    for number, row in _numbered(text):
        name, *tokens = row.split()
        yield number, {"image": name, "text": "".join(tokens).replace("<space>", " ")}


def _json_rows(path: Path, text: str) -> list[tuple[int, Row]]:
    rows = []
    for number, line in _numbered(text):
        try:
            row = _by_role(dict(json.loads(line, parse_int=str, parse_float=str)))
        except (ValueError, TypeError, RecursionError):
            row = {}
        sound = isinstance(row.get("image"), str) and isinstance(row["text"], str | None)
        rows.append((number, row if sound else {"fault": "no JSON object with `image` and `text`"}))
    if all("fault" in row for _, row in rows):
        raise NotATable(path)
    return rows


def _delimited_rows(path: Path, text: str) -> Iterator[tuple[int, Row]]:
    delimiter, first, roles, width = _find_layout(path, text)
    reader, read = _reader(text, delimiter), 0
    try:
        for cells in reader:
            number, read = read + 1, reader.line_num
            if number < first or not "".join(cells).strip():
                continue
            row = _cells_by_role(cells, roles)
            if "".join(cells[width:]).strip():
                row["fault"] = f"more cells than columns (put labels that hold {delimiter!r} in quotes)"
            yield number, row
    except csv.Error as error:
        raise UserError(
            f"{path}:{reader.line_num} has stray quotes or a huge cell ({error}). Mend it."
        ) from None


def _find_layout(path: Path, text: str) -> tuple[str, int, dict[str, int], int]:
    """The delimiter, the first line of data, the columns' roles and their number."""
    earlier: dict[str, tuple[int, int]] = {}
    for number, line in itertools.islice(_numbered(text), _MOST_TITLE_ROWS):
        for delimiter in "\t,;|":
            cells = next(csv.reader([line[:10_000].rstrip()], delimiter=delimiter))
            width = max((column for column, cell in enumerate(cells, 1) if cell.strip()), default=0)
            if roles := _roles(cells):
                return delimiter, number + 1, roles, width
            if width > 1:
                # With no known headings, a row of two cells is data even before the first picture's name.
                first, first_width = earlier.setdefault(delimiter, (number, width))
                if _names_picture(cells[0]) and first < number and first_width == width > 2:
                    raise NotATable(path)
                if _names_picture(cells[0]):
                    return delimiter, first if first_width == 2 else number, {"image": 0, "text": 1}, 2
    raise NotATable(path)


def _reader(text: str, delimiter: str) -> Any:
    quoting = True
    if delimiter == "\t":
        quoted = _QUOTED_TSV_CELL.findall(text)
        inner = [cell[1:-1] for cell in quoted]
        for_commas = (
            text.count(",") == sum(cell.count(",") for cell in inner) > 0
        )  # Excel quotes every such cell
        needed = (
            text.lstrip().startswith('"') or for_commas or any('"' in cell or "\n" in cell for cell in inner)
        )
        quoting = needed and text.count('"') == sum(cell.count('"') for cell in quoted)
    return csv.reader(
        io.StringIO(text, ""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=quoting,
        strict=True,
    )


def _parquet_rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Embedded pictures are unpacked into the cache once, so that memory need not hold them."""
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    def unpack(folder: Path) -> None:
        file, rows = pq.ParquetFile(path), list[Row]()
        if not _roles(file.schema_arrow.names):
            raise NotATable(path)
        for record in (record for batch in file.iter_batches(64) for record in batch.to_pylist()):
            row = _by_role(record)
            cell = row["image"] if isinstance(row["image"], dict) else {"bytes": row["image"]}
            if isinstance(cell.get("bytes"), bytes):
                (folder / str(len(rows) + 1)).write_bytes(cell["bytes"])
                row |= {"image": None, "unpacked": True, "name": cell.get("path")}
            elif not isinstance(row["image"], str):
                row["image"] = cell.get("path")
            rows.append(row)
        (folder / "rows.json").write_text(json.dumps(rows, default=str))

    try:
        folder = derived_folder(path, "parquet", unpack)
    except pa.ArrowException as error:
        raise UserError(f"{path} is damaged or not Parquet ({error}). Fetch it again.") from None
    for number, row in enumerate(json.loads((folder / "rows.json").read_bytes()), 1):
        yield number, row | {"image": folder / str(number)} if row.get("unpacked") else row
