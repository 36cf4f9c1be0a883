"""Lines as the padded tensors that a network takes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainer.core.alphabet import BLANK, as_on_paper
from trainer.core.preprocessing import Pixels

# Kernels are compiled and tuned for each shape, so shapes are rounded up to keep them few.
WIDTH_STEP = 32
LABEL_STEP = 8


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


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def frames_needed(text: str) -> int:
    """CTC needs a frame for each character, and a blank frame between two equal ones."""
    return len(text) + sum(a == b for a, b in itertools.pairwise(as_on_paper(text)))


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
    padded = np.full((len(labels), round_up(max(lengths) + 1, LABEL_STEP)), BLANK, np.int64)
    for slot, label in zip(padded, labels, strict=True):
        slot[: len(label)] = label
    return torch.from_numpy(padded), lengths


def collate(images: Sequence[Pixels], labels: Sequence[Sequence[int]]) -> Batch:
    (stacked, widths), (padded, lengths) = stack_images(images), pad_labels(labels)
    return Batch(stacked, widths, padded, tuple(widths.tolist()), lengths)
