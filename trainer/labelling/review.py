"""Drawing a sample of lines to correct, and writing them into one HTML file that needs nothing else."""

import base64
import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

import cv2

import synthgen
from synthgen import UserError
from synthgen.documents import read_grey
from trainer.core.cores import side_by_side
from trainer.core.notices import command_line, free_name, log
from trainer.core.preprocessing import shrunk
from trainer.core.settings import ANY_LANGUAGE, FINETUNE_RUN, REVIEW_LINES, REVIEW_PAGE
from trainer.data.lines import stable_hash
from trainer.inference.corrections import Corrections, Place
from trainer.inference.found_lines import Finding, FoundLine, FoundLines, found_lines
from trainer.inference.inputs import Paths, listed

MOST_LINES = 5000
_DOUBTFUL = 0.6  # a word's confidence
_SHORTEST = 3  # characters
_PAGE_ROWS, _ALL_PAGES_ROWS, _LEAST_PAGE_ROWS = 1100, 200_000, 500
_MOST_BUTTONS = 40


@dataclass(frozen=True)
class Review:
    page: Path
    lines: int
    left: int
    """So many more lines have no person's text yet."""
    corrections: str
    """The name under which the page saves them."""
    next_command: str
    """The one that learns from them, and from all earlier labels."""
    failures: Sequence[str] = ()


def review(
    model: str | Path,
    paths: Paths,
    out: str | Path = REVIEW_PAGE,
    *,
    lines: int = REVIEW_LINES,
    corrections: Paths = (),
    characters: str = "",
    lang: str = ANY_LANGUAGE,
    detector: str | Path | None = None,
    device: str = "auto",
) -> Review:
    """Write a page on which a person corrects so many `lines` in a browser.

    Lines that have a person's text, in their XML or in `corrections`, are left out. `characters` get buttons, beside
    those that the collection is seen to have. The same call continues an interrupted one.
    """
    if not 0 < lines <= MOST_LINES:
        raise UserError(f"--lines is {lines}. Give a number from 1 to {MOST_LINES:,}.")
    if (out := Path(out)).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"A browser would not open {out}. Give --out a name that ends in .html.")
    synthgen.refuse_existing(out)
    scans, earlier = list(listed(paths)), list(listed(corrections))
    done, saved = Corrections(earlier), f"{out.stem}-corrections.jsonl"
    with found_lines(Finding(model, lang, detector, device), scans, out) as found:
        waiting, transcribed, seen = _survey(found, done)
        if not waiting:
            raise UserError("Every line has a person's text already, so nothing is left to review.")
        best = {line.place: line for line in _drawn(waiting)[:lines]}
        chosen = [best.pop(line.place)._replace(jpeg=line.jpeg) for line in found if line.place in best]
        in_xml = [path for path in scans if any(Path(name).is_relative_to(path) for name in transcribed)]
        command = _training_command(model, [*in_xml, *earlier, Path(saved)], scans)
        out.parent.mkdir(parents=True, exist_ok=True)
        html = _html(chosen, _buttons(characters, seen), saved, command)
        synthgen.write_atomically(out, html.encode(errors="replace"))
    return Review(out, len(chosen), len(waiting) - len(chosen), saved, command, found.failures)


def _survey(found: FoundLines, done: Corrections) -> tuple[list[FoundLine], set[str], Counter[str]]:
    """The lines that wait for a person, without their pictures; the XML files that have labels; and all characters."""
    waiting, labelled, files, seen = dict[Place, FoundLine](), set[Place](), set[str](), Counter[str]()
    for line in found:
        written, suggestion = (
            done.text_at(line.place),
            done.text_at(line.place, suggested=True) or line.in_file,
        )
        seen.update(written or suggestion or line.text)
        files |= {line.name.rpartition("#")[0]} if line.is_transcribed else set()
        if written or line.is_transcribed:
            labelled.add(line.place)
        else:
            waiting.setdefault(line.place, line._replace(jpeg=b"", in_file=suggestion))
    done.report()
    return [line for place, line in waiting.items() if place not in labelled], files, seen


def _training_command(model: str | Path, labels: Iterable[Path], scans: Iterable[Path]) -> str:
    real = (word for path in dict.fromkeys(labels) for word in ("--real", path))
    unlabelled = (word for path in scans for word in ("--unlabelled", path))
    return command_line("finetune", "--from", model, *real, *unlabelled, "--out", free_name(FINETUNE_RUN))


def _drawn(lines: Sequence[FoundLine]) -> list[FoundLine]:
    """In random order, but for specks. A fair sample teaches more than the lines that the model doubts most."""
    return sorted(lines, key=lambda line: (len(line.text) < _SHORTEST, stable_hash(repr(line.place))))


def _buttons(given: str, seen: Counter[str]) -> list[str]:
    odd = sorted([each for each, _ in seen.most_common() if not each.isascii()][:_MOST_BUTTONS])
    return [
        each for each in dict.fromkeys([*unicodedata.normalize("NFC", given), *odd]) if not each.isspace()
    ]


def _html(lines: Sequence[FoundLine], buttons: Iterable[str], saved: str, command: str) -> str:
    scans = {
        scan: number for number, scan in enumerate(dict.fromkeys(line.scan for line in lines if line.scan))
    }
    rows = min(max(_ALL_PAGES_ROWS // max(len(scans), 1), _LEAST_PAGE_ROWS), _PAGE_ROWS)
    data = {
        # The browser keeps edits under this, so that they never turn up on other lines.
        "id": stable_hash(repr([(line.place, line.name) for line in lines]))[:16],
        "file": saved,
        "command": command,
        "buttons": list(buttons),
        "sheets": side_by_side(lambda scan: _sheet(*scan, rows), list(scans)),
        "lines": [_entry(line) | {"sheet": scans[line.scan] if line.scan else None} for line in lines],
    }
    parts = {
        kind: (files(__package__) / "page" / f"review.{kind}").read_text("utf-8") for kind in ("css", "js")
    }
    return Template((files(__package__) / "page" / "review.html").read_text("utf-8")).substitute(
        parts,
        js_hash=base64.b64encode(hashlib.sha256(parts["js"].encode()).digest()).decode(),
        data=json.dumps(data, ensure_ascii=False).replace("<", "\\u003c"),  # no text can then end the element
    )


def _entry(line: FoundLine) -> dict[str, object]:
    words = zip(line.text.split(), line.word_confidences, strict=False)
    return {
        "name": line.name,
        "fragment": line.place.fragment,
        "page": line.place.scan,
        "box": line.place.box,
        "image": _url(line.jpeg),
        "aspect": round(line.aspect, 3),
        "text": line.text,
        "doubtful": [word for word, confidence in words if confidence < _DOUBTFUL],
        "suggestion": line.in_file * (line.in_file != line.text),
    }


def _sheet(picture: str, number: int | None, rows: int) -> str:
    try:
        grey = shrunk(read_grey(Path(picture), picture, number), rows)
    except (UserError, OSError) as error:
        log.warning(f"Its lines are shown without their page: {error}")
        return ""
    return _url(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 55])[1].tobytes())


def _url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
