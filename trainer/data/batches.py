"""Training batches: planned from widths alone in the main process, drawn by background workers.

The sequence of batches is a pure function of the seed, so a run resumes from a `Position`.
"""

import functools
import itertools
import signal
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from synthgen import UserError
from trainer.core.alphabet import BLANK, Alphabet, swap_order
from trainer.core.preprocessing import Pixels, Preprocessing
from trainer.data.augment import augment, draw_stretches
from trainer.data.lines import LineSource, Sample

_WINDOW_GROUPS = 16  # groups sorted by width together; this, not the data set, bounds memory
# Kernels are compiled and tuned for each shape, so shapes are rounded up to keep them few.
WIDTH_STEP = 32
_LABEL_STEP = 8


class Position(NamedTuple):
    """A place in the endless sequence of batches. Windows are counted across passes."""

    window: int = 0
    batch: int = 0


START = Position(0, 0)


class Cargo(NamedTuple):
    """What goes into one batch."""

    lines: Sequence[Sample]
    extents: Sequence[int]
    """The width that each line will have, or how many lines of each page are kept."""
    stretches: Sequence[float] = ()


@dataclass(frozen=True)
class Plan:
    """A `Cargo` and its place."""

    position: Position
    lines: Sequence[Sample]
    extents: Sequence[int]
    stretches: Sequence[float]
    following: Position
    step_lines: int
    """Like `following`, this covers the batches of all ranks."""


class Admixture(NamedTuple):
    """Synthetic lines among the real ones."""

    source: LineSource
    share: float

    def draw(self, real_lines: int, random: np.random.Generator) -> list[Sample]:
        wanted, lines = round(real_lines * self.share / (1 - self.share)), list[Sample]()
        while len(lines) < wanted:
            lines += self.source.read_group(int(random.integers(self.source.group_count)))
        return lines[:wanted]


