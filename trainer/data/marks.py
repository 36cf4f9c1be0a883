"""Recipes for labels: editorial marks to take out, and characters to write otherwise."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from synthgen import UserError, read_text


@dataclass(frozen=True)
class Marks:
    remove: Sequence[re.Pattern[str]] = ()
    replace: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | None) -> "Marks":
        try:
            recipe = tomllib.loads(read_text(path).replace("\r\n", "\n").replace("\r", "\n")) if path else {}
            remove, replace = recipe.pop("remove", []), recipe.pop("replace", {})
            remove = [remove] if isinstance(remove, str) else remove
            if recipe:
                raise ValueError(f"it has the key {next(iter(recipe))!r}")
            replace = {_plain(old) or old: new + "" for old, new in replace.items() if old}
            return cls([re.compile(pattern) for pattern in remove], replace)
        except (ValueError, TypeError, AttributeError, re.error) as error:
            raise UserError(
                f"{path} is not a recipe for labels ({error}). "
                "Give `remove`, a list of regular expressions, and a table `replace` of strings."
            ) from None

    def __call__(self, text: str) -> str:
        for pattern in self.remove:
            text = pattern.sub("", text)
        for old, new in self.replace.items():
            text = text.replace(old, new)
        return _plain(text)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
