"""What there is to read below the paths that a user names: one input for each picture, page or XML file."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from synthgen import UserError
from synthgen.documents import Document, find_scans
from trainer.data.lines import Sample, each_line
from trainer.data.sources.synthetic import ShardLines, holds_pages, holds_shards

Paths = str | Path | Iterable[str | Path]


class Input(NamedTuple):
    name: str
    key: str
    """It changes when the input does."""
    given: Path
    document: Document | None
    """For a row of shards, the empty document that a page's text would go into."""
    row: Sample | None = None


def listed(paths: Paths) -> Iterable[Path]:
    return map(Path, [paths] if isinstance(paths, str | Path) else paths)


def inside(out: Path) -> Callable[[Path], bool]:
    """Tells whether a file belongs to a job's own output, which may lie among its inputs."""
    own = out.resolve()
    return lambda file: file.resolve().is_relative_to(own)


def each_input(paths: Iterable[Path], is_output: Callable[[Path], bool] = lambda _: False) -> Iterator[Input]:
    for path in paths:
        try:
            yield from _rows(path) if holds_shards(path) else _documents(path, is_output)
        except (UserError, OSError) as error:
            yield Input(
                str(path), f"{path} {error}", path, Document(path.name, folder=path.parent, fault=str(error))
            )


def _rows(shards: Path) -> Iterator[Input]:
    pages, source = holds_pages(shards), ShardLines(shards)
    for number, row in enumerate(each_line(source)):
        new = Document(f"train-{number:09d}.jpg") if pages else None
        yield Input(row.name, f"{row.name} {source.fingerprint}", shards, new, row)


def _documents(path: Path, is_output: Callable[[Path], bool]) -> Iterator[Input]:
    for document in find_scans(path, is_output):
        found = [
            (page.picture.stat(), page.number)
            for page in document.pages
            if page.picture and page.picture.exists()
        ]
        stamp = (
            zlib.crc32(document.original),
            [(each.st_size, each.st_mtime_ns, number) for each, number in found],
        )
        name = str(document.folder / document.name)
        yield Input(name, f"{name} {stamp}", path, document)
