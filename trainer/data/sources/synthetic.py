"""synthgen's lines or pages as a source: shards, streamed a row group at a time, or rendered from a recipe."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import synthgen
from synthgen import UserError
from trainer.core.alphabet import clean_text
from trainer.data.lines import (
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

Synthetic: TypeAlias = "str | Path | synthgen.SyntheticLines | synthgen.SyntheticPages"
"""A folder or URL of shards, or lines or pages to render."""


def holds_shards(folder: Path) -> bool:
    return (folder / "manifest.json").is_file() and (
        (folder / "recipe.toml").exists() or (folder / "_records").exists()
    )


def holds_pages(data: Synthetic) -> bool:
    if isinstance(data, str | Path):
        return synthgen.Shards(data).manifest.holds_pages
    return isinstance(data, synthgen.SyntheticPages)


def _labelled(name: str, row: "synthgen.Row | synthgen.PageRow", height: int) -> Sample:
    if isinstance(row, synthgen.PageRow):
        return LabelledPage.of(name, row.image, row.regions, (row.width, row.height))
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
        return [_labelled(f"{self._name}:{index}:{n}", rows[n], shards.height) for n in range(len(rows))]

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
        numbers = range(self._length)[index * self._group : (index + 1) * self._group]
        return [_labelled(f"rendered:{n}", self._lines.row(n), self._lines.recipe.height) for n in numbers]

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


def split_off_validation(source: LineSource) -> tuple[LineSource, LineSource]:
    """Training and validation lines from a source whose rows are in random order."""
    if len(source) < 2:
        raise UserError("One line or page is too few to train and validate on. Render more.")
    if source.group_count <= 2:
        train, val = hold_out(list(each_line(source)), owner=lambda line: line.name)
        return ListedLines(train), ListedLines(val)
    held = min(_MOST_HELD_OUT_GROUPS, max(1, source.group_count // _GROUPS_PER_HELD_OUT))
    length = sum(len(source.read_group(index)) for index in range(held))
    return _Groups(source, range(held, source.group_count), len(source) - length), _Groups(
        source, range(held), length
    )


def open_synthetic(data: Synthetic) -> tuple[LineSource, LineSource]:
    """Training and validation lines."""
    if isinstance(data, str | Path):
        shards = open_shards(data)
        return shards.split("train"), shards.split("val")
    return split_off_validation(RenderedLines(data))


def open_shards(folder: str | Path) -> LineSet:
    manifest = synthgen.Shards(folder).manifest
    present, types = manifest.lines, synthgen.REGION_TYPES if manifest.holds_pages else {}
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
