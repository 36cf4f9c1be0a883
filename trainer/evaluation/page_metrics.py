"""A page's scores: CER and WER of its text, and LOER and mAP_CER of its layout (Coquenet et al. 2023)."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from synthgen.documents import TOP, Region, lines_of, text_of
from trainer.evaluation.metrics import Score

_THRESHOLDS = np.arange(1, 11) / 20


def score_page(
    truth: Sequence[Region], found: Sequence[Region], confidences: Sequence[float] | None
) -> Score:
    """`confidences` are those of the regions found. Without them, only the text is scored."""
    score = Score(pages=1)
    score.add(text_of(truth), text_of(found))
    score.lines = len(lines_of(truth))
    if confidences is not None:
        from trainer.evaluation.graph_distance import graph_of, layout_distance  # numba is slow to import

        score.graph_size, score.graph_edits = graph_of(truth).size, layout_distance(truth, found)
        true_texts, texts = _texts(truth), _texts(found)
        ranked = sorted(range(len(found)), key=lambda index: -confidences[index])
        for kind in {region.type for region in truth}:
            wanted = [text for text, region in zip(true_texts, truth, strict=True) if region.type == kind]
            score.regions += len(wanted)
            score.precision += len(wanted) * _average_precision(
                wanted, [texts[i] for i in ranked if found[i].type == kind]
            )
    return score


def _texts(regions: Sequence[Region]) -> list[str]:
    """Each region's, with that of the regions inside it."""
    held: list[list[Region]] = [[] for _ in regions]
    for index, region in enumerate(regions):
        while index != TOP:
            held[index].append(region)
            index = regions[index].parent
    return list(map(text_of, held))


def _average_precision(wanted: Sequence[str], ranked: Sequence[str]) -> float:
    errors = np.array(
        [[Levenshtein.distance(true, text) / max(len(true), 1) for true in wanted] for text in ranked]
    )
    total = 0.0
    for threshold in _THRESHOLDS:
        used, hits = np.zeros(len(wanted)), np.zeros(len(ranked))
        for rank, own in enumerate(errors):
            if (own + used).min() <= threshold:
                used[(own + used).argmin()], hits[rank] = np.inf, 1
        precisions = hits.cumsum() / np.arange(1, len(ranked) + 1)
        total += float(hits @ np.maximum.accumulate(precisions[::-1])[::-1]) / len(wanted)
    return total / len(_THRESHOLDS)
