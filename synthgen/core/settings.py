"""How the settings of a recipe are declared, checked, changed and written down. recipe.py lists them."""

import difflib
import json
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from typing import Any, Self

from synthgen.core.errors import UserError

Range = tuple[float, float]


def between(low: float, high: float, limits: Range) -> Any:
    return field(default=(low, high), metadata={"limits": limits, "kind": "range"})


def often_none(low: float, high: float, most: float) -> Any:
    """A range whose negative part counts as zero, so that some lines go without the effect."""
    return field(default=(low, high), metadata={"limits": (-4 * most, most), "kind": "range", "floor": 0.0})


def share(default: float) -> Any:
    return field(default=default, metadata={"limits": (0, 1), "kind": "share"})


def number(default: float, limits: Range) -> Any:
    return field(default=default, metadata={"limits": limits, "kind": "number"})


def added_later(setting: Any, off: Any) -> Any:
    """A setting that the first stored sets and recipes lack. They get the value `off`, and so stay as they are."""
    described = setting if isinstance(setting, Field) else field(default=setting)
    return field(default=described.default, metadata={**described.metadata, "off": off})


def rare_range(most: float) -> Any:
    """An effect that is off unless a recipe asks for it."""
    return added_later(often_none(0.0, 0.0, most), off=(0.0, 0.0))


def rare_share() -> Any:
    return added_later(share(0.0), off=0.0)


@dataclass(frozen=True)
class Settings:
    """Checks and normalises its fields, whether they come from TOML, a manifest or Python."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))

    def updated(self, changes: dict[str, Any]) -> Self:
        """A copy with `changes` applied; a section is changed by a nested dictionary."""
        names = [setting.name for setting in fields(self)]
        values = {}
        for name, value in changes.items():
            if name not in names:
                close = difflib.get_close_matches(name, names, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(names)}."
                raise UserError(f"The recipe has an unknown key {name!r}. {hint}")
            current = getattr(self, name)
            nested = isinstance(current, Settings) and isinstance(value, dict)
            values[name] = current.updated(value) if nested else value
        return replace(self, **values)

    def restored(self, stored: dict[str, Any]) -> Self:
        """Like `updated`, for all that some version wrote down. Settings that it did not know are off."""
        settings = self.updated(stored)
        changes = {each.name: each.metadata["off"] for each in fields(self) if "off" in each.metadata}
        changes = {name: off for name, off in changes.items() if name not in stored}
        for name, section in stored.items():
            if isinstance(section, dict):
                changes[name] = getattr(self, name).restored(section)
        return replace(settings, **changes)

    def first_settings(self) -> dict[str, Any]:
        """As a dictionary, less the settings that were added later and have their default."""
        values = ((each, getattr(self, each.name)) for each in fields(self))
        return {
            each.name: value.first_settings() if isinstance(value, Settings) else value
            for each, value in values
            if each.compare and ("off" not in each.metadata or value != each.default)
        }


def _checked(setting: Field[Any], value: Any) -> Any:
    name, default = setting.name, setting.default
    if "limits" not in setting.metadata:
        if not isinstance(value, type(default)):
            expected = "a section" if is_dataclass(default) else f"like {json.dumps(default)}"
            raise UserError(f"Recipe setting {name} is {value!r}, but must be {expected}.")
        return value
    least, most = setting.metadata["limits"]
    is_range = setting.metadata["kind"] == "range"
    ends = list(value) if is_range and isinstance(value, list | tuple) else [value, value]
    whole = isinstance(default, int)
    numeric = all(
        isinstance(end, int if whole else int | float) and not isinstance(end, bool) for end in ends
    )
    if not (numeric and len(ends) == 2 and least <= ends[0] <= ends[1] <= most):
        expected = "a number or [low, high]" if is_range else "a whole number" if whole else "a number"
        raise UserError(f"Recipe setting {name} is {value!r}, but must be {expected} from {least} to {most}.")
    return (float(ends[0]), float(ends[1])) if is_range else value if whole else float(value)


def gives_all(given: Any, wanted: dict[str, Any]) -> bool:
    return isinstance(given, dict) and all(
        name in given and (not isinstance(value, dict) or gives_all(given[name], value))
        for name, value in wanted.items()
    )


def as_toml(settings: dict[str, Any]) -> str:
    top, sections = [], []
    for name, value in settings.items():
        if isinstance(value, dict):
            sections += ["", f"[{name}]", *(_toml_line(*setting) for setting in value.items())]
        else:
            top.append(_toml_line(name, value))
    return "\n".join(top + sections) + "\n"


def _toml_line(name: str, value: object) -> str:
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"
