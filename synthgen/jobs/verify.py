"""Checking a data set against its manifest."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from synthgen.shards.manifest import Manifest, ShardRecord
from synthgen.shards.store import Store

FOREIGN = "belongs to another set"


@dataclass(frozen=True)
class Verification:
    shards: int
    faults: dict[str, str]
    """What is wrong with each faulty file. Empty if the set is sound."""


def verify(folder: str | Path) -> Verification:
    """Compare every shard with its size and SHA-256 in the manifest, and look for shards not in it."""
    store = Store(folder)
    records, sizes = Manifest.read_finished(store).shards, store.sizes()
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda record: _fault(store, record, sizes.get(record.name)), records)
        bar = tqdm(found, "Verifying", len(records), unit=" shards", delay=1, leave=False, disable=None)
        faults = {record.name: fault for fault, record in zip(bar, records, strict=True) if fault}
    extra = {name for name in sizes if name.endswith(".parquet") and not name.startswith(".")}
    return Verification(
        len(records), faults | dict.fromkeys(sorted(extra - {r.name for r in records}), FOREIGN)
    )


def _fault(store: Store, record: ShardRecord, size: int | None) -> str:
    if size is None:
        return "is missing"
    if size == record.bytes:
        with store.open(record.name) as file:
            digest = hashlib.file_digest(file, "sha256")
        return "" if digest.hexdigest() == record.sha256 else "is corrupted"
    try:
        with store.open(record.name) as file:
            pq.ParquetFile(file)
    except (OSError, pa.ArrowException):
        return "is truncated" if size < record.bytes else "is corrupted"
    return FOREIGN
