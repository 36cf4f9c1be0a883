"""The order in which a set is learned: pass after pass, in windows of a few groups of lines.

The order is a pure function of the seed, so a run resumes from a `Position`.
"""

import functools
import itertools
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from synthgen import UserError
from trainer.data.lines import LineSource

WINDOW_GROUPS = 16


class Position(NamedTuple):
    """A place in the endless sequence of batches. Windows are counted across passes."""

    window: int = 0
    batch: int = 0


class Piece(NamedTuple):
    """The part of a batch that one core, or one pass through a GPU, computes."""

    load: Callable[[], Any]
    share: float
    """Of the batch's loss."""


class Step(NamedTuple):
    """The work for one update of the weights."""

    pieces: Sequence[Piece]
    samples: int
    following: Position


class SyntheticMix(NamedTuple):
    """Synthetic lines among the real ones."""

    source: LineSource
    share: float


class Group(NamedTuple):
    synthetic: bool
    number: int


@dataclass(frozen=True)
class Windows:
    """One process's windows. A window's lines are sorted into batches together, so its size bounds memory."""

    source: LineSource
    seed: int
    mix: SyntheticMix | None = None
    size: int = WINDOW_GROUPS
    """In groups."""
    processes: int = 1
    """They take windows in turn."""

    @property
    def _per_pass(self) -> int:
        return -(-self.source.group_count // self.size)

    @property
    def mean_lines(self) -> float:
        return len(self.source) / self._per_pass

    def numbers(self, start: Position) -> Iterator[int]:
        return itertools.count(start.window, self.processes)

    def groups(self, window: int) -> list[Group]:
        """The real ones first. The synthetic ones hold more lines than `kept` wants."""
        pass_index, part = divmod(window, self._per_pass)
        real = _shuffled(self.source.group_count, self.seed, pass_index)[part :: self._per_pass]
        groups = [Group(False, int(number)) for number in real]
        if self.mix:
            extra, share = self.mix
            count = self.mean_lines * share / (1 - share) * extra.group_count / len(extra)
            drawn = self.random(3, window).integers(extra.group_count, size=int(1.1 * count) + 1)
            groups += [Group(True, int(number)) for number in drawn]
        return groups

    def read(self, group: Group) -> Sequence[Any]:
        return (self.mix.source if self.mix and group.synthetic else self.source).read_group(group.number)

    def kept(self, groups: Sequence[Group], sizes: Sequence[int]) -> int:
        """How many of the groups' lines, counted from the first, give the synthetic ones their share."""
        real = sum(size for group, size in zip(groups, sizes, strict=True) if not group.synthetic)
        return min(round(real / (1 - self.mix.share)), sum(sizes)) if self.mix else real

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])


@functools.lru_cache(1)
def _shuffled(count: int, seed: int, pass_index: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, 0, pass_index]).permutation(count)


def in_workers[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int, ahead: int, pinned: bool = False
) -> Generator[Result, None, None]:
    """Like `map`, in background processes that stay about `ahead` jobs ahead."""
    loader = DataLoader(
        _Calls(function),
        batch_size=None,
        sampler=jobs,
        num_workers=workers,
        collate_fn=_unchanged,
        pin_memory=pinned,
        prefetch_factor=max(-(-ahead // workers), 2) if workers else None,
        worker_init_fn=_start_worker,
        # Python's default would have each worker import torch anew, and run a script that has no main guard again.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
    )
    for result in loader:
        if isinstance(result, UserError):
            raise result
        yield result


@dataclass(frozen=True)
class _Calls(Dataset[Any]):
    function: Callable[[Any], Any]

    def __getitem__(self, job: Any) -> Any:
        try:
            return self.function(job)
        except UserError as error:
            return error  # raised in a worker, its message would be buried in a traceback


def _unchanged(result: Any) -> Any:
    return result


def _start_worker(_: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process saves its state, then stops us
    cv2.setNumThreads(0)
