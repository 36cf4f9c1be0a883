"""What the training loop and the reader ask of a model that reads whole pages."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from trainer.core.alphabet import Kind
from trainer.decoding.ngrams import Array
from trainer.models.network import Trainable

Speller = Callable[[Tensor], list[int]]
"""From a line's CTC log-probabilities to its classes."""


class Trace(NamedTuple):
    """A line, or a single tag, as it was read."""

    classes: list[int]
    probs: Array
    places: Array
    """(x, y) of each class on the prepared page."""


class PageNetwork(Trainable):
    pages_a_line = 0
    """In the curriculum, pages grow by a line after so many. 0 if there is none."""

    @abstractmethod
    def read(self, image: Tensor, kinds: Sequence[Kind], spell: Speller) -> list[Trace]:
        """`image` is a batch of one prepared page."""
