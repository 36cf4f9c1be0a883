"""The decoder of DAN and Faster DAN, which differ only in the order in which it is asked for tokens.

Beside each token it points at the cell where that is written. A decoder with a `window` is also told where it last
pointed, its cursor: within a line it then attends only to the cells just ahead, and between lines to the whole page.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.models.blocks import (
    ChannelDropout,
    KeysValues,
    SelfAttention,
    attend,
    channels_first,
    channels_last,
    feed_forward,
    sinusoids,
    split_heads,
)

SECOND_PASS = 1 << 20
"""The time at which Faster DAN's second pass begins."""
PADDING = 1 << 22
_ROW_BINS = (-16, -6, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 24)
_COLUMN_BINS = (-96, -48, -24, -12, -6, -3, 2, 5, 10, 20, 40, 80)
_VISITED = 1, 5  # rows and columns around the start of a line that has been read
_BIAS_SCALE, _COARSER = 8.0, 4


class Queries(NamedTuple):
    """The tokens written so far, each (pages, tokens)."""

    classes: Tensor
    lines: Tensor
    indices: Tensor
    times: Tensor
    """A token sees those whose time is not later than its own."""
    rows: Tensor
    columns: Tensor
    """With `rows`, the cursor."""
    wide: int
    """The first so many attend to the whole page, and the others to a window."""


class Answers(NamedTuple):
    scores: Tensor
    wide_pointers: Tensor
    """Over the page's cells, and last for a token that has no place."""
    window_pointers: Tensor


@dataclass
class Memory:
    """What the decoder has computed about some pages so far."""

    cells: list[Tensor]
    """Keys beside values, for each layer or for all: (pages, rows * columns, 2 * size)."""
    heads: list[KeysValues]
    rows: int
    columns: int
    visited: Tensor
    times: Tensor
    past: list[KeysValues | None]

    def forget(self, kept: int) -> None:
        self.times = self.times[:, -kept:]
        self.past = [past and (past[0][:, :, -kept:], past[1][:, :, -kept:]) for past in self.past]


class _View(NamedTuple):
    """What one call's queries can see of the page."""

    wide: int
    wide_bias: Tensor | None
    window: Tensor | None
    """(pages * queries, cells, 2 * size)"""
    window_bias: Tensor | None


class _Layer(nn.Module):
    def __init__(self, size: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention = SelfAttention(size, heads)
        self.query = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size, bias=False))
        self.dropout = ChannelDropout()
        self.feed_forward = feed_forward(size, hidden)


