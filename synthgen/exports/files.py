"""Going through a split's shards, and writing their pictures."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from synthgen.core.files import usable_cores
from synthgen.shards.manifest import ShardRecord
from synthgen.shards.reader import PageRow, Shards


def create(path: str, content: bytes) -> None:
    """With three system calls, where `open` makes five."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content := content[os.write(file, content) :]:
            pass
    finally:
        os.close(file)


def names(shards: Shards, record: ShardRecord) -> list[str]:
    first = int(record.name.removesuffix(".parquet").rpartition("-")[2]) * shards.manifest.shard_lines
    return [f"{record.split}-{index:09d}" for index in range(first, first + record.rows)]


def entries(shards: Shards, record: ShardRecord) -> Iterator[tuple[str, bytes, str]]:
    """Each row's name without a suffix, its JPEG and its label."""
    for name, row in zip(names(shards, record), shards.rows(record), strict=True):
        yield name, row.image, row.text


def each_shard[Result](shards: Shards, work: Callable[[ShardRecord], Result]) -> Iterator[Result]:
    """The results in order, from a few shards at a time."""
    threads = min(usable_cores(), 8)
    unit = f" {shards.manifest.unit}s"
    bar = tqdm(None, "Exporting", len(shards), unit=unit, unit_scale=True, delay=1, leave=False, disable=None)
    with bar, ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(shards.records), 2 * threads):
            records = shards.records[first : first + 2 * threads]
            yield from pool.map(work, records)
            bar.update(sum(record.rows for record in records))


def write_pages(shards: Shards, record: ShardRecord, out: Path) -> Iterator[tuple[str, PageRow]]:
    """Into a folder for the shard. Gives each page with its path below `out`, less the suffix."""
    (out / (folder := record.name.removesuffix(".parquet"))).mkdir(parents=True)
    for name, page in zip(names(shards, record), shards.pages(record), strict=True):
        create(f"{out}/{folder}/{name}.jpg", page.image)
        yield f"{folder}/{name}", page


def write_lines(shards: Shards, record: ShardRecord, out: Path) -> list[tuple[str, str]]:
    """Likewise, with each line's label."""
    (out / (folder := record.name.removesuffix(".parquet"))).mkdir(parents=True)
    lines = []
    for name, image, text in entries(shards, record):
        create(f"{out}/{folder}/{name}.jpg", image)
        lines.append((f"{folder}/{name}", text))
    return lines
