"""The data card: a README.md for people, whose header tells Hugging Face `datasets` the splits."""

import io
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from synthgen.core.mixture import Part
from synthgen.jobs.shard_renderer import ShardRenderer
from synthgen.lines.samples import Usage
from synthgen.shards.manifest import FIRST_FORMAT, FIRST_PAGE_FORMAT, Manifest
from synthgen.shards.store import Store
from synthgen.text.corpus import Corpus
from synthgen.text.given import GivenLabels
from synthgen.writing.hands import printing_types

CARD, SAMPLES, RECIPE = "README.md", "samples.png", "recipe.toml"
_LINES_TRIED = 100
_UNFINISHED = """---
configs:
- config_name: default
  data_files: this-set-is-unfinished
---

# UNFINISHED

Some shards are still missing. Run the same `synthgen {command}` command again to finish the set.
"""
_COLUMNS = """\
| column | holds |
|---|---|
| `image` | The line, as a JPEG |
| `text` | Its label, in reading order and Unicode NFC |
| `width` | The picture's width in pixels |
| `font`, `writer` | The font file, and the number from which the writer's habits were drawn |
| `source` | The article that the text is from; `pattern` for invented names, dates and the like |
"""
_KIND_COLUMNS = """\
| `recipe` | The name of the line's recipe |
| `kind` | `prose`, `given` for a listed label, or the kind of invented text |
"""
_BOX_COLUMNS = """\
| `character_boxes`, `word_boxes` | `[left, top, right, bottom]` for each character and word of `text` |
| `baseline` | Points `[x, y]` from left to right |
"""
_PAGE_COLUMNS = """\
| column | holds |
|---|---|
| `image`, `width`, `height` | The page, as a JPEG, and its size in pixels |
| `text` | Its lines in reading order and Unicode NFC, inside the tags of their regions, with `&`, `<` and `>` escaped |
| `layout` | `paragraph`, `letter`, `manuscript`, `double`, `form`, `table`, `register`, `columns` or `blank` |
| `regions` | In reading order: `type`, `parent` (an index, or -1), `polygon` and `lines` |
| `regions.lines` | `text`, `polygon` and `baseline`, as points `[x, y]`; any boxes as `[left, top, right, bottom]` |
| `font`, `writer` | The font file of each writer, and the number from which their habits were drawn |
| `source` | The articles that the text is from, one on each line |
"""
_DOCUMENT_COLUMNS = """\
| `regions.cell`, `regions.answers` | A cell's `[row, column, rows, columns]`; the regions that answer a caption |
| `regions.name` | The id of a field on a blank form |
| `regions.lines.production`, `regions.lines.turn` | `handwriting` or `print`; degrees clockwise that level the line |
"""
_MIXED = """
Some shards were made by other versions, which `manifest.json` names beside them. No one version rebuilds every byte.
"""
_MASK_COLUMN = "| `mask` | A PNG that is white on the ink |\n"


def write_unfinished_card(store: Store, manifest: Manifest) -> None:
    store.write(CARD, _UNFINISHED.format(command=manifest.kind.command).encode())


def describe_text(renderer: ShardRenderer) -> Iterator[str]:
    """Which fonts and text each split uses, how often the text repeats, and what had to be left out."""
    counts, unit = renderer.manifest.lines, renderer.manifest.unit
    for split, lines in counts.items():
        sampler, prefix = renderer.sampler(split), f"{split}: " if len(counts) > 1 else ""
        for usage in sampler.usage(lines):
            own = prefix + f"{usage.source.recipe.title}: " * bool(renderer.config.mixture)
            yield from (own + line for line in _describe_usage(usage, unit))
        if share := sampler.words_left_out(lines):
            yield f"{prefix}Left out about {share:.2%} of the words, which the hand of their {unit} cannot write."


def _describe_usage(usage: Usage, unit: str) -> Iterator[str]:
    hands, texts, also = usage.source.hands, usage.texts, ""
    if share := hands.pen_share:
        also = f"; up to {share:.0%} of {unit}s use the built-in pen alphabets (writer.pen_alphabet)"
    yield f"Fonts: {len(hands.fonts):,}{also}."
    fonts, pens = hands.able([texts.label(index, index).text for index in range(_LINES_TRIED)])
    yield f"Hands that can write most of the text: {fonts:,} of the fonts, and {pens} of the pen alphabets."
    if isinstance(texts, GivenLabels):
        yield f"Text: {len(texts.labels):,} labels from {texts.corpus.name}."
        yield from (f"Left out {each}." for each in texts.unwritable)
        return
    for index, passes in texts.passes(usage.lines):
        use = (
            f"it repeats {passes:,.1f} times"
            if passes > 1
            else f"{passes:.1%} of it is used, with no repeats"
        )
        yield f"Text: {index.corpus.name}, enough for {index.count:,} lines; {use}."
        if index.dropped_words:
            cause = (
                f"lacking {' '.join(index.missing[:12])}"
                if index.missing
                else "too long, or of mixed scripts"
            )
            yield (
                f"Left out {index.dropped_words:,} words that cannot be drawn ({cause}), "
                f"which is {index.dropped_share:.2%} of the text."
            )


