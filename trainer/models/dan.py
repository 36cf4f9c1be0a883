"""DAN and Faster DAN (Coquenet et al. 2023): one decoder writes a page's text and its layout tags.

In place of pretraining on lines, the encoder learns CTC along each true line all the while. CTC's alignment also
tells the decoder's pointer where each character is.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.core.alphabet import BLANK, Kind
from trainer.data.batches import Batch, round_up
from trainer.data.page_batches import PageBatch
from trainer.models.blocks import Layer, Stem
from trainer.models.dan_decoder import PADDING, DanDecoder, Memory, Queries
from trainer.models.dan_orders import (
    Cell,
    Limits,
    Query,
    Token,
    lessons,
    write_in_parallel,
    write_in_sequence,
)
from trainer.models.losses import IGNORED, ctc_loss
from trainer.models.page_encoders import FullyConvolutional, apart, convolve_pages
from trainer.models.page_network import PageNetwork, Speller, Trace
from trainer.models.swift import swift_block

MOST_TOKENS, MOST_PARTS = 10_000, 400
_PIECE, _RUN, _INKED = 8, 30, 90  # columns, pieces, a level of ink
_STRAYING = 0.1  # how often a cursor is a cell off in training
_OUTLINE_WEIGHT = 4.0  # tags and the starts of lines are few, and a mistake in them costs whole lines
_POINTER_WEIGHT = 0.5
_PADDED = Query(BLANK, 0, 0, PADDING, 0, 0, True), Token(IGNORED)


class _Dan(PageNetwork):
    decoders = ("attention",)
    down: int
    first_row: float
    """The pixel row along which a line runs if it lies on the first row of cells."""

    def __init__(
        self,
        classes: int,
        features: int,
        *,
        in_parallel: bool,
        history: Sequence[int],
        errors: float,
        pages_a_line: int,
        decoder: dict[str, Any],
    ) -> None:
        """`errors` is the share of the decoder's input that training replaces at random."""
        super().__init__()
        self.in_parallel, self.errors, self.pages_a_line = in_parallel, errors, pages_a_line
        self.norm, self.head = nn.LayerNorm(features), nn.Linear(features, classes)
        self.decoder = DanDecoder(classes, features, by_line=in_parallel, history=history, **decoder)

    @abstractmethod
    def encode(self, images: Tensor, heights: Sequence[int]) -> Tensor:
        """(pages, rows, columns, features)"""

    def loss(self, batch: Batch) -> Tensor:
        assert isinstance(batch, PageBatch)
        cells = self.encode(batch.images, batch.heights)
        ctc, pages = self._place_characters(cells, batch)
        queries, classes, rows, columns = self.teach(pages, cells.device)
        if self.training:
            queries = self._corrupt(queries, batch.kinds)
        guide, wide, (_, height, width, _) = self.decoder.guide, queries.wide, cells.shape
        starts = torch.where(rows < 0, height * width, rows * width + columns)[:, :wide]
        is_start = starts.new_zeros(len(pages), height * width + 1).scatter_(1, starts, 1)[:, :-1] > 0
        memory = self.decoder.start(cells, is_start)
        answers = self.decoder(queries, memory)
        # A token that has no place sorts after all the cells, which is where the pointer has its place for none.
        chosen = answers.wide_pointers.gather(
            2, torch.searchsorted(memory.places, starts.contiguous())[..., None]
        )
        weights, extra = (classes != IGNORED).float(), ctc
        if guide and memory.start_scores is not None:
            places = guide.place_in_window(rows - queries.rows, columns - queries.columns)
            places = places.masked_fill(rows < 0, guide.rows * guide.columns)[:, wide:, None]
            chosen = torch.cat([chosen, answers.window_pointers.gather(2, places)], 1)
            weights[:, :wide] *= _OUTLINE_WEIGHT
            found = functional.binary_cross_entropy_with_logits(
                memory.start_scores, is_start.float(), reduction="sum"
            )
            extra = ctc + found / sum(map(len, pages))
        losses = functional.cross_entropy(answers.scores.mT, classes, reduction="none", ignore_index=IGNORED)
        total: Tensor = ((losses - _POINTER_WEIGHT * chosen[..., 0]) * weights).sum()
        return total / sum(map(len, pages)) + extra

    def _place_characters(self, cells: Tensor, batch: PageBatch) -> tuple[Tensor, list[list[Token]]]:
        """CTC along each line, and the pages' tokens with the cells that it gives their characters."""
        from trainer.decoding.alignment import align  # numba is slow to import

        labels, (_, height, width, _) = batch.labels.cpu().numpy(), cells.shape
        # A line too short for its label, such as one written upwards, repeats its columns.
        needed = (labels[:, 1:] == labels[:, :-1]).sum(1, where=labels[:, 1:] != BLANK) + batch.label_lengths
        starts, stops = np.array(batch.spans).T[:, :, None]
        counts = np.maximum(stops - starts, needed[:, None])
        columns = np.minimum(
            starts + np.arange(round_up(counts.max(), 8)) * (stops - starts) // counts, width - 1
        )
        drift = 0.5 * (torch.rand(len(labels), 1) - 0.5) * self.training
        guides = (
            ((batch.guides.cpu() - self.first_row) / self.down + drift)
            .round()
            .clamp(0, height - 1)
            .long()
            .numpy()
        )
        rows = np.take_along_axis(guides, columns, 1)
        places = torch.from_numpy((np.array(batch.line_pages)[:, None] * height + rows) * width + columns)
        frames = (
            cells.flatten(0, 2).index_select(0, places.flatten().to(cells.device)).view(*places.shape, -1)
        )
        log_probs = self.head(frames).float().log_softmax(-1)
        found: list[Cell] = []
        for line, scores in enumerate(log_probs.detach().cpu().numpy()):
            at, _ = align(scores[: counts[line, 0]], labels[line, : batch.label_lengths[line]])
            found += zip(rows[line, at].tolist(), columns[line, at].tolist(), strict=True)
        cell = iter(found)
        pages = [
            [Token(each, next(cell) if batch.kinds[each] == Kind.CHARACTER else None) for each in script]
            for script in batch.scripts
        ]
        return ctc_loss(log_probs, counts[:, 0].tolist(), batch), pages

    def teach(
        self, pages: Sequence[Sequence[Token]], device: torch.device
    ) -> tuple[Queries, Tensor, Tensor, Tensor]:
        """All the queries of some pages, and the class, row and column of each one's answer."""
        groups: list[list[list[tuple[Query, Token]]]] = [[[] for _ in pages] for _ in range(2)]
        for page, tokens in enumerate(pages):
            for lesson in lessons(tokens, self.in_parallel):
                groups[bool(self.decoder.guide) and not lesson[0].wide][page].append(lesson)
        sizes = [round_up(max(map(len, group)), step) for group, step in zip(groups, (8, 32), strict=True)]
        table = [
            [
                (*query[:6], token.cls, *(token.cell or (-1, -1)))
                for group, size in zip(groups, sizes, strict=True)
                for query, token in group[page] + [_PADDED] * (size - len(group[page]))
            ]
            for page in range(len(pages))
        ]
        classes, lines, places, times, rows, columns, *answers = torch.tensor(table, device=device).unbind(2)
        return (
            Queries(classes, lines, places, times, rows, columns, sizes[0]),
            answers[0],
            answers[1],
            answers[2],
        )

    def _corrupt(self, queries: Queries, kinds: Sequence[Kind]) -> Queries:
        """Mistakes of the kind that the decoder will have to recover from. Faster DAN's touch only characters."""
        classes = queries.classes
        allowed = torch.tensor(
            [kind == Kind.CHARACTER or (kind != Kind.END and not self.in_parallel) for kind in kinds],
            device=classes.device,
        )
        others = torch.multinomial(allowed.float(), classes.numel(), replacement=True).view_as(classes)
        chances = torch.rand(3, *classes.shape, device=classes.device)
        strays = (chances[1:] < _STRAYING / 2).long() - (chances[1:] > 1 - _STRAYING / 2).long()
        return queries._replace(
            classes=torch.where((chances[0] < self.errors) & allowed[classes], others, classes),
            rows=queries.rows + strays[0],
            columns=queries.columns + strays[1],
        )

    def read(self, image: Tensor, kinds: Sequence[Kind], spell: Speller) -> list[Trace]:
        return [
            Trace(
                [token.cls for token in part],
                np.array([token.prob for token in part]),
                np.array([token.cell or (0, 0) for token in part])[:, ::-1] * [self.stride, self.down]
                + [self.stride / 2, self.first_row],
            )
            for part in self.write(self.look(image), kinds)
        ]

    def look(self, image: Tensor) -> Memory:
        return self.decoder.start(self.encode(image, [image.shape[1]]))

    def write(self, memory: Memory, kinds: Sequence[Kind]) -> list[list[Token]]:
        rows, columns = memory.rows, memory.columns
        limits = Limits(min(8 * rows, MOST_PARTS), columns, min(rows * columns // 3, MOST_TOKENS))
        # A line holds only characters and its end, and there is no line to end between lines.
        barred = {
            wide: torch.tensor(
                [0 if kind in allowed else -math.inf for kind in kinds], device=memory.places.device
            )
            for wide, allowed in (
                (True, set(Kind) - {Kind.LINE_END}),
                (False, {Kind.CHARACTER, Kind.LINE_END}),
            )
        }
        ask = partial(self._ask, memory, kinds, barred)
        if self.in_parallel:
            return write_in_parallel(ask, limits)
        return write_in_sequence(ask, limits, kinds.index(Kind.LINE_END))

    def _ask(
        self, memory: Memory, kinds: Sequence[Kind], barred: dict[bool, Tensor], asked: Sequence[Query]
    ) -> list[Token]:
        wide, guide = asked[0].wide, self.decoder.guide
        classes, lines, places, times, rows, columns, _ = torch.tensor(
            [asked], device=memory.places.device
        ).unbind(2)
        queries = Queries(classes, lines, places, times, rows, columns, len(asked) * (wide or not guide))
        answers = self.decoder.step(queries, memory, asked[0].time)
        probs, chosen = (answers.scores[0] + barred[wide]).softmax(-1).max(-1)
        if guide and not wide:
            steps = guide.best_steps(answers.window_pointers[0, :, :-1])
            cells = [
                (query.row + down, query.column + along)
                for query, (down, along) in zip(asked, steps, strict=True)
            ]
        else:
            best = memory.places[0, answers.wide_pointers[0, :, :-1].argmax(-1)]
            cells = [divmod(place, memory.columns) for place in best.tolist()]
        return [
            Token(cls, cell if kinds[cls] == Kind.CHARACTER and cell[1] < memory.columns else None, prob)
            for cls, cell, prob in zip(chosen.tolist(), cells, probs.tolist(), strict=True)
        ]


class PublishedDan(_Dan):
    down, stride, first_row = FullyConvolutional.down, FullyConvolutional.stride, 0.0

    def __init__(
        self, classes: int, height: int, *, channels: Sequence[int], features: int, **rest: Any
    ) -> None:
        super().__init__(classes, features, **rest)
        self.encoder = FullyConvolutional(channels, features)

    def encode(self, images: Tensor, heights: Sequence[int]) -> Tensor:
        cells: Tensor = self.norm(self.encoder(images))
        return cells


class SwiftDan(_Dan):
    """Its encoder is the start of Swift, which reads along every 16th row of the page as if a line ran there."""

    def __init__(
        self,
        classes: int,
        height: int,
        *,
        stem: Sequence[Layer],
        size: int,
        blocks: Sequence[int],
        **rest: Any,
    ) -> None:
        """`blocks` are those of Swift to keep."""
        super().__init__(classes, size, **rest)
        self.stem = Stem(height, stem, size, residual=True)
        self.stride, self.down = self.stem.stride, math.prod(layer[2] for layer in stem)
        self._window = height // self.down
        self.first_row = (height - 1) / 2 - self._window // 2 * self.down
        self.blocks = nn.ModuleDict({str(index): swift_block(index, size) for index in blocks})

    def encode(self, images: Tensor, heights: Sequence[int]) -> Tensor:
        column, rows = convolve_pages(self.stem.convolve, images, heights, self.down)
        pieces = torch.unflatten(column, 1, (-1, _PIECE))
        padded = functional.pad(
            pieces, (0, 0, 0, 0, 0, 0, self._window // 2, (self._window - 1) // 2)
        ).flatten(0, 1)
        inked = self._inked_pieces(images, heights)
        # They are set end to end in runs of one length, each with a neighbour at both ends.
        runs = functional.pad(inked, (1, 1 + -len(inked) % _RUN)).unfold(0, _RUN + 2, _RUN)
        places = runs.flatten()[:, None] + pieces.shape[1] * torch.arange(self._window, device=inked.device)
        windows = torch.cat([padded.index_select(0, row) for row in places.unbind(1)], -1)
        frames = self.stem.collapse(windows.view(len(runs), -1, windows.shape[-1]))
        for block in self.blocks.values():
            frames = frames + block(frames, frames.new_ones(1, 1))
        frames = self.norm(frames[:, _PIECE:-_PIECE]).view(-1, _PIECE, frames.shape[-1])[: len(inked)]
        cells = frames.new_zeros(pieces.shape[0] * pieces.shape[1], *frames.shape[1:]).index_copy(
            0, inked, frames
        )
        return apart(cells.view(*column.shape[:2], -1), rows)

    def _inked_pieces(self, images: Tensor, heights: Sequence[int]) -> Tensor:
        """Half of a page is blank. The costly layers get only the pieces of rows with ink in or beside them."""
        column = torch.cat([image[:height] for image, height in zip(images, heights, strict=True)])
        darkest = column.view(len(column) // self.down, self.down, -1, _PIECE * self.stride).amax(1).amax(2)
        near = functional.max_pool1d(darkest[None].float(), 3, 1, 1).flatten()
        near[0] = 255  # so that there is one even on a blank page
        return torch.where(near > _INKED)[0]
