"""Recipes: every setting that shapes a line, with its default and its limits. docs/effects.md explains them.

A range is drawn from uniformly, once per line. A share is the fraction of lines that get the effect.
Lengths are in x-heights, except where a name or comment says otherwise.
"""

import io
import re
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from synthgen.core.errors import UserError
from synthgen.core.fields import PATTERN_KINDS, parse_fields
from synthgen.core.files import PACKAGE, read_text
from synthgen.core.settings import (
    Range,
    Settings,
    added_later,
    as_toml,
    between,
    gives_all,
    number,
    often_none,
    rare_range,
    rare_share,
    share,
)

NAMED_RECIPES = PACKAGE / "recipes"
SHEETS = {
    "a3": (297, 420),
    "a4": (210, 297),
    "a5": (148, 210),
    "letter": (215.9, 279.4),
    "legal": (215.9, 355.6),
}
"""In millimetres."""


@dataclass(frozen=True)
class Text(Settings):
    mean_length: int = number(50, (3, 120))
    short_lines: float = share(0.08)
    alphabet: str = ""
    upper_case: float = share(0.01)
    title_case: float = share(0.0)
    hyphens: float = share(0.03)
    rare_characters: float = share(0.0)
    patterns: float = share(0.02)
    locale: str = ""
    held_out: float = number(0.05, (0.001, 0.4))
    hold_out_copies: bool = added_later(True, off=False)
    cut_unspaced: bool = added_later(True, off=False)
    shaped_only: bool = added_later(True, off=False)
    keep_long_s: bool = added_later(False, off=True)
    ampersands: float = rare_share()
    old_russian: float = rare_share()
    pattern_kinds: str = added_later("", off="")

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := [kind for kind in self.kinds if kind not in PATTERN_KINDS]:
            raise UserError(
                f"There is no kind of pattern {unknown[0]!r}. Choose from {', '.join(PATTERN_KINDS)}."
            )

    @property
    def kinds(self) -> list[str]:
        return self.pattern_kinds.replace(",", " ").lower().split()


@dataclass(frozen=True)
class Alphabets(Settings):
    """The weight of each pen alphabet among those that can write a line."""

    latin: float = share(1.0)
    cursive: float = share(0.0)
    kurrent: float = share(0.0)
    fields: float = share(0.0)
    school: float = share(0.0)
    cyrillic: float = share(1.0)
    greek: float = share(1.0)
    without_fonts: bool = True
    """Whether they also write the words that no font can."""

    @property
    def irreplaceable(self) -> bool:
        """Whether most weight is on kinds of writing that fonts do not have."""
        return self.cursive + self.kurrent + self.fields > self.latin + self.school


@dataclass(frozen=True)
class Writer(Settings):
    pen_alphabet: float = share(0.6)
    joins: Range = between(0.0, 1.0, (-1, 2))
    haste: Range = between(0.2, 1.6, (0, 2))
    curl: Range = between(-0.06, 0.04, (-0.2, 0.2))
    slant: Range = between(-18, 34, (-45, 55))  # degrees
    slant_variation: Range = between(2, 9, (0, 15))
    width: Range = between(0.7, 1.55, (0.4, 3))
    ascenders: Range = between(0.45, 1.5, (0.2, 3))
    descenders: Range = between(0.6, 1.7, (0.2, 3))
    letter_spacing: Range = between(0.0, 0.3, (-0.2, 1.5))
    word_spacing: Range = between(0.6, 1.9, (0.3, 6))
    letter_forms: Range = between(0.6, 1.8, (0, 3))
    glyph_variation: Range = between(0.6, 1.5, (0, 3))
    size_drift: Range = between(0.05, 0.16, (0, 0.25))
    baseline_drift: Range = between(0.04, 0.24, (0, 0.6))
    slope: Range = between(-0.5, 0.5, (-5, 5))  # degrees
    elastic: Range = between(0.03, 0.09, (0, 0.2))
    undershoot: Range = rare_range(2)
    word_joins: Range = rare_range(1)
    flourish: Range = rare_range(2)
    overlap: Range = rare_range(0.5)
    long_s: float = rare_share()
    raised: float = rare_share()
    underlined: float = rare_share()
    struck_out: float = rare_share()
    inserted: float = rare_share()
    printed: float = rare_share()


