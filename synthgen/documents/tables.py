"""Tables with a row for each line: CSV, TSV, JSON Lines, Parquet, and the label files of other programs."""

import base64
import csv
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from synthgen.core.errors import UserError
from synthgen.core.files import read_text
from synthgen.documents.columns import columns_by_role, plain_heading
from synthgen.documents.delimited import is_quoted, names_picture, numbered_lines, quoted_rows, raw_rows
from synthgen.documents.derived import derived_folder
from synthgen.documents.machine_text import checksum, checksums_beside
from synthgen.documents.naming import split_named
from synthgen.documents.pairs import is_label
from synthgen.documents.picture_search import Pictures
from synthgen.documents.record import Document, Page, PageLine

LARGEST_TABLE = 1 << 30
HEADLESS = "table without headings"
"""The `format` of a table that does not say that its second column holds labels."""
_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".parquet")
_MOST_TITLE_ROWS = 20
_TOKENISED = re.compile(r"\S+(?:\s+(?:\S|<\w+>))+")
_DATA_URL = re.compile(r"data:image/\w+;base64,(.*)")
_EASYOCR_HEADINGS = ["filename", "words"]
_STRAY_QUOTES = "stray quotes (put the whole label in quotes, and double those inside it)"

Row = dict[str, Any]
"""Cells by their role, or else a `fault`. `labels` has the heading and cell of each column that could be the label."""


class NotATable(UserError):
    def __init__(self, path: Path, label_column: str | None) -> None:
        super().__init__(
            f"{path} has no columns for pictures and labels. Head them `image` and `{label_column or 'text'}`, "
            "or name the labels' heading with --label-column."
        )


class _Layout(NamedTuple):
    delimiter: str
    first: int
    """The first line of data."""
    headings: Sequence[str] = ()
    padded: bool = False
    """Whether empty cells follow the headings, as only a spreadsheet leaves them."""


