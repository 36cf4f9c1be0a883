"""Choosing lines to score that a model has not been trained on."""

import hashlib
import json
from pathlib import Path

from synthgen import atomic_path
from trainer.core.notices import log
from trainer.data.lines import LineSet, LineSource, ListedLines, Sample, each_line
from trainer.inference.loading import LAST, find_model, is_included
from trainer.inference.model_file import read_run

_RECORD = ".trained-on.json"


def remember_training(model: Path, start: str | Path, training: LineSource) -> None:
    """Leave a record beside a trained model. It has hashes of real pictures alone, so it gives no text away."""
    known = set() if start == "scratch" else _trained_on(start)
    if known is None:
        return
    for line in each_line(training):
        if isinstance(line.image, bytes):  # shards can hold millions
            return
        known |= marks_of(line)
    with atomic_path(model.with_name(_RECORD)) as temporary:
        temporary.write_text(json.dumps({_hash(model): sorted(known)}))


def unseen_split(model: str | Path, data: LineSet) -> tuple[str, LineSource]:
    """The set's own validation or test split. If it has none: all of it, unless the model may have learned from it."""
    split, known = data.default_split, _trained_on(model)
    source = data.split(split)
    if known and isinstance(source, ListedLines):
        doubted = any(known.intersection(marks_of(line)) for line in each_line(source))
    else:
        doubted = known is None or (not isinstance(source, ListedLines) and not is_included(model))
    if doubted and split == "all" and not data.held_out:
        log.info(
            f"Scoring only the {data.unit} that training holds out, as the model {'has' if known else 'may have'} "
            "learned from this set. Give --split all to score all of them."
        )
        split, source = "val", data.split("val")
    if known and doubted and isinstance(source, ListedLines):
        source = source.leaving_out(
            lambda line: _hash(line.image) in known, "a picture that the model was trained on"
        )
    return split, source


def _trained_on(model: str | Path) -> set[str] | None:
    """The marks of the real lines that a model has learned from. None if that is not known."""
    file = find_model(model)
    if is_included(model):
        return set(scans.read_text().split()) if (scans := file.with_suffix(".pages")).exists() else set()
    if (record := file.with_name(_RECORD)).is_file():
        marks = json.loads(record.read_bytes()).get(_hash(file))
        return None if marks is None else set(marks)
    # Runs of version 0.2.0 left no record.
    run = read_run(file.with_name(LAST))[0] if Path(model, LAST).is_file() else {}
    return set() if run.get("identity", {}).get("stage") == "pretrain" else None


def marks_of(line: Sample) -> set[str]:
    """A line that was cut from a scan has the scan's hash as its `page`."""
    return {_hash(line.image), *[line.page] * (len(line.page) == 2 * hashlib.sha1().digest_size)}


def _hash(content: bytes | Path) -> str:
    return hashlib.sha1(content if isinstance(content, bytes) else content.read_bytes()).hexdigest()
