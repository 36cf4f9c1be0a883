"""The interface behind which every set of labelled lines or pages sits."""

import bisect
import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import numpy as np

from synthgen import UserError, cache_folder
from synthgen.documents import Points, Region, Size, lines_of, read_grey, text_of
from trainer.core.notices import log
from trainer.core.preprocessing import Pixels, dark_on_light
from trainer.data.ruling import add_ruling

GROUP_LINES = 100
_HELD_OUT = 0.1
_NAMED_IN_A_NOTICE = 8


@dataclass(frozen=True)
class Sample:
    """A labelled picture that is not decoded yet: a `Line` or a `LabelledPage`."""

    name: str
    image: bytes | Path
    text: str
    aspect: float
    """Width over height, from which batches are planned."""
    page: str = ""
    """Its page or writer, where that is known."""
    place: str = ""
    """The file, and the line in it, that lists it."""

    def grey(self) -> Pixels:
        return read_grey(self.image, self.name)

    @property
    def identity(self) -> tuple[str, str, float, bool]:
        """What goes into the fingerprint of its set, which checkpoints store. The last is `Line.lined`."""
        return self.name, self.text, self.aspect, False


@dataclass(frozen=True)
class Line(Sample):
    lined: bool = False

    def grey(self) -> Pixels:
        grey = super().grey()
        return (
            add_ruling(grey, np.random.default_rng(int(stable_hash(self.name), 16))) if self.lined else grey
        )

    @property
    def identity(self) -> tuple[str, str, float, bool]:
        return self.name, self.text, self.aspect, self.lined


@dataclass(frozen=True)
class LabelledPage(Sample):
    """Its `text` is all of its lines, joined by spaces."""

    regions: Sequence[Region] = ()
    size: Size | None = None
    """Width and height in the units of the regions' points. None if those are the picture's pixels."""
    unlabelled: Sequence[Points] = ()
    """The outlines of lines that are on the page, but not in `regions`."""

    def grey(self) -> Pixels:
        return dark_on_light(super().grey())

    @classmethod
    def of(
        cls, name: str, image: bytes | Path, regions: Sequence[Region], size: Size | None
    ) -> "LabelledPage":
        aspect = size[0] / size[1] if size else 1.0
        return cls(name, image, text_of(regions), aspect, name, regions=regions, size=size)

    @property
    def line_count(self) -> int:
        return len(lines_of(self.regions))


@dataclass(frozen=True, eq=False)
class Sheet:
    """The page that some lines of a set were cut from."""

    name: str
    picture: Callable[[], Path]
    size: Size | None
    regions: Sequence[Region]


Spot = tuple[Sheet, int]
"""A sheet, and a line's place in its reading order."""


class Problem(NamedTuple):
    """Why a listed line cannot be used."""

    place: str
    name: str
    fault: str

    def __str__(self) -> str:
        named = f" ({self.name})" if not self.place.startswith(self.name) and "#" not in self.name else ""
        return f"{self.place}{named}: {self.fault}"


class LineSource(Protocol):
    """Lines or pages in small groups that can be read in any order, so that no set has to fit in memory."""

    @property
    def characters(self) -> str:
        """Every character of the labels."""

    @property
    def fingerprint(self) -> str:
        """Changes when the lines do; a run resumes only on the lines it began with."""

    @property
    def group_count(self) -> int: ...

    def __len__(self) -> int: ...

    def read_group(self, index: int) -> Sequence[Sample]: ...

    def texts(self) -> Iterable[str]:
        """The labels alone, in the order of the groups."""


@dataclass(frozen=True)
class LineSet:
    """A data set, whose splits (train, val, test, all) are read only when asked for."""

    description: str
    splits: Mapping[str, Callable[[], LineSource]]
    default_split: str = "val"
    """What to score: `all` where the set has no splits of its own."""
    spots: Mapping[object, Spot] = field(default_factory=dict)
    """By each line's `image`, for sets that were cut from pages."""
    split_by_line: bool = False
    """Whether one page has lines on both sides, for want of more pages."""
    region_types: Mapping[str, str] = field(default_factory=dict)
    """For a set of `LabelledPage`s: each type of region, and the type that it always lies in, if any."""
    held_out: bool = False
    """Whether the set's name says that it is for validation or testing."""

    @property
    def unit(self) -> str:
        """As `Architecture.unit` names it."""
        return "pages" if self.region_types else "lines"

    def split(self, name: str) -> LineSource:
        name = "val" if name == "validation" else name
        if name not in self.splits:
            raise UserError(
                f"There is no {name} split in {self.description}. It has: {', '.join(self.splits)}."
            )
        lines = self.splits[name]()
        if isinstance(lines, ListedLines):
            lines.announce()
        return lines


