"""The record of which inputs have been read and written, from which an interrupted job continues."""

import itertools
import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NoReturn

from tqdm import tqdm

from synthgen import UserError
from synthgen.documents import Word
from trainer.core.notices import seconds_between_updates
from trainer.inference.folders import FolderWriter
from trainer.inference.predictions import Reading

UNFINISHED = "UNFINISHED"
"""The journal's name in a folder."""
_KEPT = "name", "text", "confidence", "words", "regions", "unreadable", "corrected"


def page_bar(total: int | None) -> "tqdm[NoReturn]":
    seconds = seconds_between_updates()
    shown = "{n:,} of {total:,} pages |{bar}| {elapsed}, {remaining} left"
    return tqdm(
        total=total,
        bar_format=shown,
        smoothing=0,
        mininterval=seconds,
        delay=max(seconds, 2),
        leave=False,
        disable=not total,
    )


class Journal:
    """A row of JSON for the command, and one for each input that has been read and written."""

    def __init__(self, path: Path, result: Path, command: dict[str, Any]) -> None:
        self.path, self._command = path, command
        self._offsets: dict[str, int] = {}
        self._passed: deque[str | None] = deque()
        self._length = 0
        self.resumes = path.is_file() and result.exists()
        if self.resumes:
            self._load(result)

    def _load(self, result: Path) -> None:
        with self.path.open("rb") as file:
            for row in (row for row in file if row.endswith(b"\n")):  # a kill can cut the last one short
                if self._length:
                    self._offsets[json.loads(row)["input"]] = self._length
                elif json.loads(row) != self._command:
                    raise UserError(
                        f"{result} is the unfinished result of another command. Remove it, or choose another --out."
                    )
                self._length += len(row)

    def has(self, key: str) -> bool:
        """Must be asked once about each input, in order."""
        self._passed.append(key if key in self._offsets else None)
        return key in self._offsets

    def continued(
        self, readings: Iterable[Reading], writer: FolderWriter | None, bar: "tqdm[NoReturn]"
    ) -> Generator[Reading, None, None]:
        """All readings in their order: those that the journal has, and the new ones, which it takes down."""
        with self.path.open("a+b") as file:
            file.truncate(self._length)
            bar.n = bar.initial = min(len(self._offsets), bar.total or 0)
            if not self._length:
                _append(file, self._command)
            for (_, key), group in itertools.groupby(readings, lambda reading: reading.input):
                yield from self._earlier(file, writer)
                own = list(group)
                files = writer.write(own) if writer else []
                if not any(each.error for each in own):  # what failed is tried again
                    rows = [{name: getattr(each, name) for name in _KEPT} for each in own]
                    _append(file, {"input": key, "readings": rows, "files": files})
                bar.update()
                yield from own
            yield from self._earlier(file, writer)

    def _earlier(self, file: IO[bytes], writer: FolderWriter | None) -> Iterator[Reading]:
        """Those of the inputs that were passed over, up to the next one that was read."""
        while self._passed and (key := self._passed.popleft()):
            file.seek(self._offsets[key])
            entry = json.loads(file.readline())
            if writer:
                writer.protect(entry["files"])
            for row in entry["readings"]:
                words = tuple(Word(word, own, tuple(box)) for word, own, box in row["words"])
                yield Reading(**row | {"words": words, "regions": list(map(tuple, row["regions"]))})


def _append(file: IO[bytes], value: object) -> None:
    file.write(json.dumps(value).encode() + b"\n")
    file.flush()
