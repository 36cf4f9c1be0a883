"""Pictures with a question and its answer, as TRL takes them to fine-tune a vision-language model."""

import itertools
import json
from collections.abc import Sequence
from html import escape
from pathlib import Path

from synthgen.core.bidi import is_right_to_left
from synthgen.documents.record import Region
from synthgen.documents.regions import lines_of, text_of
from synthgen.exports.files import each_shard, write_lines, write_pages
from synthgen.shards.manifest import ShardRecord
from synthgen.shards.reader import Shards

_LINE = "Transcribe this line."
_PAGE = "Transcribe this page, line by line."
_FORM = "Give the fields of this form as JSON."
_TABLE = "Give the table on this page as HTML."
_TICKS = {"tick": True, "cross": True, "unticked": False}


def chat(shards: Shards, split: str, out: Path) -> None:
    """In the layout of the `imagefolder` loader of Hugging Face `datasets`."""

    def write(record: ShardRecord) -> list[str]:
        if shards.manifest.holds_pages:
            return [
                _row(name, *_exchange(page.regions))
                for name, page in write_pages(shards, record, out / split)
            ]
        return [_row(name, _LINE, text) for name, text in write_lines(shards, record, out / split)]

    (out / split).mkdir()
    with (out / split / "metadata.jsonl").open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(itertools.chain.from_iterable(each_shard(shards, write)))


def _row(name: str, question: str, answer: str) -> str:
    messages = [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]},
        {"role": "assistant", "content": [{"type": "text", "text": answer}]},
    ]
    return json.dumps({"file_names": [f"{name}.jpg"], "messages": messages}, ensure_ascii=False) + "\n"


def _exchange(regions: Sequence[Region]) -> tuple[str, str]:
    if any(region.cell for region in regions):
        return _TABLE, _html(regions)
    # A user's blank form has no captions, and its fields go by their ids.
    fields = [(text_of([region]), regions[index]) for region in regions for index in region.answers]
    if fields := fields or [(region.name, region) for region in regions if region.name]:
        answers: dict[str, str | bool | None] = {}
        for caption, region in fields:
            keys = itertools.chain([caption], (f"{caption} ({number})" for number in itertools.count(2)))
            answers[next(key for key in keys if key not in answers)] = _TICKS.get(
                region.type, text_of([region]) or None
            )
        return _FORM, json.dumps(answers, ensure_ascii=False)
    return _PAGE, "\n".join(line.text for line in lines_of(regions))


def _html(regions: Sequence[Region]) -> str:
    cells = [(region.cell, region) for region in regions if region.cell]
    rows = [""] * max(cell.row + cell.rows for cell, _ in cells)
    for cell, region in cells:
        spans = (("rowspan", cell.rows), ("colspan", cell.columns))
        tag, attributes = (
            "th" if region.type == "head" else "td",
            "".join(f' {name}="{n}"' for name, n in spans if n > 1),
        )
        text = "<br>".join(escape(line.text, quote=False) for line in region.lines)
        rows[cell.row] += f"<{tag}{attributes}>{text}</{tag}>"
    direction = ' dir="rtl"' * is_right_to_left(text_of(regions))
    return f"<table{direction}>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
