"""The interface behind which every set of labelled lines sits."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from synthgen import UserError

_GROUP_LINES = 100
_HELD_OUT = 0.1

Item = TypeVar("Item")


@dataclass(frozen=True)
class Line:
    """A labelled line whose picture is not decoded yet."""

    name: str
    image: bytes | Path
    text: str
    aspect: float
    """Width over height, from which batches are planned."""


class LineSource(Protocol):
    """Lines in small groups that can be read in any order, so that no set has to fit in memory."""

    @property
    def characters(self) -> str:
        """Every character of the labels."""

    @property
    def fingerprint(self) -> str:
        """Changes when the lines do; a run resumes only on the lines it began with."""

    @property
    def group_count(self) -> int: ...

    def __len__(self) -> int: ...

    def read_group(self, index: int) -> Sequence[Line]: ...


@dataclass(frozen=True)
class LineSet:
    """A data set, whose splits (train, val, test, all) are read only when asked for."""

    description: str
    splits: Mapping[str, Callable[[], LineSource]]
    default_split: str = "val"
    """What to score: `all` where the set has no splits of its own."""

    def split(self, name: str) -> LineSource:
        if name not in self.splits:
            raise UserError(
                f"There is no {name} split in {self.description}. It has: {', '.join(self.splits)}."
            )
        return self.splits[name]()


class ListedLines:
    """A `LineSource` over a list, in an order that mixes its pages and writers."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._lines = sorted(lines, key=lambda line: stable_hash(line.name))
        self.characters = "".join(sorted({character for line in self._lines for character in line.text}))
        self.fingerprint = stable_hash(repr([(line.name, line.text, line.aspect) for line in self._lines]))
        self.group_count = -(-len(self._lines) // _GROUP_LINES)

    def __len__(self) -> int:
        return len(self._lines)

    def read_group(self, index: int) -> Sequence[Line]:
        return self._lines[index * _GROUP_LINES : (index + 1) * _GROUP_LINES]


def each_line(source: LineSource) -> Iterator[Line]:
    for index in range(source.group_count):
        yield from source.read_group(index)


def stable_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def hold_out(items: Sequence[Item], owner: Callable[[Item], str]) -> tuple[list[Item], list[Item]]:
    """Split off about a tenth, keeping each owner's items (a page's, a writer's) on one side."""
    sizes = Counter(map(owner, items))
    held: set[str] = set()
    count = 0
    for name in sorted(sizes, key=stable_hash):
        if count < _HELD_OUT * len(items) and count + sizes[name] <= len(items) / 2:
            held.add(name)
            count += sizes[name]
    return [item for item in items if owner(item) not in held], [
        item for item in items if owner(item) in held
    ]
