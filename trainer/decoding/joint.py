"""Searching with an attention decoder: held to the picture by CTC, or alone."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from trainer.core.alphabet import BLANK
from trainer.decoding.ctc import Hypothesis, PrefixScorer

NextLogProbs = Callable[[Tensor, Tensor], Tensor]
"""Given which earlier beam each beam continues and with what class, scores the class after that."""


PROPOSALS, DECODER_WEIGHT, _MOST_GAP = 8, 0.6, 8.0


def rescore(
    proposals: Sequence[Sequence[Hypothesis]],
    likelihoods: Callable[[list[int], list[list[int]]], list[float]],
    weight: float = DECODER_WEIGHT,
) -> list[list[Hypothesis]]:
    """Each line's proposals, the best first, once the decoder's log-probability is added to their scores.

    `likelihoods` takes the line and the classes of each proposal. A decoder alone may loop, skip words or invent an
    ending. Here it can only choose among readings that CTC finds likely.
    """
    close = [[each for each in line if each.score > line[0].score - _MOST_GAP] for line in proposals]
    rivals = [(number, each) for number, line in enumerate(close) if line[1:] for each in line]
    added = (
        likelihoods([number for number, _ in rivals], [each.classes for _, each in rivals]) if rivals else []
    )
    ranked = [[] if line[1:] else line for line in close]
    for (number, each), more in zip(rivals, added, strict=True):
        ranked[number].append(each._replace(score=each.score + weight * more))
    return [sorted(line, key=lambda each: -each.score) for line in ranked]


def joint_search(
    log_probs: Tensor, inside: Tensor, next_log_probs: NextLogProbs, beams: int = 3, ctc_weight: float = 0.5
) -> list[list[int]]:
    """Return each line's best classes under both scores.

    A decoder alone may loop, skip words or invent an ending. CTC gives such text no probability, and
    none at all to text longer than the line's frames.
    """
    lines, frames, class_count = log_probs.shape
    line = torch.arange(lines)[:, None]
    prefixes = PrefixScorer(log_probs, inside, beams)
    parents = torch.arange(beams).expand(lines, -1)
    written = torch.full((lines, beams, 1), BLANK)
    decoder_scores = torch.where(parents == 0, 0.0, -torch.inf)  # all beams start alike, so one counts
    best_scores = torch.full((lines,), -torch.inf, dtype=torch.float64)
    best: list[list[int]] = [[] for _ in range(lines)]
    for _ in range(frames + 1):
        following = next_log_probs((line * beams + parents).flatten(), written[..., -1].flatten())
        extended = decoder_scores[..., None] + following.view(lines, beams, -1)
        scores = ctc_weight * prefixes.scores() + (1 - ctc_weight) * extended

        ending_scores, ending_beams = scores[..., BLANK].max(1)
        for index in (ending_scores > best_scores).nonzero().flatten().tolist():
            best[index] = written[index, ending_beams[index], 1:].tolist()
        best_scores = torch.maximum(best_scores, ending_scores)

        scores[..., BLANK] = -torch.inf
        open_scores, choices = scores.flatten(1).topk(beams)
        if not (open_scores[:, 0] > best_scores).any():  # scores only fall as a prefix grows
            break
        parents, classes = choices // class_count, choices % class_count
        decoder_scores = extended.flatten(1).gather(1, choices).masked_fill(open_scores.isinf(), -torch.inf)
        written = torch.cat([written[line, parents], classes[..., None]], -1)
        prefixes.extend(parents, classes)
    return best


def attention_search(inside: Tensor, next_log_probs: NextLogProbs) -> list[list[int]]:
    """The decoder's best class at each step. A line that loops is cut off at one character for each frame."""
    room, lines = inside.sum(1), torch.arange(len(inside))
    written = [torch.full_like(lines, BLANK)]
    while (going := room >= len(written)).any():
        written.append(next_log_probs(lines, written[-1]).argmax(-1).masked_fill(~going, BLANK))
        room = room.masked_fill(written[-1] == BLANK, 0)
    return [line[line != BLANK].tolist() for line in torch.stack(written, 1)]
