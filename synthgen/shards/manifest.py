"""manifest.json: what a data set is made from, and which shards it has."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from synthgen.core.errors import UserError
from synthgen.core.files import fingerprint
from synthgen.shards.store import Store

LINES_FORMAT, PAGES_FORMAT = 1, 2
MANIFEST = "manifest.json"
SPLITS = ("train", "validation", "test")


def json_form(value: Any) -> Any:
    """`value` as it comes back from a manifest, with lists for tuples."""
    return json.loads(json.dumps(value))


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


@dataclass(frozen=True)
class Manifest:
    seed: int
    recipe: dict[str, Any]
    inputs: dict[str, Any]
    versions: dict[str, str]
    shard_lines: int
    lines: dict[str, int]
    """Rows by split. Like `shard_lines`, it counts pages in a set of pages."""
    complete: bool = False
    alphabet: str = ""
    characters: int = 0
    shards: list[ShardRecord] = field(default_factory=list)
    format_version: int = LINES_FORMAT

    @property
    def holds_pages(self) -> bool:
        return self.format_version == PAGES_FORMAT

    @property
    def unit(self) -> str:
        return "page" if self.holds_pages else "line"

    @property
    def command(self) -> str:
        return "pages" if self.holds_pages else "render"

    @property
    def group_rows(self) -> int:
        return 10 if self.holds_pages else 100

    def identity(self) -> dict[str, Any]:
        """Everything that decides a shard's bytes. The number of lines does not."""
        return {
            "seed": self.seed,
            "recipe": self.recipe,
            "inputs": self.inputs,
            "versions": self.versions,
            "shard_lines": self.shard_lines,
            "splits": sorted(self.lines),
        }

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
        store.write(MANIFEST, json.dumps(asdict(self), indent=1, ensure_ascii=False).encode())

    @classmethod
    def read(cls, store: Store) -> "Manifest":
        try:
            fields = json.loads(store.read(MANIFEST))
            if fields["format_version"] > PAGES_FORMAT:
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
                f"{store} is unfinished. Run its `synthgen {manifest.command}` command again to finish it."
            )
        return manifest
