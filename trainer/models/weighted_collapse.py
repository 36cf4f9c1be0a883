"""Weighted collapse (Bluche 2016): attention picks out one line after another, and a BLSTM decodes them.

The attention also learns straight from where the lines are, and says when there is none left. In training it is
given the true line before, so that all of a page's steps are computed at once.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from trainer.core.alphabet import Kind
from trainer.data.batches import Batch, pad_labels
from trainer.data.page_batches import PageBatch
from trainer.models.blocks import BatchNorm, Layer, Recurrent, Stem, channels_first, channels_last
from trainer.models.losses import ctc_loss
from trainer.models.page_encoders import Mdlstm, apart, convolve_pages, tiled
from trainer.models.page_network import PageNetwork, Speller, Trace
from trainer.models.swift import swift_block

_BEFORE_THE_PAGE = -3.0
_GUIDE_WEIGHT = 0.3


class _WeightedCollapse(PageNetwork):
    down: int
    """Pixel rows per row of features."""
    first_row: float
    """The pixel row along which a line runs if it lies on the first row of features."""
    decoder: Recurrent

    def __init__(self, line_breaks: bool) -> None:
        """Without `line_breaks`, the lines are joined before they are decoded, and CTC is taken over them all."""
        super().__init__()
        self.line_breaks = line_breaks

    @abstractmethod
    def encode(self, images: Tensor, heights: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Grids of features: those to read, and those to find lines by, which may have fewer columns."""

    @abstractmethod
    def attend(self, features: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """Score each cell as part of the next line, and that there is no next line."""

    @abstractmethod
    def collapse(self, weights: Tensor, features: Tensor) -> Tensor:
        """One page's lines, from their (lines, rows, columns) weights."""

    def frames_of(self, lines: Tensor) -> Tensor:
        return lines

    def _step(self, features: Tensor, middles: Tensor, columns: int) -> tuple[Tensor, Tensor]:
        """From the rows that the lines before ran along to the next ones' log-weights, and the score of stopping."""
        middles = functional.adaptive_avg_pool1d(middles, features.shape[2])
        below = torch.arange(features.shape[1], device=middles.device)[:, None] - middles[:, None]
        previous = torch.stack([(-(below**2) / 4).exp(), below.tanh(), (below / 8).tanh()], -1)
        scores, stop = self.attend(features, previous.to(features.dtype))
        return functional.interpolate(scores.float(), columns, mode="linear").log_softmax(1), stop.float()

    def _log_probs(self, lines: Tensor, counts: Sequence[int]) -> tuple[Tensor, list[int]]:
        """Also returns their lengths. `counts` are each page's lines. Without line breaks, a row is a whole page."""
        frames = self.frames_of(lines)
        lengths = [frames.shape[1]] * len(frames)
        if not self.line_breaks:
            pages = [page.flatten(0, 1) for page in frames.split(list(counts))]
            frames, lengths = pad_sequence(pages, batch_first=True), list(map(len, pages))
        inside = (torch.arange(frames.shape[1]) < torch.tensor(lengths)[:, None]).to(lines.device)
        return self.head(self.decode(frames, inside)).float().log_softmax(-1), lengths

    def decode(self, frames: Tensor, inside: Tensor) -> Tensor:
        decoded: Tensor = self.decoder(frames, inside)
        return decoded

    def loss(self, batch: Batch) -> Tensor:
        assert isinstance(batch, PageBatch)
        features, signposts = self.encode(batch.images, batch.heights)
        rows, columns, counts = features.shape[1], features.shape[2], list(batch.line_counts)
        guides = ((batch.guides - self.first_row) / self.down).clamp(0, rows - 1)
        # Noise on the line before prepares the attention for its own.
        noisy = (
            guides
            + 0.4 * torch.randn_like(guides[:, :1])
            + 0.3 * torch.randn_like(guides[:, :1]) * torch.linspace(-1, 1, columns, device=guides.device)
        )
        before = torch.cat(
            [functional.pad(page, (0, 0, 1, 0), value=_BEFORE_THE_PAGE) for page in noisy.split(counts)]
        )
        pages = torch.tensor([page for page, count in enumerate(counts) for _ in range(count + 1)])
        last = torch.tensor([step == count for count in counts for step in range(count + 1)])
        log_weights, stop = self._step(signposts.index_select(0, pages.to(guides.device)), before, columns)
        log_weights = log_weights.index_select(0, torch.where(~last)[0].to(guides.device))
        offsets = (torch.arange(rows, device=guides.device)[:, None] - guides[:, None]).abs()
        true = (1 - offsets).clamp(min=0)
        guidance = -(true * log_weights).sum(1).mean()
        guidance = guidance + 2 * functional.binary_cross_entropy_with_logits(stop, last.to(stop))
        # Until the attention finds a line, the true course stands in, so that the decoder never learns from a blur.
        weights = log_weights.exp()
        astray = (weights.detach() * offsets).sum(1).mean(1)
        weights = torch.where(astray[:, None, None] < 1.2, weights, true)
        own_rows = [height // self.down for height in batch.heights]
        lines = [
            self.collapse(own[:, :n], page[:n])
            for own, page, n in zip(weights.split(counts), features, own_rows, strict=True)
        ]
        log_probs, lengths = self._log_probs(torch.cat(lines), counts)
        if not self.line_breaks:
            labels, label_lengths = pad_labels(batch.scripts)
            batch = replace(batch, labels=labels.to(guides.device), label_lengths=label_lengths)
        return ctc_loss(log_probs, lengths, batch) + _GUIDE_WEIGHT * guidance

    def read(self, image: Tensor, kinds: Sequence[Kind], spell: Speller) -> list[Trace]:
        from trainer.decoding.alignment import align  # numba is slow to import

        features, signposts = self.encode(image, [image.shape[1]])
        rows, columns = features.shape[1:3]
        middles, weights = [features.new_full((1, columns), _BEFORE_THE_PAGE)], []
        while True:
            log_weights, stop = self._step(signposts, middles[-1], columns)
            sharp = (3 * log_weights).softmax(1)
            middle = (sharp * torch.arange(rows, device=image.device)[:, None]).sum(1)
            if stop > 0 or (middle - middles[-1]).mean() < 0.5:
                break
            middles.append(middle)
            weights.append(log_weights.exp())
        if not weights:
            return []
        log_probs, _ = self._log_probs(self.collapse(torch.cat(weights), features[0]), [len(weights)])
        traces = []
        for scores, middle in zip(
            log_probs.reshape(len(weights), columns, -1).cpu(), middles[1:], strict=True
        ):
            if classes := spell(scores):
                frames, probs = align(scores.numpy(), np.array(classes))
                heights = middle[0].cpu().numpy()[frames] * self.down + self.first_row
                traces.append(Trace(classes, probs, np.column_stack([(frames + 0.5) * self.stride, heights])))
        return traces


class MdlstmCollapse(_WeightedCollapse):
    """As published: MDLSTM layers encode the page, and another is the attention."""

    down, stride, first_row, pages_a_line = 32, 8, 15.5, 300

    def __init__(
        self,
        classes: int,
        height: int,
        *,
        units: Sequence[int],
        channels: Sequence[int],
        attention: int,
        decoder: int,
        line_breaks: bool,
    ) -> None:
        super().__init__(line_breaks)
        self.encoder = nn.ModuleList(Mdlstm(*each) for each in zip([4, *channels], units, strict=False))
        self.between = nn.ModuleList(
            nn.Linear(4 * each * (8 if index < 2 else 1), channels[index]) for index, each in enumerate(units)
        )
        self.attention = Mdlstm(channels[-1] + 3, attention)
        self.score_head, self.stop_head = nn.Linear(4 * attention, 1), nn.Linear(4 * attention, 1)
        self.decoder = Recurrent(channels[-1], decoder, 1)
        self.head = nn.Linear(2 * decoder, classes)

    def encode(self, images: Tensor, heights: Sequence[int]) -> tuple[Tensor, Tensor]:
        features = tiled(images[..., None] / 255, 2, 2)
        for layer, between in zip(self.encoder[:2], self.between[:2], strict=True):
            features = _normalised(between(tiled(layer(features), 4, 2))).tanh()
        features = _normalised(self.between[2](self.encoder[2](features)))
        return features, features

    def attend(self, features: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        states = 4 * self.attention(torch.cat([features, previous], -1))
        return self.score_head(states)[..., 0], self.stop_head(states.amax((1, 2)))[:, 0]

    def collapse(self, weights: Tensor, features: Tensor) -> Tensor:
        return torch.einsum("lrc,rcf->lcf", weights.to(features.dtype), features)


def _normalised(features: Tensor) -> Tensor:
    return functional.layer_norm(features, features.shape[-1:])


class ConvolutionalCollapse(_WeightedCollapse):
    """Swift, cut in two. Its first convolutions see the page; the rest, and then the BLSTM, see each line."""

    _ON_THE_PAGE, _COARSER = 3, 8

    def __init__(
        self,
        classes: int,
        height: int,
        *,
        stem: Sequence[Layer],
        size: int,
        blocks: int,
        attention: int,
        decoder: int,
        line_breaks: bool,
    ) -> None:
        super().__init__(line_breaks)
        self.stem = Stem(height, stem, size, residual=True)
        self.stride, self.down = self.stem.stride, math.prod(layer[2] for layer in stem[: self._ON_THE_PAGE])
        self._window = height // self.down
        self.first_row = (height - 1) / 2 - self._window // 2 * self.down
        self.blocks = nn.ModuleList(swift_block(index, size) for index in range(blocks))
        self.norm = nn.LayerNorm(size)
        self.signposts = nn.Sequential(
            nn.Conv2d(stem[self._ON_THE_PAGE - 1][0], attention, (7, 3), padding=(3, 1), bias=False),
            BatchNorm(attention),
        )
        self.previous = nn.Linear(3, attention)
        self.rows = nn.LSTM(2 * attention, attention // 2, batch_first=True, bidirectional=True)
        self.near = nn.Conv2d(attention, attention, (3, 3), padding=1)
        self.row_head, self.score_head, self.stop_head = (nn.Linear(attention, 1) for _ in range(3))
        self.decoder = Recurrent(size, decoder, 1)
        self.decoder_head = nn.Linear(2 * decoder, size, bias=False)
        nn.init.zeros_(self.decoder_head.weight)  # so that a line model's weights read as well as they did
        self.head = nn.Linear(size, classes)

    def encode(self, images: Tensor, heights: Sequence[int]) -> tuple[Tensor, Tensor]:
        layers = partial(self.stem.convolve, layers=slice(self._ON_THE_PAGE))
        column, rows = convolve_pages(layers, images, heights, self.down)
        coarse = torch.unflatten(column, 1, (-1, self._COARSER)).mean(2)
        return apart(column, rows), channels_last(self.signposts(channels_first(apart(coarse, rows))))

    def attend(self, features: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """An LSTM down the rows finds the next line, and a convolution follows its bends."""
        cells = (features + self.previous(previous)).relu()
        rows, _ = self.rows(torch.cat([cells.amax(2), cells.mean(2)], -1))
        near = channels_last(self.near(channels_first(cells + rows[:, :, None]))).relu()
        return 4 * (self.score_head(near)[..., 0] + self.row_head(rows)), 4 * self.stop_head(rows.amax(1))[
            :, 0
        ]

    def collapse(self, weights: Tensor, features: Tensor) -> Tensor:
        """A line is as many rows of features as a line model would have had."""
        before = self._window // 2
        shifted = functional.pad(weights.to(features.dtype), (0, 0, self._window - 1 - before, before))
        windows = shifted.unfold(1, len(features), 1).flip(1)
        return torch.einsum("lwcr,rcf->lwcf", windows, features).contiguous()

    def frames_of(self, lines: Tensor) -> Tensor:
        features = self.stem.convolve(channels_first(lines), slice(self._ON_THE_PAGE, None))
        frames: Tensor = self.stem.collapse(channels_last(features).transpose(1, 2).flatten(2))
        # Padding is blank paper, and is read as such.
        inside = frames.new_ones(frames.shape[:2], dtype=torch.bool)
        for block in self.blocks:
            frames = frames + block(frames, inside)
        return frames

    def decode(self, frames: Tensor, inside: Tensor) -> Tensor:
        frames = self.norm(frames)
        decoded: Tensor = frames + self.decoder_head(self.decoder(frames, inside))
        return decoded
