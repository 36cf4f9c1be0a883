"""Batches for a line detector: small parts of pages, varied as scans vary, with their true maps."""

import itertools
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator as Random
from torch import Tensor

from synthgen import UserError
from synthgen.documents import Points, moved
from trainer.core.devices import upload
from trainer.core.line_maps import CELL, LINE_HEIGHT, Floats, TrueLine, draw_maps, relief, resized, true_lines
from trainer.core.notices import log
from trainer.core.preprocessing import Pixels
from trainer.data.lines import GROUP_LINES, LineSource, Sample
from trainer.data.sources.drawn_pages import DrawnPage, opened
from trainer.data.windows import Piece, Position, Step, SyntheticMix, in_workers

CROP = 256, 320
CROPS_A_PAGE = 6  # preparing a page costs about as much as learning from one crop
_KEPT_HEIGHT, _MOST_KEPT_PAGES = 1.5 * LINE_HEIGHT, 3000
_WINDOW_PAGES = 24
_MOST_PIXELS = 6_000_000
_ANY_SIZE, _SIZE_RANGE, _SIZE_SPREAD = 0.15, 3.0, 0.17  # the first look at a page finds it at any size
_QUARTER_TURNS = 0.82, 0.025, 0.13, 0.025
_STEEP, _STRIPS, _ANYWHERE, _INVERTED = 0.12, 0.08, 0.2, 0.05


@dataclass(frozen=True)
class PageCrops:
    """Each window is drawn afresh from the seed and its number."""

    source: LineSource
    mix: SyntheticMix | None
    seed: int
    batch_crops: int
    processes: int
    varied: bool
    _kept: dict[str, tuple[Pixels, list[TrueLine]]] = field(default_factory=dict)

    def steps(
        self, start: Position, pieces: int, workers: int, device: torch.device
    ) -> Generator[Step, None, None]:
        numbers = itertools.count(start.window, self.processes)
        windows = in_workers(self._window, itertools.count(start.window, self.processes), workers, workers)
        for number, (reliefs, maps) in zip(numbers, windows, strict=True):
            count = len(reliefs) // self.batch_crops
            for batch in range(start.batch if number == start.window else 0, count):
                own = slice(batch * self.batch_crops, (batch + 1) * self.batch_crops)
                parts = zip(reliefs[own].chunk(pieces), maps[own].chunk(pieces), strict=True)
                work = [Piece(partial(_on, device, part), len(part[0]) / self.batch_crops) for part in parts]
                following = (
                    Position(number, batch + 1) if batch + 1 < count else Position(number + self.processes)
                )
                yield Step(work, self.batch_crops, following)

    def _window(self, number: int) -> tuple[Tensor, Tensor]:
        random, crops = np.random.default_rng([self.seed, number]), list[tuple[Floats, Floats]]()
        wanted, failures = max(_WINDOW_PAGES * CROPS_A_PAGE, self.batch_crops), 0
        while len(crops) < wanted:
            source = self.mix.source if self.mix and random.random() < self.mix.share else self.source
            try:
                crops += self._crops(_any_page(source, random), random)
            except UserError as error:
                log.warning(f"Passing over a page. {error}")
                if (failures := failures + 1) > 4 * _WINDOW_PAGES:
                    raise
        reliefs, maps = zip(*(crops[index] for index in random.permutation(len(crops))), strict=True)
        return torch.from_numpy(np.stack(reliefs)).half(), torch.from_numpy(np.stack(maps)).half()

    def _crops(self, sample: Sample, random: Random) -> list[tuple[Floats, Floats]]:
        grey, lines = self._page(sample)
        height = _usual_height(grey, lines)
        any_size = random.random() < _ANY_SIZE
        factor = _SIZE_RANGE ** random.uniform(-1, 1) if any_size else np.exp(random.normal(0, _SIZE_SPREAD))
        small, lines = _scaled(
            grey, lines, min(factor * LINE_HEIGHT / height, (_MOST_PIXELS / grey.size) ** 0.5)
        )
        depths = relief(_scanned_anew(small, random) if self.varied else small)
        return [_crop(depths, lines, random) for _ in range(CROPS_A_PAGE)]

    def _page(self, sample: Sample) -> tuple[Pixels, list[TrueLine]]:
        """A large scan is slow to decode, so a small JPEG of it is kept."""
        if not (kept := self._kept.get(key := sample.page)):
            grey, regions = opened(sample)
            if not isinstance(sample, DrawnPage):
                return grey, true_lines(regions, marks_tables=True)
            lines = true_lines(regions, marks_tables=False)
            grey, lines = _scaled(grey, lines, min(_KEPT_HEIGHT / _usual_height(grey, lines), 1))
            kept = np.asarray(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 88])[1], np.uint8), lines
            if len(self._kept) < _MOST_KEPT_PAGES:
                self._kept[key] = kept
        return np.asarray(cv2.imdecode(kept[0], cv2.IMREAD_GRAYSCALE), np.uint8), kept[1]


