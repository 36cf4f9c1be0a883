"""A network with its alphabet and preprocessing: all that it takes to turn pictures into text."""

import functools
import itertools
import operator
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from synthgen import UserError
from trainer.core.alphabet import Alphabet
from trainer.core.cores import side_by_side
from trainer.core.devices import place, upload
from trainer.core.preprocessing import Pixels, Preprocessing, check_grey
from trainer.core.settings import ANY_LANGUAGE, LANGUAGES, NO_LANGUAGE
from trainer.core.transcript import PageTranscript, Transcript
from trainer.data.batches import fill_by_pixels, stack_images
from trainer.data.page_batches import stack_pages
from trainer.decoding import rescoring
from trainer.decoding.calibration import Calibration, signs_of
from trainer.decoding.ctc import Hypothesis, best_paths
from trainer.decoding.joint import PROPOSALS, rescore
from trainer.decoding.ngrams import Array, LanguageModel
from trainer.models.network import Network, Trainable
from trainer.models.page_network import PageNetwork, Trace
from trainer.models.registry import Architecture
from trainer.segmentation.detector import Detector

if TYPE_CHECKING:
    from trainer.decoding.beam import Languages
    from trainer.decoding.included import Guesser

_WITH_LANGUAGES, _WITHOUT_BEAMS = ("lm", "joint"), ("greedy", "attention")
_MAKING_A_TRIE = threading.Lock()
_UNCALIBRATED = Calibration()
_SORTED_TOGETHER = 256
_BATCH_COLUMNS = 12_288
_NO_REGIONS: Mapping[str, str] = MappingProxyType({})
type _Search = Callable[[Array], list[Hypothesis]]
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
    lang: str = ANY_LANGUAGE
    """Which included language model joins the model's own."""
    rescorer: rescoring.Rescorer | None = None
    calibration: Calibration = _UNCALIBRATED
    search: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of `beam_search` that differ from its defaults."""
    chosen: Counter[str] = field(default_factory=Counter, init=False, repr=False, compare=False)
    """How often it has chosen each included language for a line."""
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
        grown = self.of(architecture, alphabet, self.preprocessing, network, languages)
        return replace(grown, calibration=self.calibration)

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
        if self.rescorer and (self.architecture.reads_pages or (name or self.decoders[0]) in _WITHOUT_BEAMS):
            raise UserError(
                "--rescore needs a line model, and its decoder lm, joint or beam. Leave it out, or name one."
            )
        return name or self.decoders[0]

    def languages_used(self, decoder: str) -> list[str]:
        """The included language model that is named, or else those that it has chosen, with the commonest first."""
        names = [name for name, _ in self.chosen.most_common()] or [self.lang]
        return [name for name in names if name in LANGUAGES and decoder in _WITH_LANGUAGES]

    @abstractmethod
    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        """The text of grey pictures of single lines; for a page model, of pages, with a line break after each line."""

    @abstractmethod
    def transcribe(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[Transcript]:
        """As `read`, with confidences and the places of the words. Only a line model can."""

    @abstractmethod
    def read_page(self, picture: Pixels, decoder: str | None = None) -> PageTranscript:
        """The regions and lines of a grey picture of a page. A line model has its lines found by a detector."""

    def _searcher(self, decoder: str, lang: str) -> Callable[..., list[Hypothesis]]:
        """Beam search, with the language models if the decoder uses them."""
        from trainer.decoding.beam import beam_search  # numba is slow to import

        models = self._models_for(lang) if decoder in _WITH_LANGUAGES else ()
        own = [lang == ANY_LANGUAGE or each.lang in (None, lang) for each in models]
        languages = self._trie_of(models).favouring(own)
        return partial(beam_search, languages=languages, **self.search)

    def trie(self, lang: str = NO_LANGUAGE) -> "Languages":
        """The model's own language models and the included one of that name, in equal shares."""
        return self._trie_of(self._models_for(lang))

    def _models_for(self, lang: str) -> tuple[LanguageModel, ...]:
        from trainer.decoding.included import included_language

        return self.languages + (() if lang in (ANY_LANGUAGE, NO_LANGUAGE) else (included_language(lang),))

    def _trie_of(self, models: tuple[LanguageModel, ...]) -> "Languages":
        from trainer.decoding.beam import Languages

        with _MAKING_A_TRIE:
            if models not in self._tries:
                self._tries[models] = Languages.of(models, self.alphabet)
            return self._tries[models]


class _Scored(NamedTuple):
    """What the network has made of a batch of lines."""

    inks: Sequence[Pixels]
    outputs: tuple[Tensor, Tensor, Tensor]
    scores: list[Array]
    best_paths: list[list[int]]


