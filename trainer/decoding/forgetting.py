"""Removing numbers and rare strings from a finished language model, whose text is no longer at hand."""

import functools
import itertools

import numpy as np

from trainer.decoding.ngrams import ANY_DIGIT, COMMON, DISCOUNTS, Array, LanguageModel

_ROUNDING = 0.08  # of a count, for probabilities that are stored in 16 bits


@functools.lru_cache(3)  # a run writes the same models into every checkpoint
def without_rare_strings(model: LanguageModel) -> LanguageModel:
    """Keep the n-grams that were certainly common. What the others had goes to the shorter contexts."""
    if model.least_count >= COMMON:
        return model
    parents = np.append(0, np.repeat(np.arange(len(model.children)), model.children))
    levels = _levels(model)
    suffixes, probs = _suffixes(model, parents, levels), np.exp(model.log_probs.astype(np.float64))
    kept = _least_counts(model, parents, suffixes, levels, probs) >= COMMON
    digit = model.symbol_of("0")
    other_digits = [each for each, name in enumerate(model.characters) if name.isdecimal() and each != digit]
    kept &= ~np.isin(model.symbols, other_digits)
    for level in levels[1:]:
        kept[level] &= kept[parents[level]] & kept[suffixes[level]]
    kept[: levels[0].stop] = True
    entries = np.flatnonzero(kept)[1:]
    left, left_below = (
        np.maximum(1 - np.bincount(parents[entries], each, len(kept)), 1e-4)
        for each in (probs[entries], probs[suffixes[entries]])
    )
    children = np.bincount(parents[entries], minlength=len(kept))
    backoffs = np.where(children == model.children, model.backoffs, np.log(left / left_below))
    return LanguageModel(
        "".join(ANY_DIGIT if each == digit else name for each, name in enumerate(model.characters)),
        children[kept].astype(model.children.dtype),
        model.symbols[kept],
        model.log_probs[kept],
        backoffs[kept].astype(np.float16),
        COMMON,
        model.lang,
    )


def _levels(model: LanguageModel) -> list[slice]:
    """The entries of each length, from 1."""
    firsts, starts = model.first_children(), [1]
    while starts[-1] < len(model.children):
        starts.append(int(firsts[starts[-1]]))
    return list(itertools.starmap(slice, itertools.pairwise(starts)))


def _suffixes(model: LanguageModel, parents: Array, levels: list[slice]) -> Array:
    """For each n-gram, the entry of the same without its first character."""
    size, suffixes = len(model.characters), np.zeros_like(parents)
    keys = (parents * size + model.symbols)[1:]
    for level in levels[1:]:
        suffixes[level] = np.searchsorted(keys, suffixes[parents[level]] * size + model.symbols[level]) + 1
    return suffixes


def _least_counts(
    model: LanguageModel, parents: Array, suffixes: Array, levels: list[slice], probs: Array
) -> Array:
    """Undo the smoothing. That gives the true counts, or lower ones beside n-grams that were pruned."""
    left = np.exp(model.backoffs.astype(np.float64))[parents]
    odds, counts = probs / left - probs[suffixes], np.ones(len(parents), int)
    for _ in range(2 * COMMON):
        discounts = DISCOUNTS[np.minimum(counts, len(DISCOUNTS) - 1)]
        found = odds * np.bincount(parents, discounts)[parents] + discounts
        counts = np.maximum(counts, np.ceil(found * (1 - _ROUNDING / 8) - _ROUNDING).astype(int))
    for level in reversed(levels[1:]):
        counts += np.bincount(suffixes[level], counts[level] - 1, len(counts)).astype(int)
        counts = np.maximum(counts, np.bincount(parents[level], counts[level], len(counts)).astype(int))
    return counts
