"""Reading into a file or a folder, so that an interrupted run continues where it stopped."""

import hashlib
import itertools
import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import synthgen
from synthgen import UserError
from synthgen.documents import Word, machine_note, note_beside
from trainer.inference.loading import find_model, load
from trainer.inference.predict import Paths, Reader, listed, model_name
from trainer.inference.predictions import ROW_FORMATS, Reading, XmlWriter

_UNFINISHED = "UNFINISHED"


def predict_into(
    model: str | Path,
    paths: Paths,
    out: str | Path,
    *,
    format: str = "text",
    replace_text: bool = False,
    limit: int | None = None,
    decoder: str | None = None,
    lm: str | Path | None = None,
    device: str = "auto",
) -> Iterator[Reading]:
    """As `predict`, while writing "text" or "jsonl" to a new file, or "xml", "page" or "alto" to a new folder.

    Until all readings have been taken, the file is named OUT.partial, and the folder holds a file named
    UNFINISHED. The same call then continues, and gives the earlier readings again without their pictures.
    """
    out, inputs, recogniser = Path(out), list(listed(paths)), load(model, device, lm)
    decoder = recogniser.choose_decoder(decoder)
    if limit and format not in ROW_FORMATS:
        raise UserError(f"--format {format} writes whole files. Leave out --limit.")
    writer = (
        None if format in ROW_FORMATS else XmlWriter(out, None if format == "xml" else format, replace_text)
    )
    partial = out if writer else out.with_name(f"{out.name}.partial")
    command = {
        "models": [
            hashlib.sha256(Path(each).read_bytes()).hexdigest() for each in (find_model(model), lm) if each
        ],
        "paths": list(map(str, inputs)),
        "options": [format, replace_text, limit, decoder],
    }
    journal = _Journal(
        out / _UNFINISHED if writer else out.with_name(f".{out.name}.journal"), partial, command
    )
    if not writer:
        synthgen.refuse_existing(out)
    if not journal.resumes:
        (synthgen.refuse_occupied if writer else synthgen.refuse_existing)(partial)
    own = partial.resolve()
    reader = Reader(
        recogniser,
        decoder,
        format != "text",
        model_name(model),
        journal.has,
        lambda file: file.resolve().is_relative_to(own),
    )
    journal.path.parent.mkdir(parents=True, exist_ok=True)
    with closing(journal.continued(reader.read(inputs, limit), writer)) as continued:
        readings = itertools.islice(continued, limit)
        yield from readings if writer else _write_rows(readings, format, partial, out, reader.model)
    journal.path.unlink()
    if writer:
        writer.announce()


def _write_rows(
    readings: Iterable[Reading], format: str, partial: Path, out: Path, model: str
) -> Iterator[Reading]:
    lines = []
    with partial.open("w", buffering=1, encoding="utf-8", errors="replace") as file:
        for reading in readings:
            if (row := reading.as_row(format)) is not None:
                print(row, file=file)
                lines += [(reading.name, reading.text)] * (format == "text")
            yield reading
    if lines:  # such rows are also a table of labels
        note_beside(out).write_text(machine_note(model, lines), encoding="utf-8", errors="replace")
    partial.replace(out)


class _Journal:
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
        self, readings: Iterable[Reading], writer: XmlWriter | None
    ) -> Generator[Reading, None, None]:
        """All readings in their order: those that the journal has, and the new ones, which it takes down."""
        with self.path.open("a+b") as file:
            file.truncate(self._length)
            if not self._length:
                _append(file, self._command)
            for (_, key), group in itertools.groupby(readings, lambda reading: reading.input):
                yield from self._earlier(file, writer)
                own = list(group)
                files = writer.write(own) if writer else []
                if not any(each.error for each in own):  # what failed is tried again
                    rows = [
                        [each.name, each.text, each.confidence, each.words, each.regions, each.unreadable]
                        for each in own
                    ]
                    _append(file, {"input": key, "readings": rows, "files": files})
                yield from own
            yield from self._earlier(file, writer)

    def _earlier(self, file: IO[bytes], writer: XmlWriter | None) -> Iterator[Reading]:
        """Those of the inputs that were passed over, up to the next one that was read."""
        while self._passed and (key := self._passed.popleft()):
            file.seek(self._offsets[key])
            entry = json.loads(file.readline())
            if writer:
                writer.protect(entry["files"])
            for name, text, confidence, words, regions, unreadable in entry["readings"]:
                words = tuple(Word(word, own, tuple(box)) for word, own, box in words)
                yield Reading(
                    name, text, confidence, words, regions=list(map(tuple, regions)), unreadable=unreadable
                )


def _append(file: IO[bytes], value: object) -> None:
    file.write(json.dumps(value).encode() + b"\n")
    file.flush()
