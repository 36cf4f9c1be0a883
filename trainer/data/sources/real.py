"""What `--real` stands for: finding the data, and which formats it is in."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from synthgen import UserError, files_below
from synthgen.documents import find_ground_truth, is_archive, unpacked
from trainer.core.notices import log
from trainer.core.settings import Real, RealData
from trainer.data.entries import Entry, Relabel, assemble
from trainer.data.lines import LineSet, LineSource, ListedLines
from trainer.data.marks import Marks
from trainer.data.sources import iam
from trainer.data.sources.documents import entries_of
from trainer.data.sources.iam_spacing import join_tokens
from trainer.data.sources.synthetic import holds_shards, open_shards
from trainer.data.whole_pages import as_pages


def open_real(real: Real, pages: bool = False) -> LineSet:
    """With `pages`, or if `real` asks for them, the set's whole pages take the place of its lines."""
    data = real if isinstance(real, RealData) else RealData(real)
    data = replace(data, pages=data.pages or pages)
    found = _open(data, Marks.load(Path(data.marks) if data.marks else None))
    if data.marks:
        found = replace(found, description=f"{found.description}, labels edited by {Path(data.marks).name}")
    if data.lined_paper and data.pages:
        raise UserError("--lined-paper is for single lines. Leave it out for pages.")
    if data.lined_paper:
        splits = {name: partial(_on_lined_paper, read) for name, read in found.splits.items()}
        found = replace(found, description=f"{found.description}, on lined paper", splits=splits)
    return as_pages(found) if data.pages else found


def _on_lined_paper(read: Callable[[], LineSource]) -> LineSource:
    if not isinstance(lines := read(), ListedLines):
        raise UserError("--lined-paper is for real lines. For shards, set paper.lined in their recipe.")
    return lines.on_lined_paper()


def _open(data: RealData, relabel: Relabel) -> LineSet:
    name = str(data.name)
    if name == "iam":
        given = data.root or os.environ.get("IAM_ROOT")
        root = Path(given or "data/iam")
        if given or root.exists():
            return iam.open_iam(root, files_below(root), data.spacing, relabel, data.pages)
        return _open_iam_from_hub(data, root, relabel)
    path = _fetch(name, data.offline) if name.startswith("hf:") else Path(name)
    return _open_path(unpacked(path) if is_archive(path) else path, name, data, relabel)


def _fetch(name: str, offline: bool) -> Path:
    from trainer.data.sources.hub import fetch_data_set  # huggingface_hub is slow to import

    return fetch_data_set(name, offline)


def _open_iam_from_hub(data: RealData, root: Path, relabel: Relabel) -> LineSet:
    try:
        folder = _fetch(iam.ON_THE_HUB, data.offline)
    except UserError as error:
        raise UserError(
            f"IAM is not in {root}. {iam.WHERE_TO_GET_IT} Teklia's copy would do: {error}"
        ) from None
    log.warning(f"IAM is not in {root}, so Teklia's copy is used. {iam.TERMS}")

    def natural(text: str) -> str:
        return relabel(next(join_tokens([text.split()])))

    name = f"Teklia/IAM-line, {'natural' if data.spacing == 'natural' else 'its own'} spacing"
    return _open_path(folder, name, data, natural if data.spacing == "natural" else relabel)


def _open_path(path: Path, name: str, data: RealData, relabel: Relabel) -> LineSet:
    if holds_shards(path):
        return open_shards(path)
    found: dict[str, list[Entry]] = {}
    if path.exists():
        files = files_below(path)
        if path.is_dir() and iam.holds_iam(files):
            return iam.open_iam(path, files, data.spacing, relabel, data.pages)
        documents = find_ground_truth(path, files, log.warning, data.label_column)
        found = {kind: entries_of(each, data.accept_machine_text) for kind, each in documents.items()}
    if not (entries := [entry for part in found.values() for entry in part]):
        raise UserError(
            f"{name} {'holds no labelled lines' if path.exists() else 'does not exist'}. Give --real iam, "
            "PAGE or ALTO files, NAME.png and NAME.gt.txt pairs, a table with `image` and `text`, or shards."
        )
    return assemble(entries, name, " and ".join(kind for kind, part in found.items() if part), relabel)
