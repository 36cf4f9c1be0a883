"""A set of lines as the pages that they were cut from, split as the lines are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from synthgen import UserError
from synthgen.documents import TOP, Region, without_empty
from trainer.core.notices import log
from trainer.data.lines import LabelledPage, LineSet, ListedLines, Sheet, each_line


def as_pages(data: LineSet) -> LineSet:
    if data.region_types:
        return data
    if not data.spots:
        raise UserError(
            f"{data.description} has single lines, and no pages. "
            "Give PAGE, ALTO or RIMES files, iam, or shards from `synthgen pages`."
        )
    if data.split_by_line:
        splits = dict.fromkeys(data.splits, partial(_too_few, data)) | {"all": partial(_pages, data, "all")}
    else:
        splits = {name: partial(_pages, data, name) for name in data.splits}
    types = region_types(sheet.regions for sheet in {sheet: None for sheet, _ in data.spots.values()})
    return replace(data, description=f"whole pages of {data.description}", splits=splits, region_types=types)


def region_types(pages: Iterable[Sequence[Region]]) -> dict[str, str]:
    parents: dict[str, set[str]] = defaultdict(set)
    for regions in pages:
        for region in regions:
            parents[region.type].add("" if region.parent == TOP else regions[region.parent].type)
    return {kind: min(found) if len(found) == 1 else "" for kind, found in sorted(parents.items())}


def _too_few(data: LineSet) -> ListedLines:
    raise UserError(
        f"{data.description} has too few pages to hold some out for validation. Add transcribed pages."
    )


def _pages(data: LineSet, split: str) -> ListedLines:
    lines = data.splits[split]()
    assert isinstance(lines, ListedLines)
    labels: dict[Sheet, dict[int, str]] = defaultdict(dict)
    for line in each_line(lines):
        if line.image in data.spots:
            sheet, number = data.spots[line.image]
            labels[sheet][number] = line.text
    if loose := len(lines) - sum(map(len, labels.values())):
        log.warning(f"Left out of {lines.where}: {loose:,} lines that are on no page.")
    return ListedLines((_page(*each) for each in labels.items()), lines.problems, lines.where)


def _page(sheet: Sheet, labels: Mapping[int, str]) -> LabelledPage:
    regions, unlabelled, first = [], [], 0
    for region in sheet.regions:
        numbered = list(enumerate(region.lines, first))
        regions.append(
            region._replace(lines=[line._replace(text=labels[n]) for n, line in numbered if n in labels])
        )
        unlabelled += [
            line.polygon for number, line in numbered if number not in labels and len(line.polygon) > 2
        ]
        first += len(numbered)
    page = LabelledPage.of(sheet.name, sheet.picture(), without_empty(regions), sheet.size)
    return replace(page, unlabelled=unlabelled)
