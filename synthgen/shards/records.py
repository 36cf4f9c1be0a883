"""The small file beside each shard that says it is whole."""

import json
from dataclasses import dataclass

from synthgen.shards.manifest import ShardRecord, as_stored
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
    def read(cls, store: Store, shard_name: str) -> "CompletionRecord | None":
        try:
            fields = json.loads(store.read(f"{RECORDS}/{cls.file_name(shard_name)}"))
            return cls(**fields | {"record": ShardRecord(**fields["record"])})
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None


def save_shard(store: Store, content: bytes | memoryview, completion: CompletionRecord) -> None:
    name = completion.record.name
    # The record comes first, so that a kill never leaves a shard that looks like another set's.
    store.write(f"{RECORDS}/{CompletionRecord.file_name(name)}", json.dumps(as_stored(completion)).encode())
    store.write(name, content)
