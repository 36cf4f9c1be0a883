"""The `trainer` command. It only parses and prints; the work is one call of the Python API."""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import synthgen
import trainer
from synthgen import CommandGroup, UserError, with_options
from trainer.core.notices import command_line, free_name, leads, some_of
from trainer.core.settings import (
    ADAPT_RUN,
    ANY_LANGUAGE,
    AUGMENTATIONS,
    DETECTOR_PRETRAIN_RUN,
    DETECTOR_RUN,
    FINETUNE_RUN,
    FORMATS,
    LANGUAGES,
    PRECISIONS,
    PRETRAIN_RUN,
    REVIEW_LINES,
    REVIEW_PAGE,
    ROW_FORMATS,
    SHARDS,
    SPACINGS,
    SYNTHETIC_SHARE,
    RealData,
    Training,
)
from trainer.models.registry import DEFAULT_MODEL, DEFAULT_PAGE_MODEL

_SHEET_LINES = 24
_PATH = click.Path(path_type=Path)
_MODEL_NAME = click.Choice(list(trainer.ARCHITECTURES))
_REAL_HELP = "IAM, hf:OWNER/NAME, or a folder, zip file or table: PAGE, ALTO, pairs, CSV and more."

Command = Callable[..., None]

_device = click.option("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N.")
_lm = click.option("--lm", type=_PATH, metavar="FILE", help="Add a language model from `trainer lm`.")
_lang = click.option(
    "--lang", default=ANY_LANGUAGE, help=f"An included language model: {', '.join(LANGUAGES)} or none."
)
_detector = click.option("--detector", metavar="MODEL", help="A line detector of your own.")
_decoding = with_options(
    click.option(
        "--decoder", help="lm, greedy, beam, or a Transformer's joint or attention.  [default: by model]"
    ),
    _lang,
    _lm,
    click.option(
        "--rescore", metavar="NAME|FOLDER", help="A causal Hugging Face model, to choose among readings."
    ),
    _detector,
    _device,
)
_model_and_paths = with_options(
    click.argument("model"), click.argument("paths", metavar="PATH...", type=_PATH, nargs=-1, required=True)
)
_corrections = click.option(
    "--corrections",
    type=_PATH,
    multiple=True,
    metavar="PATH",
    help="A file saved from `review`, or a folder from `align`. Can be repeated.",
)
_OFFLINE_HELP = "Never use the network (or SYNTHGEN_OFFLINE=1)."
_offline = click.option("--offline", is_flag=True, help=_OFFLINE_HELP)
_always_offline = click.option("--offline", is_flag=True, expose_value=False, help="This command always is.")
_training = with_options(
    click.option("--minutes", type=float, help="Fit the schedule to this much time."),
    click.option("--steps", type=int, help="Fit the schedule to this many batches."),
    click.option("--seed", default=Training.seed),
    click.option("--learning-rate", type=float, help="Peak rate.  [default: by model, stage and length]"),
    click.option(
        "--batch-lines", type=int, help="Ordinary lines in a batch.  [default: by model, length and device]"
    ),
    click.option(
        "--augment",
        type=click.Choice(AUGMENTATIONS),
        help="[default: standard, but none in a short pretraining]",
    ),
    click.option("--validations", default=Training.validations, help="How often to validate in the run."),
    _device,
    click.option("--precision", type=click.Choice(PRECISIONS), default=Training.precision),
    click.option(
        "--cuda-graphs/--no-cuda-graphs",
        default=Training.cuda_graphs,
        help="Launch each pass through a line model in one call.",
    ),
    click.option("--workers", type=int, help="Processes that read or render lines.  [default: by device]"),
    click.option("--overwrite", is_flag=True, help="Replace a finished or different run in --out."),
)


