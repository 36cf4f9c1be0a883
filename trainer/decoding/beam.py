"""CTC prefix beam search (Hannun et al. 2014), with or without language models.

A language model would turn an unknown name or a code into something that it knows. So what it may hold against a word
is limited. All spellings beyond the limit cost the same, and the ink chooses between them.

Left alone, the beams fill up with prefixes that differ in an early word and end alike. Such twins fare the same from
there on, so all but the best of them give way to prefixes with other endings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthgen import compiled
from trainer.core.alphabet import BLANK, Alphabet
from trainer.decoding.ctc import Hypothesis
from trainer.decoding.ngrams import Array, LanguageModel

BEAMS, LANGUAGE_WEIGHT, CHARACTER_BONUS = 32, 0.8, 2.3
_UNLIKELY = -9.0  # a class's log-probability
_HOPELESS = 12.0  # a prefix's distance behind the best
_MOST_CANDIDATES = 12
_TWIN_HANDICAP = 10.0  # a prefix ranks lower by so many times its distance behind its best twin
_ENDING_CLASSES = 6  # twins end in so many equal classes
_ENDINGS = 1021  # the values that an ending is hashed to; a collision only costs a prefix its rank
_FOREIGN_SHARE = 0.04  # of a model of another language, beside 1 for each of the others
_NEVER = -1e30  # compiled code assumes that there is no infinity
_PARENT, _CLASS, _FIRST_CHILD, _SIBLING, _SLOT, _WORD, _ENDING, _STATES = range(8)
"""The columns of a prefix. From `_STATES` on, its entry in each language model."""
_FINISHED, _LAST_WORD, _TOTAL, _ANSWER = range(4)
"""What the language models add for a prefix's finished words, for its last one, and in all once that is limited.
The last is their log-probability of its last character."""
_REMEMBERED = 1024
_NO_WORD, _PLAIN, _NAME, _NUMBER = range(4)
"""What the last word of a prefix is so far."""
_MOST_COSTS = (2.0, 2.0, 1.0)
"""For the first three. A language model has no say in a word with a digit, so with a much higher limit, the search
would slip digits and capitals into words that it does not know."""


class Languages(NamedTuple):
    """A mixture of language models, as one trie with several roots."""

    roots: Array
    shares: Array
    firsts: Array
    stops: Array
    symbols: Array
    log_probs: Array
    backoffs: Array
    suffixes: Array
    """For each n-gram, the entry of the same without its first character."""
    spellings: Array
    """(models, classes): each class as a symbol of each model; -1 if it has no such character."""
    begins: Array
    """For each class, the kind of word that it begins."""
    space: int

    @classmethod
    def of(cls, models: Sequence[LanguageModel], alphabet: Alphabet) -> "Languages":
        def joined(arrays: Sequence[Array], kind: type) -> Array:
            return np.concatenate([np.empty(0, kind), *arrays]).astype(kind)

        roots = np.cumsum([0, *(len(model.children) for model in models)], dtype=np.int32)[:-1]
        edges = [model.first_children() + root for model, root in zip(models, roots, strict=True)]
        classes = "\0" + alphabet.characters + " "
        spellings = np.array([list(map(model.symbol_of, classes)) for model in models], np.int32)
        languages = cls(
            roots,
            np.ones(len(models)) / len(models),
            joined([each[:-1] for each in edges], np.int32),
            joined([each[1:] for each in edges], np.int32),
            joined([model.symbols for model in models], np.int32),
            joined([model.log_probs for model in models], np.float32),
            joined([model.backoffs for model in models], np.float32),
            np.zeros(sum(len(model.children) for model in models), np.int32),
            spellings.reshape(len(models), len(classes)),
            np.array(list(map(_word_begun_by, classes)), np.int32),
            classes.index(" "),
        )
        _link_suffixes(languages)
        return languages

    def favouring(self, own: Sequence[bool]) -> "Languages":
        """The same with nearly all the weight on the models that are marked."""
        weights = np.where(own, 1, _FOREIGN_SHARE)
        return self._replace(shares=weights / weights.sum())


def _word_begun_by(character: str) -> int:
    if character.isdecimal():
        return _NUMBER
    return _NO_WORD if character.isspace() else _NAME if character.isupper() else _PLAIN


def beam_search(
    log_probs: Array,
    languages: Languages,
    weight: float = LANGUAGE_WEIGHT,
    bonus: float = CHARACTER_BONUS,
    beams: int = BEAMS,
    best: int = 1,
    sway: float = 1.0,
    handicap: float = _TWIN_HANDICAP,
) -> list[Hypothesis]:
    """Up to `best` readings of one line's (frames, classes), the best first.

    The bonus for each character offsets the language model's cost. `sway` multiplies the limits on that cost.
    A lower `handicap` keeps more twins, which gives more varied readings but less often the best.
    """
    bonus *= bool(len(languages.roots))
    prefixes, ends, seen, priors = _search(log_probs, languages, weight, bonus, beams, sway, handicap)
    scores = seen + priors
    return [
        Hypothesis(_classes_of(prefixes, ends[beam]).tolist(), float(scores[beam]), float(priors[beam]))
        for beam in np.argsort(-scores, kind="stable")[:best]
    ]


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
    roots, _, firsts, stops, symbols, _, _, suffixes, _, _, _ = languages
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
    roots, shares, firsts, stops, symbols, log_probs, backoffs, suffixes, spellings, _, _ = languages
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
        total += shares[model] * np.exp(score + log_probs[states[model]])
    return float(np.log(total)) if len(roots) else 0.0


@compiled
def costs_of(languages: Languages, classes: Array) -> Array:
    """How unlikely each class of a text is, in nats."""
    states, costs = languages.roots.copy(), np.empty(len(classes))
    advance(languages, states, languages.space)
    for index, written in enumerate(classes):
        costs[index] = -advance(languages, states, written)
    return costs


@compiled
def _add(one: float, other: float) -> float:
    high, gap = max(one, other), abs(one - other)
    return float(high + np.log1p(np.exp(-gap))) if gap < 20 else high


@compiled
def _search(
    log_probs: Array,
    languages: Languages,
    weight: float,
    bonus: float,
    beams: int,
    sway: float,
    handicap: float,
) -> tuple[Array, Array, Array, Array]:
    """The tree of prefixes, those that are left at the end, and what CTC and the language models give them."""
    room = beams * (_MOST_CANDIDATES + 1)
    prefixes = np.empty((len(log_probs) * room + 1, _STATES + len(languages.roots)), np.int32)
    priors, remembered = np.empty((len(prefixes), 4)), np.zeros(_REMEMBERED, np.int32)
    prefixes[0, :_STATES], prefixes[0, _STATES:], priors[0] = -1, languages.roots, 0
    prefixes[0, _CLASS], prefixes[0, _WORD], prefixes[0, _ENDING] = BLANK, _NO_WORD, 0
    advance(languages, prefixes[0, _STATES:], languages.space)
    # Each beam's prefix, and the log-probabilities of its paths that end in a blank, a character, or either.
    live, paths, used = np.zeros(1, np.int64), np.array([[0.0, _NEVER, 0.0]]), 1
    following, reached, scores = np.empty(room, np.int64), np.empty((room, 3)), np.empty(room)
    ranks, leaders = np.empty(room), np.empty(_ENDINGS)
    for frame in log_probs:
        count, floor = len(live), _NEVER
        for beam, prefix in enumerate(live):
            following[beam], prefixes[prefix, _SLOT] = prefix, beam
            reached[beam, 0] = paths[beam, 2] + frame[BLANK]
            reached[beam, 1] = paths[beam, 1] + frame[prefixes[prefix, _CLASS]]
            reached[beam, 2] = _add(reached[beam, 0], reached[beam, 1])
            scores[beam] = reached[beam, 2] + priors[prefix, _TOTAL]
        candidates = np.flatnonzero(frame[1:] > _UNLIKELY) + 1
        for turn, written in enumerate(candidates[np.argsort(-frame[candidates])[:_MOST_CANDIDATES]]):
            if turn < 2:
                floor = _rank(prefixes, following, scores[:count], beams, handicap, ranks, leaders)
            for beam, prefix in enumerate(live):
                arriving = paths[beam, 0 if written == prefixes[prefix, _CLASS] else 2] + frame[written]
                child = prefixes[prefix, _FIRST_CHILD]
                while child >= 0 and prefixes[child, _CLASS] != written:
                    child = prefixes[child, _SIBLING]
                if child < 0:
                    # Most would be dropped whatever the language models say, and asking them is the slow part.
                    _weigh(prefixes, priors, int(prefix), used, languages.begins[written], bonus, sway)
                    if arriving + priors[used, _TOTAL] < floor:
                        continue
                    child, used = used, used + 1
                    _extend(prefixes, int(prefix), int(written), child)
                    if prefixes[child, _WORD] == _NUMBER:  # so that the next word favours no spelling of it
                        for model, root in enumerate(languages.roots):
                            prefixes[child, _STATES + model] = root
                    else:
                        gain = weight * _ask(languages, prefixes, priors, remembered, child) + bonus
                        _weigh(prefixes, priors, int(prefix), child, languages.begins[written], gain, sway)
                if prefixes[child, _SLOT] < 0:
                    reached[count, 0], reached[count, 1] = _NEVER, _NEVER
                    following[count], prefixes[child, _SLOT], count = child, count, count + 1
                slot = prefixes[child, _SLOT]
                reached[slot, 1] = _add(reached[slot, 1], arriving)
                reached[slot, 2] = _add(reached[slot, 0], reached[slot, 1])
                scores[slot] = reached[slot, 2] + priors[child, _TOTAL]
        for slot in range(count):
            prefixes[following[slot], _SLOT] = -1
        floor = _rank(prefixes, following, scores[:count], beams, handicap, ranks, leaders)
        best = np.flatnonzero(scores[:count] >= floor)
        best = best[np.argsort(-ranks[best])[:beams]] if len(best) > beams else best
        live, paths = following[best], reached[best]
    added = np.empty(len(live))
    for beam, prefix in enumerate(live):
        gain = priors[prefix, _LAST_WORD] + weight * advance(
            languages, prefixes[prefix, _STATES:], languages.space
        )
        added[beam] = priors[prefix, _FINISHED] + _limited(gain, prefixes[prefix, _WORD], sway)
    return prefixes, live, paths[:, 2], added


@compiled
def _rank(
    prefixes: Array,
    following: Array,
    scores: Array,
    beams: int,
    handicap: float,
    ranks: Array,
    leaders: Array,
) -> float:
    """Fill `ranks`, by which the beams are given out, and return a score below which no prefix gets one."""
    for slot in range(len(scores)):
        leaders[prefixes[following[slot], _ENDING]] = _NEVER
    for slot, score in enumerate(scores):
        ending = prefixes[following[slot], _ENDING]
        leaders[ending] = max(leaders[ending], score)
    highest = np.full(beams, _NEVER)  # numba would take six seconds to compile `np.partition`
    for slot, score in enumerate(scores):
        rank = ranks[slot] = score - handicap * (leaders[prefixes[following[slot], _ENDING]] - score)
        place = beams - 1
        if rank > highest[place]:
            while place and rank > highest[place - 1]:
                highest[place], place = highest[place - 1], place - 1
            highest[place] = rank
    return float(max(highest[0] - _HOPELESS, highest[-1]))


@compiled
def _weigh(
    prefixes: Array, priors: Array, prefix: int, child: int, begun: int, gain: float, sway: float
) -> None:
    """Set a child's word and priors, if its character begins that kind of word and gains so much."""
    word, finished, last = (
        prefixes[prefix, _WORD],
        priors[prefix, _FINISHED],
        priors[prefix, _LAST_WORD] + gain,
    )
    if begun == _NO_WORD:
        word, finished, last = _NO_WORD, finished + _limited(last, word, sway), 0.0
    prefixes[child, _WORD] = max(word, begun)
    priors[child, _FINISHED], priors[child, _LAST_WORD] = finished, last
    priors[child, _TOTAL] = finished + _limited(last, prefixes[child, _WORD], sway)


