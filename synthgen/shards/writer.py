"""Samples to a Parquet shard, and the record that says it is whole."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from synthgen.recipe import Labels
from synthgen.samples import Sample, Sampler
from synthgen.shards.manifest import Shard, ShardRecord
from synthgen.shards.reader import GROUP_ROWS
from synthgen.shards.store import Store

RECORDS = "_records"
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


@dataclass(frozen=True)
class Completion:
    """Stored beside each shard, so that ranks need not talk. The manifest is made from all of them."""

    record: ShardRecord
    fingerprint: str
    alphabet: str
    characters: int

    @staticmethod
    def file_name(shard_name: str) -> str:
        return shard_name.removesuffix(".parquet") + ".json"

    @classmethod
    def read(cls, store: Store, shard: Shard) -> "Completion | None":
        try:
            fields = json.loads(store.read(f"{RECORDS}/{cls.file_name(shard.name)}"))
            return cls(**fields | {"record": ShardRecord(**fields["record"])})
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None


def save_shard(store: Store, content: bytes | memoryview, completion: Completion) -> None:
    name = completion.record.name
    store.write(name, content)
    store.write(f"{RECORDS}/{Completion.file_name(name)}", json.dumps(asdict(completion)).encode())


def render_shard(sampler: Sampler, shard: Shard, fingerprint: str) -> tuple[memoryview, Completion]:
    schema, sink = _schema(sampler.plan.recipe.labels), pa.BufferOutputStream()
    alphabet, characters, stop = set[str](), 0, shard.first + shard.rows
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["width"]}
    with pq.ParquetWriter(sink, schema, write_page_checksum=True, **options) as writer:
        for first in range(shard.first, stop, GROUP_ROWS):
            indices = range(first, min(first + GROUP_ROWS, stop))
            samples = [sampler.sample(index) for index in indices]
            writer.write_table(_table(samples, [f"{shard.split}-{index:09d}" for index in indices], schema))
            text = "".join(sample.text for sample in samples)
            alphabet.update(text)
            characters += len(text)
    content = memoryview(sink.getvalue())
    record = ShardRecord(
        shard.name, shard.split, shard.rows, len(content), hashlib.sha256(content).hexdigest()
    )
    return content, Completion(record, fingerprint, "".join(sorted(alphabet)), characters)


def _schema(labels: Labels) -> pa.Schema:
    columns = {"image": _IMAGE, "text": pa.string(), "width": pa.int32()}
    columns |= {"font": pa.string(), "writer": pa.int64(), "source": pa.string()}
    if labels.boxes:
        boxes = pa.list_(pa.list_(pa.int32()))
        columns |= {
            "character_boxes": boxes,
            "word_boxes": boxes,
            "baseline": pa.list_(pa.list_(pa.float32())),
        }
    if labels.mask:
        columns["mask"] = _IMAGE
    features = {name: _feature(kind) for name, kind in columns.items()}
    return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _feature(kind: pa.DataType) -> Any:
    """The column's type as Hugging Face `datasets` declares it."""
    if pa.types.is_list(kind):
        return {"feature": _feature(kind.value_type), "_type": "Sequence"}
    return (
        {"_type": "Image"}
        if kind == _IMAGE
        else {"dtype": str(kind).replace("float", "float32"), "_type": "Value"}
    )


def _table(samples: Sequence[Sample], names: Sequence[str], schema: pa.Schema) -> pa.Table:
    written = [sample.written for sample in samples]
    columns = {
        "image": _images([line.jpeg for line in written], names, ".jpg"),
        "text": _strings([sample.text.encode() for sample in samples]),
        "width": _numbers(np.array([line.width for line in written], np.int32)),
        "font": _strings([line.font.encode() for line in written]),
        "writer": _numbers(np.array([sample.writer for sample in samples], np.int64)),
        "source": _strings([sample.source.encode() for sample in samples]),
    }
    for name in {"character_boxes", "word_boxes", "baseline"} & set(schema.names):
        columns[name] = _matrices([getattr(line, name) for line in written])
    if "mask" in schema.names:
        columns["mask"] = _images([line.mask or b"" for line in written], names, ".mask.png")
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


# Arrays are built from buffers because `pa.array` imports pandas, which costs as much as 1,000 lines.


def _numbers(values: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, pa.py_buffer(values)])


def _offsets(parts: Sequence[Any]) -> np.ndarray:
    return np.cumsum([0, *map(len, parts)], dtype=np.int32)


def _strings(values: Sequence[bytes], kind: pa.DataType | None = None) -> pa.Array:
    buffers = [None, pa.py_buffer(_offsets(values)), pa.py_buffer(b"".join(values))]
    return pa.Array.from_buffers(kind or pa.string(), len(values), buffers)


def _images(files: Sequence[bytes], names: Sequence[str], suffix: str) -> pa.Array:
    paths = _strings([(name + suffix).encode() for name in names])
    return pa.StructArray.from_arrays([_strings(files, pa.binary()), paths], fields=list(_IMAGE))


def _matrices(matrices: Sequence[np.ndarray]) -> pa.Array:
    values = np.concatenate(matrices)
    row_starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    rows = pa.ListArray.from_arrays(_numbers(row_starts), _numbers(values))
    return pa.ListArray.from_arrays(_numbers(_offsets(matrices)), rows)
