"""The `synthgen` command. It only parses and prints: each command is one call of the Python API."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import synthgen
from synthgen.errors import CommandGroup
from synthgen.recipe import Recipe

Command = Callable[..., None]
PATH = click.Path(path_type=Path)


class Count(click.ParamType[int]):
    """A whole number, also as 1,000,000 or 1_000_000 or 1M."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d+|\d*\.\d+(?=[kmb]))([kmb]?)", str(value).lower())
        if not match:
            self.fail(f"{value} is not a count. Give one like 5000, 20k or 1M.", param, ctx)
        return round(float(match[1].replace(",", "")) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[2]])


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


offline_option = click.option("--offline", is_flag=True, help="Never use the network (or SYNTHGEN_OFFLINE=1).")
lang_option = click.option("--lang", default="en", show_default=True, help="The language of Wikipedia text.")
workers_option = click.option("--workers", type=click.IntRange(1, 1024), help="Processes.  [default: all cores]")
input_options = with_options(
    click.option("--fonts", multiple=True, metavar="DIR", help="Font folder or file. Can be repeated."),
    click.option("--corpus", multiple=True, metavar="PATH[:WEIGHT]", help="Text file or folder. Can be repeated."),
    click.option("--exclude", multiple=True, metavar="PATH", help="Sentences to keep out, one on each line."),
    click.option("--paper", multiple=True, metavar="PATH", help="Your own pictures of blank paper."),
    lang_option,
    offline_option,
)


def recipe_options(command: Command) -> Command:
    """Adds the options that make up a recipe, and passes the command that recipe."""

    @with_options(
        click.option("--recipe", metavar="FILE|NAME", help=f"A TOML file, or one of {', '.join(Recipe.names())}."),
        click.option("--height", type=int, help="Pixels.  [default: 64]"),
        click.option("--alphabet", metavar="CHARACTERS", help="Use only words made of these."),
        click.option("--locale", help="For invented names, addresses and dates, like fr_FR."),
        click.option("--boxes", is_flag=True, default=None, help="Add word and character boxes and the baseline."),
        click.option("--mask", is_flag=True, default=None, help="Add an ink mask."),
        click.option("--seed", default=0, show_default=True),
    )
    @functools.wraps(command)
    def with_recipe(recipe: str | None, **options: Any) -> None:
        def given(*names: str) -> dict[str, Any]:
            return {name: value for name in names if (value := options.pop(name)) is not None}

        changes = given("height") | {"text": given("alphabet", "locale"), "labels": given("boxes", "mask")}
        command(recipe=Recipe.of(recipe).updated(changes), **options)

    return with_recipe


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="synthgen")
def main() -> None:
    """Make synthetic handwriting data sets."""


@main.command()
@click.option("--lines", type=Count(), required=True, help="Training lines, like 5000 or 1M.")
@click.option("--out", default="shards", show_default=True, help="A folder, or a URL like s3://bucket/set.")
@input_options
@recipe_options
@click.option("--validation", type=Count(), default=0, help="Lines in fonts and articles kept out of training.")
@click.option("--test", type=Count(), default=0, help="Likewise, for a test split.")
@workers_option
@click.option("--shard-lines", type=Count(), help="Lines in each shard.  [default: 1000]")
@click.option("--rank", default=0, help="This job's number in an array, from 0.")
@click.option("--world-size", default=1, help="How many jobs the array has.")
@click.option("--scheduler", metavar="ADDRESS", help="Render on this Dask cluster.")
def render(out: str, **options: Any) -> None:
    """Render lines into Parquet shards. Run it again to finish or extend a set."""
    result = synthgen.render(out, **options)
    if result.lines:
        click.echo(
            f"Rendered {result.lines:,} lines in {result.seconds:.1f} s ({result.lines / result.seconds:,.0f} a "
            f"second), {result.bytes / 1e6:,.1f} MB ({result.bytes / result.lines / 1e3:.1f} kB a line)."
        )
    manifest, total = result.manifest, sum(result.manifest.lines.values())
    if manifest.complete:
        click.echo(
            f"{out} is complete: {total:,} lines in {len(manifest.shards):,} shards, "
            f"{manifest.characters / total:.1f} characters a line, an alphabet of {len(manifest.alphabet)}."
        )
    else:
        click.echo(f"This rank is done. {out} will be complete once the other ranks are.")


@main.command()
@click.option("--out", type=PATH, default="preview.png", show_default=True)
@click.option("--lines", type=click.IntRange(1, 500), default=16, show_default=True)
@input_options
@recipe_options
def preview(out: Path, lines: int, **options: Any) -> None:
    """Draw the first lines that `render` would write, with their labels."""
    synthgen.save_picture(synthgen.SyntheticLines(**options).preview(lines), out)
    click.echo(f"Wrote {out}.")
