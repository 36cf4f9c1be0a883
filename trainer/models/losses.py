"""Losses, each per character of the batch."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from trainer.core.alphabet import BLANK
from trainer.data.batches import Batch

IGNORED = -100


def characters_in(batch: Batch) -> int:
    """Line ends count, as the attention decoder has to predict them."""
    return sum(batch.label_lengths) + len(batch.label_lengths)


def ctc_loss(log_probs: Tensor, frames: Sequence[int], batch: Batch) -> Tensor:
    """CTC of (lines, frames, classes) log-probabilities."""
    counts, lengths = torch.tensor(frames), torch.tensor(batch.label_lengths)
    if log_probs.is_cuda:
        total = functional.ctc_loss(log_probs.transpose(0, 1), batch.labels, counts, lengths, reduction="sum")
    else:  # MPS too: it has no CTC kernel in some of the versions of torch that we support
        from trainer.models.cpu_kernels import Ctc  # numba is slow to import

        total = Ctc.apply(log_probs.cpu(), batch.labels.cpu(), counts, lengths).to(log_probs.device)
    return total / characters_in(batch)


def weighted_ctc_loss(log_probs: Tensor, frames: Sequence[int], batch: Batch, alpha: float) -> Tensor:
    """CTC that weighs frames aligned to a character by `alpha`, and blank frames by 1 - `alpha`.

    Weighing the classes within a frame instead shifts every alignment further from the blank than the
    last, and ends in doubled letters. The value is plain CTC, so that all models' curves compare.
    """
    scores = log_probs.detach().requires_grad_()
    plain = ctc_loss(scores.log_softmax(-1), frames, batch)
    (gradient,) = torch.autograd.grad(plain, scores)
    # CTC's gradient is probability minus alignment.
    blank_share = scores.detach()[..., BLANK].exp() - gradient[..., BLANK] * characters_in(batch)
    weights = alpha + (1 - 2 * alpha) * blank_share
    weighted = (weights[..., None] * gradient * log_probs).sum()
    return plain.detach() + (weighted - weighted.detach())


def previous_classes(labels: Tensor) -> Tensor:
    """A decoder's input under teacher forcing. Labels end in a blank, which becomes the start."""
    return labels.roll(1, dims=1)


def next_class_losses(scores: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy at each place of a decoder's (lines, length, classes) scores, and 0 after a line's end."""
    targets = labels.masked_fill((labels == BLANK).cumsum(1) > 1, IGNORED).flatten()
    losses = functional.cross_entropy(
        scores.float().flatten(0, 1), targets, ignore_index=IGNORED, reduction="none"
    )
    return losses.view_as(labels)
