"""The light Transformer (Barrere et al. 2022): convolutions, an encoder with CTC, and a decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.core.alphabet import BLANK
from trainer.core.devices import upload
from trainer.data.batches import Batch, pad_labels
from trainer.decoding.joint import attention_search, joint_search
from trainer.models.blocks import (
    GENERATOR,
    ChannelDropout,
    KeysValues,
    Layer,
    Neighbours,
    SelfAttention,
    Stem,
    attend,
    feed_forward,
    padding_bias,
    sinusoids,
    split_heads,
)
from trainer.models.losses import characters_in, next_class_losses, previous_classes
from trainer.models.network import Network

_CHARACTERS_A_FRAME = 0.35


class _EncoderLayer(nn.Module):
    def __init__(self, size: int, heads: int, hidden: int) -> None:
        super().__init__()
        # Gives each frame its place among its neighbours, which absolute positions take long to teach.
        self.neighbours = Neighbours(size, bias=True)
        self.attention = SelfAttention(size, heads)
        self.feed_forward = feed_forward(size, hidden)

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        frames = frames + self.neighbours(frames * inside[..., None].to(frames.dtype))
        frames = frames + self.attention(frames, padding_bias(inside, frames.dtype))[0]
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

    def of_lines(self, lines: Tensor) -> "Memory":
        frames = [(keys[lines], values[lines]) for keys, values in self.frames]
        return Memory(frames, self.places[lines], [None] * len(frames))


class Decoder(nn.Module):
    """Writes a line character by character, with a key-value cache.

    Frames are numbered by the characters that CTC has read up to them, not by their columns. The
    decoder so starts out looking at the right place, and need not spend a short run on finding it.
    """

    def __init__(self, classes: int, size: int, heads: int, hidden: int, layers: int, guided: bool) -> None:
        """A decoder that is not `guided` has only the columns to go by."""
        super().__init__()
        self.size, self.heads, self.guided = size, heads, guided
        self.embedding = nn.Embedding(classes, size)
        self._layers = [_DecoderLayer(size, heads, hidden) for _ in range(layers)]
        self.layers = nn.ModuleList(self._layers)
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)

    def start(self, frames: Tensor, log_probs: Tensor, inside: Tensor) -> Memory:
        characters = log_probs.detach()[..., BLANK + 1 :].exp()
        begun = characters * (1 - functional.pad(characters, (0, 0, 1, -1)))
        places = (
            begun.sum(-1) if self.guided else torch.full_like(begun[..., 0], _CHARACTERS_A_FRAME)
        ).cumsum(1)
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
        slopes = slopes if self.guided else slopes / 16
        bias = (-slopes * (memory.places[:, None, None] - places[:, None]).abs()).to(dtype)
        for index, layer in enumerate(self._layers):
            tokens, memory.past[index] = layer(tokens, memory.frames[index], bias, memory.past[index])
        scores: Tensor = self.head(self.norm(tokens))
        return scores


class Encoder(Network):
    """The light Transformer without its decoder, trained by CTC alone."""

    def __init__(
        self,
        classes: int,
        height: int,
        *,
        stem: Sequence[Layer],
        size: int,
        heads: int,
        hidden: int,
        layers: int,
    ) -> None:
        super().__init__()
        self.stem = Stem(height, stem, size)
        self.stride = self.stem.stride
        self.layers = nn.ModuleList(_EncoderLayer(size, heads, hidden) for _ in range(layers))
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, classes)

    def encode(self, ink: Tensor, inside: Tensor) -> Tensor:
        frames = self.stem(ink, inside)
        for layer in self.layers:
            frames = layer(frames, inside)
        normalised: Tensor = self.norm(frames)
        return normalised


class LightTransformer(Encoder):
    def __init__(
        self, classes: int, height: int, *, decoder_layers: int, ctc_weight: float, **sizes: Any
    ) -> None:
        """With a `ctc_weight` of 0, the loss is cross-entropy alone."""
        super().__init__(classes, height, **sizes)
        self.ctc_weight, self._error_rate = ctc_weight, 0.0
        self.decoders = ("joint", "lm", "attention", "greedy", "beam") if ctc_weight else ("attention",)
        self.decoder = Decoder(
            classes, sizes["size"], sizes["heads"], sizes["hidden"], decoder_layers, ctc_weight > 0
        )

    def outputs(self, images: Tensor, widths: Tensor, labels: Tensor) -> Sequence[Tensor]:
        frames, log_probs, inside = self(images, widths)
        memory = self.decoder.start(frames, log_probs, inside)
        losses = next_class_losses(self.decoder(self._with_errors(previous_classes(labels)), memory), labels)
        if not self.ctc_weight:
            # The CTC head still learns to place words in the picture, but nothing else learns from it.
            log_probs = self.head(frames.detach()).float().log_softmax(-1)
        return log_probs, losses.sum()

    def loss_of(self, outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        ctc, decoder = super().loss_of(outputs, batch), outputs[1] / characters_in(batch)
        return decoder.lerp(ctc, self.ctc_weight) if self.ctc_weight else decoder + (ctc - ctc.detach())

    def set_dropout(self, rate: float) -> None:
        super().set_dropout(rate)
        self._error_rate = rate

    def _with_errors(self, previous: Tensor) -> Tensor:
        """A decoder that can trust its input learns a small set's sentences by heart, and stops looking."""
        if not (self.training and self._error_rate):
            return previous
        wrong = (
            torch.rand(previous.shape, generator=GENERATOR.get(), device=previous.device) < self._error_rate
        )
        others = previous.roll((1, 7), (0, 1))  # characters from elsewhere, as common as they are in the text
        return torch.where(wrong & (previous != BLANK) & (others != BLANK), others, previous)

    def likelihoods(
        self, frames: Tensor, log_probs: Tensor, inside: Tensor, lines: list[int], texts: list[list[int]]
    ) -> list[float]:
        labels, owners = (upload(each, frames.device) for each in (pad_labels(texts)[0], torch.tensor(lines)))
        memory = self.decoder.start(frames, log_probs, inside).of_lines(owners)
        losses = next_class_losses(self.decoder(previous_classes(labels), memory), labels)
        return losses.sum(1).neg().tolist()

    def spell(self, frames: Tensor, log_probs: Tensor, inside: Tensor) -> list[list[int]]:
        memory = self.decoder.start(frames, log_probs, inside)

        def next_log_probs(parents: Tensor, previous: Tensor) -> Tensor:
            memory.keep(parents.to(frames.device))
            scores: Tensor = self.decoder(previous.to(frames.device)[:, None], memory)
            return scores[:, 0].float().log_softmax(-1).cpu()

        if self.ctc_weight:
            return joint_search(log_probs.cpu(), inside.cpu(), next_log_probs)
        return attention_search(inside.cpu(), next_log_probs)
