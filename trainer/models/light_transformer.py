"""The light Transformer (Barrere et al. 2022): convolutions, an encoder with CTC, and a decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.alphabet import BLANK
from trainer.data.batches import Batch
from trainer.decoding.joint import joint_search
from trainer.models.blocks import (
    ChannelDropout,
    KeysValues,
    SelfAttention,
    attend,
    channels_first,
    channels_last,
    convolution,
    feed_forward,
    sinusoids,
    split_heads,
)
from trainer.models.losses import ctc_loss, next_class_loss, previous_classes
from trainer.models.network import Network

_STEM = (((5, 5), (2, 2)), ((3, 3), (2, 2)), ((3, 3), (2, 2)), ((3, 3), (1, 1)), ((3, 3), (2, 1)))
"""Kernel and stride of the five convolutions."""
_STEM_ROWS_PER_FEATURE = 16
_STEM_REACH = 24  # columns that the convolutions see beyond a frame
_NEIGHBOURS = 7


class _EncoderLayer(nn.Module):
    def __init__(self, size: int, heads: int, hidden: int) -> None:
        super().__init__()
        # Gives each frame its place among its neighbours, which absolute positions take long to teach.
        self.neighbours = nn.Conv2d(size, size, (1, _NEIGHBOURS), padding=(0, _NEIGHBOURS // 2), groups=size)
        self.attention = SelfAttention(size, heads)
        self.feed_forward = feed_forward(size, hidden)

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        as_row = channels_first((frames * inside[..., None])[:, None])
        frames = frames + channels_last(self.neighbours(as_row)).squeeze(1)
        frames = (
            frames
            + self.attention(frames, torch.where(inside, 0, -torch.inf)[:, None, None].to(frames.dtype))[0]
        )
        output: Tensor = frames + self.feed_forward(frames)
        return output


class _DecoderLayer(nn.Module):
    def __init__(self, size: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention = SelfAttention(size, heads)
        self.query = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size, bias=False))
        self.key_value = nn.Linear(size, 2 * size, bias=False)
        self.dropout = ChannelDropout()
        self.feed_forward = feed_forward(size, hidden)

    def remember(self, frames: Tensor) -> KeysValues:
        keys, values = split_heads(self.key_value(frames), 2 * self.heads).chunk(2, 1)
        return keys, values

    def forward(
        self, tokens: Tensor, frames: KeysValues, bias: Tensor, past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        length = tokens.shape[1]
        causal = tokens.new_full((length, length), -torch.inf).triu(1) if past is None else None
        mixed, present = self.attention(tokens, causal, past)
        tokens = tokens + mixed
        # The beams of a line become its queries, so that its frames are never copied.
        queries = self.query(tokens).reshape(len(bias), -1, tokens.shape[-1])
        tokens = tokens + self.dropout(
            attend(split_heads(queries, self.heads), frames, bias).reshape_as(tokens)
        )
        return tokens + self.feed_forward(tokens), present


@dataclass
class Memory:
    """What the decoder has computed about a batch so far."""

    frames: list[KeysValues]
    places: Tensor
    """(lines, frames): the number of characters that CTC has read by each frame; infinite in padding."""
    past: list[KeysValues | None]
    length: int = 0

    def keep(self, beams: Tensor) -> None:
        self.past = [past and (past[0][beams], past[1][beams]) for past in self.past]


class Decoder(nn.Module):
    """Writes a line character by character, with a key-value cache.

    Frames are numbered by the characters that CTC has read up to them, not by their columns. The
    decoder so starts out looking at the right place, and need not spend a short run on finding it.
    """

    def __init__(self, classes: int, size: int, heads: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.size, self.heads = size, heads
        self.embedding = nn.Embedding(classes, size)
        self._layers = [_DecoderLayer(size, heads, hidden) for _ in range(layers)]
        self.layers = nn.ModuleList(self._layers)
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)

    def start(self, frames: Tensor, log_probs: Tensor, inside: Tensor) -> Memory:
        characters = log_probs.detach()[..., BLANK + 1 :].exp()
        begun = characters * (1 - functional.pad(characters, (0, 0, 1, -1)))
        places = begun.sum(-1).cumsum(1)
        frames = frames + sinusoids(places, self.size).to(frames.dtype)
        remembered = [layer.remember(frames) for layer in self._layers]
        return Memory(remembered, places.masked_fill(~inside, torch.inf), [None] * len(remembered))

    def forward(self, previous: Tensor, memory: Memory) -> Tensor:
        """Score what follows each of `previous`: whole lines at once, or one class of every beam."""
        places = torch.arange(previous.shape[1], device=previous.device) + memory.length + 1
        memory.length += previous.shape[1]
        dtype = memory.frames[0][0].dtype
        tokens = (self.embedding(previous) + sinusoids(places, self.size)).to(dtype)
        # Each head looks twice as far from the expected place as the one before.
        slopes = 0.5 ** torch.arange(self.heads, device=previous.device)[:, None, None]
        bias = (-slopes * (memory.places[:, None, None] - places[:, None]).abs()).to(dtype)
        for index, layer in enumerate(self._layers):
            tokens, memory.past[index] = layer(tokens, memory.frames[index], bias, memory.past[index])
        scores: Tensor = self.head(self.norm(tokens))
        return scores


class LightTransformer(Network):
    decoders = ("lm", "joint", "greedy", "beam")
    stride = 8

    def __init__(
        self,
        classes: int,
        height: int,
        *,
        stem: Sequence[int],
        size: int,
        heads: int,
        hidden: int,
        encoder_layers: int,
        decoder_layers: int,
        ctc_weight: float,
    ) -> None:
        super().__init__()
        self.ctc_weight = ctc_weight
        shapes = zip([1, *stem[:-1]], stem, _STEM, strict=True)
        self.stem = nn.Sequential(
            *(convolution(inputs, outputs, *shape) for inputs, outputs, shape in shapes)
        )
        column = stem[-1] * -(-height // _STEM_ROWS_PER_FEATURE)
        self.collapse = nn.Sequential(
            nn.Linear(column, size, bias=False), nn.LayerNorm(size), ChannelDropout()
        )
        self.layers = nn.ModuleList(_EncoderLayer(size, heads, hidden) for _ in range(encoder_layers))
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)
        self.decoder = Decoder(classes, size, heads, hidden, decoder_layers)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        # With blank paper as far as they reach, the convolutions cannot tell how much padding follows.
        picture = channels_first(functional.pad(ink, (0, _STEM_REACH))[..., None])
        columns = channels_last(self.stem(picture))[:, :, : inside.shape[1]].transpose(1, 2)
        frames = self.collapse(columns.flatten(2))
        for layer in self.layers:
            frames = layer(frames, inside)
        normalised: Tensor = self.norm(frames)
        return normalised

    def loss(self, batch: Batch) -> Tensor:
        frames, log_probs, inside = self(batch.images, batch.widths)
        scores = self.decoder(previous_classes(batch), self.decoder.start(frames, log_probs, inside))
        ctc = ctc_loss(log_probs, self.frame_counts(batch), batch)
        return torch.lerp(next_class_loss(scores, batch), ctc, self.ctc_weight)

    def spell(self, frames: Tensor, log_probs: Tensor, inside: Tensor) -> list[list[int]]:
        memory = self.decoder.start(frames, log_probs, inside)

        def next_log_probs(parents: Tensor, previous: Tensor) -> Tensor:
            memory.keep(parents.to(frames.device))
            scores: Tensor = self.decoder(previous.to(frames.device)[:, None], memory)
            return scores[:, 0].float().log_softmax(-1).cpu()

        return joint_search(log_probs.cpu(), inside.cpu(), next_log_probs)