@compiled
def _ask(languages: Languages, prefixes: Array, priors: Array, remembered: Array, child: int) -> float:
    """`advance` for a new prefix. Beams mostly differ in earlier words, so another has often asked the same."""
    key = np.int64(prefixes[child, _CLASS])
    for column in range(_STATES, prefixes.shape[1]):
        key = (key * 31 + prefixes[child, column]) % _REMEMBERED
    twin, remembered[key % _REMEMBERED] = remembered[key % _REMEMBERED], child
    same = twin > 0 and prefixes[twin, _CLASS] == prefixes[child, _CLASS]
    for column in range(_STATES, prefixes.shape[1]):
        same = same and prefixes[prefixes[twin, _PARENT], column] == prefixes[child, column]
    if same:
        for column in range(_STATES, prefixes.shape[1]):
            prefixes[child, column] = prefixes[twin, column]
        priors[child, _ANSWER] = priors[twin, _ANSWER]
    else:
        priors[child, _ANSWER] = advance(languages, prefixes[child, _STATES:], prefixes[child, _CLASS])
    return float(priors[child, _ANSWER])


@compiled
def _limited(gain: float, word: int, sway: float) -> float:
    return 0.0 if word == _NUMBER else max(gain, -sway * _MOST_COSTS[word])


@compiled
def _classes_of(prefixes: Array, prefix: int) -> Array:
    classes = []
    while prefix:
        classes.append(prefixes[prefix, _CLASS])
        prefix = prefixes[prefix, _PARENT]
    return np.array(classes)[::-1]


@compiled
def _extend(prefixes: Array, prefix: int, written: int, child: int) -> None:
    for column in range(_STATES, prefixes.shape[1]):
        prefixes[child, column] = prefixes[prefix, column]
    prefixes[child, _PARENT], prefixes[child, _CLASS], prefixes[child, _SLOT] = prefix, written, -1
    prefixes[child, _FIRST_CHILD], prefixes[child, _SIBLING] = -1, prefixes[prefix, _FIRST_CHILD]
    prefixes[prefix, _FIRST_CHILD] = child
    ending, earlier = 0, child
    for _ in range(_ENDING_CLASSES):
        ending = (ending * 331 + prefixes[earlier, _CLASS]) % _ENDINGS
        earlier = max(prefixes[earlier, _PARENT], 0)
    prefixes[child, _ENDING] = ending
