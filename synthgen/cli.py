"""The `synthgen` command. It only parses and prints: each command is one call of the Python API."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import synthgen
from synthgen.core.commands import Command, CommandGroup, with_options
from synthgen.core.fields import PATTERN_KINDS
from synthgen.core.mixture import Part, parts_of
from synthgen.core.recipe import LAYOUT_NAMES, Recipe

if TYPE_CHECKING:
    from synthgen.jobs.render import RenderResult

PATH = click.Path(path_type=Path)


class Count(click.ParamType[int]):
    """A whole number, also as 1,000,000 or 1_000_000 or 1M."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d+|\d*\.\d+(?=[kmb]))([kmb]?)", str(value).lower())
        if not match:
            self.fail(f"{value} is not a count. Give one like 5000, 20k or 1M.", param, ctx)
        return round(float(match[1].replace(",", "")) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[2]])


offline_option = click.option(
    "--offline", is_flag=True, help="Never use the network (or SYNTHGEN_OFFLINE=1)."
)
lang_option = click.option("--lang", default="en", show_default=True, help="The language of Wikipedia text.")
workers_option = click.option(
    "--workers", type=click.IntRange(1, 1024), help="Processes.  [default: all cores]"
)
labels_option = click.option(
    "--labels", type=PATH, metavar="FILE", help="Draw exactly the lines of this file, in order."
)
input_options = with_options(
    click.option("--fonts", multiple=True, metavar="DIR", help="Font folder or file. Can be repeated."),
    click.option(
        "--corpus", multiple=True, metavar="PATH[:WEIGHT]", help="Text file or folder. Can be repeated."
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="PATH",
        help="Sentences or test labels to keep out. Can be repeated.",
    ),
    click.option("--paper", multiple=True, metavar="PATH", help="Your own pictures of blank paper."),
    lang_option,
    offline_option,
)


def recipe_options(command: Command) -> Command:
    """Adds the options that make up a recipe, and passes the command that recipe."""

    @with_options(
        click.option(
            "--recipe",
            multiple=True,
            metavar="FILE|NAME[:WEIGHT]",
            help=f"A TOML file, or one of {', '.join(Recipe.names())}. Can be repeated.",
        ),
        click.option("--height", type=int, help="Pixels.  [default: 64]"),
        click.option("--alphabet", metavar="CHARACTERS", help="Use only words made of these."),
        click.option("--locale", help="For invented names, addresses and dates, like fr_FR."),
        click.option(
            "--patterns",
            metavar="KINDS",
            help=f"Write only invented text of these kinds: {', '.join(PATTERN_KINDS)}.",
        ),
        click.option(
            "--boxes", is_flag=True, default=None, help="Add word and character boxes and the baseline."
        ),
        click.option("--mask", is_flag=True, default=None, help="Add an ink mask."),
        click.option("--seed", default=0, show_default=True),
    )
    @functools.wraps(command)
    def with_recipe(recipe: tuple[str, ...], patterns: str | None, **options: Any) -> None:
        def given(*names: str) -> dict[str, Any]:
            return {name: value for name in names if (value := options.pop(name)) is not None}

        if patterns and options.get("labels"):
            raise synthgen.UserError("--labels gives all the text. Leave out --patterns.")
        changes = given("height") | {"text": given("alphabet", "locale"), "labels": given("boxes", "mask")}
        changes["text"] |= {"patterns": 1, "pattern_kinds": patterns} if patterns else {}
        parts = (part for each in recipe or ["default"] for part in parts_of(each))
        command(recipe=[Part(each.updated(changes), weight) for each, weight in parts], **options)

    return with_recipe


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="synthgen")
def main() -> None:
    """Make synthetic handwriting data sets."""


def set_options(unit: str, per_shard: int) -> Callable[[Command], Command]:
    """The options of a data set whose rows are lines, or pages."""
    return with_options(
        click.option(
            f"--{unit}", type=Count(), required=unit == "pages", help=f"Training {unit}, like 5000 or 1M."
        ),
        click.option(
            "--out", default="shards", show_default=True, help="A folder, or a URL like s3://bucket/set."
        ),
        input_options,
        recipe_options,
        click.option(
            "--validation",
            type=Count(),
            default=0,
            help=f"{unit.title()} in fonts and articles kept out of training.",
        ),
        click.option("--test", type=Count(), default=0, help="Likewise, for a test split."),
        workers_option,
        click.option(
            f"--shard-{unit}",
            "shard_lines",
            type=Count(),
            help=f"{unit.title()} in each shard.  [default: {per_shard}]",
        ),
        click.option("--rank", default=0, help="This job's number in an array, from 0."),
        click.option("--world-size", default=1, help="How many jobs the array has."),
        click.option("--scheduler", metavar="ADDRESS", help="Render on this Dask cluster."),
    )


