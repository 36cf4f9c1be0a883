"""Analysis by synthesis: render, measure as the user's lines were measured, move the settings, repeat."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.pictures import open_picture, picture_files
from synthgen.core.recipe import Recipe
from synthgen.fitting.measures import Measures, measure
from synthgen.lines.inputs import InputOptions, Inputs, Locations, resolve
from synthgen.lines.samples import DatasetConfig, LineSampler

FEWEST_LINES, MOST_LINES, TRIAL_LINES, ROUNDS = 5, 300, 200, 4
LEAST_ASPECT = 2
Table = NDArray[np.float64]
"""One row of `Measures` for each line."""
log = logging.getLogger(__name__)


class Control(NamedTuple):
    """A setting, and the measure that it moves most."""

    section: str
    setting: str
    measure: str
    slope: float
    """Roughly how far the measure moves for one unit of the setting. Later rounds correct the error."""
    least_spread: float = 1.0
    """Of the starting range. A few dozen lines never show all the variety that a model has to meet."""
    lowest: float = -np.inf
    """Below this, the setting no longer moves the measure, and would only do harm."""


CONTROLS = (
    Control("paper", "brightness", "paper", 1.0, 0.1),
    Control("paper", "lined", "ruled", 1.0),
    Control("paper", "texture", "mottle", 200, 0.6),
    Control("ink", "contrast", "contrast", 1.0),
    Control("ink", "stroke_width", "stroke", 12, lowest=0.06),
    Control("scan", "noise", "grain", 0.3, 0.6),
    Control("scan", "blur", "softness", 2.0),
    Control("scan", "margin_above", "above", 35, 0.3),
    Control("scan", "margin_below", "below", 35, 0.3),
    Control("scan", "margin_sides", "sides", 15, 0.3),
    Control("writer", "slant", "slant", 1.0, 0.5),
    Control("writer", "ascenders", "body", -12),
    Control("writer", "descenders", "centre", -18),
    Control("writer", "width", "pitch", 8, 0.6),
    Control("writer", "word_spacing", "word_gap", 22),
    Control("writer", "baseline_drift", "wander", 16),
)


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    lines: int
    """How many of the user's lines were measured."""
    yours: Measures
    before: Measures
    after: Measures
    """The means of the user's lines, the starting recipe's and the fitted one's."""

    def report(self) -> str:
        rows = [f"Measured {self.lines} lines.", f"{'':10}{'yours':>8}{'before':>8}{'fitted':>8}  setting"]
        for control in CONTROLS:
            means = (getattr(each, control.measure) for each in (self.yours, self.before, self.after))
            figures = "".join(f"{mean:8.2f}" for mean in means)
            rows.append(f"{control.measure:10}{figures}  {control.section}.{control.setting}")
        return "\n".join(rows)


def fit(folder: str | Path, *, recipe: Recipe | str | Path | None = None, fonts: Locations = None) -> Fitted:
    """The recipe whose lines measure like the pictures of single lines in `folder`. No labels are needed.

    >>> render("shards", lines=100_000, recipe=fit("scans/lines").recipe)
    """
    recipe = Recipe.of(recipe)
    theirs = np.array(list(_measure_files(Path(folder))))
    if len(theirs) < FEWEST_LINES:
        raise UserError(
            f"{folder} has {len(theirs)} pictures of single lines in dark ink. "
            f"Give at least {FEWEST_LINES}, and better a few dozen."
        )
    inputs = resolve(InputOptions(fonts, corpus="starter", offline=True))
    before = ours = _measure_recipe(recipe, inputs)
    # In grey, yellowing only darkens the paper, and would keep it from becoming white.
    fitted = recipe if recipe.colour else recipe.updated({"paper": {"yellowing": 0}})
    for _ in tqdm(range(ROUNDS), "Fitting", leave=False, disable=None):
        for control in CONTROLS:
            fitted = _move(fitted, recipe, control, theirs, ours)
        ours = _measure_recipe(fitted, inputs)
    return Fitted(
        fitted, len(theirs), *(Measures(*table.mean(0).tolist()) for table in (theirs, before, ours))
    )


def _measure_files(folder: Path) -> Iterator[Measures]:
    files = picture_files(folder)
    for file in files[:: -(-len(files) // MOST_LINES)]:
        try:
            picture = open_picture(file, str(file), "L")
        except UserError as error:
            log.warning("%s", error)
            continue
        if picture.width >= LEAST_ASPECT * picture.height and (found := measure(np.asarray(picture))):
            yield found
        else:
            log.warning("Skipping %s: it does not show one line of writing.", file)


def _measure_recipe(recipe: Recipe, inputs: Inputs) -> Table:
    """Always the same writers and words, so that only the settings move the result."""
    trial = recipe.updated({"text": {"alphabet": "", "locale": "", "patterns": 0}})
    sampler = LineSampler(DatasetConfig(trial, inputs, seed=0))
    pictures = (open_picture(sampler.sample(index).image, "", "L") for index in range(TRIAL_LINES))
    return np.array([found for picture in pictures if (found := measure(np.asarray(picture)))])


def _move(recipe: Recipe, start: Recipe, control: Control, theirs: Table, ours: Table) -> Recipe:
    """Shift a range by the gap between the means, and narrow it by the gap between the variances."""
    column, section = Measures._fields.index(control.measure), getattr(recipe, control.section)
    wanted, got = (_without_outliers(table[:, column]) for table in (theirs, ours))
    facts = next(each for each in fields(section) if each.name == control.setting).metadata
    value = np.array(getattr(section, control.setting))
    # A gap that chance could have made is left alone: chasing it measurably teaches less.
    gap, chance = wanted.mean() - got.mean(), 2 * wanted.std() / len(wanted) ** 0.5
    moved = value + np.sign(gap) * max(abs(gap) - chance, 0) / control.slope
    if value.ndim:
        original = np.ptp(getattr(getattr(start, control.section), control.setting))
        # A uniform range of width w has the variance w² / 12. Half steps, as variances are noisy.
        width = np.sqrt(max(np.ptp(value) ** 2 + 6 * (wanted.var() - got.var()) / control.slope**2, 0))
        width = np.clip(width, control.least_spread * original, original)
        moved = max(moved.mean(), control.lowest + width / 2) + np.array([-0.5, 0.5]) * width
    moved = moved * (moved.max() > 0 or "floor" not in facts)  # all below zero is the same as zero
    changes = {control.section: {control.setting: (np.clip(moved, *facts["limits"]).round(3) + 0).tolist()}}
    if control.setting == "lined":  # the measure cannot tell squares from lines
        changes["paper"]["squared"] = min(start.paper.squared, changes["paper"]["lined"])
    return recipe.updated(changes)


def _without_outliers(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.clip(values, *np.quantile(values, [0.03, 0.97]))
