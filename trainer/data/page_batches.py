"""Training batches of pages, with the course of each line, and the curriculum in which pages grow."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from synthgen.documents import Points, Region, lines_of, moved, walk, without_empty
from trainer.core.alphabet import Alphabet, Kind
from trainer.core.devices import upload
from trainer.core.page_preprocessing import guide_of, prepare
from trainer.core.preprocessing import Pixels
from trainer.data.augment import augment_pages, vary_page
from trainer.data.batches import WIDTH_STEP, Batch, frames_needed, pad_labels, round_up
from trainer.data.lines import LabelledPage
from trainer.data.windows import Piece, Position, Step, Windows, in_workers

HEIGHT_STEP = 32
_WIDTH_STEP = 3 * WIDTH_STEP
_PIXELS_A_CHARACTER = 1 / 3  # in squares of a line's height


@dataclass(frozen=True)
class PageBatch(Batch):
    """`images` and `widths` are those of pages. `labels` are those of all their lines, page after page."""

    heights: tuple[int, ...] = ()
    line_counts: tuple[int, ...] = ()
    guides: Tensor = torch.empty(0)  # noqa: RUF009
    """(lines, frames): the pixel row along which each line runs, continued level beyond its ends."""
    spans: tuple[tuple[int, int], ...] = ()
    """The frames where each line starts and stops."""
    scripts: Sequence[Sequence[int]] = ()
    """Each page's classes: with tags and line ends if the alphabet has them, else with spaces between lines."""
    kinds: Sequence[Kind] = ()

    @property
    def line_pages(self) -> list[int]:
        return [page for page, count in enumerate(self.line_counts) for _ in range(count)]


def stack_pages(inks: Sequence[Pixels], least_width: int = 0) -> tuple[Tensor, tuple[int, ...]]:
    """Pad prepared pages with blank paper; return them and their heights."""
    heights = tuple(round_up(len(ink), HEIGHT_STEP) for ink in inks)
    width = round_up(max(least_width, *(ink.shape[1] for ink in inks)), _WIDTH_STEP)
    stacked = np.zeros((len(inks), max(heights), width), np.uint8)
    for slot, ink in zip(stacked, inks, strict=True):
        slot[: len(ink), : ink.shape[1]] = ink
    return torch.from_numpy(stacked), heights


def script_of(regions: Sequence[Region], alphabet: Alphabet) -> list[int]:
    if not alphabet.regions:
        lines = (alphabet.encode(line.text) for line in lines_of(regions))
        return [each for line in lines for each in [*alphabet.encode(" "), *line]][1:]
    script, line_end = [], alphabet.kinds.index(Kind.LINE_END)
    for index, opens in walk(regions):
        script.append(alphabet.tag(regions[index].type, opens))
        for line in regions[index].lines if opens else ():
            script += [*alphabet.encode(line.text), line_end]
    return script


class _Plan(NamedTuple):
    """A batch's pages, each with the number of its lines that are kept."""

    position: Position
    pages: Sequence[tuple[LabelledPage, int]]


