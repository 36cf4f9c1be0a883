"""Pages whose lines are drawn in PAGE or ALTO files. A line detector learns from them, and needs no transcription."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from synthgen import UserError, files_below
from synthgen.documents import Document, Page, Region, find_ground_truth, is_archive, lines_of, unpacked
from trainer.core.notices import log, some_of
from trainer.core.preprocessing import Pixels
from trainer.core.registration import register
from trainer.core.settings import Real, RealData
from trainer.data.lines import LabelledPage, LineSet, ListedLines, Sample, hold_out
from trainer.data.sources.documents import scan_identity
from trainer.data.sources.synthetic import holds_pages, holds_shards, open_shards


@dataclass(frozen=True)
class DrawnPage(Sample):
    record: Page = field(kw_only=True)

    @property
    def identity(self) -> tuple[str, str, float, bool]:
        return self.name, repr([np.ravel(line.baseline).tolist() for line in self.record.lines]), 0, False


def opened(sample: Sample) -> tuple[Pixels, Sequence[Region]]:
    """The scan of a drawn or synthetic page, and its regions with the lines in the scan's pixels."""
    if isinstance(sample, LabelledPage):
        return Sample.grey(sample), sample.regions
    assert isinstance(sample, DrawnPage)
    page, grey, _ = register(sample.record)
    return grey, page.in_pixels().regions


def open_drawn(real: Real) -> LineSet:
    data = real if isinstance(real, RealData) else RealData(real)
    path = Path(data.name)
    if holds_shards(path) and holds_pages(path):
        return open_shards(path)
    path = unpacked(path) if is_archive(path) else path
    found = find_ground_truth(path, files_below(path), log.warning) if path.exists() else {}
    pages, problems = _pages([*found.get("pages", ()), *found.get("zip files", ())], data.accept_machine_text)
    for fault, names in problems.items():
        log.warning(f"Pages left out of {data.name}: {len(names):,} with {fault} ({some_of(names, 8)}).")
    if not pages:
        raise UserError(
            f"{data.name} {'holds no drawn lines' if path.exists() else 'does not exist'}. "
            "A line detector needs scans with PAGE or ALTO files, or shards from `synthgen pages`."
        )
    parts = defaultdict(list)
    for page in pages:
        parts[page.record.split or "train"].append(page)
    default = "val" if "val" in parts else "test" if "test" in parts else "all"
    if "val" not in parts:
        parts["train"], parts["val"] = hold_out(parts["train"], lambda page: page.page)
    splits = {
        name: partial(ListedLines, part, (), f"{data.name} ({name})")
        for name, part in (parts | {"all": pages}).items()
    }
    method = "its own splits" if default == "val" else "split by page"
    return LineSet(f"{data.name} (drawn lines, {method})", splits, default, region_types={"": ""})


def _pages(
    documents: Sequence[Document], accept_machine_text: bool
) -> tuple[list[DrawnPage], dict[str, list[str]]]:
    """Each scan once, though it may have both a PAGE and an ALTO file; and the names of the others, by their fault."""
    pages: dict[str, DrawnPage] = {}
    problems = defaultdict[str, list[str]](list)
    for document in documents:
        if document.fault:
            problems[document.fault].append(document.name)
        for page in (page for page in document.pages if not page.is_line):
            name = (document.folder / document.name).as_posix() + f"#{page.number}" * bool(page.number)
            if fault := _fault(page, accept_machine_text):
                problems[fault].append(name)
            elif page.picture:
                owner = scan_identity(page.picture, page.number)
                pages.setdefault(owner, DrawnPage(name, page.picture, "", 1, owner, record=page))
    return list(pages.values()), problems


def _fault(page: Page, accept_machine_text: bool) -> str:
    if not page.picture:
        return "no picture of the page"
    if not (lines := lines_of(page.regions)):
        return "no lines on the page"
    if all(line.author == "model" for line in lines) and not accept_machine_text:
        return "only a machine's lines (correct them, or give --accept-machine-text)"
    return ""
