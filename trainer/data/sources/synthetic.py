"""synthgen's lines or pages as a source: shards, streamed a row group at a time, or rendered from a recipe."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import synthgen
from synthgen import UserError
from synthgen.documents import without_empty
from trainer.core.alphabet import clean_text
from trainer.core.notices import log
from trainer.data.lines import (
    JoinedLines,
    LabelledPage,
    Line,
    LineSet,
    LineSource,
    ListedLines,
    Sample,
    each_line,
    hold_out,
)

_SPLIT_NAMES = {"train": "train", "validation": "val", "test": "test"}
_MOST_HELD_OUT_GROUPS = 5
_GROUPS_PER_HELD_OUT = 20
_RENDERED_LINES, _RENDERED_PAGES, _MOST_RENDERED = 100, 10, 100_000_000
_GROUPS_COUNTED = 100

type SyntheticSet = str | Path | synthgen.SyntheticLines | synthgen.SyntheticPages
"""A folder or URL of shards, or lines or pages to render."""
type Synthetic = SyntheticSet | Sequence[SyntheticSet]


def holds_shards(folder: Path) -> bool:
    return (folder / "manifest.json").is_file() and (
        (folder / "recipe.toml").exists() or (folder / "_records").exists()
    )


def sets_of(data: Synthetic) -> list[SyntheticSet]:
    """Each once, however its folder is spelled."""
    sets = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    if not sets:
        raise UserError("No synthetic set is named. Give at least one.")
    return list(
        {Path(each).resolve() if isinstance(each, str | Path) else each: each for each in sets}.values()
    )


def is_rendered(data: Synthetic) -> bool:
    """Whether any of it is rendered during the run, and so may be endless."""
    return not all(isinstance(each, str | Path) for each in sets_of(data))


def holds_pages(data: Synthetic) -> bool:
    kinds = {
        synthgen.Shards(each).manifest.holds_pages
        if isinstance(each, str | Path)
        else isinstance(each, synthgen.SyntheticPages)
        for each in sets_of(data)
    }
    if len(kinds) > 1:
        raise UserError("Some of the synthetic sets hold lines, and some hold pages. Give sets of one kind.")
    return kinds.pop()


def region_types_of(data: Synthetic) -> dict[str, str]:
    opened = (synthgen.Shards(each) if isinstance(each, str | Path) else each for each in sets_of(data))
    types = dict(synthgen.REGION_TYPES)
    for each in opened:
        types |= {} if isinstance(each, synthgen.SyntheticLines) else each.region_types
    return types


def _with_text(samples: Iterable[Sample]) -> list[Sample]:
    """A blank page has nothing for a recogniser to learn."""
    return [sample for sample in samples if sample.text]


def _labelled(name: str, row: "synthgen.Row | synthgen.PageRow", height: int) -> Sample:
    if isinstance(row, synthgen.PageRow):
        return LabelledPage.of(name, row.image, without_empty(row.regions), (row.width, row.height))
    return Line(name, row.image, clean_text(row.text), row.width / height)


class ShardLines:
    """A `LineSource` over one split of a shard folder."""

    def __init__(self, folder: str | Path, split: str = "train") -> None:
        self._shards, self._name = synthgen.Shards(folder, split), f"{folder}:{split}"
        self.characters = self._shards.alphabet
        self.fingerprint = self._shards.fingerprint
        self.group_count = self._shards.group_count

    def __len__(self) -> int:
        return len(self._shards)

    def read_group(self, index: int) -> Sequence[Sample]:
        shards = self._shards
        rows = shards.read_pages(index) if shards.manifest.holds_pages else shards.read_group(index)
        return _with_text(
            _labelled(f"{self._name}:{index}:{n}", rows[n], shards.height) for n in range(len(rows))
        )

    def origins(self, index: int) -> Sequence["synthgen.Origin"]:
        return [origin for origin in self._shards.origins(index) if origin.text]

    def texts(self) -> Iterable[str]:
        words = sum(corpus["words"] for corpus in self._shards.manifest.inputs["corpora"])
        return _one_pass((self._shards.plain([text])[0] for text in self._shards.texts()), words)


class RenderedLines:
    """A `LineSource` that renders each group when it is asked for."""

    def __init__(self, lines: "synthgen.SyntheticLines | synthgen.SyntheticPages") -> None:
        self._lines, self._length = lines, min(len(lines), _MOST_RENDERED)
        self.characters, self.fingerprint = lines.alphabet, f"{lines.fingerprint} {self._length}"
        self._group = _RENDERED_PAGES if holds_pages(lines) else _RENDERED_LINES
        self.group_count = -(-self._length // self._group)

    def __len__(self) -> int:
        return self._length

    def read_group(self, index: int) -> Sequence[Sample]:
        height = self._lines.recipe.height
        return _with_text(
            _labelled(f"rendered:{n}", self._lines.row(n), height) for n in self._numbers(index)
        )

    def origins(self, index: int) -> Sequence["synthgen.Origin"]:
        return [origin for origin in map(self._lines.origin, self._numbers(index)) if origin.text]

    def _numbers(self, index: int) -> range:
        return range(self._length)[index * self._group : (index + 1) * self._group]

    def texts(self) -> Iterable[str]:
        return _one_pass(map(self._lines.text, range(self._length)), self._lines.words)


def _one_pass(texts: Iterable[str], words: int) -> Iterator[str]:
    """A small corpus is gone through many times, which would make a language model far too sure of it."""
    for text in texts:
        yield text
        if (words := words - max(text.count(" ") + 1, len(text) // 8)) < 0:
            return


class _Groups:
    """The first or the last of another source's groups."""

    def __init__(self, source: LineSource, groups: range, length: int) -> None:
        self._source, self._groups, self._length = source, groups, length
        self.characters = source.characters
        self.fingerprint = f"{source.fingerprint} {groups}"
        self.group_count = len(groups)

    def __len__(self) -> int:
        return self._length

    def read_group(self, index: int) -> Sequence[Sample]:
        return self._source.read_group(self._groups[index])

    def texts(self) -> Iterable[str]:
        first = len(self._source) - self._length if self._groups.start else 0
        return itertools.islice(self._source.texts(), first, first + self._length)


