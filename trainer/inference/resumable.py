"""Reading into a file or a folder, so that an interrupted run continues where it stopped."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import synthgen
from synthgen import UserError
from synthgen.documents import machine_note, note_beside
from trainer.core.settings import ANY_LANGUAGE, BOOK_FORMATS, FORMATS, ROW_FORMATS
from trainer.inference.books import BookWriter
from trainer.inference.corrections import Corrections
from trainer.inference.folders import FolderWriter, PreviewWriter, XmlWriter
from trainer.inference.inputs import Input, Paths, each_input, inside, listed
from trainer.inference.journal import UNFINISHED, Journal, page_bar
from trainer.inference.loading import load, model_hash
from trainer.inference.predict import Reader, model_name
from trainer.inference.predictions import Reading


def predict_into(
    model: str | Path,
    paths: Paths,
    out: str | Path,
    *,
    format: str = "text",
    replace_text: bool = False,
    corrections: Paths = (),
    limit: int | None = None,
    decoder: str | None = None,
    lm: str | Path | None = None,
    lang: str = ANY_LANGUAGE,
    rescore: str | Path | None = None,
    detector: str | Path | None = None,
    device: str = "auto",
    offline: bool = False,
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
        load(model, device, lm, lang=lang, rescore=rescore, detector=detector, offline=offline),
    )
    decoder, rows, part = (
        recogniser.choose_decoder(decoder),
        format in ROW_FORMATS,
        f".{rank}-of-{world_size}" * (world_size > 1),
    )
    out = out.with_stem(out.stem + part) if rows else out
    partial = out.with_name(f"{out.name}.partial") if rows else out
    corrected = Corrections(corrections)
    command = {
        "models": [model_hash(each) for each in (model, lm, detector) if each],
        "paths": list(map(str, inputs)),
        "options": [format, replace_text, limit, decoder, lang, str(rescore), corrected.fingerprint],
    }
    journal = Journal(
        out.with_name(f".{out.name}.journal") if rows else out / (UNFINISHED + part), partial, command
    )
    if rows:
        synthgen.refuse_existing(out)
    elif world_size > 1:
        _join_ranks(out, [command, world_size])
    if not journal.resumes and (rows or world_size == 1):
        (synthgen.refuse_existing if rows else synthgen.refuse_occupied)(partial)
    is_output = inside(partial)
    writer = None if rows else _writer(out, format, replace_text, each_input(inputs, is_output))
    details = format != "text" or bool(corrected)
    reader = Reader(recogniser, decoder, details, model_name(model), journal.has, is_output, rank, world_size)
    journal.path.parent.mkdir(parents=True, exist_ok=True)
    total = None if limit else len(range(rank, sum(1 for _ in each_input(inputs, is_output)), world_size))
    with (
        page_bar(total) as bar,
        closing(journal.continued(corrected.applied(reader.read(inputs, limit)), writer, bar)) as continued,
    ):
        readings = itertools.islice(continued, limit)
        yield from readings if writer else _write_rows(readings, format, partial, out, reader.model)
    yield from writer.finish() if writer else ()
    journal.path.unlink()
    if not (journal.resumes or limit or world_size > 1):
        corrected.report()
    if isinstance(writer, BookWriter) and not any(out.glob(f"{UNFINISHED}*")):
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


def _write_rows(
    readings: Iterable[Reading], format: str, partial: Path, out: Path, model: str
) -> Iterator[Reading]:
    lines = []
    with partial.open("w", buffering=1, encoding="utf-8", errors="replace") as file:
        for reading in readings:
            if (row := reading.as_row(format)) is not None:
                print(row, file=file)
                lines += [(reading.name, reading.text)] * (format == "text" and not reading.corrected)
            yield reading
    if lines:  # such rows are also a table of labels
        note_beside(out).write_text(machine_note(model, lines), encoding="utf-8", errors="replace")
    partial.replace(out)
