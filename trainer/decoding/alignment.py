"""Where in the picture a text lies and how sure the model is of it, whichever decoder wrote it."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from synthgen import compiled
from synthgen.core.bidi import paper_order
from synthgen.documents import Word
from trainer.core.alphabet import BLANK, Alphabet, clean_text
from trainer.core.preprocessing import Pixels
from trainer.core.transcript import Transcript
from trainer.decoding.ngrams import Array

_INKED = 100


def describe(
    classes: Sequence[int], log_probs: Array, ink: Pixels, size: tuple[int, ...], alphabet: Alphabet
) -> Transcript:
    """`ink` is the preprocessed line; `size` is the height and width of the picture that boxes refer to."""
    if not alphabet.decode(classes):
        return Transcript("", float(np.exp(log_probs[:, BLANK].min())))
    places, probs = columns_of(classes, log_probs, ink)
    return transcript_of(classes, probs, places, ink, size, alphabet)


def columns_of(classes: Sequence[int], log_probs: Array, ink: Pixels) -> tuple[Array, Array]:
    """Each character's column in `ink`, and its probability there."""
    frames, probs = align(log_probs, np.array(classes))
    return ((frames + 0.5) * ink.shape[1] / len(log_probs)).astype(int), probs


def transcript_of(
    classes: Sequence[int],
    probs: Array,
    places: Array,
    ink: Pixels,
    size: tuple[int, ...],
    alphabet: Alphabet,
) -> Transcript:
    """`places` are the characters' columns in `ink`, from left to right."""
    on_paper = "".join(alphabet.characters[index - 1] for index in classes)
    spans = [word.span() for word in re.finditer(r"\S+", on_paper)]
    inked = (ink > _INKED).sum(0)
    gaps = [
        _gap(inked, places[stop - 1], places[start]) for (_, stop), (start, _) in itertools.pairwise(spans)
    ]
    rank, scale, words = np.argsort(paper_order(on_paper)).tolist(), size[1] / ink.shape[1], []
    for (start, stop), (left, right) in zip(spans, itertools.pairwise([0, *gaps, len(inked)]), strict=True):
        columns = np.flatnonzero(inked[left:right] > inked[left:right].min(initial=len(ink)))
        left, right = (left + columns[0], left + columns[-1] + 1) if len(columns) else (left, right)
        text = "".join(on_paper[index] for index in sorted(range(start, stop), key=rank.__getitem__))
        box = int(left * scale), 0, min(int(right * scale) + 1, size[1]), size[0]
        words.append((rank[start], Word(clean_text(text), float(probs[start:stop].prod()), box)))
    return Transcript(alphabet.decode(classes), float(probs.mean()), tuple(word for _, word in sorted(words)))


def _gap(inked: Array, start: int, stop: int) -> int:
    """The middle of the emptiest columns between two characters."""
    between = inked[start : stop + 1]
    emptiest = np.flatnonzero(between == between.min())
    return start + int(emptiest[len(emptiest) // 2])


@compiled
def align(log_probs: Array, classes: Array) -> tuple[Array, Array]:
    """Along CTC's likeliest path for the text, each character's best frame and its probability there."""
    states = 2 * len(classes) + 1  # odd ones are characters, even ones the blanks around them
    scores, steps = np.full(states, -1e30), np.zeros((len(log_probs), states), np.int8)
    scores[0] = 0
    for frame in range(len(log_probs)):
        for state in range(states - 1, -1, -1):
            skips = state % 2 and state > 1 and classes[state // 2] != classes[state // 2 - 1]
            best = 0
            for step in range(1, min(state, 2 if skips else 1) + 1):
                best = step if scores[state - step] > scores[state - best] else best
            steps[frame, state] = best
            scores[state] = (
                scores[state - best] + log_probs[frame, classes[state // 2] if state % 2 else BLANK]
            )
    frames, probs = np.zeros(len(classes), np.int64), np.zeros(len(classes))
    state = states - 1 if scores[-1] > scores[-2] else states - 2
    for frame in range(len(log_probs) - 1, -1, -1):
        character = state // 2
        if state % 2 and np.exp(log_probs[frame, classes[character]]) >= probs[character]:
            frames[character], probs[character] = frame, np.exp(log_probs[frame, classes[character]])
        state -= steps[frame, state]
    return frames, probs