class _Without:
    """A source less the rows that `unwanted` picks. Beyond `_GROUPS_COUNTED` groups, its length is an estimate."""

    def __init__(
        self, source: ShardLines | RenderedLines, unwanted: Callable[["synthgen.Origin"], bool]
    ) -> None:
        self._source, self._unwanted = source, unwanted
        self.characters, self.fingerprint = source.characters, source.fingerprint
        step = -(-source.group_count // _GROUPS_COUNTED)
        counted = {index: self._kept(index) for index in range(0, source.group_count, step)}
        self._groups = [index for index in range(source.group_count) if any(counted.get(index, [True]))]
        self.group_count = len(self._groups)
        self._length = round(len(source) * sum(map(sum, counted.values())) / sum(map(len, counted.values())))

    def __len__(self) -> int:
        return self._length

    def _kept(self, index: int) -> list[bool]:
        return [not self._unwanted(origin) for origin in self._source.origins(index)]

    def read_group(self, index: int) -> Sequence[Sample]:
        group = self._groups[index]
        while not any(kept := self._kept(group)):  # batches cannot be made from an empty group
            group = (group + 1) % self._source.group_count
        return list(itertools.compress(self._source.read_group(group), kept))

    def texts(self) -> Iterable[str]:
        kept = (each for index in range(self._source.group_count) for each in self._kept(index))
        return itertools.compress(filter(None, self._source.texts()), kept)


def split_off_validation(source: LineSource) -> tuple[LineSource, LineSource]:
    """Training and validation lines from a source whose rows are in random order."""
    if len(source) < 2:
        raise UserError("One line or page is too few to train and validate on. Render more.")
    if source.group_count <= 2:
        train, val = hold_out(list(each_line(source)), owner=lambda line: line.name)
        return ListedLines(train), ListedLines(val)
    held = min(_MOST_HELD_OUT_GROUPS, max(1, source.group_count // _GROUPS_PER_HELD_OUT))
    length = sum(len(source.read_group(index)) for index in range(held))
    while not length:  # blank pages
        if held + 1 == source.group_count:
            raise UserError("Too few of the pages have any text to train and validate on. Render more.")
        held, length = held + 1, len(source.read_group(held))
    return _Groups(source, range(held, source.group_count), len(source) - length), _Groups(
        source, range(held), length
    )


def open_synthetic(data: Synthetic) -> tuple[LineSource, LineSource]:
    """Training and validation lines. No set is trained on for what any of them holds out."""
    sets = sets_of(data)
    if len(sets) > 1:
        return _open_several(sets)
    if isinstance(only := sets[0], str | Path):
        shards = open_shards(only)
        return shards.split("train"), shards.split("val")
    return split_off_validation(RenderedLines(only))


def _open_several(sets: Sequence[SyntheticSet]) -> tuple[LineSource, LineSource]:
    holds_pages(sets)
    folders = [each for each in sets if isinstance(each, str | Path)]
    whole = [ShardLines(each) if isinstance(each, str | Path) else RenderedLines(each) for each in sets]
    validation: list[LineSource] = [
        ShardLines(each, "validation")
        for each in folders
        if "validation" in synthgen.Shards(each).manifest.lines
    ]
    writers: set[int] = set()
    if not validation:  # each set gives its first rows, which another set with the same seed has too
        validation = [split_off_validation(source)[1] for source in whole]
        names = {line.name for part in validation for line in each_line(part)}
        for source, part in zip(whole, validation, strict=True):
            for index in range(max(part.group_count, min(source.group_count, 2))):
                rows = zip(source.read_group(index), source.origins(index), strict=True)
                writers.update(origin.writer for line, origin in rows if line.name in names)
    unwanted = partial(_is_held_out, synthgen.HeldOut(folders), writers)
    training = [_Without(source, unwanted) for source in whole]
    for each, source, kept in zip(sets, whole, training, strict=True):
        name = each if isinstance(each, str | Path) else "what is rendered"
        if not len(kept):
            raise UserError(f"Another set holds out the fonts or the text of all of {name}. Leave one out.")
        if share := 1 - len(kept) / len(source):
            log.info(f"Not training on {share:.1%} of {name}, which is held out for validation or testing.")
    return JoinedLines(training), JoinedLines(validation)


def _is_held_out(held_out: "synthgen.HeldOut", writers: set[int], origin: "synthgen.Origin") -> bool:
    return origin.writer in writers or held_out.covers(origin)


def open_shards(folder: str | Path) -> LineSet:
    shards = synthgen.Shards(folder)
    present, types = shards.manifest.lines, shards.region_types
    splits: dict[str, Callable[[], LineSource]] = {
        ours: partial(ShardLines, folder, theirs)
        for theirs, ours in _SPLIT_NAMES.items()
        if present.get(theirs)
    }
    if "val" in splits:
        return LineSet(f"{folder} (shards, with their own splits)", splits, region_types=types)
    whole = splits["train"]()
    splits |= {
        "train": lambda: split_off_validation(whole)[0],
        "val": lambda: split_off_validation(whole)[1],
        "all": lambda: whole,
    }
    return LineSet(f"{folder} (shards, validated on their first rows)", splits, "all", region_types=types)
