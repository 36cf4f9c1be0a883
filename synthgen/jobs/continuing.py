"""What a set that has been started keeps when it is continued, also by another version of synthgen."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from synthgen.core.errors import UserError
from synthgen.core.files import stored_input
from synthgen.core.recipe import Recipe
from synthgen.fonts.library import read_fonts
from synthgen.jobs.shard_renderer import versions
from synthgen.lines.inputs import (
    STARTER_LANGUAGE,
    InputOptions,
    Inputs,
    find_font_files,
    hashes_of,
    listed,
    resolve_corpora,
    resolve_forms,
    resolve_papers,
    wikipedia_name,
)
from synthgen.shards.manifest import FIRST_PAGE_FORMAT, Manifest, json_form
from synthgen.shards.store import Store
from synthgen.text.cleaning import Exclusion
from synthgen.text.corpus import GIVEN, paragraphs_of, stored_articles

log = logging.getLogger(__name__)


def recipe_again(started: Manifest, stored: dict[str, Any], wanted: Recipe) -> dict[str, Any]:
    """The settings that one of the set's recipes has `stored`, as `wanted` gives them."""
    given, defaults = (json_form(each.as_dict(started.holds_pages)) for each in (wanted, Recipe()))
    upgraded, kept = _upgraded(started), []
    if started.format_version == FIRST_PAGE_FORMAT and not wanted.page.is_plain:
        raise UserError("The set was started with plain pages. Choose another --out for other layouts.")

    def choose(then: Any, now: Any, default: Any, name: str) -> Any:
        if isinstance(then, dict):
            return {key: choose(then[key], now.get(key), default.get(key), f"{name}.{key}") for key in then}
        if upgraded and then != now == default:  # the default may have changed under the same command
            kept.append(f"{name[1:]} = {then}")
            return then
        return now

    settings: dict[str, Any] = choose(stored, given, defaults, "")
    if kept:
        log.info("The set keeps its own %s.", ", ".join(kept))
    return settings


def inputs_again(started: Manifest, options: InputOptions) -> dict[str, Any]:
    """The set's own inputs, except where `options` names others. All are in the cache afterwards."""
    inputs = dict(started.inputs)
    missing = {sha256 for sha256 in hashes_of(inputs) if not stored_input(sha256).exists()}
    if options.fonts or any(font["sha256"] in missing for font in inputs["fonts"]):
        inputs["fonts"] = _fonts_again(inputs["fonts"], options)
    inputs["corpora"] = _corpora_again(started, options, missing)
    if options.paper:
        inputs["papers"] = list(resolve_papers(options.paper))
    if options.form:
        inputs["forms"] = json_form(resolve_forms(options.form))
    Inputs.from_cache(inputs)
    return inputs


def _upgraded(started: Manifest) -> bool:
    return started.versions.get("synthgen") != versions()["synthgen"]


def _fonts_again(recorded: list[dict[str, Any]], options: InputOptions) -> list[dict[str, Any]]:
    """Fonts that the catalogue has fetched or the audit has rejected since the start are no change."""
    known = {(font["sha256"], font["index"]) for font in recorded}
    own, catalogued = map(read_fonts, find_font_files(options.fonts, fetch=False))
    fonts = [font for font in own + catalogued if (font.sha256, font.index) in known]
    same = {(font.sha256, font.index) for font in fonts} == known
    fonts += (new := [font for font in own if font not in fonts and not font.audit.rejection])
    if not options.fonts or (same and not new):
        return recorded
    return list(Inputs(tuple(fonts), (), ()).describe()["fonts"])


def _corpora_again(started: Manifest, options: InputOptions, missing: set[str]) -> list[dict[str, Any]]:
    recorded: list[dict[str, Any]] = started.inputs["corpora"]
    texts, at_hand = (
        listed(options.corpus or options.labels),
        not any(each["sha256"] in missing for each in recorded),
    )
    in_language = any(each["name"] == wikipedia_name(options.lang) for each in recorded)
    if not (texts or in_language or options.lang == STARTER_LANGUAGE):
        raise UserError(f"The set was not started with --lang {options.lang}. Choose another --out.")
    if not (texts or at_hand):
        resolve_corpora(
            [each["built_in"] for each in recorded if each["built_in"] not in ("", GIVEN)], options
        )
    named = [asdict(each) for each in resolve_corpora(texts, options)]
    if named and _facts(named, "sha256", "weight") == _facts(recorded, "sha256", "weight"):
        return recorded
    # Another version may clean the same files a little differently, and the text order rests on the old text.
    same_files = _facts(named, "name", "weight", "excluded") == _facts(recorded, "name", "weight", "excluded")
    if named and not (at_hand and same_files and _upgraded(started) and not options.labels):
        return named
    if named:
        log.info("The set keeps its text as it was read at the start.")
    if at_hand and options.exclude:
        _refuse_excluded(recorded, Exclusion(options.excluded))
    return recorded


def _facts(corpora: list[dict[str, Any]], *names: str) -> list[list[Any]]:
    return [[corpus[name] for name in names] for corpus in corpora]


def _refuse_excluded(corpora: list[dict[str, Any]], exclusion: Exclusion) -> None:
    for corpus in corpora:
        for article in stored_articles(corpus["sha256"]):
            if any(map(exclusion.finds, paragraphs_of(article))):
                raise UserError(
                    f"The set was started with sentences of --exclude in its text ({corpus['name']}). "
                    "Choose another --out for a set without them, or leave out --corpus and --exclude."
                )


def check_same(store: Store, started: Manifest, wanted: Manifest) -> None:
    then, now = ([part["recipe"].get("name") for part in each.mixture or ()] for each in (started, wanted))
    if then != now and sorted(then) == sorted(now):
        raise UserError(f"{store} was started with its recipes in another order. Give them as before.")
    if differences := list(_differences(started.identity(), wanted.identity())):
        raise UserError(
            f"{store} was started with other settings ({'; '.join(differences[:3])}). "
            "Use the original ones to continue it, or choose another --out."
        )
    for split, lines in started.lines.items() if started.complete else ():
        if wanted.lines[split] < lines:
            raise UserError(
                f"{store} is a set of {lines:,} {split} {started.unit}s. Ask for no fewer, or choose another --out."
            )


def _differences(then: Any, now: Any, name: str = "") -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _differences(then.get(key), now.get(key), f"{name}.{key}".lstrip("."))
    elif then != now and name == "mixture":
        yield "the recipes or their weights differ"
    elif then != now:
        yield f"{name} differ" if name.startswith("inputs") else f"{name} was {then}, now {now}"