def _real_options(command: Command) -> Command:
    """Adds the options about real data, and passes the command `real` as `RealData`, or a list of them."""

    @with_options(
        click.option("--root", type=_PATH, help="Where IAM is.  [default: $IAM_ROOT, else data/iam]"),
        click.option(
            "--spacing",
            type=click.Choice(SPACINGS),
            default=RealData.spacing,
            help="tokenised keeps the spaces that IAM's lines.txt puts around punctuation.",
        ),
        click.option(
            "--marks", type=_PATH, metavar="FILE.toml", help="Editorial marks to remove or replace."
        ),
        click.option("--label-column", metavar="HEADING", help="Which column of a table holds the labels."),
        click.option("--accept-machine-text", is_flag=True, help="Take a model's uncorrected text as truth."),
        click.option(
            "--pages", is_flag=True, help="Take whole pages, not their lines, as a page model always does."
        ),
        click.option("--lined-paper", is_flag=True, help="Draw ruling behind the lines."),
        _offline,
    )
    @functools.wraps(command)
    def with_data(real: str | tuple[str, ...], root: Path | None, **options: Any) -> None:
        shared = {
            each.name: options.pop(each.name) for each in dataclasses.fields(RealData) if each.name in options
        }
        names = [real] if isinstance(real, str) else dict.fromkeys(real)
        sets = [
            RealData(name, root if name == "iam" or "iam" not in names else None, **shared) for name in names
        ]
        command(real=sets[0] if isinstance(real, str) else sets, **options)

    return with_data


@click.group(cls=CommandGroup, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="synthgen")
def main() -> None:
    """Train handwriting recognisers, score them, and read with them.

    MODEL is a run folder, a .safetensors file from one, or an included model: `general`, or `pretrained`, which has
    seen no real handwriting. `detector` is the included line detector.
    """


@main.command()
@click.option(
    "--data",
    multiple=True,
    help=f"A folder or URL from `synthgen render` or `pages`. Can be repeated.  [default: {SHARDS}]",
)
@click.option(
    "--recipe",
    multiple=True,
    metavar="FILE|NAME[:WEIGHT]",
    help="Render lines while training, with no shards on disk. Can be repeated.",
)
@click.option("--fonts", multiple=True, metavar="DIR", help="With --recipe, as for `synthgen render`.")
@click.option("--corpus", multiple=True, metavar="PATH", help="Likewise.")
@click.option("--lang", default="en", help="Likewise.")
@click.option("--model", type=_MODEL_NAME, help=f"[default: {DEFAULT_MODEL}; for pages {DEFAULT_PAGE_MODEL}]")
@click.option(
    "--from", "start", metavar="MODEL|scratch", help="[default: scratch; pretrained for page models that can]"
)
@click.option("--out", type=_PATH, help=f"[default: {PRETRAIN_RUN}; for a detector {DETECTOR_PRETRAIN_RUN}]")
@_training
@_offline
def pretrain(
    data: tuple[str, ...], model: str | None, start: str | None, out: Path | None, **options: Any
) -> None:
    """Train a model on synthetic lines or pages.

    Makes one pass unless --minutes or --steps is given. The same command continues an interrupted run.
    """
    inputs = {name: options.pop(name) for name in ("recipe", "fonts", "corpus", "lang", "offline")}
    settings, renders = Training(**options), inputs["recipe"] or inputs["fonts"] or inputs["corpus"]
    if data and renders:
        raise UserError(
            "--data names finished shards. Leave out either it, or --recipe, --fonts and --corpus."
        )
    kind = (
        synthgen.SyntheticPages
        if model and trainer.ARCHITECTURES[model].unit == "pages"
        else synthgen.SyntheticLines
    )
    lines = kind(seed=settings.seed, **inputs) if renders else _one_or_list(data) or SHARDS
    _print_outcome(trainer.pretrain(lines, model=model, start=start, out=out, settings=settings))