def window_size(source: LineSource) -> float:
    return len(source) / -(-source.group_count // _WINDOW_GROUPS)


def _window_groups(group_count: int, seed: int, window: int) -> list[int]:
    windows_per_pass = -(-group_count // _WINDOW_GROUPS)
    pass_index, part = divmod(window, windows_per_pass)
    return list(map(int, _shuffled(group_count, seed, pass_index)[part::windows_per_pass]))


@functools.lru_cache(1)
def _shuffled(count: int, seed: int, pass_index: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, 0, pass_index]).permutation(count)


def share_out(plans: Iterator[Plan], rank: int, ranks: int) -> Iterator[Plan]:
    """One rank's plans. The sequence is endless, so no rank can run out before another."""
    while step := list(itertools.islice(plans, ranks)):
        yield replace(
            step[rank], following=step[-1].following, step_lines=sum(len(each.lines) for each in step)
        )


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """(lines, height, width) uint8, zero beyond each line's width."""
    widths: Tensor
    labels: Tensor
    """(lines, length) classes, followed by at least one `BLANK`."""
    host_widths: tuple[int, ...]
    """CTC wants its lengths on the host, and fetching them from the device would stall the step."""
    label_lengths: tuple[int, ...]
    following: Position = START
    step_lines: int = 0

    def pin_memory(self) -> "Batch":
        """Called by the data loader."""
        return replace(self, **{name: tensor.pin_memory() for name, tensor in self._tensors().items()})

    def to(self, device: torch.device) -> "Batch":
        overlap = device.type == "cuda"
        moved = {name: tensor.to(device, non_blocking=overlap) for name, tensor in self._tensors().items()}
        return replace(self, **moved)

    def _tensors(self) -> dict[str, Any]:
        return {"images": self.images, "widths": self.widths, "labels": self.labels}


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def frames_needed(text: str) -> int:
    """CTC needs a frame for each character, and a blank frame between two equal ones."""
    return len(text) + sum(a == b for a, b in itertools.pairwise(swap_order(text)))


def fill_by_pixels(widths: Sequence[int], columns: int) -> list[list[int]]:
    """Group indices by width so that no padded batch of several lines exceeds `columns`."""
    batches: list[list[int]] = []
    for index in sorted(range(len(widths)), key=lambda index: -widths[index]):
        if batches and (len(batches[-1]) + 1) * round_up(widths[batches[-1][0]], WIDTH_STEP) <= columns:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def stack_images(images: Sequence[Pixels]) -> tuple[Tensor, Tensor]:
    """Pad preprocessed lines with blank paper; return them and their widths."""
    widths = [image.shape[1] for image in images]
    stacked = np.zeros((len(images), images[0].shape[0], round_up(max(widths), WIDTH_STEP)), np.uint8)
    for slot, image in zip(stacked, images, strict=True):
        slot[:, : image.shape[1]] = image
    return torch.from_numpy(stacked), torch.tensor(widths)


def pad_labels(labels: Sequence[Sequence[int]]) -> tuple[Tensor, tuple[int, ...]]:
    lengths = tuple(map(len, labels))
    padded = np.full((len(labels), round_up(max(lengths) + 1, _LABEL_STEP)), BLANK, np.int64)
    for slot, label in zip(padded, labels, strict=True):
        slot[: len(label)] = label
    return torch.from_numpy(padded), lengths


def collate(images: Sequence[Pixels], labels: Sequence[Sequence[int]]) -> Batch:
    (stacked, widths), (padded, lengths) = stack_images(images), pad_labels(labels)
    return Batch(stacked, widths, padded, tuple(widths.tolist()), lengths)


@dataclass(frozen=True)
class BatchMaker(Dataset[Batch | UserError]):
    """Plans batches, and turns a plan into tensors."""

    alphabet: Alphabet
    preprocessing: Preprocessing
    stride: int
    """Pixel columns per CTC frame."""
    pixels: int
    augmentation: str
    seed: int

    def plans(self, source: LineSource, start: Position, extra: Admixture | None = None) -> Iterator[Plan]:
        """Pass over the source for ever, each time in another order."""
        for window in itertools.count(start.window):
            random = np.random.default_rng([self.seed, 1, window])
            groups = _window_groups(source.group_count, self.seed, window)
            lines = [line for group in groups for line in source.read_group(group)]
            if extra:
                lines += extra.draw(len(lines), random)
            for number, cargo in enumerate(self.pack(lines, window, random)):
                if (position := Position(window, number)) >= start:
                    yield Plan(position, *cargo, Position(window, number + 1), len(cargo.lines))

    def pack(self, lines: Sequence[Sample], window: int, random: np.random.Generator) -> list[Cargo]:
        """Divide a window's lines into batches, in the order in which they are to be learned."""
        stretches = draw_stretches(self.augmentation, len(lines), random)
        widths = [self._width(line, stretch) for line, stretch in zip(lines, stretches, strict=True)]
        batches = fill_by_pixels(widths, self.pixels // self.preprocessing.height)
        random.shuffle(batches)
        return [
            Cargo([lines[i] for i in members], [widths[i] for i in members], stretches[members].tolist())
            for members in batches
        ]

    def _width(self, line: Sample, stretch: float) -> int:
        return max(
            self.preprocessing.width_for(line.aspect * stretch), frames_needed(line.text) * self.stride
        )

    def __getitem__(self, plan: Plan) -> Batch | UserError:
        try:
            greys = [line.grey() for line in plan.lines]
        except UserError as error:
            return error  # raised in a worker, its message would be buried in a traceback
        batch = self.load(plan, greys, np.random.default_rng([self.seed, 2, *plan.position]))
        return replace(batch, following=plan.following, step_lines=plan.step_lines)

    def load(self, plan: Plan, greys: Sequence[Pixels], random: np.random.Generator) -> Batch:
        images = [self.preprocessing(grey, width) for grey, width in zip(greys, plan.extents, strict=True)]
        images = [
            augment(self.augmentation, *each, random) for each in zip(images, plan.stretches, strict=True)
        ]
        return collate(images, [self.alphabet.encode(line.text) for line in plan.lines])

    def batches(
        self, plans: Iterator[Plan], workers: int, pinned: bool = False
    ) -> Generator[Batch, None, None]:
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=plans,
            num_workers=workers,
            pin_memory=pinned,
            worker_init_fn=_start_worker,
        )
        for batch in loader:
            if isinstance(batch, UserError):
                raise batch
            yield batch


def _start_worker(_: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process saves its state, then stops us
    cv2.setNumThreads(0)
