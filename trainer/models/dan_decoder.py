"""The decoder of DAN and Faster DAN, which differ only in the order in which it is asked for tokens.

Beside each token it points at the cell where that is written.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.models.blocks import (
    ChannelDropout,
    KeysValues,
    SelfAttention,
    attend,
    feed_forward,
    sinusoids,
    split_heads,
)
from trainer.models.dan_guide import BIAS_SCALE, Guide

SECOND_PASS = 1 << 20
"""The time at which Faster DAN's second pass begins."""
PADDING = 1 << 22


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
    """Over the memory's `places`, and last for a token that has no place."""
    window_pointers: Tensor


@dataclass
class Memory:
    """What the decoder has computed about some pages so far. Keys lie beside their values."""

    rows: int
    columns: int
    places: Tensor
    """(pages, count): the flat indices, in order, of the cells that wide queries attend to."""
    wide: list[Tensor]
    """Those cells, for each layer."""
    heads: list[KeysValues]
    past: list[KeysValues | None]
    cells: Tensor | None = None
    """With a guide, the whole grid, to cut windows from."""
    start_scores: Tensor | None = None
    visited: Tensor | None = None
    times: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    """With `times`: the steps in the cache, and how many tokens each had."""

    def keep(self, steps: int) -> None:
        """Drop all but the latest steps from the cache."""
        if dropped := len(self.times) - steps:
            first = sum(self.counts[:dropped])
            self.past = [past and (past[0][:, :, first:], past[1][:, :, first:]) for past in self.past]
            del self.times[:dropped], self.counts[:dropped]


