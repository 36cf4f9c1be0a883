"""What a worker does, in this process, in a child or on another machine."""

import functools
import platform
import sys
from dataclasses import dataclass
from importlib.metadata import version

from synthgen.core.errors import UserError
from synthgen.core.files import source_hash
from synthgen.core.recipe import Recipe
from synthgen.lines.inputs import Inputs
from synthgen.lines.samples import Plan, Sampler
from synthgen.pages.samples import PageSampler
from synthgen.shards.manifest import Manifest, Shard
from synthgen.shards.store import Store
from synthgen.shards.writer import Completion, render_shard, save_shard

_LIBRARIES = ("faker", "llvmlite", "numba", "numpy", "pillow", "pyarrow", "simplejpeg", "uharfbuzz")
_DRAWING_CODE = ("fonts/*.py", "paper/*.py", "text/*.py", "writing/*.py", "writing/*.txt", "pages/*.py")
_WRITING_CODE = ("shards/columns.py", "shards/writer.py")
_SHARED_CODE = ("core/bidi.py", "core/randomness.py", "core/style.py", "documents/regions.py", "lines/*.py")


@functools.cache
def versions() -> dict[str, str]:
    """Everything outside the recipe and the inputs that can change a shard's bytes."""
    import cv2

    return {
        "synthgen": f"{version('synthgen')}+{source_hash(*_DRAWING_CODE, *_SHARED_CODE, *_WRITING_CODE)}",
        "platform": f"{sys.platform}-{platform.machine()}",
        "python": ".".join(platform.python_version_tuple()[:2]),
        "opencv": cv2.__version__,
        **{name: version(name) for name in _LIBRARIES},
    }


@dataclass
class Task:
    """Renders any shard of one data set."""

    manifest: Manifest
    store: Store

    def __post_init__(self) -> None:
        self._samplers: dict[str, Sampler | PageSampler] = {}
        self._fingerprint = self.manifest.fingerprint
        self._promised = {record.name: record for record in self.manifest.shards}

    def __reduce__(self) -> tuple[type["Task"], tuple[Manifest, Store]]:
        return Task, (self.manifest, self.store)

    @functools.cached_property
    def plan(self) -> Plan:
        manifest = self.manifest
        inputs = Inputs.from_cache(manifest.inputs)
        return Plan(Recipe().updated(manifest.recipe), inputs, manifest.seed, tuple(manifest.lines))

    def sampler(self, split: str) -> Sampler | PageSampler:
        if split not in self._samplers:
            lines = Sampler(self.plan, split)
            self._samplers[split] = PageSampler(lines) if self.manifest.holds_pages else lines
        return self._samplers[split]

    def render(self, shard: Shard) -> tuple[memoryview, Completion]:
        content, completion = render_shard(self.sampler(shard.split), shard, self.manifest, self._fingerprint)
        if self._promised.get(shard.name, completion.record) != completion.record:
            changed = [
                f"{name} {was}" for name, was in self.manifest.versions.items() if versions().get(name) != was
            ]
            raise UserError(
                f"{shard.name} comes out differently here, so it was not written. "
                f"Use {', '.join(changed) or 'the kind of processor that made the set'}."
            )
        return content, completion

    def write(self, shard: Shard) -> Completion:
        content, completion = self.render(shard)
        save_shard(self.store, content, completion)
        return completion
