"""Reading into a file or a folder, so that an interrupted run continues where it stopped."""

import hashlib
import itertools
import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any, NoReturn

from tqdm import tqdm

import synthgen
from synthgen import UserError
from synthgen.documents import Word, machine_note, note_beside
from trainer.core.notices import seconds_between_updates
from trainer.core.settings import ANY_LANGUAGE, BOOK_FORMATS, FORMATS, ROW_FORMATS
from trainer.inference.books import BookWriter
from trainer.inference.folders import FolderWriter, PreviewWriter, XmlWriter
from trainer.inference.inputs import Input, Paths, each_input, listed
from trainer.inference.loading import find_model, load
from trainer.inference.predict import Reader, model_name
from trainer.inference.predictions import Reading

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
    lang: str = ANY_LANGUAGE,
    rescore: str | Path | None = None,
    detector: str | Path | None = None,
    device: str = "auto",
    rank: int = 0,
    world_size: int = 1,
) -> Iterator[Reading]:
    """As `predict`, while writing "text" or "jsonl" to a new file, or any other of `FORMATS` to a new folder.

    Until all readings have been taken, the file is named OUT.partial, and the folder holds a file named
    UNFINISHED. The same call then continues, and gives the earlier readings again without their pictures.
    Several machines, each with its `rank`, can share one folder. Each of them writes a file of its own.
    """
    _check(format, limit, rank, world_size)
    out, inputs, recogniser = (
        Path(out),
        list(listed(paths)),
        load(model, device, lm, lang=lang, rescore=rescore, detector=detector),
    )
    decoder, rows, part = (
        recogniser.choose_decoder(decoder),
        format in ROW_FORMATS,
        f".{rank}-of-{world_size}" * (world_size > 1),
    )
    out = out.with_stem(out.stem + part) if rows else out
    partial = out.with_name(f"{out.name}.partial") if rows else out
    files = [find_model(model), lm, detector and find_model(detector)]
    command = {
        "models": [hashlib.sha256(Path(each).read_bytes()).hexdigest() for each in files if each],
        "paths": list(map(str, inputs)),
        "options": [format, replace_text, limit, decoder, lang, str(rescore)],
    }
    journal = _Journal(
        out.with_name(f".{out.name}.journal") if rows else out / (_UNFINISHED + part), partial, command
    )
    if rows:
        synthgen.refuse_existing(out)
    elif world_size > 1:
        _join_ranks(out, [command, world_size])
    if not journal.resumes and (rows or world_size == 1):
        (synthgen.refuse_existing if rows else synthgen.refuse_occupied)(partial)
    own = partial.resolve()

    def is_output(file: Path) -> bool:
        return file.resolve().is_relative_to(own)

    writer = None if rows else _writer(out, format, replace_text, each_input(inputs, is_output))
    reader = Reader(
        recogniser, decoder, format != "text", model_name(model), journal.has, is_output, rank, world_size
    )
    journal.path.parent.mkdir(parents=True, exist_ok=True)
    total = None if limit else len(range(rank, sum(1 for _ in each_input(inputs, is_output)), world_size))
    with (
        _progress_bar(total) as bar,
        closing(journal.continued(reader.read(inputs, limit), writer, bar)) as continued,
    ):
        readings = itertools.islice(continued, limit)
        yield from readings if writer else _write_rows(readings, format, partial, out, reader.model)
    yield from writer.finish() if writer else ()
    journal.path.unlink()
    if isinstance(writer, BookWriter) and not any(out.glob(f"{_UNFINISHED}*")):
        writer.clear_away()


def _check(format: str, limit: int | None, rank: int, world_size: int) -> None:
    if format not in FORMATS:
        raise UserError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if limit and format not in ROW_FORMATS:
        raise UserError(f"--format {format} writes whole files. Leave out --limit.")
    synthgen.check_rank(rank, world_size)


def _writer(out: Path, format: str, replace_text: bool, inputs: Iterable[Input]) -> FolderWriter:
    if format in BOOK_FORMATS:
        return BookWriter(out, replace_text, format, inputs)
    if format == "preview":
        return PreviewWriter(out, replace_text)
    return XmlWriter(out, replace_text, None if format == "xml" else format)


def _join_ranks(out: Path, command: object) -> None:
    """The first rank to come marks the folder with the command, so that the others know whose files it holds."""
    mark = out / f".ranks-{hashlib.sha256(json.dumps(command).encode()).hexdigest()[:16]}"
    try:
        synthgen.refuse_occupied(out)
    except UserError:
        if not mark.exists():
            raise
    out.mkdir(parents=True, exist_ok=True)
    mark.touch()


def _progress_bar(total: int | None) -> "tqdm[NoReturn]":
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
                    rows = [
                        [each.name, each.text, each.confidence, each.words, each.regions, each.unreadable]
                        for each in own
                    ]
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
            for name, text, confidence, words, regions, unreadable in entry["readings"]:
                words = tuple(Word(word, own, tuple(box)) for word, own, box in words)
                yield Reading(
                    name, text, confidence, words, regions=list(map(tuple, regions)), unreadable=unreadable
                )


def _append(file: IO[bytes], value: object) -> None:
    file.write(json.dumps(value).encode() + b"\n")
    file.flush()