class _View(NamedTuple):
    """What one call's queries can see of the page."""

    wide: int
    wide_bias: Tensor | None = None
    window: Tensor | None = None
    window_bias: Tensor | None = None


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
        history: Sequence[int],
    ) -> None:
        """Without a `window` there is no guide, and every query is wide.

        `history` is how many steps back a token sees, in the first pass and in the second; 0 is all of them.
        """
        super().__init__()
        self.size, self.heads, self.by_line, self.history = size, heads, by_line, history
        self.embedding = nn.Embedding(classes, size)
        self._layers = [_Layer(size, heads, hidden) for _ in range(layers)]
        self.layers = nn.ModuleList(self._layers)
        self.keys_values = nn.ModuleList(nn.Linear(features, 2 * size, bias=False) for _ in range(layers))
        self.pointer = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size + 1))
        self.feed_forward = feed_forward(size, hidden)
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)
        self.guide = Guide(features, window, layers * heads + 1) if window else None
        # Windows are gathered once, and serve all layers both as keys and as values.
        self.window_cells = nn.Linear(features, size, bias=False) if window else nn.Identity()

    def start(self, cells: Tensor, true_starts: Tensor | None = None) -> Memory:
        """All that is computed once for a picture."""
        pages, rows, columns, features = cells.shape
        places, scores = torch.arange(rows * columns, device=cells.device).repeat(pages, 1), None
        if self.guide:
            cells, scores = self.guide.survey(cells)
            places = self.guide.likely_starts(scores, true_starts)
        chosen = cells.flatten(1, 2).gather(1, places[..., None].expand(-1, -1, features))
        chosen = chosen + _two_sinusoids(places // columns, places % columns, features).to(cells.dtype)
        wide = [project(chosen) for project in self.keys_values]
        heads = [(keys.contiguous(), values.contiguous()) for keys, values in map(self._split, wide)]
        memory = Memory(rows, columns, places, wide, heads, [None] * len(wide), start_scores=scores)
        if self.guide:
            memory.cells, memory.visited = (
                self.window_cells(cells),
                torch.zeros_like(places, dtype=torch.bool)[:, None],
            )
        return memory

    def forward(self, queries: Queries, memory: Memory) -> Answers:
        """The training pass: what follows each query of whole pages."""
        return self._answer(queries, memory, self.mask(queries.times).to(memory.wide[0].dtype))

    def step(self, queries: Queries, memory: Memory, time: int) -> Answers:
        """The same for the queries of one `time`. The cache holds just the tokens that they may see."""
        if history := self.history[time >= SECOND_PASS]:
            memory.keep(sum(earlier > time - history for earlier in memory.times[-history:]))
        elif time == SECOND_PASS:
            memory.keep(len(memory.times) - 1)
        memory.times.append(time)
        memory.counts.append(queries.classes.shape[1])
        return self._answer(queries, memory, None)

    def mask(self, times: Tensor) -> Tensor:
        own, others = times[:, :, None], times[:, None]
        second = own >= SECOND_PASS
        history = torch.where(second, self.history[1] or PADDING, self.history[0] or PADDING)
        is_start = others == 0  # which the second pass does not see
        return torch.where((own >= others) & (own - others < history) & ~(second & is_start), 0, -torch.inf)[
            :, None
        ]

    def _answer(self, queries: Queries, memory: Memory, mask: Tensor | None) -> Answers:
        if self.by_line:
            places = _two_sinusoids(queries.lines, queries.indices, self.size)
        else:
            places = sinusoids(queries.times, self.size)
        if self.guide:
            places = 0.5 * (places + _two_sinusoids(queries.rows, queries.columns, self.size))
        tokens, view = (
            (self.embedding(queries.classes) + places).to(memory.wide[0].dtype),
            self._view(queries, memory),
        )
        window = None if view.window is None else (split_heads(view.window, self.heads),) * 2
        for index, layer in enumerate(self._layers):
            mixed, memory.past[index] = layer.attention(tokens, mask, memory.past[index])
            tokens = tokens + mixed
            asked, heads, found = layer.query(tokens), slice(index * self.heads, (index + 1) * self.heads), []
            if view.wide:
                bias = None if view.wide_bias is None else view.wide_bias[:, heads]
                found.append(
                    attend(split_heads(asked[:, : view.wide], self.heads), memory.heads[index], bias)
                )
            if window and view.window_bias is not None:
                alone = asked[:, view.wide :].reshape(-1, self.heads, 1, self.size // self.heads)
                found.append(
                    attend(alone, window, view.window_bias[:, heads]).reshape(len(tokens), -1, self.size)
                )
            tokens = tokens + layer.dropout(torch.cat(found, 1))
            tokens = tokens + layer.feed_forward(tokens)
        return self._read_out(tokens, view, memory)

    def _read_out(self, tokens: Tensor, view: _View, memory: Memory) -> Answers:
        asked, pointers, found = self.pointer(tokens), [tokens[:, :0], tokens[:, :0]], []
        if view.wide:
            bias = None if view.wide_bias is None else view.wide_bias[:, -1]
            keys, values = memory.wide[-1].chunk(2, -1)
            pointers[0], seen = self._point(asked[:, : view.wide], keys, values, bias)
            found.append(seen)
        if view.window is not None and view.window_bias is not None:
            alone = asked[:, view.wide :].reshape(-1, 1, self.size + 1)
            pointers[1], seen = (
                each.reshape(len(tokens), -1, each.shape[-1])
                for each in self._point(alone, view.window, view.window, view.window_bias[:, -1])
            )
            found.append(seen)
        tokens = tokens + torch.cat(found, 1)
        return Answers(self.head(self.norm(tokens + self.feed_forward(tokens))).float(), *pointers)

    def _point(
        self, asked: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        scores = (asked[..., :-1] * self.size**-0.5) @ keys.mT
        nowhere = BIAS_SCALE * asked[..., -1:]
        log_probs = (
            torch.cat([scores if bias is None else scores + bias, nowhere], -1).float().log_softmax(-1)
        )
        return log_probs, log_probs[..., :-1].exp().to(values.dtype) @ values

    def _split(self, cells: Tensor) -> KeysValues:
        keys, values = split_heads(cells, 2 * self.heads).chunk(2, 1)
        return keys, values

    def _view(self, queries: Queries, memory: Memory) -> _View:
        if not self.guide:
            return _View(queries.classes.shape[1])
        assert memory.cells is not None and memory.start_scores is not None and memory.visited is not None
        view, wide = _View(queries.wide), queries.wide
        if wide:
            down = memory.places[:, None] // memory.columns - queries.rows[:, :wide, None]
            along = memory.places[:, None] % memory.columns - queries.columns[:, :wide, None]
            scores = memory.start_scores.gather(1, memory.places)
            bias, memory.visited = self.guide.start_bias(down, along, scores, memory.visited)
            view = view._replace(wide_bias=bias.to(memory.cells.dtype).contiguous())
        if queries.classes.shape[1] > wide:
            window, bias = self.guide.windows(memory.cells, queries.rows[:, wide:], queries.columns[:, wide:])
            view = view._replace(window=window, window_bias=bias)
        return view


def _two_sinusoids(first: Tensor, second: Tensor, size: int) -> Tensor:
    return torch.cat(torch.broadcast_tensors(sinusoids(first, size // 2), sinusoids(second, size // 2)), -1)
