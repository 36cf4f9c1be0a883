"""manifest.json: what a data set is made from, and which shards it has."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from synthgen.core.errors import UserError
from synthgen.core.files import fingerprint
from synthgen.shards.store import Store

MANIFEST = "manifest.json"
HELD_OUT_FONTS = "held_out_fonts"
"""Among a manifest's inputs: for each split but train, the places of its fonts in their list."""


class RowKind(NamedTuple):
    """How sets of lines and sets of pages differ. The numbers count rows."""

    format_version: int
    unit: str
    command: str
    per_group: int
    per_shard: int
    most_per_shard: int
    on_card: int


LINES = RowKind(3, "line", "render", per_group=100, per_shard=1000, most_per_shard=20_000, on_card=8)
PAGES = RowKind(4, "page", "pages", per_group=10, per_shard=50, most_per_shard=1000, on_card=3)
FIRST_FORMAT = 1
"""Sets of lines without the columns `recipe` and `kind`."""
FIRST_PAGE_FORMAT = 2
"""Sets of pages without cells, answers, print and turned lines."""


def json_form(value: Any) -> Any:
    """`value` as it comes back from a manifest, with lists for tuples."""
    return json.loads(json.dumps(value))


def as_stored(record: Any) -> dict[str, Any]:
    """A dataclass without its fields that are None, which earlier readers would not know."""
    return asdict(record, dict_factory=lambda pairs: {name: each for name, each in pairs if each is not None})


@dataclass(frozen=True)
class Shard:
    """A fixed range of one split's indices."""

    split: str
    number: int
    first: int
    rows: int

    @property
    def name(self) -> str:
        return f"{self.split}-{self.number:06d}.parquet"


@dataclass(frozen=True)
class ShardRecord:
    """The proof that a shard was written whole."""

    name: str
    split: str
    rows: int
    bytes: int
    sha256: str
    versions: dict[str, str] | None = None
    """What made it, where that is not what started the set."""


@dataclass(frozen=True)
class Manifest:
    seed: int
    recipe: dict[str, Any]
    inputs: dict[str, Any]
    versions: dict[str, str]
    """What started the set, and made every shard that names no versions of its own."""
    shard_lines: int
    lines: dict[str, int]
    """Rows by split. Like `shard_lines`, it counts pages in a set of pages."""
    complete: bool = False
    alphabet: str = ""
    characters: int = 0
    shards: list[ShardRecord] = field(default_factory=list)
    format_version: int = LINES.format_version
    mixture: list[dict[str, Any]] | None = None
    """Each `recipe` and its `weight`, if there are several."""

    @property
    def holds_pages(self) -> bool:
        return self.format_version in (FIRST_PAGE_FORMAT, PAGES.format_version)

    @property
    def kind(self) -> RowKind:
        return PAGES if self.holds_pages else LINES

    @property
    def unit(self) -> str:
        return self.kind.unit

    def identity(self) -> dict[str, Any]:
        """What tells this set from another. The number of lines does not."""
        names = "seed", "recipe", "inputs", "versions", "shard_lines", *["mixture"] * bool(self.mixture)
        return {name: getattr(self, name) for name in names} | {"splits": sorted(self.lines)}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.identity())

    def planned_shards(self) -> list[Shard]:
        return [
            Shard(split, number, first, min(self.shard_lines, lines - first))
            for split, lines in self.lines.items()
            for number, first in enumerate(range(0, lines, self.shard_lines))
        ]

    def write(self, store: Store) -> None:
        store.write(MANIFEST, json.dumps(as_stored(self), indent=1, ensure_ascii=False).encode())

    @classmethod
    def read(cls, store: Store) -> "Manifest":
        try:
            fields = json.loads(store.read(MANIFEST))
            if fields["format_version"] > PAGES.format_version:
                raise UserError(f"{store} was written by a newer synthgen. Upgrade to read it.")
            return replace(cls(**fields), shards=[ShardRecord(**shard) for shard in fields["shards"]])
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(
                f"{store} holds no data set ({MANIFEST} is missing). "
                "Make one with `synthgen render`, or name another folder."
            ) from None
        except (ValueError, TypeError, KeyError):
            raise UserError(
                f"{store}/{MANIFEST} is damaged or not synthgen's. Restore it, or name another folder."
            ) from None

    @classmethod
    def read_finished(cls, store: Store) -> "Manifest":
        manifest = cls.read(store)
        if not manifest.complete:
            raise UserError(
                f"{store} is unfinished. Run its `synthgen {manifest.kind.command}` command again to finish it."
            )
        return manifest
