"""Mending a data set by rendering its faulty shards again."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from synthgen.core.errors import UserError
from synthgen.jobs.card import write_card
from synthgen.jobs.continuing import inputs_again
from synthgen.jobs.render import run
from synthgen.jobs.shard_renderer import ShardRenderer
from synthgen.jobs.verify import FOREIGN, Verification, verify
from synthgen.lines.inputs import InputOptions
from synthgen.shards.locks import lock_shards
from synthgen.shards.manifest import Manifest
from synthgen.shards.records import CompletionRecord
from synthgen.shards.store import Store

SET_ASIDE = ".foreign"
log = logging.getLogger(__name__)


def repair(
    folder: str | Path,
    *,
    fonts: Sequence[str | Path] = (),
    corpus: Sequence[str | Path] = (),
    exclude: Sequence[str | Path] = (),
    paper: Sequence[str | Path] = (),
    form: Sequence[str | Path] = (),
    labels: str | Path | None = None,
    lang: str = "en",
    workers: int | None = None,
) -> Verification:
    """Render the faulty shards again, and return what was wrong. Foreign ones are renamed, never deleted.

    The inputs come from the cache; name them only on a machine that has not had them. A shard that comes out
    with other bytes, as it may after an upgrade, is entered in the manifest as a new one.
    """
    found = verify(folder)
    if not found.faults:
        return found
    store = Store(folder)
    manifest = Manifest.read_finished(store)
    shards = [shard for shard in manifest.planned_shards() if shard.name in found.faults]
    options = InputOptions(fonts, corpus, exclude, paper, lang, offline=True, labels=labels, form=form)
    if shards and inputs_again(manifest, options) != manifest.inputs:
        raise UserError(f"Those are not the inputs that {store} was made with. Name the original ones.")
    with lock_shards(store, 0, 1):
        for name in (name for name, fault in found.faults.items() if fault == FOREIGN):
            content = store.read(name)
            store.write(f"{name}.{hashlib.sha256(content).hexdigest()[:8]}{SET_ASIDE}", content)
            store.remove(name)
        renderer, promised = (
            ShardRenderer(manifest, store),
            {each.name: each.sha256 for each in manifest.shards},
        )
        before = {shard.name: CompletionRecord.read(store, shard.name) for shard in shards}
        remade = list(run(renderer, shards, workers, None))
        for completion in (each for each in remade if each.record.sha256 != promised[each.record.name]):
            log.warning("%s is made anew, and does not have its old bytes.", completion.record.name)
            manifest = _with_shard(manifest, completion, before[completion.record.name])
        if manifest != renderer.manifest:
            write_card(renderer, manifest)
            manifest.write(store)
    return found


def _with_shard(manifest: Manifest, new: CompletionRecord, old: CompletionRecord | None) -> Manifest:
    return replace(
        manifest,
        shards=[new.record if each.name == new.record.name else each for each in manifest.shards],
        alphabet="".join(sorted({*manifest.alphabet, *new.alphabet})),
        characters=manifest.characters + new.characters - (old or new).characters,
    )
