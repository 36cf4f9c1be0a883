"""Samples to a Parquet shard, and the record that says it is whole."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.lines.samples import Sampler
from synthgen.shards.columns import to_table
from synthgen.shards.manifest import Shard, ShardRecord
from synthgen.shards.store import Store

RECORDS = "_records"


@dataclass(frozen=True)
class CompletionRecord:
    """Stored beside each shard, so that ranks need not talk. The manifest is made from all of them."""

    record: ShardRecord
    fingerprint: str
    alphabet: str
    characters: int

    @staticmethod
    def file_name(shard_name: str) -> str:
        return shard_name.removesuffix(".parquet") + ".json"

    @classmethod
    def read(cls, store: Store, shard: Shard) -> "CompletionRecord | None":
        try:
            fields = json.loads(store.read(f"{RECORDS}/{cls.file_name(shard.name)}"))
            return cls(**fields | {"record": ShardRecord(**fields["record"])})
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None


def save_shard(store: Store, content: bytes | memoryview, completion: CompletionRecord) -> None:
    name = completion.record.name
    store.write(name, content)
    store.write(f"{RECORDS}/{CompletionRecord.file_name(name)}", json.dumps(asdict(completion)).encode())


def render_shard(
    sampler: Sampler[Any], schema: pa.Schema, shard: Shard, group_rows: int, fingerprint: str
) -> tuple[memoryview, CompletionRecord]:
    sink, alphabet, characters, stop = pa.BufferOutputStream(), set[str](), 0, shard.first + shard.rows
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["width"]}
    with pq.ParquetWriter(sink, schema, write_page_checksum=True, **options) as writer:
        for first in range(shard.first, stop, group_rows):
            indices = range(first, min(first + group_rows, stop))
            names = [f"{shard.split}-{index:09d}" for index in indices]
            samples = list(map(sampler.sample, indices))
            writer.write_table(to_table(samples, names, schema))
            text = "".join(sample.written for sample in samples)
            alphabet.update(text)
            characters += len(text)
    content = memoryview(sink.getvalue())
    record = ShardRecord(
        shard.name, shard.split, shard.rows, len(content), hashlib.sha256(content).hexdigest()
    )
    return content, CompletionRecord(record, fingerprint, "".join(sorted(alphabet)), characters)
