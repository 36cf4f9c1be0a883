"""Reading CTC scores: the best path, and the probability of a prefix."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from trainer.core.alphabet import BLANK

IMPOSSIBLE = -1e6
"""Stands for log 0 where infinity would turn differences into NaN."""


class Hypothesis(NamedTuple):
    """One reading of a line."""

    classes: list[int]
    score: float
    """CTC's log-probability, plus what the language models add."""
    prior: float = 0
    """What they add."""


def best_paths(log_probs: Tensor, inside: Tensor) -> list[list[int]]:
    """Greedy decoding: each frame's best class, with repeats merged and blanks removed."""
    paths = log_probs.argmax(-1).masked_fill(~inside, BLANK).cpu()
    kept = (paths != BLANK) & (paths != functional.pad(paths, (1, -1), value=BLANK))
    return [path[keep].tolist() for path, keep in zip(paths, kept, strict=True)]


class PrefixScorer:
    """CTC's probability that a line begins with each of several growing prefixes (Graves 2008).

    The usual recursion over frames is a cumulative sum in disguise, so a step is a few tensor
    operations. The sums cancel, hence double precision.
    """

    def __init__(self, log_probs: Tensor, inside: Tensor, beams: int) -> None:
        lines, _, classes = log_probs.shape
        only_blank = torch.where(torch.arange(classes) == BLANK, 0.0, IMPOSSIBLE)
        self._log_probs = torch.where(inside[..., None], log_probs, only_blank).double()
        self._probs = self._log_probs.exp()
        self._blank_sums = self._log_probs[:, None, :, BLANK].cumsum(-1)
        # (lines, beams, frames + 1): the prefix is written by this frame, and ends in a blank or not.
        self._after_blank = functional.pad(self._blank_sums, (1, 0)).expand(-1, beams, -1)
        self._after_character = torch.full_like(self._after_blank, IMPOSSIBLE)
        self._last = torch.full((lines, beams), BLANK)

    def scores(self) -> Tensor:
        """(lines, beams, classes): log-probability of each longer prefix; at `BLANK`, of ending here."""
        written = torch.logaddexp(self._after_blank, self._after_character)
        peak = written.amax(-1, keepdim=True)
        scores = ((written[..., :-1] - peak).exp() @ self._probs).log() + peak
        repeated = (self._after_blank[..., :-1] + self._emissions(self._last)).logsumexp(-1, keepdim=True)
        scores.scatter_(2, self._last[..., None], repeated)
        scores[..., BLANK] = written[..., -1]
        return scores

    def extend(self, parents: Tensor, classes: Tensor) -> None:
        """Make each beam its parent's prefix followed by its class; both are (lines, beams)."""
        lines = torch.arange(len(parents))[:, None]
        after_blank, after_character = (
            self._after_blank[lines, parents],
            self._after_character[lines, parents],
        )
        repeats = (classes == self._last[lines, parents])[..., None]
        ready = torch.where(repeats, after_blank, torch.logaddexp(after_blank, after_character))
        emissions = self._emissions(classes)
        self._after_character = _persist(ready, emissions.cumsum(-1))
        self._after_blank = _persist(self._after_character, self._blank_sums)
        self._last = classes

    def _emissions(self, classes: Tensor) -> Tensor:
        return self._log_probs[torch.arange(len(classes))[:, None], :, classes]


def _persist(entering: Tensor, sums: Tensor) -> Tensor:
    """Solve state[t] = (state[t - 1] + entering[t - 1]) * emission[t] in logs, from summed emissions."""
    state = (entering[..., :-1] - functional.pad(sums, (1, -1))).logcumsumexp(-1) + sums
    return functional.pad(state, (1, 0), value=IMPOSSIBLE)