def _any_page(source: LineSource, random: Random) -> Sample:
    """Real pages come in groups by collection. Each counts as the root of its size, so that none is drowned."""
    while True:
        group = source.read_group(int(random.integers(source.group_count)))
        if group and (not isinstance(group[0], DrawnPage) or random.random() ** 2 < len(group) / GROUP_LINES):
            return group[int(random.integers(len(group)))]


def _usual_height(grey: Pixels, lines: Sequence[TrueLine]) -> float:
    return float(np.median([line.above + line.below for line in lines] or [max(grey.shape) / 40]))


def _scaled(grey: Pixels, lines: Sequence[TrueLine], scale: float) -> tuple[Pixels, list[TrueLine]]:
    small = resized(grey, scale)
    to_small = np.eye(3, 2) * np.divide(small.shape, grey.shape)[::-1]
    return small, [line.moved(to_small) for line in lines]


def _on(device: torch.device, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(upload(each, device).float() for each in tensors)


def _scanned_anew(grey: Pixels, random: Random) -> Pixels:
    levels = grey.astype(np.float32)
    if random.random() < 0.25:  # the other side shows through
        back = np.roll(relief(grey)[:, ::-1].clip(0), random.integers(LINE_HEIGHT), 0)
        strength = random.uniform(0.1, 0.35) * np.ptp(np.quantile(grey[::4, ::4], [0.01, 0.6]))
        levels -= strength * cv2.GaussianBlur(back, (0, 0), random.uniform(0.5, 1.3))
    if random.random() < 0.25:
        levels = np.asarray(cv2.GaussianBlur(levels, (0, 0), random.uniform(0.4, 1.0)), np.float32)
    if random.random() < 0.3:  # ink that fades in places
        paper = cv2.blur(cv2.dilate(levels, np.ones((5, 5), np.uint8)), (15, 15))
        kept = cv2.resize(random.uniform(0.3, 1.1, (9, 7)).astype(np.float32), grey.shape[::-1])
        levels = np.asarray(paper + (levels - paper) * kept, np.float32)
    if random.random() < 0.3:
        levels += random.uniform(1, 6) * random.standard_normal(grey.shape, np.float32)
    if random.random() < 0.08:  # microfilm, and scans in black and white
        levels = 235 - 500 * (relief(levels.clip(0, 255).astype(np.uint8)) - random.uniform(0.1, 0.3)).clip(0)
    grey = levels.clip(0, 255).astype(np.uint8)
    return 255 - grey if random.random() < _INVERTED else grey


def _crop(depths: Floats, lines: Sequence[TrueLine], random: Random) -> tuple[Floats, Floats]:
    size = np.array(CROP[::-1])
    if lines and random.random() > _ANYWHERE:
        ends = lines[int(random.integers(len(lines)))].baseline[[0, -1]]
        centre = ends[0] + random.random() * (ends[1] - ends[0]) + random.uniform(-0.3, 0.3, 2) * size
    else:
        centre = random.random(2) * depths.shape[::-1]
    linear = _distortion(random)
    affine = np.vstack([linear, size / 2 - centre @ linear])
    crop = np.asarray(cv2.warpAffine(depths, affine.T, CROP[::-1]), np.float32) * np.float32(
        random.uniform(0.7, 1.3)
    )
    near = [line.moved(affine) for line in lines if _touches(moved(line.baseline[[0, -1]], affine), size)]
    maps = draw_maps(near, CROP)
    if random.random() < _STRIPS:  # a picture of just a line or two
        top = int(random.integers(CROP[0] // CELL // 2))
        bottom = top + int(random.uniform(1, 4) * LINE_HEIGHT / CELL)
        for rows in (slice(top), slice(bottom, None)):
            maps[:, rows] = draw_maps([], CROP)[:, rows]
        crop[: top * CELL] = crop[bottom * CELL :] = 0
    return crop, maps


def _distortion(random: Random) -> Points:
    degrees = random.uniform(-25, 25) if random.random() < _STEEP else random.normal(0, 2)
    angle = np.radians(degrees + 90 * random.choice(4, p=_QUARTER_TURNS))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.asarray(
        [[np.exp(random.normal(0, 0.15)), 0], [random.normal(0, 0.1), np.exp(random.normal(0, 0.06))]] @ turn
    )


def _touches(points: Points, size: Points) -> bool:
    return bool((points.max(0) > -LINE_HEIGHT).all() and (points.min(0) < size + LINE_HEIGHT).all())
