"""A network with its alphabet and preprocessing: all that it takes to turn pictures into text."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING

import torch

from synthgen import UserError
from trainer.core.alphabet import Alphabet
from trainer.core.cores import side_by_side
from trainer.core.devices import place, upload
from trainer.core.preprocessing import Pixels, Preprocessing, check_grey
from trainer.core.transcript import PageTranscript, Transcript
from trainer.data.batches import fill_by_pixels, stack_images
from trainer.data.page_batches import stack_pages
from trainer.decoding.ctc import Hypothesis, best_paths
from trainer.decoding.joint import PROPOSALS, rescore
from trainer.decoding.ngrams import Array, LanguageModel
from trainer.models.network import Network, Trainable
from trainer.models.page_network import PageNetwork, Trace
from trainer.models.registry import Architecture
from trainer.segmentation.detector import Detector

if TYPE_CHECKING:
    from trainer.decoding.beam import Languages

_SORTED_TOGETHER = 256
_BATCH_COLUMNS = 12_288
_NO_REGIONS: Mapping[str, str] = MappingProxyType({})
type _Finish[Item] = Callable[[list[int], Array, Pixels, tuple[int, ...]], Item]
"""Makes a result of a line's classes, its CTC log-probabilities, its ink and the shape of its picture."""


def chunks[Item](items: Iterable[Item]) -> Iterator[Sequence[Item]]:
    """As many lines at a time as batch well together, so that memory does not grow with their number."""
    return itertools.batched(items, _SORTED_TOGETHER)


def _grown(
    alphabet: Alphabet, architecture: Architecture, characters: str, regions: Mapping[str, str]
) -> Alphabet:
    alphabet = alphabet.grown(characters + " " * architecture.reads_pages)
    return alphabet.with_tags(regions) if architecture.writes_tags else alphabet


