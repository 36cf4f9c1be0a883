"""What lets a small DAN learn in minutes where to look: it is told where it last pointed, its cursor.

Within a line it then attends only to a window of cells just ahead. Between lines it attends to the cells where a line
may start, each by where it lies from the last line's start and whether it has been read.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.data.batches import round_up
from trainer.models.blocks import channels_first, channels_last

BIAS_SCALE = 8.0
"""Scores that must grow large are learned at this many times the rate."""
_ROW_BINS = (-16, -6, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 24)
_COLUMN_BINS = (-96, -48, -24, -12, -6, -3, 2, 5, 10, 20, 40, 80)
_VISITED_ROWS, _VISITED_COLUMNS = 1, 5
_COARSER, _CELLS_A_START = 4, 48


class Guide(nn.Module):
    def __init__(self, features: int, window: Sequence[int], biases: int) -> None:
        """`window` is rows and columns. Each of the `biases` serves one attention head."""
        super().__init__()
        self.rows, self.columns = window
        wider = [nn.Sequential(nn.Conv2d(32, 32, 5, 1, 2 * gap, gap), nn.ReLU()) for gap in (1, 2, 4)]
        self.entry, self.wider, self.exit = (
            nn.Linear(features, 32),
            nn.ModuleList(wider),
            nn.Linear(32, features),
        )
        self.start_head = nn.Linear(features, 1)
        self.start_embedding = nn.Embedding((len(_ROW_BINS) + 1) * (len(_COLUMN_BINS) + 1) + 1, biases)
        self.window_embedding = nn.Embedding(self.rows * self.columns, biases)
        nn.init.normal_(self.start_embedding.weight, std=0.05)
        ahead = torch.arange(self.columns).repeat(self.rows)[:, None]
        self.window_embedding.weight.data.mul_(0.05).sub_((ahead - 3).abs() / (3 * BIAS_SCALE))
        self.row_bins: Tensor
        self.column_bins: Tensor
        self.register_buffer("row_bins", torch.tensor(_ROW_BINS), persistent=False)
        self.register_buffer("column_bins", torch.tensor(_COLUMN_BINS), persistent=False)

    def survey(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Tell each cell of its surroundings. Also returns, flat, its score as the start of a line."""
        grouped = torch.unflatten(cells, 2, (-1, _COARSER))
        coarse = channels_first(self.entry(grouped.mean(3)))
        for layer in self.wider:
            coarse = coarse + layer(coarse)
        cells = (grouped + self.exit(channels_last(coarse))[:, :, :, None]).flatten(2, 3)
        return cells, self.start_head(cells).flatten(1).float() - 6

    def likely_starts(self, scores: Tensor, known: Tensor | None) -> Tensor:
        """The best cells, in order. In training the true ones are `known`, and are always among them."""
        count = round_up(
            max(scores.shape[1] // _CELLS_A_START, 0 if known is None else int(known.sum(1).max())) + 1, 32
        )
        ranked = scores if known is None else scores.masked_fill(known, torch.inf)
        return ranked.topk(min(count, scores.shape[1])).indices.sort().values

    def start_bias(
        self, down: Tensor, along: Tensor, scores: Tensor, visited: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From (pages, queries, starts) offsets to (pages, biases, queries, starts), and what is visited after."""
        near = (down.abs() <= _VISITED_ROWS) & (along.abs() <= _VISITED_COLUMNS)
        visited = visited | (near.cumsum(1) > 0)
        bins = torch.bucketize(down, self.row_bins) * (len(_COLUMN_BINS) + 1) + torch.bucketize(
            along, self.column_bins
        )
        bias = BIAS_SCALE * self.start_embedding((1 + bins).masked_fill(visited, 0))
        return (bias + functional.logsigmoid(scores)[:, None, :, None]).permute(0, 3, 1, 2), visited[:, -1:]

    def windows(self, cells: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """The cells ahead of each cursor, (pages * queries, window, features), and their (1, biases, 1, window)."""
        (pages, height, width, features), device = cells.shape, cells.device
        rows = (
            rows[..., None, None] + torch.arange(self.rows, device=device)[:, None] - self.rows // 2
        ).clamp(0, height - 1)
        rows = rows + height * torch.arange(pages, device=device)[:, None, None, None]
        columns = (columns[..., None, None] + torch.arange(self.columns, device=device)).clamp(0, width - 1)
        gathered = cells.flatten(0, 2).index_select(0, (rows * width + columns).flatten())
        bias = (BIAS_SCALE * self.window_embedding.weight.T)[None, :, None]
        return gathered.view(-1, self.rows * self.columns, features), bias.to(cells.dtype).contiguous()

    def place_in_window(self, down: Tensor, along: Tensor) -> Tensor:
        """A character lies ahead of the one before it, and if too far ahead counts as at the edge."""
        return (down + self.rows // 2).clamp(0, self.rows - 1) * self.columns + along.clamp(
            1, self.columns - 1
        )

    def best_steps(self, pointers: Tensor) -> list[tuple[int, int]]:
        """The reverse, for each query's likeliest cell."""
        ahead = torch.unflatten(pointers, 1, (self.rows, self.columns))[:, :, 1:].flatten(1).argmax(-1)
        return [
            (place // (self.columns - 1) - self.rows // 2, place % (self.columns - 1) + 1)
            for place in ahead.tolist()
        ]
