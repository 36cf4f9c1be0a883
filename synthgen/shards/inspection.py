"""What a data set holds: counts, lengths, characters and repeats."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from synthgen.core.pictures import decode
from synthgen.documents.contact_sheets import contact_sheet, page_sheet
from synthgen.shards.reader import Shards

MOST_HASHES = 4_000_000
SHEET_LINES, SHEET_PAGES = 16, 6


@dataclass(frozen=True)
class Inspection:
    lines: dict[str, int]
    """For each split. The rest is about the split that was inspected."""
    bytes: int
    lengths: Counter[int]
    widths: Counter[int]
    characters: Counter[str]
    fonts: Counter[str]
    repeats: int
    """Lines whose label has occurred before. Estimated from a sample beyond `MOST_HASHES` lines."""
    sheet: Image.Image
    unit: str = "line"
    """In a set of pages, all that is said of lines here is about pages."""

    def report(self) -> str:
        total, letters = self.lengths.total(), self.characters.total()
        common = "  ".join(
            f"{c if c != ' ' else '␣'} {n / letters:.2%}" for c, n in self.characters.most_common(40)
        )
        rare = "  ".join(f"{c} {n:,}" for c, n in self.characters.most_common()[40:])
        return "\n".join(
            [
                f"{self.unit.title()}s:      {', '.join(f'{count:,} {split}' for split, count in self.lines.items())}",
                f"Size:       {self.bytes / 1e6:,.1f} MB, {self.bytes / total / 1e3:.1f} kB a {self.unit}",
                f"Length:     {_spread(self.lengths)} characters",
                f"Width:      {_spread(self.widths)} px",
                f"Fonts:      {len(self.fonts):,}",
                f"Repeats:    {self.repeats:,} {self.unit}s ({self.repeats / total:.2%})",
                f"Characters: {len(self.characters):,}",
                f"  {common}\n  {rare}".rstrip(),
            ]
        )


def inspect(folder: str | Path, split: str = "train") -> Inspection:
    """Reads the labels of one split, and only a few of its pictures."""
    shards = Shards(folder, split)
    lengths, widths, fonts = Counter[int](), Counter[int](), Counter[str]()
    code_counts, hashes = np.zeros(0x110000, np.int64), []
    # Equal labels have equal hashes, so keeping one hash in `stride` samples the repeats fairly.
    stride = len(shards) // MOST_HASHES + 1
    for record in shards.records:
        table = shards.table(record, ["text", "width", "font"])
        texts = shards.plain(table["text"].to_pylist())
        lengths.update(map(len, texts))
        widths.update(table["width"].to_pylist())
        fonts.update("\n".join(table["font"].to_pylist()).split("\n"))
        counts = np.bincount(np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32), minlength=1)
        code_counts[: len(counts)] += counts
        own = np.array(list(map(hash, texts)))
        hashes.append(own[own % stride == 0])
    kept = np.sort(np.concatenate(hashes))
    characters = Counter({chr(code): int(code_counts[code]) for code in np.flatnonzero(code_counts)})
    size = sum(record.bytes for record in shards.records)
    repeats = int((kept[1:] == kept[:-1]).sum()) * stride
    manifest = shards.manifest
    return Inspection(
        manifest.lines, size, lengths, widths, characters, fonts, repeats, _draw(shards), manifest.unit
    )


def _draw(shards: Shards) -> Image.Image:
    if shards.manifest.holds_pages:
        return page_sheet((decode(page.image), page.regions) for page in shards.read_pages(0)[:SHEET_PAGES])
    groups = np.unique(np.linspace(0, shards.group_count - 1, 4).astype(int))
    rows = [row for group in groups for row in shards.read_group(int(group))[: SHEET_LINES // len(groups)]]
    return contact_sheet([(decode(row.image), [row.text]) for row in rows])


def _spread(counts: Counter[int]) -> str:
    values, weights = np.array(sorted(counts.items())).T
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf")
    mean = np.average(values, weights=weights)
    return f"mean {mean:.1f}; least {values[0]}, 5% {low}, median {median}, 95% {high}, most {values[-1]}"
