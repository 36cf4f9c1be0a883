import itertools

import numpy as np
import pytest
import scipy.special
import torch
from torch.nn import functional

from trainer import ARCHITECTURES
from trainer.decoding.calibration import Calibration
from trainer.decoding.ctc import Hypothesis, PrefixScorer, best_paths
from trainer.decoding.joint import joint_search, rescore
from trainer.decoding.second_look import pooled

FRAMES, CLASSES = 5, 3
ALL_LABELS = [
    list(label) for length in range(FRAMES + 1) for label in itertools.product([1, 2], repeat=length)
]


def certain_of(path, classes=4):
    return (20 * functional.one_hot(torch.tensor([path]), classes)).float().log_softmax(-1)


def random_scores(seed):
    """Log-probabilities of one line, followed by two frames of padding."""
    scores = 2 * torch.randn(1, FRAMES + 2, CLASSES, generator=torch.Generator().manual_seed(seed))
    return scores.log_softmax(-1), torch.arange(FRAMES + 2)[None] < FRAMES


def log_probability(log_probs, label):
    """By torch's own CTC."""
    targets = torch.tensor([[*label, 1]])
    return -functional.ctc_loss(log_probs.transpose(0, 1), targets, [FRAMES], [len(label)], reduction="sum")


def test_best_path_merges_repeats_and_ignores_padding():
    assert best_paths(certain_of([1, 1, 0, 1, 2, 2, 3]), torch.arange(7)[None] < 6) == [[1, 1, 2]]


@pytest.mark.parametrize("prefix", [[1], [2, 2], [1, 2, 1], [1, 1, 2]])
def test_prefix_scores_sum_torchs_ctc_over_all_continuations(prefix):
    log_probs, inside = random_scores(0)
    scorer = PrefixScorer(log_probs, inside, beams=1)
    for length, written in enumerate(prefix, start=1):
        continuations = [label for label in ALL_LABELS if label[:length] == prefix[:length]]
        expected = torch.stack([log_probability(log_probs, label) for label in continuations]).logsumexp(0)
        assert scorer.scores()[0, 0, written].item() == pytest.approx(expected.item(), abs=1e-4)
        scorer.extend(torch.tensor([[0]]), torch.tensor([[written]]))
    assert scorer.scores()[0, 0, 0].item() == pytest.approx(
        log_probability(log_probs, prefix).item(), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_beam_finds_the_best_text_under_both_scores(seed):
    log_probs, inside = random_scores(seed)
    bigrams = torch.randn(CLASSES, CLASSES, generator=torch.Generator().manual_seed(seed)).log_softmax(-1)

    def both(label):
        return log_probability(log_probs, label) + sum(
            bigrams[pair] for pair in itertools.pairwise([0, *label, 0])
        )

    found = joint_search(log_probs, inside, lambda _, previous: bigrams[previous], beams=32, ctc_weight=0.5)
    assert found == [max(ALL_LABELS, key=both)]


@pytest.mark.parametrize("favourite", [0, 3], ids=["stops at once", "never stops"])
def test_ctc_holds_a_runaway_decoder_to_the_picture(favourite):
    log_probs = certain_of([0, 1, 0, 2, 2, 0, 3, 0, 0, 0, 0, 0])
    stubborn = (5.0 * functional.one_hot(torch.tensor(favourite), 4)).log_softmax(-1)
    found = joint_search(
        log_probs, torch.ones(1, 12, dtype=torch.bool), lambda _, last: stubborn.expand(len(last), -1)
    )
    assert found == [[1, 2, 3]]


def test_rescoring_chooses_by_both_scores_but_never_a_reading_that_ctc_rules_out():
    proposals = [
        [Hypothesis([1], -1), Hypothesis([2], -2), Hypothesis([3], -6)],
        [Hypothesis([4], -1)],
        [Hypothesis([1], -1), Hypothesis([2], -50)],
    ]
    decoder = {(0, 1): -9, (0, 2): -2, (0, 3): -1, (2, 1): -900, (2, 2): 0}

    def likelihoods(lines, texts):
        return [decoder[line, text[0]] for line, text in zip(lines, texts, strict=True)]

    assert [line[0].classes for line in rescore(proposals, likelihoods)] == [[2], [4], [1]]
    assert [line[0].classes for line in rescore(proposals, likelihoods, weight=0)] == [[1], [4], [1]]


@pytest.mark.parametrize("seed", range(4))
def test_two_looks_are_pooled_by_the_mean_of_torchs_ctc(seed):
    looks = [random_scores(seed + each)[0] for each in (0, 10)]
    priors = {(): 0.5, (1,): -1.0, (2, 2): 2.0, (1, 2, 1): 0.0}
    found = [Hypothesis(list(text), 0, prior) for text, prior in priors.items()]
    expected = {
        text: prior + np.mean([log_probability(look, text) for look in looks])
        for text, prior in priors.items()
    }
    both = pooled([(looks[0][0, :FRAMES].numpy(), found[:3]), (looks[1][0, :FRAMES].numpy(), found[1:])])
    assert [tuple(each.classes) for each in both] == sorted(expected, key=expected.get, reverse=True)
    assert {tuple(each.classes): each.score for each in both} == pytest.approx(expected, abs=1e-4)


@torch.no_grad()
def test_the_likelihood_of_a_text_is_the_sum_of_the_decoders_steps():
    torch.manual_seed(0)
    network = ARCHITECTURES["light-transformer"].build(6).eval()
    encoded = network(torch.randint(256, (2, 64, 96), dtype=torch.uint8), torch.tensor([96, 50]))
    lines, texts, expected = [1, 0, 1], [[3, 1], [2, 2, 5, 4], []], []
    for line, text in zip(lines, texts, strict=True):
        memory = network.decoder.start(*(each[line : line + 1] for each in encoded))
        steps = itertools.pairwise([0, *text, 0])
        expected.append(
            sum(
                network.decoder(torch.tensor([[last]]), memory).log_softmax(-1)[0, 0, new].item()
                for last, new in steps
            )
        )
    assert network.likelihoods(*encoded, lines, texts) == pytest.approx(expected, abs=1e-3)


def test_calibration_finds_the_odds_by_which_words_are_right():
    random, true = np.random.default_rng(0), Calibration(0.5, 0.3, -0.2, 1.0, -0.7, 0.1)
    signs = random.normal(size=(20_000, len(true)))
    right = random.random(len(signs)) < scipy.special.expit(signs @ true)
    assert Calibration().refitted(signs, right) == pytest.approx(true, abs=0.06)
    assert true.refitted(signs[:3], ~right[:3]) == pytest.approx(true, abs=0.5)
