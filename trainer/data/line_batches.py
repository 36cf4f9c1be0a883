"""Training batches of lines.

Workers read, or render, and preprocess whole groups. A group reaches the device in one copy, and stays there while
there is room. Batches are cut from the groups and augmented on the device.
"""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainer.core.alphabet import Alphabet
from trainer.core.devices import memory_of, upload
from trainer.core.preprocessing import Pixels, Preprocessing
from trainer.data.augment import Integers, Widths, augment_lines, draw_stretches
from trainer.data.batch_shapes import BatchPlan, fixed_batches, tight_batches
from trainer.data.batches import Batch, frames_needed
from trainer.data.windows import Group, Piece, Position, Step, Windows, in_workers

_KEPT_SHARE = 0.4  # of an accelerator's memory
_KEPT_BYTES, _KEPT_LINES = 1 << 30, 20_000  # on a CPU, where only a small set comes round again


class _Strip(NamedTuple):
    """Preprocessed lines, end to end."""

    ink: Tensor | Pixels
    """(columns, height), so that each line is one block of memory."""
    widths: Integers
    least_widths: Integers
    """What CTC needs for each label."""
    classes: Integers
    lengths: Integers


@dataclass(frozen=True)
class LineBatches:
    windows: Windows
    alphabet: Alphabet
    preprocessing: Preprocessing
    stride: int
    """Pixel columns per CTC frame."""
    columns: int
    """Of all the lines in a batch."""
    augmentation: str
    device: torch.device

    def steps(
        self, start: Position, pieces: int, workers: int, frugal: bool = False
    ) -> Generator[Step, None, None]:
        """Pass over the set for ever. A `frugal` run keeps no more than a window on the device."""
        with closing(self._strips(start, workers, 0 if frugal else self._room())) as strips:
            for number in self.windows.numbers(start):
                groups = self.windows.groups(number)
                parts = list(itertools.islice(strips, len(groups)))
                count = self.windows.kept(groups, [len(part.widths) for part in parts])
                yield from self._steps_in(_Window(parts, count), number, start, pieces)

    def _steps_in(self, window: "_Window", number: int, start: Position, pieces: int) -> Iterator[Step]:
        random = self.windows.random(1, number)
        stretches = draw_stretches(self.augmentation, len(window.widths), random)
        widths = np.maximum((window.widths * stretches).round().astype(int), window.least_widths)
        if self.device.type == "cpu":
            plans = tight_batches(widths, window.lengths, self.columns, pieces)
        else:
            plans = fixed_batches(widths, window.lengths, self.columns, self.preprocessing.height, random)
        for batch, index in enumerate(random.permutation(len(plans))):
            if (number, batch) < start:
                continue
            plan, parts = plans[index], []
            for piece in range(min(pieces, len(plan.members))):
                own = plan._replace(members=plan.members[piece::pieces])
                load = partial(self._cut, window, own, widths[own.members], (2, number, batch, piece))
                parts.append(Piece(load, window.characters(own) / window.characters(plan)))
            yield Step(parts, plan.new_lines, Position(number, batch + 1))

    def _cut(self, window: "_Window", plan: BatchPlan, widths: Integers, purpose: Sequence[int]) -> Batch:
        stored, lengths = window.widths[plan.members], window.lengths[plan.members]
        if self.augmentation == "none":
            images = window.ink_of(plan.members, plan.width)
        else:
            ink, random = window.ink_of(plan.members, int(stored.max())), self.windows.random(*purpose)
            images = augment_lines(self.augmentation, ink, Widths(stored, widths, plan.width), random)
        on_device, labels = upload(widths, self.device), upload(window.labels_of(plan), self.device)
        return Batch(images, on_device, labels, tuple(widths.tolist()), tuple(lengths.tolist()))

    def _room(self) -> float:
        if self.device.type == "cpu":
            return _KEPT_BYTES * (len(self.windows.source) <= _KEPT_LINES)
        return _KEPT_SHARE * memory_of(self.device)

    def _strips(self, start: Position, workers: int, room: float) -> Generator[_Strip, None, None]:
        """Every window's groups, on the device."""
        kept: dict[Group, _Strip] = {}
        groups, ahead = itertools.tee(
            group for number in self.windows.numbers(start) for group in self.windows.groups(number)
        )
        jobs = (None if group in kept else group for group in ahead)
        lead, pinned = len(self.windows.groups(start.window)), self.device.type == "cuda"
        with closing(in_workers(self._prepare, jobs, workers, lead, pinned)) as prepared:
            for group, strip in zip(groups, prepared, strict=True):
                if strip is None or group in kept:
                    yield kept[group]
                    continue
                strip = strip._replace(ink=upload(strip.ink, self.device))
                if strip.ink.nbytes <= room and not group.synthetic:
                    kept[group], room = strip, room - strip.ink.nbytes
                yield strip

    def _prepare(self, group: Group | None) -> _Strip | None:
        if group is None:
            return None
        lines = self.windows.read(group)
        least = [frames_needed(line.text) * self.stride for line in lines]
        inks = [self._ink_of(line.grey(), width) for line, width in zip(lines, least, strict=True)]
        widths = np.array([each.shape[1] for each in inks])
        ink = np.ascontiguousarray(np.concatenate([each.T for each in inks]))
        labels = [self.alphabet.encode(line.text) for line in lines]
        return _Strip(
            # A tensor leaves a worker through shared memory. That is faster, but containers have little of it.
            ink if self.device.type == "cpu" else torch.from_numpy(ink),
            widths,
            np.array(least),
            np.fromiter(itertools.chain(*labels), np.int64),
            np.array(list(map(len, labels))),
        )

    def _ink_of(self, grey: Pixels, least_width: int) -> Pixels:
        ink = self.preprocessing(grey)
        return ink if ink.shape[1] >= least_width else self.preprocessing(grey, least_width)


class _Window:
    """The first `count` lines of several strips."""

    def __init__(self, strips: Sequence[_Strip], count: int) -> None:
        inks = [torch.as_tensor(strip.ink) for strip in strips]
        paper = inks[0].new_zeros(1, inks[0].shape[1])  # padding is read from this column
        self._ink = torch.cat([paper, *inks])
        widths, least, classes, lengths = map(np.concatenate, list(zip(*strips, strict=True))[1:])
        self.widths, self.least_widths, self.lengths = widths[:count], least[:count], lengths[:count]
        self._classes = np.append(0, classes)
        self._first_columns, self._first_classes = (1 + each.cumsum() - each for each in (widths, lengths))

    def characters(self, plan: BatchPlan) -> int:
        """As the losses count them, with line ends."""
        return int(self.lengths[plan.members].sum()) + len(plan.members)

    def ink_of(self, members: Integers, width: int) -> Tensor:
        device = self._ink.device
        spans = np.stack([self._first_columns[members], self.widths[members]])
        firsts, widths = upload(spans[..., None], device)
        columns = torch.arange(width, device=device)
        places = (firsts + columns) * (columns < widths)
        return self._ink.index_select(0, places.flatten()).view(len(members), width, -1).mT.contiguous()

    def labels_of(self, plan: BatchPlan) -> Integers:
        slots, firsts = np.arange(plan.label_slots), self._first_classes[plan.members, None]
        labels: Integers = self._classes[(firsts + slots) * (slots < self.lengths[plan.members, None])]
        return labels
