"""A network with its alphabet and preprocessing: all that it takes to turn pictures into text."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

from synthgen import UserError
from trainer.alphabet import Alphabet
from trainer.data.batches import fill_by_pixels, stack_images
from trainer.data.images import Pixels, Preprocessing
from trainer.data.lines import Item, Line
from trainer.decoding.ctc import best_paths
from trainer.decoding.ngrams import Array, LanguageModel
from trainer.metrics import Score
from trainer.models.network import Network
from trainer.models.registry import Architecture
from trainer.transcript import Transcript

_SORTED_TOGETHER = 256
_BATCH_COLUMNS = 16_384


def chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """As many lines at a time as batch well together, so that memory does not grow with their number."""
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, _SORTED_TOGETHER)):
        yield chunk


class _Decoded(NamedTuple):
    classes: list[int]
    log_probs: Array
    ink: Pixels
    size: tuple[int, ...]


@dataclass(frozen=True)
class Recogniser:
    architecture: Architecture
    alphabet: Alphabet
    preprocessing: Preprocessing
    network: Network
    languages: tuple[LanguageModel, ...] = ()
    _tries: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def untrained(cls, architecture: Architecture, characters: str) -> "Recogniser":
        alphabet = Alphabet().grown(characters)
        network = architecture.build(alphabet.class_count)
        return cls(architecture, alphabet, Preprocessing(architecture.height), network)

    def grown(self, characters: str) -> "Recogniser":
        """A copy that can also write `characters`, and has forgotten nothing."""
        alphabet = self.alphabet.grown(characters)
        network = self.architecture.build(alphabet.class_count)
        weights = network.state_dict()
        for name, learned in self.network.state_dict().items():
            weights[name][tuple(map(slice, learned.shape))] = learned
        return replace(self, alphabet=alphabet, network=network)

    def to(self, device: torch.device) -> "Recogniser":
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

    def knowing(self, language: LanguageModel) -> "Recogniser":
        """A copy with one more language model. The first, from pretraining, and the latest two are kept."""
        return replace(self, languages=(*self.languages[:1], *self.languages[1:][-1:], language))

    @property
    def decoders(self) -> list[str]:
        """The default first."""
        return [name for name in self.network.decoders if name != "lm" or self.languages]

    def choose_decoder(self, name: str | None) -> str:
        if name is not None and name not in self.decoders:
            raise UserError(
                f"This {self.architecture.name} has no decoder {name!r}. Use {' or '.join(self.decoders)}."
            )
        return name or self.decoders[0]

    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        """The text of grey pictures of single lines."""
        return [self.alphabet.decode(line.classes) for line in self._decode(pictures, decoder)]

    def transcribe(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[Transcript]:
        """As `read`, with confidences and the places of the words."""
        from trainer.decoding.alignment import describe  # numba is slow to import

        return [describe(*line, self.alphabet) for line in self._decode(pictures, decoder)]

    def read_labelled(self, lines: Iterable[Line], decoder: str | None = None) -> Iterator[tuple[Line, str]]:
        for chunk in chunks(lines):
            yield from zip(chunk, self.read((line.grey() for line in chunk), decoder), strict=True)

    def score(self, lines: Iterable[Line], decoder: str | None = None) -> Score:
        score = Score()
        for line, text in self.read_labelled(lines, decoder):
            score.add(line.text, text)
        return score

    @torch.inference_mode()
    def _decode(self, pictures: Iterable[Pixels], decoder: str | None) -> Iterator[_Decoded]:
        """This runs in full precision, where the company a line has in its batch does not change its text."""
        decoder, device = self.choose_decoder(decoder), self.network.head.weight.device
        self.network.eval()
        for chunk in chunks((self.preprocessing(picture), picture.shape) for picture in pictures):
            decoded = {}
            for members in fill_by_pixels([ink.shape[1] for ink, _ in chunk], _BATCH_COLUMNS):
                images, widths = stack_images([chunk[index][0] for index in members])
                frames, log_probs, inside = self.network(images.to(device), widths.to(device))
                scores = [
                    line[:count]
                    for line, count in zip(log_probs.cpu().numpy(), inside.sum(1).tolist(), strict=True)
                ]
                if decoder in ("lm", "beam"):
                    written = self._search(scores, decoder)
                elif decoder == "greedy":
                    written = best_paths(log_probs, inside)
                else:
                    written = self.network.spell(frames, log_probs, inside)
                for index, classes, line in zip(members, written, scores, strict=True):
                    ink, size = chunk[index]
                    decoded[index] = _Decoded(classes if ink.any() else [], line, ink, size)
            yield from (decoded[index] for index in range(len(chunk)))

    def _search(self, scores: Iterable[Array], decoder: str) -> list[list[int]]:
        from trainer.decoding.beam import Languages, beam_search  # numba is slow to import

        if decoder not in self._tries:
            self._tries[decoder] = Languages.of(self.languages if decoder == "lm" else (), self.alphabet)
        return [beam_search(line, self._tries[decoder]) for line in scores]
