"""What a worker does, in this process, in a child or on another machine."""

import functools
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import cv2
import pyarrow as pa

from synthgen.core.files import source_hash
from synthgen.core.mixture import Part
from synthgen.core.recipe import Labels, Recipe
from synthgen.lines.held_out_fonts import hold_out_fonts
from synthgen.lines.inputs import Inputs
from synthgen.lines.samples import DatasetConfig, LineSampler, Sampler
from synthgen.pages.samples import PageSampler
from synthgen.shards.columns import line_schema, page_schema
from synthgen.shards.manifest import (
    FIRST_FORMAT,
    FIRST_PAGE_FORMAT,
    HELD_OUT_FONTS,
    LINES,
    PAGES,
    Manifest,
    RowKind,
    Shard,
)
from synthgen.shards.records import CompletionRecord, save_shard
from synthgen.shards.store import Store
from synthgen.shards.writer import render_shard

_SAMPLERS: dict[RowKind, type[Sampler[Any]]] = {LINES: LineSampler, PAGES: PageSampler}
_SCHEMAS: dict[int, Callable[[Labels], pa.Schema]] = {
    FIRST_FORMAT: functools.partial(line_schema, first_format=True),
    FIRST_PAGE_FORMAT: functools.partial(page_schema, first_format=True),
    PAGES.format_version: page_schema,
    LINES.format_version: line_schema,
}
_LIBRARIES = ("faker", "llvmlite", "numba", "numpy", "pillow", "pyarrow", "simplejpeg", "uharfbuzz")
SHARD_CODE = (
    *(
        f"core/{name}.py"
        for name in ("bidi", "fields", "mixture", "pictures", "randomness", "recipe", "settings", "style")
    ),
    *(f"{folder}/*.py" for folder in ("fonts", "text", "writing", "paper", "lines", "pages")),
    "documents/record.py",
    "documents/regions.py",
    "writing/alphabets/*.txt",
    "shards/columns.py",
    "shards/writer.py",
)
"""The files that decide a shard's bytes."""


@functools.cache
def versions() -> dict[str, str]:
    """Everything outside the recipe and the inputs that can change a shard's bytes."""
    return {
        "synthgen": f"{version('synthgen')}+{source_hash(*SHARD_CODE)}",
        "platform": f"{sys.platform}-{platform.machine()}",
        "python": ".".join(platform.python_version_tuple()[:2]),
        "opencv": cv2.__version__,
        **{name: version(name) for name in _LIBRARIES},
    }


@dataclass
class ShardRenderer:
    """Renders any shard of one data set."""

    manifest: Manifest
    store: Store

    def __post_init__(self) -> None:
        self._samplers: dict[str, Sampler[Any]] = {}
        self._fingerprint = self.manifest.fingerprint

    def __reduce__(self) -> tuple[type["ShardRenderer"], tuple[Manifest, Store]]:
        return ShardRenderer, (self.manifest, self.store)

    @functools.cached_property
    def config(self) -> DatasetConfig:
        manifest = self.manifest
        inputs = Inputs.from_cache(manifest.inputs)
        recipe, splits = Recipe().restored(manifest.recipe), tuple(manifest.lines)
        held_out = manifest.inputs.get(HELD_OUT_FONTS) or hold_out_fonts(inputs.fonts, recipe, splits)
        mixture = [Part(Recipe().restored(each["recipe"]), each["weight"]) for each in manifest.mixture or ()]
        return DatasetConfig(recipe, inputs, manifest.seed, held_out, mixture)

    def sampler(self, split: str) -> Sampler[Any]:
        if split not in self._samplers:
            self._samplers[split] = _SAMPLERS[self.manifest.kind](self.config, split)
        return self._samplers[split]

    def render(self, shard: Shard) -> tuple[memoryview, CompletionRecord]:
        kind, sampler = self.manifest.kind, self.sampler(shard.split)
        schema = _SCHEMAS[self.manifest.format_version](self.config.recipe.labels)
        content, completion = render_shard(sampler, schema, shard, kind.per_group, self._fingerprint)
        if versions() != self.manifest.versions:
            completion = replace(completion, record=replace(completion.record, versions=versions()))
        return content, completion

    def write(self, shard: Shard) -> CompletionRecord:
        content, completion = self.render(shard)
        save_shard(self.store, content, completion)
        return completion
