"""Mending a data set by rendering its faulty shards again."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.jobs.render import run
from synthgen.jobs.shard_renderer import ShardRenderer
from synthgen.jobs.verify import FOREIGN, Verification, verify
from synthgen.lines.inputs import InputOptions, resolve_again
from synthgen.shards.locks import lock_shards
from synthgen.shards.manifest import Manifest
from synthgen.shards.store import Store

SET_ASIDE = ".foreign"


def repair(
    folder: str | Path,
    *,
    fonts: Sequence[str | Path] = (),
    corpus: Sequence[str | Path] = (),
    exclude: Sequence[str | Path] = (),
    paper: Sequence[str | Path] = (),
    lang: str = "en",
    workers: int | None = None,
) -> Verification:
    """Render the faulty shards again, and return what was wrong. Foreign ones are renamed, never deleted.

    The inputs come from the cache; name them only on a machine that has not had them.
    """
    found = verify(folder)
    if not found.faults:
        return found
    store = Store(folder)
    manifest = Manifest.read_finished(store)
    shards = [shard for shard in manifest.planned_shards() if shard.name in found.faults]
    options = InputOptions(fonts, corpus, exclude, paper, lang, offline=True)
    if shards and resolve_again(manifest.inputs, options).describe() != manifest.inputs:
        raise UserError(f"Those are not the inputs that {store} was made with. Name the original ones.")
    with lock_shards(store, 0, 1):
        for name in (name for name, fault in found.faults.items() if fault == FOREIGN):
            content = store.read(name)
            store.write(f"{name}.{hashlib.sha256(content).hexdigest()[:8]}{SET_ASIDE}", content)
            store.remove(name)
        list(run(ShardRenderer(manifest, store), shards, workers, None))
    return found
