"""CTC prefix beam search (Hannun et al. 2014), with or without language models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthgen import compiled
from trainer.core.alphabet import BLANK, Alphabet
from trainer.decoding.ngrams import Array, LanguageModel

BEAMS, LANGUAGE_WEIGHT, CHARACTER_BONUS = 24, 0.65, 1.7
_UNLIKELY, _MOST_CANDIDATES, _HOPELESS = (
    -9.0,
    12,
    12.0,
)  # a class's log-probability; a prefix's distance behind
_NEVER = -1e30  # compiled code assumes that there is no infinity
_PARENT, _CLASS, _FIRST_CHILD, _SIBLING, _SLOT, _STATES = range(6)
"""The columns of a prefix. From `_STATES` on, its entry in each language model."""


class Languages(NamedTuple):
    """Language models, mixed in equal shares, as one trie with several roots."""

    roots: Array
    firsts: Array
    stops: Array
    symbols: Array
    log_probs: Array
    backoffs: Array
    suffixes: Array
    """For each n-gram, the entry of the same without its first character."""
    spellings: Array
    """(models, classes): each class as a symbol of each model; -1 if it has no such character."""
    space: int

    @classmethod
    def of(cls, models: Sequence[LanguageModel], alphabet: Alphabet) -> "Languages":
        def joined(arrays: Sequence[Array], kind: type) -> Array:
            return np.concatenate([np.empty(0, kind), *arrays]).astype(kind)

        roots = np.cumsum([0, *(len(model.children) for model in models)], dtype=np.int32)[:-1]
        edges = [model.first_children() + root for model, root in zip(models, roots, strict=True)]
        classes = "\0" + alphabet.characters + " "
        spellings = np.array(
            [[model.characters.find(each) for each in classes] for model in models], np.int32
        )
        languages = cls(
            roots,
            joined([each[:-1] for each in edges], np.int32),
            joined([each[1:] for each in edges], np.int32),
            joined([model.symbols for model in models], np.int32),
            joined([model.log_probs for model in models], np.float32),
            joined([model.backoffs for model in models], np.float32),
            np.zeros(sum(len(model.children) for model in models), np.int32),
            spellings.reshape(len(models), len(classes)),
            classes.index(" "),
        )
        _link_suffixes(languages)
        return languages


def beam_search(
    log_probs: Array,
    languages: Languages,
    weight: float = LANGUAGE_WEIGHT,
    bonus: float = CHARACTER_BONUS,
    beams: int = BEAMS,
) -> list[int]:
    """The best classes for one line's (frames, classes). The bonus offsets the language model's cost."""
    found: list[int] = _search(
        log_probs, languages, weight, bonus * bool(len(languages.roots)), beams
    ).tolist()
    return found


@compiled
def _child(firsts: Array, stops: Array, symbols: Array, entry: int, symbol: int) -> int:
    low, high = firsts[entry], stops[entry]
    while low < high:
        middle = (low + high) // 2
        if symbols[middle] == symbol:
            return int(middle)
        low, high = (middle + 1, high) if symbols[middle] < symbol else (low, middle)
    return -1


@compiled
def _link_suffixes(languages: Languages) -> None:
    roots, firsts, stops, symbols, _, _, suffixes, _, _ = languages
    for model, root in enumerate(roots):
        for entry in range(root, roots[model + 1] if model + 1 < len(roots) else len(firsts)):
            for child in range(firsts[entry], stops[entry]):
                found = (
                    -1 if entry == root else _child(firsts, stops, symbols, suffixes[entry], symbols[child])
                )
                suffixes[child] = max(found, root)


@compiled
def advance(languages: Languages, states: Array, written: int) -> float:
    """The mixture's log-probability of a class. `states`, one for each model, move on past it."""
    roots, firsts, stops, symbols, log_probs, backoffs, suffixes, spellings, _ = languages
    total = 0.0
    for model, root in enumerate(roots):
        entry, score = states[model], 0.0
        while True:
            child = _child(firsts, stops, symbols, entry, spellings[model, written])
            if child < 0:
                score += backoffs[entry]
            if child >= 0 or entry == root:
                break
            entry = suffixes[entry]
        states[model] = max(child, root)
        total += np.exp(score + log_probs[states[model]])
    return float(np.log(total / len(roots))) if len(roots) else 0.0


