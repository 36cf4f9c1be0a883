"""Dividing a window's lines into batches of about equal area."""

from typing import NamedTuple

import numpy as np

from trainer.data.augment import Integers
from trainer.data.batches import LABEL_STEP, WIDTH_STEP, round_up

# In line heights. They are closest together where most lines are, and the last holds the widest that we accept.
_FIXED_WIDTHS = (2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 23, 26, 31, 40, 80, 320)
_CHARACTERS_A_HEIGHT = 4.5  # a line with more goes into a wider shape


class BatchPlan(NamedTuple):
    members: Integers
    width: int
    label_slots: int
    new_lines: int
    """The other members only fill up the shape."""


def tight_batches(widths: Integers, lengths: Integers, columns: int, pieces: int) -> list[BatchPlan]:
    """For a CPU, which pays for all padding. Batches divide evenly into `pieces`, so that cores finish together."""
    padded = -(-widths // WIDTH_STEP) * WIDTH_STEP
    order, plans = np.lexsort((-lengths, -padded)), []
    while len(order):
        width = int(padded[order[0]])
        count = max(round(columns / width / pieces) * pieces, 1)
        members, order = order[:count], order[count:]
        plans.append(
            BatchPlan(members, width, round_up(int(lengths[members].max()) + 1, LABEL_STEP), len(members))
        )
    return plans


def fixed_batches(
    widths: Integers, lengths: Integers, columns: int, height: int, random: np.random.Generator
) -> list[BatchPlan]:
    """For an accelerator, where each new shape can cost a second of planning. There are at most 16."""
    shape_widths = np.array([round_up(each * height, WIDTH_STEP) for each in _FIXED_WIDTHS])
    slots = np.array([round_up(int(each * _CHARACTERS_A_HEIGHT) + 1, LABEL_STEP) for each in _FIXED_WIDTHS])
    # A label can ask for more room than any picture has.
    shape_widths[-1], slots[-1] = max(shape_widths[-1], widths.max()), max(slots[-1], lengths.max() + 1)
    counts = np.maximum(columns // shape_widths, 1)
    counts -= counts % 8 * (counts >= 32)  # these can be halved, when memory runs out
    shapes = np.maximum(np.searchsorted(shape_widths, widths), np.searchsorted(slots, lengths + 1))
    order, plans = np.lexsort((random.random(len(shapes)), -shapes)), []
    while len(order):
        shape = shapes[order[0]]
        members, order = order[: counts[shape]], order[counts[shape] :]
        new_lines = len(members)
        if new_lines < counts[shape]:
            # Other lines fill the last batch, in a wider shape if too few are narrow enough.
            while (shapes <= shape).sum() < counts[shape] and shape < shapes.max():
                shape += 1
                if counts[shape] < new_lines:
                    members, order, new_lines = (
                        members[: counts[shape]],
                        members[counts[shape] :],
                        counts[shape],
                    )
            others = random.permutation(np.setdiff1d(np.flatnonzero(shapes <= shape), members))
            members = np.resize(np.concatenate([members, others]), counts[shape])
        plans.append(BatchPlan(members, int(shape_widths[shape]), int(slots[shape]), int(new_lines)))
    return plans
