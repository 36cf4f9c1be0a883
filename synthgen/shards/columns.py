"""The columns of a shard, and samples as tables of them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from synthgen.core.recipe import Labels

_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_SUFFIXES = {"image": ".jpg", "mask": ".mask.png"}
_MATRIX = pa.list_(pa.list_(pa.int32()))
_COMMON = {"image": _IMAGE, "text": pa.string(), "width": pa.int32()}
_COMMON |= {"font": pa.string(), "writer": pa.int64(), "source": pa.string()}


def line_schema(labels: Labels, first_format: bool = False) -> pa.Schema:
    boxes = {"character_boxes": _MATRIX, "word_boxes": _MATRIX, "baseline": pa.list_(pa.list_(pa.float32()))}
    columns = _COMMON if first_format else _COMMON | {"recipe": pa.string(), "kind": pa.string()}
    return _schema(columns | boxes if labels.boxes else columns, labels)


def page_schema(labels: Labels, first_format: bool = False) -> pa.Schema:
    shapes = ["polygon", "baseline"] + ["word_boxes", "character_boxes"] * labels.boxes
    numbers = pa.list_(pa.int32())
    of_lines = {} if first_format else {"production": pa.string(), "turn": pa.int32()}
    of_regions = {} if first_format else {"cell": numbers, "answers": numbers, "name": pa.string()}
    line = pa.struct({"text": pa.string()} | dict.fromkeys(shapes, _MATRIX) | of_lines)
    region = pa.struct(
        {"type": pa.string(), "parent": pa.int32(), "polygon": _MATRIX, "lines": pa.list_(line)} | of_regions
    )
    return _schema(
        _COMMON | {"height": pa.int32(), "layout": pa.string(), "regions": pa.list_(region)}, labels
    )


def _schema(columns: dict[str, pa.DataType], labels: Labels) -> pa.Schema:
    columns = columns | {"mask": _IMAGE} if labels.mask else columns
    features = {name: _feature(kind) for name, kind in columns.items()}
    return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _feature(kind: pa.DataType) -> Any:
    """The column's type as Hugging Face `datasets` declares it."""
    if kind == _IMAGE:
        return {"_type": "Image"}
    if pa.types.is_struct(kind):
        return {field.name: _feature(field.type) for field in kind}
    if pa.types.is_list(kind):
        inner = _feature(kind.value_type)
        # A Sequence of records would be turned into a record of lists.
        return [inner] if pa.types.is_struct(kind.value_type) else {"feature": inner, "_type": "Sequence"}
    return {"dtype": str(kind).replace("float", "float32"), "_type": "Value"}


def to_table(samples: Sequence[Any], names: Sequence[str], schema: pa.Schema) -> pa.Table:
    """Each column is taken from the samples' attribute of the same name."""
    columns = [
        _images([getattr(sample, field.name) for sample in samples], names, _SUFFIXES[field.name])
        if field.type == _IMAGE
        else _column(samples, field)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


# Arrays are built from buffers because `pa.array` imports pandas, which costs as much as 1,000 lines.


def _column(records: Sequence[Any], field: pa.Field) -> pa.Array:
    values, kind = [getattr(record, field.name) for record in records], field.type
    if kind == pa.string():
        return _strings([value.encode() for value in values])
    if pa.types.is_integer(kind):
        return _numbers(np.array(values, str(kind)))
    if pa.types.is_integer(kind.value_type):
        lists = [value or () for value in values]
        return pa.ListArray.from_arrays(
            _numbers(_offsets(lists)), _numbers(np.array([n for each in lists for n in each], np.int32))
        )
    if not pa.types.is_struct(kind.value_type):
        return _matrices(values)
    members, fields = [member for value in values for member in value], list(kind.value_type)
    parts = pa.StructArray.from_arrays([_column(members, each) for each in fields], fields=fields)
    return pa.ListArray.from_arrays(_numbers(_offsets(values)), parts)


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


def _matrices(matrices: Sequence[Any]) -> pa.Array:
    values = np.concatenate(matrices) if matrices else np.empty((0, 2), np.int32)
    row_starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    rows = pa.ListArray.from_arrays(_numbers(row_starts), _numbers(values))
    return pa.ListArray.from_arrays(_numbers(_offsets(matrices)), rows)
