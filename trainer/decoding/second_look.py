"""Reading a doubtful line again in another shape, on which the network makes other mistakes."""

from collections.abc import Sequence

import cv2
import numpy as np

from trainer.core.preprocessing import Pixels
from trainer.decoding.ctc import Hypothesis
from trainer.decoding.ngrams import Array
from trainer.decoding.path_sums import log_likelihood

_CLOSE = 0.4  # nats. About half of all real lines have a rival so close, and they bring most of the gain.
_TALLER, _SLANT = 1.2, 0.25


def is_doubtful(proposals: Sequence[Hypothesis]) -> bool:
    return len(proposals) > 1 and proposals[0].score - proposals[1].score < _CLOSE


def other_shape(ink: Pixels) -> Pixels:
    """It keeps the width, so that any reading of one look fits into the frames of the other."""
    middle = (len(ink) - 1) / 2
    matrix = np.array([[1, _SLANT, -_SLANT * middle], [0, _TALLER, (1 - _TALLER) * middle]])
    return np.asarray(cv2.warpAffine(ink, matrix, ink.shape[::-1]), np.uint8)


def pooled(looks: Sequence[tuple[Array, Sequence[Hypothesis]]]) -> list[Hypothesis]:
    """The proposals of all looks, the best first, once CTC's part of each score is the mean over the looks.

    A look is a line's log-probabilities, and what the search has found in them.
    """
    readings: dict[tuple[int, ...], Hypothesis] = {}
    for _, proposals in looks:
        for each in proposals:
            if (key := tuple(each.classes)) not in readings:
                seen = np.mean([log_likelihood(log_probs, each.classes) for log_probs, _ in looks])
                readings[key] = each._replace(score=float(seen) + each.prior)
    return sorted(readings.values(), key=lambda each: -each.score)
