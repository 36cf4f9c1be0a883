"""Starting, resuming and extending a data set."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from synthgen.core.errors import UserError, check_rank
from synthgen.core.files import PARTIAL_SUFFIX
from synthgen.core.mixture import Part, Recipes, parts_of
from synthgen.jobs.card import describe_text, write_card, write_unfinished_card
from synthgen.jobs.continuing import check_same, inputs_again, recipe_again
from synthgen.jobs.shard_renderer import ShardRenderer, versions
from synthgen.jobs.workers import run_locally
from synthgen.lines.held_out_fonts import hold_out_fonts
from synthgen.lines.inputs import InputOptions, Locations, resolve
from synthgen.shards.locks import PREFIX, lock_shards
from synthgen.shards.manifest import (
    HELD_OUT_FONTS,
    LINES,
    MANIFEST,
    PAGES,
    Manifest,
    RowKind,
    Shard,
    json_form,
)
from synthgen.shards.records import RECORDS, CompletionRecord, save_shard
from synthgen.shards.store import Store
from synthgen.text.given import GivenLabels

MOST_SHARDS = 1_000_000
LOG_FILE_SECONDS = 10
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RenderResult:
    manifest: Manifest
    """Not yet `complete` if other ranks still have shards to write."""
    lines: int
    """How many lines, or pages, this call rendered."""
    bytes: int
    seconds: float


def render(
    out: str | Path = "shards",
    *,
    lines: int | None = None,
    pages: int | None = None,
    validation: int = 0,
    test: int = 0,
    labels: str | Path | None = None,
    repeat: int = 1,
    recipe: Recipes = None,
    seed: int = 0,
    fonts: Locations = None,
    corpus: Locations = None,
    exclude: Locations = None,
    paper: Locations = None,
    form: Locations = None,
    lang: str = "en",
    offline: bool = False,
    workers: int | None = None,
    shard_lines: int | None = None,
    rank: int = 0,
    world_size: int = 1,
    scheduler: str | None = None,
) -> RenderResult:
    """Write `lines` training lines, and any validation and test lines, to a folder or an fsspec URL.

    Calling it again finishes an interrupted set, and more `lines` extend it. With `pages` in place of `lines`,
    the set is one of whole pages, and `validation`, `test` and `shard_lines` count pages too. With `labels` in
    place of `lines`, each line of that file is drawn, and the whole file `repeat` times.

    >>> render("shards", lines=100_000, fonts="fonts/", corpus=["letters.txt:3", "wikipedia:1"])
    """
    started = time.monotonic()
    if sum(each is not None for each in (lines, pages, labels)) != 1:
        raise UserError("Give one of --lines and --labels; in Python, one of `lines`, `pages` and `labels`.")
    if repeat < 1 or (repeat > 1 and not labels):
        raise UserError("--repeat goes with --labels, and must be 1 or more.")
    if form and pages is None:
        raise UserError("A blank form is filled in as pages. Give `pages` in place of `lines`.")
    if labels and (validation or test):
        raise UserError("--labels makes one split. Render the labels of each other split into its own --out.")
    kind, lines = LINES if pages is None else PAGES, 1 if labels else lines or pages or 0
    unit = f"{kind.unit}s"
    if lines < 1 or validation < 0 or test < 0:
        raise UserError(f"--{unit} must be 1 or more, and --validation and --test cannot be negative.")
    check_rank(rank, world_size)
    counts = {name: n for name, n in {"train": lines, "validation": validation, "test": test}.items() if n}
    options, store = InputOptions(fonts, corpus, exclude, paper, lang, offline, labels, form), Store(out)
    parts = parts_of(recipe)
    started_set = _started_set(store)
    if started_set and started_set.kind != kind:
        raise UserError(f"{store} is a set of {started_set.unit}s. Choose another --out for {unit}.")
    shard_lines = shard_lines or (started_set.shard_lines if started_set else kind.per_shard)
    _check_shards(kind, shard_lines, counts)
    manifest = _plan(started_set, kind, parts, options, seed, shard_lines, counts, alone=world_size == 1)
    if labels:
        (usage, *_) = ShardRenderer(manifest, store).sampler("train").usage(0)
        assert isinstance(usage.texts, GivenLabels)
        manifest = replace(manifest, lines={"train": len(usage.texts.labels) * repeat})
        _check_shards(kind, shard_lines, manifest.lines)
    if started_set:
        check_same(store, started_set, manifest)
    renderer = ShardRenderer(manifest, store)
    for line in describe_text(renderer):  # also finds inputs that do not fit, before anything is written
        log.info(line)
    with lock_shards(store, rank, world_size):
        own = manifest.planned_shards()[rank::world_size]
        done = _completions(renderer, own)
        needed = [shard for shard in own if shard.name not in done]
        growing = _open_set(renderer, needed)
        written = list(run(renderer, [each for each in needed if each not in growing], workers, scheduler))
        manifest, grown = _finish(renderer, done | {each.record.name: each for each in written}, growing)
    records = [completion.record for completion in written + grown]
    return RenderResult(
        manifest, sum(r.rows for r in records), sum(r.bytes for r in records), time.monotonic() - started
    )


def _check_shards(kind: RowKind, shard_lines: int, counts: dict[str, int]) -> None:
    if not (1 <= shard_lines <= kind.most_per_shard and sum(counts.values()) <= shard_lines * MOST_SHARDS):
        raise UserError(
            f"--shard-{kind.unit}s must be from 1 to {kind.most_per_shard}, and give at most {MOST_SHARDS} shards."
        )


def _plan(
    started: Manifest | None,
    kind: RowKind,
    parts: Sequence[Part],
    options: InputOptions,
    seed: int,
    shard_lines: int,
    counts: dict[str, int],
    alone: bool,
) -> Manifest:
    """What the command asks for, in the terms of the set that it may continue."""
    settings = [json_form(part.recipe.as_dict(pages=kind == PAGES)) for part in parts]
    if started:
        stored = [each["recipe"] for each in started.mixture or ()] or [started.recipe]
        for number, (then, part) in enumerate(zip(stored, parts, strict=False)):
            settings[number] = recipe_again(started, then, part.recipe)
        inputs = inputs_again(started, options)
    else:
        found = resolve(options, alone)
        inputs = found.describe()
        if held_out := hold_out_fonts(found.fonts, parts[0].recipe, tuple(counts), found.corpora):
            inputs[HELD_OUT_FONTS] = held_out
    mixture = [{"weight": part.weight, "recipe": each} for part, each in zip(parts, settings, strict=True)]
    return Manifest(
        seed,
        settings[0],
        inputs,
        started.versions if started else versions(),
        shard_lines,
        counts,
        format_version=(started or kind).format_version,
        mixture=mixture if parts[1:] else None,
    )


def run(
    renderer: ShardRenderer, shards: Sequence[Shard], workers: int | None, scheduler: str | None
) -> Iterator[CompletionRecord]:
    if not shards:
        return
    if scheduler:
        try:
            from synthgen.jobs.cluster import run_on_cluster
        except ImportError:
            raise UserError("--scheduler needs Dask. Install synthgen with its [dask] extra.") from None
        completions = run_on_cluster(renderer, shards, scheduler)
    else:
        completions = run_locally(renderer, shards, workers)
    total, unit = sum(shard.rows for shard in shards), f" {renderer.manifest.unit}s"
    pause = 0.1 if sys.stderr.isatty() else LOG_FILE_SECONDS
    with tqdm(
        None, "Rendering", total, unit=unit, unit_scale=True, smoothing=0.02, delay=0.5, mininterval=pause
    ) as progress:
        for completion in completions:
            progress.update(completion.record.rows)
            yield completion


def _started_set(store: Store) -> Manifest | None:
    if store.local and store.local.is_file():
        raise UserError(f"{store} is a file. Give --out a new or empty folder.")
    names = [name for name in store.sizes() if not name.startswith((PREFIX, ".DS_Store", f".{MANIFEST}."))]
    if names and MANIFEST not in names:
        raise UserError(f"{store} holds something else ({min(names)}). Give --out a new or empty folder.")
    return Manifest.read(store) if names else None


def _open_set(renderer: ShardRenderer, needed: Sequence[Shard]) -> list[Shard]:
    """Mark a new set as unfinished, and clear away what a killed run left of the shards still needed.

    A finished set stays as it is until its extension is whole. Returns its short shards that have to grow.
    """
    store, current = renderer.store, _started_set(renderer.store)
    if current:  # another rank may have started it a moment ago
        check_same(store, current, renderer.manifest)
    if not current or (not current.complete and current.lines != renderer.manifest.lines):
        renderer.manifest.write(store)
        write_unfinished_card(store, renderer.manifest)
    stems = {"." + shard.name.removesuffix(".parquet") for shard in needed}
    for folder in ("", RECORDS):
        for name in store.sizes(folder):
            if name.endswith(PARTIAL_SUFFIX) and name[: name.find(".", 1)] in stems:
                store.remove(f"{folder}/{name}".lstrip("/"))
    rows = {record.name: record.rows for record in current.shards} if current else {}
    return [
        shard for shard in renderer.manifest.planned_shards() if rows.get(shard.name, shard.rows) < shard.rows
    ]


def _completions(renderer: ShardRenderer, shards: Sequence[Shard]) -> dict[str, CompletionRecord]:
    """Those of the shards that are there, whole, and of this very set."""
    sizes, expected, found = renderer.store.sizes(), renderer.manifest.fingerprint, {}
    for shard in shards:
        if shard.name in sizes and (completion := CompletionRecord.read(renderer.store, shard.name)):
            record, size = completion.record, sizes[shard.name]
            if (completion.fingerprint, record.rows, record.bytes) == (expected, shard.rows, size):
                found[shard.name] = completion
    return found


def _finish(
    renderer: ShardRenderer, known: dict[str, CompletionRecord], growing: Sequence[Shard]
) -> tuple[Manifest, list[CompletionRecord]]:
    """Complete the manifest if every other shard is there, whichever rank wrote it. Only then do shards grow."""
    planned = renderer.manifest.planned_shards()
    others = [shard for shard in planned if shard.name not in known and shard not in growing]
    if others and renderer.store.sizes().keys() >= {shard.name for shard in others}:
        known = known | _completions(renderer, others)
    if any(shard.name not in known for shard in others):
        return renderer.manifest, []
    grown = [renderer.render(shard) for shard in growing]
    known = known | {completion.record.name: completion for _, completion in grown}
    completions = [known[shard.name] for shard in planned]
    manifest = replace(
        renderer.manifest,
        complete=True,
        alphabet="".join(sorted(set().union(*(completion.alphabet for completion in completions)))),
        characters=sum(completion.characters for completion in completions),
        shards=[completion.record for completion in completions],
    )
    write_card(renderer, manifest)
    for content, completion in grown:
        save_shard(renderer.store, content, completion)
    manifest.write(renderer.store)
    return manifest, [completion for _, completion in grown]
