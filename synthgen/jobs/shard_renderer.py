"""What a worker does, in this process, in a child or on another machine."""

import functools
import platform
import sys
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import cv2

from synthgen.core.errors import UserError
from synthgen.core.files import source_hash
from synthgen.core.recipe import Recipe
from synthgen.lines.inputs import Inputs
from synthgen.lines.samples import DatasetConfig, LineSampler, Sampler
from synthgen.pages.samples import PageSampler
from synthgen.shards.columns import line_schema, page_schema
from synthgen.shards.manifest import LINES, PAGES, Manifest, RowKind, Shard
from synthgen.shards.store import Store
from synthgen.shards.writer import CompletionRecord, render_shard, save_shard

_SAMPLERS: dict[RowKind, type[Sampler[Any]]] = {LINES: LineSampler, PAGES: PageSampler}
_SCHEMAS = {LINES: line_schema, PAGES: page_schema}
_LIBRARIES = ("faker", "llvmlite", "numba", "numpy", "pillow", "pyarrow", "simplejpeg", "uharfbuzz")
SHARD_CODE = (
    *(f"core/{name}.py" for name in ("bidi", "pictures", "randomness", "recipe", "style")),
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
        self._promised = {record.name: record for record in self.manifest.shards}

    def __reduce__(self) -> tuple[type["ShardRenderer"], tuple[Manifest, Store]]:
        return ShardRenderer, (self.manifest, self.store)

    @functools.cached_property
    def config(self) -> DatasetConfig:
        manifest = self.manifest
        inputs = Inputs.from_cache(manifest.inputs)
        return DatasetConfig(Recipe().updated(manifest.recipe), inputs, manifest.seed, tuple(manifest.lines))

    def sampler(self, split: str) -> Sampler[Any]:
        if split not in self._samplers:
            self._samplers[split] = _SAMPLERS[self.manifest.kind](self.config, split)
        return self._samplers[split]

    def render(self, shard: Shard) -> tuple[memoryview, CompletionRecord]:
        kind, sampler = self.manifest.kind, self.sampler(shard.split)
        schema = _SCHEMAS[kind](self.config.recipe.labels)
        content, completion = render_shard(sampler, schema, shard, kind.per_group, self._fingerprint)
        if self._promised.get(shard.name, completion.record) != completion.record:
            changed = [
                f"{name} {was}" for name, was in self.manifest.versions.items() if versions().get(name) != was
            ]
            raise UserError(
                f"{shard.name} comes out differently here, so it was not written. "
                f"Use {', '.join(changed) or 'the kind of processor that made the set'}."
            )
        return content, completion

    def write(self, shard: Shard) -> CompletionRecord:
        content, completion = self.render(shard)
        save_shard(self.store, content, completion)
        return completion