@compiled
def _add(one: float, other: float) -> float:
    high, gap = max(one, other), abs(one - other)
    return float(high + np.log1p(np.exp(-gap))) if gap < 20 else high


@compiled
def _search(log_probs: Array, languages: Languages, weight: float, bonus: float, beams: int) -> Array:
    room = beams * (_MOST_CANDIDATES + 1)
    prefixes = np.empty((len(log_probs) * room + 1, _STATES + len(languages.roots)), np.int32)
    priors = np.empty(len(prefixes))
    prefixes[0, :_STATES], prefixes[0, _STATES:], priors[0] = -1, languages.roots, 0
    prefixes[0, _CLASS] = BLANK
    advance(languages, prefixes[0, _STATES:], languages.space)
    # For each beam: its prefix, and the log-probabilities of its paths that end in a blank and in a character.
    live, paths, used = np.zeros(1, np.int64), np.array([[0.0, _NEVER]]), 1
    for frame in log_probs:
        candidates = np.flatnonzero(frame[1:] > _UNLIKELY) + 1
        if len(candidates) > _MOST_CANDIDATES:
            candidates = candidates[np.argsort(-frame[candidates])[:_MOST_CANDIDATES]]
        count = len(live)
        following, reached = np.empty(room, np.int64), np.full((count * (len(candidates) + 1), 2), _NEVER)
        for beam, prefix in enumerate(live):
            following[beam], prefixes[prefix, _SLOT] = prefix, beam
        for beam, prefix in enumerate(live):
            both, last = _add(paths[beam, 0], paths[beam, 1]), prefixes[prefix, _CLASS]
            reached[beam, 0] = both + frame[BLANK]
            reached[beam, 1] = _add(reached[beam, 1], paths[beam, 1] + frame[last])
            for written in candidates:
                child = prefixes[prefix, _FIRST_CHILD]
                while child >= 0 and prefixes[child, _CLASS] != written:
                    child = prefixes[child, _SIBLING]
                if child < 0:
                    child, used = used, used + 1
                    _extend(prefixes, int(prefix), int(written), child)
                    cost = advance(languages, prefixes[child, _STATES:], int(written))
                    priors[child] = priors[prefix] + weight * cost + bonus
                if prefixes[child, _SLOT] < 0:
                    following[count], prefixes[child, _SLOT], count = child, count, count + 1
                slot, ready = prefixes[child, _SLOT], paths[beam, 0] if written == last else both
                reached[slot, 1] = _add(reached[slot, 1], ready + frame[written])
        scores = np.empty(count)
        for slot in range(count):
            scores[slot] = _add(reached[slot, 0], reached[slot, 1]) + priors[following[slot]]
            prefixes[following[slot], _SLOT] = -1
        best = np.flatnonzero(scores >= scores.max() - _HOPELESS)
        best = best[np.argsort(-scores[best])[:beams]] if len(best) > beams else best
        live, paths = following[best], reached[best]
    winner, top = 0, _NEVER
    for beam, prefix in enumerate(live):
        ending = weight * advance(languages, prefixes[prefix, _STATES:], languages.space)
        score = _add(paths[beam, 0], paths[beam, 1]) + priors[prefix] + ending
        if score > top:
            winner, top = int(prefix), score
    classes, length = np.empty(len(log_probs), np.int64), 0
    while winner:
        classes[length], winner, length = prefixes[winner, _CLASS], prefixes[winner, _PARENT], length + 1
    return classes[:length][::-1]


@compiled
def _extend(prefixes: Array, prefix: int, written: int, child: int) -> None:
    for column in range(_STATES, prefixes.shape[1]):
        prefixes[child, column] = prefixes[prefix, column]
    prefixes[child, _PARENT], prefixes[child, _CLASS], prefixes[child, _SLOT] = prefix, written, -1
    prefixes[child, _FIRST_CHILD], prefixes[child, _SIBLING] = -1, prefixes[prefix, _FIRST_CHILD]
    prefixes[prefix, _FIRST_CHILD] = child