@main.command()
@click.option(
    "--real", required=True, multiple=True, metavar="iam|PATH", help=f"{_REAL_HELP} Can be repeated."
)
@_real_options
@click.option("--from", "start", metavar="MODEL|scratch", help=f"[default: {PRETRAIN_RUN}, else general]")
@click.option("--model", type=_MODEL_NAME, help="With --from scratch, or a page model to build on --from.")
@click.option(
    "--synthetic", multiple=True, metavar="SHARDS", help="Mix in lines from these shards. Can be repeated."
)
@click.option("--synthetic-share", default=SYNTHETIC_SHARE, help="Of all the lines trained on.")
@click.option(
    "--unlabelled",
    type=_PATH,
    multiple=True,
    metavar="PATH",
    help="More scans of the same hand. Can be repeated.",
)
@click.option("--out", type=_PATH, help=f"[default: {FINETUNE_RUN}; for a detector {DETECTOR_RUN}]")
@_training
def finetune(real: list[RealData], **options: Any) -> None:
    """Adapt a model to real handwriting.

    Runs for a time that suits the data unless --minutes or --steps is given. The same command continues
    an interrupted run.
    """
    own = {name: options.pop(name) for name in ("start", "model", "synthetic_share", "unlabelled", "out")}
    own["synthetic"] = _one_or_list(options.pop("synthetic"))
    _print_outcome(outcome := trainer.finetune(real, settings=Training(**options), **own))
    if leads() and not trainer.is_detector(outcome.model):
        scans = own["unlabelled"] or ["SCANS"]
        _suggest(command_line("predict", outcome.model.parent, *scans, "--format", "pdf", "--out", "read"))