class DanDecoder(nn.Module):
    def __init__(
        self,
        classes: int,
        features: int,
        *,
        size: int,
        heads: int,
        hidden: int,
        layers: int,
        window: Sequence[int],
        by_line: bool,
        history: int,
    ) -> None:
        """`window` is rows and columns, or empty. A token sees `history` tokens, or all if that is 0."""
        super().__init__()
        self.size, self.heads, self.window, self.by_line, self.history = (
            size,
            heads,
            tuple(window),
            by_line,
            history,
        )
        self.embedding = nn.Embedding(classes, size)
        self._layers = [_Layer(size, heads, hidden) for _ in range(layers)]
        self.layers = nn.ModuleList(self._layers)
        # Windows are gathered once, so their layers share one set of keys and values.
        self.keys_values = nn.ModuleList(
            nn.Linear(features, 2 * size, bias=False) for _ in range(1 if window else layers)
        )
        self.pointer = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size + 1))
        self.feed_forward = feed_forward(size, hidden)
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)
        if window:
            self.surroundings = nn.Sequential(
                nn.Conv2d(features, size // 4, 1),
                *(
                    layer
                    for gap in (1, 2, 4)
                    for layer in (nn.ReLU(), nn.Conv2d(size // 4, size // 4, 5, 1, 2 * gap, gap))
                ),
                nn.ReLU(),
                nn.Conv2d(size // 4, features, 1),
            )
            biases = layers * heads + 1
            self.wide_embedding = nn.Embedding((len(_ROW_BINS) + 1) * (len(_COLUMN_BINS) + 1) + 1, biases)
            self.window_embedding = nn.Embedding(window[0] * window[1], biases)
            nn.init.normal_(self.wide_embedding.weight, std=0.05)
            ahead = torch.arange(window[1]).repeat(window[0])[:, None]
            self.window_embedding.weight.data.mul_(0.05).sub_((ahead - 3).abs() / (3 * _BIAS_SCALE))

    def start(self, cells: Tensor) -> Memory:
        pages, rows, columns, features = cells.shape
        if self.window:
            coarse = torch.unflatten(cells, 2, (-1, _COARSER))
            cells = (
                coarse + channels_last(self.surroundings(channels_first(coarse.mean(3))))[:, :, :, None]
            ).flatten(2, 3)
        places = _two_sinusoids(
            torch.arange(rows, device=cells.device)[:, None],
            torch.arange(columns, device=cells.device),
            features,
        )
        flat = (cells + (0.3 if self.window else 1) * places.to(cells.dtype)).flatten(1, 2)
        remembered = [project(flat) for project in self.keys_values]
        heads = [self._split(each) for each in remembered]
        visited, times = (
            flat.new_zeros(pages, 1, rows, columns, dtype=torch.bool),
            flat.new_zeros(pages, 0, dtype=torch.long),
        )
        return Memory(remembered, heads, rows, columns, visited, times, [None] * len(self._layers))

    def forward(self, queries: Queries, memory: Memory) -> Answers:
        """Score what follows each query: all of them at once in training, or a step's worth with `memory` as cache."""
        dtype = memory.cells[0].dtype
        if self.by_line:
            places = _two_sinusoids(queries.lines, queries.indices, self.size)
        else:
            places = sinusoids(queries.times, self.size)
        if self.window:
            places = 0.5 * (places + _two_sinusoids(queries.rows, queries.columns, self.size))
        tokens = (self.embedding(queries.classes) + places).to(dtype)
        memory.times = torch.cat([memory.times, queries.times], 1)
        mask, view = self._mask(queries.times, memory.times, dtype), self._view(queries, memory)
        window = None if view.window is None else self._split(view.window)
        for index, layer in enumerate(self._layers):
            mixed, memory.past[index] = layer.attention(tokens, mask, memory.past[index])
            tokens = tokens + mixed
            asked, heads = layer.query(tokens), slice(index * self.heads, (index + 1) * self.heads)
            found = []
            if view.wide:
                bias = None if view.wide_bias is None else view.wide_bias[:, heads]
                page = memory.heads[index % len(memory.heads)]
                found.append(attend(split_heads(asked[:, : view.wide], self.heads), page, bias))
            if window and view.window_bias is not None:
                alone = asked[:, view.wide :].reshape(-1, self.heads, 1, self.size // self.heads)
                found.append(
                    attend(alone, window, view.window_bias[:, heads]).reshape(len(tokens), -1, self.size)
                )
            tokens = tokens + layer.dropout(torch.cat(found, 1))
            tokens = tokens + layer.feed_forward(tokens)
        return self._answer(tokens, view, memory)

    def _answer(self, tokens: Tensor, view: _View, memory: Memory) -> Answers:
        asked, pointers, found = self.pointer(tokens), [tokens[:, :0], tokens[:, :0]], []
        if view.wide:
            bias = None if view.wide_bias is None else view.wide_bias[:, -1]
            pointers[0], seen = self._point(asked[:, : view.wide], memory.cells[-1], bias)
            found.append(seen)
        if view.window is not None and view.window_bias is not None:
            alone = asked[:, view.wide :].reshape(-1, 1, self.size + 1)
            pointers[1], seen = (
                each.reshape(len(tokens), -1, each.shape[-1])
                for each in self._point(alone, view.window, view.window_bias[:, -1])
            )
            found.append(seen)
        tokens = tokens + torch.cat(found, 1)
        return Answers(self.head(self.norm(tokens + self.feed_forward(tokens))).float(), *pointers)

    def _point(self, asked: Tensor, cells: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        keys, values = cells.chunk(2, -1)
        scores = (asked[..., :-1] * self.size**-0.5) @ keys.mT
        nowhere = _BIAS_SCALE * asked[..., -1:]
        log_probs = (
            torch.cat([scores if bias is None else scores + bias, nowhere], -1).float().log_softmax(-1)
        )
        return log_probs, log_probs[..., :-1].exp().to(values.dtype) @ values

    def _split(self, cells: Tensor) -> KeysValues:
        keys, values = split_heads(cells, 2 * self.heads).contiguous().chunk(2, 1)
        return keys, values

    def _mask(self, own: Tensor, others: Tensor, dtype: torch.dtype) -> Tensor:
        age = own[:, :, None] - others[:, None]
        seen = (age >= 0) & (age < self.history) if self.history else age >= 0
        seen &= (own[:, :, None] < SECOND_PASS) | (
            others[:, None] > 0
        )  # the second pass does not see the start
        return torch.where(seen, 0, -torch.inf)[:, None].to(dtype)

    def _view(self, queries: Queries, memory: Memory) -> _View:
        wide, (pages, count), device = queries.wide, queries.classes.shape, queries.classes.device
        if not self.window:
            return _View(count, None, None, None)
        dtype, wide_bias, window, window_bias = memory.cells[0].dtype, None, None, None
        if wide:
            down = torch.arange(memory.rows, device=device)[:, None] - queries.rows[:, :wide, None, None]
            along = torch.arange(memory.columns, device=device) - queries.columns[:, :wide, None, None]
            near = (down.abs() <= _VISITED[0]) & (along.abs() <= _VISITED[1])
            visited = memory.visited | (near.cumsum(1) > 0)
            memory.visited = visited[:, -1:]
            row, column = (
                torch.bucketize(each, torch.tensor(bins, device=device))
                for each, bins in ((down, _ROW_BINS), (along, _COLUMN_BINS))
            )
            bins = (1 + row * (len(_COLUMN_BINS) + 1) + column).masked_fill(visited, 0).flatten(2)
            wide_bias = (
                (_BIAS_SCALE * self.wide_embedding.weight.T).contiguous().index_select(1, bins.flatten())
            )
            wide_bias = wide_bias.to(dtype).view(-1, *bins.shape).transpose(0, 1)
        if count > wide:
            rows = (
                queries.rows[:, wide:, None, None]
                + torch.arange(self.window[0], device=device)[:, None]
                - self.window[0] // 2
            )
            columns = queries.columns[:, wide:, None, None] + torch.arange(self.window[1], device=device)
            places = rows.clamp(0, memory.rows - 1) * memory.columns + columns.clamp(0, memory.columns - 1)
            places = (
                places
                + torch.arange(pages, device=device)[:, None, None, None] * memory.rows * memory.columns
            )
            window = (
                memory.cells[0]
                .flatten(0, 1)
                .index_select(0, places.flatten())
                .view(pages * (count - wide), -1, 2 * self.size)
            )
            window_bias = (_BIAS_SCALE * self.window_embedding.weight.T)[None, :, None].to(dtype)
        return _View(wide, wide_bias, window, window_bias)


def _two_sinusoids(first: Tensor, second: Tensor, size: int) -> Tensor:
    return torch.cat(torch.broadcast_tensors(sinusoids(first, size // 2), sinusoids(second, size // 2)), -1)
