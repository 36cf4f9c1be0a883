"""Putting a trained model to work: scoring it on labelled lines, and reading image files."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

import synthgen
from synthgen import UserError, atomic_path
from trainer.data.files import files_below
from trainer.data.images import IMAGE_SUFFIXES, Pixels, read_grey
from trainer.data.lines import each_line
from trainer.data.real import open_real
from trainer.data.synthetic import ShardLines, holds_shards
from trainer.metrics import Score
from trainer.recogniser import chunks
from trainer.run_folder import load
from trainer.settings import RealData


@dataclass(frozen=True)
class Evaluation:
    score: Score
    data: str
    """The set, how it was split, and its label convention."""
    split: str
    decoder: str

    def as_dict(self) -> dict[str, object]:
        figures = {"cer": self.score.cer, "wer": self.score.wer, "lines": self.score.lines}
        return {**figures, "data": self.data, "split": self.split, "decoder": self.decoder}


def evaluate(
    model: str | Path,
    real: str | Path | RealData,
    *,
    split: str | None = None,
    decoder: str | None = None,
    device: str = "auto",
) -> Evaluation:
    """Score a model on a split: by default the validation lines, or all of a set that has no splits."""
    recogniser = load(model, device)
    decoder = recogniser.choose_decoder(decoder)
    data = open_real(real)
    split = split or data.default_split
    source = data.split(split)
    lines = tqdm(each_line(source), total=len(source), unit=" lines", leave=False, disable=None)
    return Evaluation(recogniser.score(lines, decoder), data.description, split, decoder)


@dataclass
class Reading:
    """What a model reads in one picture, or why it could not."""

    name: str
    image: Path | bytes
    text: str = ""
    error: str | None = None


def predict(
    model: str | Path,
    paths: Iterable[str | Path],
    *,
    limit: int | None = None,
    decoder: str | None = None,
    device: str = "auto",
) -> Iterator[Reading]:
    """Read pictures of single lines: files, and all that is below folders or in shards, in order."""
    recogniser = load(model, device)
    decoder = recogniser.choose_decoder(decoder)
    unread = (reading for path in paths for reading in _unread(Path(path)))
    for chunk in chunks(itertools.islice(unread, limit)):
        texts = iter(recogniser.read(_decode(chunk), decoder))
        for reading in chunk:
            if not reading.error:
                reading.text = next(texts)
            yield reading


def _unread(path: Path) -> Iterator[Reading]:
    if holds_shards(path):
        yield from (Reading(line.name, line.image) for line in each_line(ShardLines(path)))
    elif not path.is_dir():
        yield Reading(str(path), path)
    elif images := [file for file in files_below(path) if file.suffix.lower() in IMAGE_SUFFIXES]:
        yield from (Reading(str(image), image) for image in images)
    else:
        yield Reading(str(path), path, error=f"{path} holds no images. Name a folder of line pictures.")


def _decode(readings: Iterable[Reading]) -> Iterator[Pixels]:
    """Yield the pictures that can be decoded, and mark the readings of the others."""
    for reading in readings:
        if not reading.error:
            try:
                yield read_grey(reading.image, reading.name)
            except UserError as error:
                reading.error = str(error)


def draw_readings(readings: Iterable[Reading], out: str | Path) -> None:
    """Write a PNG of the lines, each above what was read in it."""
    entries = [(read_grey(each.image, each.name), [each.text]) for each in readings if not each.error]
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(Path(out)) as temporary:
        synthgen.contact_sheet(entries).save(temporary, "PNG")
