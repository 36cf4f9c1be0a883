"""The columns of a shard, and samples as tables of them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from synthgen.core.recipe import Labels
from synthgen.documents.regions import lines_of
from synthgen.lines.samples import Sample
from synthgen.pages.samples import PageSample

_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_MATRIX = pa.list_(pa.list_(pa.int32()))
_COMMON = {"image": _IMAGE, "text": pa.string(), "width": pa.int32()}
_COMMON |= {"font": pa.string(), "writer": pa.int64(), "source": pa.string()}


def line_schema(labels: Labels) -> pa.Schema:
    boxes = {"character_boxes": _MATRIX, "word_boxes": _MATRIX, "baseline": pa.list_(pa.list_(pa.float32()))}
    return _schema(_COMMON | boxes if labels.boxes else _COMMON, labels)


def page_schema(labels: Labels) -> pa.Schema:
    shapes = ["polygon", "baseline"] + ["word_boxes", "character_boxes"] * labels.boxes
    line = pa.struct({"text": pa.string()} | dict.fromkeys(shapes, _MATRIX))
    region = pa.struct(
        {"type": pa.string(), "parent": pa.int32(), "polygon": _MATRIX, "lines": pa.list_(line)}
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


def line_table(samples: Sequence[Sample], names: Sequence[str], schema: pa.Schema) -> pa.Table:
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


def page_table(pages: Sequence[PageSample], names: Sequence[str], schema: pa.Schema) -> pa.Table:
    columns = {"image": _images([page.jpeg for page in pages], names, ".jpg")}
    for name in ("text", "font", "source", "layout"):
        columns[name] = _strings([getattr(page, name).encode() for page in pages])
    for name, kind in {"width": np.int32, "height": np.int32, "writer": np.int64}.items():
        columns[name] = _numbers(np.array([getattr(page, name) for page in pages], kind))
    if "mask" in schema.names:
        columns["mask"] = _images([page.mask or b"" for page in pages], names, ".mask.png")
    regions = [region for page in pages for region in page.regions]
    lines = lines_of(regions)
    region_type = schema.field("regions").type.value_type
    line_type = region_type.field("lines").type.value_type
    line_parts = [_strings([line.text.encode() for line in lines])]
    line_parts += [_matrices([line[field] for line in lines]) for field in range(1, line_type.num_fields)]
    region_parts = [
        _strings([region.type.encode() for region in regions]),
        _numbers(np.array([region.parent for region in regions], np.int32)),
        _matrices([region.polygon for region in regions]),
        _records([region.lines for region in regions], line_parts, line_type),
    ]
    columns["regions"] = _records([page.regions for page in pages], region_parts, region_type)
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


def _records(lists: Sequence[Any], parts: Sequence[pa.Array], kind: pa.StructType) -> pa.Array:
    return pa.ListArray.from_arrays(
        _numbers(_offsets(lists)), pa.StructArray.from_arrays(parts, fields=list(kind))
    )


def _matrices(matrices: Sequence[Any]) -> pa.Array:
    values = np.concatenate(matrices)
    row_starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    rows = pa.ListArray.from_arrays(_numbers(row_starts), _numbers(values))
    return pa.ListArray.from_arrays(_numbers(_offsets(matrices)), rows)
