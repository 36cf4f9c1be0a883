"""From scans and their typed transcripts to PAGE files with labelled lines."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import synthgen
from synthgen import UserError
from trainer.core.notices import log, some_of
from trainer.core.settings import ANY_LANGUAGE
from trainer.inference.folders import XmlWriter
from trainer.inference.found_lines import Finding
from trainer.inference.inputs import Paths, each_input, listed
from trainer.inference.journal import UNFINISHED, Journal, page_bar
from trainer.inference.predict import Reader, model_name
from trainer.inference.predictions import Reading
from trainer.inference.recogniser import LineRecogniser
from trainer.labelling.placing import Placed, Placer
from trainer.labelling.transcripts import read_transcript, transcript_beside


@dataclass
class Aligned:
    out: Path
    lines: int = 0
    placed: int = 0
    """So many of the lines have a person's text."""
    suggested: int = 0
    """So many of the others have a passage that may be theirs."""
    failures: list[str] = field(default_factory=list)


def align(
    model: str | Path,
    paths: Paths,
    out: str | Path,
    *,
    accept_machine_text: bool = False,
    detector: str | Path | None = None,
    device: str = "auto",
) -> Aligned:
    """Give each line of some scans its part of the .txt file beside them, and write PAGE files into a new folder.

    Where the ink leaves a doubt, the passage is marked as machine text, which training leaves out and `review` shows.
    The same call continues an interrupted one.
    """
    finding, out, inputs = Finding(model, ANY_LANGUAGE, detector, device), Path(out), list(listed(paths))
    recogniser, own = finding.load(), out.resolve()

    def is_output(file: Path) -> bool:
        return file.resolve().is_relative_to(own)

    count, transcripts = _survey(inputs, is_output)
    stamps = [[str(file), file.stat().st_size, file.stat().st_mtime_ns] for file in transcripts]
    command = {"align": [finding.identity, list(map(str, inputs)), stamps, accept_machine_text]}
    journal = Journal(out / UNFINISHED, out, command)
    if not journal.resumes:
        synthgen.refuse_occupied(out)
    for file in transcripts:  # a fault in the last one should not come after hours
        synthgen.read_text(file)
    out.mkdir(parents=True, exist_ok=True)
    reader = Reader(recogniser, "greedy", True, model_name(model), journal.has, is_output)
    readings = _Aligner(recogniser, accept_machine_text).labelled(reader.read(inputs, None))
    writer, result = XmlWriter(out, False, "page"), Aligned(out)
    with page_bar(count) as bar, closing(journal.continued(readings, writer, bar)) as written:
        for reading in written:
            result.failures += [reading.error] if reading.error else []
            result.lines += bool(reading.confidence or reading.text)
            result.placed += reading.corrected
            result.suggested += bool(reading.text and not reading.corrected)
    journal.path.unlink()
    return result


def _survey(inputs: list[Path], is_output: Callable[[Path], bool]) -> tuple[int, list[Path]]:
    """How many inputs there are, and their transcripts."""
    count, found, without, faults = 0, dict[Path, None](), dict[str, None](), []
    for count, each in enumerate(each_input(inputs, is_output), 1):  # noqa: B007
        faults += [each.document.fault] if each.document and each.document.fault else []
        for page in each.document.pages if each.document else ():
            if page.picture and (file := transcript_beside(page.picture, page.number)):
                found[file] = None
            else:
                without[each.name] = None
    if not found:
        raise UserError(
            faults[0]
            if faults and len(faults) == count
            else f"No scan in {some_of(list(map(str, inputs)), 3)} has a transcript. "
            "Put a .txt file of the same name beside each scan, PDF or folder."
        )
    if without:
        log.warning(
            f"These have no .txt file of the same name, so they get no labels: {some_of(without, 5)}."
        )
    return count, list(found)


class _Aligner:
    def __init__(self, recogniser: LineRecogniser, accept_machine_text: bool) -> None:
        self._recogniser, self._placer = recogniser, Placer(recogniser.alphabet)
        read = functools.partial(read_transcript, accept_machine_text=accept_machine_text)
        self._transcript = functools.lru_cache(2)(read)
        self._reached: dict[Path, int] = {}

    def labelled(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """The same readings, with the transcript's text, or none, in place of the model's."""
        for _, group in itertools.groupby(
            readings, lambda each: (each.input, id(each.source and each.source.page))
        ):
            own = list(group)
            if lines := [each for each in own if each.source and each.picture is not None]:
                self._label_page(lines)
            yield from own

    def _label_page(self, lines: list[Reading]) -> None:
        assert lines[0].source
        page, read = lines[0].source.page, " ".join(line.text for line in lines)
        placed = [Placed()] * len(lines)
        if page.picture and (file := transcript_beside(page.picture, page.number)):
            transcript = self._transcript(file)
            window = transcript.window_for(read, self._reached.get(file, 0))
            frames = self._recogniser.frames(line.picture for line in lines if line.picture is not None)
            placed = self._placer.place(frames, transcript, window)
            if stops := [each.stop for each in placed if each.is_sure]:
                self._reached[file] = stops[-1]
        for line, (text, is_sure, _) in zip(lines, placed, strict=True):
            record = line.source and line.source.record
            if record and record.author == "person" and record.text.strip():
                text, is_sure = record.text, True
            if is_sure:
                line.correct(text)
            else:
                line.text, line.words = text, ()