class ListedLines:
    """A `LineSource` over a list, in an order that mixes its pages and writers."""

    def __init__(self, lines: Iterable[Sample], problems: Sequence[Problem] = (), where: str = "") -> None:
        self.problems, self.where = problems, where
        self._lines = sorted(lines, key=lambda line: stable_hash(line.name))
        self.characters = "".join(sorted({character for line in self._lines for character in line.text}))
        self.fingerprint = stable_hash(repr([line.identity for line in self._lines]))
        self.group_count = -(-len(self._lines) // GROUP_LINES)

    def __len__(self) -> int:
        return len(self._lines)

    def read_group(self, index: int) -> Sequence[Sample]:
        return self._lines[index * GROUP_LINES : (index + 1) * GROUP_LINES]

    def texts(self) -> Iterable[str]:
        return (line.text for line in self._lines)

    def without(self, held_out: "ListedLines") -> "ListedLines":
        """Less the lines that another set holds out."""
        twins = {(line.text, line.aspect): line for line in held_out._lines}
        leaked = {
            line.name
            for line in self._lines
            if (twin := twins.get((line.text, line.aspect))) and np.array_equal(twin.grey(), line.grey())
        }
        if leaked:
            log.warning(
                f"Not training on {len(leaked):,} lines that {held_out.where} has too ({_list(sorted(leaked))})."
            )
        return ListedLines(
            (line for line in self._lines if line.name not in leaked), self.problems, self.where
        )

    def leaving_out(self, unwanted: Callable[[Sample], bool], fault: str) -> "ListedLines":
        left = {
            line.name: Problem(line.place or line.name, line.name, fault)
            for line in self._lines
            if unwanted(line)
        }
        rest = ListedLines(
            (line for line in self._lines if line.name not in left), list(left.values()), self.where
        )
        rest.announce()
        return rest

    def on_lined_paper(self) -> "ListedLines":
        lines = cast(list[Line], self._lines)
        return ListedLines((replace(line, lined=True) for line in lines), self.problems, self.where)

    def announce(self) -> None:
        """Count and name what was left out, and refuse a split with nothing left."""
        places = defaultdict(list)
        for problem in self.problems:
            places[problem.fault].append(problem.place)
        faults = [f"{len(names):,} with {fault} ({_list(names)})" for fault, names in places.items()]
        if not len(self):
            cause = "; ".join(faults[:5]) or "it is empty"
            raise UserError(f"No usable lines in {self.where}: {cause}. Add or repair them.")
        for fault in faults:
            log.warning(f"Lines left out of {self.where}: {fault}.")


def _list(names: Sequence[str]) -> str:
    if len(names) <= _NAMED_IN_A_NOTICE:
        return ", ".join(names)
    listing = "\n".join(names) + "\n"
    report = cache_folder("left-out") / f"{stable_hash(listing)[:12]}.txt"
    report.write_text(listing, encoding="utf-8", errors="replace")
    return f"{names[0]} and the others in {report}"


def each_line(source: LineSource) -> Iterator[Sample]:
    for index in range(source.group_count):
        yield from source.read_group(index)


def each_page(source: LineSource) -> Iterator[LabelledPage]:
    """For a source whose unit is pages."""
    return cast(Iterator[LabelledPage], each_line(source))


def stable_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def hold_out[Item](
    items: Sequence[Item], owner: Callable[[Item], str], salt: str = ""
) -> tuple[list[Item], list[Item]]:
    """Split off about a tenth, keeping each owner's items (a page's, a writer's) on one side.

    The end of its name alone decides an owner's side, so that adding pages or moving them to another folder
    never turns a training page into a validation page.
    """
    sizes = Counter(map(owner, items))
    chances = {
        name: int(stable_hash(salt + name.rstrip("/").rpartition("/")[2])[:8], 16) / 16**8 for name in sizes
    }
    held: set[str] = set()
    count = 0
    for name in sorted(sizes, key=chances.__getitem__):
        if (chances[name] < _HELD_OUT or not held) and count + sizes[name] <= len(items) / 2:
            held.add(name)
            count += sizes[name]
    return [item for item in items if owner(item) not in held], [
        item for item in items if owner(item) in held
    ]


class JoinedLines:
    """Several sources as one."""

    def __init__(self, sources: Sequence[LineSource]) -> None:
        self._sources = sources
        self._firsts = list(itertools.accumulate((source.group_count for source in sources), initial=0))
        self.characters = "".join(sorted(set().union(*(source.characters for source in sources))))
        self.fingerprint = " ".join(source.fingerprint for source in sources)
        self.group_count = self._firsts[-1]

    def __len__(self) -> int:
        return sum(map(len, self._sources))

    def read_group(self, index: int) -> Sequence[Sample]:
        member = bisect.bisect(self._firsts, index) - 1
        return self._sources[member].read_group(index - self._firsts[member])

    def texts(self) -> Iterable[str]:
        return (text for source in self._sources for text in source.texts())
