"""Reading a finished data set, a row group at a time."""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.core.errors import UserError
from synthgen.core.files import fingerprint
from synthgen.core.recipe import Recipe
from synthgen.documents.record import Cell, PageLine, Region
from synthgen.documents.regions import region_types, untagged
from synthgen.shards.manifest import Manifest, ShardRecord
from synthgen.shards.store import Store


class Row(NamedTuple):
    image: bytes
    """A JPEG file."""
    text: str
    width: int


class PageRow(NamedTuple):
    image: bytes
    """A JPEG file."""
    width: int
    height: int
    regions: Sequence[Region]


class Origin(NamedTuple):
    """What a line or a page is made from."""

    family: str
    """With several writers, one on each line."""
    writer: int
    articles: list[str]
    text: str
    """Without layout tags."""

    @classmethod
    def of(cls, families: Mapping[str, str], font: str, writer: int, source: str, text: str) -> "Origin":
        articles = [] if source == "pattern" else source.split("\n")
        return cls("\n".join(families.get(each, each) for each in font.split("\n")), writer, articles, text)


def families_of(inputs: dict[str, Any]) -> dict[str, str]:
    """By the name in the `font` column, for the inputs of a manifest."""
    return {
        font["file"] + f"#{font['index']}" * bool(font["index"]): font["family"] for font in inputs["fonts"]
    }


class Shards:
    """One split of a data set. Page checksums are verified, and memory use does not depend on its size.

    >>> for row in Shards("shards"):
    ...     print(row.text, len(row.image))
    """

    def __init__(self, folder: str | Path, split: str = "train") -> None:
        self._store = Store(folder)
        self.manifest = Manifest.read_finished(self._store)
        split = "validation" if split == "val" else split
        if split not in self.manifest.lines:
            raise UserError(f"{folder} has no {split} split. Choose from {', '.join(self.manifest.lines)}.")
        self.records = [record for record in self.manifest.shards if record.split == split]
        self.alphabet, self._families = self.manifest.alphabet, families_of(self.manifest.inputs)
        self.height: int = self.manifest.recipe["height"]
        self.fingerprint = fingerprint([record.sha256 for record in self.records])
        groups = (-(-record.rows // self.manifest.kind.per_group) for record in self.records)
        self._first_groups = list(itertools.accumulate(groups, initial=0))
        self.group_count = self._first_groups[-1]
        sizes = self._store.sizes()
        for record in self.records:
            if sizes.get(record.name) != record.bytes:
                raise self._broken(record, "has the wrong size" if record.name in sizes else "is missing")

    @property
    def region_types(self) -> dict[str, str]:
        """Those that its pages can have, each with the type that it always lies in, if there is one."""
        if not self.manifest.holds_pages:
            return {}
        plain = Recipe().restored(self.manifest.recipe).page.is_plain
        return region_types(plain and "forms" not in self.manifest.inputs)

    def __len__(self) -> int:
        return sum(record.rows for record in self.records)

    def __iter__(self) -> Iterator[Row]:
        for record in self.records:
            yield from self.rows(record)

    def read_group(self, index: int) -> list[Row]:
        """Up to 100 consecutive lines, or 10 pages: the unit of random access."""
        return _rows(self._group(index, Row._fields))

    def read_pages(self, index: int) -> list[PageRow]:
        """A group of a set of pages, with their regions."""
        return _page_rows(self._group(index, self._page_columns()))

    def origins(self, index: int) -> list[Origin]:
        """Of a group's rows, without reading the pictures."""
        *facts, texts = self._group(index, ("font", "writer", "source", "text")).to_pydict().values()
        return [Origin.of(self._families, *row) for row in zip(*facts, self.plain(texts), strict=True)]

    def pages(self, record: ShardRecord) -> list[PageRow]:
        return _page_rows(self.table(record, self._page_columns()))

    def _page_columns(self) -> Sequence[str]:
        if not self.manifest.holds_pages:
            raise UserError(f"{self._store} holds lines. Make pages with `synthgen pages`.")
        return PageRow._fields

    def _group(self, index: int, columns: Sequence[str]) -> pa.Table:
        shard = bisect.bisect(self._first_groups, index) - 1
        with self._open(self.records[shard]) as file:
            return file.read_row_group(index - self._first_groups[shard], list(columns), use_threads=False)

    def rows(self, record: ShardRecord) -> Iterator[Row]:
        with self._open(record) as file:
            for group in range(file.num_row_groups):
                yield from _rows(file.read_row_group(group, list(Row._fields), use_threads=False))

    def texts(self) -> Iterator[str]:
        """The labels alone, without reading the pictures."""
        for record in self.records:
            yield from self.table(record, ["text"])["text"].to_pylist()

    def plain(self, labels: list[str]) -> list[str]:
        """Labels of this set without any layout tags, each on one line."""
        return list(map(untagged, labels)) if self.manifest.holds_pages else labels

    def table(self, record: ShardRecord, columns: Sequence[str]) -> pa.Table:
        """Some columns of a whole shard."""
        with self._open(record) as file:
            return file.read(list(columns), use_threads=False)

    @contextmanager
    def _open(self, record: ShardRecord) -> Iterator[pq.ParquetFile]:
        local = self._store.local
        try:
            with pa.OSFile(str(local / record.name)) if local else self._store.open(record.name) as source:
                yield pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
        except (OSError, pa.ArrowException):
            raise self._broken(record, "is damaged") from None

    def _broken(self, record: ShardRecord, fault: str) -> UserError:
        return UserError(f"Shard {record.name} {fault}. Run `synthgen verify {self._store} --repair`.")


def _rows(table: pa.Table) -> list[Row]:
    return list(map(Row, _images(table), table["text"].to_pylist(), table["width"].to_pylist()))


def _images(table: pa.Table) -> list[bytes]:
    return list(table["image"].combine_chunks().field("bytes").to_pylist())


def _page_rows(table: pa.Table) -> list[PageRow]:
    pages = table["regions"].combine_chunks()
    regions = pages.values
    lines = regions.field("lines").values
    by_region = _parted(regions.field("lines"), [PageLine(**each) for each in _records(lines)])
    found = [
        Region(**each)._replace(lines=own, cell=Cell(*each["cell"]) if each.get("cell") else None)
        for each, own in zip(_records(regions), by_region, strict=True)
    ]
    by_page = _parted(pages, found)
    return list(
        map(PageRow, _images(table), table["width"].to_pylist(), table["height"].to_pylist(), by_page)
    )


def _records(column: pa.StructArray) -> Iterator[dict[str, Any]]:
    """Without the records inside them."""

    def values(field: pa.Field) -> list[Any]:
        own = column.field(field.name)
        if not pa.types.is_list(field.type):
            return list(own.to_pylist())
        return (
            _matrices(own) if pa.types.is_list(field.type.value_type) else list(map(tuple, own.to_pylist()))
        )

    fields = {field.name: values(field) for field in column.type if field.name != "lines"}
    return (dict(zip(fields, each, strict=True)) for each in zip(*fields.values(), strict=True))


def _matrices(column: pa.ListArray) -> list[Any]:
    """Through buffers: `to_pylist` would make an object of every number."""
    if not len(numbers := column.values.values):
        return []
    return _parted(
        column, np.frombuffer(numbers.buffers()[1], np.int32, len(numbers)).reshape(len(column.values), -1)
    )


def _parted(column: pa.ListArray, values: Any) -> list[Any]:
    return [values[start:stop] for start, stop in itertools.pairwise(column.offsets.to_pylist())]
