"""Samples to a Parquet shard, and the record that says it is whole."""

import hashlib
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.lines.samples import Sampler
from synthgen.shards.columns import to_table
from synthgen.shards.manifest import Shard, ShardRecord
from synthgen.shards.records import CompletionRecord


def render_shard(
    sampler: Sampler[Any], schema: pa.Schema, shard: Shard, group_rows: int, fingerprint: str
) -> tuple[memoryview, CompletionRecord]:
    sink, alphabet, characters, stop = pa.BufferOutputStream(), set[str](), 0, shard.first + shard.rows
    compression = dict.fromkeys(schema.names, "none") | {"mask.bytes": "snappy"}
    options = {"compression": compression, "use_dictionary": False, "write_statistics": ["width"]}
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