form_option = click.option(
    "--form",
    multiple=True,
    metavar="XML",
    help="Fill in this blank form, marked in PAGE or ALTO. Can be repeated.",
)
layout_option = click.option(
    "--layout",
    "layouts",
    multiple=True,
    type=click.Choice(LAYOUT_NAMES),
    help="Only pages of this layout. Can be repeated.  [default: as in the recipe]",
)


def _with_layouts(parts: list[Part], layouts: tuple[str, ...], forms: tuple[str, ...]) -> list[Part]:
    if forms and set(layouts) - {"form"}:
        raise synthgen.UserError("With --form, every page is one of your forms. Leave out --layout.")
    shares = {name: float(name in layouts) for name in LAYOUT_NAMES if layouts}
    return [Part(recipe.updated({"page": shares}), weight) for recipe, weight in parts]


@main.command()
@set_options("lines", 1000)
@labels_option
@click.option("--repeat", default=1, help="How many times to draw the labels.")
def render(out: str, **options: Any) -> None:
    """Render lines into Parquet shards. Run it again to finish or extend a set."""
    _print_rendered(synthgen.render(out, **options), out)


@main.command()
@set_options("pages", 50)
@layout_option
@form_option
def pages(out: str, recipe: list[Part], layouts: tuple[str, ...], **options: Any) -> None:
    """Render letters, manuscripts, forms, tables and registers, with tags and outlines. --height is that of a line."""
    _print_rendered(
        synthgen.render(out, recipe=_with_layouts(recipe, layouts, options["form"]), **options), out
    )


def _print_rendered(result: "RenderResult", out: str) -> None:
    manifest, total, unit = result.manifest, sum(result.manifest.lines.values()), result.manifest.unit
    if result.lines:
        click.echo(
            f"Rendered {result.lines:,} {unit}s in {result.seconds:.1f} s "
            f"({result.lines / result.seconds:,.0f} a second), "
            f"{result.bytes / 1e6:,.1f} MB ({result.bytes / result.lines / 1e3:.1f} kB a {unit})."
        )
    if manifest.complete:
        click.echo(
            f"{out} is complete: {total:,} {unit}s in {len(manifest.shards):,} shards, "
            f"{manifest.characters / total:.1f} characters a {unit}, an alphabet of {len(manifest.alphabet)}."
        )
    else:
        click.echo(f"This rank is done. {out} will be complete once the other ranks are.")


@main.command()
@click.option("--out", type=PATH, default="preview.png", show_default=True)
@click.option("--lines", type=click.IntRange(1, 500), default=16, show_default=True)
@click.option("--pages", type=click.IntRange(1, 60), help="Draw so many pages instead.")
@layout_option
@form_option
@input_options
@recipe_options
def preview(
    out: Path, lines: int, pages: int | None, recipe: list[Part], layouts: tuple[str, ...], **options: Any
) -> None:
    """Draw the first lines that `render` would write, or the first of `pages`, with their labels."""
    if pages or layouts or options["form"]:
        sheet = synthgen.SyntheticPages(
            recipe=_with_layouts(recipe, layouts, options["form"]), **options
        ).preview(pages or 6)
    else:
        sheet = synthgen.SyntheticLines(recipe=recipe, **options).preview(lines)
    synthgen.save_picture(sheet, out)
    click.echo(f"Wrote {out}.")


@main.command()
@click.argument("folder", type=PATH)
@click.option("--out", type=PATH, default="fitted.toml", show_default=True)
@click.option("--recipe", metavar="FILE|NAME", help="The recipe to start from.")
@click.option("--fonts", multiple=True, metavar="DIR", help="The fonts that you will render with.")
def fit(folder: Path, out: Path, **options: Any) -> None:
    """Write a recipe that matches a few dozen unlabelled line pictures."""
    synthgen.refuse_existing(out)
    fitted = synthgen.fit(folder, **options)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(fitted.recipe.to_toml(), encoding="utf-8")
    click.echo(f"{fitted.report()}\nWrote {out}. See it with `synthgen preview --recipe {out}`.")


@main.command()
@click.argument("folder")
@click.option("--split", default="train", show_default=True)
@click.option("--out", type=PATH, default="inspect.png", show_default=True, help="The contact sheet.")
def inspect(folder: str, split: str, out: Path) -> None:
    """Show a set's counts, lengths, characters and repeats, and draw some of its lines."""
    inspection = synthgen.inspect(folder, split)
    click.echo(inspection.report())
    synthgen.save_picture(inspection.sheet, out)
    click.echo(f"Wrote {out}.")


