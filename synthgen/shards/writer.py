"""Samples to a Parquet shard, and the record that says it is whole."""

import hashlib
import json
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.documents.regions import lines_of
from synthgen.lines.samples import LineSampler
from synthgen.pages.samples import PageSampler
from synthgen.shards.columns import line_schema, line_table, page_schema, page_table
from synthgen.shards.manifest import Manifest, Shard, ShardRecord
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
    sampler: LineSampler | PageSampler, shard: Shard, manifest: Manifest, fingerprint: str
) -> tuple[memoryview, CompletionRecord]:
    schema = (page_schema if manifest.holds_pages else line_schema)(sampler.plan.recipe.labels)
    sink, alphabet, characters, stop = pa.BufferOutputStream(), set[str](), 0, shard.first + shard.rows
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["width"]}
    with pq.ParquetWriter(sink, schema, write_page_checksum=True, **options) as writer:
        for first in range(shard.first, stop, manifest.group_rows):
            indices = range(first, min(first + manifest.group_rows, stop))
            names = [f"{shard.split}-{index:09d}" for index in indices]
            if isinstance(sampler, PageSampler):
                pages = list(map(sampler.sample, indices))
                writer.write_table(page_table(pages, names, schema))
                text = "".join(line.text for page in pages for line in lines_of(page.regions))
            else:
                lines = list(map(sampler.sample, indices))
                writer.write_table(line_table(lines, names, schema))
                text = "".join(line.text for line in lines)
            alphabet.update(text)
            characters += len(text)
    content = memoryview(sink.getvalue())
    record = ShardRecord(
        shard.name, shard.split, shard.rows, len(content), hashlib.sha256(content).hexdigest()
    )
    return content, CompletionRecord(record, fingerprint, "".join(sorted(alphabet)), characters)