@dataclass(frozen=True)
class PageBatches:
    """Workers prepare each batch, as a page's geometry changes from pass to pass. The device augments it."""

    windows: Windows
    alphabet: Alphabet
    height: int
    stride: int
    columns: int
    """Of all the lines in a batch."""
    augmentation: str
    device: torch.device
    growth: float = 0.0
    """By how many lines pages may grow in each window. 0 if they are whole from the start."""

    def steps(
        self, start: Position, pieces: int, workers: int, frugal: bool = False
    ) -> Generator[Step, None, None]:
        """Pass over the set for ever. No page stays on the device, so every run is `frugal`."""
        plans, ahead = itertools.tee(self._plans(start))
        with closing(in_workers(partial(self._prepare, pieces), ahead, workers, 2)) as prepared:
            for plan, batches in zip(plans, prepared, strict=True):
                sizes = [sum(batch.label_lengths) for batch in batches]
                parts = [
                    Piece(partial(self._on_device, batch, (4, *plan.position, piece)), size / sum(sizes))
                    for piece, (batch, size) in enumerate(zip(batches, sizes, strict=True))
                ]
                yield Step(parts, len(plan.pages), Position(plan.position.window, plan.position.batch + 1))

    def _plans(self, start: Position) -> Iterator[_Plan]:
        for window in self.windows.numbers(start):
            groups = self.windows.groups(window)
            read = list(map(self.windows.read, groups))
            pages = list(itertools.chain(*read))[: self.windows.kept(groups, list(map(len, read)))]
            for number, members in enumerate(self._pack(pages, window, self.windows.random(1, window))):
                if (position := Position(window, number)) >= start:
                    yield _Plan(position, members)

    def _pack(
        self, pages: Sequence[LabelledPage], window: int, random: np.random.Generator
    ) -> list[list[tuple[LabelledPage, int]]]:
        """Batches are filled by characters, as a page's size is not known until it has been measured."""
        pages = [pages[index] for index in random.permutation(len(pages))]
        limits = 1 + self.growth * (window + np.arange(len(pages)) / len(pages))
        kept = [
            min(page.line_count, int(limit * random.uniform(0.5, 1)) + 1) if self.growth else page.line_count
            for page, limit in zip(pages, limits, strict=True)
        ]
        lengths = [
            [len(line.text) for line in lines_of(page.regions)][:n]
            for page, n in zip(pages, kept, strict=True)
        ]
        budget = self.columns / self.height / _PIXELS_A_CHARACTER
        order, batches, used = list(range(len(pages))), [list[int]()], 0
        # Pages of like width go together, unless their order is that of the curriculum. More regions take more room.
        if not (growing := kept != [page.line_count for page in pages]):
            order.sort(key=lambda index: max(lengths[index]) * len(pages[index].regions) ** 0.2)
        for index in order:
            if batches[-1] and used + sum(lengths[index]) / 2 > budget:
                batches.append([])
                used = 0
            batches[-1].append(index)
            used += sum(lengths[index])
        if not growing:
            random.shuffle(batches)
        return [[(pages[i], kept[i]) for i in members] for members in batches]

    def _prepare(self, pieces: int, plan: _Plan) -> list[PageBatch]:
        random = self.windows.random(2, *plan.position)
        pages = [self._page(page, kept, random) for page, kept in plan.pages]
        return [
            collate_pages(pages[piece::pieces], self.alphabet, self.height, self.stride)
            for piece in range(min(pieces, len(pages)))
        ]

    def _on_device(self, batch: PageBatch, purpose: Sequence[int]) -> PageBatch:
        images, widths, labels, guides = (
            upload(each, self.device) for each in (batch.images, batch.widths, batch.labels, batch.guides)
        )
        if self.augmentation != "none":
            images = augment_pages(images, self.height, self.windows.random(*purpose))
        return replace(batch, images=images, widths=widths, labels=labels, guides=guides)

    def _page(
        self, page: LabelledPage, kept: int, random: np.random.Generator
    ) -> tuple[Pixels, list[Region]]:
        grey, height, augmented = page.grey(), self.height, self.augmentation != "none"
        prepared = prepare(grey, height, vary_page(random) if augmented else None)
        ink, affine = prepared or (np.zeros((height, height), np.uint8), np.zeros((3, 2)))
        affine = affine * np.append(np.divide(grey.shape[::-1], page.size or grey.shape[::-1]), 1)[:, None]
        regions, left_out = [], [moved(polygon, affine) for polygon in page.unlabelled]
        for region in page.regions:
            lines = [line._replace(polygon=moved(line.polygon, affine)) for line in region.lines]
            regions.append(region._replace(lines=lines[:kept]))
            left_out += [line.polygon for line in lines[kept:]]
            kept = max(kept - len(lines), 0)
        if left_out:
            ink = _without(ink, left_out, [line.polygon for line in lines_of(regions)])
        return ink, without_empty(regions)


def collate_pages(
    pages: Sequence[tuple[Pixels, Sequence[Region]]], alphabet: Alphabet, height: int, stride: int
) -> PageBatch:
    """From prepared pages, with their regions in their own pixels."""
    longest = max(frames_needed(line.text) + 1 for _, regions in pages for line in lines_of(regions))
    images, heights = stack_pages([ink for ink, _ in pages], longest * stride)
    guides, spans, labels, counts = [], [], [], []
    for ink, (_, regions) in zip(images.numpy(), pages, strict=True):
        counts.append(len(lines_of(regions)))
        for line in lines_of(regions):
            guide, start, stop = guide_of(ink, line.polygon, height)
            guides.append(guide[::stride])
            spans.append((max(start // stride - 1, 0), min(stop // stride + 2, len(guides[-1]))))
            labels.append(alphabet.encode(line.text))
    padded, lengths = pad_labels(labels)
    widths = tuple(max(ink.shape[1], longest * stride) for ink, _ in pages)
    return PageBatch(
        images,
        torch.tensor(widths),
        padded,
        widths,
        lengths,
        heights=heights,
        line_counts=tuple(counts),
        guides=torch.from_numpy(np.stack(guides)),
        spans=tuple(spans),
        scripts=[script_of(regions, alphabet) for _, regions in pages],
        kinds=alphabet.kinds,
    )


def _without(ink: Pixels, unwanted: Sequence[Points], wanted: Sequence[Points]) -> Pixels:
    """Blank some lines, and cut the page off below the last of the others."""
    mask = np.ones_like(ink)
    for polygons, value in ((unwanted, 0), (wanted, 1)):
        for polygon in polygons:
            cv2.fillPoly(mask, [polygon.round().astype(np.int32)], value)
    return np.asarray((ink * mask)[: max(int(max(polygon[:, 1].max() for polygon in wanted)), 0) + 8])