class LineRecogniser(Recogniser):
    def read(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[str]:
        return self._decode(pictures, decoder, lambda classes, *_: self.alphabet.decode(classes))

    def transcribe(self, pictures: Iterable[Pixels], decoder: str | None = None) -> list[Transcript]:
        from trainer.decoding.alignment import describe  # numba is slow to import

        raw = self._decode(pictures, decoder, partial(describe, alphabet=self.alphabet))
        if self.calibration == _UNCALIBRATED:
            return raw
        return list(map(self.calibration.applied, raw, self.signs(raw)))

    def signs(self, raw: Sequence[Transcript]) -> Iterator[Array]:
        """For each uncalibrated transcript, what tells whether its words are right."""
        from trainer.decoding.beam import costs_of  # numba is slow to import

        for chunk in chunks(raw):
            words = [[self.alphabet.encode_reading(word.text) for word in each.words] for each in chunk]
            langs = self._languages_of([self.alphabet.encode_reading(each.text) for each in chunk], "lm")
            for each, own, trie in zip(chunk, words, map(self.trie, langs), strict=True):
                yield signs_of(each, [costs_of(trie, np.array([*word, trie.space])) for word in own])

    def read_page(self, picture: Pixels, decoder: str | None = None) -> PageTranscript:
        from trainer.inference.loading import included_detector  # it imports this file
        from trainer.inference.page_transcription import read_by_lines  # numba is slow to import

        detector = self.detector or included_detector(self.network.head.weight.device)
        return read_by_lines(picture, detector.find(picture), partial(self.transcribe, decoder=decoder))

    def frames(self, pictures: Iterable[Pixels]) -> list[Array]:
        """The CTC log-probabilities of each line, as (frames, classes)."""
        return self._decode(pictures, "greedy", lambda _, log_probs, *__: log_probs)

    def language_of(self, texts: Sequence[str]) -> str:
        """The included language that most of some readings would be decoded with."""
        langs = Counter(self._languages_of(list(map(self.alphabet.encode_reading, texts)), "lm"))
        return max(langs, key=langs.__getitem__, default=NO_LANGUAGE)

    def _decode[Item](
        self, pictures: Iterable[Pixels], decoder: str | None, finish: _Finish[Item]
    ) -> list[Item]:
        decoder, results = self.choose_decoder(decoder), list[Item]()
        self.network.eval()
        for chunk in chunks(pictures):
            inks = side_by_side(self.preprocessing, chunk)
            scores, proposals = self._propose(inks, decoder)
            written = [line[0].classes for line in proposals]
            written = self.rescorer.choose(proposals, self.alphabet) if self.rescorer else written
            jobs = [
                partial(finish, classes if ink.any() else [], line, ink, picture.shape)
                for classes, line, ink, picture in zip(written, scores, inks, chunk, strict=True)
            ]
            results += side_by_side(operator.call, jobs)
        return results

    def _propose(self, inks: Sequence[Pixels], decoder: str) -> tuple[list[Array], list[list[Hypothesis]]]:
        """The CTC log-probabilities of each line, and its likeliest readings."""
        share: Callable[..., Iterable[Any]] = side_by_side if self.network.head.weight.is_cpu else map
        batches = fill_by_pixels([ink.shape[1] for ink in inks], _BATCH_COLUMNS)
        scored = list(share(self._score, [[inks[index] for index in members] for members in batches]))
        chosen = self._languages_of([path for each in scored for path in each.best_paths], decoder)
        self.chosen.update(name for name in chosen if name != self.lang)
        langs = iter(chosen)
        jobs = [partial(self._search, each, [next(langs) for _ in each.scores], decoder) for each in scored]
        scores, proposals = (
            [line for each in scored for line in each.scores],
            [*itertools.chain(*share(operator.call, jobs))],
        )
        places = np.argsort([*itertools.chain(*batches)])
        return [scores[place] for place in places], [proposals[place] for place in places]

    @torch.inference_mode()
    def _score(self, inks: Sequence[Pixels]) -> _Scored:
        """This runs in full precision, where the company a line has in its batch does not change its scores."""
        inputs = (upload(each, self.network.head.weight.device) for each in stack_images(inks))
        _, log_probs, inside = outputs = self.network(*inputs)
        counts = inside.sum(1).tolist()
        scores = [line[:count] for line, count in zip(log_probs.cpu().numpy(), counts, strict=True)]
        return _Scored(inks, outputs, scores, best_paths(log_probs, inside))

    def _languages_of(self, lines: Sequence[Sequence[int]], decoder: str) -> list[str]:
        if self.lang != ANY_LANGUAGE or decoder not in _WITH_LANGUAGES:
            return [self.lang] * len(lines)
        return self._guesser(lines)

    @functools.cached_property
    def _guesser(self) -> "Guesser":
        from trainer.decoding.included import Guesser  # numba is slow to import

        return Guesser(self.alphabet)

    @torch.inference_mode()
    def _search(self, batch: _Scored, langs: Sequence[str], decoder: str) -> list[list[Hypothesis]]:
        network = self.network
        assert isinstance(network, Network)
        if decoder in _WITHOUT_BEAMS:
            written = batch.best_paths if decoder == "greedy" else network.spell(*batch.outputs)
            return [[Hypothesis(classes, 0)] for classes in written]
        options: Mapping[str, Any] = rescoring.SEARCH if self.rescorer else {"best": PROPOSALS}
        searches = [partial(self._searcher(decoder, lang), **options) for lang in langs]
        found = list(map(operator.call, searches, batch.scores))
        if decoder in _WITH_LANGUAGES:
            found = [line[: options["best"]] for line in self._looked_at_again(batch, found, searches)]
        return rescore(found, partial(network.likelihoods, *batch.outputs)) if decoder == "joint" else found

    def _looked_at_again(
        self, batch: _Scored, found: list[list[Hypothesis]], searches: Sequence[_Search]
    ) -> list[list[Hypothesis]]:
        from trainer.decoding.second_look import is_doubtful, other_shape, pooled  # numba is slow to import

        if not (doubtful := [line for line, proposals in enumerate(found) if is_doubtful(proposals)]):
            return found
        again, found = self._score([other_shape(batch.inks[line]) for line in doubtful]), list(found)
        for line, scores in zip(doubtful, again.scores, strict=True):
            found[line] = pooled([(batch.scores[line], found[line]), (scores, searches[line](scores))])
        return found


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
            return self._searcher(decoder, self.lang)(log_probs.numpy())[0].classes

        image = stack_pages([ink])[0].to(self.network.head.weight.device)
        return self.network.eval().read(image, self.alphabet.kinds, spell)
