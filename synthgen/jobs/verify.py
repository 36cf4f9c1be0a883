"""Checking a data set against its manifest, and mending it."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.shards.manifest import Manifest, ShardRecord
from synthgen.shards.store import Store

FOREIGN = "belongs to another set"
SET_ASIDE = ".foreign"


@dataclass(frozen=True)
class Verdict:
    shards: int
    faults: dict[str, str]
    """What is wrong with each faulty file. Empty if the set is sound."""


def verify(folder: str | Path) -> Verdict:
    """Compare every shard with its size and SHA-256 in the manifest, and look for shards not in it."""
    store = Store(folder)
    records, sizes = Manifest.read_finished(store).shards, store.sizes()
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda record: _fault(store, record, sizes.get(record.name)), records)
        bar = tqdm(found, "Verifying", len(records), unit=" shards", delay=1, leave=False, disable=None)
        faults = {record.name: fault for fault, record in zip(bar, records, strict=True) if fault}
    extra = {name for name in sizes if name.endswith(".parquet") and not name.startswith(".")}
    return Verdict(len(records), faults | dict.fromkeys(sorted(extra - {r.name for r in records}), FOREIGN))


def repair(
    folder: str | Path,
    *,
    fonts: Sequence[str | Path] = (),
    corpus: Sequence[str | Path] = (),
    exclude: Sequence[str | Path] = (),
    paper: Sequence[str | Path] = (),
    lang: str = "en",
    workers: int | None = None,
) -> Verdict:
    """Render the faulty shards again, and return what was wrong. Foreign ones are renamed, never deleted.

    The inputs come from the cache; name them only on a machine that has not had them.
    """
    verdict = verify(folder)
    if not verdict.faults:
        return verdict
    # Verifying alone does not have to wait for the renderer to load.
    from synthgen.jobs.render import run
    from synthgen.jobs.task import Task
    from synthgen.lines.inputs import Sources, resolve_again
    from synthgen.shards.claim import claim

    store = Store(folder)
    manifest = Manifest.read_finished(store)
    shards = [shard for shard in manifest.planned_shards() if shard.name in verdict.faults]
    sources = Sources(fonts, corpus, exclude, paper, lang, offline=True)
    if shards and resolve_again(manifest.inputs, sources).describe() != manifest.inputs:
        raise UserError(f"Those are not the inputs that {store} was made with. Name the original ones.")
    with claim(store, 0, 1):
        for name in (name for name, fault in verdict.faults.items() if fault == FOREIGN):
            content = store.read(name)
            store.write(f"{name}.{hashlib.sha256(content).hexdigest()[:8]}{SET_ASIDE}", content)
            store.remove(name)
        list(run(Task(manifest, store), shards, workers, None))
    return verdict


def _fault(store: Store, record: ShardRecord, size: int | None) -> str:
    if size is None:
        return "is missing"
    if size == record.bytes:
        with store.open(record.name) as file:
            digest = hashlib.sha256()
            while chunk := file.read(1 << 20):
                digest.update(chunk)
        if digest.hexdigest() == record.sha256:
            return ""
        return "is corrupted"
    try:
        with store.open(record.name) as file:
            pq.ParquetFile(file)
    except (OSError, pa.ArrowException):
        return "is truncated" if size < record.bytes else "is corrupted"
    return FOREIGN