@main.command()
@click.argument("folder")
@click.option("--repair", is_flag=True, help="Render the faulty shards again.")
@input_options
@form_option
@labels_option
@workers_option
def verify(folder: str, repair: bool, offline: bool, **options: Any) -> None:
    """Check every shard against the manifest. A repair needs the inputs only if the cache lacks them."""
    found = synthgen.repair(folder, **options) if repair else synthgen.verify(folder)
    for name, fault in found.faults.items():
        click.echo(f"{name} {fault}")
    if found.faults and not repair:
        raise synthgen.UserError(f"{folder} has faults. Run `synthgen verify {folder} --repair`.")
    click.echo(f"{'Repaired. ' * bool(found.faults)}All {found.shards:,} shards are sound.")


@main.command()
@click.argument("folder")
@click.option(
    "--format",
    type=click.Choice(
        ["webdataset", "pairs", "pylaia", "lmdb", "page", "alto", "coco", "yolo", "paddleocr", "chat"]
    ),
    required=True,
)
@click.option("--out", required=True, help="A new or empty folder.")
def export(folder: str, format: str, out: str) -> None:
    """Write a set in the layout of another trainer. page, alto, coco and yolo are for sets of pages."""
    count = synthgen.export(folder, format, out)
    click.echo(f"Exported {count:,} {synthgen.Shards(folder).manifest.unit}s to {out}.")


@main.group()
def fonts() -> None:
    """Check or fetch fonts."""


@fonts.command()
@click.argument("folder", type=PATH)
@click.option(
    "--out", type=PATH, default="specimens.png", show_default=True, help="Further sheets get numbers."
)
def check(folder: Path, out: Path) -> None:
    """Print what the audit finds in each font, and draw specimens."""
    from synthgen.fonts.report import findings, specimens

    found = synthgen.check_fonts(folder)
    for font in found:
        click.echo(f"{font.name}: {findings(font)}")
    click.echo(f"{sum(not font.audit.rejection for font in found):,} of {len(found):,} fonts are usable.")
    for number, sheet in enumerate(specimens(found), 1):
        synthgen.save_picture(sheet, path := out.with_stem(f"{out.stem}-{number}") if number > 1 else out)
        click.echo(f"Wrote {path}.")


@fonts.command("fetch")
@click.option(
    "--script", "scripts", multiple=True, help="Like arabic or cyrillic. Can be repeated.  [default: latin]"
)
@offline_option
def fetch_fonts(scripts: tuple[str, ...], offline: bool) -> None:
    """Download the catalogue's handwriting fonts into the cache."""
    click.echo(
        f"{len(synthgen.fetch_fonts(scripts, offline))} fonts are in the cache, ready for `synthgen render`."
    )


@main.group()
def corpus() -> None:
    """Fetch text."""


@corpus.command("fetch")
@lang_option
@click.option("--words", type=Count(), help="Bulk text, like 66M.  [default: 10M]")
@click.option("--title", "titles", multiple=True, help="An article. Can be repeated.")
@click.option("--category", "categories", multiple=True, help="A category's articles. Can be repeated.")
@click.option("--depth", type=click.IntRange(0, 5), default=0, help="Levels of subcategories.")
@click.option("--random", type=click.IntRange(0, 100_000), default=0, help="So many random articles.")
@click.option(
    "--contact", envvar="SYNTHGEN_CONTACT", default="", help="Your e-mail or URL, which Wikimedia asks for."
)
@click.option("--out", type=PATH, help="Keep chosen articles in this folder, apart from the other text.")
@offline_option
def fetch_corpus(lang: str, words: int | None, offline: bool, **chosen: Any) -> None:
    """Download Wikipedia text, in bulk or as chosen articles. Run it again to resume."""
    by_article = chosen["titles"] or chosen["categories"] or chosen["random"]
    if words == 0 or (chosen["out"] and not by_article):
        raise synthgen.UserError(
            "--words must be above 0, and --out goes with --title, --category or --random."
        )
    if words or not by_article:
        click.echo(
            f"The cache has {synthgen.fetch_wikipedia(lang, words, offline):,} words of {lang} Wikipedia."
        )
    if by_article:
        count = synthgen.fetch_articles(lang, offline=offline, **chosen)
        click.echo(f"{count:,} articles are in {chosen['out'] or 'the cache'}.")
