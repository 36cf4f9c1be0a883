"""Reading every line below some paths once, for a job that then works on the lines and not on the files."""

import base64
import itertools
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2

import synthgen
from synthgen import UserError
from trainer.core.notices import log
from trainer.core.preprocessing import shrunk
from trainer.data.lines import Line, stable_hash
from trainer.inference.corrections import Place
from trainer.inference.inputs import Paths, each_input, listed
from trainer.inference.journal import page_bar
from trainer.inference.loading import load, model_hash
from trainer.inference.predict import Reader, model_name
from trainer.inference.predictions import Reading
from trainer.inference.recogniser import LineRecogniser

_ROWS, _QUALITY = 96, 88


class FoundLine(NamedTuple):
    name: str
    jpeg: bytes
    aspect: float
    place: Place
    scan: tuple[str, int | None] | None
    """The picture and the number of its page, unless it is a picture by itself."""
    text: str
    word_confidences: list[float]
    in_file: str
    """What its XML file has for it, if that is a model's text or a suggestion."""
    is_transcribed: bool

    def labelled(self, text: str) -> Line:
        return Line(self.name, self.jpeg, text, self.aspect, self.place.scan)


class Finding(NamedTuple):
    """How lines are found and read."""

    model: str | Path
    lang: str
    detector: str | Path | None
    device: str

    def load(self) -> LineRecogniser:
        recogniser = load(self.model, self.device, lang=self.lang, detector=self.detector)
        if not isinstance(recogniser, LineRecogniser) or "greedy" not in recogniser.decoders:
            raise UserError(f"{self.model} is no line model with a CTC head. Name one, such as general.")
        return recogniser

    @property
    def identity(self) -> list[str]:
        return [self.lang, *(model_hash(each) for each in (self.model, self.detector) if each)]


class FoundLines:
    """They wait in the cache, a file for each input, so memory does not grow and an interruption loses nothing."""

    def __init__(self, finding: Finding, paths: Paths, folder: Path) -> None:
        self._files: list[Path] = []
        self._folder, inputs, recogniser = folder, list(listed(paths)), finding.load()
        reader = Reader(recogniser, recogniser.decoders[0], True, model_name(finding.model), self._has)
        self.failures: list[str] = []
        with page_bar(sum(1 for _ in each_input(inputs))) as bar:
            for (number, key), group in itertools.groupby(reader.read(inputs, None), lambda each: each.input):
                readings = list(group)
                self.failures += (each.error for each in readings if each.error)
                rows = [_stored(each) for each in readings if each.picture is not None]
                if rows or not any(each.error for each in readings):
                    synthgen.write_atomically(self._file(key), json.dumps(rows).encode())
                bar.update(number + 1 - bar.n)
        if not next(iter(self), None):
            named = ", ".join(map(str, inputs))
            raise UserError(next(iter(self.failures), f"No writing was found in {named}. Name other scans."))
        for failure in self.failures:
            log.warning(failure)

    def _file(self, key: str) -> Path:
        return self._folder / f"{stable_hash(key)[:32]}.json"

    def _has(self, key: str) -> bool:
        self._files.append(self._file(key))
        return self._files[-1].exists()

    def __iter__(self) -> Iterator[FoundLine]:
        for file in filter(Path.exists, dict.fromkeys(self._files)):
            for name, jpeg, aspect, (scan, box), page, *rest in json.loads(file.read_bytes()):
                place = Place(scan, tuple(box))
                yield FoundLine(name, base64.b64decode(jpeg), aspect, place, page and tuple(page), *rest)


@contextmanager
def found_lines(finding: Finding, paths: Paths, out: Path) -> Iterator[FoundLines]:
    """The lines are kept until the job that writes `out` has succeeded."""
    job = stable_hash(repr([finding.identity, out.resolve(), Path.cwd()]))[:24]
    (folder := synthgen.cache_folder("unfinished") / job).mkdir(exist_ok=True)
    yield FoundLines(finding, paths, folder)
    shutil.rmtree(folder, ignore_errors=True)


def _stored(reading: Reading) -> list[Any]:
    assert reading.picture is not None
    picture, source = shrunk(reading.picture, _ROWS), reading.source
    jpeg = base64.b64encode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]).decode()
    place = Place.of_reading(reading) or Place(stable_hash(jpeg))
    page = source.page if source and not source.page.is_line and place.box != Place("").box else None
    record = source.record if source and source.document.original else None
    return [
        reading.name,
        jpeg,
        picture.shape[1] / len(picture),
        place,
        page and (str(page.picture), page.number),
        reading.text,
        [word.confidence for word in reading.words],
        record.text if record and record.author == "model" else "",
        bool(record and record.is_transcribed),
    ]