@dataclass(frozen=True)
class Ink(Settings):
    stroke_width: Range = between(0.07, 0.21, (0.02, 0.5))
    pressure: Range = between(0.0, 0.2, (0, 0.3))
    unevenness: Range = between(0.0, 0.3, (0, 0.6))
    contrast: Range = between(0.55, 1.0, (0.3, 1))
    blue: float = share(0.5)
    swell: Range = rare_range(1.5)
    broad_nib: Range = rare_range(1)
    fading: Range = rare_range(0.7)
    blots: float = rare_share()


@dataclass(frozen=True)
class Paper(Settings):
    brightness: Range = between(205, 255, (120, 255))
    yellowing: Range = between(0.0, 0.2, (0, 1))
    texture: Range = often_none(-0.025, 0.02, 0.15)
    lined: float = share(0.2)
    squared: float = share(0.03)
    ruling_strength: Range = between(0.1, 0.5, (0, 0.9))
    stains: Range = often_none(0.0, 0.0, 0.45)
    bleed_through: Range = often_none(0.0, 0.0, 0.35)
    own_pictures: float = share(1.0)
    other_writing: float = added_later(share(1.0), off=0.0)
    boxed: float = rare_share()
    hatched: float = rare_share()


@dataclass(frozen=True)
class Scan(Settings):
    margin_above: Range = often_none(-0.22, 0.15, 1.5)  # of the writing's height
    margin_below: Range = often_none(-0.22, 0.15, 1.5)
    margin_sides: Range = often_none(-0.8, 0.8, 10)
    neighbours: float = share(0.05)
    shadow: Range = often_none(-0.06, 0.06, 0.5)
    blur: Range = between(0.0, 0.8, (0, 2))  # pixels at a height of 64
    noise: Range = often_none(-6.0, 4.0, 20)  # grey levels
    jpeg_quality: Range = between(60, 85, (20, 100))
    tight: float = rare_share()
    crowded: float = rare_share()
    clipped: float = rare_share()
    coarseness: Range = rare_range(2)
    thresholded: float = rare_share()


@dataclass(frozen=True)
class Page(Settings):
    """For `synthgen pages`, where every range of the recipe is drawn once per page."""

    paragraph: float = share(1.0)
    letter: float = share(1.0)
    manuscript: float = share(1.0)
    double: float = share(0.3)
    lines: Range = between(4, 24, (1, 60))
    line_length: Range = between(30, 64, (10, 120))  # characters
    size: Range = between(0.65, 0.9, (0.3, 1.5))  # of `height`
    line_spacing: Range = between(0.75, 1.35, (0.6, 3))  # of the writing's height
    waywardness: Range = between(0.2, 1.5, (0, 2))
    skew: Range = between(-1.2, 1.2, (-15, 15))  # degrees
    margins: Range = between(0.5, 4, (0, 30))
    every_word: bool = added_later(True, off=False)
    form: float = rare_share()
    table: float = rare_share()
    register: float = rare_share()
    columns: float = rare_share()
    fields: str = added_later("", off="")
    blank: float = rare_share()
    writers: int = added_later(number(1, (1, 8)), off=1)
    curve: Range = rare_range(1)
    letterheads: float = rare_share()
    stamps: float = rare_share()
    insertions: float = rare_share()
    sideways: float = rare_share()
    drawings: float = rare_share()
    sheet: str = added_later("", off="")
    dpi: int = added_later(number(200, (72, 400)), off=200)
    perspective: Range = rare_range(0.2)
    sheet_curl: Range = rare_range(0.06)
    shade: Range = rare_range(0.6)
    surround: float = rare_share()
    bound: float = rare_share()
    folds: float = rare_share()
    tears: float = rare_share()

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_fields(self.fields)
        if self.sheet and self.sheet.lower() not in SHEETS:
            raise UserError(f"page.sheet is {self.sheet!r}. Choose from {', '.join(SHEETS)}.")

    @property
    def pixels(self) -> tuple[int, int] | None:
        """The width and height of the sheet, if it has a real size."""
        across, down = (round(side / 25.4 * self.dpi) for side in SHEETS.get(self.sheet.lower(), (0, 0)))
        return (across, down) if self.sheet else None

    @property
    def is_plain(self) -> bool:
        """Whether its pages hold only the regions of paragraphs, letters and manuscripts."""
        layouts = self.form, self.table, self.register, self.columns
        return not any(
            (*layouts, self.letterheads, self.stamps, self.insertions, self.sideways, self.drawings)
        )


