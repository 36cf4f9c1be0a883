"""Dividing text into rows and cells, whether a spreadsheet quoted it or a program wrote it raw."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from synthgen.core.pictures import is_picture


def names_picture(cell: object) -> bool:
    return isinstance(cell, str) and is_picture(PurePosixPath(cell.strip()))


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, row) for number, row in enumerate(io.StringIO(text, None), 1) if row.strip())


def raw_rows(text: str, delimiter: str, most_cells: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Quotes are part of the cells. So are the delimiters in the last one, if `most_cells` is given."""
    return (
        (number, row.rstrip("\n").split(delimiter, most_cells - 1)) for number, row in numbered_lines(text)
    )


def quoted_rows(text: str, delimiter: str, width: int) -> Iterator[tuple[int, list[str] | None]]:
    """None for a row with stray quotes, which never swallow the rows after it."""
    lines, first = io.StringIO(text, "").readlines(), 0
    while first < len(lines):
        reader = csv.reader(
            _lines_of_row(lines, first, delimiter, width),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            cells: list[str] | None = next(reader)
        except csv.Error:
            cells = None
        yield first + 1, cells
        first += 1 if cells is None else reader.line_num


def _lines_of_row(lines: Sequence[str], first: int, delimiter: str, width: int) -> Iterator[str]:
    """A quoted cell may go on over further lines, but not over one that looks like a row."""

    def has_picture(line: str) -> bool:
        return any(names_picture(cell.strip().strip('"')) for cell in line.split(delimiter))

    yield lines[first]
    by_picture = has_picture(lines[first])
    for line in map(lines.__getitem__, range(first + 1, len(lines))):
        if has_picture(line) if by_picture else line.count(delimiter) >= width - 1:
            return
        yield line


def is_quoted(text: str, delimiter: str) -> bool:
    """Whether all quotes are as a spreadsheet writes them, and some of them are needed."""
    edge = rf"[{re.escape(delimiter)}\r\n]"
    inner = re.findall(rf'(?:(?<={edge})|^)"((?:[^"\t]|"")*+)"(?={edge}|$)', text)
    commas = sum(cell.count(",") for cell in inner)
    for_commas = commas > 0 and (
        delimiter == "," or commas == text.count(",")
    )  # Excel quotes every such cell
    needed = text.lstrip().startswith('"') or for_commas or any('"' in cell or "\n" in cell for cell in inner)
    return needed and text.count('"') == sum(cell.count('"') + 2 for cell in inner)
