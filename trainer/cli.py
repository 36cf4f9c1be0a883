"""The `trainer` command. It only parses and prints; the work is one call of the Python API."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import trainer
from synthgen import CommandGroup
from trainer.models.registry import DEFAULT_MODEL
from trainer.settings import FINETUNE_RUN, PRECISIONS, PRETRAIN_RUN, SHARDS, SPACINGS, RealData, Training

_SHEET_LINES = 24
_PATH = click.Path(path_type=Path)
_MODEL_NAME = click.Choice(list(trainer.ARCHITECTURES))

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _options(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_device = click.option("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N.")
_decoder = click.option("--decoder", help="ctc, or joint for a Transformer.  [default: the model's best]")
_real = _options(
    click.option(
        "--real", required=True, metavar="iam|PATH", help="IAM, NAME.png + NAME.gt.txt pairs, or shards."
    ),
    click.option("--root", type=_PATH, help="Where IAM is.  [default: $IAM_ROOT, else data/iam]"),
    click.option(
        "--spacing",
        type=click.Choice(SPACINGS),
        default=RealData.spacing,
        help="tokenised keeps the spaces that IAM's lines.txt puts around punctuation.",
    ),
)
_training = _options(
    click.option("--minutes", type=float, help="Fit the schedule to this much time."),
    click.option("--steps", type=int, help="Fit the schedule to this many batches."),
    click.option("--seed", default=Training.seed),
    click.option("--learning-rate", type=float, help="Peak rate.  [default: by model and stage]"),
    click.option(
        "--batch-lines", type=int, help="Ordinary lines in a batch.  [default: by model and device]"
    ),
    click.option("--validations", default=Training.validations, help="How often to validate in the run."),
    _device,
    click.option("--precision", type=click.Choice(PRECISIONS), default=Training.precision),
    click.option("--workers", type=int, help="Processes that prepare batches.  [default: by device]"),
    click.option("--overwrite", is_flag=True, help="Replace a finished or different run in --out."),
)
# Accepted so that scripts can pass it to both programs.
_offline = click.option(
    "--offline", is_flag=True, expose_value=False, help="Use no network; trainer never does."
)


@click.group(cls=CommandGroup, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
def main() -> None:
    """Train handwriting recognisers, score them, and read with them.

    MODEL is a run folder or a .safetensors file from one.
    """


@main.command()
@click.option("--data", type=_PATH, default=SHARDS, help="A folder written by `synthgen render`.")
@click.option("--model", type=_MODEL_NAME, default=DEFAULT_MODEL)
@click.option("--out", type=_PATH, default=PRETRAIN_RUN)
@_training
@_offline
def pretrain(data: Path, model: str, out: Path, **options: Any) -> None:
    """Train a new model on synthetic lines.

    Makes one pass unless --minutes or --steps is given. The same command continues an interrupted run.
    """
    settings = Training(**options)
    _print_outcome(trainer.pretrain(data, model=model, out=out, settings=settings))


@main.command()
@_real
@click.option("--from", "start", metavar="MODEL|scratch", default=str(PRETRAIN_RUN))
@click.option("--model", type=_MODEL_NAME, help=f"With --from scratch.  [default: {DEFAULT_MODEL}]")
@click.option("--out", type=_PATH, default=FINETUNE_RUN)
@_training
@_offline
def finetune(
    real: str, root: Path | None, spacing: str, start: str, model: str | None, out: Path, **options: Any
) -> None:
    """Adapt a model to real handwriting.

    Runs for a time that suits the data unless --minutes or --steps is given. The same command continues
    an interrupted run.
    """
    data, settings = RealData(real, root, spacing), Training(**options)
    _print_outcome(trainer.finetune(data, start=start, model=model, out=out, settings=settings))


def _print_outcome(outcome: "trainer.Outcome") -> None:
    skipped = f" ({outcome.skipped_steps:,} skipped as not finite)" if outcome.skipped_steps else ""
    click.echo(
        f"Trained on {outcome.lines:,} lines in {outcome.steps:,} steps{skipped} "
        f"and {outcome.seconds / 60:.1f} minutes."
    )
    click.echo(f"{outcome.model}: {outcome.score}.")


@main.command()
@click.argument("model")
@_real
@click.option("--split", help="train, val, test or all.  [default: val, or all of a set without splits]")
@_decoder
@_device
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@_offline
def evaluate(model: str, real: str, root: Path | None, spacing: str, as_json: bool, **options: Any) -> None:
    """Give MODEL's character and word error rates."""
    data = RealData(real, root, spacing)
    result = trainer.evaluate(model, data, **options)
    if as_json:
        click.echo(json.dumps(result.as_dict()))
    else:
        click.echo(f"{result.score}: split {result.split} of {result.data}, {result.decoder} decoder.")


@main.command()
@click.argument("model")
@click.argument("paths", metavar="PATH...", type=_PATH, nargs=-1, required=True)
@click.option(
    "--sheet", type=_PATH, metavar="FILE.png", help=f"Draw the first {_SHEET_LINES} lines with their text."
)
@click.option("--limit", type=click.IntRange(min=1), help="Stop after this many lines.")
@_decoder
@_device
@_offline
def predict(model: str, paths: tuple[Path, ...], sheet: Path | None, **options: Any) -> None:
    """Read pictures of single lines, from files, folders or shards.

    Prints each name and its text, with a tab between. An unreadable file is reported, the rest are still
    read, and the exit status is 1.
    """
    drawn: list[trainer.Reading] = []
    failed = False
    for reading in trainer.predict(model, paths, **options):
        if reading.error:
            failed = True
            click.echo(f"Error: {reading.error}", err=True)
        else:
            click.echo(f"{click.format_filename(reading.name)}\t{reading.text}")
            if len(drawn) < _SHEET_LINES:
                drawn.append(reading)
    if sheet and drawn:
        trainer.draw_readings(drawn, sheet)
    if failed:
        raise click.exceptions.Exit(1)


@main.command()
@_offline
def models() -> None:
    """List the models, with their sizes and sources."""
    for name, architecture in trainer.ARCHITECTURES.items():
        size = f"{architecture.parameter_count() / 1e6:.1f}M parameters"
        default = " (default)" if name == DEFAULT_MODEL else ""
        click.echo(f"{name:<20}{size}  {architecture.height} px  {architecture.source}{default}")