LAYOUT_NAMES = ("paragraph", "letter", "manuscript", "double", "form", "table", "register", "columns")


@dataclass(frozen=True)
class Labels(Settings):
    boxes: bool = False
    mask: bool = False


@dataclass(frozen=True)
class Recipe(Settings):
    """>>> Recipe.load("notebook").updated({"height": 96, "writer": {"slant": [0, 20]}})"""

    height: int = number(64, (24, 512))
    colour: bool = False
    pen_from_families: int = number(8, (1, 100_000))
    text: Text = Text()
    writer: Writer = Writer()
    ink: Ink = Ink()
    paper: Paper = Paper()
    scan: Scan = Scan()
    labels: Labels = Labels()
    page: Page = Page()
    alphabets: Alphabets = added_later(Alphabets(), off=Alphabets(cyrillic=0, greek=0, without_fonts=False))
    name: str = field(default="", compare=False, metadata={"off": ""})
    """That of its file. Recipes with different names draw different text and writers from one seed."""

    @property
    def title(self) -> str:
        return self.name or "default"

    @classmethod
    def names(cls) -> list[str]:
        return sorted(path.stem for path in NAMED_RECIPES.glob("*.toml"))

    @classmethod
    def of(cls, recipe: "Recipe | str | Path | None") -> "Recipe":
        return recipe if isinstance(recipe, Recipe) else cls.load(recipe) if recipe else cls()

    @classmethod
    def load(cls, source: str | Path) -> "Recipe":
        """A named recipe or a TOML file. Whatever it leaves out keeps its default.

        A file that lists every setting of the first release, as a set's recipe.toml does, is a stored one.
        """
        path = NAMED_RECIPES / f"{source}.toml" if source in cls.names() else Path(source)
        if not path.is_file():
            raise UserError(
                f"There is no recipe {source}. Give a TOML file or one of {', '.join(cls.names())}."
            )
        lines = io.StringIO(read_text(path), None).readlines()
        try:
            changes = tomllib.loads("".join(lines))
        except ValueError as error:
            # Quoted, so that a no-break space or a curly quote from a word processor shows.
            found = re.search(r"at line (\d+)", str(error))
            quoted = f" in {lines[int(found[1]) - 1].strip()[:80]!r}" if found else ""
            raise UserError(f"{source} is not a TOML file: {error}{quoted}.") from None
        if gives_all(
            changes, {name: each for name, each in cls().first_settings().items() if name != "page"}
        ):
            return cls().restored({name: each for name, each in changes.items() if name != "base"})
        base = changes.pop("base", "default")
        if base != "default" and base not in cls.names():
            raise UserError(f"The recipe's base is {base!r}. Choose from {', '.join(cls.names())}.")
        name = "" if path.stem == "default" else path.stem
        return (cls() if base == "default" else cls.load(base)).updated({"name": name} | changes)

    def as_dict(self, pages: bool) -> dict[str, Any]:
        """The settings that shape pages, or those that shape lines."""
        return {name: value for name, value in asdict(self).items() if pages or name != "page"}

    def to_toml(self, pages: bool = False) -> str:
        """The `page` section is there if asked for, or changed."""
        return as_toml(self.as_dict(pages or self.page != Page()))

    def identity(self, pages: bool = False) -> str:
        """Like `to_toml`, but the same after an upgrade that adds settings, so that a training run can resume."""
        wanted = self.as_dict(pages or self.page != Page())
        return as_toml({name: value for name, value in self.first_settings().items() if name in wanted})