def is_table(path: Path, has_symbols: bool) -> bool:
    """For a file in a folder. Plain text counts if it lists pictures, or has PyLaia's symbols beside it."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in _SUFFIXES
    if is_label(path) or path.name == "fileState.txt":  # where PPOCRLabel ticks off pictures
        return False
    with path.open(encoding="ascii", errors="ignore") as file:  # enough to tell by, in any encoding
        rows = [re.split(r'[\s,;|"]+', row.strip()) for row in file.read(4096).replace("\0", "").splitlines()]
    rows = [cells for cells in rows[:_MOST_TITLE_ROWS] if len(cells) > 1]
    listing = sum(any(map(names_picture, cells)) for cells in rows)
    return 2 * listing >= len(rows) > 0 or (has_symbols and _is_pylaia_table(path))


def _is_pylaia_table(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or path.name.lower().startswith("syms"):
        return False
    rows = [row.strip() for row in read_text(path).splitlines() if len(row.split()) > 1]
    tokenised = bool(rows) and all(map(_TOKENISED.fullmatch, rows[:100]))
    return tokenised and not any("\t" in row and names_picture(row.split("\t")[0]) for row in rows[:100])


def read_table(path: Path, root: Path, pictures: Pictures, label_column: str | None = None) -> Document:
    """Each row is a page that is one line."""
    table, pages, unchecked = path.relative_to(root).as_posix(), [], checksums_beside(path)
    rows = list(_rows(path, label_column))
    heading = _label_heading(path, [row["labels"] for _, row in rows if "labels" in row])
    for number, row in rows:
        place, image = f"{table}:{number}", row.get("image")
        name = str(row.get("name") or (image if isinstance(image, str) else "") or place)
        found = pictures.find(image, (path.parent, root)) if isinstance(image, str) else image
        line = PageLine(row.get("labels", {}).get(heading, ""), name=name, place=place)
        if _is_doubt(row.get("confidence")) or (unchecked and checksum(name, line.text) in unchecked):
            line = line._replace(author="model")
        stated, fault = str(row.get("split") or "").strip(), row.get("fault", "")
        if stated and not split_named(stated):
            fault = f"the split {stated!r}, which is none of train, val and test"
        folders = found.parent.relative_to(root).as_posix() if found and found.is_relative_to(root) else ""
        split = split_named(stated) or split_named(table) or split_named(folders)
        page = Page.of_line(name, line, picture=found, split=split, fault=fault)
        cut_from = str(row.get("page") or (number if name == place else ""))
        pages.append(page._replace(cut_from=cut_from, writer=str(row.get("writer") or "")))
    return Document(table, pages, "table" if heading else HEADLESS)


def _is_doubt(confidence: object) -> bool:
    """Only a model gives its text a confidence between 0 and 1."""
    return bool(re.fullmatch(r"\s*0?[.,]\d+\s*", str(confidence)))


def _label_heading(path: Path, rows: Sequence[Mapping[str, str]]) -> str:
    """Columns that are empty, or that repeat another, leave no doubt."""
    columns: dict[tuple[str, ...], str] = {}
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        columns.setdefault(tuple(row.get(heading, "").strip() for row in rows), heading)
    headings = [heading for cells, heading in columns.items() if any(cells)] or list(columns.values())
    if headings[1:]:
        raise UserError(
            f"{path} has more than one column of labels: {' and '.join(f'`{each}`' for each in headings)}. "
            "Choose one with --label-column."
        )
    return headings[0] if headings else ""


def _rows(path: Path, label_column: str | None) -> Iterator[tuple[int, Row]]:
    if path.suffix.lower() == ".parquet":
        return _parquet_rows(path, label_column)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UserError(f"{path} is a workbook. Save its sheet as CSV UTF-8.")
    if path.stat().st_size > LARGEST_TABLE:
        raise UserError(f"{path} is larger than {LARGEST_TABLE >> 30} GB. Divide it, or use Parquet.")
    text = read_text(path).rstrip("\x1a")  # the end of a file under DOS
    if re.match(r"\s*\[\s*\{", text):
        raise UserError(f"{path} is a JSON array. Save it as JSON Lines, with one object on each line.")
    if path.suffix.lower() in (".jsonl", ".ndjson") or text.lstrip().startswith("{"):
        return _json_rows(path, text, label_column)
    if _is_pylaia_table(path):
        return _pylaia_rows(text)
    return _delimited_rows(path, text, label_column)


def _by_role(cells: Sequence[Any], headings: Sequence[str], roles: Mapping[str, Sequence[int]]) -> Row:
    """An `id` stands for the picture only if no other cell names one."""
    cells = [*cells, *[None] * (len(headings) - len(cells))]
    row = {role: cells[columns[0]] for role, columns in roles.items()}
    row["labels"] = labels = {}
    for column in roles["text"]:
        heading = headings[column].strip()
        heading += f" (column {column + 1})" * (heading in labels)
        labels[heading] = "" if cells[column] is None else str(cells[column])
    if isinstance(image := row.get("image", ""), str | int) and not names_picture(image):
        taken = {column for role in roles if role != "image" for column in roles[role]}
        others = (cell for column, cell in enumerate(cells) if column not in taken)
        row["image"] = next(filter(names_picture, others), str(image))
    return row


def _pylaia_rows(text: str) -> Iterator[tuple[int, Row]]:
    for number, row in numbered_lines(text):
        name, *tokens = row.split()
        yield number, {"image": name, "labels": {"text": "".join(tokens).replace("<space>", " ")}}


def _json_rows(path: Path, text: str, label_column: str | None) -> Iterator[tuple[int, Row]]:
    rows = []
    for number, line in numbered_lines(text):
        try:
            record = dict(json.loads(line, parse_int=str, parse_float=str))
            roles = columns_by_role(list(record), label_column)
            row = _by_role(list(record.values()), list(record), roles)
            row["given name"] = record.get("name")
            sound = row["image"] and isinstance(row["image"], str) and isinstance(row["text"], str | None)
        except (ValueError, TypeError, KeyError, RecursionError):
            sound = False
        rows.append((number, row if sound else {"fault": "no JSON object with `image` and `text`"}))
    if all("fault" in row for _, row in rows):
        raise NotATable(path, label_column)
    return iter(_with_pictures_unpacked(path, rows))


def _with_pictures_unpacked(path: Path, rows: list[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """A row may hold its picture as a data URL, as those saved from a review page do."""
    embedded = {number: url[1] for number, row in rows if (url := _DATA_URL.fullmatch(row.get("image", "")))}

    def unpack(folder: Path) -> None:
        for number, content in embedded.items():
            with suppress(ValueError):  # its row is then reported as having no picture
                (folder / str(number)).write_bytes(base64.b64decode(content))

    if not embedded:
        return rows
    folder = derived_folder(path, "data URLs", unpack)
    for number, row in rows:
        if number in embedded:
            file = folder / str(number)
            row |= {"image": file if file.exists() else None, "name": row["given name"]}
    return rows


def _delimited_rows(path: Path, text: str, label_column: str | None) -> Iterator[tuple[int, Row]]:
    if not (layout := _find_layout(text, label_column)):
        raise NotATable(path, label_column)
    headings = layout.headings or ("", "")
    roles = columns_by_role(layout.headings, label_column) or {"image": [0], "text": [1]}
    rows: list[tuple[int, Row]] = []
    for number, cells in _cells(text, layout):
        if number < layout.first or (cells is not None and not "".join(cells).strip()):
            continue
        row = {"fault": _STRAY_QUOTES} if cells is None else _by_role(cells, headings, roles)
        if cells and "".join(cells[len(headings) :]).strip():
            row["fault"] = f"more cells than columns (put labels that hold {layout.delimiter!r} in quotes)"
        rows += [(number, row | {"image": image}) for image in _listed(row.get("image"))]
    if rows and all(row.get("fault") == _STRAY_QUOTES for _, row in rows):
        raise UserError(f"{path}:{rows[0][0]} has {_STRAY_QUOTES}. Mend it.")
    if any(str(row.get("text")).startswith('[{"') for _, row in rows):  # PaddleOCR's boxes on whole pages
        raise NotATable(path, label_column)
    return iter(rows)


def _listed(image: str | None) -> Sequence[str | None]:
    """PaddleOCR lets one label serve a list of pictures."""
    return re.findall(r'"([^"]+)"', image) if image and re.fullmatch(r'\[".*"\]', image) else [image]


def _cells(text: str, layout: _Layout) -> Iterator[tuple[int, list[str] | None]]:
    """trdg and EasyOCR quote nothing, and all that follows the picture is its label. Tabs are often written raw."""
    delimiter = layout.delimiter
    easyocr = delimiter == "," and list(map(plain_heading, layout.headings)) == _EASYOCR_HEADINGS
    if delimiter == " ":
        return raw_rows(text.replace("\xa0", " "), delimiter, most_cells=2)
    if easyocr and not layout.padded and not is_quoted(text, delimiter):
        return raw_rows(text, delimiter, most_cells=2)
    if delimiter == "\t" and not is_quoted(text, delimiter):
        return raw_rows(text, delimiter)
    return quoted_rows(text, delimiter, len(layout.headings) or 2)


def _find_layout(text: str, label_column: str | None) -> _Layout | None:
    """None if the pictures stand under headings of which none is for labels."""
    lines = [
        (number, line[:10_000].rstrip().replace("\xa0", " "))
        for number, line in itertools.islice(numbered_lines(text), 2 * _MOST_TITLE_ROWS)
    ]
    under_headings = set()
    for index, (number, line) in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in "\t,;| ":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            cells = cells[: max((column for column, cell in enumerate(cells, 1) if cell.strip()), default=0)]
            if len(cells) < 2:
                continue
            if names_picture(_listed(cells[0])[0]):
                return None if delimiter in under_headings else _Layout(delimiter, number)
            if delimiter == " ":
                continue
            roles = columns_by_role(cells, label_column)
            below = (cell.strip('" ') for _, row in lines[index + 1 :] for cell in row.split(delimiter))
            if "image" in roles or (roles and any(map(names_picture, below))):
                return _Layout(delimiter, number + 1, cells, line.endswith(delimiter))
            under_headings.add(delimiter)
    return None


def _parquet_rows(path: Path, label_column: str | None) -> Iterator[tuple[int, Row]]:
    """Embedded pictures are unpacked into the cache once, so that memory need not hold them."""
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    def unpack(folder: Path) -> None:
        file, rows = pq.ParquetFile(path), list[Row]()
        headings = file.schema_arrow.names
        if "image" not in (roles := columns_by_role(headings, label_column)):
            raise NotATable(path, label_column)
        for record in (record for batch in file.iter_batches(64) for record in batch.to_pylist()):
            row = _by_role(list(record.values()), headings, roles)
            cell = row["image"] if isinstance(row["image"], dict) else {"bytes": row["image"]}
            if isinstance(cell.get("bytes"), bytes):
                (folder / str(len(rows) + 1)).write_bytes(cell["bytes"])
                row |= {"image": None, "unpacked": True, "name": cell.get("path")}
            elif not isinstance(row["image"], str):
                row["image"] = cell.get("path")
            rows.append(row)
        (folder / "rows.json").write_text(json.dumps(rows, default=str))

    try:
        folder = derived_folder(path, ("parquet", label_column), unpack)
    except pa.ArrowException as error:
        raise UserError(f"{path} is damaged or not Parquet ({error}). Fetch it again.") from None
    for number, row in enumerate(json.loads((folder / "rows.json").read_bytes()), 1):
        yield number, row | {"image": folder / str(number)} if row.get("unpacked") else row
