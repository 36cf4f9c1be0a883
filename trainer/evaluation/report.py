"""An evaluation as one HTML file with no scripts and no outside parts. Everything in it is escaped."""

import base64
import unicodedata
from html import escape
from pathlib import Path

import cv2
from rapidfuzz.distance import Levenshtein

from synthgen import UserError, atomic_path
from trainer.data.lines import Sample
from trainer.evaluation.evaluate import Evaluation
from trainer.evaluation.metrics import describe_interval

_CONFUSIONS, _LINE_HEIGHT, _PAGE_HEIGHT = 30, 64, 700
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Evaluation</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #1d2330 }
td, th { padding: .1rem 1.2rem .1rem 0; text-align: left }
figure { margin: 0; padding: .7rem 0; border-top: 1px solid #d5d9e0 }
img { max-width: 100% }
figcaption, th { color: #5a6372; font-size: .85rem; font-weight: normal; overflow-wrap: anywhere }
.text { font-family: ui-monospace, monospace; white-space: pre-wrap; unicode-bidi: plaintext }
.confusions { columns: 13rem }
mark.label { background: #bfeccb } mark.reading { background: #ffc9c4 }
</style>
"""


def write_report(evaluation: Evaluation, path: str | Path) -> None:
    path, score = Path(path), evaluation.score
    if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(_HEAD.encode()[:200]):
        raise UserError(f"{path} exists and is not a report. Choose another --report.")
    figures = {"CER": (score.cer, evaluation.cer_interval), "WER": (score.wer, evaluation.wer_interval)}
    parts = [
        f"{_HEAD}<h1>CER {score.cer:.2f}%, WER {score.wer:.2f}%</h1>",
        f"<p>{score.lines:,} lines: split {escape(evaluation.split)} of {escape(evaluation.data)}; ",
        f"{evaluation.decoder} decoder. Total edits over total label length, case kept, spaces counted.</p><table>",
        f"<tr><th><th>%<th>95% interval, resampling {evaluation.resampled}",
        *(
            f"<tr><td>{name}<td>{rate:.2f}<td>{describe_interval(interval)}"
            for name, (rate, interval) in figures.items()
        ),
        f"<tr><td>LOER<td>{score.loer:.2f}<tr><td>mAP_CER<td>{score.map_cer:.2f}" if score.graph_size else "",
        '</table><h2>Confusions</h2><p>Label → reading, and how often.</p><ol class="confusions">',
        *(
            f"<li>{_character(written)} → {_character(read)}: {count:,}"
            for (written, read), count in evaluation.confusions.most_common(_CONFUSIONS)
        ),
        f"</ol><h2>{'Pages' if score.pages else 'Lines'} with the most errors</h2>",
        *(_figure(line, text, bool(score.pages)) for line, text in evaluation.worst),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        temporary.write_text("\n".join(parts), encoding="utf-8", errors="replace", newline="\n")


def _character(character: str) -> str:
    if character in ("", " "):
        return "<i>space</i>" if character else "<i>nothing</i>"
    return f'<bdi class="text">{"◌" * bool(unicodedata.combining(character))}{escape(character)}</bdi>'


def _figure(line: Sample, text: str, is_page: bool) -> str:
    grey = line.grey()
    height = min(_PAGE_HEIGHT, len(grey)) if is_page else _LINE_HEIGHT
    size = max(round(grey.shape[1] * height / len(grey)), 1), height
    picture = cv2.imencode(".jpg", cv2.resize(grey, size, interpolation=cv2.INTER_AREA))[1]
    label = reading = ""
    for edit in Levenshtein.opcodes(line.text, text):
        label += _marked(line.text[edit.src_start : edit.src_end], "label" * (edit.tag != "equal"))
        reading += _marked(text[edit.dest_start : edit.dest_end], "reading" * (edit.tag != "equal"))
    return (
        f"<figure><figcaption>{escape(line.name)}</figcaption>"
        f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(picture.tobytes()).decode()}">'
        f'<table><tr><th>label<td class="text">{label}<tr><th>read<td class="text">{reading}</table></figure>'
    )


def _marked(text: str, kind: str) -> str:
    return f'<mark class="{kind}">{escape(text)}</mark>' if kind and text else escape(text)