@dataclass(frozen=True)
class Recogniser(ABC):
    """The interface of line and page recognisers, with what they share."""

    architecture: Architecture
    alphabet: Alphabet
    preprocessing: Preprocessing
    network: Trainable
    languages: tuple[LanguageModel, ...] = ()
    detector: Detector | None = None
    """What finds the lines of a page for a line model, in place of the included detector."""
    _tries: dict[tuple[LanguageModel, ...], "Languages"] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @staticmethod
    def of(
        architecture: Architecture,
        alphabet: Alphabet,
        preprocessing: Preprocessing,
        network: Trainable,
        languages: tuple[LanguageModel, ...] = (),
    ) -> "Recogniser":
        """One of the kind that suits the architecture."""
        kind = PageRecogniser if architecture.reads_pages else LineRecogniser
        return kind(architecture, alphabet, preprocessing, network, languages)

    @classmethod
    def untrained(
        cls, architecture: Architecture, characters: str, regions: Mapping[str, str] = _NO_REGIONS
    ) -> "Recogniser":
        """`regions` are the types that a page model is to write tags for, each with the type that it lies in."""
        alphabet = _grown(Alphabet(), architecture, characters, regions)
        network = architecture.build(alphabet.class_count)
        preprocessing = Preprocessing(architecture.height, keep_aspect=True, even_pitch=True)
        return cls.of(architecture, alphabet, preprocessing, network)

    def grown(
        self,
        characters: str,
        regions: Mapping[str, str] = _NO_REGIONS,
        architecture: Architecture | None = None,
    ) -> "Recogniser":
        """A copy that can also write `characters` and `regions`, and has forgotten nothing.

        Given another `architecture`, it keeps the layers that the two have in common.
        """
        architecture = architecture or self.architecture
        alphabet = _grown(self.alphabet, architecture, characters, regions)
        network = architecture.build(alphabet.class_count)
        weights = network.state_dict()
        for name, learned in self.network.state_dict().items():
            if name in weights and learned.shape[1:] == weights[name].shape[1:]:
                weights[name][tuple(map(slice, learned.shape))] = learned
        languages = self.languages if "lm" in network.decoders else ()
        return self.of(architecture, alphabet, self.preprocessing, network, languages)

    def to(self, device: torch.device) -> "Recogniser":
        place(self.network, device)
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

    @abstractmethod
    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        """The text of grey pictures of single lines; for a page model, of pages, with a line break after each line."""

    @abstractmethod
    def transcribe(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[Transcript]:
        """As `read`, with confidences and the places of the words. Only a line model can."""

    @abstractmethod
    def read_page(self, picture: Pixels, decoder: str | None = None) -> PageTranscript:
        """The regions and lines of a grey picture of a page. A line model has its lines found by a detector."""

    def _searcher(self, decoder: str) -> Callable[..., list[Hypothesis]]:
        """Beam search, with the language models if the decoder uses them."""
        from trainer.decoding.beam import beam_search  # numba is slow to import

        return partial(beam_search, languages=self.trie(decoder in ("lm", "joint")))

    def trie(self, with_languages: bool = True) -> "Languages":
        from trainer.decoding.beam import Languages

        models = self.languages if with_languages else ()
        if models not in self._tries:
            self._tries[models] = Languages.of(models, self.alphabet)
        return self._tries[models]


class LineRecogniser(Recogniser):
    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        return self._decode(pictures, decoder, lambda classes, *_: self.alphabet.decode(classes))

    def transcribe(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[Transcript]:
        from trainer.decoding.alignment import describe  # numba is slow to import

        return self._decode(pictures, decoder, partial(describe, alphabet=self.alphabet))

    def read_page(self, picture: Pixels, decoder: str | None = None) -> PageTranscript:
        from trainer.inference.loading import included_detector  # it imports this file
        from trainer.inference.page_transcription import read_by_lines  # numba is slow to import

        detector = self.detector or included_detector(self.network.head.weight.device)
        return read_by_lines(picture, detector.find(picture), partial(self.transcribe, decoder=decoder))

    def _decode[Item](
        self, pictures: Iterable[Pixels], decoder: str | None, finish: _Finish[Item]
    ) -> list[Item]:
        decoder, results = self.choose_decoder(decoder), list[Item]()
        self.network.eval()
        for chunk in chunks(pictures):
            inks = side_by_side(self.preprocessing, chunk)
            batches = fill_by_pixels([ink.shape[1] for ink in inks], _BATCH_COLUMNS)
            lines = [[(inks[index], chunk[index].shape) for index in members] for members in batches]
            share = side_by_side if self.network.head.weight.is_cpu else map
            read = itertools.chain(*share(partial(self._read_batch, decoder=decoder, finish=finish), lines))
            placed = dict(zip(itertools.chain(*batches), read, strict=True))
            results += (placed[index] for index in range(len(chunk)))
        return results

    @torch.inference_mode()
    def _read_batch[Item](
        self, lines: Sequence[tuple[Pixels, tuple[int, ...]]], decoder: str, finish: _Finish[Item]
    ) -> list[Item]:
        """This runs in full precision, where the company a line has in its batch does not change its text."""
        network, device = self.network, self.network.head.weight.device
        assert isinstance(network, Network)
        inputs = (upload(each, device) for each in stack_images([ink for ink, _ in lines]))
        frames, log_probs, inside = network(*inputs)
        counts = inside.sum(1).tolist()
        scores = [line[:count] for line, count in zip(log_probs.cpu().numpy(), counts, strict=True)]
        if decoder == "greedy":
            written = best_paths(log_probs, inside)
        elif decoder in ("lm", "beam"):
            written = [found[0].classes for found in map(self._searcher(decoder), scores)]
        elif decoder == "joint":
            proposals = [self._searcher(decoder)(line, best=PROPOSALS) for line in scores]
            written = rescore(proposals, partial(network.likelihoods, frames, log_probs, inside))
        else:
            written = network.spell(frames, log_probs, inside)
        return [
            finish(classes if ink.any() else [], line, ink, size)
            for classes, line, (ink, size) in zip(written, scores, lines, strict=True)
        ]


class PageRecogniser(Recogniser):
    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        return ["\n".join(line.text for line in self.read_page(each, decoder).lines) for each in pictures]

    def transcribe(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[Transcript]:
        raise UserError(f"{self.architecture.name} reads whole pages. Call `read_page`.")

    def read_page(self, picture: Pixels, decoder: str | None = None) -> PageTranscript:
        from trainer.inference.page_transcription import read_whole  # numba is slow to import

        check_grey(picture)
        trace = partial(self._trace, decoder=self.choose_decoder(decoder))
        return read_whole(picture, trace, self.alphabet, self.preprocessing.height)

    @torch.inference_mode()
    def _trace(self, ink: Pixels, decoder: str) -> list[Trace]:
        assert isinstance(self.network, PageNetwork)

        def spell(log_probs: torch.Tensor) -> list[int]:
            if decoder == "greedy":
                return best_paths(log_probs[None], torch.ones(1, len(log_probs), dtype=torch.bool))[0]
            return self._searcher(decoder)(log_probs.numpy())[0].classes

        image = stack_pages([ink])[0].to(self.network.head.weight.device)
        return self.network.eval().read(image, self.alphabet.kinds, spell)
