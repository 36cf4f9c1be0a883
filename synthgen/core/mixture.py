"""Several recipes in one set, each with its share of the lines."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from synthgen.core.errors import UserError
from synthgen.core.recipe import Recipe

type OneRecipe = Recipe | str | Path
type Recipes = OneRecipe | Sequence[OneRecipe | tuple[OneRecipe, float]] | None
"""Several come as a list, in which a weight is given as "NAME:3" or as (recipe, 3)."""
MOST_RECIPES, _LEAST_SHARE = 50, 0.001


class Part(NamedTuple):
    recipe: Recipe
    weight: float


def parts_of(recipes: Recipes) -> list[Part]:
    listed = [recipes] if isinstance(recipes, Recipe | str | Path) else recipes
    parts = list(map(_part, listed or [Recipe()]))
    total, first = sum(part.weight for part in parts), parts[0].recipe
    if len(parts) > MOST_RECIPES:
        raise UserError(f"A set can have at most {MOST_RECIPES} recipes.")
    for recipe, weight in parts:
        if not (weight > 0 and weight >= _LEAST_SHARE * total):
            raise UserError(
                f"The weight of the recipe {recipe.title} must be above zero, and 0.1% of all or more."
            )
        if (recipe.height, recipe.labels, recipe.text.held_out) != (
            first.height,
            first.labels,
            first.text.held_out,
        ):
            raise UserError(
                f"The recipes {first.title} and {recipe.title} differ in height, labels or text.held_out. "
                "Make them agree, for example with --height."
            )
    return parts


def _part(given: OneRecipe | tuple[OneRecipe, float]) -> Part:
    if isinstance(given, tuple):
        return Part(Recipe.of(given[0]), float(given[1]))
    if (
        isinstance(given, str)
        and (found := re.fullmatch(r"(.+):(-?\d*\.?\d+)", given))
        and not Path(given).exists()
    ):
        return Part(Recipe.load(found[1]), float(found[2]))
    return Part(Recipe.of(given), 1.0)
