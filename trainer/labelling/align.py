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
from trainer.inference.inputs import Paths, each_input, inside, listed
from trainer.inference.journal import UNFINISHED, Journal, page_bar
from trainer.inference.predict import Reader, model_name
from trainer.inference.predictions import Reading
from trainer.inference.recogniser import LineRecogniser
from trainer.labelling.placing import Placed, Placer
from trainer.labelling.transcripts import read_transcript, transcript_of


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
    The same call continues an interrupted one, and tries again the files that failed.
    """
    inputs = [path for path in listed(paths) if path.suffix.lower() != ".txt"]  # a shell's * names those too
    finding, out = Finding(model, ANY_LANGUAGE, detector, device), Path(out)
    recogniser, is_output = finding.load(), inside(out)
    journal = Journal(
        out / UNFINISHED, out, {"align": [finding.identity, list(map(str, inputs)), accept_machine_text]}
    )
    if not journal.resumes:
        synthgen.refuse_occupied(out)
    count = _survey(inputs, is_output)
    out.mkdir(parents=True, exist_ok=True)
    reader = Reader(recogniser, recogniser.decoders[0], True, model_name(model), journal.has, is_output)
    aligner = _Aligner(recogniser, accept_machine_text)
    readings = aligner.labelled(reader.read(inputs, None))
    writer, result = XmlWriter(out, False, "page"), Aligned(out)
    with page_bar(count) as bar, closing(journal.continued(readings, writer, bar)) as written:
        for reading in written:
            result.failures += [reading.error] if reading.error else []
            result.lines += bool(reading.confidence or reading.text)
            result.placed += reading.corrected
            result.suggested += bool(reading.text and not reading.corrected)
    result.failures = list(dict.fromkeys(result.failures))
    if aligner.not_found:
        log.warning(
            f"No line of these pages was found in their transcripts: {some_of(aligner.not_found, 5)}."
        )
    if not result.failures:
        journal.path.unlink()
    return result


def _survey(inputs: list[Path], is_output: Callable[[Path], bool]) -> int:
    """Count the inputs, and say at once which of them have no transcript."""
    count, found, without, faults = 0, False, dict[str, None](), []
    for name, _, _, document, _ in each_input(inputs, is_output):
        count += 1
        if document and document.fault:
            faults.append(document.fault)
        elif document and any(transcript_of(page, document) for page in document.pages):
            found = True
        else:
            without[name] = None
    if not found:
        raise UserError(
            faults[0]
            if faults and not without
            else "No scan has a transcript. Put a .txt file of the same name beside each scan, PDF or folder."
        )
    if without:
        log.warning(
            f"These have no .txt file of the same name, so they get no labels: {some_of(without, 5)}."
        )
    return count


class _Aligner:
    def __init__(self, recogniser: LineRecogniser, accept_machine_text: bool) -> None:
        self._recogniser, self._placer = recogniser, Placer(recogniser.alphabet)
        read = functools.partial(read_transcript, accept_machine_text=accept_machine_text)
        self._transcript = functools.lru_cache(2)(read)
        self._reached: dict[Path, int] = {}
        self.not_found: list[str] = []

    def labelled(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """The same readings, with the transcript's text, or none, in place of the model's."""
        for _, group in itertools.groupby(
            readings, lambda each: (each.input, id(each.source and each.source.page))
        ):
            own = list(group)
            try:
                if lines := [each for each in own if each.source and each.picture is not None]:
                    self._label_page(lines)
            except (UserError, OSError) as error:
                own = [Reading(own[0].name, error=str(error), input=own[0].input)]
            yield from own

    def _label_page(self, lines: list[Reading]) -> None:
        source, placed = lines[0].source, [Placed()] * len(lines)
        if source and (file := transcript_of(source.page, source.document)):
            transcript = self._transcript(file)
            window = transcript.window_for(" ".join(line.text for line in lines), self._reached.get(file, 0))
            frames = self._recogniser.frames(line.picture for line in lines if line.picture is not None)
            placed = self._placer.place(frames, transcript, window)
            if stops := [each.stop for each in placed if each.text]:
                self._reached[file] = stops[-1]
            else:
                self.not_found.append(
                    source.page.image + f" (page {source.page.number})" * bool(source.page.number)
                )
        for line, (text, is_sure, _) in zip(lines, placed, strict=True):
            record = line.source and line.source.record
            if record and record.is_transcribed:
                text, is_sure = record.text, True
            if is_sure:
                line.correct(text)
            else:
                line.text, line.words = text, ()
