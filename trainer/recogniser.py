"""A network with its alphabet and preprocessing: all that it takes to turn pictures into text."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import torch

from synthgen import UserError
from trainer.alphabet import Alphabet
from trainer.data.batches import fill_by_pixels, stack_images
from trainer.data.images import Pixels, Preprocessing, read_grey
from trainer.data.lines import Item, Line
from trainer.metrics import Score
from trainer.models.network import Network
from trainer.models.registry import Architecture

_SORTED_TOGETHER = 512
_BATCH_COLUMNS = 16_384


def chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """As many lines at a time as batch well together, so that memory does not grow with their number."""
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, _SORTED_TOGETHER)):
        yield chunk


@dataclass(frozen=True)
class Recogniser:
    architecture: Architecture
    alphabet: Alphabet
    preprocessing: Preprocessing
    network: Network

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

    def choose_decoder(self, name: str | None) -> str:
        decoders = self.network.decoders
        if name is not None and name not in decoders:
            raise UserError(f"{self.architecture.name} has no decoder {name!r}. Use {' or '.join(decoders)}.")
        return name or decoders[0]

    @torch.inference_mode()
    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        """Read grey pictures of single lines.

        This runs in full precision, where the company a line has in its batch does not change its text.
        """
        decoder = self.choose_decoder(decoder)
        device = self.network.head.weight.device
        self.network.eval()
        inks = [self.preprocessing(picture) for picture in pictures]
        texts = [""] * len(inks)
        for members in fill_by_pixels([ink.shape[1] for ink in inks], _BATCH_COLUMNS):
            images, widths = stack_images([inks[index] for index in members])
            written = self.network.read(images.to(device), widths.to(device), decoder)
            for index, classes in zip(members, written, strict=True):
                texts[index] = self.alphabet.decode(classes) if inks[index].any() else ""
        return texts

    def score(self, lines: Iterable[Line], decoder: str | None = None) -> Score:
        score = Score()
        for chunk in chunks(lines):
            texts = self.read((read_grey(line.image, line.name) for line in chunk), decoder)
            for line, text in zip(chunk, texts, strict=True):
                score.add(line.text, text)
        return score
