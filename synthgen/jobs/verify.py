"""Checking a data set against its manifest."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from synthgen.shards.manifest import Manifest, ShardRecord
from synthgen.shards.records import CompletionRecord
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
    manifest = Manifest.read_finished(store)
    records, sizes, fingerprint = manifest.shards, store.sizes(), manifest.fingerprint
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda record: _fault(store, record, sizes.get(record.name)), records)
        bar = tqdm(found, "Verifying", len(records), unit=" shards", delay=1, leave=False, disable=None)
        faults = {record.name: fault for fault, record in zip(bar, records, strict=True) if fault}
    extra = {name for name in sizes if name.endswith(".parquet") and not name.startswith(".")}
    for name in sorted(extra - {record.name for record in records}):
        completion = CompletionRecord.read(store, name)
        # An extension that has not been finished leaves whole shards of this set.
        if not completion or (completion.fingerprint, completion.record.bytes) != (fingerprint, sizes[name]):
            faults[name] = FOREIGN
    return Verification(len(records), faults)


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