def write_card(renderer: ShardRenderer, manifest: Manifest) -> None:
    recipe, picture = renderer.config.recipe, io.BytesIO()
    pages, unit = manifest.holds_pages, manifest.unit
    shown = min(manifest.kind.on_card, manifest.lines["train"])
    renderer.sampler("train").preview(shown).save(picture, "PNG", compress_level=1)
    rows = "pages" if pages else f"lines, {recipe.height} px high"
    columns = (
        _PAGE_COLUMNS + _DOCUMENT_COLUMNS * (manifest.format_version != FIRST_PAGE_FORMAT)
        if pages
        else _COLUMNS
        + _KIND_COLUMNS * (manifest.format_version != FIRST_FORMAT)
        + _BOX_COLUMNS * recipe.labels.boxes
    )
    renderer.store.write(SAMPLES, picture.getvalue())
    recipes = {name: each.to_toml(pages) for name, (each, _) in _recipe_files(renderer).items()}
    for name, content in recipes.items():
        renderer.store.write(name, content.encode())
    total = sum(manifest.lines.values())
    data_files = "".join(f"  - split: {split}\n    path: {split}-*.parquet\n" for split in manifest.lines)
    counts = "".join(f"| {split} | {lines:,} |\n" for split, lines in manifest.lines.items())
    own_fonts = "family of handwriting fonts and no " * any(renderer.config.held_out_fonts.values())
    separate = f"The splits share no {own_fonts}article.\n" if len(manifest.lines) > 1 else ""
    listings = "\n\n".join(f"`{name}` is:\n\n{_block(content)}" for name, content in recipes.items())
    card = f"""---
task_categories:
- image-to-text
tags:
- handwriting
- synthetic
configs:
- config_name: default
  data_files:
{data_files}---

# Synthetic handwriting

{total:,} {rows}, with {manifest.characters / total:.1f} characters on average, \
in {len(manifest.shards):,} Parquet shards. `manifest.json` has the SHA-256 of each.

![Sample {unit}s]({SAMPLES})

| split | {unit}s |
|---|---|
{counts}
{separate}Open it with `datasets.load_dataset(FOLDER)`, or read `train-*.parquet` with any Parquet reader.

{columns}{_MASK_COLUMN if recipe.labels.mask else ""}
## Alphabet

{_block(manifest.alphabet)}

## Text

{_block(chr(10).join(describe_text(renderer)))}

{"".join(f"- {_plain(corpus.name)}: {_attribution(corpus)}{chr(10)}" for corpus in renderer.config.inputs.corpora)}
## Fonts

| licence, as the font states it | families |
|---|---|
{_font_rows(renderer)}
## Rebuilding

With the fonts and text whose hashes are in `manifest.json`, and \
{", ".join(f"{name} {number}" for name, number in manifest.versions.items())}:

{_block(_command(renderer, manifest))}
{_MIXED * any(record.versions for record in manifest.shards)}
{listings}
"""
    renderer.store.write(CARD, card.encode())


def _recipe_files(renderer: ShardRenderer) -> dict[str, Part]:
    parts = renderer.config.mixture or [Part(renderer.config.recipe, 1)]
    return {f"recipe-{number}.toml" if number > 1 else RECIPE: part for number, part in enumerate(parts, 1)}


def _attribution(corpus: Corpus) -> str:
    if corpus.built_in == "starter":
        return "synthgen's own starter text, MIT licence."
    if corpus.from_wikipedia:
        return (
            "by Wikipedia contributors, under "
            "[CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/). "
            "`source` links each line to its article. The labels must be shared on the same terms."
        )
    return "supplied by the maker of this set, under its own terms. `source` gives each line's place in it."


def _font_rows(renderer: ShardRenderer) -> str:
    families = defaultdict(set)
    types = [
        font
        for usage in renderer.sampler("train").usage(0)
        if usage.source.hands.types
        for font in printing_types()
    ]
    for font in (*renderer.config.inputs.fonts, *types):
        families[font.licence].add(_plain(font.family))
    return "".join(
        f"| {licence} | {', '.join(sorted(names))} |\n" for licence, names in sorted(families.items())
    )


def _command(renderer: ShardRenderer, manifest: Manifest) -> str:
    inputs = renderer.config.inputs
    words = f"synthgen {manifest.kind.command}".split()
    for name, part in _recipe_files(renderer).items():
        words += ["--recipe", name + f":{part.weight}" * bool(manifest.mixture)]
    words += ["--seed", str(manifest.seed), "--out", "rebuilt"]
    texts = renderer.sampler("train").usage(0)[0].texts
    if isinstance(texts, GivenLabels):
        words += [
            "--labels",
            texts.corpus.name,
            "--repeat",
            str(manifest.lines["train"] // len(texts.labels)),
        ]
    else:
        for split, lines in manifest.lines.items():
            words += [f"--{manifest.unit}s" if split == "train" else f"--{split}", str(lines)]
    words += [f"--shard-{manifest.unit}s", str(manifest.shard_lines), "--fonts", "FONTS"]
    for corpus in () if renderer.config.given else inputs.corpora:
        weight = f":{corpus.weight}" if corpus.weight else ""
        words += ["--corpus", (corpus.built_in or corpus.name) + weight]
        words += ["--lang", corpus.name[len("Wikipedia (") : -1]] if corpus.built_in == "wikipedia" else []
    words += [word for name in inputs.corpora[0].excluded for word in ("--exclude", name)]
    words += ["--form", "FORM.xml"] * len(inputs.forms)
    return shlex.join(words + (["--paper", "PAPER"] if inputs.papers else []))


def _plain(text: str) -> str:
    """Text from a font or a file name, escaped so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&!#])", r"\\\1", " ".join(text.split()))


def _block(text: str) -> str:
    return "\n".join("    " + line for line in text.splitlines())