@main.command()
@_model_and_paths
@click.option("--out", type=_PATH, default=ADAPT_RUN)
@click.option(
    "--recipe", metavar="FILE|NAME", help="Of the synthetic lines, before fitting.  [default: by language]"
)
@_lang
@_detector
@_training
@_always_offline
def adapt(model: str, paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Let MODEL learn a hand from scans, PDFs or lines that have no labels.

    It trains on its own best readings, by default for 8 minutes. If it drifts, the last sound model is kept.
    The same command continues an interrupted run.
    """
    own = {name: options.pop(name) for name in ("recipe", "lang", "detector")}
    result = trainer.adapt(model, paths, out, settings=Training(**options), **own)
    if not result.rounds:
        click.echo(f"Kept the old model, because {result.drift}. {result.model} is a copy of it.")
    else:
        early = f" It stopped early, because {result.drift}." * bool(result.drift)
        click.echo(f"Learned from {result.lines:,} unlabelled lines, and wrote {result.model}.{early}")
    aligning = command_line("align", out, *paths, "--out", free_name(Path("aligned")))
    _suggest(aligning, "With a typed transcript beside the scans")
    _suggest(command_line("review", out, *paths, "--out", free_name(REVIEW_PAGE)), "Without one")
    _exit_for(result.failures)


@main.command()
@_model_and_paths
@click.option("--out", type=_PATH, required=True, metavar="DIR", help="A new folder.")
@click.option("--accept-machine-text", is_flag=True, help="Take a text file from `predict` as a transcript.")
@_detector
@_device
@_always_offline
def align(model: str, paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Label the lines of scans from their typed transcripts, and write PAGE files.

    Each scan, PDF or folder needs a .txt file of the same name. A line is labelled only where the ink supports it.
    The same command continues an interrupted run.
    """
    result = trainer.align(model, paths, out, **options)
    for failure in result.failures:
        click.echo(f"Error: {failure}", err=True)
    left = result.lines - result.placed
    click.echo(
        f"Placed {result.placed:,} of {result.lines:,} lines in {out}. "
        f"Left for review: {left:,}, of which {result.suggested:,} have a suggestion."
    )
    if result.placed:
        _suggest(command_line("finetune", "--from", model, "--real", out, "--out", free_name(FINETUNE_RUN)))
    if left:
        _suggest(command_line("review", model, out, "--out", free_name(REVIEW_PAGE)), "To label the rest")
    _exit_for(result.failures)


@main.command()
@_model_and_paths
@click.option("--out", type=_PATH, default=REVIEW_PAGE, metavar="FILE.html")
@click.option("--lines", default=REVIEW_LINES, help="How many to correct.")
@_corrections
@click.option("--characters", default="", help="More characters to have buttons for, such as ſꝛ.")
@_lang
@_detector
@_device
@_always_offline
def review(model: str, paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Write one HTML file in which you correct MODEL's readings of a sample of the lines.

    Lines that have a person's text, in their XML or in --corrections, are left out. The same command continues an
    interrupted run.
    """
    result = trainer.review(model, paths, out, **options)
    click.echo(f"Wrote {result.page}. Lines in it: {result.lines:,}. Lines left for later: {result.left:,}.")
    _suggest(result.next_command, "Open it in a browser, correct, and save. Then")
    _exit_for(result.failures)


def _suggest(command: str, when: str = "Next") -> None:
    click.echo(f"{when}: {click.format_filename(command)}", err=True)


def _exit_for(failures: Sequence[str]) -> None:
    if failures:
        raise click.exceptions.Exit(1)


def _one_or_list(values: tuple[str, ...]) -> Any:
    names = list(dict.fromkeys(values))
    return names if names[1:] else next(iter(names), None)


def _print_outcome(outcome: "trainer.Outcome[Any]") -> None:
    skipped = f" ({outcome.skipped_steps:,} skipped as not finite)" if outcome.skipped_steps else ""
    if leads():
        click.echo(
            f"Trained on {outcome.lines:,} {outcome.unit} in {outcome.steps:,} steps{skipped} "
            f"and {outcome.seconds / 60:.1f} minutes.\n{outcome.model}: {outcome.score}."
        )


@main.command()
@click.argument("real", metavar="iam|PATH")
@_real_options
@click.option("--out", type=_PATH, default="check.png", help="Where to draw some of the lines.")
def check(real: RealData, out: Path) -> None:
    """Show what --real would find: counts, the alphabet, sample crops and every problem."""
    findings = trainer.check(real)
    click.echo(findings.report())
    if not any(findings.lines.values()):
        raise UserError(f"No usable lines in {real.name}. Mend the problems above.")
    synthgen.save_picture(findings.sheet, out)
    click.echo(f"Wrote {out}.")


@main.command()
@click.argument("model")
@click.option("--real", required=True, multiple=True, metavar="iam|PATH", help=_REAL_HELP)
@_real_options
@click.option("--split", help="train, val, test or all.  [default: lines that MODEL was not trained on]")
@_decoding
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--report", type=_PATH, default="evaluation.html", help="Confusions and the worst lines.")
@click.option("--no-report", is_flag=True)
def evaluate(
    model: str, real: list[RealData], as_json: bool, report: Path, no_report: bool, **options: Any
) -> None:
    """Give MODEL's character and word error rates, and write a report of its errors.

    For a line detector, give the share of lines that it finds.
    """
    if len(real) > 1:
        raise UserError("--real was given more than once. Score one set at a time.")
    if trainer.is_detector(model):
        found = trainer.evaluate_detector(model, real[0], split=options["split"], device=options["device"])
        click.echo(json.dumps(found.as_dict()) if as_json else f"{found}.")
        return
    result = trainer.evaluate(model, real[0], **options)
    click.echo(json.dumps(result.as_dict()) if as_json else result)
    if not no_report:
        trainer.write_report(result, report)
        click.echo(f"Wrote {report}.", err=True)


@main.command()
@_model_and_paths
@click.option("--format", type=click.Choice(FORMATS), default="text")
@click.option(
    "--out", type=_PATH, help="A new file for text and jsonl, else a new folder.  [default: standard output]"
)
@click.option(
    "--sheet", type=_PATH, metavar="FILE.png", help=f"Draw the first {_SHEET_LINES} lines with their text."
)
@click.option(
    "--replace-text",
    is_flag=True,
    help="Also replace the text that people wrote in XML, and a PDF's invisible text.",
)
@_corrections
@click.option("--rank", default=0, help="This job's number in an array, from 0.")
@click.option("--world-size", default=1, help="How many jobs the array has.")
@click.option("--limit", type=click.IntRange(min=1), help="Stop after this many lines.")
@_decoding
@_offline
def predict(
    model: str,
    paths: tuple[Path, ...],
    format: str,
    out: Path | None,
    sheet: Path | None,
    replace_text: bool,
    **options: Any,
) -> None:
    """Read scans, PDFs, pictures of lines, and pages that have a PAGE or ALTO file.

    text is each line's name, a tab and the text. jsonl adds confidences and the words' boxes. txt and pdf write a
    text file or a searchable PDF for each PDF, TIFF or folder of pages. page and alto write each page's XML and its
    scan. xml fills in each input's own format. preview draws the lines of each page beside their text.

    An unreadable file is reported, the rest are still read, and the exit status is 1. The same command continues
    an interrupted --out.
    """
    ranks = {name: options.pop(name) for name in ("rank", "world_size")}
    if out:
        readings = trainer.predict_into(
            model, paths, out, format=format, replace_text=replace_text, **ranks, **options
        )
    elif format not in ROW_FORMATS:
        raise UserError(f"--format {format} writes whole files. Give --out a new folder.")
    elif ranks != {"rank": 0, "world_size": 1}:
        raise UserError("--rank and --world-size share a job that writes files. Give --out.")
    else:
        readings = trainer.predict(model, paths, details=format != "text", **options)
    drawn, count, failed = list[trainer.Reading](), 0, dict[str, None]()
    for reading in readings:
        if reading.error:
            click.echo(f"Error: {reading.error}", err=True)
            failed[reading.name] = None
        if not out and (row := reading.as_row(format)) is not None:
            click.echo(click.format_filename(row))
        count += bool(reading.text)
        drawn += [reading] * (reading.picture is not None and len(drawn) < _SHEET_LINES)
    if out:
        click.echo(f"Wrote {count:,} lines to {out}.", err=True)
    if sheet and drawn:
        trainer.draw_readings(drawn, sheet)
    if failed and count:
        click.echo(f"Could not be read: {some_of(failed)}.", err=True)
    if failed:
        raise click.exceptions.Exit(1)


@main.command()
@click.argument("corpus", metavar="TEXT...", nargs=-1, required=True)
@click.option("--out", type=_PATH, default="language.safetensors")
@click.option("--exclude", multiple=True, metavar="PATH", help="Sentences to keep out, such as test labels.")
@click.option("--lang", default="en", help="Which fetched Wikipedia the TEXT `wikipedia` stands for.")
@click.option("--order", default=8, help="Characters in an n-gram.")
@_always_offline
def lm(corpus: tuple[str, ...], out: Path, **options: Any) -> None:
    """Build a character language model for --lm, from any text that `synthgen render --corpus` takes."""
    language = trainer.learn_language(corpus, out, **options)
    click.echo(f"Wrote {out}: {len(language.children):,} n-grams of {len(language.characters):,} characters.")


@main.command()
@click.argument("model")
@click.option("--out", type=_PATH, required=True, metavar="FILE.onnx|FILE.safetensors")
@_lm
@_always_offline
def export(model: str, out: Path, lm: Path | None) -> None:
    """Write MODEL as ONNX, or as a model file of half the size."""
    trainer.export(model, out, lm=lm)
    click.echo(f"Wrote {out}, {out.stat().st_size / 1e6:.1f} MB.")


@main.command()
@_always_offline
def models() -> None:
    """List the models, with their sizes and sources."""
    for name, architecture in trainer.ARCHITECTURES.items():
        size = f"{architecture.parameter_count() / 1e6:4.1f}M parameters"
        default = f" (default for {architecture.unit})" if name in (DEFAULT_MODEL, DEFAULT_PAGE_MODEL) else ""
        click.echo(
            f"{name:<27}{architecture.unit}  {size}  {architecture.height} px  {architecture.source}{default}"
        )
